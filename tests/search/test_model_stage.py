"""The model stage, where the estimator sees more or less than least squares."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

from gafs import GeneticSelector
from tests.helpers import Centroids, make_planted_problem, make_quick_selector


def make_parity(n_features):
    """Return a four-way parity, which no term of least squares explains."""
    X = np.random.default_rng(0).integers(0, 2, (1_200, n_features))
    return X + np.random.default_rng(1).normal(0, 0.05, X.shape), X[:, [1, 3, 4, 6]].sum(axis=1) % 2


def test_feature_that_the_estimator_cannot_use_is_removed():
    X = make_planted_problem(600, 20)[0]
    y = X[:, 0] + X[:, 1] + X[:, 2] ** 2 + X[:, 3] * X[:, 4]
    assert GeneticSelector(LinearRegression(), random_state=0).fit(X, y).result_.indices == [0, 1]


def test_trees_add_a_step_function_that_least_squares_misses():
    X = np.random.default_rng(0).random((2_000, 12))
    y = X[:, 0] + np.floor(24 * X[:, 5]) % 2 * 0.5
    selector = GeneticSelector(DecisionTreeRegressor(min_samples_leaf=3), random_state=0)
    assert selector.fit(X, y).result_.indices == [0, 5]


@pytest.mark.parametrize("n_features", [8, 24])
def test_high_order_interaction_is_found_by_real_fits(n_features):
    selector = GeneticSelector(KNeighborsClassifier(), random_state=0)
    assert selector.fit(*make_parity(n_features)).result_.indices == [1, 3, 4, 6]


def test_start_is_scored_and_can_win():
    selector = GeneticSelector(start=[1, 3, 4, 6], generations=0, random_state=0)
    result = selector.fit(*make_parity(300)).result_
    assert result.indices == [1, 3, 4, 6] and result.start["fe"] == result.fe < 5
    assert result.origin == {"stage": "model", "generation": 0, "operator": "start"}


@pytest.mark.parametrize("shape", [(50, 200), (400, 30)])
@pytest.mark.parametrize("settings", [{}, {"tolerance": 2}, {"pressure": 0.3}])
def test_every_stage_honours_the_budget_and_best_fitness_never_rises(shape, settings):
    records = []
    selector = GeneticSelector(
        Centroids(),
        generations=5,
        population_size=6,
        callbacks=[records.append],
        random_state=0,
        **settings,
    )
    result = selector.fit(*make_planted_problem(*shape)).result_
    assert [(s["generations"], s["offspring_count"]) for s in result.stages] == [(5, 30)] * 2
    fitness = [record["best_fitness"] for record in result.history]
    assert (
        fitness == [record["best_fitness"] for record in records] == sorted(fitness, reverse=True)
    )
    pressure, last = result.pressure, result.history[-1]
    assert fitness[-1] == pytest.approx(
        pressure * last["best_fs"] + (1 - pressure) * last["best_fe"]
    )


def test_patience_stops_every_stage():
    selector = make_quick_selector(generations=50, patience=2)
    result = selector.fit(*make_planted_problem(400, 30)).result_
    assert [stage["generations"] for stage in result.stages] == [2, 2]
    assert result.stop_reason == "stagnation"


def test_racing_skips_the_folds_of_hopeless_offspring(monkeypatch):
    fit, fit_counts = Centroids.fit, []
    monkeypatch.setattr(Centroids, "fit", lambda *args: calls.append(1) or fit(*args))
    for generations in (0, 5):
        calls = []
        selector = make_quick_selector(
            generations=generations, min_features=3, max_features=3, cv=8
        )
        selector.fit(*make_planted_problem(800, 30))
        fit_counts.append(len(calls))
    assert 30 <= fit_counts[1] - fit_counts[0] < 30 * 8 / 3


def test_failed_refit_of_the_best_mask_does_not_stop_the_search(monkeypatch):
    monkeypatch.setattr("gafs.search.stages.model.build_reference", lambda *_: 1 / 0)
    with pytest.warns(FitFailedWarning, match="ZeroDivisionError"):
        result = make_quick_selector().fit(*make_planted_problem()).result_
    assert result.indices == [2, 5, 7] and result.stages[-1]["generations"] == 2


def test_estimator_that_draws_from_global_random_does_not_change_the_search(monkeypatch):
    fit, scored_masks = Centroids.fit, []
    for draw_count in (0, 1):
        monkeypatch.setattr(
            Centroids, "fit", lambda *a, n=draw_count: (random.choices("ab", k=n), fit(*a))[1]
        )
        path = Path(f"{draw_count}.json")
        make_quick_selector(checkpoint=path).fit(*make_planted_problem(300, 30))
        scored_masks.append(json.loads(path.read_text())["state"]["scores"])
    assert scored_masks[0] == scored_masks[1]


def test_four_rows_of_noise_select_one_feature():
    selector = GeneticSelector("linear", random_state=0)
    assert selector.fit(make_planted_problem(4)[0], [0, 1, 0, 1]).result_.n_selected == 1
