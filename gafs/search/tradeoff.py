"""The value that ranks masks of different cost and loss, in every stage. Lower is better."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gafs.engine.archive import MaskScore
from gafs.objective import Objective

# Under "auto", an e-fold cost must reduce the loss by about PRICE percent of the dummy baseline's.
# The price falls to LOSS_RATE times a small loss, and to GAIN_RATE times a small gain.
PRICE, LOSS_RATE, GAIN_RATE = 2.5, 2.0, 0.2
MIN_LOSS, MIN_GAIN = 0.01, 1  # percent of the dummy baseline's loss; smaller amounts are noise
# Real losses are noisy. So that a seed cannot move the size far, a move away from the cheap stage's
# size pays this fraction of the price more, or saves that much less.
HYSTERESIS = 0.5
TIE_WEIGHT = 1e-9


@dataclass(frozen=True)
class Tradeoff:
    objective: Objective
    null_loss: float = 100  # of the dummy baseline
    fe_per_loss: float = 1  # so that a pressure means the same for the loss as for the FE
    max_loss: float = math.inf  # finite under a tolerance
    reference_cost: float | None = None  # of the cheap stage's choice

    def compute_value(self, cost: Any, loss: Any) -> Any:
        """Return the value of `cost` and `loss`, which are scalars or arrays."""
        objective = self.objective
        if not objective.is_auto:
            fs = objective.convert_cost(cost)
            return objective.combine_scores(fs, self.fe_per_loss * loss) + TIE_WEIGHT * loss
        unit_cost = objective.constraints.unit_cost
        log_cost = np.log(cost + unit_cost)
        if math.isfinite(self.max_loss):
            return log_cost + np.maximum(loss - self.max_loss, 0) / TIE_WEIGHT + TIE_WEIGHT * loss
        if self.reference_cost is not None:
            log_cost += HYSTERESIS * abs(log_cost - np.log(self.reference_cost + unit_cost))
        percent = 100 * np.maximum(loss, 0) / self.null_loss
        log_gain = np.log(np.maximum(100 - percent, 0) + MIN_GAIN)
        return (
            log_cost
            + percent / PRICE
            + np.log(percent + MIN_LOSS) / LOSS_RATE
            - log_gain / GAIN_RATE
        )


def estimate_fe_per_loss(scores: list[MaskScore]) -> float:
    """Return the slope of the FE on the loss, limited to between their ratio and 1."""
    errors, losses = np.transpose(scores)
    ratio = max(errors.mean(), 0.1) / max(losses.mean(), 0.1)
    slope = (errors - errors.mean()) @ losses / max(len(losses) * losses.var(), 1e-12)
    return float(np.median([ratio, slope, 1]))
