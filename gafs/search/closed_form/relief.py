"""ReliefF on the least-squares residuals, for interactions of an order that no term has."""

import numpy as np

from gafs.constraints import Indices, Mask
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.search.closed_form.criterion import Criterion

MIN_ROWS, MAX_ROWS, MAX_COLUMNS = 100, 1_200, 500  # among more columns, no rows are near
MAX_ORDER, NEIGHBOUR_COUNT = 6, 10
MIN_EXPLAINED = 0.05  # the fraction of the residual variance that the neighbours must predict


def find_interacting_genes(design: DesignMatrix, criterion: Criterion, mask: Mask) -> Indices:
    """Return a few genes, or none, in whose space nearby rows have similar residuals of `mask`."""
    residuals = criterion.compute_residuals(mask)[:MAX_ROWS].astype(np.float32)
    X, clusters = design.X[: len(residuals)], design.cluster_ids[: len(residuals)]
    if criterion.sample.size < MIN_ROWS or not 0 < X.shape[1] <= MAX_COLUMNS:
        return np.zeros(0, dtype=int)
    is_dependent, products = clusters[:, None] == clusters, residuals @ residuals.T

    def find_neighbours(columns: Indices, count: int) -> np.ndarray:
        distances = (X[:, columns] ** 2).sum(axis=1) - 2 * X[:, columns] @ X[:, columns].T
        distances[is_dependent] = np.inf
        return (distances <= np.partition(distances, count, axis=1)[:, count, None]) & ~is_dependent

    def compute_error(columns: Indices) -> float:
        is_near = find_neighbours(columns, NEIGHBOUR_COUNT)
        predictions = is_near @ residuals / np.maximum(is_near.sum(axis=1, keepdims=True), 1)
        return ((residuals - predictions) ** 2).sum()

    # Irrelevant columns obscure the neighbours, so they are eliminated in several steps.
    columns = np.arange(X.shape[1])
    while True:
        is_near, values = find_neighbours(columns, len(X) // 20), X[:, columns]
        weights = is_near * (
            (products * is_near).sum(axis=1, keepdims=True) / (len(X) // 20) - products
        )
        # The weighted sum of the squared differences of all pairs of rows, for each column.
        scores = (weights.sum(axis=0) + weights.sum(axis=1)) @ values**2
        scores -= 2 * (values * (weights @ values)).sum(axis=0)
        columns = columns[
            np.argsort(-scores / (np.linalg.norm(values, axis=0) + 1e-6), stable=True)
        ]
        if len(columns) <= 2 * MAX_ORDER:
            break
        columns = columns[: 2 * len(columns) // 3]
    best = min((columns[:count] for count in range(1, MAX_ORDER + 1)), key=compute_error)
    is_useful = compute_error(best) < (1 - MIN_EXPLAINED) * (residuals**2).sum()
    return np.unique(design.gene_indices[best[: len(best) * is_useful]])
