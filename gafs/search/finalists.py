"""The best validation score is biased, so a few masks are refitted before one is selected."""

import math
from dataclasses import replace

from scipy.special import ndtri

from gafs.constraints import Mask
from gafs.engine.archive import pack
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.evaluation.evaluator import Evaluator
from gafs.parallel.pool import Failure
from gafs.search.final_selection import Candidate, select_candidate
from gafs.search.stages.model import ModelStage
from gafs.utils.clock import Deadline

CHALLENGER_COUNT = 4
SIGNIFICANCE_LEVEL = 0.2  # one-sided, for all the challengers together
SUBSET_Z = 0.75  # removing genes needs less evidence than adding them


def select_final_mask(stage: ModelStage, deadline: Deadline) -> Mask:
    """Return the incumbent of `stage`, unless a challenger displaces it on new folds and seeds."""
    masks, evaluator, tolerance = _list_finalists(stage), stage.shared, stage.objective.tolerance
    if len(masks) == 1:
        return masks[0]
    tasks = [(stage.constraints.expand_mask(mask), tolerance is None, deadline) for mask in masks]
    candidates = []
    for mask, outcome in zip(masks, stage.pool.map(_refit, evaluator, tasks), strict=True):
        if isinstance(outcome, Failure):
            stage.record_failure(mask, outcome)
        elif outcome is None:  # the deadline has passed
            return masks[0]
        elif math.isfinite(outcome.fe):
            candidates.append(Candidate(mask, outcome))
    if not candidates:
        return masks[0]
    is_exact = stage.problem.is_population or tolerance is not None
    z = 0 if is_exact else -ndtri(SIGNIFICANCE_LEVEL / (len(masks) - 1))
    compute_optimism = stage.closed_form.compute_optimism

    def compute_margin(challenger: Candidate, incumbent: Candidate) -> float:
        optimism = abs(incumbent.loss.fe) * compute_optimism(challenger.mask, incumbent.mask)
        is_subset = (challenger.mask <= incumbent.mask).all()
        standard_error = challenger.loss.compute_standard_error(incumbent.loss)
        return optimism + (min(z, SUBSET_Z) if is_subset else z) * standard_error

    tradeoff = stage.valuation.tradeoff
    if tolerance is not None:
        best = min(c.loss.fe + compute_margin(c, candidates[0]) for c in candidates)
        tradeoff = replace(tradeoff, max_loss=best + tolerance)
    return select_candidate(candidates, tradeoff, compute_margin).mask


def _list_finalists(stage: ModelStage) -> list[Mask]:
    """Return the incumbent, and the best of the masks that have a better validation value."""
    incumbent, cost = stage.valuation.incumbent, stage.constraints.compute_cost
    scored = sorted(stage.list_scored(), key=lambda pair: stage.get_sort_key(*pair))
    keys, masks = [pack(mask) for mask, _ in scored], [mask for mask, _ in scored]
    challengers = masks[: keys.index(pack(incumbent))]
    if stage.objective.tolerance is not None:  # the refits also decide the best error
        errors = [s.fe * (1 + stage.closed_form.compute_optimism(m, incumbent)) for m, s in scored]
        larger = [mask for mask in masks if cost(mask) > cost(masks[0])]
        challengers = [*challengers[:2], masks[errors.index(min(errors))], *larger[:1]]
    elif not stage.state.proposals:  # the incumbent only has the best biased score
        challengers = masks
    elif stage.state.shrinkage:  # on these rows, a smaller mask's score is as biased as any
        challengers = [mask for mask in challengers if cost(mask) >= cost(incumbent)]
    subsets = [mask for mask in challengers if (mask <= incumbent).all()]
    finalists = [incumbent, *challengers[:2], *subsets[:1], *challengers]
    return list({pack(mask): mask for mask in finalists}.values())[: 1 + CHALLENGER_COUNT]


def _refit(
    evaluator: Evaluator, support: Mask, is_smooth: bool, deadline: Deadline
) -> ErrorEstimate | None:
    """Return the loss on the repeats that the search did not use, or the FE unless `is_smooth`."""
    repeats = range(1, len(evaluator.cv_repeats)) or [0]
    folds = list(evaluator.predict_folds(support, repeats, deadline))
    if len(folds) < sum(len(evaluator.cv_repeats[repeat]) for repeat in repeats):
        return None
    if is_smooth:
        return evaluator.estimate_loss(folds)
    return evaluator.metric.estimate_error(folds, evaluator.rows)
