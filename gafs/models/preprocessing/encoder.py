"""Imputation, scaling and one-hot encoding for the neural networks."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from gafs.exceptions import InvalidInputError
from gafs.models.preprocessing import category_codes
from gafs.utils.frames import align_columns, get_column_names, to_pandas

MAX_CATEGORIES = 64  # rarer and unseen categories encode as all zeros


class SparseNanEstimator(BaseEstimator):
    """Tags an estimator as accepting sparse input and missing values."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Encoder(TransformerMixin, SparseNanEstimator):
    """Imputes and scales numbers, and one-hot encodes categories. Sparse input stays sparse.

    Unlike a ColumnTransformer, it accepts any subset of a table's columns, and costs far less
    than the fit of a small network.

    Parameters
    ----------
    feature_range : (float, float), optional
        Map each column onto this range: from 0..255 for uint8 input, else from the column's
        range. By default a column is centred, and divided by its standard deviation over the rows
        where it exceeds its minimum, so that a mostly zero column is not amplified.

    Attributes
    ----------
    sources_ : ndarray of int
        The input column index of each output column.

    Examples
    --------
    >>> Encoder((0, 1)).fit_transform([[0], [5], [10]]).ravel().tolist()
    [0.0, 0.5, 1.0]
    """

    def __init__(self, feature_range: tuple[float, float] | None = None) -> None:
        self.feature_range = feature_range

    def fit(self, X: Any, y: Any = None) -> Encoder:
        """Learn the fill values, scales and categories of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> Encoder().fit([[0], [2]]).fill_values_
        array([1.])
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the encoder, and return the encoded `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_outputs)

        Examples
        --------
        >>> Encoder().fit_transform(pd.DataFrame({"colour": ["red", "blue"]})).shape
        (2, 3)
        """
        self.n_features_in_, X = np.shape(X)[1], to_pandas(X)
        self.names_, self.categories_ = get_column_names(X), []
        if isinstance(X, pd.DataFrame):
            X = X.infer_objects()
            self.categories_ = [
                (index, _find_top_categories(X.iloc[:, index]))
                for index, dtype in enumerate(X.dtypes)
                if category_codes.is_categorical(dtype)
            ]
        categorical = [index for index, _ in self.categories_]
        self.numeric_ = np.delete(np.arange(self.n_features_in_), categorical)
        repeats = [len(values) + 1 for _, values in self.categories_]
        self.sources_ = np.concatenate([self.numeric_, np.repeat(categorical, repeats)]).astype(int)
        matrix = self._to_numeric(X)
        if sparse.issparse(matrix):
            counts = np.bincount(matrix.indices, matrix.data != 0, matrix.shape[1])
            squares = np.bincount(matrix.indices, matrix.data**2, matrix.shape[1])
            self.fill_values_ = self.offset_ = np.zeros(len(counts))
            self.scale_ = np.sqrt(np.where(counts > 0, squares, 1) / np.maximum(counts, 1))
        else:
            self._fit_dense(matrix)
        return self._impute_and_scale(matrix)

    def transform(self, X: Any) -> Any:
        """Return the encoded `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_outputs)

        Examples
        --------
        >>> Encoder((0, 1)).fit([[0], [2]]).transform([[1]]).tolist()
        [[0.5]]
        """
        return self._impute_and_scale(self._to_numeric(align_columns(to_pandas(X), self.names_)))

    def _to_numeric(self, X: Any) -> Any:
        if np.shape(X)[1] != self.n_features_in_:
            raise InvalidInputError(f"X has {np.shape(X)[1]} features, not {self.n_features_in_}")
        if sparse.issparse(X):
            if self.feature_range is not None:
                return X.toarray()
            X = sparse.csr_matrix(X, dtype=np.float32, copy=True)
            np.nan_to_num(X.data, copy=False)
            return X
        if not isinstance(X, pd.DataFrame):
            if not self.categories_:
                X = np.asarray(X)
                return X if X.dtype.kind in "iuf" else X.astype(float)
            X = pd.DataFrame(X)
        blocks = [_encode_one_hot(X.iloc[:, index], values) for index, values in self.categories_]
        return np.hstack([category_codes.to_float_matrix(X.iloc[:, self.numeric_]), *blocks])

    def _fit_dense(self, X: np.ndarray) -> None:
        self.fill_values_ = X.mean(axis=0, dtype=float)
        if np.isnan(self.fill_values_).any():
            is_observed = ~np.isnan(X)
            counts = np.maximum(is_observed.sum(axis=0), 1)
            self.fill_values_ = X.sum(axis=0, where=is_observed, dtype=float) / counts
            X = np.where(is_observed, X, self.fill_values_)
        low, high = X.min(axis=0), X.max(axis=0)
        if self.feature_range is None:
            self.offset_ = self.fill_values_
            centred = _subtract_offset(X, self.offset_)
            squares = np.einsum("ij,ij->j", centred, centred, dtype=float) * (high > low)
            self.scale_ = np.sqrt(squares / np.maximum(np.count_nonzero(low < X, axis=0), 1))
            self.scale_[self.scale_ == 0] = 1
            if squares.any():  # normalise the mean variance to 1, at any sparsity
                self.scale_ *= np.sqrt((squares / self.scale_**2)[squares > 0].mean() / len(X))
            return
        if X.dtype == np.uint8:
            low, high = np.zeros(len(low)), np.full(len(low), 255)
        # Scale a constant column from 0, so that a nonzero constant stays nonzero.
        low, high = np.where(high > low, [low, high], [np.minimum(low, 0), np.maximum(high, 0)])
        bottom, top = self.feature_range
        self.scale_ = np.where(high > low, high.astype(float) - low, 1) / (top - bottom)
        self.offset_ = low - bottom * self.scale_

    def _impute_and_scale(self, matrix: Any) -> Any:
        if sparse.issparse(matrix):
            if not self.offset_.any():
                matrix.data /= self.scale_[matrix.indices]
                return matrix
            matrix = matrix.toarray()
        if matrix.dtype.kind == "f" and (missing := np.isnan(matrix)).any():
            matrix = np.where(missing, self.fill_values_, matrix)
        scaled = _subtract_offset(matrix, self.offset_)
        scaled /= self.scale_.astype(np.float32)
        return scaled


def _subtract_offset(X: np.ndarray, offset: np.ndarray) -> np.ndarray:
    # Subtract in float64, for large offsets such as timestamps, without a float64 copy.
    # For uint8, float32 is sufficient and faster.
    offset = offset.astype(np.float32) if X.dtype == np.uint8 else offset
    return np.subtract(X, offset, out=np.empty(X.shape, np.float32), casting="unsafe")


def _find_top_categories(column: pd.Series) -> list[str]:
    codes, values = category_codes.factorize_column(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    ranked = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], values[code]))
    return [values[code] for code in ranked[:MAX_CATEGORIES]]


def _encode_one_hot(column: pd.Series, categories: list[str]) -> np.ndarray:
    """Return an indicator column for each of `categories`, and a last one for missing values."""
    codes, values = category_codes.factorize_column(column)
    lookup = {value: i for i, value in enumerate(categories)}
    indices = np.array([*(lookup.get(value, -1) for value in values), len(categories)])
    return indices[codes][:, None] == np.arange(len(categories) + 1)
