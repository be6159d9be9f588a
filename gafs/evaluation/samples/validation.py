"""Validation of X, y, sample_weight, groups and times."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from gafs.evaluation.samples.duplicates import find_duplicate_ids, merge_clusterings
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.tasks import Task
from gafs.evaluation.tasks.base import check_column
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.preprocessing.category_codes import CategoryCodeEncoder
from gafs.utils.frames import check_same_order, is_frame, is_polars, to_pandas
from gafs.utils.limits import check_shape

ARRAY_OPTIONS = {"allow_nd": True, "ensure_all_finite": "allow-nan", "input_name": "X"}


def check_features(X: Any) -> Any:
    """Return the validated `X`. Column names, dtypes and missing values are preserved."""
    if not is_frame(X):
        with reject_invalid_input():
            X = check_array(X, ("csr", "csc"), **ARRAY_OPTIONS)
        if X.ndim > 3:
            raise InvalidInputError(f"X must be rows × features (× channels), not shape {X.shape}")
        return X
    if 0 in X.shape:
        raise InvalidInputError(f"X is empty: its shape is {X.shape}")
    table = to_pandas(X)
    if table.columns.has_duplicates:
        duplicate = table.columns[table.columns.duplicated()][0]
        raise InvalidInputError(f"two columns are named {duplicate!r}")
    if len({isinstance(name, str) for name in table.columns}) > 1:
        raise InvalidInputError("only some column names are text; use X.rename(columns=str)")
    object_columns = [name for name, dtype in table.dtypes.items() if dtype == "object"]
    if names := [name for name in object_columns if _has_number_objects(table[name])]:
        table = table.astype(dict.fromkeys(names, float))
        X = X.cast(dict.fromkeys(names, float)) if is_polars(X) else table
    if (infinite := np.isinf(table.select_dtypes("floating")).any()).any():
        raise InvalidInputError(f"column {infinite.idxmax()!r} holds an infinite value")
    return X


def _has_number_objects(column: pd.Series) -> bool:
    """Return whether every cell is a Decimal or a 0-dimensional numeric array."""
    return column.notna().any() and all(
        isinstance(cell, Decimal)
        or (isinstance(cell, np.ndarray) and not cell.ndim and cell.dtype.kind in "iuf")
        for cell in column.dropna()
    )


def check_rows(
    X: Any,
    y: Any,
    task_type: type[Task],
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    **fit_params: Any,
) -> ValidatedData:
    """Return the validated data, without the rows whose `sample_weight` is 0."""
    X = check_features(X)
    n_rows = X.shape[0]
    check_shape(n_rows, X.shape[1])
    check_same_order(X, y=y, sample_weight=sample_weight, groups=groups, times=times)
    y = check_targets(y, n_rows)
    weights = None if sample_weight is None else _check_weights(sample_weight, n_rows)
    indices = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if len(indices) < 2:
        raise InvalidInputError("X has 1 sample with nonzero weight, but a split needs at least 2")
    y = y.iloc[indices] if hasattr(y, "iloc") else np.asarray(y)[indices]
    task, y = task_type.from_targets(y)
    matrix, categorical = X, np.zeros(0, dtype=int)
    if is_frame(X):
        encoder = CategoryCodeEncoder()
        matrix, categorical = encoder.fit_transform(X), encoder.categorical_
    if groups is not None:
        groups = compute_ranks(check_column("groups", groups, n_rows)[indices])
    if times is not None:
        times = compute_ranks(check_times(times, n_rows)[indices])
    weights = None if weights is None else weights[indices]
    rows = ValidatedData(X, matrix, categorical, indices, y, task, weights, groups, times)
    duplicate_ids = find_duplicate_ids(matrix, indices)
    rows = replace(rows, duplicate_ids=duplicate_ids, fit_params=fit_params, input_row_count=n_rows)
    return replace(rows, linked_ids=merge_clusterings(groups, duplicate_ids))


def check_targets(y: Any, row_count: int) -> Any:
    if y is None:
        raise InvalidInputError("gafs requires y to be passed, but the target y is None")
    with reject_invalid_input("y"):
        y = to_pandas(y) if hasattr(y, "shape") else np.asarray(y)
    if y.shape[:1] != (row_count,) or len(y.shape) > 2:
        raise InvalidInputError(f"X has {row_count:,} rows, but the shape of y is {y.shape}")
    return y


def check_times(times: Any, row_count: int) -> np.ndarray:
    return check_column("times", _make_sortable(times), row_count)


def compute_ranks(values: np.ndarray) -> np.ndarray:
    return pd.factorize(values, sort=True)[0]


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = check_column("sample_weight", sample_weight, n_rows)
    with reject_invalid_input("sample_weight"):
        weights = weights.astype(float)
    if weights.min() < 0:
        raise InvalidInputError(f"sample_weight must be 0 or more, not {weights.min():g}")
    if not weights.any():
        raise InvalidInputError("sample_weight must hold a non-zero weight, but all are zero")
    return weights


def _make_sortable(times: Any) -> Any:
    """Return `times` as values that sort chronologically, parsing ISO 8601 strings."""
    if getattr(getattr(times, "dtype", None), "ordered", False):
        return pd.Series(pd.Categorical(times).codes).replace(-1, np.nan)
    if pd.api.types.infer_dtype(np.asarray(times)) != "string":
        return times
    parsed = pd.to_datetime(np.asarray(times), format="ISO8601", utc=True, errors="coerce")
    if invalid := np.asarray(times)[parsed.isna() & pd.notna(np.asarray(times))].tolist():
        raise InvalidInputError(
            f"times must be numbers, datetimes or dates such as 2024-02-01, not {invalid[0]!r}"
        )
    return parsed
