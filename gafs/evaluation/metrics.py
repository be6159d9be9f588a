"""Metrics that convert predictions to FE, a percentage error where lower is better."""

from dataclasses import dataclass

import numpy as np

from gafs.evaluation.error_estimate import ErrorEstimate, estimate_ratio
from gafs.evaluation.predictions import FoldPredictions, concatenate_folds
from gafs.evaluation.samples.validated_data import ValidatedData

type ScoreRange = list[float] | None


class Metric:
    name: str
    response_methods: tuple[str, ...] = ("predict",)  # the estimator methods that the metric needs
    is_discrete = False  # if True, the Brier score ranks masks of similar FE
    needs_model = False
    probe_scores: tuple[str, ...] = ()  # a scorer's values for fixed predictions
    balanced: bool | str = False  # the `balanced` parameter of the built-in classifiers

    def estimate_error(self, folds: list[FoldPredictions], rows: ValidatedData) -> ErrorEstimate:
        raise NotImplementedError

    def compute_fe(self, folds: list[FoldPredictions], rows: ValidatedData) -> float:
        return self.estimate_error(folds, rows).fe

    def get_score_range(self, folds: list[FoldPredictions], rows: ValidatedData) -> ScoreRange:
        """Return the scores at an FE of 0 and of 100, or None if the mapping is not linear."""
        return [1, 0]

    def estimate_per_target(
        self, folds: list[FoldPredictions], rows: ValidatedData
    ) -> dict[tuple[str, str], ErrorEstimate]:
        """Return an estimate per (target name, metric name), if there are multiple targets."""
        return {}


@dataclass(frozen=True)
class MisclassificationRate(Metric):
    """The error rate, or the mean of the per-class error rates if `balanced`."""

    balanced: bool = False
    is_discrete: bool = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return "balanced_error" if self.balanced else "error"

    def estimate_error(self, folds: list[FoldPredictions], rows: ValidatedData) -> ErrorEstimate:
        fold = concatenate_folds(folds)
        y, predicted = rows.y[fold.test], fold.predictions["predict"]
        weights, errors = rows.get_weights(fold.test), (predicted != y).astype(float)
        if predicted.dtype.kind == "f":
            errors[np.isnan(predicted)] = np.nan
        if self.balanced:
            weights = compute_balanced_weights(y, weights)
        clusters = rows.cluster_ids[fold.test]
        return estimate_ratio(errors, np.ones(len(y)), weights, clusters, "proportion")


@dataclass(frozen=True)
class SquaredError(Metric):
    """Squared error relative to the dummy baseline: 1 − R², or the relative Brier score."""

    name = "r2"
    response_methods = ("predict", "predict_proba")

    def estimate_error(self, folds: list[FoldPredictions], rows: ValidatedData) -> ErrorEstimate:
        fold = concatenate_folds(folds)
        y, weights = rows.y[fold.test], rows.get_weights(fold.test)
        targets = rows.task.encode_targets(y)
        variances = ((targets - np.average(targets, axis=0, weights=weights)) ** 2).sum(axis=1)
        losses = (rows.task.compute_residuals(y, fold.predictions) ** 2).sum(axis=1)
        return estimate_ratio(losses, variances, weights, rows.cluster_ids[fold.test], "ratio")


def compute_balanced_weights(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `weights` scaled to sum to 1 in each class of `y`, or to 0 if all are 0."""
    # `compute_class_weight` is 40 times slower, and divides by zero for a class with no weight.
    codes = np.unique(y, return_inverse=True)[1]
    return weights / np.maximum(np.bincount(codes, weights), 1e-300)[codes]
