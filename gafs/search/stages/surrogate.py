"""The stage whose fitness is a teacher network's loss, and whose mutation is annealing."""

import random
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import Archive, MaskScore
from gafs.engine.config import EngineConfig
from gafs.engine.core import EngineState
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.operators import cross_by_region, cross_preserving_size
from gafs.parallel.pool import Pool
from gafs.search.closed_form.builder import MIN_ANNEALED_GENES, ClosedForm
from gafs.search.stages.annealing import anneal, resize
from gafs.search.stages.base import CheapStage, Scores
from gafs.search.stages.teacher import Surrogate, SurrogateState, Teacher
from gafs.utils.clock import Deadline

POPULATION_SIZE, GENERATIONS = 2, 8
FIRST_TEMPERATURE, LAST_TEMPERATURE = 0.3, 0.04
MAX_COLUMNS = 300  # beyond it, the surrogate's loss takes as long as a real fit
REGION_AXES = 6  # principal axes on whose loadings neighbouring columns are close


def can_anneal(design: DesignMatrix, mask: Mask) -> bool:
    width = len(design.get_columns(mask))
    return mask.sum() >= MIN_ANNEALED_GENES and 0 < width <= min(MAX_COLUMNS, design.X.shape[1] / 2)


class SurrogateStage(CheapStage):
    """Evolves masks of one size.

    A teacher favours the masks that it was trained on. So it trains on every generation, whose
    chains accept worse swaps too, at a falling temperature. No parent survives, since scores
    from different generations are not comparable.
    """

    name = "surrogate"

    def __init__(
        self, closed_form: ClosedForm, start: Mask, fe: float, archive: Archive, pool: Pool
    ) -> None:
        """`fe`, the real error of `start`, sets the rate at which loss is traded for cost."""
        self.closed_form, self.start, self.pool = closed_form, start, pool
        self.problem = problem = closed_form.problem
        design, seed = closed_form.design, problem.get_stage_seed(self.name)
        limits = problem.constraints.restrict_to_size(problem.constraints.count_features(start))
        self.teacher = Teacher(design, np.random.default_rng(seed))
        self.shared = self.teacher, limits, min(problem.objective.price, 1e6) / max(fe, 1e-3)
        coordinates = np.zeros((limits.n_genes, min(REGION_AXES, design.components.shape[1])))
        coordinates[design.gene_indices] = design.components[:, :REGION_AXES]
        config = EngineConfig(
            self._sample,
            partial(cross_by_region, coordinates=coordinates),
            anneal,
            POPULATION_SIZE,
            GENERATIONS,
            elites=0,
            tournament_size=2,
            crossover_probability=1,
            mutation_probability=1,
            map_mutation=self._anneal_in_parallel,
        )
        super().__init__(limits, problem.configure_cheap_stage(config), archive, EngineState(seed))
        self.start_time = time.time()

    def build_initial_masks(self) -> list[Mask]:
        """Return `start`, and the mask that best reconstructs the principal components."""
        closed_form, size = self.closed_form, self.constraints.count_features(self.start)
        terms = closed_form.linear_search[0].criterion.terms
        search = closed_form.build_search(
            closed_form.design, terms, self.teacher.inputs[: len(terms.values)]
        )
        ranking = search.rank_genes(self.constraints.required_mask, size)
        return [self.start, self.constraints.take_top_genes(ranking, size)]

    def score_masks(self, masks: Sequence[Mask], deadline: Deadline) -> Scores:
        self.parameters = self.teacher.train(list(masks))
        self.surrogate = Surrogate(self.teacher, self.parameters, masks[0], self.teacher.rng)
        for mask in masks:
            loss = SurrogateState(self.surrogate, mask).loss
            yield (
                mask,
                MaskScore(loss, loss * (1 + self.shared[2] * self.constraints.compute_cost(mask))),
            )

    def resize_best(self, sizes: Sequence[int]) -> list[Mask]:
        constraints, best = self.problem.constraints, self.engine.population[0]
        best_size, masks = constraints.count_features(best), {}
        smaller = sorted((size for size in sizes if size < best_size), reverse=True)
        for path in (smaller, sorted(size for size in sizes if size >= best_size)):
            state = SurrogateState(self.surrogate, best)
            for size in path:
                if size <= MAX_COLUMNS:
                    state = resize(state, size, constraints)
                ranking = np.lexsort((-state.estimate_importances(), ~state.mask))
                masks[size] = constraints.take_top_genes(ranking, size)
        return [masks[size] for size in sizes]

    def _sample(self, constraints: Any) -> Mask:
        parents = [mask.copy() for mask in self.engine.initial_masks]
        return cross_preserving_size(*parents)[0]

    def _anneal_in_parallel(self, mutate: Any, individuals: list[Any]) -> list[tuple[Mask]]:
        """The temperature falls with the generations, or faster under a time limit."""
        time_fraction = (time.time() - self.start_time) / max(
            self.deadline.timestamp - self.start_time, 1e-9
        )
        config, state = self.engine.config, self.engine.state
        progress = max(
            1 - (config.generations - state.generation) / max(config.generations - 1, 1),
            time_fraction,
        )
        temperature = FIRST_TEMPERATURE * (LAST_TEMPERATURE / FIRST_TEMPERATURE) ** min(progress, 1)
        settings = self.problem.plan.swaps, temperature
        tasks = [
            (self.parameters, np.array(i, dtype=bool), *settings, random.getrandbits(63))
            for i in individuals
        ]
        return [(mask,) for mask in self.pool.map_or_raise(mutate, self.shared, tasks)]
