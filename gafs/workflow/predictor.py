"""Applies a finished run to new rows."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from gafs.data import Dataset, Reading, load_with_schema
from gafs.data.schema import Schema
from gafs.data.tabular.cell_parsing import to_categories
from gafs.evaluation.samples.validation import check_features
from gafs.evaluation.tasks import TASKS
from gafs.exceptions import InvalidInputError
from gafs.migration.model_classes import migrate_model
from gafs.models.adapters.boosters import call_method
from gafs.models.serialization import check_probe_predictions, read_model
from gafs.result import MODEL, Result, get_run_directory
from gafs.utils import frames
from gafs.utils.limits import check_shape
from gafs.workflow.integrity import verify_run

PROBE_ROW_COUNT = 8


def load_model(run: str | PathLike[str], trust: Sequence[str] = ()) -> Predictor:
    """Load a run's model, ready for raw rows.

    Parameters
    ----------
    run : path
        The run directory.
    trust : list of str, optional
        Full names of the types that the model file may use, beyond those that gafs trusts.

    Returns
    -------
    Predictor
        Its `predict` and `predict_proba` take a frame that has the selected columns among any
        others, an array with all of the run's features, or a file's path. `names` lists the
        columns that it needs, and `estimator` is the fitted model itself.

    Examples
    --------
    >>> load_model("study").predict("later.csv")  # doctest: +SKIP
    """
    directory, result = get_run_directory(run), Result.load(run)
    verify_run(directory, result=result, check_model=True)
    model = read_model(directory / MODEL, trust, migrate_model)
    predictor = Predictor(result, model)
    check_probe_predictions(directory / MODEL, predictor.predict_probe_rows)
    return predictor


class Predictor:
    """The model of the selected features, which selects its columns from raw rows."""

    def __init__(self, result: Result, estimator: Any) -> None:
        self.estimator, self.names = estimator, result.names
        self._support = _get_searched_support(result)
        self._schema, self._data = _get_schema(result), result.data or {}
        self._masking = result.settings["masking"]
        self._flatten = result.settings.get("flatten", True)

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator.classes_

    def predict(self, X: Any) -> np.ndarray:
        return call_method(self.estimator, "predict", self._prepare_input(X))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return call_method(self.estimator, "predict_proba", self._prepare_input(X))

    def predict_table(
        self, source: str, reading: Reading, top: int
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the ids and predictions for the file `source`, and notes on its rows."""
        dataset = _load_new_rows(source, self._schema, reading, self.names)
        task = TASKS[self._data["task"]]
        X = self._select_columns(dataset.X)
        columns = task.build_output_columns(self.estimator, X, self._data, top)
        return _prepend_ids(pd.DataFrame(columns), dataset), dataset.notes

    def predict_probe_rows(self) -> list[Any]:
        """Predict synthetic rows, which depend on the run's schema alone and hold no user data."""
        schema = self._schema
        shape = (PROBE_ROW_COUNT, len(_expand_channels(self.names, self._schema)))
        # Use a golden-ratio sequence, since random streams may change between NumPy versions.
        levels = (np.arange(1, np.prod(shape) + 1) * 0.618034 % 1).reshape(shape)
        scales = 10.0 ** (np.arange(PROBE_ROW_COUNT) % 4)[:, None]
        X = pd.DataFrame((levels * scales).round(2), columns=_expand_channels(self.names, schema))
        for name in set(schema.categorical).intersection(self.names):
            known = schema.categories.get(name) or [""]
            X[name] = pd.Categorical(np.resize(known, PROBE_ROW_COUNT), known)
        method = "predict_proba" if hasattr(self.estimator, "predict_proba") else "predict"
        outputs = call_method(self.estimator, method, self._select_columns(X))
        return (np.hstack(outputs) if isinstance(outputs, list) else outputs).ravel().tolist()

    def _prepare_input(self, X: Any) -> Any:
        schema = self._schema
        if isinstance(X, str | PathLike):
            X = _load_new_rows(X, schema, Reading(), self.names).X
        elif frames.is_frame(X) and schema.features and schema.from_file:
            X = schema.parse_features(frames.to_pandas(X).rename(columns=str), self.names)
        elif not (schema.features and frames.get_column_names(X)):
            X = frames.align_numeric_labels(X, schema.column_labels)
            X = X if sparse.issparse(X) else np.asarray(X)
            X = schema.match_arrays(Dataset.from_array(X) if schema.image_shape else Dataset(X)).X
        return self._select_columns(X)

    def _select_columns(self, X: Any) -> Any:
        schema, is_zeroed = self._schema, self._masking == "zero"
        if not frames.is_frame(X):
            X = check_features(X)
            return frames.build_model_input(X, self._support, self._masking, None, self._flatten)
        X = check_features(frames.align_columns(X, _expand_channels(self.names, schema)))
        if schema.features and is_zeroed:
            return frames.to_pandas(X).reindex(columns=schema.features, fill_value=0)
        if schema.features:
            return X
        # X holds only the selected features of an array, as from `reduce_columns`, so pad it.
        padded = np.zeros((len(X), schema.n_features, X.shape[1] // len(self.names)))
        padded[:, self._support] = X.to_numpy(dtype=float).reshape(len(X), len(self.names), -1)
        return frames.build_model_input(padded, self._support, self._masking, None, self._flatten)


def reduce_columns(
    result: Result, source: str, reading: Reading, size: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the selected columns, or those of the front's point of `size`, and notes."""
    selection = result if size in (None, result.n_selected) else result.with_size(size or 0)
    schema = _get_schema(result)
    dataset, names = _load_new_rows(source, schema, reading, selection.names), selection.names
    if isinstance(dataset.X, pd.DataFrame):
        table = dataset.X[_expand_channels(names, schema)]
        for name, cells in () if dataset.original_cells is None else dataset.original_cells.items():
            table[name] = cells if cells.dtype.kind in "iufM" else to_categories(cells)
        return _prepend_ids(table.convert_dtypes(), dataset), dataset.notes  # writes 3.0 as 3
    X = dataset.X[:, np.flatnonzero(_get_searched_support(selection))]
    check_shape(X.shape[0], X.shape[1], dense=True)
    values = X.toarray() if sparse.issparse(X) else X.reshape(len(X), -1)
    table = pd.DataFrame(values, columns=_expand_channels(names, schema))
    return _prepend_ids(table, dataset), dataset.notes


def _get_searched_support(result: Result) -> np.ndarray:
    return result.support[(result.data or {}).get("positions") or slice(None)]


def _load_new_rows(source: Any, schema: Schema, reading: Reading, names: list[str]) -> Dataset:
    return load_with_schema(source, schema, reading, _expand_channels(names, schema))


def _expand_channels(names: list[str], schema: Schema) -> list[str]:
    """Return `names`, with one name for each channel of a colour pixel."""
    channels = (schema.image_shape or [])[2:]
    return [f"{name}.{i}" for name in names for i in range(*channels)] if channels else names


def _get_schema(result: Result) -> Schema:
    if result.data is None:
        raise InvalidInputError("this result does not describe its data; apply needs a run")
    return Schema(**result.data["schema"])


def _prepend_ids(table: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    return table if dataset.subjects is None else pd.concat([dataset.subjects, table], axis=1)
