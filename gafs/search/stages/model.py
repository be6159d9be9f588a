"""The stage whose fitness is the cross-validated loss of the user's estimator."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import NO_SCORE, MaskScore, Origin, pack, unpack
from gafs.engine.random_state import seed_global_random
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.operators import choose_by_rank, mutate_preserving_size
from gafs.parallel.pool import Failure, Pool
from gafs.search.closed_form.builder import ClosedForm
from gafs.search.closed_form.stepwise import flip_genes
from gafs.search.failure_diagnosis import check_columns
from gafs.search.final_selection import find_supporting_price
from gafs.search.progress import Callback
from gafs.search.stages.base import Scores
from gafs.search.stages.function import FunctionStage
from gafs.search.stages.racing import build_reference, race_mask
from gafs.search.state import SearchState
from gafs.search.tradeoff import Tradeoff, estimate_fe_per_loss
from gafs.utils.clock import Deadline

MAX_DIAGNOSES = 5  # each new reason gets one, but some estimators' messages are all different
UNGUIDED_FRACTION = 0.1  # of the mutations, so that every gene can be reached
PRUNING_LOSS_RATIO, MAX_PRUNED_GENES = 0.8, 40
MEAN_RANK = 3  # of the gene that a guided mutation adds or removes


class Valuation(NamedTuple):
    incumbent: Mask  # the choice of the cheap stages, or else the mask with the best Fitness
    incumbent_loss: float
    tradeoff: Tradeoff


class ModelStage(FunctionStage):
    def __init__(
        self, closed_form: ClosedForm, state: SearchState, pool: Pool, callbacks: Sequence[Callback]
    ) -> None:
        self.closed_form, self.problem = closed_form, (problem := closed_form.problem)
        objective, config = problem.objective, problem.engine_config
        objective = objective if state.pressure is None else objective.with_pressure(state.pressure)
        config = replace(config, mutate=self._mutate) if problem.is_guided else config
        evaluator, self._diagnosis_count = problem.build_evaluator(), 0
        super().__init__(objective, config, state, pool, race_mask, evaluator, callbacks)
        self.is_ranked_by_fitness = not (problem.is_guided or objective.is_auto)
        self._get_valuation = lru_cache(1)(lambda score_count: self._build_valuation())
        self._get_reference = lru_cache(1)(self._fit_reference)

    @property
    def valuation(self) -> Valuation:
        return self._get_valuation(len(self.scores))

    def get_loss(self, score: MaskScore) -> float:
        """Return the loss that the tradeoff takes. A tolerance is in points of FE."""
        return score.loss if self.objective.tolerance is None else score.fe

    def get_sort_key(self, mask: Mask, score: MaskScore) -> tuple[float, float, float]:
        if score == NO_SCORE or self.is_ranked_by_fitness:
            return self.get_fitness_key(mask, score)
        value = self._compute_value(mask, self.get_loss(score))
        return value, self.constraints.count_features(mask), score.loss

    def find_best(self) -> tuple[Mask, MaskScore]:
        return min(self.list_scored(), key=lambda pair: self.get_sort_key(*pair))

    def find_generation_best(self) -> tuple[Mask, MaskScore]:
        return super().find_generation_best() if self.is_ranked_by_fitness else self.find_fittest()

    def score_masks(self, masks: Sequence[Mask], deadline: Deadline) -> Scores:
        problem, keys = self.problem, self.engine.state.population
        is_raced = problem.is_guided and not problem.is_population
        if not (is_raced and keys and self.objective.tolerance is None):
            return super().score_masks(masks, deadline)
        losses, loss = self._get_reference(keys[0])[0], self.scores[keys[0]].loss
        best_value = self._compute_value(self.engine.population[0], loss)
        step = 0.01 * abs(loss) + 1e-3

        def get_arguments(mask: Mask) -> tuple[Any, float]:
            value, worse_value = (self._compute_value(mask, loss + s) for s in (0, step))
            return losses, (best_value - value) * step / max(worse_value - value, 1e-300)

        return self._run_tasks(masks, deadline, get_arguments)

    def prune_best(self, deadline: Deadline) -> None:
        """Try the best mask without each gene, and then without all that it does not need.

        That is only if least squares missed much of its gain, and so cannot rank its genes.
        """
        (best, score), origins = self.find_best(), self._state.archive.origins
        genes = np.flatnonzero(best & ~self.constraints.required_mask)
        max_loss = PRUNING_LOSS_RATIO * self.valuation.incumbent_loss
        if self.get_loss(score) >= max_loss or len(genes) > MAX_PRUNED_GENES:
            return

        def evaluate_feasible(masks: list[Mask]) -> None:
            self.evaluate(masks := [*filter(self.constraints.is_feasible, masks)], deadline)
            for key in map(pack, masks):
                origins.setdefault(key, Origin(self.name, len(self._state.history) - 1, "mutation"))

        evaluate_feasible(subsets := [flip_genes(best, [gene]) for gene in genes])
        keys = [self.get_sort_key(m, self.scores.get(pack(m), NO_SCORE)) for m in subsets]
        is_redundant = np.array([key < self.get_sort_key(best, score) for key in keys], dtype=bool)
        evaluate_feasible([flip_genes(best, genes[is_redundant])])

    def finish_generation(self) -> None:
        self.set_automatic_pressure()
        super().finish_generation()

    def set_automatic_pressure(self) -> None:
        """Under "auto", fix the pressure at which the best mask so far has the best Fitness."""
        objective = self.objective
        if objective.is_auto and self._state.pressure is None and (scored := self.list_scored()):
            points = [(objective.compute_fs(m), s.fe) for m, s in [self.find_best(), *scored]]
            self.objective = objective.with_price(find_supporting_price(points[0], points))
            self._state.pressure = self.objective.pressure

    def diagnose_failure(self, mask: Mask) -> None:
        self._diagnosis_count += 1
        if self._diagnosis_count <= MAX_DIAGNOSES:
            working = [mask for mask, _ in self.list_scored()]
            check_columns(self.shared, self.constraints, self.pool, mask, working)

    @cached_property
    def _null_loss(self) -> float:
        score = self.shared.score_mask(np.zeros(self.problem.rows.n_features, dtype=bool))
        return score.loss if 0 < score.loss < math.inf else 100

    def _build_valuation(self) -> Valuation:
        proposals, scored = self._state.proposals, self.list_scored()
        choice = self.list_scored(proposals[:1])
        mask, score = choice[0] if choice else self.find_fittest()
        ratio = estimate_fe_per_loss([s for _, s in self.list_scored(proposals) or scored])
        loss, max_loss = abs(self.get_loss(score)), math.inf
        if self.objective.tolerance is not None:
            errors = (s.fe + loss * self.closed_form.compute_optimism(m, mask) for m, s in scored)
            max_loss = min(errors) + self.objective.tolerance
        cost = self.constraints.compute_cost(mask) if choice else None
        return Valuation(
            mask, loss, Tradeoff(self.objective, self._null_loss, ratio, max_loss, cost)
        )

    def _compute_value(self, mask: Mask, loss: float) -> float:
        incumbent, incumbent_loss, tradeoff = self.valuation
        loss += incumbent_loss * self.closed_form.compute_optimism(mask, incumbent)
        return float(tradeoff.compute_value(self.constraints.compute_cost(mask), loss))

    def _fit_reference(self, key: bytes) -> tuple[list[ErrorEstimate], np.ndarray | None]:
        """Return a mask's losses by fold, and the correlations of the terms with its residuals."""
        mask = unpack(key, self.constraints.n_genes)
        tasks = [(self.constraints.expand_mask(mask),)]
        with seed_global_random(
            self.problem.seed
        ):  # the estimator must not use up a mutation's draws
            [reference] = self.pool.map(build_reference, self.shared, tasks)
        if isinstance(reference, Failure):
            self.record_failure(mask, reference)
            return [], None
        return reference.losses, self.closed_form.correlate_residuals(mask, reference.residuals)

    def _mutate(self, individual: Any) -> tuple[Any]:
        """Swap, add or remove a gene. Residuals guide additions, and least squares removals."""
        if self.problem.is_population or random.random() < UNGUIDED_FRACTION:
            return mutate_preserving_size(individual)
        search, limits = self.closed_form.full_search[0], self.constraints
        mask = child = np.array(individual, dtype=bool)
        size = limits.count_features(mask)
        moves = ["add"] * (size < limits.max_size) + ["remove"] * (size > limits.min_size)
        move = random.choice(["swap", "swap", *moves])
        if move != "add" and len(genes := search.rank_removals(mask)):
            child = flip_genes(child, [choose_by_rank(genes, MEAN_RANK)])
        if move == "remove":
            return (child,)
        if move == "swap" and random.random() < 0.5:  # a substitute for the removed gene
            genes = search.rank_additions(child)
        else:
            correlations = self._get_reference(self.engine.state.population[0])[1]
            genes = search.rank_additions(mask, correlations)
        genes = genes[~mask[genes]]
        return (flip_genes(child, [choose_by_rank(genes, MEAN_RANK)]) if len(genes) else child,)
