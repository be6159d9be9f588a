"""The search, for any function of a mask."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from gafs.constraints import Constraints, Mask
from gafs.engine.archive import MaskScore
from gafs.engine.core import EngineState
from gafs.exceptions import InvalidInputError
from gafs.objective import Objective
from gafs.parallel.pool import Pool
from gafs.result import Result
from gafs.search.progress import Callback, check_callbacks, warn_of_failures
from gafs.search.result_builder import build_result
from gafs.search.stages.function import FunctionStage
from gafs.search.state import SearchState
from gafs.strategies import get_strategy
from gafs.utils.checks import check_count, check_fraction
from gafs.utils.clock import Deadline
from gafs.utils.seeds import draw_seed


def evolve(
    error: Callable[[Mask], float],
    n_features: int,
    pressure: float = 0.3,
    *,
    min_features: int = 1,
    max_features: int | None = None,
    keep: Any = None,
    feature_groups: Any = None,
    feature_costs: Any = None,
    strategy: str = "guided",
    population_size: int | None = None,
    generations: int | None = None,
    patience: int | None = None,
    tournament_size: int | None = None,
    crossover_probability: float | None = None,
    mutation_probability: float | None = None,
    time_limit: float | None = None,
    callbacks: Sequence[Callback] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Result:
    """Find the mask with the lowest Fitness = C·FS + (1 − C)·error(mask).

    The other parameters are those of `GeneticSelector`. There is no data to guide the search, so
    "guided" means size-preserving operators alone.

    Parameters
    ----------
    error : callable
        Takes a boolean array of length `n_features` and returns an error in percent. It is called
        once for a mask, and never for an empty one. A mask for which it raises or gives NaN loses.
    n_features : int
    pressure : float, default=0.3
        C, from 0 to 1.

    Returns
    -------
    Result
        With `support`, `fitness`, `front` and `history`.

    Examples
    --------
    >>> result = evolve(lambda mask: 50 * (2 - mask[[3, 7]].sum()), n_features=15, random_state=0)
    >>> result.indices
    [3, 7]
    """
    start, deadline = time.time(), Deadline.from_time_limit(time_limit)
    if not callable(error):
        raise InvalidInputError(f"error must be a function of a mask, not {error!r}")
    names = [f"x{index}" for index in range(check_count("n_features", n_features))]
    constraints = Constraints(
        names, min_features, max_features, keep, feature_groups, feature_costs
    )
    objective = Objective(constraints, check_fraction("pressure", pressure))
    config = get_strategy(strategy).override(
        population_size=population_size,
        generations=generations,
        patience=patience,
        tournament_size=tournament_size,
        crossover_probability=crossover_probability,
        mutation_probability=mutation_probability,
    )
    state = SearchState(EngineState(draw_seed(random_state)))
    with Pool(n_jobs) as pool:
        stage = FunctionStage(
            objective, config, state, pool, _call_function, error, check_callbacks(callbacks)
        )
        stop_reason = stage.run([], deadline)
    result = build_result(stage, stage.find_fittest()[0], stop_reason, time.time() - start)
    warn_of_failures(result.failures)
    return result


def _call_function(
    error: Callable[[Mask], float], support: Mask, deadline: Deadline
) -> MaskScore | None:
    return None if deadline.has_passed else MaskScore(*[float(error(support))] * 2)
