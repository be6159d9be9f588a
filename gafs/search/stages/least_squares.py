"""The stage whose fitness is the extended BIC of a least-squares fit."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import Archive, MaskScore, pack
from gafs.engine.config import EngineConfig
from gafs.engine.core import EngineState
from gafs.operators import choose_by_rank
from gafs.search.closed_form.builder import ClosedForm
from gafs.search.closed_form.criterion import MAX_TERMS
from gafs.search.closed_form.stepwise import Stepwise, flip_genes
from gafs.search.plan import interpolate
from gafs.search.stages.base import CheapStage, Scores
from gafs.utils.clock import Deadline

POPULATION_SIZE, MAX_PERTURBATIONS = 20, 4
MEAN_RANK = 1.5  # of the gene that a mutation adds


class LeastSquaresStage(CheapStage):
    name = "least_squares"

    def __init__(
        self, closed_form: ClosedForm, search: Stepwise, start: Mask, archive: Archive
    ) -> None:
        """`start` is the greedy selection of `search`."""
        problem, is_last = closed_form.problem, not closed_form.needs_surrogate
        self.search, self.start = search, start
        self._rank_additions = lru_cache(256)(
            lambda key: search.rank_additions(np.frombuffer(key, bool))
        )
        term_count = len(search.criterion.fit(start).indices)
        patience = round(interpolate(term_count, (80, 300), (11, 2)))
        operators, generations = (self._sample, self._cross, self._mutate), 4 * patience
        config = EngineConfig(*operators, POPULATION_SIZE, generations if is_last else 1, patience)
        state = EngineState(problem.get_stage_seed(self.name))
        super().__init__(search.constraints, problem.configure_cheap_stage(config), archive, state)

    def score_masks(self, masks: Sequence[Mask], deadline: Deadline) -> Scores:
        return ((mask, MaskScore(*[self.search.compute_value(mask)] * 2)) for mask in masks)

    def resize_best(self, sizes: Sequence[int]) -> list[Mask]:
        """The best few genes need not be among the best many, so also select from scratch."""
        search, constraints = self.search, self.search.tradeoff.objective.constraints
        best = self.engine.population[0]
        max_size, best_size = (
            min(max(sizes, default=0), MAX_TERMS),
            constraints.count_features(best),
        )
        rankings = (
            search.rank_genes(best, max_size),
            search.rank_genes(constraints.required_mask, best_size),
        )
        return [
            constraints.take_top_genes(rankings[0], size)
            if size >= best_size
            else min(
                (constraints.take_top_genes(ranking, size) for ranking in rankings),
                key=search.compute_value,
            )
            for size in sizes
        ]

    def _sample(self, constraints: Any) -> Mask:
        """Return the greedy selection with up to half of its genes selected anew."""
        if self.deadline.has_passed:
            return self.start
        return self._replace_genes(
            self.start, random.randint(1, min(self.start.sum() // 2 + 1, 12))
        )

    def _cross(self, first: Any, second: Any) -> tuple[Mask, Mask]:
        """Return the parents' union, and their intersection with new genes, both pruned."""
        first, second = np.array(first, dtype=bool), np.array(second, dtype=bool)
        common = self._add_genes(first & second, np.count_nonzero(second & ~first), first & second)
        return self.search.prune(first | second), self.search.prune(common)

    def _mutate(self, individual: Any) -> tuple[Mask]:
        mask = np.array(individual, dtype=bool)
        child = self._replace_genes(mask, 1 + int(random.expovariate(0.7)))
        for _ in range(MAX_PERTURBATIONS):
            if pack(child) not in self.engine.scores:
                break
            # It is a known local optimum, so force a gene into it.
            can_grow = self.constraints.count_features(child) < self.constraints.max_size
            removed = self._choose_genes(child, int(not can_grow or random.random() < 0.7))
            child = self._add_genes(flip_genes(child, removed), 1, child, 10 * MEAN_RANK)
        return (child,)

    def _replace_genes(self, mask: Mask, count: int) -> Mask:
        """Remove `count` random genes, add a few more by their residual correlation, and prune."""
        smaller = flip_genes(mask, self._choose_genes(mask, count))
        return self.search.prune(self._add_genes(smaller, count + random.randint(1, 2), smaller))

    def _choose_genes(self, mask: Mask, count: int) -> list[int]:
        genes = np.flatnonzero(mask & ~self.constraints.required_mask).tolist()
        return random.sample(genes, min(count, len(genes)))

    def _add_genes(
        self, mask: Mask, count: int, excluded: Mask, mean_rank: float = MEAN_RANK
    ) -> Mask:
        for _ in range(count):
            genes = self._rank_additions(mask.tobytes())
            if len(genes := genes[~excluded[genes]]):
                mask = flip_genes(mask, [choose_by_rank(genes, mean_rank)])
        return mask
