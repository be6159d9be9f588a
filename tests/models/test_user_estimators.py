"""User-supplied estimators, data frames and scorers either work or raise a clear error."""

import io
import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, hinge_loss, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from gafs import compare
from gafs.models import QuickMLPClassifier
from tests.helpers import Centroids, import_optional, make_noise, make_quick_selector

RNG = np.random.default_rng(0)
NUMERIC_X = make_noise(300, 6)
NUMERIC_Y = (NUMERIC_X.x0 + NUMERIC_X.x1 > 0).astype(int)
MIXED_X = make_noise(300, 4).assign(
    ward=RNG.choice(["north", "south", "east"], 300), shift=RNG.choice(["day", "night"], 300)
)
MIXED_Y = np.where(MIXED_X.x0 + 2 * (MIXED_X.ward == "north") > 0.7, "ill", "well")
BOOSTERS = {
    "lightgbm": lambda **params: LGBMClassifier(n_estimators=15, learning_rate=0.3, **params),
    "xgboost": lambda **params: XGBClassifier(n_estimators=15, **params),
    "catboost": lambda **params: import_optional("catboost").CatBoostClassifier(
        iterations=15, depth=3, **params
    ),
}


def select_feature_names(model, X, y, fit_params=None, **settings):
    selector = make_quick_selector(model, **{"generations": 1, "cv": 2} | settings).fit(
        X, y, **fit_params or {}
    )
    assert not selector.result_.failures
    return list(selector.get_feature_names_out())


@pytest.mark.parametrize(
    ("numeric_columns", "text_columns"),
    [(["x0", "x1", "x2", "x3"], ["ward", "shift"]), (slice(0, 4), [4, 5])],
)
def test_column_transformer_is_subset_to_each_mask(numeric_columns, text_columns):
    steps = make_column_transformer(
        (StandardScaler(), numeric_columns), (OneHotEncoder(), text_columns)
    )
    assert select_feature_names(make_pipeline(steps, LogisticRegression()), MIXED_X, MIXED_Y) == [
        "x0",
        "ward",
    ]


@pytest.mark.parametrize(
    "make_model",
    [
        partial(HistGradientBoostingClassifier, max_iter=8, categorical_features=["ward", "shift"]),
        partial(HistGradientBoostingClassifier, max_iter=8, categorical_features=[4, 5]),
        partial(BOOSTERS["catboost"], cat_features=["ward", "shift"]),
    ],
    ids=["names", "positions", "catboost"],
)
def test_categorical_column_parameters_are_subset(make_model):
    assert select_feature_names(make_model(), MIXED_X, MIXED_Y) == ["x0", "ward"]


@pytest.mark.parametrize("library", BOOSTERS)
def test_booster_handles_text_and_rare_class_silently_on_one_thread(library, capfd):
    y = np.where(np.arange(300) == 0, "a rare one", MIXED_Y)
    selector = make_quick_selector(BOOSTERS[library](), generations=1, cv=2).fit(MIXED_X, y)
    assert selector.result_.names == ["x0", "ward"] and not selector.result_.failures
    assert (selector.predict(MIXED_X) == y).mean() > 0.9 and library in selector.result_.versions
    assert capfd.readouterr() == ("", "") and not list(Path().iterdir())
    settings = selector.result_.settings["estimator"]
    assert settings["thread_count" if library == "catboost" else "n_jobs"] == 1


@pytest.mark.parametrize(
    "name", ["lightgbm:LGBMClassifier", "xgboost:XGBClassifier", "catboost:CatBoostClassifier"]
)
def test_booster_runs_and_predicts_from_command(name, run_cli, run_quick_search):
    import_optional(name.partition(":")[0])
    table = pd.concat([MIXED_X.assign(y=MIXED_Y), MIXED_X.assign(x1=MIXED_X.x2, y=MIXED_Y)])
    table.to_csv("t.csv", index=False)
    flags = ("--evaluator", name, "--params", "n_estimators=12", "learning_rate=0.4")
    run_quick_search("t.csv", "--target", "y", *flags, "--features", 2, "--cv", 2, "--out", "run")
    predicted = pd.read_csv(io.StringIO(run_cli("apply", "run", "t.csv", "--predict").out))
    assert (predicted.prediction.to_numpy() == table.y).mean() > 0.9


def test_eval_set_is_subset_and_other_fit_params_are_forwarded():
    fit_params = {"eval_set": [(NUMERIC_X[220:], NUMERIC_Y[220:])], "verbose": False}
    model = BOOSTERS["xgboost"](early_stopping_rounds=3)
    assert select_feature_names(model, NUMERIC_X[:220], NUMERIC_Y[:220], fit_params) == ["x0", "x1"]


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (MIXED_X.drop(columns="shift"), "ward"),
        (NUMERIC_X.assign(x1=NUMERIC_X.x1.mask(NUMERIC_X.x1 > 2)), "x1"),
    ],
)
def test_column_that_always_fails_fit_is_named_in_error(table, name):
    with pytest.raises(ValueError, match=f"whenever it gets the column '{name}'.*`drop`"):
        make_quick_selector(make_pipeline(StandardScaler(), GaussianNB())).fit(table, MIXED_Y)


class FailingClassifier(Centroids):
    def __init__(self, required_column=None, max_width=99):
        self.required_column, self.max_width, self.pause = required_column, max_width, 0

    def fit(self, X, y):
        if X.shape[1] > self.max_width:
            raise MemoryError("too wide")
        if self.required_column and self.required_column not in X:
            raise KeyError(self.required_column)
        return super().fit(X, y)


def test_column_required_by_model_is_named_in_error():
    with pytest.raises(ValueError, match=r"whenever it lacks the column 'x4'.*`keep`"):
        make_quick_selector(FailingClassifier(required_column="x4")).fit(NUMERIC_X, NUMERIC_Y)
    assert select_feature_names(
        FailingClassifier(required_column="x4"), NUMERIC_X, NUMERIC_Y, keep=["x4"]
    ) == ["x0", "x1", "x4"]


def test_other_fit_failures_are_skipped_with_one_warning():
    with pytest.warns(FitFailedWarning, match=r"\d+ mask.* failed.*too wide") as records:
        assert make_quick_selector(FailingClassifier(max_width=3)).fit(
            NUMERIC_X, NUMERIC_Y
        ).result_.names == ["x0", "x1"]
    assert len(records) == 1


def test_failed_baseline_is_reported():
    with pytest.warns(FitFailedWarning, match="too wide") as records:
        table = compare(
            make_quick_selector(FailingClassifier(max_width=3), max_features=3),
            NUMERIC_X,
            NUMERIC_Y,
            cv=2,
        )
    assert any("on all features failed" in str(record.message) for record in records)
    assert "too wide" in table.set_index("method").note["all features"]


def test_polars_frame_preserves_names_and_dtypes():
    frame = polars.DataFrame(MIXED_X.to_dict("list"))
    selector = make_quick_selector("linear").fit(frame, MIXED_Y)
    assert selector.transform(frame).schema == {"x0": polars.Float64, "ward": polars.String}


def test_reordered_rows_and_columns_are_not_matched_by_position():
    with pytest.raises(ValueError, match="index in another order"):
        make_quick_selector().fit(NUMERIC_X, NUMERIC_Y.sample(frac=1, random_state=0))
    reversed_columns, model = (
        NUMERIC_X[NUMERIC_X.columns[::-1]],
        QuickMLPClassifier().fit(NUMERIC_X, NUMERIC_Y),
    )
    assert (model.predict(reversed_columns) == model.predict(NUMERIC_X)).all()
    with pytest.raises(ValueError, match="order"):
        make_quick_selector().fit(NUMERIC_X, NUMERIC_Y).predict(reversed_columns)


def test_sample_weight_is_passed_through_fit_kwargs():
    model, weights = VotingClassifier([("bayes", GaussianNB())]), np.where(NUMERIC_Y, 3.0, 1.0)
    selector = make_quick_selector(model, generations=1, cv=2)
    result = selector.fit(NUMERIC_X, NUMERIC_Y, sample_weight=weights).result_
    assert result.names == ["x0", "x1"] and not result.failures
    expected_priors = np.bincount(NUMERIC_Y, weights) / weights.sum()
    assert selector.estimator_.estimators_[0].class_prior_ == pytest.approx(expected_priors)


def test_sample_weight_is_rejected_for_unsupported_estimator():
    message = "^sample_weight was given, but KNeighborsClassifier cannot take it$"
    with pytest.raises(ValueError, match=message):
        make_quick_selector(KNeighborsClassifier()).fit(
            NUMERIC_X, NUMERIC_Y, sample_weight=1 + NUMERIC_Y
        )


def compute_lift(y_true, predicted):
    return y_true[predicted == 1].mean() / y_true.mean() if predicted.any() else 0.0


HINGE = make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function")


@pytest.mark.parametrize("scoring", [make_scorer(compute_lift), HINGE, "neg_log_loss", "roc_auc"])
def test_valid_scorer_recovers_informative_features(scoring):
    size_limits = {"min_features": 2, "max_features": 2}
    assert select_feature_names(
        LogisticRegression(), NUMERIC_X, NUMERIC_Y, scoring=scoring, **size_limits
    ) == ["x0", "x1"]


def compute_accuracy_odds(y_true, predicted):
    error_rate = np.mean(y_true != predicted)
    return (1 - error_rate) / error_rate if error_rate else np.inf


def test_higher_unbounded_score_gives_lower_fe():
    settings = {"scoring": make_scorer(compute_accuracy_odds), "max_features": 1}
    informative_fe, noise_fe = (
        make_quick_selector(keep=[name], **settings).fit(NUMERIC_X, NUMERIC_Y).result_.fe
        for name in ("x0", "x5")
    )
    assert 0 < informative_fe < 60 and noise_fe > 80


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
def test_probability_scorer_handles_singleton_class(scoring):
    y = NUMERIC_Y.mask(NUMERIC_Y.index == 0, 2)
    assert {"x0", "x1"} <= set(
        select_feature_names(LogisticRegression(), NUMERIC_X, y, scoring=scoring)
    )


@pytest.mark.parametrize(("positive", "pos_label"), [(None, "Yes"), ("No", "No")])
def test_f1_positive_class_defaults_to_minority_class(positive, pos_label):
    y, folds = np.where(NUMERIC_X.x0 + NUMERIC_X.x1 > 0.8, "Yes", "No"), KFold(3)
    settings = {"scoring": "f1", "positive": positive, "cv": folds, "keep": [0], "max_features": 1}
    scorer = make_scorer(f1_score, pos_label=pos_label)
    scores = cross_val_score(GaussianNB(), NUMERIC_X[["x0"]], y, cv=folds, scoring=scorer)
    fe = make_quick_selector(GaussianNB(), **settings).fit(NUMERIC_X, y).result_.fe
    assert fe == pytest.approx(100 * (1 - scores.mean()))


def test_apply_uses_estimator_decision_threshold(run_cli, run_quick_search):
    Path("thresholded.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "from sklearn.model_selection import FixedThresholdClassifier\n"
        "model = FixedThresholdClassifier(LogisticRegression(), threshold=0.15)\n"
    )
    table = make_noise(600, 3)
    y = table.pop("x2") + table.x0 > 1
    table.assign(y=y.astype(int)).to_csv("t.csv", index=False)
    run_quick_search("t.csv", "--target", "y", "--evaluator", "thresholded:model", "--out", "run")
    predicted = pd.read_csv(io.StringIO(run_cli("apply", "run", "t.csv", "--predict").out))
    assert predicted.prediction.equals((predicted.probability_1 >= 0.15).astype(int))
    assert predicted.probability_1.between(0.15, 0.5).any()


def test_checkpoint_with_different_estimator_params_is_rejected():
    make_quick_selector(RidgeClassifier(class_weight={0: 50}), checkpoint="c.json").fit(
        NUMERIC_X, NUMERIC_Y
    )
    with pytest.raises(ValueError, match="class_weight"):
        make_quick_selector(RidgeClassifier(class_weight={1: 2}), checkpoint="c.json").fit(
            NUMERIC_X, NUMERIC_Y
        )


def test_binarize_does_not_affect_pca_baseline():
    X, y = load_digits(return_X_y=True)
    settings = {"strategy": "classic", "generations": 0, "min_features": 9, "max_features": 9}
    unbinarized, binarized = (
        compare(
            make_quick_selector(GaussianNB(), binarize=flag, **settings), X[:200], y[:200] % 2, cv=2
        )
        for flag in (False, True)
    )
    assert (
        unbinarized.fe.iloc[-1] == binarized.fe.iloc[-1]
        and unbinarized.fe.iloc[1] != binarized.fe.iloc[1]
    )


def test_partial_in_estimator_is_part_of_checkpoint_identity():
    def fit_with_limit(limit):
        clip = FunctionTransformer(partial(np.clip, a_min=-limit, a_max=limit))
        return select_feature_names(
            make_pipeline(clip, GaussianNB()), NUMERIC_X, NUMERIC_Y, checkpoint="search.json"
        )

    assert fit_with_limit(2) == fit_with_limit(2) == ["x0", "x1"]
    with pytest.raises(ValueError, match="a_max was 2 and is now 3"):
        fit_with_limit(3)


@pytest.mark.parametrize(("stored_value", "is_resumed"), [(1e-9, True), (1e-3, False)])
def test_upgrade_may_change_only_default_parameters(stored_value, is_resumed):
    select_feature_names(
        GaussianNB(var_smoothing=stored_value), NUMERIC_X, NUMERIC_Y, checkpoint="search.json"
    )
    document = json.loads(Path("search.json").read_text())
    document["versions"]["scikit-learn"] = "1.0"
    document["identity"]["estimator"]["var_smoothing"] *= 2  # the older release's default
    Path("search.json").write_text(json.dumps(document))
    with nullcontext() if is_resumed else pytest.raises(ValueError, match="var_smoothing"):
        assert select_feature_names(
            GaussianNB(), NUMERIC_X, NUMERIC_Y, checkpoint="search.json"
        ) == ["x0", "x1"]
