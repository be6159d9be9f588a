"""The records of generations, and the callbacks that receive them."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sklearn.exceptions import FitFailedWarning

from gafs.exceptions import InvalidInputError

type Record = dict[str, Any]
type Callback = Callable[[Record], Any]
PROGRESS_FORMAT = "generation %(generation)d: %(n_selected)d features, Fitness %(best_fitness).3f"


def check_callbacks(callbacks: Any) -> list[Callback]:
    items = [callbacks] if callable(callbacks) else list(callbacks or ())
    if not all(map(callable, items)):
        raise InvalidInputError(f"callbacks must be functions of a record, not {callbacks!r}")
    return items


def renumber_callbacks(
    callbacks: Sequence[Callback], column_indices: list[int] | None
) -> list[Callback]:
    """Return `callbacks`, wrapped so that their records count the user's own columns."""

    def call(callback: Callback, record: Record) -> Any:
        indices = [column_indices[i] if column_indices else i for i in record["indices"]]
        return callback(record | {"indices": indices})

    return [partial(call, callback) for callback in callbacks]


def warn_of_failures(*counts: dict[str, int]) -> None:
    """Emit one warning for the failure `counts` of all the searches of a call."""
    if failures := sum(map(Counter, counts), Counter()):
        message = f"{failures.total():,} mask(s) failed and were discarded. The first error was: "
        warnings.warn(message + next(iter(failures)), FitFailedWarning, stacklevel=3)
