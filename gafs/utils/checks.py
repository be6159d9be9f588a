"""Validation of parameters, with errors that name the parameter and its value."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

from gafs.exceptions import InvalidInputError, MissingExtraError


def check_fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InvalidInputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InvalidInputError(f"{name} must be an integer of at least {minimum}, not {value!r}")
    return int(value)


def check_jobs(n_jobs: Any, name: str = "n_jobs") -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InvalidInputError(f"{name} must be an integer other than 0, not {n_jobs!r}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        remedy = f'In the gafs checkout: pip install ".[{extra}]"'
        raise MissingExtraError(f"{purpose} needs the {extra} extra. {remedy}")


def format_list(values: Iterable[Any], limit: int = 30) -> str:
    """Format `values` for a message, truncated after `limit` items."""
    items = [repr(value) if isinstance(value, str) else str(value) for value in values]
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" * (len(items) > limit))


def find_column_index(column: Any, names: Sequence[str], parameter: str) -> int:
    """Return the index of `column`, which is a case-insensitive name or a 0-based index."""
    if isinstance(column, str):
        if column in names:
            return names.index(column)
        matches = [name for name in names if name.casefold() == column.strip().casefold()]
        if len(matches) == 1:
            return names.index(matches[0])
        if not column.isdecimal():
            similar = format_list(matches or get_close_matches(column, names[:5000], n=1))
            hint = f"did you mean {similar}?" if similar else f"there are {format_list(names)}"
            raise InvalidInputError(f"{parameter}: no column is named {column!r}; {hint}")
    elif isinstance(column, bool) or not isinstance(column, Integral):
        raise InvalidInputError(f"{parameter} takes names or positions, not {column!r}")
    if not 0 <= int(column) < len(names):
        raise InvalidInputError(f"{parameter}: position {column} is outside 0 to {len(names) - 1}")
    return int(column)
