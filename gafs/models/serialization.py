"""Model files in the skops format, which loads without executing code from the file."""

import json
import warnings
import zipfile
from collections.abc import Callable, Sequence
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from gafs.exceptions import InvalidInputError, StorageError
from gafs.utils.checks import format_list
from gafs.utils.storage import make_corrupt_file_error

METADATA = "gafs.json"
GAFS_CLASSES = {
    "tabular.boosting": ["BoostingClassifier", "BoostingRegressor"],
    "preprocessing.category_codes": ["CategoryCodeEncoder"],
    "neural.deep": ["DeepNetwork"],
    "preprocessing.encoder": ["Encoder"],
    "tabular.hazards": ["ProportionalHazards"],
    "neural.lenet": ["LeNet"],
    "adapters.boosters": ["BoosterAdapter"],
    "tabular.linear": ["LinearClassifier", "LinearRegressor"],
    "tabular.mlp": ["QuickMLPClassifier", "QuickMLPRegressor"],
    "neural.perceptron": ["Perceptron"],
    "preprocessing.robust": ["CategoricalEncoder", "NumericEncoder", "RobustEncoder"],
    "adapters.multioutput": ["EachTarget"],
    "neural.sigmoid": ["SigmoidNetwork"],
}
TRUSTED_TYPES = [
    *(f"gafs.models.{module}.{name}" for module, names in GAFS_CLASSES.items() for name in names),
    "lightgbm.basic.Booster",
    *("lightgbm.sklearn.LGBMClassifier", "lightgbm.sklearn.LGBMRegressor"),
    *(f"xgboost.{n}" for n in ("core.Booster", "sklearn.XGBClassifier", "sklearn.XGBRegressor")),
    *("catboost.core.CatBoostClassifier", "catboost.core.CatBoostRegressor"),
    *("collections.OrderedDict", "collections.defaultdict", "numpy.dtype"),
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
]


def import_skops() -> ModuleType:
    """Import `skops.io` on demand: it imports all of scikit-learn, and PyTorch if installed."""
    return import_module("skops.io")


def serialize_model(model: Any, metadata: dict[str, Any] | None = None) -> bytes:
    """Serialise `model`, with `metadata` as a member of its archive. Raise if it cannot load."""
    io = import_skops()
    content = io.dumps(model)
    io.loads(content, trusted=io.get_untrusted_types(data=content))  # raises for a lambda
    with zipfile.ZipFile(buffer := BytesIO(content), "a") as archive:
        versions = {"scikit-learn": sklearn.__version__}
        archive.writestr(METADATA, json.dumps(versions | (metadata or {})))
    return buffer.getvalue()


def read_model_metadata(path: Path) -> dict[str, Any]:
    """Return the metadata of the model file at `path`, or {} if it has none."""
    if not path.exists():
        raise InvalidInputError(f"{path} is missing, so this run can reduce rows but not predict")
    try:
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read(METADATA)) if METADATA in archive.namelist() else {}
    except zipfile.BadZipFile as error:
        raise make_corrupt_file_error(path, error) from None


def check_probe_predictions(path: Path, predict: Callable[[], list[Any]]) -> None:
    """Under another scikit-learn, raise StorageError unless `predict` gives the stored values."""
    metadata = read_model_metadata(path)
    saved_version, expected = metadata.get("scikit-learn"), metadata.get("probe_predictions")
    if saved_version == sklearn.__version__ or expected is None:
        return
    remedy = f"install scikit-learn {saved_version}, or resume the run to fit the model again"
    context = f"{path} was saved under scikit-learn {saved_version}; under {sklearn.__version__}"
    try:
        actual = np.array(predict())
    except Exception as error:
        raise StorageError(f"{context} it fails ({error!r}); {remedy}") from error
    if actual.shape != np.shape(expected) or not (
        np.allclose(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
        if actual.dtype.kind == "f"
        else (actual == expected).all()
    ):
        raise StorageError(f"{context} it predicts other values; {remedy}")


def read_model(
    path: Path, trusted: Sequence[str] = (), migrate: Callable[[bytes], bytes] = bytes
) -> Any:
    """Load the model at `path`, after `migrate`, allowing only known and `trusted` types."""
    io, allowed = import_skops(), [*TRUSTED_TYPES, *trusted]
    has_probe = read_model_metadata(path).get("probe_predictions") is not None
    try:
        content = migrate(path.read_bytes())
        types = io.get_untrusted_types(data=content)
        if untrusted := [name for name in types if name not in allowed]:
            raise InvalidInputError(
                f"{path} uses {format_list(untrusted)}, which could run code; if you trust the "
                f"source of the file, pass `trust={untrusted!r}`"
            )
        with warnings.catch_warnings(record=True) as records:
            warnings.simplefilter("always", InconsistentVersionWarning)
            model = io.loads(content, trusted=allowed)
    except (zipfile.BadZipFile, KeyError, TypeError, AttributeError) as error:
        raise make_corrupt_file_error(path, error) from None
    messages = [record.message for record in records]
    mismatches = [m for m in messages if isinstance(m, InconsistentVersionWarning)]
    for message in (m for m in messages if m not in mismatches):
        warnings.warn(message, stacklevel=3)
    if mismatches and not has_probe:
        warnings.warn(
            f"{path} was saved under scikit-learn {mismatches[0].original_sklearn_version} with no "
            "predictions to check it against; resume the run to fit the model again",
            stacklevel=3,
        )
    return model
