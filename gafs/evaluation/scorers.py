"""Adapter from a scikit-learn scorer to a `Metric`."""

import inspect
import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from gafs.evaluation import predictions
from gafs.evaluation.error_estimate import ErrorEstimate, IntervalType
from gafs.evaluation.metrics import Metric, ScoreRange
from gafs.evaluation.predictions import FoldPredictions, PrecomputedEstimator, Predictions
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.exceptions import InvalidInputError, reject_invalid_input

SCORING_HELP = (
    "scoring must be a scikit-learn scorer, called as scorer(estimator, X, y), where higher is "
    "better. Wrap a metric of (y_true, y_pred) as sklearn.metrics.make_scorer(metric), with "
    "greater_is_better=False for a loss"
)
MAX_PROBE_ROWS, JACKKNIFE_BLOCKS = 2_000, 16


@dataclass(frozen=True)
class Scorer(Metric):
    """A scorer as a metric. `scale` selects the conversion of its score to FE.

    "unit": 100·(1 − score), for a best score of 1. "baseline": linear, from 0 for a perfect
    predictor to 100 for the dummy baseline. "unbounded": 100 for the baseline, with limit 0.
    """

    name: str
    scorer: Any
    needs_model: bool
    response_methods: tuple[str, ...] = predictions.RESPONSE_METHODS
    scale: str = "unit"
    is_loss: bool = False  # whether the best score is 0
    positive: Any = None  # the label that is recoded as 1 for the scorer; the other becomes 0
    probe_scores: tuple[str, ...] = ()

    def compute_fe(self, folds: list[FoldPredictions], rows: ValidatedData) -> float:
        score = self._average_scores(folds, rows)
        if bounds := self.get_score_range(folds, rows):
            return 100 * (bounds[0] - score) / ((bounds[0] - bounds[1]) or math.nan)
        baseline = self._score_baseline(folds, rows)
        gain = (score - baseline) / max(abs(baseline), 1)
        return 100 / (1 + gain) if gain > 0 else 100 * (1 - gain)

    def get_score_range(self, folds: list[FoldPredictions], rows: ValidatedData) -> ScoreRange:
        if self.scale != "baseline":
            return [1, 0] if self.scale == "unit" else None
        best = 0.0
        if not self.is_loss:
            best = self._average_scores([_predict_perfect(fold, rows) for fold in folds], rows)
        return [best, self._score_baseline(folds, rows)]

    def estimate_error(self, folds: list[FoldPredictions], rows: ValidatedData) -> ErrorEstimate:
        """Estimate the FE, with influence values from a block jackknife over clusters."""
        fe, test = self.compute_fe(folds, rows), np.concatenate([fold.test for fold in folds])
        strata, cluster_ids = rows.task.get_strata(rows.y[test]), rows.cluster_ids[test]
        shuffled, replicates = np.random.default_rng(0).permutation(np.unique(cluster_ids)), []
        for block in np.array_split(shuffled, min(JACKKNIFE_BLOCKS, len(shuffled))):
            is_kept = ~np.isin(rows.cluster_ids, block)
            subsets = [fold.take_rows(np.flatnonzero(is_kept[fold.test])) for fold in folds]
            replicates.append(self.compute_fe(subsets, rows))
        # An undefined replicate counts as an FE of 100, which widens the interval.
        errors = np.nan_to_num(replicates, nan=100)
        influence = (errors.mean() - errors) * (len(errors) - 1) / len(errors)
        min_size = min(len(np.unique(cluster_ids[strata == s])) for s in np.unique(strata))
        interval_type: IntervalType = "ratio" if self.is_loss or 0 < fe < 50 else "plain"
        if self.scale == "unit" and rows.task.classes is not None and fe <= 50:
            interval_type = "proportion"
        loss_count = math.ceil(np.nan_to_num(fe).clip(0, 100) / 100 * len(shuffled))
        return ErrorEstimate(fe, influence, interval_type, min_size, nonzero_loss_count=loss_count)

    def _score_baseline(self, folds: list[FoldPredictions], rows: ValidatedData) -> float:
        return self._average_scores([_predict_constant(fold, rows) for fold in folds], rows)

    def _average_scores(self, folds: list[FoldPredictions], rows: ValidatedData) -> float:
        if not (folds := [fold for fold in folds if rows.get_weights(fold.test).any()]):
            return math.nan
        # Scores such as AUC need every class, so pool the folds if one lacks a class.
        absent = (rows.task.find_absent_classes(rows.y[fold.test]) for fold in folds)
        if not self.needs_model and any(absent):
            folds = [predictions.concatenate_folds(folds)]
        weights = [rows.get_weights(fold.test).sum() for fold in folds]
        scores = [self._score_fold(fold, rows) for fold in folds]
        return float(np.average(scores, weights=weights))

    def _score_fold(self, fold: FoldPredictions, rows: ValidatedData) -> float:
        y, outputs, classes = rows.y[fold.test], fold.predictions, rows.task.classes
        weights = None if rows.weights is None else rows.weights[fold.test]
        model, X = fold.model, fold.X
        if self.needs_model and model is None:
            model = PrecomputedEstimator(outputs, classes)
        elif not self.needs_model:
            needs_all_classes = "predict" not in self.response_methods
            if needs_all_classes and (absent := rows.task.find_absent_classes(y)):
                aligned = self._align_classes(absent, y, outputs, weights, classes)
                y, outputs, weights, classes = aligned
            if self.positive is not None:
                y, outputs, classes = _binarize_labels(self.positive, y, outputs, classes)
            model, X = PrecomputedEstimator(outputs, classes), np.empty((len(y), 0))
        with warnings.catch_warnings(action="ignore"):  # such as UndefinedMetricWarning
            params = {} if weights is None else {"sample_weight": weights}
            return float(self.scorer(model, X, y, **params))

    def _align_classes(
        self, absent: list[Any], y: np.ndarray, outputs: Predictions, weights: Any, classes: Any
    ) -> tuple[Any, ...]:
        """Pad or drop the `absent` classes, which scikit-learn's probability metrics reject."""
        present = ~np.isin(classes, absent)
        if self.is_loss or present.sum() < 2:  # append one row of weight 0 per absent class
            outputs = {m: np.concatenate([a, a[[0] * len(absent)]]) for m, a in outputs.items()}
            weights = np.append(np.ones(len(y)) if weights is None else weights, [0] * len(absent))
            return np.append(y, absent), outputs, weights, classes
        outputs = {m: a[:, present] if a.ndim == 2 else a for m, a in outputs.items()}
        if "predict_proba" in outputs:
            probabilities = outputs["predict_proba"] + 1e-12
            outputs["predict_proba"] = probabilities / probabilities.sum(axis=1, keepdims=True)
        if present.sum() == 2 and "decision_function" in outputs:
            outputs["decision_function"] = np.diff(outputs["decision_function"])[:, 0]
        return y, outputs, weights, classes[present]


def build_scorer_metric(scoring: Any, rows: ValidatedData, positive: Any = None) -> Scorer:
    """Return `scoring` as a metric, probing it for its response methods and range."""
    if not isinstance(scoring, str) and not callable(scoring):
        raise InvalidInputError(f"{SCORING_HELP}; got {scoring!r}")
    with reject_invalid_input("scoring"):
        scorer = get_scorer(scoring)
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", repr(scoring))
    params = {} if rows.weights is None else {"sample_weight": rows.weights}
    try:
        inspect.signature(scorer).bind("estimator", "X", "y", **params)
    except TypeError as error:
        raise InvalidInputError(f"{SCORING_HELP}; {name}: {error}") from None
    needs_model = not type(scorer).__module__.startswith("sklearn.")
    metric = Scorer(name, scorer, needs_model, positive=positive)
    indices = rows.sample_strata(MAX_PROBE_ROWS)
    X = rows.build_input(None, "drop", indices) if needs_model else None
    try:
        return _probe_scorer(metric, FoldPredictions(indices, indices, {}, X=X), rows)
    except (ValueError, TypeError) as error:  # raised by the user's scorer
        if positive is None and (minority := rows.task.find_minority_class(rows.y)) is not None:
            return build_scorer_metric(scoring, rows, minority)  # F1, for example, needs pos_label
        raise InvalidInputError(f"scoring={name!r} cannot score this target: {error}") from error


def _probe_scorer(metric: Scorer, fold: FoldPredictions, rows: ValidatedData) -> Scorer:
    perfect = _predict_perfect(fold, rows)

    def score_outputs(*methods: str) -> float | None:
        outputs = {method: perfect.predictions[method] for method in methods}
        try:
            return metric._score_fold(replace(perfect, predictions=outputs), rows)
        except AttributeError, KeyError:  # the scorer needs another method or attribute
            return None

    if (best := score_outputs(*perfect.predictions)) is None:
        return metric
    available = [name for name in predictions.RESPONSE_METHODS if name in perfect.predictions]
    methods = tuple(name for name in available if score_outputs(name) is not None)
    metric = replace(metric, response_methods=() if metric.needs_model else methods)
    baseline = metric._score_fold(_predict_constant(fold, rows), rows)
    # Permute a quarter of the predictions, to test that perfect predictions score highest.
    order = np.arange(len(fold.test))
    order[::4] = np.random.default_rng(0).permutation(order)[::4]
    permuted = metric._score_fold(replace(perfect.take_rows(order), test=fold.test, X=fold.X), rows)
    metric = replace(metric, probe_scores=tuple(f"{x:.6g}" for x in (best, baseline, permuted)))
    if baseline > max(best, permuted) + 1e-9 and not math.isnan(best):
        scores = f"a perfect model gets {best:g}, and a constant {baseline:g}"
        raise InvalidInputError(f"{SCORING_HELP}; {scores}")
    if not math.isfinite(best) or permuted > best + 1e-6:
        return replace(metric, scale="unbounded")
    if math.isclose(best, 1, abs_tol=1e-4):
        return metric
    return replace(metric, scale="baseline", is_loss=math.isclose(best, 0, abs_tol=1e-4))


def _predict_perfect(fold: FoldPredictions, rows: ValidatedData) -> FoldPredictions:
    return replace(fold, predictions=rows.task.predict_perfect(rows.y[fold.test]), model=None)


def _predict_constant(fold: FoldPredictions, rows: ValidatedData) -> FoldPredictions:
    return replace(fold, predictions=rows.predict_constant(fold.train, len(fold.test)), model=None)


def _binarize_labels(
    positive: Any, y: np.ndarray, outputs: Predictions, classes: Any
) -> tuple[Any, ...]:
    direction = 1 if classes[1] == positive else -1
    recode = {
        "predict": lambda labels: (labels == positive).astype(int),
        "predict_proba": lambda probabilities: probabilities[:, ::direction],
        "decision_function": lambda margins: margins * direction,
    }
    return recode["predict"](y), {m: recode[m](a) for m, a in outputs.items()}, np.arange(2)
