import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning

from gafs import evolve
from tests.helpers import strip_timing


def compute_rugged_error(mask):
    return float(np.sin(np.arange(len(mask)) @ mask) * 20 + 30)


@pytest.mark.parametrize("strategy", ["guided", "classic"])
@pytest.mark.parametrize("seed", range(12))
def test_evaluated_masks_are_unique_and_feasible(strategy, seed):
    rng = np.random.default_rng(seed)
    min_size = int(rng.integers(1, 8))
    max_size = min_size + int(rng.integers(0, 4))
    groups, keep = ([[1, 2, 3], [4, 9], [10, 11, 12, 13]], [0]) if seed % 2 else ([], [])
    evaluated = []
    evolve(
        lambda mask: evaluated.append(mask.copy()) or compute_rugged_error(mask), 16,
        min_features=min_size, max_features=max_size, keep=keep, feature_groups=groups,
        strategy=strategy, generations=4, population_size=10, random_state=seed,
    )  # fmt: skip
    masks = np.array(evaluated)
    assert len(np.unique(masks, axis=0)) == len(masks) > 0
    assert min_size <= masks.sum(axis=1).min() <= masks.sum(axis=1).max() <= max_size
    assert masks[:, keep].all()
    assert all(
        (masks[:, group].all(axis=1) == masks[:, group].any(axis=1)).all() for group in groups
    )


@pytest.mark.parametrize("strategy", ["guided", "classic"])
def test_elitism_makes_best_fitness_monotonic(strategy):
    history = evolve(
        compute_rugged_error, 30, strategy=strategy, generations=15, random_state=0
    ).history
    assert (np.diff([record["best_fitness"] for record in history]) <= 0).all()


def test_stop_reason_matches_termination_criterion():
    assert evolve(compute_rugged_error, 30, generations=3).history[-1]["generation"] == 3
    assert evolve(lambda mask: 1, 60, pressure=0, patience=2).stop_reason == "stagnation"
    assert evolve(compute_rugged_error, 3).stop_reason == "exhausted"
    assert evolve(lambda m: time.sleep(0.02) or 1, 30, time_limit=0.01).stop_reason == "time_limit"
    stopped = evolve(compute_rugged_error, 30, callbacks=[lambda record: record["generation"] == 2])
    assert (stopped.stop_reason, len(stopped.history)) == ("callback", 3)


def test_concurrent_searches_do_not_share_random_state():
    def run_search(seed):
        return strip_timing(
            evolve(compute_rugged_error, 40, strategy="classic", generations=8, random_state=seed)
        )

    before = random.getstate(), np.random.get_state()[1].tolist()
    with ThreadPoolExecutor(4) as threads:
        concurrent_results = list(threads.map(run_search, range(4)))
    assert concurrent_results == [run_search(seed) for seed in range(4)]
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_unseeded_run_records_reproducible_seed():
    first = evolve(compute_rugged_error, 30, generations=3)
    assert strip_timing(
        evolve(compute_rugged_error, 30, generations=3, random_state=first.seed)
    ) == strip_timing(first)


@pytest.mark.parametrize("pressure", [0.3, 1])
def test_failed_masks_are_counted_and_never_selected(pressure):
    def compute_error(mask):
        return 1 / 0 if mask[0] else float("nan") if mask[1] else 10

    with pytest.warns(FitFailedWarning, match="48 mask.s. failed"):
        result = evolve(compute_error, 6, pressure, random_state=0)
    assert not result.support[:2].any()
    assert len(result.failures) == 2
    assert sum(result.failures.values()) == result.history[-1]["failures"]


def test_first_exception_is_reported_when_all_masks_fail():
    with pytest.raises(ValueError, match="KeyError: 'colour'"):
        evolve(lambda mask: {}["colour"], 6)


def test_pareto_front_is_monotonic_and_contains_selected_subset():
    result = evolve(lambda mask: 60 / mask.sum() + mask[3], 10, random_state=0)
    assert (np.diff([point["n_selected"] for point in result.front]) > 0).all()
    assert (np.diff([point["fe"] for point in result.front]) < 0).all()
    assert result.indices in [point["indices"] for point in result.front]


@pytest.mark.parametrize(
    ("crossover_probability", "mutation_probability", "operator"),
    [(1, 0, "crossover"), (0, 1, "mutation")],
)
def test_origin_names_the_operator_that_made_the_selected_mask(
    crossover_probability, mutation_probability, operator
):
    result = evolve(
        lambda mask: 100 - 5 * mask[:20].sum(), 60, generations=3, population_size=30,
        crossover_probability=crossover_probability, mutation_probability=mutation_probability,
        min_features=20, max_features=20, random_state=0,
    )  # fmt: skip
    generation = max(record["generation"] for record in result.history if record["indices"])
    assert result.origin == {"stage": "model", "generation": generation, "operator": operator}
    [stage] = result.stages
    assert (stage["generations"], stage["offspring_count"]) == (3, 90)
