import itertools

import numpy as np
import pytest

from gafs import evolve


def evaluate_single_mask(indices, error, **settings):
    """Return the result of a search whose only feasible mask is `indices`."""
    return evolve(lambda mask: error, keep=indices, max_features=len(indices), **settings)


@pytest.mark.parametrize(
    ("n_features", "n_selected", "pressure", "fe", "fs", "fitness"),
    [
        (11, 3, 0.3, 10, 20, 13),
        (784, 50, 0.3, 5, 6.25798, 5.37739),
        (5, 1, 0.5, 8, 0, 4),
        (5, 5, 1, 8, 100, 100),
        (5, 5, 0, 8, 100, 8),
        (1, 1, 0.3, 10, 0, 7),
    ],
)
def test_fitness_matches_reference_values(n_features, n_selected, pressure, fe, fs, fitness):
    result = evaluate_single_mask(range(n_selected), fe, n_features=n_features, pressure=pressure)
    assert (result.fs, result.fitness) == pytest.approx((fs, fitness), abs=1e-5)


def test_costs_replace_counts_in_fs():
    result = evaluate_single_mask([0, 2], 0, n_features=3, feature_costs=[2, 5, 3])
    assert result.fs == pytest.approx(100 * (5 - 2) / (10 - 2))


def test_price_is_required_error_reduction_per_feature():
    assert evaluate_single_mask([0], 0, n_features=20).price == pytest.approx(2.256, abs=1e-3)


def test_lower_cost_feature_is_selected_among_equivalents():
    result = evolve(lambda m: 0 if m[0] or m[1] else 50, 6, feature_costs={0: 9}, random_state=0)
    assert result.indices == [1]


@pytest.mark.parametrize("strategy", ["guided", "classic"])
@pytest.mark.parametrize("seed", range(3))
def test_search_matches_exhaustive_optimum(strategy, seed):
    rng = np.random.default_rng(seed)
    importance, overlap = rng.uniform(0, 12, 12), rng.uniform(-1, 2, (12, 12))

    def compute_error(mask):
        return 90 - importance @ mask + mask @ overlap @ mask / 2

    masks = np.array(list(itertools.product([False, True], repeat=12))[1:])
    optimum = min(0.3 * (mask.sum() - 1) / 11 * 100 + 0.7 * compute_error(mask) for mask in masks)
    assert evolve(compute_error, 12, strategy=strategy, random_state=seed).fitness == pytest.approx(
        optimum
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pressure": 1.5}, "pressure"),
        ({"pressure": float("nan")}, "pressure"),
        ({"min_features": 9}, "only 6"),
        ({"min_features": 4, "max_features": 2}, "above max_features"),
        ({"keep": [0, 1, 2], "max_features": 2}, "keep holds 3"),
        ({"keep": [6]}, "position 6"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "two groups"),
        (
            {"feature_groups": [[0, 1], [2, 3], [4, 5]], "min_features": 3, "max_features": 3},
            "whole",
        ),
        ({"feature_costs": [1, 2]}, "2 values"),
        ({"feature_costs": {1: -1}}, "0 or more"),
        ({"strategy": "best"}, "guided, classic"),
        ({"generations": -1}, "generations"),
        ({"time_limit": 0}, "time_limit"),
    ],
)
def test_invalid_settings_are_rejected_before_evaluation(settings, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        evolve(calls.append, 6, **settings)
    assert not calls
