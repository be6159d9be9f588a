"""Other libraries' estimators, fit parameters and parallel backends work as they do alone."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

from gafs import compare, evolve, study
from gafs.parallel.workers import get_joblib_settings
from tests.helpers import import_optional, make_noise, make_quick_selector

X = make_noise(160, 4)
NOISE = make_noise(160, 1, seed=1).x0.to_numpy()
Y = (X.x0 + 0.3 * NOISE > 0).astype(int).to_numpy()
SURVIVAL = np.asarray(
    np.rec.fromarrays([NOISE < 0.8, np.exp(-1.5 * X.x0 + 0.3 * NOISE)], names="event,time")
)


def fit_selector(model, X=X, y=Y, fit_params=None, **settings):
    selector = make_quick_selector(model, **{"cv": 2, "generations": 0} | settings).fit(
        X, y, **fit_params or {}
    )
    assert not selector.result_.failures
    return selector


def assert_selects_x0(model, *arguments, **settings):
    result = fit_selector(model, *arguments, **settings).result_
    assert result.names == ["x0"] and result.fe < 20


def make_catboost(**params):
    return import_optional("catboost").CatBoostClassifier(iterations=8, depth=2, **params)


class ReversedClasses(LogisticRegression):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_[::-1]
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)[:, ::-1]

    def decision_function(self, X):
        return -self.model_.decision_function(X)


class TimeRegressor(BaseEstimator):
    def fit(self, X, y):
        self.model_ = Ridge().fit(X, np.log(y["time"]))
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "roc_auc"])
def test_outputs_follow_the_order_of_classes(scoring):
    expected = fit_selector(LogisticRegression(), scoring=scoring).result_
    actual = fit_selector(ReversedClasses(), scoring=scoring).result_
    assert (actual.names, actual.fe) == (["x0"], pytest.approx(expected.fe))


def test_catboost_class_order_is_used_for_numeric_text_labels():
    assert_selects_x0(make_catboost(), X, np.array(["10", "2"])[Y], scoring="roc_auc")


@pytest.mark.parametrize(
    "make_model",
    [
        TimeRegressor,
        lambda: import_optional("sksurv.linear_model").IPCRidge(),
        lambda: import_optional("sksurv.svm").FastSurvivalSVM(rank_ratio=0.0, fit_intercept=True),
        lambda: import_optional("sksurv.svm").FastSurvivalSVM(),
    ],
)
def test_survival_model_may_predict_risk_or_time(make_model):
    assert_selects_x0(make_model(), X, SURVIVAL)


@pytest.mark.parametrize(
    "params",
    [
        {"class_weights": [1, 2]},
        {"class_weights": {0: 1, 1: 2}},
        {"custom_metric": ["AUC", "F1"]},
        {"monotone_constraints": [1, 0, 0, 0]},
        {"monotone_constraints": "0:1"},
    ],
    ids=str,
)
def test_catboost_list_and_dict_parameters_are_subset(params):
    assert_selects_x0(make_catboost(**params))
    assert_selects_x0(make_pipeline(StandardScaler(), make_catboost(**params)))


def test_lightgbm_keeps_ordered_categories():
    table = X.assign(x0=pd.cut(X.x0, [-9, -1, -0.5, 0, 0.5, 1, 9], labels=list("uqzpwr")))
    assert_selects_x0(LGBMClassifier(n_estimators=5), table)


def test_lightgbm_accepts_names_that_differ_by_a_space():
    fit_selector(
        LGBMClassifier(n_estimators=5), X.set_axis(["a b", "a_b", "c", "d"], axis=1), min_features=4
    )


def test_booster_validation_parameters_are_subset():
    fit_params = {"eval_set": [(X, Y)], "sample_weight_eval_set": [np.ones(160)]}
    assert_selects_x0(XGBClassifier(n_estimators=5), X, Y, fit_params)
    table = X.assign(ward=np.where(NOISE > 0, "east", "west"))
    fit_selector(
        LGBMClassifier(n_estimators=5), table, Y, {"eval_X": table, "eval_y": Y}, keep=["ward"]
    )


def test_score_is_accuracy_for_xgboost_with_text_labels():
    labels = np.where(X.x0 + NOISE > 1.6, "yes", "no")
    selector = fit_selector(XGBClassifier(n_estimators=5, max_depth=2), y=labels)
    assert selector.score(X, labels) == pytest.approx((selector.predict(X) == labels).mean())


def test_column_subsetting_keeps_set_output():
    trees = HistGradientBoostingClassifier(max_iter=5, categorical_features=["x0", "x1"])
    model = make_pipeline(OrdinalEncoder(), trees).set_output(transform="pandas")
    assert_selects_x0(model, X.map(lambda value: "pq"[value > 0]))


def test_booster_keeps_its_metadata_requests():
    with config_context(enable_metadata_routing=True):
        steps = [
            s.set_fit_request(sample_weight=True)
            for s in (StandardScaler(), LGBMClassifier(n_estimators=5))
        ]
        assert_selects_x0(make_pipeline(*steps), X, Y, {"sample_weight": 1.0 + (NOISE > 0)})


def test_frozen_estimator_stays_fitted():
    assert_selects_x0(FrozenEstimator(LogisticRegression().fit(X, Y)), masking="zero")


@pytest.mark.parametrize("target_count", [1, 2])
def test_per_sample_fit_param_is_subset_with_rows(target_count):
    class Checker(Ridge):
        def fit(self, X, y, interval_index=None):
            assert X.index.tolist() == list(interval_index)
            return super().fit(X, y)

    y = X.x0 if target_count == 1 else X[["x0", "x1"]].mask(NOISE[:, None] > [1, 9])
    result = study(
        make_quick_selector(Checker()),
        X[:120],
        y[:120],
        test=(X[120:], y[120:]),
        interval_index=[*range(120)],
    )
    assert "x0" in result.names and not result.failures


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_are_routed_to_inner_grid_search(is_routed):
    model = make_pipeline(
        StandardScaler(), GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=GroupKFold(2))
    )
    with config_context(enable_metadata_routing=is_routed):
        assert_selects_x0(model, X, X.x0, {"groups": np.arange(160) // 8})


@pytest.mark.parametrize(
    ("role", "values", "message"),
    [
        ("times", [f"1/{day % 28 + 1}/2020" for day in range(120)], "times must be"),
        ("times", [*range(119), np.nan], "times contains NaN"),
        ("groups", [*range(119), np.nan], "groups contains NaN"),
        ("sample_weight", np.ones(100), "shape of sample_weight"),
    ],
)
def test_row_arguments_are_validated_with_a_test_set(role, values, message):
    with pytest.raises(ValueError, match=message):
        study(make_quick_selector(), X[:120], Y[:120], test=(X[120:], Y[120:]), **{role: values})


def test_numeric_column_labels_are_aligned():
    table = X.set_axis([900, 902, 904, 906], axis=1)
    reordered = table[table.columns[::-1]]
    result = study(
        make_quick_selector(Ridge()), table[:120], X.x0[:120], test=(reordered[120:], X.x0[120:])
    )
    assert result.test["fe"] < 1
    for model in (result.model, fit_selector(Ridge(), table, X.x0)):
        assert np.array_equal(model.predict(reordered), model.predict(table))


@pytest.mark.parametrize(
    "first_step", [FunctionTransformer(lambda X: X.mean(axis=2)), StandardScaler()]
)
def test_3d_input_is_flattened_only_for_an_estimator_that_needs_it(first_step):
    epochs = np.random.default_rng(0).normal(size=(160, 4, 6))
    epochs[:, 0] += 2 * Y[:, None]
    selector = fit_selector(make_pipeline(first_step, LogisticRegression()), epochs)
    assert selector.result_.indices == [0] and selector.score(epochs, Y) > 0.9


@pytest.mark.parametrize("run", [lambda selector: selector.fit(X, Y), lambda s: study(s, X, Y)])
def test_only_the_final_fit_warns(run):
    with pytest.warns(ConvergenceWarning) as records:
        run(make_quick_selector(LogisticRegression(max_iter=1)))
    assert len(records) == 1


def test_baselines_receive_unscreened_columns(monkeypatch):
    monkeypatch.setattr("gafs.evaluation.design_matrix.MIN_COLUMN_LIMIT", 10)
    monkeypatch.setattr("gafs.evaluation.design_matrix.MAX_COLUMNS", 10)
    wide = make_noise(200, 40)
    wide = pd.concat(
        [wide, wide.assign(x7=-wide.x7) + make_noise(200, 40, seed=1) * (wide.columns != "x7")]
    )
    table = compare(
        make_quick_selector(GaussianNB(), max_features=1, generations=0),
        wide,
        wide.x7.abs() > 0.7,
        cv=2,
    )
    assert table.set_index("method").fe[["mutual information", "tree importance"]].max() < 20


def mark_worker(directory):
    Path(directory, f"worker-{os.getpid()}").touch()


def test_user_joblib_initializer_runs(tmp_path):
    def compute_error(mask):
        return 10 * (1 - (tmp_path / f"worker-{os.getpid()}").exists())

    with parallel_config("loky", initializer=mark_worker, initargs=(tmp_path,)):
        assert evolve(compute_error, 3, generations=0, n_jobs=2).fe == 0


def test_user_joblib_max_nbytes_applies():
    assert get_joblib_settings(2)["max_nbytes"] == "100K"
    with parallel_config(max_nbytes=None):
        assert "max_nbytes" not in get_joblib_settings(2)


def test_pytorch_has_one_thread_during_a_search():
    import torch

    torch.set_num_threads(2)

    def count_mkl_threads(mask):
        counts = re.findall(
            r"(?:mkl|omp)_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info()
        )
        return max(map(int, counts))

    assert evolve(count_mkl_threads, 2).fe == 1 and torch.get_num_threads() == 2


def test_deterministic_mode_preserves_cudnn_settings(monkeypatch):
    import torch

    from gafs.models.neural import torch_network

    monkeypatch.setattr(torch_network, "_get_device", lambda: "cuda")
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    with torch_network.use_deterministic_cuda():
        assert torch.backends.cudnn.deterministic and not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cudnn.deterministic


def test_dask_keeps_replicas_during_a_search():
    from distributed import Client

    local = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    states = []
    with Client(n_workers=2, **local) as client, parallel_config(backend="dask"):
        evolve(np.sum, 3, generations=0, callbacks=lambda _: states.append(client.amm.running()))
        assert states == [False] and client.amm.running()
