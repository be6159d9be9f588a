"""Conversion of a table to a numeric matrix, with categories as integer codes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from gafs.exceptions import InvalidInputError
from gafs.utils.frames import to_pandas


def is_categorical(dtype: Any) -> bool:
    return dtype.kind not in "biufmM"


def factorize_column(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return the codes of `column`, with -1 for missing values, and the category of each code."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")  # lists and mixed types cannot be sorted
    categories = column.array if column.dtype == "category" else pd.Categorical(column)
    return categories.codes, [str(value) for value in categories.categories.tolist()]


def to_float_matrix(table: pd.DataFrame) -> np.ndarray:
    """Return numeric and temporal columns as floats, with times in seconds."""
    dtypes = table.dtypes.tolist()
    time_columns = [index for index, dtype in enumerate(dtypes) if dtype.kind in "mM"]
    if time_columns:
        table = table.copy(deep=False)
    for index in time_columns:
        column = table.iloc[:, index]
        start = pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else pd.Timedelta(0)
        table.isetitem(index, (column - start).dt.total_seconds())
    if all(isinstance(dtype, np.dtype) for dtype in set(dtypes)):
        return table.to_numpy(dtype=float)  # zero-copy if the table is a single block
    return table.to_numpy(dtype=float, na_value=np.nan)


class CategoryCodeEncoder(BaseEstimator):
    """An ordinal encoder for frames. In an array, `categorical` lists the columns of codes."""

    def __init__(self, categorical: Any = None) -> None:
        self.categorical = categorical

    def fit_transform(self, X: Any) -> Any:
        self.n_features_in_, X = np.shape(X)[1], to_pandas(X)
        self.categories_: list[tuple[int, list[str]]] = []
        indices = set(() if self.categorical is None else map(int, self.categorical))
        if isinstance(X, pd.DataFrame):
            X = X.infer_objects()
            indices.update(index for index, dtype in enumerate(X.dtypes) if is_categorical(dtype))
            for index in sorted(indices):
                codes, values = factorize_column(X.iloc[:, index])
                used = pd.unique(codes[codes >= 0])
                self.categories_.append((index, sorted({values[code] for code in used})))
        self.categorical_ = np.array(sorted(indices), dtype=int)
        return self.transform(X)

    def transform(self, X: Any) -> Any:
        if np.shape(X)[1] != self.n_features_in_:
            raise InvalidInputError(f"X has {np.shape(X)[1]} features, not {self.n_features_in_}")
        X = pd.DataFrame(to_pandas(X)) if self.categories_ else to_pandas(X)
        if sparse.issparse(X):
            return X
        if not isinstance(X, pd.DataFrame):
            X = np.asarray(X)
            return X if X.dtype.kind in "iuf" else X.astype(float)
        if not self.categories_:
            return X.to_numpy() if (X.dtypes == np.uint8).all() else to_float_matrix(X)
        matrix = np.empty(X.shape, order="F")
        numeric = np.delete(np.arange(X.shape[1]), self.categorical_)
        for chunk in np.array_split(numeric, 8):  # chunking limits peak memory
            matrix[:, chunk] = to_float_matrix(X.iloc[:, chunk])
        for index, categories in self.categories_:  # an unseen category gets -1
            codes, values = factorize_column(X.iloc[:, index])
            matrix[:, index] = np.append(pd.Index(categories).get_indexer(values), np.nan)[codes]
        return matrix
