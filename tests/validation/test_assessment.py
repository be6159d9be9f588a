import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from gafs import assess, compare
from tests.helpers import make_planted_problem, make_quick_selector

EVALUATOR_FLAGS = ("--evaluator", "tests.helpers:Centroids")
HOLD_OUT = [(np.arange(200), np.arange(200, 400))]


def test_pure_noise_gives_chance_error_and_no_significance(run_cli, run_quick_search):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2_060, 100)), np.arange(2_060) % 2
    np.savez("noise.npz", x_train=X[:60], y_train=y[:60], x_test=X[60:], y_test=y[60:])
    result = run_quick_search("noise.npz", *EVALUATOR_FLAGS)
    assert result["test"]["fe"] == pytest.approx(50, abs=4)
    summary = run_cli(
        "run", "noise.npz", *EVALUATOR_FLAGS, "--generations", 0, "--jobs", 1, "--seed", 0
    ).out
    assert summary.startswith("The selected features do not predict significantly")


def test_nested_cv_on_small_noise_table_is_not_significant(run_quick_search):
    np.savez("noise.npz", X=np.random.default_rng(0).normal(size=(80, 60)), y=np.arange(80) % 2)
    result = run_quick_search("noise.npz", *EVALUATOR_FLAGS, "--generations", 0)
    test = result["test"]
    assert (test["method"], test["rows"], test["found"]) == ("nested", 80, False)
    assert test["interval"][0] < 50 < test["interval"][1]
    assert result["data"]["training_rows"] == 80


def test_selection_is_independent_of_test_set(run_quick_search):
    X, y = make_planted_problem(300, 20, range(8))
    results = []
    for name, x_test, y_test in [("a", X[200:], y[200:]), ("b", 50 * X[:150] + 9, 1 - y[:150])]:
        np.savez(name, x_train=X[:200], y_train=y[:200], x_test=x_test, y_test=y_test)
        results.append(run_quick_search(f"{name}.npz"))
    assert results[0]["front"] == results[1]["front"]
    assert results[0]["indices"] == results[1]["indices"]
    assert results[0]["test"]["fe"] != results[1]["test"]["fe"]


def test_assess_returns_frequencies_and_stability():
    selector = make_quick_selector()
    assessment = assess(selector, *make_planted_problem(300), cv=3)
    assert assessment.frequency.nonzero()[0].tolist() == [2, 5, 7]
    assert (assessment.stability, assessment.found, assessment.rows) == (1, True, 300)
    assert assessment.interval[0] < assessment.fe < assessment.interval[1] < assessment.fe_constant
    assert not hasattr(selector, "support_")


def test_stability_equals_nogueira_index():
    X, y = make_planted_problem(200)
    y = np.where(np.arange(200) < 100, X[:, 0], X[:, 1]) > 0
    halves = np.split(np.arange(200), 2)
    assessment = assess(make_quick_selector(max_features=1), X, y, cv=[halves, halves[::-1]])
    assert assessment.stability == pytest.approx(1 - (2 * 0.5 / 12) / (1 / 12 * 11 / 12))


def test_holdout_interval_equals_wilson_interval():
    assessment = assess(
        make_quick_selector(max_features=2), *make_planted_problem(400), cv=HOLD_OUT
    )
    wilson = binomtest(round(2 * assessment.fe), 200).proportion_ci(method="wilson")
    assert assessment.interval == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=0.1)


def test_cross_validation_interval_includes_nadeau_bengio_correction():
    selector = make_quick_selector(keep=[2], max_features=1)
    assessment = assess(selector, *make_planted_problem(400), cv=4)
    wilson = binomtest(round(4 * assessment.fe), 400).proportion_ci(method="wilson")
    inflation = np.ptp(assessment.interval) / (100 * (wilson.high - wilson.low))
    assert inflation == pytest.approx(np.sqrt(1 + 400 / 300), rel=0.02)


def test_duplicate_rows_in_one_group_do_not_narrow_interval():
    X, y = make_planted_problem(400)
    rows = np.repeat(np.arange(400), 5)
    cv = [np.split(np.arange(2_000), 2)]
    plain = assess(make_quick_selector(keep=[2], max_features=1), X, y, cv=HOLD_OUT)
    duplicated = assess(
        make_quick_selector(keep=[2], max_features=1), X[rows], y[rows], cv=cv, groups=rows
    )
    assert duplicated.interval == pytest.approx(plain.interval, abs=0.1)


def test_scorer_is_computed_on_all_test_rows_with_interval():
    X, y = make_planted_problem(400)
    assessment = assess(
        make_quick_selector(LogisticRegression(), scoring="roc_auc", keep=[2], max_features=1),
        X,
        y,
        HOLD_OUT,
    )
    assert assessment.fe == pytest.approx(100 * (1 - roc_auc_score(y[200:], X[200:, 2])))
    assert 2 < assessment.interval[1] - assessment.interval[0] < 25


def test_compare_is_independent_of_n_jobs():
    serial, parallel = (
        compare(make_quick_selector("mlp", n_jobs=n_jobs), *make_planted_problem(400), cv=HOLD_OUT)
        for n_jobs in (1, 2)
    )
    assert serial.equals(parallel) and serial.fe.notna().all()


@pytest.mark.parametrize("regression", [False, True])
def test_compare_uses_equal_subset_size_for_baselines(regression):
    X, y = make_planted_problem(400)
    selector = make_quick_selector(LinearRegression() if regression else None)
    target = X[:, [2, 5, 7]].sum(axis=1) + 0.1 * X[:, 0] if regression else y
    table = compare(selector, X, target, cv=HOLD_OUT).set_index("method")
    assert table.n_features.drop("all features").eq(3).all() and len(table) == 10
    assert table.fe[
        ["anova", "l1", "tree importance", "mrmr", "boosting elimination"]
    ].tolist() == pytest.approx([table.fe["gafs"]] * 5)
    assert table.fe["random"] > table.fe["gafs"] + 10
    assert table.n_measured["pca"] == 12
