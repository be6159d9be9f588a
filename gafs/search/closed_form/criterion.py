"""The extended BIC of a mask's least-squares fit, and of its neighbours."""

import math
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from gafs.constraints import Indices, Mask

NO_RIDGE = 1e-11  # only keeps the Gram matrix of collinear terms invertible
MIN_RSS = 1e-7  # of the total sum of squares; below it, rounding errors dominate
TERM_PENALTY = 4.5  # above the AIC's 2, since nonlinear terms are screened on the same rows
MAX_TERMS = 600  # a larger mask is fitted on its terms of the highest univariate relevance
CACHE_SIZE = 16
MAX_EAGER_GRAM_PRODUCTS, MAX_PROJECTION_PRODUCTS = 4e9, 5e7


class Terms(NamedTuple):
    """Functions of one to three genes. A mask's model has every term whose genes it has."""

    values: np.ndarray  # rows × terms
    genes: np.ndarray  # 3 × terms, padded with -1

    def join(self, other: Terms) -> Terms:
        return Terms(np.hstack([self.values, other.values]), np.hstack([self.genes, other.genes]))


class Sample(NamedTuple):
    targets: np.ndarray  # rows × uncorrelated targets, by decreasing variance
    weights: np.ndarray  # 0 for a held-out row
    size: float  # the effective number of rows
    target_count: float  # the effective number of targets


class Fit(NamedTuple):
    indices: Indices  # of the terms
    whitener: np.ndarray  # the inverse Cholesky factor of their Gram matrix
    coefficients: np.ndarray
    rss: float  # with the ridge penalty, as a fraction of the total sum of squares


class Criterion:
    """Scores masks from the Gram matrix of the weighted, centred terms, scaled to unit norm."""

    def __init__(self, terms: Terms, sample: Sample, n_genes: int) -> None:
        self.terms, self.sample, self.n_genes = terms, sample, n_genes
        self.X, self.Y = (self.centre_columns(values) for values in (terms.values, sample.targets))
        self.norms = np.maximum(np.sqrt(np.einsum("ij,ij->j", self.X, self.X)), 1e-6)
        self.X /= self.norms
        self.target_norm = np.linalg.norm(self.Y) or 1
        self.Y /= self.target_norm
        self.correlations = self.X.T @ self.Y
        self.usable_genes = np.unique(terms.genes[terms.genes >= 0])
        width = self.X.shape[1]
        is_eager = self.X.size * width < MAX_EAGER_GRAM_PRODUCTS and width < 4 * len(self.X)
        self._gram = self.X.T @ self.X if is_eager else np.empty((width, width))
        self._has_gram_row = np.full(width, is_eager)
        self.ridge, self._fits = NO_RIDGE, dict[bytes, Fit]()

    def centre_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the columns of `values`, centred and multiplied by the roots of the weights."""
        weights, values = self.sample.weights, values.astype(float)
        values -= weights @ values / weights.sum()
        values *= np.sqrt(weights)[:, None]
        return values

    def with_ridge(self, ridge: float) -> Criterion:
        """Return a criterion for masks of one size that shrinks coefficients by 1 + `ridge`."""
        other = copy(self)
        other.ridge, other._fits = ridge, {}
        return other

    def fit(self, mask: Mask) -> Fit:
        if (key := mask.tobytes()) not in self._fits:
            self._fits = dict([*self._fits.items()][-CACHE_SIZE:]) | {key: self._fit(mask)}
        return self._fits[key]

    def compute_error(self, mask: Mask) -> float:
        fit = self.fit(mask)
        return self._penalize(fit.rss, len(fit.indices), np.count_nonzero(mask))

    def compute_residuals(self, mask: Mask) -> np.ndarray:
        fit = self.fit(mask)
        return self.Y - self.X[:, fit.indices] @ fit.coefficients

    def predict(self, mask: Mask, rows: Indices) -> np.ndarray:
        """Return the predicted targets of `rows`, within the range of the training targets."""
        fit, (targets, weights, *_) = self.fit(mask), self.sample
        values = self.terms.values[:, fit.indices].astype(float)
        scaled = (values[rows] - weights @ values / weights.sum()) / self.norms[fit.indices]
        predictions = (
            scaled @ fit.coefficients * self.target_norm + weights @ targets / weights.sum()
        )
        return predictions.clip(targets[weights > 0].min(axis=0), targets[weights > 0].max(axis=0))

    def estimate_removal_errors(self, mask: Mask, genes: Indices) -> np.ndarray:
        """Return the error of `mask` without each of `genes`."""
        fit = self.fit(mask)
        is_member = (self.terms.genes[:, fit.indices] == genes[:, None, None]).any(axis=1)
        counts, inverse = is_member.sum(axis=1), fit.whitener.T @ fit.whitener
        increases = np.zeros(len(genes))
        for count in set(counts.tolist()) - {0}:  # blocks of one size are solved together
            blocks = np.nonzero(is_member[counts == count])[1].reshape(-1, count)
            coefficients = fit.coefficients[blocks]
            solved = np.linalg.solve(inverse[blocks[..., None], blocks[:, None]], coefficients)
            increases[counts == count] = (coefficients * solved).sum(axis=(1, 2))
        gene_count = max(np.count_nonzero(mask) - 1, 0)
        return self._penalize(fit.rss + increases, len(fit.indices) - counts, gene_count)

    def estimate_addition_errors(
        self, mask: Mask, genes: Indices, correlations: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the approximate error of `mask` with each of `genes`.

        A term's gain is shared among its missing genes. `correlations`, of the terms with another
        model's residuals, replace those with the targets.
        """
        fit, correlations = (
            self.fit(mask),
            self.correlations if correlations is None else correlations,
        )
        gram = self._compute_gram_rows(fit.indices)[fit.indices]
        slopes = fit.whitener.T @ (fit.whitener @ correlations[fit.indices])
        gains = ((correlations - gram.T @ slopes) ** 2).sum(axis=1)
        unexplained = 1 + self.ridge
        if gram.size * len(gram) < MAX_PROJECTION_PRODUCTS or self.ridge == NO_RIDGE:
            projections = fit.whitener @ gram
            unexplained -= np.einsum("ij,ij->j", projections, projections)
        gains /= np.maximum(unexplained, 100 * NO_RIDGE)
        is_missing = ~np.append(mask, True)[self.terms.genes]
        term_indices, missing_genes = np.nonzero(is_missing)[1], self.terms.genes[is_missing]
        fractions = 1 / is_missing.sum(axis=0)[term_indices]
        counts, gains = (
            np.bincount(missing_genes, weights, self.n_genes)[genes]
            for weights in (fractions, fractions * gains[term_indices])
        )
        rss = fit.rss * np.exp(-np.minimum(gains / fit.rss, 5))  # the gains may sum to over the RSS
        return self._penalize(rss, len(fit.indices) + counts, np.count_nonzero(mask) + 1)

    def _fit(self, mask: Mask) -> Fit:
        mask = np.append(mask, True)  # index -1 pads the genes of a term
        indices = np.flatnonzero(mask[self.terms.genes].all(axis=0))
        if len(indices) > MAX_TERMS:
            relevance = (self.correlations[indices] ** 2).sum(axis=1)
            indices = indices[np.argsort(-relevance, stable=True)[:MAX_TERMS]]
        gram = self._compute_gram_rows(indices)[indices[:, None], indices]
        gram.flat[:: len(gram) + 1] += self.ridge
        whitener = lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0] if len(gram) else gram
        loadings = whitener @ self.correlations[indices]
        return Fit(indices, whitener, whitener.T @ loadings, max(1 - (loadings**2).sum(), MIN_RSS))

    def _compute_gram_rows(self, indices: Indices) -> np.ndarray:
        """Return the Gram matrix, of which only the rows that have been requested are valid."""
        if len(missing := indices[~self._has_gram_row[indices]]):
            self._gram[missing], self._has_gram_row[missing] = self.X[:, missing].T @ self.X, True
        return self._gram

    def _penalize(self, rss: Any, term_count: Any, gene_count: int) -> Any:
        """Return the criterion on the scale of an error: a percentage of the total variance.

        Each term has a penalty like the corrected AIC's. A gene's raises it to the extended BIC's.
        """
        n, dof = self.sample.size, term_count / (1 + self.ridge)
        penalty = TERM_PENALTY * dof * n / np.maximum(n - dof - 1, 1)
        if self.ridge == NO_RIDGE:
            choices = compute_log_binomial(self.n_genes, min(gene_count, self.n_genes // 2))
            # The best of many subsets fits noise ever better as its size approaches n.
            extra = gene_count * max(math.log(n) - TERM_PENALTY, 0) + 2 * choices * n / max(
                n - gene_count, 1
            )
            penalty = penalty + extra / self.sample.target_count
        return 100 * rss * np.exp(np.minimum(penalty / n, 100))


def compute_log_binomial(total: int, count: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
