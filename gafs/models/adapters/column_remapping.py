"""Remapping of estimator parameters that refer to columns, by name or index, to a mask."""

from ast import literal_eval
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline

from gafs.exceptions import InvalidInputError
from gafs.models.adapters.boosters import clone_estimator, is_estimator, map_subestimators
from gafs.utils.frames import get_column_names

COLUMN_LIST_PARAMS = {
    *("categorical", "categorical_features", "categorical_feature", "categorical_column"),
    *("cat_feature", "cat_column", "cat_features", "text_features", "embedding_features"),
    "ignored_features",
}
NESTED_LIST_PARAMS = {"interaction_cst", "interaction_constraints"}
PER_COLUMN_PARAMS = {
    *("monotonic_cst", "monotone_constraints", "feature_types", "feature_weights"),
    *("feature_name", "categories"),
}
COLUMN_PARAMS = COLUMN_LIST_PARAMS | NESTED_LIST_PARAMS | PER_COLUMN_PARAMS
VALIDATION_FEATURES = ("eval_X", "X_val")  # fit parameters that hold a validation set
UNMAPPED_SUBESTIMATORS = ("final_estimator", "transformer")


class NoInputColumnsError(InvalidInputError):
    """The estimator would drop every selected column."""


@dataclass(frozen=True)
class ColumnMapping:
    """The input columns of an estimator before masking, and which of them are selected."""

    names: list[str]
    is_selected: np.ndarray
    # After a step that adds or mixes columns: the number of leading columns with known indices.
    traceable_count: int | None = None
    X: Any = None  # the argument of callable column selectors

    @classmethod
    def from_support(cls, X: Any, support: np.ndarray) -> ColumnMapping:
        return cls(get_column_names(X) or [], support, X=X)

    def resolve_indices(self, spec: Any) -> np.ndarray:
        if isinstance(spec, slice):
            start, stop = (
                self.resolve_indices(end)[0] + shift if isinstance(end, str) else end
                for end, shift in [(spec.start, 0), (spec.stop, 1)]
            )
            return np.arange(len(self.is_selected))[start : stop : spec.step]
        keys: Any = [spec] if np.isscalar(spec) else list(spec)
        if keys and isinstance(keys[0], bool | np.bool_):
            keys = np.flatnonzero(keys).tolist()
        indices = {name: index for index, name in enumerate(self.names)}
        count, cause = self.traceable_count, "gafs cannot trace to a column of X"
        if count is None:
            count, cause = len(self.is_selected), "X lacks"
        for key in keys:
            if key not in indices if isinstance(key, str) else key >= count:
                raise InvalidInputError(f"the estimator names the column {key!r}, which {cause}")
        return np.array([indices.get(key, key) for key in keys], dtype=int)

    def remap_spec(self, spec: Any) -> Any:
        """Return the selected columns of the list, slice or mask `spec`. Names remain names."""
        indices = self.resolve_indices(spec)
        indices = indices[self.is_selected[indices]]
        first = 0 if isinstance(spec, slice) else spec if np.isscalar(spec) else next(iter(spec), 0)
        if isinstance(first, str):
            keys = [self.names[index] for index in indices]
        else:
            keys = (np.cumsum(self.is_selected) - 1)[indices].tolist()
        if np.isscalar(spec) and keys:
            return keys[0]
        return tuple(keys) if isinstance(spec, tuple) else keys

    def remap_param(self, name: str, value: Any) -> Any:
        if name in COLUMN_PARAMS and isinstance(value, str):
            value = _parse_list(value)
        if name not in COLUMN_PARAMS or value is None or isinstance(value, str) or callable(value):
            return value
        if name in COLUMN_LIST_PARAMS:
            return self.remap_spec([value] if np.isscalar(value) else value)
        if name in NESTED_LIST_PARAMS:
            return [group for spec in value if (group := self.remap_spec(list(spec)))] or None
        if isinstance(value, dict):
            kept = [key for key in value if self.is_selected[self.resolve_indices(key)[0]]]
            return {self.remap_spec(key): value[key] for key in kept} or None
        kept = list(compress(value, self.is_selected[self.resolve_indices(range(len(value)))]))
        return tuple(kept) if isinstance(value, tuple) else kept

    def take_columns(self, indices: np.ndarray) -> ColumnMapping:
        names = self.names and [self.names[index] for index in indices]
        return ColumnMapping(names, self.is_selected[indices])


def has_column_params(model: Any) -> bool:
    """Return whether `model` has a parameter that refers to columns."""
    return any(
        isinstance(value, ColumnTransformer)
        or (name.rpartition("__")[2] in COLUMN_PARAMS and value is not None)
        for name, value in model.get_params().items()
    )


def find_text_columns(model: Any, names: list[str]) -> list[str]:
    """Return the columns that `model` reads as free text, which must not be treated as ids."""
    specs: list[Any] = []
    for name, value in [("", model), *model.get_params().items()] if is_estimator(model) else ():
        if isinstance(value, ColumnTransformer):  # a vectorizer takes one column, and not a list
            used = (spec for _, step, spec in value.transformers if step != "drop")
            specs += filter(np.isscalar, used)
        elif name.rpartition("__")[2] == "text_features":
            specs += value or ()
    return [spec if isinstance(spec, str) else names[spec] for spec in specs]


def subset_fit_param(
    name: str, value: Any, columns: ColumnMapping, subset: Callable[[Any], Any]
) -> Any:
    """Return fit parameter `value` for `columns`. `subset` selects them from validation rows."""
    name = name.rpartition("__")[2]
    if name == "eval_set":
        return [(subset(X), y) for X, y in ([value] if isinstance(value, tuple) else value)]
    if name in VALIDATION_FEATURES:
        return tuple(map(subset, value)) if isinstance(value, tuple) else subset(value)
    return columns.remap_param(name, value)


def subset_estimator_params(model: Any, columns: ColumnMapping) -> Any:
    """Return a copy of `model` with its parameters remapped to the selected `columns`."""
    return _remap_estimator(model, columns)[0]


def _remap_estimator(model: Any, columns: ColumnMapping) -> tuple[Any, ColumnMapping]:
    """Return the remapped `model`, and the mapping of its output columns."""
    if model is None or isinstance(model, str | FrozenEstimator):
        return model, columns
    if isinstance(model, Pipeline):
        steps = []
        for name, step in model.steps:
            step, columns = _remap_estimator(step, columns)
            steps.append((name, step))
        return clone_estimator(model, steps=steps), columns
    if isinstance(model, ColumnTransformer):
        return _remap_branches(model, columns)

    def remap_child(name: str, child: Any) -> Any:
        return child if name in UNMAPPED_SUBESTIMATORS else subset_estimator_params(child, columns)

    model = map_subestimators(model, remap_child)
    params = model.get_params(deep=False)
    if names := COLUMN_PARAMS.intersection(params):
        model = clone_estimator(model, **{n: columns.remap_param(n, params[n]) for n in names})
    is_one_to_one = isinstance(model, OneToOneFeatureMixin | SimpleImputer | KNNImputer)
    traceable_count = columns.traceable_count if is_one_to_one else 0
    return model, replace(columns, X=None, traceable_count=traceable_count)


def _remap_branches(model: ColumnTransformer, columns: ColumnMapping) -> tuple[Any, ColumnMapping]:
    branches, outputs, unused = [], [], np.ones(len(columns.is_selected), dtype=bool)
    for name, step, spec in model.transformers:
        if callable(spec) and columns.X is None:  # the selector is evaluated at fit time
            output = replace(columns, traceable_count=0)
        else:
            spec = spec(columns.X) if callable(spec) else spec
            unused[indices := columns.resolve_indices(spec)] = False
            step, output = _remap_estimator(step, columns.take_columns(indices))
            spec = columns.remap_spec(spec)
        branches.append((name, step, spec))
        outputs += [(name, output)] * (step != "drop")
    has_input = any(step != "drop" and spec not in ([], ()) for _, step, spec in branches)
    if model.remainder != "drop":
        remainder = columns.take_columns(np.flatnonzero(unused))
        outputs.append(("remainder", _remap_estimator(model.remainder, remainder)[1]))
        has_input |= bool(remainder.is_selected.any()) or columns.traceable_count is not None
    if not has_input and columns.is_selected.any():
        raise NoInputColumnsError
    has_prefix = model.verbose_feature_names_out is True
    return clone_estimator(model, transformers=branches), _concatenate(outputs, has_prefix)


def _concatenate(outputs: list[tuple[str, ColumnMapping]], has_prefix: bool) -> ColumnMapping:
    names: list[str] = []
    is_selected: list[bool] = []
    traceable_count = None
    for branch, columns in outputs:
        if traceable_count is None and columns.traceable_count is not None:
            traceable_count = len(is_selected) + columns.traceable_count
        prefix = f"{branch}__" if has_prefix else ""
        names += [prefix + name for name in columns.names or [""] * len(columns.is_selected)]
        is_selected += columns.is_selected.tolist()
    return ColumnMapping(names, np.array(is_selected, dtype=bool), traceable_count)


def _parse_list(text: str) -> Any:
    """Parse a booster's string-encoded list, such as "(1,0,-1)" or "name:a,b", if `text` is one."""
    if text.startswith("name:"):
        return text.removeprefix("name:").split(",")
    if ":" in text:  # CatBoost's format, as in "0:1,dose:-1"
        pairs = (item.strip().rpartition(":") for item in text.split(","))
        return {int(key) if key.isdecimal() else key: int(value) for key, _, value in pairs}
    if text.startswith(("(", "[")):
        return literal_eval(text)
    return literal_eval(f"[{text}]") if text.lstrip("-")[:1].isdigit() else text
