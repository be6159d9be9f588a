"""One interface to arrays, sparse matrices, and pandas and polars data frames."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_dataframe as is_polars
from scipy import sparse

from gafs.exceptions import InvalidInputError
from gafs.utils.checks import format_list


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or is_polars(X)


def to_pandas(X: Any) -> Any:
    """Convert a polars frame column by column, which unlike its own method needs no pyarrow."""
    if not is_polars(X):
        return X
    return pd.DataFrame({c.name: c.to_numpy() for c in nw.from_native(X).iter_columns()})


def get_column_names(X: Any) -> list[str] | None:
    """Return the column names of X, or None unless it is a frame with string labels."""
    return nw.from_native(X).columns if is_frame(X) and isinstance(X.columns[0], str) else None


def take_submatrix(X: Any, rows: Any = None, columns: Any = None) -> Any:
    """Select `rows` and `columns` of X by index. None selects all."""
    if rows is not None and columns is not None:
        if len(rows) * X.shape[1] < X.shape[0] * len(columns) or sparse.issparse(X):
            return take_submatrix(take_submatrix(X, rows), None, columns)
        return take_submatrix(take_submatrix(X, None, columns), rows)
    indexer = X.iloc if isinstance(X, pd.DataFrame) else X
    if rows is not None:
        return indexer[rows]
    if columns is None:
        return X
    # Fancy indexing would return Fortran order, in which rows are slow to gather.
    is_row_major = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(columns, axis=1) if is_row_major else indexer[:, columns]


def build_model_input(
    X: Any, support: np.ndarray, masking: str = "drop", rows: Any = None, flatten: bool = True
) -> Any:
    """Return the columns in `support`, or all columns with the others set to 0."""
    is_subset = masking == "drop" and not support.all()
    X = take_submatrix(X, rows, np.flatnonzero(support) if is_subset else None)
    if sparse.issparse(X):
        return (X if masking == "drop" else X.multiply(support[None, :])).tocsr()
    if masking == "zero" and is_frame(X):
        X = to_pandas(X).copy(deep=False)
        X[X.columns[~support]] = 0
    elif masking == "zero":
        X = np.array(X)
        X[:, ~support] = 0
    return X if is_frame(X) or not flatten else np.asarray(X).reshape(len(X), -1)


def drop_columns(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Return `table` without `names`. Unlike `drop`, this copies no other column."""
    table = table.copy(deep=False)
    for name in set(names).intersection(table):
        del table[name]
    return table


def get_numeric_labels(X: Any) -> list[Any] | None:
    """Return the column labels of a DataFrame, if they are numbers and so are not names."""
    is_numeric = isinstance(X, pd.DataFrame) and X.columns.dtype.kind in "iuf"
    return X.columns.tolist() if is_numeric else None


def align_numeric_labels(X: Any, labels: list[Any] | None) -> Any:
    """Return X in the order of `labels`, if it has those numeric labels in another order."""
    actual = get_numeric_labels(X)
    return X[labels] if labels and actual != labels and set(actual or ()) == set(labels) else X


def align_columns(X: Any, names: list[str] | None) -> Any:
    """Return the columns `names` of X in that order, if both have names."""
    if names is None or (actual := get_column_names(X)) is None or actual == names:
        return X
    if missing := sorted(set(names).difference(actual)):
        raise InvalidInputError(f"these columns are missing: {format_list(missing)}")
    return X[names]


def check_same_order(X: Any, **arguments: Any) -> None:
    """Raise InvalidInputError if one of `arguments` has the index of X in another order."""
    for name, value in arguments.items() if isinstance(X, pd.DataFrame) else ():
        has_index = isinstance(value, pd.Series | pd.DataFrame) and len(value) == len(X)
        if has_index and not value.index.equals(X.index) and value.index.isin(X.index).all():
            raise InvalidInputError(
                f"{name} has X's index in another order; pass {name}.loc[X.index] to match the "
                f"rows by index, or {name}.to_numpy() to match them by position"
            )
