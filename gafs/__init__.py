"""Feature selection with a genetic algorithm."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gafs.version import __version__ as __version__

if TYPE_CHECKING:
    from gafs.exceptions import InvalidInputError as InvalidInputError
    from gafs.result import Result as Result
    from gafs.search.evolve import evolve as evolve
    from gafs.selector import GeneticSelector as GeneticSelector
    from gafs.validation.assessment import assess as assess
    from gafs.validation.comparison import compare as compare
    from gafs.workflow.predictor import load_model as load_model
    from gafs.workflow.study import study as study


_MODULES = {
    "GeneticSelector": "selector",
    "InvalidInputError": "exceptions",
    "Result": "result",
    "assess": "validation.assessment",
    "compare": "validation.comparison",
    "evolve": "search.evolve",
    "load_model": "workflow.predictor",
    "study": "workflow.study",
}
__all__ = list(_MODULES)

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    # Import lazily, so that the command's help does not wait for scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module 'gafs' has no attribute {name!r}")
    return getattr(import_module(f"gafs.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
