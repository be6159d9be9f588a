"""With few rows, chooses between a few strong columns and many weak ones.

Scores of a mask that was selected on all rows are biased, however its folds are drawn. So the
selection itself is cross-validated: the extended BIC's, and ridge regression's at each size.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gafs.constraints import Indices, Mask
from gafs.evaluation.error_estimate import estimate_ratio
from gafs.search.closed_form.criterion import MAX_TERMS, NO_RIDGE
from gafs.search.closed_form.stepwise import Stepwise
from gafs.search.final_selection import Candidate, select_candidate
from gafs.search.stages.initialization import build_size_grid

RIDGES = (2.0, 0.2)  # relative to a term's variance
SCORING_RIDGE = 0.3
MARGIN = 1  # in paired standard errors


def choose_shrinkage(
    search: Stepwise, mask: Mask, folds: Iterable[tuple[Stepwise, Indices]], cluster_ids: Indices
) -> tuple[Stepwise, Mask]:
    """Return `search` and its `mask`, or else a ridge search of one size and its mask.

    Each of `folds` is a search in which the rows of the given indices have no weight.
    """
    constraints, sample = search.constraints, search.criterion.sample
    max_size = min(MAX_TERMS, max(100, round(sample.size)))
    sizes = build_size_grid(constraints, max_size) or [constraints.min_size]
    counts = np.zeros(len(sample.targets))
    losses = np.zeros((1 + len(RIDGES) * len(sizes), len(counts)))
    for fold_search, test in folds:
        criterion = fold_search.criterion
        scorer, masks = criterion.with_ridge(SCORING_RIDGE), _select_by_ridge(fold_search, sizes)
        predictions = [criterion.predict(fold_search.select(), test)]
        predictions += [scorer.predict(mask, test) for _, mask in masks]
        losses[:, test] += ((predictions - criterion.sample.targets[test]) ** 2).sum(axis=2)
        counts[test] += 1
    if not counts.any():
        return search, mask
    rows = np.flatnonzero(counts)
    variances = (sample.targets[rows] ** 2).sum(axis=1) * counts[rows]
    weights, clusters = sample.weights[rows], cluster_ids[rows]
    errors = [estimate_ratio(loss[rows], variances, weights, clusters, "ratio") for loss in losses]
    if errors[0].fe > 100:  # a challenger must beat the dummy baseline too
        errors[0] = replace(errors[0], fe=100, influence_values=0 * errors[0].influence_values)
    options = zip([(NO_RIDGE, mask), *_select_by_ridge(search, sizes)], errors, strict=True)
    ridges = {Candidate(selected, error): ridge for (ridge, selected), error in options}
    candidates = list(ridges)
    if _is_size_forced(search, mask):  # some genes are then weak, so the default is to shrink
        candidates.append(candidates.pop(0))
    best = select_candidate(
        candidates, search.tradeoff, lambda a, b: MARGIN * a.loss.compute_standard_error(b.loss)
    )
    if ridges[best] == NO_RIDGE:
        return search, mask
    limits = constraints.restrict_to_size(constraints.count_features(best.mask))
    return Stepwise(search.criterion.with_ridge(ridges[best]), search.tradeoff, limits), best.mask


def _select_by_ridge(search: Stepwise, sizes: list[int]) -> list[tuple[float, Mask]]:
    constraints, masks = search.constraints, []
    for ridge in RIDGES:
        ridge_search = replace(search, criterion=search.criterion.with_ridge(ridge))
        ranking = ridge_search.rank_genes(constraints.required_mask, sizes[-1])
        masks += [(ridge, constraints.take_top_genes(ranking, size)) for size in sizes]
    return masks


def _is_size_forced(search: Stepwise, mask: Mask) -> bool:
    """Return whether the criterion would remove a gene of `mask`, but for the minimum size."""
    genes = np.flatnonzero(mask & ~search.constraints.required_mask)
    errors = search.criterion.estimate_removal_errors(mask, genes)
    return mask.sum() > 1 and bool((errors < search.criterion.compute_error(mask)).any())
