"""The exceptions of gafs. Any other exception is a bug, and reaches the user with its traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InvalidInputError(ValueError):
    """The data or a parameter is invalid. It is a ValueError.

    Parameters
    ----------
    message : str
        Names the parameter or column, and its value.

    Examples
    --------
    >>> from gafs import evolve
    >>> evolve(sum, n_features=0)
    Traceback (most recent call last):
    gafs.exceptions.InvalidInputError: n_features must be an integer of at least 1, not 0
    """


class EstimatorError(InvalidInputError):
    """The user's estimator or error function failed."""


class StorageError(InvalidInputError):
    """A stored file is corrupt, too new, locked, or from another run."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


@contextmanager
def reject_invalid_input(context: str = "") -> Iterator[None]:
    """Convert the ValueError with which one library call rejects the user's input."""
    try:
        yield
    except ValueError as error:
        raise InvalidInputError(f"{context}: {error}" if context else str(error)) from error
