"""The generational loop, on DEAP."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from deap import algorithms, base, tools

from gafs.constraints import Constraints, Mask
from gafs.engine.archive import Archive, MaskScore, Origin, pack, unpack
from gafs.engine.config import EngineConfig
from gafs.engine.random_state import seed_global_random
from gafs.operators import make_generator
from gafs.utils.seeds import derive_seed

MAX_ATTEMPTS = 10  # rounds of variation, and then of sampling, to find masks that are new

type SortKey = Callable[[Mask, MaskScore], tuple[float, float, float]]


class Fitness(base.Fitness):
    weights = (-1.0, -1.0, -1.0)  # a value, and two that break its ties


class Individual(bytearray):
    """A byte for each gene. Its slices are copies, so DEAP's crossovers cannot corrupt it."""

    def __init__(self, genes: Any, values: tuple[float, ...] = ()) -> None:
        super().__init__(genes)
        self.fitness, self.operator = Fitness(values), "initialization"


@dataclass(frozen=True)
class EngineState:
    """It is replaced in one step, so an interrupt cannot leave it inconsistent.

    There is no generator to store: each generation's draws follow from `seed` and its number.
    """

    seed: int
    generation: int = 0  # the number of finished populations
    stagnant_generations: int = 0
    offspring_count: int = 0
    population: tuple[bytes, ...] = ()  # best first
    offspring: tuple[bytes, ...] = ()  # of the current generation


@dataclass
class Evolution:
    """A genetic algorithm that never asks for a mask twice, or for an infeasible one.

    while len(masks := evolution.ask()):
        evolution.tell(masks, [score(mask) for mask in masks])
    """

    stage: str
    constraints: Constraints
    config: EngineConfig
    archive: Archive
    state: EngineState
    get_sort_key: SortKey
    initial_masks: Sequence[Mask] = ()  # all are evaluated, even beyond the population size
    on_generation: Callable[[], None] = lambda: None
    requested_stop: str | None = None

    @property
    def scores(self) -> dict[bytes, MaskScore]:
        return self.archive.scores[self.stage]

    @property
    def population(self) -> list[Mask]:
        return [unpack(key, self.constraints.n_genes) for key in self.state.population]

    @property
    def stop_reason(self) -> str | None:
        if self.requested_stop:
            return self.requested_stop
        if self.state.generation > self.config.generations:
            return "generations"
        return "stagnation" if self.state.stagnant_generations >= self.config.patience else None

    def ask(self) -> np.ndarray:
        """Return the masks that need a score, as rows. There are none after the last generation."""
        n_genes = self.constraints.n_genes
        while not self.stop_reason:
            if not self.state.offspring:
                self._start_generation()
            elif keys := [key for key in self.state.offspring if key not in self.scores]:
                return np.array([unpack(key, n_genes) for key in keys])
            else:
                self._finish_generation()
        return np.zeros((0, n_genes), dtype=bool)

    def tell(self, masks: Iterable[Mask], scores: Iterable[MaskScore]) -> None:
        self.scores.update(zip(map(pack, masks), scores, strict=True))

    def _start_generation(self) -> None:
        state, operators = self.state, dict[bytes, str]()
        with seed_global_random(derive_seed(state.seed, state.generation)):
            rng = make_generator()
            if not state.generation:
                masks = (self.constraints.repair_mask(mask, rng) for mask in self.initial_masks)
                operators = dict.fromkeys(map(pack, masks), "initialization")
            parents = self._build_individuals(state.population)
            sources = [partial(self._vary, parents)] * bool(parents) + [self._sample]
            for create in chain.from_iterable([source] * MAX_ATTEMPTS for source in sources):
                if (count := self.config.population_size - len(operators)) <= 0:
                    break
                for child in create(count):
                    key = pack(self.constraints.repair_mask(np.array(child, dtype=bool), rng))
                    if key not in self.scores:
                        operators.setdefault(key, child.operator)
        origins = {name: Origin(self.stage, state.generation, name) for name in operators.values()}
        for key, operator in operators.items():
            self.archive.origins.setdefault(key, origins[operator])
        count = state.offspring_count + sum(name != "initialization" for name in operators.values())
        self.state = replace(state, offspring=tuple(operators), offspring_count=count)
        self.requested_stop = None if operators else "exhausted"

    def _finish_generation(self) -> None:
        """Keep the best of the elites and the offspring."""
        state = self.state
        candidates = self._build_individuals(
            state.population[: self.config.elites] + state.offspring
        )
        survivors = tools.selBest(candidates, self.config.population_size)
        population = tuple(pack(np.frombuffer(survivor, dtype=bool)) for survivor in survivors)
        is_stagnant = population[:1] == state.population[:1]
        self.state = replace(
            state,
            generation=state.generation + 1,
            stagnant_generations=state.stagnant_generations + 1 if is_stagnant else 0,
            population=population,
            offspring=(),
        )
        self.on_generation()

    def _build_individuals(self, keys: Sequence[bytes]) -> list[Individual]:
        pairs = ((unpack(key, self.constraints.n_genes), self.scores[key]) for key in keys)
        return [Individual(mask, self.get_sort_key(mask, score)) for mask, score in pairs]

    def _vary(self, parents: list[Individual], count: int) -> list[Individual]:
        """Return `count` children, by tournament selection, crossover and mutation."""
        config, toolbox = self.config, base.Toolbox()
        toolbox.clone = Individual
        toolbox.mate = lambda *pair: _label_offspring(config.mate(*pair), "crossover")
        toolbox.mutate = lambda child: _label_offspring([child], "mutation")
        selected = tools.selTournament(parents, count + count % 2, config.tournament_size)
        probabilities = config.crossover_probability, config.mutation_probability
        children = algorithms.varAnd(selected, toolbox, *probabilities)[:count]
        # `varAnd` only labels the mutants, so that a costly mutation can run in parallel.
        mutants = [child for child in children if child.operator == "mutation"]
        mutated = chain.from_iterable(config.map_mutation(config.mutate, mutants))
        crossed = [child for child in children if child.operator == "crossover"]
        return crossed + _label_offspring(mutated, "mutation")

    def _sample(self, count: int) -> Iterator[Individual]:
        return (Individual(self.config.sample(self.constraints)) for _ in range(count))


def _label_offspring(children: Iterable[Any], operator: str) -> list[Individual]:
    individuals = [c if isinstance(c, Individual) else Individual(c) for c in children]
    for individual in individuals:
        individual.operator = operator
    return individuals
