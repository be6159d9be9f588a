"""Peer selectors for the tabular suite. Each uses one core and its native category format."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import binom
from sklearn.feature_selection import RFECV
from sklearn.model_selection import KFold, train_test_split


def make_lightgbm(table, seed, **settings):
    model_class = LGBMRegressor if table.regression else LGBMClassifier
    return model_class(importance_type="gain", n_jobs=1, verbose=-1, random_state=seed, **settings)


def select_with_catboost(table, size, seed):
    """Run `select_features` by SHAP values: 5 steps, 150 trees, learning rate 0.12."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text_columns = table.x_train.select_dtypes(exclude="number").columns.tolist()
    X = table.x_train.assign(**{n: table.x_train[n].astype(object).map(str) for n in text_columns})
    x_fit, x_valid, y_fit, y_valid = train_test_split(X, table.y_train, random_state=seed)
    model = (CatBoostRegressor if table.regression else CatBoostClassifier)(
        iterations=150, learning_rate=0.12, cat_features=text_columns, random_seed=seed,
        thread_count=1, allow_writing_files=False,
    )  # fmt: skip
    summary = model.select_features(
        x_fit, y_fit, eval_set=(x_valid, y_valid), features_for_select=range(X.shape[1]),
        num_features_to_select=size, steps=5, algorithm="RecursiveByShapValues",
        train_final_model=False, logging_level="Silent",
    )  # fmt: skip
    return summary["selected_features"]


def select_by_gain(table, size, seed):
    gains = make_lightgbm(table, seed).fit(table.x_train, table.y_train).feature_importances_
    return np.argsort(-gains)[:size]


def select_by_elimination(table, size, seed):
    """Recursively eliminate the seventh of the features with the lowest gain."""
    active = np.arange(table.x_train.shape[1])
    while len(active) > size:
        model = make_lightgbm(table, seed).fit(table.x_train.iloc[:, active], table.y_train)
        active = active[np.argsort(-model.feature_importances_)[: max(size, len(active) * 6 // 7)]]
    return active


def select_with_rfecv(table, size, seed):
    X = table.x_train.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    scoring = "r2" if table.regression else "neg_log_loss"
    folds = KFold(3, shuffle=True, random_state=seed)
    selector = RFECV(make_lightgbm(table, seed), step=0.1, cv=folds, scoring=scoring)
    return selector.fit(X, table.y_train).get_support(indices=True)


def select_with_boruta(table, size, seed, max_iterations=25):
    """Run Boruta (Kursa and Rudnicki) with 50 trees of depth 6.

    A feature is rejected when the best shadow feature beats it in significantly more than half of
    the rounds.
    """
    rng, active = np.random.default_rng(seed), np.arange(table.x_train.shape[1])
    hits = np.zeros(len(active))
    for iteration in range(1, max_iterations + 1):
        X = table.x_train.iloc[:, active].reset_index(drop=True)
        shadows = X.sample(frac=1, random_state=rng, ignore_index=True).add_prefix("shadow_")
        model = make_lightgbm(table, seed + iteration, n_estimators=50, max_depth=6)
        gains = model.fit(pd.concat([X, shadows], axis=1), table.y_train).feature_importances_
        hits[active] += gains[: len(active)] > gains[len(active) :].max()
        active = active[binom.cdf(hits[active], iteration, 0.5) > 0.05 / len(hits)]
    return active[hits[active] > max_iterations / 2]


PEERS = {
    "catboost": select_with_catboost,
    "lightgbm gain": select_by_gain,
    "lightgbm elimination": select_by_elimination,
    "rfecv": select_with_rfecv,
    "boruta": select_with_boruta,
}
