import logging
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import clone, config_context
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, make_scorer, mean_absolute_error, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gafs import GeneticSelector
from tests.helpers import Centroids, make_planted_problem, make_quick_selector, strip_timing

MINIMAL_SETTINGS = {
    "pressure": 0,
    "population_size": 3,
    "generations": 0,
    "cv": 2,
    "random_state": 0,
}


@parametrize_with_checks(
    [GeneticSelector(**MINIMAL_SETTINGS), GeneticSelector(LinearRegression(), **MINIMAL_SETTINGS)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{data_format}_data": "repeated rows change the folds"
        for data_format in ("dense", "sparse")
    },
)
def test_scikit_learn_estimator_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", ["guided", "classic"])
def test_informative_features_are_recovered(strategy):
    selector = make_quick_selector(strategy=strategy, population_size=20, generations=10).fit(
        *make_planted_problem()
    )
    assert selector.get_support(indices=True).tolist() == [2, 5, 7]


def test_wide_table_recovers_informative_features():
    selector = make_quick_selector(generations=1, pressure=0.8).fit(*make_planted_problem(150, 200))
    assert selector.get_support(indices=True).tolist() == [2, 5, 7]


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_very_wide_table_recovers_first_and_last_columns(container):
    X, y = make_planted_problem(120, 30_000, informative=(4, 29_999))
    X[:3, 4] = -9999
    selector = make_quick_selector(
        "linear", generations=0, min_features=2, max_features=2, cv=2
    ).fit(container(X), y)
    assert selector.result_.indices == [4, 29_999]


def test_pure_feature_interaction_is_recovered():
    X = np.random.default_rng(0).normal(size=(900, 30))
    y = X[:, [3, 11, 20]].prod(axis=1) > 0
    assert make_quick_selector("mlp", generations=3).fit(X, y).get_support(
        indices=True
    ).tolist() == [3, 11, 20]


def test_regression_recovers_nonlinear_feature():
    X = make_planted_problem(300, 10)[0]
    selector = make_quick_selector("mlp-regressor").fit(X, 1000 * (X[:, 1] ** 2 + X[:, 4]))
    assert (selector.result_.indices, selector.result_.metric) == ([1, 4], "r2")


@pytest.mark.parametrize("shape", [(150, 12), (50, 60)])
def test_seeded_result_is_independent_of_n_jobs(shape):
    X, y = make_planted_problem(*shape)
    results = [
        strip_timing(make_quick_selector("mlp", n_jobs=n_jobs).fit(X, y).result_)
        for n_jobs in (1, 2)
    ]
    assert results[0] == results[1]


def test_pipeline_supports_grid_search_and_pickling():
    X, y = make_planted_problem()
    pipeline = make_pipeline(StandardScaler(), make_quick_selector(), LogisticRegression())
    search = GridSearchCV(pipeline, {"geneticselector__pressure": [0.1, 1]}, cv=2).fit(X, y)
    assert search.best_params_ == {"geneticselector__pressure": 0.1}
    joblib.dump(search, "search.joblib")
    assert (joblib.load("search.joblib").predict(X) == search.predict(X)).all()


def test_fitted_selector_stores_no_training_data():
    X, y = make_planted_problem(5_000)
    assert len(pickle.dumps(make_quick_selector().fit(X, y))) < X.nbytes / 20


def test_default_model_handles_missing_values_and_categories(patients):
    X = patients[["dose", "weight", "ward", "shift"]]
    selector = (
        make_quick_selector("mlp", pressure=0.1)
        .set_output(transform="pandas")
        .fit(X, patients.outcome)
    )
    assert selector.get_feature_names_out().tolist() == ["dose", "ward"]
    pd.testing.assert_frame_equal(selector.transform(X), X[["dose", "ward"]])
    assert selector.score(X, patients.outcome) > 0.95
    assert selector.predict(X.assign(ward="never seen")).shape == (len(X),)


def test_user_pipeline_receives_unencoded_columns(patients):
    text_columns = make_column_selector(dtype_exclude="number")
    pipeline = make_pipeline(
        make_column_transformer((OrdinalEncoder(), text_columns), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=5),
    )
    X = patients[["dose", "weight", "ward"]]
    selector = make_quick_selector(pipeline, keep=["weight"], pressure=0, cv=2).fit(
        X, patients.outcome
    )
    assert selector.estimator_.feature_names_in_.tolist() == ["dose", "weight", "ward"]
    assert not selector.result_.failures


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_input_stays_sparse(container):
    X, y = make_planted_problem()
    selector = make_quick_selector("mlp", generations=1).fit(container(X), y)
    assert selector.result_.indices == [2, 5, 7]
    assert sparse.issparse(selector.transform(container(X)))


def test_keep_groups_and_costs_accept_column_names():
    X, y = make_planted_problem()
    table = pd.DataFrame(X, columns=[*"abcdefghijkl"])
    settings = {
        "keep": ["a"],
        "feature_groups": {"sensor": ["c", "d"]},
        "feature_costs": {"h": 500},
    }
    selected = set(make_quick_selector(**settings).fit(table, y).get_feature_names_out())
    assert selected >= {"a", "c", "d", "f"} and "h" not in selected


FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("cv", [FOLDS, list(FOLDS.split(range(200)))])
def test_fe_equals_cross_validated_error(cv):
    X, y = make_planted_problem()
    selector = make_quick_selector(cv=cv).fit(X, y)
    predicted = cross_val_predict(Centroids(), selector.transform(X), y, cv=FOLDS)
    assert selector.result_.fe == pytest.approx(100 * np.mean(predicted != y))


@pytest.mark.parametrize(
    "scoring", ["roc_auc", make_scorer(f1_score), lambda m, X, y: m.score(X, y)]
)
def test_fe_is_one_minus_unit_bounded_score(scoring):
    X, y = make_planted_problem(150)
    selector = make_quick_selector(
        LogisticRegression(), scoring=scoring, cv=FOLDS, generations=0
    ).fit(X, y)
    scores = cross_val_score(
        LogisticRegression(), selector.transform(X), y, cv=FOLDS, scoring=scoring
    )
    assert selector.result_.fe == pytest.approx(100 * (1 - scores.mean()))


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regression_fe_is_relative_to_dummy_baseline(scoring):
    X = make_planted_problem(150)[0]
    y = X[:, 0] + X[:, 1] * X[:, 2]
    selector = make_quick_selector(
        LinearRegression(), scoring=scoring, cv=FOLDS, generations=0
    ).fit(X, y)
    predicted = cross_val_predict(LinearRegression(), selector.transform(X), y, cv=FOLDS)
    baseline = cross_val_predict(LinearRegression(), np.ones((150, 1)), y, cv=FOLDS)
    error_ratio = mean_absolute_error(y, predicted) / mean_absolute_error(y, baseline)
    assert selector.result_.fe == pytest.approx(
        100 * (error_ratio if scoring else 1 - r2_score(y, predicted))
    )


def test_class_imbalance_selects_balanced_error():
    X = make_planted_problem(500)[0]
    result = make_quick_selector("mlp", generations=0).fit(X, X[:, 4] > 1.7).result_
    assert (result.metric, result.indices) == ("balanced_error", [4])
    assert result.balanced_error < 10


def test_class_may_have_fewer_rows_than_folds():
    X, y = make_planted_problem()
    y[0] = 9
    result = make_quick_selector(cv=5).fit(X, y).result_
    assert {2, 5, 7} <= set(result.indices) and not result.failures


def test_sample_weight_determines_selection_and_fitted_model():
    X = make_planted_problem(300)[0]
    first = np.arange(300) < 150
    y = np.where(first, X[:, 0], X[:, 1]) > 0
    for is_heavy, column in [(first, 0), (~first, 1)]:
        selector = make_quick_selector("mlp", generations=0).fit(X, y, sample_weight=is_heavy)
        assert selector.result_.indices == [column]
        # Rows of weight 0 are dropped before fitting, so only other weights test the fit.
        selector = make_quick_selector("mlp", generations=0, keep=[0, 1], max_features=2)
        selector.fit(X, y, sample_weight=np.where(is_heavy, 1, 0.02))
        assert selector.score(X, X[:, column] > 0) > 0.9


def test_groups_prevent_subject_leakage():
    rng = np.random.default_rng(0)
    patient_ids = np.repeat(np.arange(60), 5)
    y = rng.integers(0, 2, 60)[patient_ids]
    X = np.column_stack([rng.normal(size=60)[patient_ids], y + rng.normal(0, 0.4, 300)])
    selector = make_quick_selector(KNeighborsClassifier(1), max_features=1)
    assert selector.set_params(detect_groups=False).fit(X, y).result_.indices == [0]
    assert selector.fit(X, y, groups=patient_ids).result_.indices == [1]
    with pytest.raises(ValueError, match="both sides"):
        selector.set_params(cv=FOLDS).fit(X, y, groups=patient_ids)


def test_times_restrict_validation_to_later_rows():
    times = np.random.default_rng(0).permutation(120) // 2

    class TimeOrderChecker(Centroids):
        def fit(self, X, y):
            self.latest_ = X[:, 0].max()
            return super().fit(X, y)

        def predict(self, X):
            assert X[:, 0].min() > self.latest_
            return super().predict(X)

    X, y = make_planted_problem(120)
    X[:, 0] = times
    assert (
        not make_quick_selector(TimeOrderChecker(), keep=[0])
        .fit(X, y, times=times)
        .result_.failures
    )


def test_metadata_routing_delivers_groups_and_weights():
    X, y = make_planted_problem(120)
    weights = np.random.default_rng(1).uniform(0.1, 5, 120)
    params = {"groups": np.arange(120) // 4, "sample_weight": weights}
    with config_context(enable_metadata_routing=True):
        selector = make_quick_selector(LogisticRegression(), cv=GroupKFold(2), generations=0)
        selector.set_score_request(sample_weight=True)
        scores = cross_validate(
            selector,
            X,
            y,
            cv=GroupKFold(2),
            params=params,
            error_score="raise",
            return_estimator=True,
        )
    assert scores["test_score"].min() > 0.7
    splits = GroupKFold(2).split(X, y, params["groups"])
    for fitted, (train, _) in zip(scores["estimator"], splits, strict=True):
        expected = LogisticRegression().fit(fitted.transform(X[train]), y[train], weights[train])
        assert fitted.estimator_.coef_ == pytest.approx(expected.coef_, abs=1e-3)


def test_zero_masking_preserves_width_and_ignores_unselected_features():
    X, y = make_planted_problem()
    selector = make_quick_selector(masking="zero", binarize=True, strategy="classic").fit(X, y)
    means = selector.estimator_[-1].means_
    assert means.shape == (2, 12) and 0 <= means.min() <= means.max() <= 1
    assert (selector.predict(np.where(selector.support_, X, 99)) == selector.predict(X)).all()


def test_search_params_apply_to_candidates_but_not_final_model():
    class SearchParamsChecker(Centroids):
        def predict(self, X):
            assert self.pause == 0
            return super().predict(X)

    selector = make_quick_selector(SearchParamsChecker(pause=0.01), search_params={"pause": 0}).fit(
        *make_planted_problem()
    )
    assert selector.estimator_.pause == 0.01 and not selector.result_.failures


def test_fit_logs_progress_without_printing(capsys, caplog):
    with caplog.at_level(logging.INFO, "gafs"):
        make_quick_selector().fit(*make_planted_problem())
    assert capsys.readouterr() == ("", "")
    assert "generation 2" in caplog.text


X, Y = make_planted_problem(40)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"pressure": -0.1}, (X, Y), "pressure"),
        ({"min_features": 13}, (X, Y), "only 12"),
        ({}, (X, np.zeros(40)), "one class"),
        ({}, (X, Y[:-1]), "40 rows"),
        ({}, (X, np.where(Y, np.nan, 1)), "no value in row"),
        ({}, (np.where(X > 2, np.inf, X), Y), "infinity"),
        ({"estimator": None}, (X, X[:, 0]), "mlp-regressor"),
        ({"estimator": "forest"}, (X, Y), "no model is named"),
        ({"estimator": LogisticRegression()}, (np.where(X > 2, np.nan, X), Y), "NaN"),
        ({"scoring": f1_score}, (X, Y), "make_scorer"),
        ({"scoring": make_scorer(mean_absolute_error)}, (X, Y), "greater_is_better"),
        ({"scoring": "r2"}, (X, Y), "does not suit"),
        ({"cv": 1}, (X, Y), "cv"),
        ({"n_jobs": 0}, (X, Y), "n_jobs"),
    ],
)
def test_invalid_input_is_rejected_before_training(settings, arguments, message, monkeypatch):
    monkeypatch.setattr(Centroids, "fit", lambda *_: pytest.fail("fit was called"))
    with pytest.raises(ValueError, match=message):
        clone(make_quick_selector()).set_params(**settings).fit(*arguments)


def test_transform_accepts_same_dtypes_as_fit(patients):
    table = patients[["dose"]].assign(
        day=pd.Timestamp(0), flag=True, ward=pd.Categorical(patients.ward)
    )
    assert list(
        make_quick_selector("mlp", pressure=0.1).fit_transform(table, patients.outcome)
    ) == [
        "dose",
        "ward",
    ]


def test_ambiguous_column_names_and_times_are_rejected():
    with pytest.raises(ValueError, match="ambiguous"):
        make_quick_selector(keep=[3]).fit(pd.DataFrame(X).drop(columns=0), Y)
    with pytest.raises(ValueError, match="some column names"):
        make_quick_selector().fit(pd.DataFrame(X).rename(columns={0: "a"}), Y)
    with pytest.raises(ValueError, match="2024-02-01"):
        make_quick_selector().fit(X, Y, times=["9/1/2023", "10/1/2023"] * 20)
