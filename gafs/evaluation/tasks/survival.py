"""Survival analysis of right-censored event times."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri
from scipy.stats import CensoredData, ecdf, rankdata
from sklearn.base import is_classifier, is_regressor

from gafs.evaluation.error_estimate import ErrorEstimate, estimate_ratio
from gafs.evaluation.metrics import Metric
from gafs.evaluation.predictions import FoldPredictions, Predictions
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.scorers import build_scorer_metric
from gafs.evaluation.tasks.base import Task, check_column
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.adapters.boosters import is_estimator
from gafs.models.tabular import hazards
from gafs.models.tabular.hazards import ProportionalHazards, split_events_and_times

RISK_BANDS = ("lowest third", "middle third", "highest third")
CURVE_POINTS = 200
NON_SURVIVAL_PACKAGES = {"sklearn", "gafs", "lightgbm", "xgboost", "catboost"}
SCORE_TOLERANCE = 0.005  # implementations of concordance differ in their handling of ties


@dataclass(frozen=True)
class Survival(Task):
    """Predictions are risk scores: a higher score means an earlier event."""

    name: ClassVar = "survival"
    model_suffix: ClassVar = "-survival"

    @classmethod
    def from_targets(cls, y: Any) -> tuple[Task, np.ndarray]:
        if len(y.dtype.names) != 2:
            raise InvalidInputError(f"y must have two fields, event and time, not {y.dtype.names}")
        event, time = (check_column(f"the field {name!r}", y[name]) for name in y.dtype.names)
        if not np.isin(event, (0, 1)).all():
            raise InvalidInputError("the first field of y must be a boolean event indicator")
        with reject_invalid_input("the time field of y"):
            time = time.astype(float)
        if time.min() < 0:
            raise InvalidInputError(f"a time cannot be negative, but one is {time.min():g}")
        return cls(), y.astype(list(zip(y.dtype.names, (bool, float), strict=True)))

    def check_targets(self, y: np.ndarray) -> None:
        if not self.get_strata(y).any():
            raise InvalidInputError("there are no events: every row is censored")

    def build_metric(self, scoring: Any, rows: ValidatedData, positive: Any = None) -> Metric:
        if isinstance(scoring, str) or positive is not None:
            raise InvalidInputError(
                "survival is scored by concordance or a callable, and has no positive class; "
                f"got scoring={scoring!r} and positive={positive!r}"
            )
        return ConcordanceError() if scoring is None else build_scorer_metric(scoring, rows)

    def get_strata(self, y: np.ndarray) -> np.ndarray:
        return split_events_and_times(y)[0].astype(int)

    def get_informative_fraction(self, y: np.ndarray) -> float:
        return float(self.get_strata(y).mean())

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Return the null model's martingale residuals, which account for censoring."""
        return _compute_martingales(y, np.ones(len(y)))

    def compute_residuals(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        """Return martingale residuals, with the risks scaled so that the Cox score is near 0."""
        risks = ndtri(rankdata(predictions["predict"]) / (len(y) + 1))
        slopes = np.linspace(0, 3, 16)
        candidates = [_compute_martingales(y, np.exp(slope * risks)) for slope in slopes]
        return min(candidates, key=lambda residuals: abs(risks @ residuals[:, 0]))

    def predict_constant(self, y: np.ndarray, weights: np.ndarray) -> Predictions:
        return {"predict": np.zeros(1)}

    def predict_perfect(self, y: np.ndarray) -> Predictions:
        return {"predict": -split_events_and_times(y)[1]}

    def adapt_estimator(self, estimator: Any, y: np.ndarray) -> Any:
        # Some of scikit-survival's estimators, such as IPCRidge, are tagged as regressors.
        estimators = filter(is_estimator, [estimator, *estimator.get_params().values()])
        packages = {type(model).__module__.partition(".")[0] for model in estimators}
        is_tagged = is_classifier(estimator) or is_regressor(estimator)
        if is_tagged and packages <= NON_SURVIVAL_PACKAGES:
            raise InvalidInputError(
                f"{type(estimator).__name__} is no survival model; name a built-in one, such as "
                '"mlp", or pass one of scikit-survival\'s'
            )
        return estimator

    def orient_predictions(
        self, predictions: Predictions, model: Any, get_training_sample: Callable[[], Any]
    ) -> Predictions:
        if isinstance(model, ProportionalHazards) or _is_risk_model(model, *get_training_sample()):
            return predictions
        return {"predict": -predictions["predict"]}

    def format_summary(self, y: np.ndarray) -> str:
        return f"survival, with {self.get_strata(y).sum():,} events,"

    def build_data_section(self, splits: dict[str, np.ndarray]) -> dict[str, Any]:
        return {"events": {name: int(self.get_strata(y).sum()) for name, y in splits.items()}}

    def build_test_section(self, y: np.ndarray, predictions: Predictions) -> dict[str, Any]:
        bands = (rankdata(predictions["predict"]) * len(RISK_BANDS) // (len(y) + 1)).astype(int)
        curves = {RISK_BANDS[i]: _fit_kaplan_meier(y[bands == i]) for i in np.unique(bands)}
        return {"survival_curves": [{"risk": risk} | curve for risk, curve in curves.items()]}


class ConcordanceError(Metric):
    """100·(1 − Harrell's concordance index), over pairs of rows within a fold."""

    name = "concordance"

    def estimate_error(self, folds: list[FoldPredictions], rows: ValidatedData) -> ErrorEstimate:
        risks = ((fold.test, fold.predictions["predict"]) for fold in folds)
        pairs = [_count_pairs(rows.y[test], risk, rows.get_weights(test)) for test, risk in risks]
        discordant, comparable = np.hstack(pairs)
        test = np.concatenate([fold.test for fold in folds])
        weights, clusters = rows.get_weights(test), rows.cluster_ids[test]
        estimate = estimate_ratio(discordant, comparable, weights, clusters, "proportion")
        event_count = len(set(clusters[rows.task.get_strata(rows.y[test]) == 1]))
        estimate = replace(estimate, min_sample_size=max(event_count, 1), max_sample_size=np.inf)
        # Each pair is counted for both of its rows.
        return replace(estimate, influence_values=2 * estimate.influence_values)


def _is_risk_model(model: Any, X: Any, y: np.ndarray) -> bool:
    """Return whether `model` predicts a risk and not a time, from training rows `X` and `y`.

    No public attribute specifies this. If `score` is a concordance index it determines the sign;
    otherwise use the sign with a training concordance of at least 0.5.
    """
    risks = np.ravel(model.predict(X))
    discordant, comparable = _count_pairs(y, risks, np.ones(len(y))).sum(axis=1)
    if not comparable > 0:
        return True
    concordance = 1 - discordant / comparable
    if hasattr(model, "score"):
        score = model.score(X, y)
        risk_distance, time_distance = abs(score - concordance), abs(score - 1 + concordance)
        if min(risk_distance, time_distance) < SCORE_TOLERANCE:
            return risk_distance <= time_distance
    return concordance >= 0.5


def _compute_martingales(y: np.ndarray, rates: np.ndarray) -> np.ndarray:
    events = split_events_and_times(y)[0]
    return (events - rates * hazards.compute_cumulative_hazard(y, rates))[:, None]


def _count_pairs(y: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weight of each row's discordant pairs, and of its comparable pairs."""
    if np.isnan(risks).any():
        return np.full((2, len(y)), np.nan)
    events, times = split_events_and_times(y)
    # At tied times, censoring is ordered after an event.
    end = 2 * np.unique(times, return_inverse=True)[1] + (events == 0)
    risk, tied = np.unique(risks, return_inverse=True)[1], np.zeros(len(y), dtype=int)
    as_first = [_sum_weights(end, ranks, weights) for ranks in (risk, tied)]
    as_second = [_sum_weights(-end, ranks, weights * events) for ranks in (risk.max() - risk, tied)]
    return (events * np.array(as_first) + np.array(as_second)) * [[1], [2]]


def _sum_weights(end: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum, per row, the `weights` of rows with a later `end` and a higher `risk` (ties count half).

    Pairs are grouped by the highest bit in which `risk` differs, with one prefix sum per bit.
    """
    end, total = end - end.min(), np.zeros(len(end))
    span = end.max() + 1

    def sum_by_prefix(prefixes: np.ndarray, queries: np.ndarray) -> np.ndarray:
        order = np.argsort(keys := prefixes * span + end)
        sums, keys = np.append(0, np.cumsum(weights[order])), keys[order]
        start, stop = queries * span + end + 1, (queries + 1) * span
        return sums[np.searchsorted(keys, stop)] - sums[np.searchsorted(keys, start)]

    for bit in range(int(risk.max()).bit_length()):
        total += sum_by_prefix(risk >> bit, (risk >> bit) + 1) * ((risk >> bit) % 2 == 0)
    return total + sum_by_prefix(risk, risk) / 2


def _fit_kaplan_meier(y: np.ndarray) -> dict[str, Any]:
    events, times = split_events_and_times(y)
    curve = ecdf(CensoredData.right_censored(times, events == 0)).sf
    indices = np.unique(np.linspace(0, len(curve.quantiles) - 1, CURVE_POINTS).round().astype(int))
    times, surviving = curve.quantiles[indices].tolist(), curve.probabilities[indices].tolist()
    return {"rows": len(y), "times": [0, *times], "surviving": [1, *surviving]}
