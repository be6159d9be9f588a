"""Detection of target leakage: a few columns that nearly determine the target."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from gafs.constraints import Mask
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.evaluation.samples.folds import make_holdout
from gafs.search.problem import Problem

MAX_REPORTED_FEATURES, CANDIDATE_COUNT = 3, 8
MAX_ROWS, MIN_ROWS, MIN_CLUSTERS = 2_000, 80, 30


def detect_target_leakage(problem: Problem, design: DesignMatrix, selected_mask: Mask) -> list[str]:
    """Return the names of columns from which a small tree nearly reproduces the target."""
    rows, constraints = problem.rows.take_rows(design.row_indices[:MAX_ROWS]), problem.constraints
    if len(np.unique(rows.cluster_ids)) < MIN_CLUSTERS or len(rows) < MIN_ROWS or not design.X.size:
        return []
    train, test = make_holdout(replace(rows, times=None), 3, problem.seed)
    X, targets, weights = design.X, design.targets, design.weights

    def fit_tree(genes: Collection[int]) -> tuple[DecisionTreeRegressor, np.ndarray]:
        columns = np.flatnonzero(np.isin(design.gene_indices, [*genes]))
        model = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=2, random_state=0)
        return model.fit(X[np.ix_(train, columns)], targets[train], weights[train]), columns

    @cache
    def compute_error(genes: frozenset[int]) -> float:
        """Return the fraction of the target variance that `genes` leave unexplained."""
        if not genes:
            return 1
        model, columns = fit_tree(genes)
        residuals = model.predict(X[np.ix_(test, columns)]).reshape(len(test), -1) - targets[test]
        return float((weights[test] @ residuals**2).sum() / total_variance)

    if not (total_variance := (weights[test] @ targets[test] ** 2).sum()):
        return []
    most_relevant = np.argsort(-design.compute_relevance(design.X))[:100]
    model, columns = fit_tree(design.gene_indices[most_relevant].tolist())
    importances = np.bincount(design.gene_indices[columns], model.feature_importances_)
    count = min(CANDIDATE_COUNT, (importances > 0).sum())
    top_genes = set(np.argsort(-importances)[:count].tolist())
    selected_genes = set(design.gene_indices[selected_mask[design.gene_indices]].tolist())
    threshold = rows.task.leakage_threshold
    for candidates in [top_genes] + [selected_genes] * (len(selected_genes) <= CANDIDATE_COUNT):
        subset = frozenset[int]()
        while len(subset) < min(MAX_REPORTED_FEATURES, len(candidates)):
            extensions = (subset | {gene} for gene in sorted(candidates - subset))
            subset = min(extensions, key=compute_error)
            if compute_error(subset) <= threshold:
                # Remove a gene if the others are within twice the threshold without it.
                reduced = min((subset - {gene} for gene in sorted(subset)), key=compute_error)
                subset = reduced if compute_error(reduced) <= 2 * threshold else subset
                indices = np.flatnonzero(np.isin(constraints.gene_indices, [*subset]))
                return [constraints.names[index] for index in indices]
    return []
