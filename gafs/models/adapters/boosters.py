"""Adapters that make LightGBM, XGBoost and CatBoost follow scikit-learn's conventions."""

import inspect
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone, get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from gafs.exceptions import InvalidInputError
from gafs.models.preprocessing.category_codes import CategoryCodeEncoder, is_categorical
from gafs.models.tabular.base import TabularClassifier
from gafs.utils.frames import align_columns, get_column_names, is_frame, take_submatrix, to_pandas

SINGLE_THREAD_PARAMS = {
    "lightgbm": {"n_jobs": 1},
    "xgboost": {"n_jobs": 1},
    "catboost": {"thread_count": 1},
}
SILENT_PARAMS: dict[str, dict[str, Any]] = {
    "lightgbm": {"verbose": -1},
    "xgboost": {"verbosity": 0},
    "catboost": {"verbose": 0},
}
THREAD_ALIASES = {"num_threads", "num_thread", "nthread", "nthreads"}
VERBOSITY_ALIASES = {"verbose", "verbosity", "silent", "logging_level"}
# Matches the names of fit parameters that hold a validation set.
VALIDATION_PARAM = re.compile(r"(^|_)(eval|val|valid|validation)(_|$)")


def get_booster_library(model: Any) -> str | None:
    return _get_class_library(model.__class__)


@lru_cache
def _get_class_library(cls: type) -> str | None:
    roots = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next((root for root in roots if root in SINGLE_THREAD_PARAMS), None)


def get_final_step(model: Any) -> Any:
    return get_final_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def map_subestimators(model: Any, transform: Callable[[str, Any], Any]) -> Any:
    """Return a copy of `model` with `transform(name, estimator)` applied to each subestimator."""
    if isinstance(model, FrozenEstimator):
        return model
    model = copy(model)
    for name, value in model.get_params(deep=False).items():
        if is_estimator(value) or (type(value) is list and name in vars(model)):
            setattr(model, name, _map_estimators(name, value, transform))
    return model


def _map_estimators(name: str, value: Any, transform: Callable[[str, Any], Any]) -> Any:
    # A recursive closure would be a reference cycle that keeps a worker's memory map open.
    if type(value) in (list, tuple):
        return type(value)(_map_estimators(name, item, transform) for item in value)
    return transform(name, value) if is_estimator(value) else value


def configure_boosters(model: Any) -> Any:
    """Return an unfitted copy of `model` with single-threaded, silent and clonable boosters."""
    if not (library := get_booster_library(model)):
        return clone_estimator(map_subestimators(model, lambda _, child: configure_boosters(child)))
    params = model.get_params(deep=False)
    changes = dict.fromkeys(THREAD_ALIASES.intersection(params), 1) | SINGLE_THREAD_PARAMS[library]
    if all(params.get(name) is None for name in VERBOSITY_ALIASES):
        changes |= SILENT_PARAMS[library]
    if library == "catboost":
        changes["allow_writing_files"] = params.get("allow_writing_files", False)
        # `sklearn.clone` accepts CatBoost's feature lists only as tuples.
        changes |= {k: tuple(v) for k, v in params.items() if type(v) is list and "features" in k}
    return clone_estimator(model, **changes)


def clone_estimator(model: Any, **changes: Any) -> Any:
    """Return `sklearn.clone(model)` with `changes`, also for CatBoost, which `clone` rejects."""
    if get_booster_library(model) == "catboost":
        return type(model)(**model.get_params() | changes)
    has_catboost = "catboost" in sys.modules  # avoids `get_params` in the common case
    if has_catboost and "catboost" in map(get_booster_library, model.get_params().values()):
        # `clone` skips frozen subestimators, and preserves `set_output` and metadata requests.
        model = clone(map_subestimators(model, lambda _, child: FrozenEstimator(child)))
        model = map_subestimators(model, lambda _, frozen: clone_estimator(frozen.estimator))
    else:
        model = clone(model)
    if changes:
        model.set_params(**changes)
    return model


def splitter_uses_groups(splitter: Any) -> bool:
    """Return whether `splitter.split` consumes groups. Other splitters warn if given them."""
    if not hasattr(splitter, "get_metadata_routing"):
        return hasattr(splitter, "split")
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def find_groups_argument(model: Any) -> str | None:
    """Return the name under which `fit` takes groups, if an inner cross-validation needs them."""
    steps = model.steps if isinstance(model, Pipeline) else []
    for step_name, step in steps:
        if name := find_groups_argument(step):
            return name if get_config()["enable_metadata_routing"] else f"{step_name}__{name}"
    splitter = getattr(model, "cv", None)
    is_group_splitter = hasattr(splitter, "get_metadata_routing") and splitter_uses_groups(splitter)
    return "groups" if is_group_splitter else None


def is_per_sample_param(name: str, value: Any, row_count: int) -> bool:
    """Return whether fit parameter `value` has one entry for each of `row_count` training rows."""
    if VALIDATION_PARAM.search(name.rpartition("__")[2]):
        return False
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (row_count,)


def take_param_rows(value: Any, row_indices: np.ndarray) -> Any:
    is_matrix = is_frame(value) or sparse.issparse(value)
    return take_submatrix(value if is_matrix else np.asarray(value), row_indices)


def get_weight_argument(model: Any) -> str:
    """Return the name of the sample weight parameter of `model.fit`."""
    if isinstance(model, Pipeline):
        name, final_step = model.steps[-1]
        routed = get_config()["enable_metadata_routing"]
        return "sample_weight" if routed else f"{name}__{get_weight_argument(final_step)}"
    for parameter in inspect.signature(model.fit).parameters.values():
        if parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD:
            return "sample_weight"
    raise InvalidInputError(f"sample_weight was given, but {type(model).__name__} cannot take it")


def fit_model(model: Any, X: Any, y: np.ndarray, weights: Any, fit_params: dict[str, Any]) -> Any:
    """Fit `model` and return it, in a `BoosterAdapter` if its library would reject `X` or `y`."""
    if weights is not None:
        fit_params = fit_params | {get_weight_argument(model): weights}
    if get_booster_library(get_final_step(model)) == "xgboost":  # XGBoost logs every round
        names = [name for name in fit_params if name.rpartition("__")[2] == "eval_set"]
        fit_params = {name.replace("eval_set", "verbose"): False for name in names} | fit_params
    fit_params = dict(fit_params)
    with _precompute_group_splits(model, X, y, fit_params):
        if _should_encode_labels(model, y) or _should_encode_columns(model, X):
            model = BoosterAdapter(model)
        model.fit(X, y, **fit_params)
    return model


@contextmanager
def _precompute_group_splits(model: Any, X: Any, y: Any, params: dict[str, Any]) -> Iterator[None]:
    """Temporarily replace an inner group splitter by its splits, and pop the groups from `params`.

    Without metadata routing, estimators such as LogisticRegressionCV pass no groups to their `cv`.
    """
    name = find_groups_argument(model) or ""
    owner = model.get_params().get(name.removesuffix("__groups"), model) if name in params else None
    # A custom `fit` receives the groups instead, as does any `fit` under metadata routing.
    is_routed = get_config()["enable_metadata_routing"]
    if owner is None or is_routed or not owner.fit.__module__.startswith("sklearn."):
        yield
        return
    splitter = owner.cv
    owner.cv = list(splitter.split(X, y, params.pop(name)))
    try:
        yield
    finally:
        owner.cv = splitter


def get_predictions(model: Any, X: Any, methods: Collection[str]) -> dict[str, Any]:
    """Return the output of each of `methods` that `model` has, in one pass if it is built in."""
    is_builtin = getattr(type(model), "predict", None) is TabularClassifier.predict
    if is_builtin and "predict_proba" in methods:
        probabilities = model.predict_proba(X)
        labels = model.predict_from_probabilities(probabilities)
        return {"predict": labels, "predict_proba": probabilities}
    return {method: call_method(model, method, X) for method in methods if hasattr(model, method)}


def call_method(model: Any, method: str, X: Any) -> Any:
    """Call `model.method(X)`. For CatBoost, use one thread and flatten a column of labels."""
    if get_booster_library(model) != "catboost" or method == "decision_function":
        return getattr(model, method)(X)
    output = getattr(model, method)(X, **SINGLE_THREAD_PARAMS["catboost"])
    return output.ravel() if method == "predict" and output.shape[1:] == (1,) else output


def _should_encode_labels(model: Any, y: np.ndarray) -> bool:
    step = get_final_step(model)
    libraries = map(get_booster_library, [step, *step.get_params().values()])
    if y.ndim > 1 or "xgboost" not in libraries or not is_classifier(step):
        return False
    return not np.array_equal(labels := np.unique(y), np.arange(len(labels)))


def _should_encode_columns(model: Any, X: Any) -> bool:
    if not (get_booster_library(model) and is_frame(X)):
        return False
    names = get_column_names(X) or []
    has_invalid_names = _make_safe_names(names) != names
    return has_invalid_names or any(map(is_categorical, to_pandas(X[:0]).dtypes))


def _make_safe_names(names: list[Any]) -> list[str]:
    """Return names that XGBoost and LightGBM accept. LightGBM reads a space as an underscore."""
    counts = Counter(str(name).replace(" ", "_") for name in names)
    safe_names = []
    for index, name in enumerate(map(str, names)):
        safe_name = name.translate(dict.fromkeys(b'[]<{}:,"', "_"))
        collides = " " in name and counts[name.replace(" ", "_")] > 1
        safe_names.append(f"{safe_name}_{index}" if collides or safe_name != name else name)
    return safe_names


class BoosterAdapter(MetaEstimatorMixin, BaseEstimator):
    """A booster with labels encoded from 0, text columns as categories, and valid column names.

    The fitted booster is `estimator_`, to which other fitted attributes are delegated.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: np.ndarray, **fit_params: Any) -> Self:
        model, self.names_ = clone_estimator(self.estimator), get_column_names(X)
        self.labels_ = np.unique(y) if _should_encode_labels(model, y) else None
        self.code_encoder_ = CategoryCodeEncoder() if _should_encode_columns(model, X) else None
        if self.code_encoder_:
            self.code_encoder_.fit_transform(X)
            self.ordered_categories_ = [
                (index, [*map(str, dtype.categories)])
                for index, dtype in enumerate(to_pandas(X[:0]).dtypes)
                if getattr(dtype, "ordered", False)
            ]
            model = self._declare_categories(model, fit_params)
        for name, value in fit_params.items():
            if name == "eval_X" and isinstance(value, tuple):
                fit_params[name] = tuple(map(self._encode_columns, value))
            elif name == "eval_X":
                fit_params[name] = self._encode_columns(value)
            elif name.rpartition("__")[2] == "eval_set":
                pairs = [value] if isinstance(value, tuple) else value
                fit_params[name] = [self._encode_rows(*pair) for pair in pairs]
        self.estimator_ = model.fit(*self._encode_rows(X, y), **fit_params)
        return self

    def predict(self, X: Any) -> np.ndarray:
        predicted = call_method(self.estimator_, "predict", self._encode_columns(X))
        return predicted if self.labels_ is None else self.labels_[predicted]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return call_method(self.estimator_, "predict_proba", self._encode_columns(X))

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_ if self.labels_ is None else self.labels_

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_") or "estimator_" not in vars(self):
            raise AttributeError(name)
        return getattr(self.estimator_, name)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _declare_categories(self, model: Any, fit_params: dict[str, Any]) -> Any:
        assert self.code_encoder_
        if get_booster_library(model) == "xgboost":
            return model.set_params(enable_categorical=True)
        if get_booster_library(model) != "catboost" or "cat_features" in fit_params:
            return model
        params, names = model.get_params(), self.names_ or []
        columns = list(params.get("cat_features", ()))
        declared = [*params.get("text_features", ()), *columns]
        indices = [names.index(key) if isinstance(key, str) else key for key in declared]
        columns += [index for index, _ in self.code_encoder_.categories_ if index not in indices]
        columns = [names[key] if names and not isinstance(key, str) else key for key in columns]
        return model.set_params(cat_features=tuple(columns))

    def _encode_rows(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        if self.labels_ is None:
            return self._encode_columns(X), y
        rows = np.flatnonzero(np.isin(y, self.labels_))
        codes = np.searchsorted(self.labels_, np.asarray(y)[rows])
        return self._encode_columns(take_submatrix(X, rows)), codes

    def _encode_columns(self, X: Any) -> Any:
        if self.code_encoder_ is None:
            return X
        X = pd.DataFrame(to_pandas(align_columns(X, self.names_))).copy(deep=False)
        ordered = dict(self.ordered_categories_)
        is_catboost = get_booster_library(self.estimator) == "catboost"
        for index, values in (dict(self.code_encoder_.categories_) | ordered).items():
            text = X.iloc[:, index].astype(object).map(str, na_action="ignore")
            if is_catboost:  # CatBoost rejects missing values in categorical columns
                X.isetitem(index, text.fillna("").astype(object))
            else:
                codes, levels = pd.Index(values).get_indexer(text), range(len(values) or 1)
                X.isetitem(index, pd.Categorical.from_codes(codes, levels, index in ordered))
        return X if is_catboost else X.set_axis(_make_safe_names(list(X.columns)), axis=1)
