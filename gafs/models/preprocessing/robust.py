"""An encoding that is robust to outliers, sentinel values and high-cardinality categories."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from gafs.models.preprocessing.category_codes import CategoryCodeEncoder
from gafs.models.preprocessing.encoder import Encoder

# Robust z-scores beyond which values are log-compressed. The common part of collinear columns
# cancels only while they stay linear.
COMPRESSION_THRESHOLD, COLLINEAR_THRESHOLD = 3, 50
MIN_COLLINEARITY, MAX_COLLINEAR_Z = 0.8, 15
SENTINEL_GAP = 10  # scale units between a sentinel, such as −9999, and the nearest other value
SAMPLE_ROWS, BLOCK_COLUMNS, QUANTILE_COUNT = 1_000, 2_048, 17
MAX_FLOAT32 = np.finfo(np.float32).max
MAX_CATEGORIES = 32  # maximum number of one-hot columns per feature


class RobustEncoder(BaseEstimator):
    """Encodes a table as scaled numbers. `sources_` maps output columns to input columns.

    A numeric column has its tails log-compressed, and gains a missing indicator if it has missing
    values and a rank column if it is heavy-tailed. Frequent categories are one-hot encoded, with
    target encoding added at high cardinality. uint8 and sparse input is only scaled.
    """

    def __init__(self, categorical: Any = None) -> None:
        self.categorical = categorical

    def fit_transform(self, X: Any, targets: np.ndarray) -> Any:
        self.code_encoder_ = CategoryCodeEncoder(self.categorical)
        X = self.code_encoder_.fit_transform(X)
        self.n_features_in_, categorical = X.shape[1], self.code_encoder_.categorical_
        self.encoders_: list[tuple[np.ndarray, Any]]
        if sparse.issparse(X) or (X.dtype == np.uint8 and not len(categorical)):
            self.encoders_ = [(np.arange(X.shape[1]), Encoder())]
        else:
            numeric = np.delete(np.arange(X.shape[1]), categorical)
            starts = range(0, len(numeric), BLOCK_COLUMNS)
            self.encoders_ = [(numeric[i : i + BLOCK_COLUMNS], NumericEncoder()) for i in starts]
            self.encoders_ += [(np.array([i]), CategoricalEncoder()) for i in categorical]
        blocks = [step.fit_transform(_take_columns(X, i), targets) for i, step in self.encoders_]
        del X  # reduces peak memory while the blocks are concatenated
        self.sources_ = np.concatenate([i[step.sources_] for i, step in self.encoders_])
        return _join_blocks(blocks)

    def transform(self, X: Any) -> Any:
        X = self.code_encoder_.transform(X)
        return _join_blocks([step.transform(_take_columns(X, i)) for i, step in self.encoders_])


class NumericEncoder(BaseEstimator):
    def fit_transform(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        X = _to_dense(X)
        sample_rows = X[:: 1 + len(X) // SAMPLE_ROWS]
        sample = np.sort(sample_rows, axis=0)
        # Use distinct values, so that sentinels and repeated zeros do not dominate the scale.
        distinct = np.where(np.diff(sample, axis=0, prepend=np.nan) == 0, np.nan, sample)
        self.median_ = _compute_medians(distinct)
        self.robust_scale_ = 1.5 * _compute_medians(np.abs(distinct - self.median_))
        self.robust_scale_[self.robust_scale_ == 0] = 1
        self.sentinels_ = np.array([self._find_sentinels(X, sign) for sign in (1, -1)])
        with np.errstate(over="ignore"):
            scores = (sample_rows - self.median_) / self.robust_scale_
        is_collinear = _find_collinear_columns(scores)
        self.thresholds_ = np.where(is_collinear, COLLINEAR_THRESHOLD, COMPRESSION_THRESHOLD)
        scaled = self._compress_tails(X)
        self.missing_columns_ = np.flatnonzero(np.isnan(scaled).any(axis=0))
        outlier_counts = (np.abs(scaled) > self.thresholds_ + 1).sum(axis=0)
        self.ranked_columns_ = np.flatnonzero(outlier_counts > 2 + len(X) / 200)
        self.knots_ = [
            np.unique(np.nanquantile(column, np.linspace(0, 1, QUANTILE_COUNT)), return_counts=True)
            for column in scaled[:: 1 + len(X) // SAMPLE_ROWS, self.ranked_columns_].T
        ]
        self.sources_ = np.r_[: X.shape[1], self.missing_columns_, self.ranked_columns_]
        self.scaler_ = Encoder()
        return self.scaler_.fit_transform(self._append_features(scaled))

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.scaler_.transform(self._append_features(self._compress_tails(_to_dense(X))))

    def _find_sentinels(self, X: np.ndarray, sign: int) -> np.ndarray:
        """Return each column's maximum (`sign` 1) or minimum (-1) if it is a sentinel, else NaN."""
        extreme = np.fmax if sign > 0 else np.fmin
        end = extreme.reduce(X, axis=0)
        outliers = np.flatnonzero(sign * (end - self.median_) > SENTINEL_GAP * self.robust_scale_)
        values = X[:, outliers]
        next_end = extreme.reduce(np.where(values == end[outliers], np.nan, values), axis=0)
        scale = np.maximum(self.robust_scale_[outliers], np.abs(next_end - self.median_[outliers]))
        sentinel_columns = outliers[sign * (end[outliers] - next_end) > SENTINEL_GAP * scale]
        return np.where(np.isin(np.arange(len(end)), sentinel_columns), end, np.nan)

    def _compress_tails(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # values beyond float32 saturate
            scaled = ((X - self.median_) / self.robust_scale_).astype(np.float32)
        np.clip(scaled, -MAX_FLOAT32, MAX_FLOAT32, out=scaled)
        outliers = np.nonzero(np.abs(scaled) > self.thresholds_)
        limits = np.broadcast_to(self.thresholds_, X.shape[1])[outliers[1]]
        excess = np.log1p(np.abs(scaled[outliers]) - limits)
        scaled[outliers] = np.sign(scaled[outliers]) * (limits + excess)
        is_sentinel = (X[outliers] == self.sentinels_[:, outliers[1]]).any(axis=0)
        scaled[outliers[0][is_sentinel], outliers[1][is_sentinel]] = np.nan
        return scaled

    def _append_features(self, scaled: np.ndarray) -> np.ndarray:
        ranks = [
            np.interp(scaled[:, index], knots, np.cumsum(counts) - counts / 2)
            for index, (knots, counts) in zip(self.ranked_columns_, self.knots_, strict=True)
        ]
        return np.column_stack([scaled, np.isnan(scaled[:, self.missing_columns_]), *ranks])


class CategoricalEncoder(BaseEstimator):
    """Encodes one column of category codes. Missing values form a separate category."""

    def fit_transform(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        codes = _get_codes(X)
        self.codes_, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
        frequent = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        # The last row encodes unseen categories.
        self.table_ = (np.arange(len(counts) + 1)[:, None] == frequent).astype(np.float32)
        self.table_ -= (counts[frequent] / len(X)).astype(np.float32)
        self.table_ /= np.sqrt(max((counts @ self.table_[:-1] ** 2).sum() / len(X) / 2, 0.05))
        encoded = self.table_[inverse]
        if len(counts) > MAX_CATEGORIES:
            targets = targets[:, :MAX_CATEGORIES]
            targets = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-9)
            self.table_ = np.hstack([self.table_, self._compute_target_means(inverse, targets)])
            # Cross-fit the target encoding, to prevent target leakage.
            fold_ids, means = np.arange(len(X)) % 5, np.empty(targets.shape, np.float32)
            for is_test in (fold_ids == fold for fold in range(5)):
                fold_means = self._compute_target_means(inverse[~is_test], targets[~is_test])
                means[is_test] = fold_means[inverse[is_test]]
            encoded = np.hstack([encoded, means])
        self.sources_ = np.zeros(encoded.shape[1], dtype=int)
        return encoded

    def transform(self, X: np.ndarray) -> np.ndarray:
        codes = _get_codes(X)
        inverse = np.searchsorted(self.codes_, codes)
        return self.table_[np.where(np.append(self.codes_, np.nan)[inverse] == codes, inverse, -1)]

    def _compute_target_means(self, inverse: np.ndarray, targets: np.ndarray) -> np.ndarray:
        size = len(self.codes_) + 1
        sums = np.column_stack([np.bincount(inverse, target, size) for target in targets.T])
        return (sums / (np.bincount(inverse, minlength=size) + 3)[:, None]).astype(np.float32)


def _find_collinear_columns(scaled: np.ndarray) -> np.ndarray:
    """Return a mask of the light-tailed columns that correlate with the sum of the others."""
    scaled = np.nan_to_num(scaled)
    is_light = np.abs(scaled).max(axis=0) < MAX_COLLINEAR_Z
    centred = np.where(is_light, scaled, 0)
    centred -= centred.mean(axis=0)
    total = centred.sum(axis=1)
    squares, products = np.einsum("ij,ij->j", centred, centred), total @ centred
    other_squares = total @ total - 2 * products + squares
    return (products - squares) ** 2 > MIN_COLLINEARITY**2 * squares * other_squares + 1e-9


def _get_codes(X: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(X[:, 0]), -np.inf, X[:, 0])


def _compute_medians(X: np.ndarray) -> np.ndarray:
    """Return the column medians of `X`, ignoring NaN. Much faster than `np.nanmedian`."""
    X, counts, columns = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0), np.arange(X.shape[1])
    return np.nan_to_num((X[(counts - 1) // 2, columns] + X[counts // 2, columns]) / 2)


def _to_dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def _take_columns(X: Any, indices: np.ndarray) -> Any:
    return X if len(indices) == X.shape[1] else X[:, indices]


def _join_blocks(blocks: list[Any]) -> Any:
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
