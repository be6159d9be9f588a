"""Problems and estimators that several tests share."""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

from gafs import GeneticSelector

ROOT = Path(__file__).parent.parent
SUBPROCESS_ENV = os.environ | {"PYTHONPATH": str(ROOT)}


def make_planted_problem(n_rows=200, n_features=12, informative=(2, 5, 7), seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return X, (X[:, list(informative)].sum(axis=1) > 0).astype(int)


def make_low_rank_problem():
    """Return 210 noisy mixtures of 16 factors, of which 8 determine the class."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(1_000, 16))
    X = factors @ rng.normal(size=(16, 210)) + rng.normal(size=(1_000, 210))
    return X, factors[:, :8].argmax(axis=1)


def make_noise(n_rows, n_features, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return pd.DataFrame(values.round(4)).add_prefix("x")


class Centroids(ClassifierMixin, BaseEstimator):
    """A nearest-centroid classifier, which is fast to fit."""

    def __init__(self, pause=0.0):
        self.pause = pause

    def fit(self, X, y, sample_weight=None):
        time.sleep(self.pause)
        X, self.classes_ = np.asarray(X, dtype=float), np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        distances = ((np.asarray(X, dtype=float)[:, None] - self.means_) ** 2).sum(axis=2)
        return self.classes_[distances.argmin(axis=1)]


def make_slow_centroids():
    return Centroids(pause=0.01)


def make_quick_selector(estimator=None, **settings):
    small = {"pressure": 0.3, "population_size": 6, "generations": 2, "random_state": 0}
    return GeneticSelector(Centroids() if estimator is None else estimator, **small | settings)


def strip_timing(result):
    """Return a result's fields without `seconds`, which differs between equal runs."""
    content = result if isinstance(result, dict) else json.loads(result.to_json())
    stages = [stage | {"seconds": None} for stage in content["stages"]]
    return content | {"seconds": None, "stages": stages}


def import_optional(name):
    """Import CatBoost or scikit-survival. Skip the test only where they cannot be installed."""
    if sys.version_info >= (3, 15):
        return pytest.importorskip(name, reason=f"{name} has no build for Python 3.15")
    return import_module(name)
