"""Standard feature rankings, as baselines. Each scores the columns of a design matrix."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn import feature_selection
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import enet_path

from gafs.constraints import Constraints, Mask
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.models import make_model
from gafs.parallel.thread_limits import limit_blas_threads

MAX_ROWS, MAX_TARGETS = 10_000, 8


def _score_by_anova(design: DesignMatrix, size: int, seed: int) -> np.ndarray:
    return design.compute_relevance(design.X)


def _score_by_mutual_information(design: DesignMatrix, size: int, seed: int) -> np.ndarray:
    X = design.X[:3_000].astype(float)
    if design.is_single_label:
        return feature_selection.mutual_info_classif(X, design.strata[:3_000], random_state=seed)
    targets = _select_targets(design)[:, :3_000]
    scores = [feature_selection.mutual_info_regression(X, y, random_state=seed) for y in targets]
    return np.sum(scores, axis=0)


def _score_by_mrmr(design: DesignMatrix, size: int, seed: int) -> np.ndarray:
    """Rank greedily by ANOVA relevance over the mean correlation with the selected columns."""
    relevance, scales = design.compute_relevance(design.X), design.X.std(axis=0) + 1e-9
    redundancy, scores = np.zeros(len(relevance)), np.zeros(len(relevance))
    while len(set(design.gene_indices[scores > 0])) < size and not scores.all():
        count = np.count_nonzero(scores)
        ratios = relevance / np.maximum(redundancy / count, 1e-3) if count else relevance
        best = int(np.where(scores > 0, -np.inf, ratios).argmax())
        scores[best] = len(scores) - count
        redundancy += np.abs(design.compute_covariances(best)) / scales / scales[best]
    return scores


def _score_by_forest(design: DesignMatrix, size: int, seed: int) -> np.ndarray:
    forest_type = RandomForestClassifier if design.is_single_label else RandomForestRegressor
    forest = forest_type(max_features="sqrt" if design.is_single_label else 0.33, random_state=seed)
    y = design.strata if design.is_single_label else design.targets.squeeze()
    importances = forest.fit(design.X, y, sample_weight=design.weights).feature_importances_
    return design.sum_by_gene(importances)[design.gene_indices]


def _score_by_elimination(design: DesignMatrix, size: int, seed: int) -> np.ndarray:
    """Eliminate the seventh of the features with the least gain at each step, or at first half."""
    model = make_model("boosting" if design.is_single_label else "boosting-regressor")
    model.set_params(n_estimators=40, learning_rate=0.2, max_bin=63, random_state=seed)
    active, scores = np.unique(design.gene_indices), np.zeros(design.constraints.n_genes)
    while len(active) > size:
        columns = np.flatnonzero(np.isin(design.gene_indices, active))
        gains = np.zeros(len(design.gene_indices))
        for y in [design.strata] if design.is_single_label else _select_targets(design):
            model.fit(design.X[:5_000, columns], y[:5_000], design.weights[:5_000])
            gains[columns] += model.booster_.feature_importance("gain")
        active = active[np.argsort(-design.sum_by_gene(gains)[active], kind="stable")]
        count = len(active) // 2 if len(active) > 2 * size + 100 else len(active) * 6 // 7
        active = active[: max(size, count)]
        scores[active] += 1
    return scores[design.gene_indices]


def _score_by_lasso(design: DesignMatrix, size: int, seed: int) -> np.ndarray:
    """Return multi-task lasso weights at the largest penalty that selects `size` features."""
    X, targets = design.X[:5_000].astype(float), design.targets[:5_000].astype(float)
    X = np.asfortranarray((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9))
    targets = targets[:, 0] if targets.shape[1] <= 1 + design.is_single_label else targets
    max_alpha = np.linalg.norm((X.T @ targets).reshape(X.shape[1], -1), axis=1).max() / len(X)
    weights = None
    for alpha in max_alpha * 0.85 ** np.arange(1, 45):
        path = enet_path(X, targets, l1_ratio=1, alphas=[alpha], coef_init=weights, tol=1e-3)
        weights = path[1][..., 0]
        scores = np.linalg.norm(np.atleast_2d(weights), axis=0)
        if len(set(design.gene_indices[scores > 0])) >= size:
            break
    return scores


def _select_targets(design: DesignMatrix) -> np.ndarray:
    """Return the MAX_TARGETS targets with the highest variance, one per row."""
    return design.targets.T[np.argsort(-design.targets.var(axis=0), kind="stable")[:MAX_TARGETS]]


BASELINES: dict[str, Callable[[DesignMatrix, int, int], np.ndarray]] = {
    "anova": _score_by_anova,
    "mutual information": _score_by_mutual_information,
    "mrmr": _score_by_mrmr,
    "tree importance": _score_by_forest,
    "boosting elimination": _score_by_elimination,
    "l1": _score_by_lasso,
}


def select_by_baseline(
    name: str, rows: ValidatedData, constraints: Constraints, size: int, seed: int
) -> Mask:
    """Return the mask of the required features and of those that baseline `name` ranks first."""
    rng = np.random.default_rng(seed)
    if name == "random":  # sample from all features, including constant ones
        ranking = rng.permutation(constraints.n_genes)
        return constraints.expand_mask(constraints.take_top_genes(ranking, size))
    sample = rng.permutation(len(rows))[:MAX_ROWS]
    design = DesignMatrix(rows, sample, constraints, False, seed, screen=False)
    with limit_blas_threads(), warnings.catch_warnings(action="ignore"):  # convergence warnings
        scores = BASELINES[name](design, size, seed)
    return constraints.expand_mask(constraints.take_top_genes(design.rank_genes(scores), size))
