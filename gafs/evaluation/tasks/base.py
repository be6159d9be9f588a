"""The interface of a task.

`ValidatedData` holds a task and the metrics read `ValidatedData`, so this module imports neither.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from gafs.evaluation.predictions import FoldPredictions, Predictions
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.adapters.boosters import call_method
from gafs.sections import DataSection

MAX_PLOTTED_POINTS = 1_000  # maximum number of points stored for the scatter plot
type Columns = dict[str, Any]  # output columns, keyed by name


class Task:
    name: ClassVar[str]
    model_suffix: ClassVar[str]  # appended to the name of a built-in model, such as "mlp"
    is_single_label: ClassVar[bool] = False  # whether the encoded targets are one-hot
    leakage_threshold: ClassVar[float] = 0.02  # unexplained variance that suggests target leakage
    classes: Any = None

    @classmethod
    def from_targets(cls, y: Any) -> tuple[Task, np.ndarray]:
        """Return the task for `y`, and the validated `y`. Raise InvalidInputError if invalid."""
        raise NotImplementedError

    def check_targets(self, y: np.ndarray) -> None:
        """Raise InvalidInputError if `y` is degenerate, such as a constant."""
        raise NotImplementedError

    def build_metric(self, scoring: Any, rows: Any, positive: Any = None) -> Any:
        """Return the `Metric` for `scoring` on the `ValidatedData` `rows`."""
        raise NotImplementedError

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Return `y` as a numeric matrix with one row per sample."""
        raise NotImplementedError

    def compute_residuals(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        """Return the residuals of `predictions`, in the shape of `encode_targets(y)`."""
        raise NotImplementedError

    def predict_constant(self, y: np.ndarray, weights: np.ndarray) -> Predictions:
        """Return one row of predictions of the dummy baseline fitted on `y`."""
        raise NotImplementedError

    def predict_perfect(self, y: np.ndarray) -> Predictions:
        return {"predict": y}

    def get_strata(self, y: np.ndarray) -> np.ndarray:
        """Return an integer per row of `y`, by which folds are stratified."""
        return np.zeros(len(y), dtype=int)

    def get_informative_fraction(self, y: np.ndarray) -> float:
        """Return the fraction of `y` that counts towards the effective sample size."""
        return 1.0

    def find_absent_classes(self, y: np.ndarray) -> list[Any]:
        """Return the classes that do not occur in `y`."""
        return []

    def find_minority_class(self, y: np.ndarray) -> Any:
        """Return the minority class of a binary `y`, or None for other targets."""
        return None

    def adapt_estimator(self, estimator: Any, y: np.ndarray) -> Any:
        """Return `estimator`, wrapped if necessary so that it can fit `y`."""
        return estimator

    def restore_labels(self, y: np.ndarray, original_y: Any, indices: np.ndarray) -> np.ndarray:
        """Return the targets for the final fit, with the dtype of `original_y`."""
        return y

    def get_predictions(self, model: Any, X: Any, methods: tuple[str, ...]) -> Predictions:
        return {"predict": np.ravel(call_method(model, "predict", X))}

    def orient_predictions(
        self, predictions: Predictions, model: Any, get_training_sample: Callable[[], Any]
    ) -> Predictions:
        """Return `predictions` with the sign that the task's metric expects."""
        return predictions

    def compute_default_score(self, model: Any, rows: Any) -> float:
        """Return 1 − FE / 100 under the default metric, for a `model` without `score`."""
        indices = np.arange(len(rows))
        predictions = self.get_predictions(model, rows.build_input(None), ("predict",))
        fold = FoldPredictions(indices, indices, predictions)
        return 1 - self.build_metric(None, rows).compute_fe([fold], rows) / 100

    @classmethod
    def build_output_columns(cls, model: Any, X: Any, data: DataSection, top: int) -> Columns:
        """Return the prediction columns for `X`. `data` is the data section of the result."""
        reject_top_k(top)
        return {"prediction": np.ravel(call_method(model, "predict", X))}

    def format_summary(self, y: np.ndarray) -> str:
        return self.name

    def build_data_section(self, splits: dict[str, np.ndarray]) -> dict[str, Any]:
        """Return the target statistics of `splits` that a result stores."""
        return {}

    def build_test_section(self, y: np.ndarray, predictions: Predictions) -> dict[str, Any]:
        """Return the summary of `predictions` that a result stores for the report."""
        return {}


def reject_top_k(top: int) -> None:
    if top > 1:
        raise InvalidInputError(f"`top={top}` needs one target and a model with predict_proba")


def check_1d_target(y: Any) -> np.ndarray:
    with reject_invalid_input():
        y = column_or_1d(y, warn=True)
    return check_column("y", y)


def check_column(name: str, values: Any, n_rows: int | None = None) -> np.ndarray:
    with reject_invalid_input(name):
        column = np.asarray(values)
    if n_rows is not None and column.shape != (n_rows,):
        raise InvalidInputError(f"X has {n_rows:,} rows, but the shape of {name} is {column.shape}")
    if (missing := pd.isna(column)).any():
        raise InvalidInputError(f"{name} contains NaN: it has no value in row {missing.argmax()}")
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise InvalidInputError(f"{name} contains infinity")
    return column
