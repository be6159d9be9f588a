"""Peer library configurations. Each runs in a single-threaded subprocess, under any Python."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor

PACKAGES = {
    "rfe": "scikit-learn",
    "sfs": "scikit-learn",
    "lassonet": "lassonet",
    "genetic-opt": "sklearn-genetic-opt",
}


MODULES = {"lassonet": "lassonet", "genetic-opt": "sklearn_genetic"}  # optional installs


def make_splitter(regression):
    return (KFold if regression else StratifiedKFold)(3, shuffle=True, random_state=0)


def select_with_rfe(X, y, *, size, regression, **_):
    """Run RFE with steps of about 10% of the remaining features, down to single features."""
    penalty = {"alpha": 10} if hasattr(LogisticRegression(), "alpha") else {"C": 0.1}
    model = Ridge() if regression else LogisticRegression(**penalty)
    selected = np.arange(X.shape[1])
    while len(selected) > size:
        target = max(size, len(selected) // 2)
        step = max(1, target // 10)
        selected = selected[
            RFE(model, n_features_to_select=target, step=step).fit(X[:, selected], y).support_
        ]
    return {"indices": selected}


def select_with_sfs(X, y, *, size, regression, **_):
    model = Ridge() if regression else RidgeClassifier()
    selector = SequentialFeatureSelector(
        model, n_features_to_select=size, cv=make_splitter(regression)
    )
    return {"indices": selector.fit(X, y).get_support(indices=True)}


def select_with_lassonet(X, y, *, size, regression, seed, timeout, **_):
    """Select the features that stay longest on LassoNet's regularisation path.

    On wide data the default path (2% steps) does not finish within `timeout`, so use 10% steps and
    a higher learning rate, the best of five configurations tried. Then take the largest skip
    weights at the last step that has `size` features, or at the timeout.
    """
    from lassonet import LassoNetClassifier, LassoNetRegressor
    from torch.optim import SGD, Adam

    is_wide, skip_norms, deadline = X.shape[1] > 500, [], time.perf_counter() + timeout

    def record_step(fitted, history):
        if history[-1].selected.sum() < size:
            raise StopIteration
        skip_norms.append(fitted.model.skip.weight.detach().norm(dim=0))
        if time.perf_counter() > deadline:
            raise StopIteration

    optimisers = partial(Adam, lr=1e-3), partial(SGD, lr=0.02, momentum=0.9)
    model = (LassoNetRegressor if regression else LassoNetClassifier)(
        hidden_dims=(32,) if len(X) < 100 else (100,),
        verbose=0,
        random_state=seed,
        torch_seed=seed,
        **{"path_multiplier": 1.1, "n_iters": (300, 30), "optim": optimisers} if is_wide else {},
    )
    target = y if regression else np.unique(y, return_inverse=True)[1]
    with suppress(StopIteration):
        model.path(X, target, callback=record_step if is_wide else None)
    scores = skip_norms[-1] if is_wide else model.feature_importances_
    indices = np.argsort(-scores.numpy(), kind="stable")[:size]
    return {"indices": indices, "capped": time.perf_counter() > deadline}


def select_with_genetic_opt(X, y, *, size, regression, seed, timeout, pressure=0.0, **_):
    """Run sklearn-genetic-opt with gafs's objective as the scorer and an MLP sized to `X`."""
    from sklearn_genetic import GAFeatureSelectionCV
    from sklearn_genetic.callbacks import TimerStopping

    def compute_negative_fitness(model, selected, y_true):
        fs = 100 * (selected.shape[1] - 1) / (X.shape[1] - 1)
        return -(pressure * fs + (1 - pressure) * 100 * (1 - model.score(selected, y_true)))

    network = MLPRegressor if regression else MLPClassifier
    if len(X) < 4000:
        model = network(hidden_layer_sizes=(32,), solver="lbfgs", alpha=3, max_iter=30)
        cv = make_splitter(regression)
    else:
        model = network(hidden_layer_sizes=(100,), max_iter=20)
        cv = ShuffleSplit(1, test_size=0.2, random_state=seed)
    selector = GAFeatureSelectionCV(
        model.set_params(random_state=seed), cv=cv, scoring=compute_negative_fitness,
        generations=10_000, max_features=size, verbose=False, random_state=seed, refit=False,
    )  # fmt: skip
    selector.fit(X, y, callbacks=[TimerStopping(timeout)])
    return {"indices": np.flatnonzero(selector.support_), "capped": True}


class ClassMeans(ClassifierMixin, BaseEstimator):
    """A nearest centroid classifier without input validation, so that fit time is negligible."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        members = self.classes_[:, None] == y
        self.means_ = members @ X / members.sum(axis=1, keepdims=True)
        return self

    def predict(self, X):
        return self.classes_[((self.means_**2).sum(axis=1) - 2 * X @ self.means_.T).argmin(axis=1)]


CHEAP_MODELS = {"class means": ClassMeans, "naive Bayes": GaussianNB}


def count_genetic_opt_evaluations(X, y, *, model, seed, **_):
    """Run sklearn-genetic-opt's defaults on a cheap `model`, and count the evaluated masks."""
    from sklearn_genetic import GAFeatureSelectionCV

    fits = []

    def compute_accuracy(fitted, selected, y_true):
        fits.append(1)
        return np.mean(fitted.predict(selected) == y_true)

    selector = GAFeatureSelectionCV(
        CHEAP_MODELS[model](),
        cv=KFold(3),
        scoring=compute_accuracy,
        generations=15,
        verbose=False,
        random_state=seed,
    )
    return {"indices": np.flatnonzero(selector.fit(X, y).support_), "masks": len(fits) // 3}


SELECTORS = {
    "rfe": select_with_rfe,
    "sfs": select_with_sfs,
    "lassonet": select_with_lassonet,
    "genetic-opt": select_with_genetic_opt,
    "genetic-opt-engine": count_genetic_opt_evaluations,
}


def run_peer(name, X, y, *, python=sys.executable, **settings):
    """Return peer `name`'s indices and seconds. The indices are None after a hard timeout."""
    thread_limits = dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
    )
    # These two enforce the timeout themselves and return their best subset so far.
    timeout = None if name in ("genetic-opt", "lassonet") else settings["timeout"]
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory) / "rows.npz"
        np.savez(data_path, X=X, y=(y - y.mean()) / y.std() if settings["regression"] else y)
        try:
            output = subprocess.check_output(
                [python, __file__, name, data_path, json.dumps(settings)],
                env=os.environ | thread_limits, timeout=timeout,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            return {"indices": None, "seconds": float(timeout), "capped": True}
    return json.loads(output.splitlines()[-1])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, data_path, settings = sys.argv[1:]
    select = SELECTORS[name]
    arrays, start = np.load(data_path), time.perf_counter()
    outcome = {"capped": False} | select(arrays["X"], arrays["y"], **json.loads(settings))
    outcome["seconds"] = time.perf_counter() - start
    outcome["indices"] = sorted(map(int, outcome["indices"]))
    print(json.dumps(outcome | {"version": version(PACKAGES[name.removesuffix("-engine")])}))
