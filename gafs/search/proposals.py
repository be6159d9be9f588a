"""Runs the cheap stages, whose best masks become the initial population of the model stage."""

import time

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import pack
from gafs.search.closed_form.criterion import NO_RIDGE
from gafs.search.stages.base import CheapStage
from gafs.search.stages.initialization import filter_sizes, list_challenger_sizes, list_front_sizes
from gafs.search.stages.least_squares import LeastSquaresStage
from gafs.search.stages.model import ModelStage
from gafs.search.stages.surrogate import SurrogateStage, can_anneal
from gafs.utils.clock import Deadline

MAX_OPTIMISM = 0.5  # a mask with more cannot displace the best, so it only serves the front
PILOT_SIZE_RATIOS = np.geomspace(0.3, 1.6, 21)
PILOT_STEP = 4  # real fits score every fourth of those sizes
ANNEALED_LOSS_RATIO = 0.7  # about what annealing and a full fit leave of a pilot's loss


def run_cheap_stages(model: ModelStage, deadline: Deadline) -> None:
    """Add the records and the proposals of the cheap stages to the state of `model`."""
    closed_form, state, start_time = model.closed_form, model.state, time.time()
    search, start = closed_form.choose_search()
    stage: CheapStage = LeastSquaresStage(closed_form, search, start, state.archive)
    stage.run([start], deadline.take_fraction(0.2 if closed_form.needs_surrogate else 1))
    records, start_time = [stage.build_record(time.time() - start_time)], time.time()
    pilot = closed_form.needs_surrogate and _choose_size(model, stage, deadline.take_fraction(0.4))
    if pilot and can_anneal(closed_form.design, pilot[0]):
        stage = SurrogateStage(closed_form, *pilot, state.archive, model.pool)
        stage.run(stage.build_initial_masks(), deadline)
        records.append(stage.build_record(time.time() - start_time))
    if search.criterion.ridge != NO_RIDGE:
        size = model.constraints.count_features(stage.engine.population[0])
        state.shrinkage = {"ridge": search.criterion.ridge, "size": size}
    state.stages, state.proposals, state.front_proposals = records, *_list_proposals(model, stage)
    # Only the proposals of the cheap stages are stored.
    kept = {*state.proposals, *state.front_proposals, *model.scores}
    origins = state.archive.origins.items()
    state.archive.origins = {k: o for k, o in origins if k in kept or o.operator == "start"}


def _list_proposals(model: ModelStage, stage: CheapStage) -> tuple[list[bytes], list[bytes]]:
    """Return the masks for the initial population, best first, and those for the Pareto front."""
    (best, *others), count = stage.engine.population, model.constraints.count_features
    closed_form, objective = model.closed_form, model.objective
    sizes = list_challenger_sizes(objective, count(best))
    masks = stage.resize_best([*sizes, *(s for s in list_front_sizes(objective) if s not in sizes)])
    alternatives = [] if closed_form.needs_surrogate else closed_form.list_alternatives(best)
    candidates = [best, *alternatives, *masks[: len(sizes)]]
    keys = {pack(m): m for m in candidates if closed_form.compute_optimism(m, best) < MAX_OPTIMISM}
    others = others[: max(model.engine.config.population_size - len(keys), 0)]
    return [*keys, *map(pack, others)], [pack(m) for m in masks if count(m) != count(best)]


def _choose_size(
    model: ModelStage, stage: CheapStage, deadline: Deadline
) -> tuple[Mask, float] | None:
    """Return the best size of the best mask of `stage`, on a curve through real fits, and an FE."""
    constraints, best = model.constraints, stage.engine.population[0]
    sizes = {round(constraints.count_features(best) * ratio) for ratio in PILOT_SIZE_RATIOS}
    is_exact = constraints.min_size == constraints.max_size
    masks = [] if is_exact else stage.resize_best(filter_sizes(constraints, sorted(sizes)))
    masks = masks or [best]
    model.evaluate(masks[::PILOT_STEP], deadline)
    if not (scored := model.list_scored(map(pack, masks))):
        return None
    points = np.log([(mask.sum(), max(model.get_loss(score), 1e-3)) for mask, score in scored])
    curve = np.polyfit(*points.T, min(len(set(points[:, 0])) - 1, 2))
    losses = ANNEALED_LOSS_RATIO * np.exp(np.polyval(curve, np.log(np.sum(masks, axis=1))))
    costs = np.array([*map(constraints.compute_cost, masks)])
    index = model.valuation.tradeoff.compute_value(costs, losses).argmin()
    return masks[index], scored[min(index // PILOT_STEP, len(scored) - 1)][1].fe
