"""Migration of the class paths and attributes of models stored in formats 1 and 2."""

import json
import zipfile
from io import BytesIO
from typing import Any

from gafs.models.serialization import METADATA

# Relative to gafs.models. A path without a class name maps every class of that module.
CLASS_PATHS = {
    "boosting": "tabular.boosting",
    "coder.Coder": "preprocessing.category_codes.CategoryCodeEncoder",
    "deep": "neural.deep",
    "encoder": "preprocessing.encoder",
    "hazards": "tabular.hazards",
    "lenet": "neural.lenet",
    "libraries.Adapted": "adapters.boosters.BoosterAdapter",
    "linear": "tabular.linear",
    "mlp": "tabular.mlp",
    "perceptron": "neural.perceptron",
    "robust": "preprocessing.robust",
    "robust.Categories": "preprocessing.robust.CategoricalEncoder",
    "robust.Numbers": "preprocessing.robust.NumericEncoder",
    "several": "adapters.multioutput",
    "sigmoid": "neural.sigmoid",
}
COMMON_ATTRIBUTES = {
    "coder_": "code_encoder_",
    "parts_": "encoders_",
    "many_labels_": "is_multilabel_",
    "centre_": "target_mean_",
    "spread_": "target_scale_",
}
CLASS_ATTRIBUTES = {
    "Encoder": {"centre_": "offset_", "spread_": "scale_", "fill_": "fill_values_"},
    "Numbers": {"middle_": "median_", "spread_": "robust_scale_", "scale_": "scaler_"}
    | {"codes_": "sentinels_", "flagged_": "missing_columns_", "ranked_": "ranked_columns_"},
}


STR_NODE = {"__class__": "str", "__module__": "builtins"}
JSON_NODE = STR_NODE | {"__loader__": "JsonNode", "is_json": True}
# Attributes that older models lack, by module and by class name suffix.
REGULARIZED_DEFAULTS = {"penalty": None, "categorical": None, "basis_": None, "linear_": None}
MODULE_DEFAULTS: dict[str, dict[str, Any]] = {
    "encoder": {"names_": None},
    "libraries": {"ordered_categories_": []},
    "linear": REGULARIZED_DEFAULTS,
    "mlp": REGULARIZED_DEFAULTS,
}
SUFFIX_DEFAULTS: dict[str, dict[str, Any]] = {
    "Classifier": {"priors_": 1, "is_multilabel_": False},
    "Regressor": {"rates": False},
    "Numbers": {"thresholds_": 3},
}


def migrate_model(content: bytes) -> bytes:
    """Return the skops archive `content` with the current class paths and attributes."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if METADATA in archive.namelist():
            return content
        members = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(members["schema.json"], object_hook=_migrate_node)
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, member in (members | {"schema.json": json.dumps(schema).encode()}).items():
            archive.writestr(name, member)
    return buffer.getvalue()


def _migrate_node(node: dict[str, Any]) -> dict[str, Any]:
    package, _, module = str(node.get("__module__")).rpartition(".")
    if package != "gafs.models" or node["__loader__"] != "ObjectNode":
        return node
    class_name, state = node["__class__"], node["content"]
    path = CLASS_PATHS.get(f"{module}.{class_name}") or f"{CLASS_PATHS[module]}.{class_name}"
    node["__module__"], _, node["__class__"] = f"{package}.{path}".rpartition(".")
    names = CLASS_ATTRIBUTES.get(class_name, COMMON_ATTRIBUTES)
    state["content"] = {names.get(name, name): value for name, value in state["content"].items()}
    defaults = MODULE_DEFAULTS.get(module, {})
    for suffix, values in SUFFIX_DEFAULTS.items():
        if class_name.endswith(suffix):
            defaults = defaults | values
    for name, value in defaults.items():
        if name not in state["content"]:
            state["content"][name] = JSON_NODE | {"content": json.dumps(value)}
            state["key_types"]["content"].append(STR_NODE | {"__loader__": "TypeNode"})
    return node
