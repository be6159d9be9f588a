"""Multi-output and survival tasks."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

from gafs import GeneticSelector, assess, compare, study
from tests.helpers import import_optional, make_noise, make_quick_selector

X = make_noise(480, 6)
REGRESSION_Y = (
    pd.DataFrame({"water": X.x0, "fat": 1_000 * X.x1}) + 0.1 * make_noise(480, 2, seed=1).values
)
MULTILABEL_Y = (X[["x0", "x1"]] > 0.3).astype(int).set_axis(["sad", "loud"], axis=1)
RNG = np.random.default_rng(1)
EVENT_TIMES = RNG.exponential(np.exp(-1.5 * (X.x0 + X.x1))).round(2)
CENSORING_TIMES = RNG.exponential(3 * np.exp(-1.5 * X.x2)).round(2)  # informative censoring
SURVIVAL_Y = np.asarray(
    np.rec.fromarrays(
        [EVENT_TIMES <= CENSORING_TIMES, np.minimum(EVENT_TIMES, CENSORING_TIMES)],
        names="died,days",
    )
)
TARGETS = {"numbers": REGRESSION_Y, "labels": MULTILABEL_Y, "survival": SURVIVAL_Y}


def make_cox_model():
    return import_optional("sksurv.linear_model").CoxPHSurvivalAnalysis()


@pytest.mark.parametrize("model", ["mlp", "linear", "boosting"])
@pytest.mark.parametrize("task_name", TARGETS)
def test_builtin_model_selects_one_subset_for_all_targets(model, task_name):
    result = study(
        GeneticSelector(model, generations=1, cv=2, random_state=0), X, TARGETS[task_name]
    )
    assert result.names == ["x0", "x1"] and result.test["found"] and not result.failures
    assert len(result.model.predict(X)) == len(X)


@pytest.mark.parametrize(
    ("make_model", "task_name"),
    [
        (Ridge, "numbers"),
        (lambda: RandomForestClassifier(5), "labels"),
        (make_cox_model, "survival"),
    ],
)
def test_user_estimator_is_used_unwrapped(make_model, task_name):
    model = make_model()
    selector = GeneticSelector(model, generations=1, cv=2, random_state=0).fit(
        X, TARGETS[task_name]
    )
    assert selector.result_.indices == [0, 1] and type(selector.estimator_) is type(model)


def test_multioutput_fe_is_mean_over_targets():
    fe = (
        make_quick_selector(Ridge(), cv=KFold(3), keep=[1], max_features=1)
        .fit(X, REGRESSION_Y)
        .result_.fe
    )
    predicted = cross_val_predict(Ridge(), X[["x1"]], REGRESSION_Y, cv=KFold(3))
    assert fe == pytest.approx(100 * (1 - r2_score(REGRESSION_Y, predicted)))


@pytest.mark.parametrize("task_name", ["numbers", "labels"])
def test_partially_missing_targets_are_supported(task_name):
    y = TARGETS[task_name].mask(np.arange(480)[:, None] % 3 == [0, 1])
    assessment = assess(
        make_quick_selector("linear" + "-regressor" * (task_name == "numbers")), X, y, cv=2
    )
    assert list(assessment.targets) == list(y) and max(assessment.targets.values()) < 10
    assert assessment.frequency.tolist() == [1, 1, 0, 0, 0, 0]


def test_survival_fe_is_one_minus_harrell_concordance():
    train, test = np.arange(300), np.arange(300, 480)
    rounded = X.round()  # creates tied risk scores
    selector = make_quick_selector(make_cox_model(), keep=[0], max_features=1, cv=[(train, test)])
    expected = import_optional("sksurv.metrics").concordance_index_censored(
        SURVIVAL_Y["died"][test], SURVIVAL_Y["days"][test], rounded.x0[test]
    )
    assert selector.fit(rounded, SURVIVAL_Y).result_.fe == pytest.approx(100 * (1 - expected[0]))
    assert selector.result_.plan["rows_per_feature"] == pytest.approx(SURVIVAL_Y["died"].sum() / 6)


def test_survival_curves_are_kaplan_meier_by_risk_tertile():
    result = study(
        make_quick_selector("linear"), X[:300], SURVIVAL_Y[:300], test=(X[300:], SURVIVAL_Y[300:])
    )
    top_tertile = SURVIVAL_Y[300:][np.argsort(result.model.predict(X[300:]))[-60:]]
    curve = result.test["survival_curves"][-1]
    assert curve["surviving"][1:] == pytest.approx(
        import_optional("sksurv.nonparametric").kaplan_meier_estimator(
            top_tertile["died"], top_tertile["days"]
        )[1]
    )


@pytest.mark.parametrize("task_name", TARGETS)
def test_compare_uses_task_specific_baselines(task_name):
    selector = make_quick_selector(
        "linear" + "-regressor" * (task_name == "numbers"), pressure=0.1, generations=0
    )
    table = compare(selector, X[:240], TARGETS[task_name][:240], cv=2).set_index("method")
    assert table.fe.notna().all() and table.fe["l1"] == pytest.approx(table.fe["gafs"], abs=2)


@pytest.mark.parametrize(
    ("task_name", "flags", "expected_text", "columns"),
    [
        ("numbers", ["--target", "water..fat"], "fat: R2", ["prediction_water", "prediction_fat"]),
        ("labels", ["--target", "sad", "--target", "loud"], "sad: accuracy", ["probability_loud"]),
        ("survival", ["--target", "days", "--event", "died"], "concordance", ["prediction"]),
    ],
)
def test_command_runs_resumes_and_predicts_each_task(
    task_name, flags, expected_text, columns, run_cli
):
    X.join(pd.DataFrame(TARGETS[task_name])).to_csv("t.csv", index=False)
    budget_flags = (
        "--evaluator",
        "linear",
        "--generations",
        1,
        "--jobs",
        1,
        "--seed",
        0,
        "--out",
        "run",
    )
    assert expected_text in run_cli("run", "t.csv", *flags, *budget_flags).out
    resumed = run_cli("run", "--resume", "--out", "run", "--generations", 2, "--jobs", 1, "--json")
    assert json.loads(resumed.out)["names"] == ["x0", "x1"]
    predicted = pd.read_csv(io.StringIO(run_cli("apply", "run", "t.csv", "--predict").out))
    assert predicted[columns[-1]].corr(X.x1) > 0.6 and set(columns) <= set(predicted)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"days": -1.0}, ["--target", "days", "--event", "died"], "cannot be negative"),
        ({"died": 0}, ["--target", "days", "--event", "died"], "no events"),
        ({"died": "perhaps"}, ["--target", "days", "--event", "died"], "not an event indicator"),
        ({}, ["--target", "died", "--time", "days"], "did you mean survival?"),
        ({}, ["--target", "x0..x1", "--keep", "x1"], "cannot also be a feature"),
    ],
)
def test_invalid_targets_are_rejected(change, flags, message, run_cli):
    X.join(pd.DataFrame(SURVIVAL_Y)).assign(**change).to_csv("t.csv", index=False)
    outcome = run_cli("run", "t.csv", *flags)
    assert outcome.status == 2 and message in outcome.err
