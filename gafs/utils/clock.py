"""Time limits."""

import math
import time
from dataclasses import dataclass
from numbers import Real
from typing import Any

from gafs.exceptions import InvalidInputError


@dataclass(frozen=True)
class Deadline:
    """A wall-clock time, which is also valid in worker processes."""

    timestamp: float = math.inf

    @classmethod
    def from_time_limit(cls, time_limit: Any) -> Deadline:
        if time_limit is None:
            return cls()
        if not isinstance(time_limit, Real) or not float(time_limit) > 0:
            raise InvalidInputError(f"time_limit must be above 0 seconds, not {time_limit!r}")
        return cls(time.time() + float(time_limit))

    @property
    def remaining_seconds(self) -> float:
        return self.timestamp - time.time()

    @property
    def has_passed(self) -> bool:
        return self.remaining_seconds <= 0

    def subtract_seconds(self, seconds: float) -> Deadline:
        return Deadline(self.timestamp - seconds)

    def take_fraction(self, fraction: float) -> Deadline:
        """Return the deadline after `fraction` of the remaining time."""
        return Deadline(time.time() + fraction * self.remaining_seconds)


NO_DEADLINE = Deadline()
