"""Automatic subset size on problems with a known solution."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from gafs import GeneticSelector, compare, study
from tests.helpers import make_noise


def run_study(X, y, model=None):
    return study(GeneticSelector(model, random_state=0), X, y)


@pytest.mark.parametrize("model", ["mlp", "linear", "boosting"])
def test_missing_value_sentinel_and_indicator_column_are_selected(model):
    X, indicator = make_noise(600, 5), np.random.default_rng(1).random(600) < 0.5
    y = np.where(X.x0 + 2 * indicator > 1, "a", "b")
    X = X.assign(tick=np.where(indicator, 1, np.nan), x0=X.x0.mask(X.index < 6, -9999))
    result = run_study(X, y, model)
    assert result.names == ["x0", "tick"] and result.test["fe"] < 8


def test_high_cardinality_category_is_learned():
    rng = np.random.default_rng(1)
    area = rng.integers(0, 250, 4_000)
    X = make_noise(4_000, 2).assign(area=[f"z{code}" for code in area])
    assert run_study(X, (rng.random(250) < 0.5)[area]).test["fe"] < 8


def test_weak_features_are_all_selected_and_pressure_is_reported():
    X = make_noise(6_000, 12)
    y = X.iloc[:, :6].sum(axis=1) + 2.5 * make_noise(6_000, 1, seed=1).x0 > 0
    result = run_study(X, y, "linear")
    assert result.indices == [0, 1, 2, 3, 4, 5] and 0 < result.pressure < 0.3
    pressure = result.pressure
    assert result.fitness == pytest.approx(pressure * result.fs + (1 - pressure) * result.fe)
    low, high = result.test["added_interval"]
    assert low < result.test["fe"] - result.test["fe_all_features"] < high < low + 4


@pytest.mark.parametrize(("tolerance", "size"), [(0.5, 3), (6, 2), (30, 1)])
def test_tolerance_trades_error_for_subset_size(tolerance, size):
    X = make_noise(1_000, 6)
    y = 4 * X.x0 + 2 * X.x1 + X.x2  # 76%, 19% and 5% of the variance
    selector = GeneticSelector(LinearRegression(), tolerance=tolerance, random_state=0)
    assert selector.fit(X, y).result_.indices == list(range(size))


def test_tolerance_with_numeric_pressure_is_rejected():
    with pytest.raises(ValueError, match="not both"):
        GeneticSelector(pressure=0.3, tolerance=1).fit(make_noise(40, 3), np.arange(40) % 2)


def test_pareto_front_finds_non_nested_optimal_subsets():
    X = make_noise(1_500, 10)
    y = X.iloc[:, :4].sum(axis=1)
    X["x9"] = y + make_noise(1_500, 1, seed=1).x0  # best single feature, redundant given x0..x3
    front = GeneticSelector(LinearRegression(), random_state=0).fit(X, y).front_
    by_size = {point["n_selected"]: point["indices"] for point in front}
    assert by_size[1] == [9] and by_size[4] == [0, 1, 2, 3] and {2, 3} <= set(by_size)


def test_baselines_respect_keep():
    X = make_noise(300, 6)
    selector = GeneticSelector(LinearRegression(), keep=["x5"], max_features=2, random_state=0)
    table = compare(selector, X, X.x0 + 0.7 * X.x1, cv=2).set_index("method")
    assert table.fe.drop(["all features", "pca"]).min() > 20


def test_params_flag_sets_estimator_parameters(run_quick_search, patients):
    patients.to_csv("t.csv", index=False)
    flags = ("t.csv", "--target", "outcome", "--evaluator", "boosting")
    settings = run_quick_search(*flags, "--params", "n_estimators=33")["settings"]
    assert (settings["estimator"]["n_estimators"], settings["auto"]) == (33, True)
