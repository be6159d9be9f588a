"""The operators and the budget of an engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gafs.constraints import Constraints, Mask
from gafs.utils.checks import check_count, check_fraction

BUDGET = ("generations", "patience")  # the settings that a resumed search may change
TUNING = ("population_size", "tournament_size", "crossover_probability", "mutation_probability")


@dataclass(frozen=True)
class EngineConfig:
    """`mate` and `mutate` have DEAP's signatures."""

    sample: Callable[[Constraints], Mask]
    mate: Callable[[Any, Any], Any]
    mutate: Callable[..., Any]
    population_size: int = 50
    generations: int = 100  # after the initial population
    patience: int = 25  # generations without a better mask
    elites: int | None = None  # the number of parents that may survive; None is all
    tournament_size: int = 3
    crossover_probability: float = 0.6
    mutation_probability: float = 0.8
    map_mutation: Callable[..., Any] = map  # applies `mutate` to a list of individuals

    def __post_init__(self) -> None:
        check_count("population_size", self.population_size, minimum=2)
        check_count("generations", self.generations, minimum=0)
        check_count("patience", self.patience)
        check_count("tournament_size", self.tournament_size)
        check_fraction("crossover_probability", self.crossover_probability)
        check_fraction("mutation_probability", self.mutation_probability)

    def override(self, **values: Any) -> EngineConfig:
        """Apply the `values` that are not None. `generations` alone disables early stopping."""
        values = {name: value for name, value in values.items() if value is not None}
        values = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
        if "generations" in values:
            values.setdefault("patience", check_count("generations", values["generations"], 0) + 1)
        return replace(self, **values)
