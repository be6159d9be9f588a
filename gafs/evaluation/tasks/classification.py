"""Binary and multiclass classification."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from gafs.evaluation.metrics import Metric, MisclassificationRate
from gafs.evaluation.predictions import Predictions
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.scorers import build_scorer_metric
from gafs.evaluation.tasks.base import Columns, Task, check_1d_target
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.adapters.boosters import call_method, get_predictions
from gafs.models.tabular.base import IMBALANCE_THRESHOLD
from gafs.sections import DataSection
from gafs.utils.checks import format_list
from gafs.utils.limits import check_limit

MAX_FEW_CLASSES = 20
PERFECT_MARGIN = 30.0  # a perfect predictor's decision function


@dataclass(frozen=True)
class Classification(Task):
    name: ClassVar = "classification"
    model_suffix: ClassVar = ""
    is_single_label: ClassVar = True
    leakage_threshold: ClassVar = 0.1
    classes: np.ndarray

    @staticmethod
    def is_class_target(y: np.ndarray) -> bool:
        """Return whether the values of `y` are more likely class labels than quantities."""
        y = y[pd.notna(y)]
        if y.dtype.kind not in "iuf":
            return True
        values, counts = np.unique(y, return_counts=True)
        if not np.isfinite(values).all() or (values % 1).any():
            return False
        # Class codes are consecutive from 0 or 1 and roughly balanced; count data has a tail.
        is_consecutive = values[0] in (0, 1) and (np.diff(values) == 1).all()
        is_balanced = counts.min() >= max(2, counts.max() / 20)
        has_few_values = len(values) <= min(MAX_FEW_CLASSES, max(2, len(y) / 2))
        return has_few_values or bool(is_consecutive and is_balanced)

    @classmethod
    def from_targets(cls, y: Any) -> tuple[Task, np.ndarray]:
        y = check_1d_target(y)
        if _is_continuous(y):
            raise InvalidInputError(
                "Unknown label type: the target is continuous, but the model is a classifier. "
                'For regression, pass a regressor such as "mlp-regressor"'
            )
        if y.dtype == object and all(isinstance(label, str) for label in y):
            y = y.astype(str)  # a str array sorts and pickles faster than an object array
        with reject_invalid_input():
            check_classification_targets(y)
        check_limit("classes", len(classes := np.unique(y)))
        return cls(classes), y

    def check_targets(self, y: np.ndarray) -> None:
        if (y == y[0]).all():
            raise InvalidInputError(f"the target has only one class, {y[:1].tolist()[0]!r}")

    def build_metric(self, scoring: Any, rows: ValidatedData, positive: Any = None) -> Metric:
        positive = None if positive is None else self._resolve_positive_label(positive)
        if scoring is None:
            majority_count = np.bincount(self.get_strata(rows.y)).max()
            return MisclassificationRate(bool(majority_count > IMBALANCE_THRESHOLD * len(rows)))
        if scoring in ("accuracy", "balanced_accuracy"):
            return MisclassificationRate(scoring == "balanced_accuracy", is_discrete=False)
        if scoring == "r2":
            raise InvalidInputError("scoring='r2' does not suit classification")
        return build_scorer_metric(scoring, rows, positive)

    def get_strata(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, y)

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        return np.eye(len(self.classes), dtype=np.float32)[self.get_strata(y)]

    def compute_residuals(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        if "predict_proba" in predictions:
            return self.encode_targets(y) - predictions["predict_proba"]
        return self.encode_targets(y) - (predictions["predict"][:, None] == self.classes)

    def predict_constant(self, y: np.ndarray, weights: np.ndarray) -> Predictions:
        priors = np.bincount(self.get_strata(y), weights, len(self.classes))[None] / weights.sum()
        return self._build_predictions(priors, np.log(priors.clip(1e-6)))

    def predict_perfect(self, y: np.ndarray) -> Predictions:
        one_hot = self.encode_targets(y)
        return self._build_predictions(one_hot.astype(float), PERFECT_MARGIN * one_hot)

    def find_absent_classes(self, y: np.ndarray) -> list[Any]:
        return self.classes[~np.isin(self.classes, y)].tolist()

    def find_minority_class(self, y: np.ndarray) -> Any:
        if len(self.classes) != 2:
            return None
        return self.classes.tolist()[int(self.get_strata(y).mean() <= 0.5)]

    def compute_default_score(self, model: Any, rows: ValidatedData) -> float:
        predictions = self.get_predictions(model, rows.build_input(None), ("predict",))["predict"]
        return float(np.average(predictions == rows.y, weights=rows.weights))

    def restore_labels(self, y: np.ndarray, original_y: Any, indices: np.ndarray) -> np.ndarray:
        return np.ravel(np.asarray(original_y))[indices]

    def get_predictions(self, model: Any, X: Any, methods: tuple[str, ...]) -> Predictions:
        classes = getattr(model, "classes_", self.classes)
        return self.align_class_columns(get_predictions(model, X, methods), classes)

    def align_class_columns(self, outputs: dict[str, Any], model_classes: Any) -> Predictions:
        """Reorder the columns of `outputs` from `model_classes` to the task's classes."""
        predictions = {method: np.asarray(values) for method, values in outputs.items()}
        if "predict" in predictions:
            predictions["predict"] = predictions["predict"].ravel()
        column_indices = self.get_strata(np.asarray(model_classes))
        if np.array_equal(column_indices, np.arange(len(self.classes))):
            return predictions
        for method in predictions.keys() - {"predict"}:
            values = predictions[method]
            values = np.column_stack([-values, values]) if values.ndim == 1 else values
            fill_value = 0 if method == "predict_proba" else values.min() - 1
            aligned = np.full((len(values), len(self.classes)), fill_value, dtype=float)
            aligned[:, column_indices] = values[:, : len(model_classes)]
            is_binary_margin = method == "decision_function" and len(self.classes) == 2
            predictions[method] = aligned[:, 1] if is_binary_margin else aligned
        return predictions

    @classmethod
    def build_output_columns(cls, model: Any, X: Any, data: DataSection, top: int) -> Columns:
        """Return the `top` classes per row: the result of `predict`, then by probability."""
        if not hasattr(model, "predict_proba"):
            return super().build_output_columns(model, X, data, top)
        labels, probabilities = np.asarray(model.classes_), call_method(model, "predict_proba", X)
        is_other = np.ravel(call_method(model, "predict", X))[:, None] != labels
        columns = {}
        for rank, indices in enumerate(np.lexsort((-probabilities, is_other)).T[:top], start=1):
            suffix = f"_{rank}" if rank > 1 else ""
            columns[f"prediction{suffix}"] = labels[indices]
            columns[f"probability{suffix}"] = probabilities[np.arange(len(probabilities)), indices]
        # A label such as 2 would collide with the rank suffix in probability_2.
        collides = any(f"probability_{label}" in columns for label in labels)
        names = [f"probability_{'of_' * collides}{label}" for label in labels]
        if len(labels) <= MAX_FEW_CLASSES:
            columns |= dict(zip(names, probabilities.T, strict=True))
        return columns

    def format_summary(self, y: np.ndarray) -> str:
        return f"classification into {len(self.classes)} classes"

    def build_data_section(self, splits: dict[str, np.ndarray]) -> dict[str, Any]:
        count = partial(np.bincount, minlength=len(self.classes))
        counts = {name: count(self.get_strata(y)).tolist() for name, y in splits.items()}
        return {"classes": self.classes.tolist(), "class_counts": counts}

    def build_test_section(self, y: np.ndarray, predictions: Predictions) -> dict[str, Any]:
        true, predicted = self.get_strata(y), self.get_strata(predictions["predict"])
        counts = Counter(zip(true.tolist(), predicted.tolist(), strict=True))
        return {"confusion": [[*pair, count] for pair, count in sorted(counts.items())]}

    def _build_predictions(self, probabilities: np.ndarray, margins: np.ndarray) -> Predictions:
        return {
            "predict": self.classes[probabilities.argmax(axis=1)],
            "predict_proba": probabilities,
            "decision_function": np.diff(margins)[:, 0] if len(self.classes) == 2 else margins,
        }

    def _resolve_positive_label(self, positive: Any) -> Any:
        labels = self.classes.tolist()
        matches = [label for label in labels if label == positive or str(label) == str(positive)]
        if len(labels) != 2 or not matches:
            choices = format_list(labels)
            raise InvalidInputError(f"positive={positive!r} must be one of two classes: {choices}")
        return matches[0]


def _is_continuous(y: np.ndarray) -> bool:
    """Return whether `y` has fractional or mostly unique numeric values."""
    if y.dtype.kind not in "iuf":
        return False
    counts = np.unique(y, return_counts=True)[1]
    has_rare_values = len(counts) > 100 and np.median(counts) < 3
    return bool((y % 1).any() or len(counts) > max(20, len(y) / 2) or has_rare_values)
