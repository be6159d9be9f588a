"""Single-output regression."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gafs.evaluation.metrics import Metric, SquaredError
from gafs.evaluation.predictions import Predictions
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.scorers import build_scorer_metric
from gafs.evaluation.tasks.base import MAX_PLOTTED_POINTS, Task, check_1d_target
from gafs.exceptions import InvalidInputError, reject_invalid_input


@dataclass(frozen=True)
class Regression(Task):
    name: ClassVar = "regression"
    model_suffix: ClassVar = "-regressor"

    @classmethod
    def from_targets(cls, y: Any) -> tuple[Task, np.ndarray]:
        y = check_1d_target(y)
        with reject_invalid_input("regression needs a numeric target"):
            return cls(), y.astype(float)

    def check_targets(self, y: np.ndarray) -> None:
        if y.min() == y.max():
            raise InvalidInputError(f"the target has only one value, {y[0]:g}")

    def build_metric(self, scoring: Any, rows: ValidatedData, positive: Any = None) -> Metric:
        if scoring in ("accuracy", "balanced_accuracy") or positive is not None:
            argument = f"scoring={scoring!r}" if positive is None else f"positive={positive!r}"
            raise InvalidInputError(f"{argument} does not suit regression")
        return SquaredError() if scoring in (None, "r2") else build_scorer_metric(scoring, rows)

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def compute_residuals(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        return (y - predictions["predict"])[:, None]

    def predict_constant(self, y: np.ndarray, weights: np.ndarray) -> Predictions:
        return {"predict": np.average(y, weights=weights, keepdims=True)}

    def build_test_section(self, y: np.ndarray, predictions: Predictions) -> dict[str, Any]:
        sample = np.random.default_rng(0).permutation(len(y))[:MAX_PLOTTED_POINTS]
        return {
            "typical_miss": float(np.abs(y - predictions["predict"]).mean()),
            "true_and_predicted": np.column_stack([y, predictions["predict"]])[sample].tolist(),
        }
