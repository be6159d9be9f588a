"""The rows, the targets and the linear terms that least squares takes from a design matrix."""

import numpy as np
from scipy import sparse

from gafs.evaluation.design_matrix import DesignMatrix
from gafs.search.closed_form.criterion import Sample, Terms

MAX_CELLS, MIN_ROWS, MAX_TARGETS = 3_000_000, 3_000, 64


def build_linear_terms(design: DesignMatrix) -> Terms:
    """Return a term for each column, on a prefix of the shuffled rows."""
    values = design.X[: max(MAX_CELLS // max(design.X.shape[1], 1), MIN_ROWS)]
    genes = np.full((3, values.shape[1]), -1)
    genes[0] = design.gene_indices
    return Terms(values, genes)


def build_sample(design: DesignMatrix, terms: Terms, targets: np.ndarray | None = None) -> Sample:
    """Return the principal components of `targets`, by default the design's, with their weights."""
    n_rows = len(terms.values)
    weights = design.weights[:n_rows].astype(float)
    targets = (design.targets[:n_rows] if targets is None else targets).astype(float)
    if not targets.size:  # the target is constant in these rows
        return Sample(np.zeros((n_rows, 1)), weights, n_rows, 1)
    targets -= np.average(targets, axis=0, weights=weights)
    variances, axes = np.linalg.eigh((targets.T * weights) @ targets)
    kept = np.flatnonzero(variances >= 1e-6 * variances[-1])[::-1][:MAX_TARGETS]
    targets = targets @ axes[:, kept]
    size = weights.sum() ** 2 / (weights**2).sum()  # Kish's effective sample size
    size /= _estimate_design_effect(terms.values, weights * targets[:, 0], design.cluster_ids)
    target_count = variances.sum() ** 2 / (variances**2).sum() if variances[-1] > 0 else 1
    return Sample(targets, weights, max(size, 3), target_count)


def _estimate_design_effect(X: np.ndarray, target: np.ndarray, cluster_ids: np.ndarray) -> float:
    """Return the factor by which dependent rows inflate the variance of a column's covariance."""
    clusters = np.unique(cluster_ids[: len(X)], return_inverse=True)[1]
    if clusters.max() + 1 == len(X) or not X.size:
        return 1
    scores = X * target[:, None]
    scores -= scores.mean(axis=0)
    totals = sparse.csr_array((np.ones(len(X)), (clusters, np.arange(len(X))))) @ scores
    ratios = (totals**2).sum(axis=0) / np.maximum((scores**2).sum(axis=0), 1e-12)
    return max(float(ratios.mean()), 1)
