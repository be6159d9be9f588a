"""The registry of built-in models, with the parameters that a search uses for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from sklearn.pipeline import Pipeline

from gafs.exceptions import InvalidInputError
from gafs.models.preprocessing.encoder import Encoder
from gafs.models.tabular.hazards import ProportionalHazards
from gafs.utils.checks import format_list


@dataclass(frozen=True)
class ModelRegistration:
    build: Callable[[], Any]
    search_params: dict[str, Any]  # parameters that make the fits of candidates faster
    masking: str = "drop"


def _build_estimator(path: str, **params: Any) -> Any:
    """Instantiate the class at `path`, imported on demand since it may need an extra."""
    return resolve_name(f"gafs.models.{path}")(**params)


def _register_family(name: str, prefix: str, **params: Any) -> dict[str, ModelRegistration]:
    """Return the classifier, regressor and survival registrations of the model `name`."""
    build_classifier = partial(_build_estimator, f"tabular.{name}:{prefix}Classifier")
    build_regressor = partial(_build_estimator, f"tabular.{name}:{prefix}Regressor")
    return {
        name: ModelRegistration(build_classifier, params),
        f"{name}-regressor": ModelRegistration(build_regressor, params),
        f"{name}-survival": ModelRegistration(
            lambda: ProportionalHazards(build_regressor(rates=True)), params | {"turns": 1}
        ),
    }


def _register_network(
    path: str, low: float, masking: str = "drop", **params: Any
) -> ModelRegistration:
    """Return the registration of the network at `path`, with its input scaled to [`low`, 1]."""

    def build_pipeline() -> Pipeline:
        network = _build_estimator(f"neural.{path}")
        return Pipeline([("scale", Encoder((low, 1))), ("network", network)])

    return ModelRegistration(build_pipeline, params, masking)


MODEL_REGISTRY = {
    **_register_family("mlp", "QuickMLP", thorough=False),
    **_register_family(
        "boosting", "Boosting", n_estimators=24, learning_rate=0.25, num_leaves=16, max_bin=63
    ),
    **_register_family("linear", "Linear"),
    "sigmoid": _register_network("sigmoid:SigmoidNetwork", 0.01),
    "perceptron": _register_network("perceptron:Perceptron", -1),
    "deep": _register_network("deep:DeepNetwork", 0, network__steps=936),
    "lenet": _register_network("lenet:LeNet", 0, masking="zero", network__epochs=2),
}


def make_model(name: str) -> Any:
    """Return an unfitted estimator by name. The built-in ones include their preprocessing.

    Parameters
    ----------
    name : str
        "mlp", "boosting" or "linear", each also with "-regressor" or "-survival" after it;
        "sigmoid", "deep", "perceptron" or "lenet"; or "package.module:name" for an estimator, its
        class, or a function that returns one.

    Returns
    -------
    estimator

    Examples
    --------
    >>> make_model("mlp-regressor")
    QuickMLPRegressor()
    """
    if name in MODEL_REGISTRY:
        return MODEL_REGISTRY[name].build()
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        choices = f"{format_list(MODEL_REGISTRY)}, or give package.module:name"
        raise InvalidInputError(f"no model is named {name!r}; choose {choices}")
    try:
        target = getattr(import_module(module), attribute)
        return target() if isinstance(target, type) or not hasattr(target, "fit") else target
    except (ImportError, AttributeError, TypeError) as error:
        raise InvalidInputError(f"cannot load the model {name!r}: {error}") from error
