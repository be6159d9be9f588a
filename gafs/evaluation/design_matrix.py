"""The dense, centred design matrix from which the search proposes candidates."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from gafs.constraints import Constraints, Indices, Mask
from gafs.evaluation.metrics import compute_balanced_weights
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.models.preprocessing.robust import RobustEncoder
from gafs.utils.frames import take_submatrix

MAX_CELLS, MAX_ROWS = 32_000_000, 40_000
MIN_ROWS = 2_000
MIN_COLUMN_LIMIT, MAX_COLUMNS = 2_500, 4_096  # bounds on the number of encoded columns
MAX_ENCODED_BLOCKS = 5  # data wider than this multiple of MAX_COLUMNS is screened before encoding
COMPONENT_COUNT = 64


class DesignMatrix:
    """A shuffled subsample of the encoded data. A gene maps to zero or more columns."""

    def __init__(
        self,
        rows: ValidatedData,
        row_indices: Indices,
        constraints: Constraints,
        balanced: bool,
        seed: int,
        screen: bool = True,
    ) -> None:
        self.constraints, self.is_single_label = constraints, rows.task.is_single_label
        source = rows.matrix
        width = min(int(np.prod(source.shape[1:])), 1_000 if sparse.issparse(source) else 10**9)
        max_rows = np.clip(MAX_CELLS // width, MIN_ROWS, MAX_ROWS)
        shuffled = np.random.default_rng(seed).permutation(row_indices)
        self._set_rows(rows, shuffled[:max_rows], balanced)
        self.is_screened = False  # whether the targets decided which columns it has
        X, self.gene_indices = self._encode_columns(rows, screen)
        if sparse.issparse(X):
            row_count = max(MAX_CELLS // max(X.shape[1], 1), MIN_ROWS)
            self._set_rows(rows, self.row_indices[:row_count], balanced)
            X = X[: len(self.row_indices)].toarray()
            X -= X.mean(axis=0)
        self.X = X
        if X.size:
            self.X /= np.sqrt(np.einsum("ij,ij->", X, X, dtype=float) / X.size) or 1

    @cached_property
    def gram(self) -> np.ndarray:
        gram = self.X.T @ self.X
        gram /= len(self.X)
        return gram

    @cached_property
    def components(self) -> np.ndarray:
        """The approximate leading principal axes, as columns."""
        count = min(*self.X.shape, COMPONENT_COUNT)
        matrix = self.gram if len(self.X) > self.X.shape[1] else self.X
        # C order, as in a worker's copy, so that matrix products round identically.
        return np.ascontiguousarray(randomized_svd(matrix, count, n_iter=2, random_state=0)[2].T)

    def compute_component_variance(self) -> float:
        """Return the fraction of the variance that `components` explain."""
        return (
            float(np.einsum("ij,ij->", self.components, self.gram @ self.components))
            / self.X.shape[1]
        )

    def rank_genes(self, scores: np.ndarray) -> Indices:
        """Return all genes, ordered by the highest of their columns' `scores`."""
        best = np.full(self.constraints.n_genes, -np.inf)
        np.maximum.at(best, self.gene_indices, scores)
        return np.argsort(-best, stable=True)

    def compute_covariances(self, columns: Any) -> np.ndarray:
        """Return rows `columns` of the Gram matrix, which is not cached for wide data."""
        if len(self.X) < self.X.shape[1] / 4 or self.X.shape[1] > MAX_COLUMNS:
            return self.X[:, columns].T @ self.X / len(self.X)
        return self.gram[columns]

    def get_columns(self, mask: Mask) -> Indices:
        return np.flatnonzero(mask[self.gene_indices])

    def sum_by_gene(self, scores: np.ndarray) -> np.ndarray:
        return np.bincount(self.gene_indices, scores, self.constraints.n_genes)

    def compute_relevance(self, X: Any) -> np.ndarray:
        """Return the ANOVA-style relevance of each column of `X`, or -1 if it is constant."""
        squares = X.multiply(X).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
        squares = np.ravel(squares) - np.ravel(X.sum(axis=0)) ** 2 / X.shape[0]
        weighted = self.targets * self.weights[:, None]
        variances = np.maximum((weighted * self.targets).sum(axis=0), 1e-12)
        explained = ((X.T @ weighted) ** 2 / variances).sum(axis=1)
        return np.where(squares > 1e-6, explained / np.maximum(squares, 1e-6), -1)

    def _set_rows(self, rows: ValidatedData, indices: Indices, balanced: bool) -> None:
        self.row_indices, self.cluster_ids, y = indices, rows.cluster_ids[indices], rows.y[indices]
        self.strata = np.unique(rows.task.get_strata(y), return_inverse=True)[1]
        weights = rows.get_weights(indices)
        if balanced and self.is_single_label:
            weights = compute_balanced_weights(self.strata, weights)
        self.weights = (weights / weights.mean()).astype(np.float32)
        targets = rows.task.encode_targets(y)
        targets = targets[:, np.ptp(targets, axis=0) > 0]  # drops classes absent from these rows
        targets = targets - np.average(targets, axis=0, weights=weights)
        scale = 1 if self.is_single_label or not targets.size else targets.std()
        self.targets = (targets / scale).astype(np.float32)

    def _screen_columns(self, block: np.ndarray, count: int) -> np.ndarray:
        """Return a mask of the most relevant columns, scored on outlier-robust ranks."""
        ranks = pd.isna(block) * np.uint8(8)
        for row in block[:8]:
            ranks += block > row
        relevance = self.compute_relevance(ranks.astype(np.float32))
        best = np.argsort(-relevance, stable=True)[: count + 1]
        return np.isin(np.arange(len(relevance)), best)

    def _encode_columns(self, rows: ValidatedData, screen: bool) -> tuple[Any, Indices]:
        """Return the most relevant encoded columns, and the gene index of each.

        Wide data is encoded in blocks. If `screen` is False, return every non-constant column.
        """
        source, channels = rows.matrix, int(np.prod(rows.matrix.shape[2:]))
        n_blocks, max_columns = 1, math.inf
        if screen:
            n_blocks = 1 if sparse.issparse(source) else math.ceil(source.shape[1] / MAX_COLUMNS)
            max_columns = np.clip(10 * len(self.row_indices), MIN_COLUMN_LIMIT, MAX_COLUMNS)
        X, column_genes = None, np.zeros(0, dtype=int)
        for features in np.array_split(np.arange(source.shape[1]), n_blocks):
            block = source if n_blocks == 1 else source[:, features[0] : features[-1] + 1]
            block = take_submatrix(block, rows.row_indices[self.row_indices])
            if n_blocks > MAX_ENCODED_BLOCKS and block.ndim == 2:
                count = len(features) * MAX_ENCODED_BLOCKS // n_blocks
                is_kept = self._screen_columns(block, count)
                is_kept |= np.isin(features, rows.categorical)
                is_kept |= self.constraints.required_mask[self.constraints.gene_indices[features]]
                block, features = block[:, is_kept], features[is_kept]
            encoder = RobustEncoder(np.flatnonzero(np.isin(features, rows.categorical)))
            block = encoder.fit_transform(block.reshape(block.shape[0], -1), self.targets)
            genes = self.constraints.gene_indices[features][encoder.sources_ // channels]
            X = block if X is None else np.hstack([X, block])
            column_genes = np.append(column_genes, genes)
            relevance = self.compute_relevance(X)
            relevance[self.constraints.required_mask[column_genes] & (relevance >= 0)] = np.inf
            kept_count = min(max_columns, (relevance >= 0).sum())
            self.is_screened |= kept_count < (relevance >= 0).sum() or n_blocks > MAX_ENCODED_BLOCKS
            best = np.sort(np.argsort(-relevance, stable=True)[:kept_count])
            X, column_genes = take_submatrix(X, None, best), column_genes[best]
        return X, column_genes
