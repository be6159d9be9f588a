"""Multi-output tasks, in which any target may be missing and one mask applies to all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.evaluation.metrics import Metric, ScoreRange
from gafs.evaluation.predictions import FoldPredictions, Predictions
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.scorers import build_scorer_metric
from gafs.evaluation.tasks.base import Columns, Task, reject_top_k
from gafs.evaluation.tasks.classification import Classification
from gafs.evaluation.tasks.regression import Regression
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.adapters.boosters import call_method, get_booster_library, get_final_step
from gafs.models.adapters.multioutput import EachTarget
from gafs.sections import DataSection

AVERAGING_SUFFIXES = ("_macro", "_micro", "_samples", "_weighted")


@dataclass(frozen=True)
class _MultiOutputTask(Task):
    """One subtask per target, with predictions under keys such as "2 predict"."""

    subtask_type: ClassVar[type[Task]]
    subtasks: list[Any]
    names: list[str]

    @staticmethod
    def split_columns(y: Any) -> list[np.ndarray]:
        table = pd.DataFrame(y.toarray() if sparse.issparse(y) else y).infer_objects()
        return [column.to_numpy() for _, column in table.items()]

    @classmethod
    def from_targets(cls, y: Any) -> tuple[Task, np.ndarray]:
        columns = cls.split_columns(y)
        names = [*map(str, getattr(y, "columns", (f"y{i}" for i in range(len(columns)))))]
        subtasks, targets = [], []
        for name, column in zip(names, columns, strict=True):
            if not len(rows := np.flatnonzero(pd.notna(column))):
                raise InvalidInputError(f"the target {name!r} has no values")
            with reject_invalid_input(f"the target {name!r}"):
                subtask, values = cls.subtask_type.from_targets(np.array(column[rows].tolist()))
            subtasks.append(subtask)
            targets.append(pd.Series(values, rows).reindex(range(len(column))))
        return cls(subtasks, names), pd.concat(targets, axis=1).to_numpy()

    def check_targets(self, y: np.ndarray) -> None:
        if not self.find_varying_targets(y):
            raise InvalidInputError("each target has only one value")

    def find_varying_targets(self, y: np.ndarray) -> list[int]:
        """Return the indices of the non-constant columns of `y`."""
        return [index for index, column in enumerate(y.T) if pd.Series(column).nunique() > 1]

    def select_target(self, index: int, rows: ValidatedData) -> ValidatedData:
        """Return `rows` for target `index` alone, with weight 0 where it is missing."""
        y, is_observed = self._get_target(index, rows.y)
        weights = rows.weights if is_observed.all() else rows.get_weights(slice(None)) * is_observed
        return replace(rows, y=y, task=self.subtasks[index], weights=weights)

    def select_predictions(self, index: int, predictions: Predictions) -> Predictions:
        items = predictions.items()
        return {key.split()[1]: values for key, values in items if key.startswith(f"{index} ")}

    def build_metric(self, scoring: Any, rows: ValidatedData, positive: Any = None) -> Metric:
        if callable(scoring) and not type(scoring).__module__.startswith("sklearn."):
            return build_scorer_metric(scoring, rows)
        metrics = {}
        for index in self.find_varying_targets(rows.y):
            target_rows = self.select_target(index, rows)
            metrics[index] = target_rows.task.build_metric(scoring, target_rows, positive)
        return MeanOfTargets(metrics)

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        return self.compute_residuals(y, self.predict_constant(y, np.ones(len(y))))

    def compute_residuals(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        blocks = []
        for index, subtask in enumerate(self.subtasks):
            target, is_observed = self._get_target(index, y)
            output = self.select_predictions(index, predictions)
            residuals = subtask.compute_residuals(target, output)
            blocks.append(self._scale_residuals(residuals, target[is_observed]))
            blocks[-1][~is_observed] = 0
        return np.hstack(blocks)

    def predict_constant(self, y: np.ndarray, weights: np.ndarray) -> Predictions:
        outputs = []
        for index, subtask in enumerate(self.subtasks):
            target, is_observed = self._get_target(index, y)
            outputs.append(subtask.predict_constant(target, weights * is_observed + 1e-12))
        return self._merge_predictions(outputs)

    def predict_perfect(self, y: np.ndarray) -> Predictions:
        subtasks = enumerate(self.subtasks)
        outputs = [task.predict_perfect(self._get_target(i, y)[0]) for i, task in subtasks]
        return self._merge_predictions(outputs)

    def adapt_estimator(self, estimator: Any, y: np.ndarray) -> Any:
        step = get_final_step(estimator)
        is_native = get_booster_library(step) is None and get_tags(step).target_tags.multi_output
        return estimator if is_native and self._is_native_target(y) else EachTarget(estimator)

    def format_summary(self, y: np.ndarray) -> str:
        return f"{self.subtask_type.name}, with {len(self.subtasks)} targets,"

    def build_data_section(self, splits: dict[str, np.ndarray]) -> dict[str, Any]:
        return {"targets": self.names}

    @classmethod
    def build_output_columns(cls, model: Any, X: Any, data: DataSection, top: int) -> Columns:
        reject_top_k(top)
        names, predicted = data["targets"], np.asarray(call_method(model, "predict", X))
        columns = dict(zip((f"prediction_{name}" for name in names), predicted.T, strict=True))
        if hasattr(model, "predict_proba"):
            for name, (proba, classes) in zip(names, _predict_probabilities(model, X), strict=True):
                if set(classes) <= {0, 1}:
                    columns[f"probability_{name}"] = proba @ np.asarray(classes, dtype=float)
                else:
                    labels = (f"probability_{name}_{label}" for label in classes)
                    columns |= dict(zip(labels, proba.T, strict=True))
        return columns

    def _get_target(self, index: int, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return target `index` with missing values imputed, and a mask of its observed rows."""
        is_observed, classes = pd.notna(y[:, index]), self.subtasks[index].classes
        fill_values = np.zeros(1) if classes is None else classes
        target = np.where(is_observed, y[:, index], fill_values[0])
        return target.astype(fill_values.dtype), is_observed

    def _merge_predictions(self, outputs: list[Predictions]) -> Predictions:
        items = list(enumerate(outputs))
        merged = {f"{i} {method}": output[method] for i, output in items for method in output}
        table = pd.DataFrame({i: output["predict"] for i, output in items})
        return merged | {"predict": table.to_numpy()}

    def _is_native_target(self, y: np.ndarray) -> bool:
        """Return whether scikit-learn's multi-output estimators accept `y` unchanged."""
        return not pd.isna(y).any()

    def _scale_residuals(self, residuals: np.ndarray, observed: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class MultiOutputRegression(_MultiOutputTask):
    name = "several numbers"
    model_suffix = "-regressor"
    subtask_type = Regression

    def get_predictions(self, model: Any, X: Any, methods: tuple[str, ...]) -> Predictions:
        predicted = np.asarray(call_method(model, "predict", X), dtype=float)
        return self._merge_predictions([{"predict": column} for column in predicted.T])

    def _scale_residuals(self, residuals: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return residuals / (observed.std() if len(set(observed)) > 1 else np.inf)


class MultiOutputClassification(_MultiOutputTask):
    name = "several labels"
    model_suffix = ""
    leakage_threshold = 0.1
    subtask_type = Classification

    @property
    def classes(self) -> np.ndarray:
        return np.arange(len(self.subtasks))  # scikit-learn's multilabel convention

    def build_metric(self, scoring: Any, rows: ValidatedData, positive: Any = None) -> Metric:
        is_joint = callable(scoring) or str(scoring).endswith(AVERAGING_SUFFIXES)
        if is_joint and self._is_native_target(rows.y):
            return build_scorer_metric(scoring, rows)
        return super().build_metric(scoring, rows, positive)

    def get_strata(self, y: np.ndarray) -> np.ndarray:
        """Return the rarest positive label of each row, so that every fold contains it."""
        is_positive = y == [subtask.classes[-1] for subtask in self.subtasks]
        return np.where(is_positive, is_positive.sum(axis=0), len(y) + 1).argmin(axis=1)

    def get_predictions(self, model: Any, X: Any, methods: tuple[str, ...]) -> Predictions:
        predicted = np.asarray(call_method(model, "predict", X)).T
        pairs = zip(self.subtasks, predicted, strict=True)
        outputs = [{"predict": target.astype(task.classes.dtype)} for task, target in pairs]
        if hasattr(model, "predict_proba") and methods != ("predict",):
            for index, (probabilities, classes) in enumerate(_predict_probabilities(model, X)):
                subtask = self.subtasks[index]
                is_valid = np.isin(classes, subtask.classes)
                response = {"predict_proba": probabilities[:, is_valid]}
                outputs[index] |= subtask.align_class_columns(response, np.array(classes)[is_valid])
        return self._merge_predictions(outputs)

    def _merge_predictions(self, outputs: list[Predictions]) -> Predictions:
        predictions = super()._merge_predictions(outputs)
        if "predict_proba" in outputs[0]:
            columns = [output["predict_proba"][:, -1] for output in outputs]
            predictions["predict_proba"] = np.column_stack(columns)
        return predictions

    def _is_native_target(self, y: np.ndarray) -> bool:
        return y.dtype.kind in "biuf" and bool(np.isin(y, (0, 1)).all())

    def _scale_residuals(self, residuals: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return residuals[:, -1:] if residuals.shape[1] <= 2 else residuals


def _predict_probabilities(model: Any, X: Any) -> list[tuple[np.ndarray, Any]]:
    """Return the class probabilities and the class labels of each target."""
    output = call_method(model, "predict_proba", X)
    if isinstance(output, list):
        return list(zip(output, model.classes_, strict=True))
    return [(np.column_stack([1 - p, p]), [0, 1]) for p in output.T]


class MeanOfTargets(Metric):
    """The macro-average of the per-target FEs, which is invariant to their scales."""

    def __init__(self, metrics: dict[int, Metric]) -> None:
        self.metrics, first = metrics, next(iter(metrics.values()))
        self.name = min(metric.name for metric in metrics.values())  # prefers balanced_error
        self.response_methods, self.probe_scores = ("predict", "predict_proba"), first.probe_scores
        self.is_discrete = first.is_discrete
        self.balanced = "auto" if first.is_discrete else first.balanced

    def compute_fe(self, folds: list[FoldPredictions], rows: ValidatedData) -> float:
        errors = [metric.compute_fe(*args) for _, metric, args in self._iter_targets(folds, rows)]
        return float(np.mean(errors)) if errors else np.nan

    def estimate_error(self, folds: list[FoldPredictions], rows: ValidatedData) -> ErrorEstimate:
        if estimates := self.estimate_per_target(folds, rows):
            return ErrorEstimate.average(list(estimates.values()))
        return ErrorEstimate(np.nan, np.zeros(1), "plain")

    def get_score_range(self, folds: list[FoldPredictions], rows: ValidatedData) -> ScoreRange:
        targets = self._iter_targets(folds, rows)
        ranges = [metric.get_score_range(*args) for _, metric, args in targets]
        return [1, 0] if all(bounds == [1, 0] for bounds in ranges) else None

    def estimate_per_target(
        self, folds: list[FoldPredictions], rows: ValidatedData
    ) -> dict[tuple[str, str], ErrorEstimate]:
        targets = self._iter_targets(folds, rows)
        return {(name, metric.name): metric.estimate_error(*args) for name, metric, args in targets}

    def _iter_targets(
        self, folds: list[FoldPredictions], rows: ValidatedData
    ) -> Iterator[tuple[str, Metric, Any]]:
        """Yield the name, metric and metric arguments of each target that varies in `folds`."""
        task: Any = rows.task
        varying = task.find_varying_targets(rows.y[np.concatenate([fold.test for fold in folds])])
        for index in varying:
            if index in self.metrics:
                select = partial(task.select_predictions, index)
                subsets = [replace(fold, predictions=select(fold.predictions)) for fold in folds]
                arguments = subsets, task.select_target(index, rows)
                yield task.names[index], self.metrics[index], arguments
