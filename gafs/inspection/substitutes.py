"""The removal cost and the substitutes of each selected feature, measured by refitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import MaskScore
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.evaluation.evaluator import Evaluator
from gafs.parallel.pool import Failure, Pool
from gafs.result import Result
from gafs.search.problem import Problem
from gafs.search.progress import warn_of_failures
from gafs.utils.clock import Deadline

MAX_SELECTED_FEATURES = 200
MAX_FITS = 160  # with more fits, swaps are scored on fewer folds
MAX_SWAPS_PER_FEATURE, TOTAL_SWAPS = 5, 30  # TOTAL_SWAPS is a soft limit
MIN_SIMILARITY = 0.1  # squared partial correlation, given the other selected features
MIN_RECOVERED_FRACTION = 0.25  # fraction of the drop-column loss that a substitute must recover


def evaluate_substitutes(
    problem: Problem, result: Result, design: DesignMatrix, pool: Pool, deadline: Deadline
) -> tuple[list[float | None] | None, dict[str, list[dict[str, Any]]] | None]:
    """Return removal costs and substitutes, in points of FE. Feature groups are swapped whole."""
    constraints = problem.constraints
    selected = constraints.build_mask(result.indices, "indices")
    if len(genes := np.flatnonzero(selected).tolist()) > MAX_SELECTED_FEATURES:
        return None, None
    swap_count = int(np.clip(TOTAL_SWAPS // len(genes), 1, MAX_SWAPS_PER_FEATURE))
    similar = _find_similar_genes(design, selected, swap_count)
    # Each swap is (removed gene, added gene), where None means no gene.
    swaps = [(None, None), *((gene, other) for gene in genes for other in (None, *similar[gene]))]
    gene_range = np.arange(len(selected))
    masks = (selected & (gene_range != removed) | (gene_range == added) for removed, added in swaps)
    tasks = [(constraints.expand_mask(mask), deadline) for mask in masks]
    evaluator = problem.build_evaluator()
    folds = evaluator.cv_repeats[0][-max(1, MAX_FITS // len(tasks)) :]
    outcomes = pool.map(Evaluator.score_mask, replace(evaluator, cv_repeats=[folds]), tasks)
    warn_of_failures(*({item.reason: 1} for item in outcomes if isinstance(item, Failure)))
    pairs = zip(swaps, outcomes, strict=True)
    scores = {swap: score for swap, score in pairs if isinstance(score, MaskScore)}
    if (base := scores.get((None, None))) is None or None in outcomes:
        return None, None
    gene_indices = constraints.gene_indices.tolist()

    def list_substitutes(gene: int) -> list[dict[str, Any]]:
        added_loss = scores.get((gene, None), base).loss - base.loss
        max_loss = base.loss + max((1 - MIN_RECOVERED_FRACTION) * added_loss, 0.01 * base.loss)
        scored = [(scores[gene, new], new) for new in similar[gene] if (gene, new) in scores]
        return [
            {"name": constraints.names[gene_indices.index(other)], "added_fe": score.fe - base.fe}
            for score, other in sorted(scored)
            if score.loss <= max_loss
        ]

    feature_genes = constraints.gene_indices[result.indices].tolist()
    costs = {gene: scores[gene, None].fe - base.fe for gene in genes if (gene, None) in scores}
    substitutes = dict(zip(result.names, map(list_substitutes, feature_genes), strict=True))
    return [costs.get(gene) for gene in feature_genes], substitutes


def _find_similar_genes(design: DesignMatrix, selected: Mask, count: int) -> dict[int, list[int]]:
    """Map each selected gene to at most `count` others, by partial correlation with it."""
    columns, similar = design.get_columns(selected), {}
    covariances = design.compute_covariances(columns).astype(float)
    inverse = np.linalg.inv(covariances[:, columns] + 0.01 * np.eye(len(columns)))
    slopes = inverse @ covariances
    unexplained = np.maximum(design.X.var(axis=0) - (covariances * slopes).sum(axis=0), 0) + 0.01
    threshold = np.clip(20 / len(design.X), MIN_SIMILARITY, 0.5)  # higher for a small sample
    for gene in np.flatnonzero(selected).tolist():
        indices = np.flatnonzero(design.gene_indices[columns] == gene)
        weighted = np.linalg.solve(inverse[np.ix_(indices, indices)], slopes[indices])
        explained = (slopes[indices] * weighted).sum(axis=0)
        similarity = np.zeros(len(selected))
        partial_r2 = explained / (explained + unexplained) * ~selected[design.gene_indices]
        np.maximum.at(similarity, design.gene_indices, partial_r2)
        top_genes = np.argsort(-similarity, kind="stable")[:count]
        similar[gene] = top_genes[similarity[top_genes] > threshold].tolist()
    return similar
