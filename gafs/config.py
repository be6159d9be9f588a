"""The parameters of a search, frozen once from those of a selector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class SearchConfig:
    """The parameters of `GeneticSelector`, which documents them, without its callbacks."""

    estimator: Any
    estimator_params: dict[str, Any] | None
    search_params: dict[str, Any] | None
    masking: str | None
    binarize: bool
    scoring: Any
    positive: Any
    cv: Any
    pressure: float | str
    tolerance: float | None
    min_features: int
    max_features: int | None
    keep: Any
    start: Any
    include: Any
    detect_groups: bool
    feature_groups: Any
    feature_costs: Any
    strategy: str
    population_size: int | None
    generations: int | None
    patience: int | None
    tournament_size: int | None
    crossover_probability: float | None
    mutation_probability: float | None
    time_limit: float | None
    checkpoint: Path | None
    n_jobs: int | None
    random_state: Any

    @classmethod
    def from_selector(cls, selector: Any) -> Self:
        params = selector.get_params(deep=False)
        del params["callbacks"], params["verbose"]  # callbacks must not be pickled for the workers
        return cls(**params | {"checkpoint": params["checkpoint"] and Path(params["checkpoint"])})

    def get_values(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}
