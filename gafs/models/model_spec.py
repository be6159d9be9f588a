"""The estimator that a search fits, resolved from the user's parameters."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sklearn.utils import get_tags

from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.adapters.boosters import configure_boosters, get_booster_library, is_estimator
from gafs.models.registry import MODEL_REGISTRY, make_model
from gafs.models.tabular.base import BaseTabularEstimator
from gafs.models.tabular.hazards import ProportionalHazards
from gafs.utils.checks import check_choice


@dataclass(frozen=True)
class ModelSpec:
    estimator: Any
    search_params: dict[str, Any]
    masking: str
    name: str | None  # set if the estimator was specified by a registered name

    @classmethod
    def from_params(
        cls, model: Any, params: Any = None, search_params: Any = None, masking: str | None = None
    ) -> ModelSpec:
        model = "mlp" if model is None else model
        entry = MODEL_REGISTRY.get(model) if isinstance(model, str) else None
        estimator = make_model(model) if isinstance(model, str) else model
        if not is_estimator(estimator):
            raise InvalidInputError(
                f"estimator must be a scikit-learn estimator or a name, not {model!r}"
            )
        default_masking = entry.masking if entry else "drop"
        if default_masking == "zero" and masking == "drop":
            raise InvalidInputError(f"{model} needs the whole grid, so masking must be 'zero'")
        params = _qualify_params(estimator, params, "params")
        estimator = configure_boosters(estimator)
        if search_params is None and entry:
            search_params = entry.search_params
        if params:
            with reject_invalid_input("params"):
                estimator.set_params(**params)
            estimator = configure_boosters(estimator)
        search_params = _qualify_params(estimator, search_params, "search_params")
        masking = check_choice("masking", masking or default_masking, ("drop", "zero"))
        return cls(estimator, search_params, masking, model if entry else None)

    @property
    def accepts_category_codes(self) -> bool:
        """Whether the estimator accepts a matrix of category codes, which is faster to slice."""
        is_survival = isinstance(self.estimator, ProportionalHazards)
        estimator = self.estimator.estimator if is_survival else self.estimator
        return isinstance(estimator, BaseTabularEstimator)

    @property
    def rejects_nan(self) -> bool:
        """Whether the estimator is known to reject NaN. False for meta- and custom estimators."""
        parameters = self.estimator.get_params().values()
        return (
            type(self.estimator).__module__.startswith("sklearn.")
            and not any(hasattr(value, "fit") for value in parameters)
            and not get_tags(self.estimator).input_tags.allow_nan
        )

    @property
    def versions(self) -> dict[str, str]:
        """The versions of the estimator's libraries, other than gafs and scikit-learn."""
        models = [self.estimator, *filter(is_estimator, self.estimator.get_params().values())]
        roots = {
            get_booster_library(e) or getattr(e, "library", type(e).__module__) for e in models
        }
        names = sorted({root.split(".")[0] for root in roots} - {"gafs", "sklearn"})
        versions = {name: getattr(import_module(name), "__version__", None) for name in names}
        return {name: str(version) for name, version in versions.items() if version is not None}


def set_nested_param(estimator: Any, name: str, value: Any) -> Any:
    """Set every parameter of `estimator` called `name`, at any nesting depth, to `value`."""
    keys = [key for key in estimator.get_params() if key.rpartition("__")[2] == name]
    return estimator.set_params(**dict.fromkeys(keys, value))


def _qualify_params(estimator: Any, params: Any, label: str) -> dict[str, Any]:
    """Return `params` with fully qualified names, adding any omitted pipeline step prefix."""
    valid, qualified = estimator.get_params(), {}
    for name, value in (params or {}).items():
        keys = [key for key in valid if key.endswith(f"__{name}")]
        if name in valid or get_booster_library(estimator):  # boosters accept unlisted parameters
            keys = [name]
        if len(keys) != 1:
            raise InvalidInputError(f"{label}: the model has {len(keys)} parameters named {name!r}")
        qualified[keys[0]] = value
    return qualified
