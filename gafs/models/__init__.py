"""The built-in scikit-learn estimators, and their preprocessing."""

from importlib import import_module
from typing import Any

from gafs.models.adapters.multioutput import EachTarget
from gafs.models.neural.perceptron import Perceptron
from gafs.models.neural.sigmoid import SigmoidNetwork
from gafs.models.preprocessing.encoder import Encoder
from gafs.models.registry import make_model
from gafs.models.tabular.hazards import ProportionalHazards
from gafs.models.tabular.linear import LinearClassifier, LinearRegressor
from gafs.models.tabular.mlp import QuickMLPClassifier, QuickMLPRegressor

__all__ = [
    "EachTarget",
    "Encoder",
    "LinearClassifier",
    "LinearRegressor",
    "Perceptron",
    "ProportionalHazards",
    "QuickMLPClassifier",
    "QuickMLPRegressor",
    "SigmoidNetwork",
    "make_model",
]

_OPTIONAL_MODULES = {
    "DeepNetwork": "neural.deep",
    "LeNet": "neural.lenet",
    "BoostingClassifier": "tabular.boosting",
    "BoostingRegressor": "tabular.boosting",
}


def __getattr__(name: str) -> Any:
    if name not in _OPTIONAL_MODULES:
        raise AttributeError(f"module 'gafs.models' has no attribute {name!r}")
    return getattr(import_module(f"gafs.models.{_OPTIONAL_MODULES[name]}"), name)
