"""`study`, resizing, substitutes, warm starts and the saved model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gafs import GeneticSelector, Result, assess, load_model, study
from gafs.report import write_report
from tests.helpers import make_noise, make_planted_problem, make_quick_selector, strip_timing

LINEAR = ("--evaluator", "linear")


def test_study_matches_command_result_and_report(run_cli, patients):
    patients.to_csv("t.csv", index=False)
    run_cli(
        "run", "t.csv", "--target", "outcome", *LINEAR, "--seed", 0, "--jobs", 1, "--out", "run"
    )
    X, y = patients.drop(columns="outcome"), patients.outcome
    actual, expected = study(GeneticSelector("linear", random_state=0), X, y), Result.load("run")
    assert strip_timing(actual) | {"data": None} == strip_timing(expected) | {"data": None}
    actual.seconds, actual.data["name"] = expected.seconds, "t.csv"
    actual.data["schema"]["from_file"] = True  # makes the notes use CLI flag names
    write_report(actual, "report.html")
    assert Path("report.html").read_bytes() == Path("run/report.html").read_bytes()


def test_assess_accepts_pipeline_containing_selector():
    pipeline = make_pipeline(StandardScaler(), make_quick_selector(), LogisticRegression())
    assessment = assess(pipeline, *make_planted_problem(300), cv=3)
    assert (
        assessment.frequency.nonzero()[0].tolist() == [2, 5, 7]
        and assessment.found
        and assessment.fe < 5
    )


def test_with_size_returns_fitted_selector_without_mutating_original():
    X, y = make_planted_problem()
    selector = make_quick_selector().fit(X, y)
    smaller = selector.with_size(2, X, y)
    entry = next(point for point in selector.front_ if point["n_selected"] == 2)
    assert smaller.get_support(indices=True).tolist() == entry["indices"]
    assert 0.7 < smaller.score(X, y) < selector.score(X, y) and selector.support_.sum() == 3
    with pytest.raises(ValueError, match="no mask of 99 features; it has 1, 2, 3"):
        selector.with_size(99, X, y)


def test_pick_creates_complete_run_with_same_test_set(run_cli, run_quick_search, patients):
    patients.to_csv("t.csv", index=False)
    first = run_quick_search("t.csv", "--target", "outcome", *LINEAR, "--out", "first")
    shutil.move("first", "moved")
    process = run_cli("pick", "moved", "--features", 1, "--out", "one", "--jobs", 1)
    assert "unbiased only if the size was chosen without" in " ".join(process.out.split())
    picked = Result.load("one")
    assert picked.names == first["front"][0]["names"] and picked.evaluations == first["evaluations"]
    assert picked.test["fe_all_features"] == first["test"]["fe_all_features"]
    assert picked.test["fe"] > first["test"]["fe"] and load_model("one").names == picked.names
    assert {path.name for path in Path("one").iterdir()} == {
        p.name for p in Path("moved").iterdir()
    }
    assert run_cli("pick", "moved", "--features", 99, "--out", "no").status == 2
    assert not Path("no").exists()


def test_substitutes_list_only_correlated_features():
    X = make_noise(600, 6)
    y = X.x0 + X.x1 + 0.3 * X.pop("x5")
    X["correlated"] = X.x0 + 0.2 * X.pop("x4")
    result = study(make_quick_selector(LinearRegression()), X, y)
    [substitute] = result.substitutes["x0"]
    assert substitute["name"] == "correlated" and 0 < substitute["added_fe"] < 4 < min(
        result.removal
    )
    assert result.substitutes["x1"] == []


def test_start_subset_is_used_and_reported_but_not_forced():
    X = make_noise(600, 60)
    y = X.x3 * X.x11 * X.x20 * X.x40 + X.x7

    class Products(LinearRegression):
        def fit(self, X, y):
            return super().fit(self._build_terms(X), y)

        def predict(self, X):
            return super().predict(self._build_terms(X))

        def _build_terms(self, X):
            factors = X.filter(["x3", "x11", "x20", "x40"])
            return np.column_stack([X, factors.prod(axis=1) * (factors.shape[1] == 4)])

    start = ["x3", "x11", "x20", "x40", "x50"]
    result = study(make_quick_selector(Products(), start=start), X, y)
    assert result.names == ["x3", "x7", "x11", "x20", "x40"]
    assert result.start["names"] == start and result.start["test_fe"] > result.test["fe"] + 20


def test_start_from_run_reuses_its_test_set(run_cli, run_quick_search, patients):
    patients.to_csv("t.csv", index=False)
    first = run_quick_search("t.csv", "--target", "dose", *LINEAR, "--out", "first")
    second = run_quick_search("t.csv", "--target", "dose", *LINEAR, "--start", "first", "--seed", 5)
    assert second["start"]["names"] == first["names"]
    assert second["test"]["fe_constant"] == first["test"]["fe_constant"]


def test_saved_model_trains_on_all_rows_except_test_file(run_quick_search):
    table = make_noise(600, 2).assign(y=np.arange(600) % 2)
    table[:500].to_csv("t.csv", index=False)
    table[500:].to_csv("test.csv", index=False)
    for out, flags in {"internal": [], "separate": ["--test", "test.csv"]}.items():
        bayes = ("--evaluator", "sklearn.naive_bayes:GaussianNB")
        run_quick_search("t.csv", "--target", "y", *bayes, *flags, "--out", out)
        assert load_model(out).estimator.class_count_.sum() == 500


def test_loaded_model_predicts_raw_rows(run_quick_search, patients):
    patients.to_csv("t.csv", index=False)
    run_quick_search("t.csv", "--target", "outcome", "--out", "run")
    model = load_model("run")
    raw = patients.assign(ward=patients.ward.str.upper()).iloc[:, ::-1]
    assert (model.predict(raw) == patients.outcome).mean() > 0.95
    assert (model.predict(raw) == model.predict("t.csv")).all()


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--target", "outcome", "--scoring", "roc_auc"], "predict outcome with AUC "),
        (["--target", "dose"], " in dose."),
    ],
)
def test_summary_starts_with_target_name_and_standard_metric(flags, phrase, run_cli, patients):
    patients.to_csv("t.csv", index=False)
    process = run_cli("run", "t.csv", *flags, *LINEAR, "--jobs", 1, "--seed", 0, "--json")
    summary = " ".join(process.err[process.err.index("In t.csv, ") :].split())
    lead, _, search = summary.partition("The search:")
    assert phrase in lead and "with all 4" in lead and "FS is" in search and "FE is" in search
    assert not {"FS", "FE", "mask", "Fitness"} & set(lead.split())
    assert json.loads(process.out)["data"]["name"] == "t.csv"


def test_summary_explains_numbering_of_unnamed_features(run_cli):
    X, y = make_planted_problem(400)
    pd.DataFrame(X).assign(y=y).to_csv("t.csv", index=False, header=False)
    summary = run_cli("run", "t.csv", "--target", 12, *LINEAR, "--jobs", 1, "--seed", 0).out
    assert "position in the file, counted from 0" in summary
