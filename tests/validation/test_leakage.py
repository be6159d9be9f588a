"""With default settings, estimates have no leakage, and noise is not significant."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from gafs import assess, study
from tests.helpers import make_noise, make_planted_problem, make_quick_selector

OVERFITTING_FLAGS = ("--evaluator", "sklearn.tree:DecisionTreeClassifier", "--generations", 0)
HOLD_OUT = [(np.arange(300), np.arange(300, 400))]


def make_random_labels(n_rows, seed=1):
    return np.random.default_rng(seed).choice(["a", "b"], n_rows)


def make_visits(ids):
    """Return six near-duplicate rows for each of 120 subjects, with random labels."""
    table = (
        make_noise(120, 8)
        .assign(y=make_random_labels(120))
        .loc[np.arange(720) // 6]
        .reset_index(drop=True)
    )
    table.iloc[:, :8] += 0.01 * make_noise(720, 8, seed=2)
    return table.assign(**ids)


def test_duplicate_rows_are_not_split_across_train_and_test():
    rows = np.tile(np.arange(200), 3)
    X, y = make_noise(200, 8).loc[rows], make_random_labels(200)[rows]
    result = study(make_quick_selector(KNeighborsClassifier(1), generations=0), X, y)
    assert min(result.fe, result.test["fe"]) > 30 and not result.test["found"]
    assert "400 row(s) are duplicates" in result.data["notes"][0]


@pytest.mark.parametrize("width", [3, 8, 14])
def test_rows_equal_by_chance_are_not_grouped(width):
    rng = np.random.default_rng(0)
    latent_class = rng.random((600, 1)) < 0.5  # every column depends on this
    X = (latent_class ^ (rng.random((600, width)) < 0.2)).astype(float)
    result = study(make_quick_selector(generations=0), X, latent_class[:, 0])
    assert result.test["groups"] is None and result.test["rows"] == 150


@pytest.mark.parametrize(
    "ids",
    [
        {"patient_id": np.arange(720) // 6},
        {"MouseID": [f"{300 + row // 6}_{1 + row % 6}" for row in range(720)]},
    ],
    ids=["an id", "an id prefix"],
)
def test_repeated_id_defines_groups_unless_disabled(ids, run_cli, run_quick_search):
    make_visits(ids).to_csv("t.csv", index=False)
    summary = run_cli(
        "run", "t.csv", "--target", "y", *OVERFITTING_FLAGS, "--jobs", 1, "--seed", 0
    ).out
    assert (
        summary.startswith("The selected features do not predict significantly")
        and "--no-groups" in summary
    )
    assert (
        run_quick_search("t.csv", "--target", "y", *OVERFITTING_FLAGS, "--no-groups")["test"]["fe"]
        < 15
    )


def test_all_unique_groups_are_rejected(run_cli):
    make_visits({"visit": np.arange(720)}).to_csv("t.csv", index=False)
    process = run_cli("run", "t.csv", "--target", "y", "--groups", "visit")
    assert process.status == 2 and "no value of 'visit' repeats" in process.err


def test_target_leakage_is_reported_first(run_cli):
    table = make_noise(600, 5).assign(sex=make_random_labels(600), dosed=make_random_labels(600, 2))
    table.assign(y=table.sex + table.dosed).to_csv("t.csv", index=False)
    flags = ("--target", "y", "--evaluator", "linear", "--jobs", 1, "--seed", 0, "--out", "run")
    first = " ".join(run_cli("run", "t.csv", *flags).out.split("\n\n")[0].split())
    assert first.startswith("Possible target leakage: 'sex', 'dosed' alone nearly determine y")
    assert first.endswith("--drop sex dosed.")


def test_noisy_minority_class_is_not_reported_as_leakage():
    X = make_noise(3_000, 4)
    y = X.x0 + 0.5 * make_noise(3_000, 1, seed=5).x0 > 2.2
    assert study(make_quick_selector("linear", generations=0), X, y).giveaway == []


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc_ovr", "balanced_accuracy", None])
def test_noise_is_not_significant_under_any_metric(scoring):
    y = np.random.default_rng(1).integers(0, 3, 600)
    selector = make_quick_selector(DecisionTreeClassifier(), scoring=scoring, generations=0, cv=2)
    assert not assess(selector, make_noise(600, 3), y, cv=3).found


def test_weak_signal_is_significant_despite_baseline_accuracy():
    X = make_noise(2_000, 3)
    y = np.random.default_rng(1).random(2_000) < 0.25 + 0.1 * np.sign(X.x0)
    assessment = assess(
        make_quick_selector(LogisticRegression(), pressure="auto", generations=0), X, y, cv=2
    )
    assert assessment.found and assessment.fe == pytest.approx(assessment.fe_constant, abs=0.5)


def test_zero_errors_in_five_groups_give_wide_interval():
    groups = np.repeat(np.arange(20), 20)
    X, y = make_noise(400, 3), groups % 2
    assessment = assess(
        make_quick_selector(GaussianNB()), X.assign(x0=X.x0 + 20 * y), y, HOLD_OUT, groups=groups
    )
    assert assessment.fe == 0 and assessment.interval[1] > 20


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
def test_scorer_has_interval_with_one_label_per_group(scoring):
    groups = np.repeat(np.arange(80), 6)
    X, y = make_noise(480, 3), groups % 4 == 0
    selector = make_quick_selector(LogisticRegression(), scoring=scoring, generations=0)
    test = study(selector, X.assign(x0=X.x0 + 2 * y), y, groups=groups).test
    assert test["found"] and test["interval"][0] < test["fe"] < test["interval"][1] < 100


def test_repeated_cv_does_not_widen_interval():
    selector = make_quick_selector(keep=[2], max_features=1)
    single_width, repeated_width = (
        np.ptp(
            assess(
                selector, *make_planted_problem(), RepeatedKFold(n_repeats=n, random_state=0)
            ).interval
        )
        for n in (1, 4)
    )
    assert repeated_width <= single_width + 0.05


def test_zero_weight_rows_do_not_affect_result():
    X, selector = make_noise(500, 4), make_quick_selector(LinearRegression())
    y, weights = (X.x0 + X.x1 + 0.3 * X.x2).to_numpy(), np.arange(500) >= 20
    corrupted = study(selector, X, np.where(weights, y, 99_999), sample_weight=weights)
    clean = study(selector, X[20:], y[20:], sample_weight=np.ones(480))
    assert (corrupted.test, corrupted.front) == (clean.test, clean.front)


def test_summary_attributes_nested_estimate_to_the_procedure(run_cli):
    X, y = make_planted_problem(80, 30)
    pd.DataFrame(X).add_prefix("g").assign(y=y).to_csv("t.csv", index=False)
    flags = ("--evaluator", "tests.helpers:Centroids", "--jobs", 1, "--seed", 0)
    summary = " ".join(run_cli("run", "t.csv", "--target", "y", *flags).out.split())
    assert (
        "In nested cross-validation, where it selected" in summary and "the method gives" in summary
    )
    assert "not the features listed here" in summary and "features predict" not in summary
