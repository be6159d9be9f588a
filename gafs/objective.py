"""The Fitness that a search minimises."""

import math
from copy import copy
from numbers import Real
from typing import Any

from gafs.constraints import Constraints, Mask
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import check_fraction

DEFAULT_PRESSURE = 0.3  # for searches that cannot choose the pressure automatically
INITIAL_PRESSURE = 0.05  # used under pressure="auto" until masks have been scored


class Objective:
    """Fitness = C·FS + (1 − C)·FE, where C is the pressure. Lower is better."""

    def __init__(
        self, constraints: Constraints, pressure: float | str, tolerance: float | None = None
    ) -> None:
        self.constraints = constraints
        self.is_auto = isinstance(pressure, str) and pressure == "auto"
        self.pressure = INITIAL_PRESSURE if self.is_auto else check_fraction("pressure", pressure)
        self.tolerance = None if tolerance is None else _check_tolerance(tolerance, self.is_auto)
        self._min_cost = float(constraints.feature_costs.min())
        self._cost_span = float(constraints.feature_costs.sum()) - self._min_cost

    def compute_fs(self, mask: Mask) -> float:
        return self.convert_cost(self.constraints.compute_cost(mask))

    def convert_cost(self, cost: Any) -> Any:
        """Return FS = (NumIP − MinIP) / (MaxIP − MinIP) × 100, in units of cost."""
        return (cost - self._min_cost) / (self._cost_span or math.inf) * 100

    def compute_fitness(self, mask: Mask, fe: float) -> float:
        if not math.isfinite(fe):  # a failed mask ranks last at every pressure
            return math.inf
        return self.combine_scores(self.compute_fs(mask), fe)

    def combine_scores(self, fs: Any, fe: Any) -> Any:
        return self.pressure * fs + (1 - self.pressure) * fe

    @property
    def price(self) -> float:
        """The percentage points of error that one unit of cost must remove."""
        if self.pressure == 1 or not self._cost_span:
            return math.inf
        return self.pressure / (1 - self.pressure) * 100 / self._cost_span

    def with_price(self, price: float) -> Objective:
        """Return a copy whose pressure trades one point of FS for `price` points of error."""
        return self.with_pressure(float(f"{price / (1 + price):.3g}"))

    def with_pressure(self, pressure: float) -> Objective:
        other = copy(self)
        other.pressure = pressure
        return other


def _check_tolerance(value: Any, is_auto: bool) -> float:
    if not is_auto:
        raise InvalidInputError('tolerance needs the pressure "auto"; pass one of them, not both')
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InvalidInputError(f"tolerance must be 0 or more points of error, not {value!r}")
    return float(value)
