"""The error (FE) on held-out rows, with its standard error and confidence interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import stdtrit

# Selects the Wilson, log-normal or symmetric confidence interval.
IntervalType = Literal["proportion", "ratio", "plain"]
Z_SIGNIFICANT = 2.33  # one-sided p < 0.01


@dataclass(frozen=True)
class ErrorEstimate:
    """An FE, with the influence value of each independent cluster: a row, group or time block.

    Estimates from the same folds have the same clusters, so their difference is paired.
    """

    fe: float
    influence_values: np.ndarray
    interval_type: IntervalType
    min_sample_size: float = np.inf  # effective size if the intraclass correlation is 1
    max_sample_size: float = np.inf  # effective size if the intraclass correlation is 0
    nonzero_loss_count: int = 0  # the number of clusters with a nonzero loss

    @classmethod
    def average(cls, estimates: Sequence[ErrorEstimate]) -> ErrorEstimate:
        types = {item.interval_type for item in estimates}
        return replace(
            min(estimates, key=lambda item: item.min_sample_size),
            fe=float(np.mean([item.fe for item in estimates])),
            influence_values=np.mean([item.influence_values for item in estimates], axis=0),
            interval_type=types.pop() if len(types) == 1 else "plain",
            max_sample_size=sum(item.max_sample_size for item in estimates),
            nonzero_loss_count=sum(item.nonzero_loss_count for item in estimates),
        )

    def compute_standard_error(self, against: ErrorEstimate | None = None) -> float:
        """Return the standard error of the FE, or of its paired difference from `against`."""
        influence = self.influence_values - (0 if against is None else against.influence_values)
        return float(np.sqrt((influence**2).sum() * len(influence) / max(len(influence) - 1, 1)))

    def compute_interval(self, se_inflation: float = 1) -> tuple[float, float]:
        """Return a 95% confidence interval. `se_inflation` scales the standard error."""
        se, t = self.compute_standard_error(), self._compute_t_quantile()
        if self.interval_type == "ratio":  # squared errors are skewed, so use the log scale
            factor = float(np.exp(t * se_inflation * se / self.fe)) if self.fe > 0 else 1.0
            return self.fe / factor, self.fe * factor
        if self.interval_type == "plain" or not 0 <= self.fe <= 100:
            low = self.fe - t * se_inflation * se
            return low if self.fe < 0 else max(low, 0.0), self.fe + t * se_inflation * se
        # Wilson interval, at the effective sample size that the standard error implies.
        rate, weight = self.fe / 100, self.nonzero_loss_count / (self.nonzero_loss_count + 1)
        implied_size = self.min_sample_size
        if se:
            implied_size = min(self.max_sample_size, rate * (1 - rate) / (se / 100) ** 2)
        inverse_size = (1 - weight) / self.min_sample_size + weight / max(implied_size, 1)
        n = 1 / inverse_size / se_inflation**2
        centre = rate + t**2 / (2 * n)
        half_width = t * np.sqrt(rate * (1 - rate) / n + (t / n) ** 2 / 4)
        low, high = (100 * (centre + sign * half_width) / (1 + t**2 / n) for sign in (-1, 1))
        return float(np.clip(low, 0, self.fe)), float(np.clip(high, self.fe, 100))

    def compute_difference_interval(
        self, other: ErrorEstimate, se_inflation: float = 1
    ) -> tuple[float, float]:
        """Return a paired 95% confidence interval for this FE minus that of `other`."""
        margin = self._compute_t_quantile() * se_inflation * self.compute_standard_error(other)
        return self.fe - other.fe - margin, self.fe - other.fe + margin

    def is_significantly_lower(self, other: ErrorEstimate, se_inflation: float = 1) -> bool:
        """Return whether the FE is below that of `other`, by a score test (null variance)."""
        gain = other.fe - self.fe
        se = se_inflation * self.compute_standard_error(other)
        variance = se**2 + gain**2 / len(self.influence_values)
        return bool(gain > Z_SIGNIFICANT * np.sqrt(variance) + 1e-9)

    def _compute_t_quantile(self) -> float:
        return float(stdtrit(max(len(self.influence_values) - 1, 1), 0.975))


def estimate_ratio(
    losses: np.ndarray,
    scale: np.ndarray,
    weights: np.ndarray,
    cluster_ids: np.ndarray,
    interval_type: IntervalType,
) -> ErrorEstimate:
    """Estimate FE = 100·Σ weights·losses / Σ weights·scale, clustered by `cluster_ids`."""
    total = (weights * scale).sum() or np.nan
    fe = 100 * (weights * losses).sum() / total
    clusters = np.unique(cluster_ids, return_inverse=True)[1]
    return ErrorEstimate(
        float(fe),
        np.bincount(clusters, weights * (100 * losses - fe * scale) / total),
        interval_type,
        min_sample_size=_compute_effective_size(np.bincount(clusters, weights)),
        max_sample_size=_compute_effective_size(weights),
        nonzero_loss_count=int(np.count_nonzero(np.bincount(clusters, weights * losses))),
    )


def _compute_effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / ((weights**2).sum() or np.nan))
