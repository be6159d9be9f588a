"""The one rule that selects a mask from paired losses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gafs.constraints import Mask
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.search.tradeoff import Tradeoff


@dataclass(frozen=True, eq=False)
class Candidate:
    mask: Mask
    loss: ErrorEstimate


def select_candidate(
    candidates: Sequence[Candidate],
    tradeoff: Tradeoff,
    compute_margin: Callable[[Candidate, Candidate], float],
) -> Candidate:
    """Return the first candidate, unless a challenger displaces it.

    A challenger does if it has the better value with `compute_margin(challenger, incumbent)` added
    to its loss. It can then be displaced in turn.
    """

    def compute_value(candidate: Candidate) -> float:
        margin = 0 if candidate is incumbent else compute_margin(candidate, incumbent)
        cost = tradeoff.objective.constraints.compute_cost(candidate.mask)
        return tradeoff.compute_value(cost, candidate.loss.fe + margin)

    incumbent, *challengers = candidates
    while (best := min([incumbent, *challengers], key=compute_value)) is not incumbent:
        challengers.remove(incumbent := best)
    return incumbent


def find_supporting_price(point: tuple[float, float], others: list[tuple[float, float]]) -> float:
    """Return the points of FE per point of FS at which `point`, an (FS, FE), has the best Fitness.

    That is between what the larger `others` gain and what the smaller ones lose.
    """
    fs, fe = point
    gain = max([(fe - e) / (s - fs) for s, e in others if s > fs] + [1e-3])
    loss = min([(e - fe) / (fs - s) for s, e in others if s < fs], default=math.inf)
    return math.sqrt(gain * min(max(loss, 1.1 * gain), 9 * gain))
