"""The one path from Python's X and y to a Dataset, which `fit`, `study` and `assess` share."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gafs.config import SearchConfig
from gafs.constraints import find_column_indices
from gafs.data import Dataset
from gafs.data.dataset_rows import build_rows
from gafs.data.tabular import identifiers
from gafs.data.tabular.cell_parsing import MIN_DISTINCT_NUMBERS, find_decimal_marks
from gafs.data.tabular.ids import ID_NAME
from gafs.evaluation.samples.folds import is_time_series_splitter
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.samples.validation import check_features, check_targets
from gafs.evaluation.tasks import Task
from gafs.exceptions import InvalidInputError
from gafs.models.adapters import column_remapping
from gafs.models.adapters.boosters import configure_boosters, is_estimator
from gafs.search.checkpoint import resume_config
from gafs.search.problem import Problem, resolve_task_type
from gafs.utils import frames

COLUMN_LISTS = ("keep", "start", "include")
COLUMN_PARAMS = (*COLUMN_LISTS, "feature_groups", "feature_costs")
NUMERIC_CONTENT = ("floating", "integer", "mixed-integer-float", "boolean")


@dataclass(frozen=True)
class Inputs:
    """The data without its ids, and the parameters in terms of the remaining columns."""

    dataset: Dataset
    config: SearchConfig
    fit_params: dict[str, Any]

    def build_rows(self, task_type: type[Task]) -> ValidatedData:
        """Validate the rows. With no result to hold the notes, they become a warning."""
        rows, notes = build_rows(self.dataset, task_type, self.fit_params)
        if grouped_by := self.dataset.grouped_by:
            remedy = "`detect_groups=False` undoes that"
            notes.append(f"Rows that share {grouped_by} stay on one side of every split; {remedy}.")
        if notes := self.dataset.notes + [note for note in notes if "detect_groups" in note]:
            warnings.warn(" ".join(notes), stacklevel=4)
        return rows

    def build_problem(self, checkpoint: Path | None) -> Problem:
        """Return the search on all rows, with the seed of `checkpoint` if that file exists."""
        rows = self.build_rows(resolve_task_type(self.config, self.dataset.y))
        return Problem.from_config(resume_config(self.config, checkpoint), rows, self.dataset.names)


def ingest_data(
    config: SearchConfig,
    X: Any,
    y: Any,
    fit_params: dict[str, Any],
    test: Any = None,
    splitters: Sequence[Any] = (),
    detect: identifiers.Detector = identifiers.find_identifiers,
) -> Inputs:
    """Exclude the ids of X, detect its groups, and adapt `config` and `fit_params` to that.

    `fit_params` may include `sample_weight`, `groups` and `times`. If one of `splitters` is a
    time-series splitter, the order of the rows becomes their times.
    """
    fit_params = dict(fit_params)
    roles = {name: fit_params.pop(name, None) for name in ("sample_weight", "groups", "times")}
    if not isinstance(X, Dataset):
        frames.check_same_order(X := check_features(X), y=y, **roles)
        dataset = _build_dataset(X, check_targets(y, X.shape[0]), **roles)
    elif any(value is not None for value in (y, test, *roles.values())):
        raise InvalidInputError(f"X is a Dataset, which has its own y, test, {', '.join(roles)}")
    elif config.include is not None or (X.grouped_by and not config.detect_groups):
        raise InvalidInputError("X is a Dataset, so pass include and no_groups to its Reading")
    else:
        dataset = X
    dataset = replace(dataset, detect_groups=dataset.detect_groups and config.detect_groups)
    arguments, names = (dataset.X, dataset.y, dataset.groups), dataset.names
    if dataset.times is None and any(is_time_series_splitter(cv, *arguments) for cv in splitters):
        dataset.times = np.arange(dataset.X.shape[0])
    used = [name for name, value in config.get_values(*COLUMN_PARAMS).items() if value is not None]
    if used and dataset.column_labels not in (None, list(range(len(names)))):
        raise InvalidInputError(
            f"{used[0]} is ambiguous, since the columns' labels are numbers that differ from "
            "their positions; use X.rename(columns=str)"
        )
    named = _resolve_column_names(config, names)
    if isinstance(X, Dataset):
        return Inputs(dataset, named, fit_params)

    lists = [*named.get_values(*COLUMN_LISTS).values(), *(named.feature_groups or ())]
    protected = {name for columns in lists if isinstance(columns, list) for name in columns}
    protected.update(column_remapping.find_text_columns(config.estimator, names))
    if frames.is_frame(X):
        _check_numbers_are_not_text(frames.to_pandas(X), protected)
    source = identifiers.ColumnSource(dataset, protected, _get_index_levels(X))
    dataset = identifiers.exclude_identifiers(source, detect)
    dataset.test = None if test is None else _build_test_dataset(dataset, test)
    if dataset.feature_indices is None:
        return Inputs(dataset, config, fit_params)
    return _subset_params(dataset, named, fit_params, X)


def _build_dataset(X: Any, y: Any, sample_weight: Any, groups: Any, times: Any) -> Dataset:
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if isinstance(y, pd.DataFrame) and y.shape[1] > 1:
        targets = [*map(str, y.columns)]
    else:
        targets = [*map(str, filter(None, [fields[-1] if fields else getattr(y, "name", None)]))]
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    dataset = Dataset(X, y, next(iter(targets), None), targets=targets, event=fields and fields[0])
    dataset.columns = frames.get_column_names(X)
    dataset.column_labels = frames.get_numeric_labels(X)
    return replace(dataset, weights=sample_weight, groups=groups, times=times)


def _build_test_dataset(dataset: Dataset, test: Any) -> Dataset:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise InvalidInputError(f"test must be a pair (X, y), not {type(test).__name__}")
    X = frames.align_numeric_labels(check_features(test[0]), dataset.column_labels)
    frames.check_same_order(X, y=(y := frames.to_pandas(test[1])))
    table = frames.to_pandas(X) if frames.get_column_names(X) else pd.DataFrame()
    if table.empty and dataset.feature_indices and X.shape[1] == len(dataset.input_columns):
        table = pd.DataFrame(X).set_axis(dataset.input_columns, axis=1)
        X = frames.take_submatrix(X, None, dataset.feature_indices)
    sources = [_get_index_levels(X), table]
    ids = {name: frame[name].array for frame in sources for name in dataset.ids if name in frame}
    y = y if isinstance(dataset.y, pd.DataFrame) else np.asarray(y)
    return Dataset(X, y, subjects=pd.DataFrame(ids))


def _get_index_levels(X: Any) -> pd.DataFrame:
    """Return the levels of a DataFrame's index that may identify subjects."""
    levels = {}
    for number, name in enumerate(X.index.names if isinstance(X, pd.DataFrame) else ()):
        values = X.index.get_level_values(number)
        if name not in X and (name is not None or values.has_duplicates):
            levels[f"index level {number}" if name is None else str(name)] = values
    return pd.DataFrame(levels)


def _check_numbers_are_not_text(table: pd.DataFrame, protected: set[str]) -> None:
    """Reject measurements with a text dtype, which would become categories or ids."""
    for name, dtype in table.dtypes.items():
        is_exempt = dtype == "category" or name in protected or ID_NAME.fullmatch(str(name))
        if dtype.kind != "O" or is_exempt:
            continue
        if pd.api.types.infer_dtype(cells := table[name].dropna()[:1_000]) in NUMERIC_CONTENT:
            continue
        texts = [cell for cell in cells if isinstance(cell, str)]
        decimals = {t for t in texts if "." in t and find_decimal_marks(t.lstrip("<> "))}
        count = len({cell for cell in cells if isinstance(cell, Real)})
        decimal_count = len(decimals) if len(decimals) >= len(cells) / 4 else 0
        if texts and max(count, decimal_count) >= MIN_DISTINCT_NUMBERS:
            example = min(texts, key=lambda text: bool(find_decimal_marks(text)))
            raise InvalidInputError(
                f"column {name!r} holds numbers, but has text such as {example!r}; convert it "
                'with pandas.to_numeric(errors="coerce"), or with astype("category")'
            )


def _subset_params(
    dataset: Dataset, config: SearchConfig, fit_params: dict[str, Any], X: Any
) -> Inputs:
    """Rewrite the parameters that count the columns of X for those that were not excluded."""
    indices, estimator, costs = dataset.feature_indices, config.estimator, config.feature_costs
    columns = column_remapping.ColumnMapping.from_support(X, np.isin(range(X.shape[1]), indices))
    if isinstance(costs, dict):
        costs = {name: costs[name] for name in dataset.names if name in costs}
    if is_estimator(estimator) and column_remapping.has_column_params(estimator):
        estimator = column_remapping.subset_estimator_params(configure_boosters(estimator), columns)

    def take_features(rows: Any) -> Any:
        return rows if frames.get_column_names(rows) else frames.take_submatrix(rows, None, indices)

    def subset_params(params: Any) -> Any:
        remap = column_remapping.subset_fit_param
        return params and {k: remap(k, v, columns, take_features) for k, v in params.items()}

    config = replace(config, estimator=estimator, feature_costs=costs)
    config = replace(config, estimator_params=subset_params(config.estimator_params))
    config = replace(config, search_params=subset_params(config.search_params))
    return Inputs(dataset, config, subset_params(fit_params))


def _resolve_column_names(config: SearchConfig, names: list[str]) -> SearchConfig:
    """Return `config` with names in place of the indices in its lists of columns."""

    def to_names(columns: Any, parameter: str) -> Any:
        if columns is None or (parameter == "feature_groups" and np.isscalar(columns)):
            return columns
        return [names[index] for index in find_column_indices(columns, names, parameter)]

    groups, costs = config.feature_groups, config.feature_costs
    groups = groups.values() if isinstance(groups, Mapping) else groups
    if hasattr(costs, "items"):
        costs = {to_names(column, "feature_costs")[0]: cost for column, cost in costs.items()}
    elif costs is not None and np.shape(costs) == (len(names),):
        costs = dict(zip(names, costs, strict=True))
    groups = None if groups is None else [to_names(group, "feature_groups") for group in groups]
    lists = {name: to_names(getattr(config, name), name) for name in COLUMN_LISTS}
    return replace(config, **lists, feature_groups=groups, feature_costs=costs)
