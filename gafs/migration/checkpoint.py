"""Migrates a checkpoint. The scores of its feasible masks and its history are kept."""

import json
from itertools import product
from pathlib import Path
from typing import Any

from gafs.objective import DEFAULT_PRESSURE

NO_WEIGHTS_DIGEST = "b2cf25abf3704130"
# Format 1 read these files, and directories, with other dtypes, so their X digests differ.
CONVERTED_SUFFIXES = (".mat", ".arff", ".xlsx", ".xlsm", ".xls", ".ods")


def migrate_checkpoint(document: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return the `document` that was read from `path`, in the current format."""
    if document["format"] == 1:
        document = _migrate_format_1(document, path)
    if document["format"] == 2:
        document["identity"].pop("folds", None)  # the plan determines it
        document["state"] = _migrate_state(document["state"])
    return document


def _migrate_state(old: dict[str, Any]) -> dict[str, Any]:
    """Return a state of format 2 as an archive of real fits, which resumes in the model stage."""
    errors, losses = old["errors"], old["losses"]
    scores = {k: None if fe is None else [fe, losses.get(k, fe)] for k, fe in errors.items()}
    if (pressure := old["pressure"]) is not None:  # early records had a provisional pressure
        for record, kind in product(old["history"], ("best", "mean")):
            fs, fe = record[f"{kind}_fs"], record[f"{kind}_fe"]
            record[f"{kind}_fitness"] = pressure * fs + (1 - pressure) * fe
    return {
        **{name: old[name] for name in ("seed", "generation", "population", "history")},
        **{name: old[name] for name in ("failures", "pressure", "seconds")},
        "stagnant_generations": old["stalled"],
        "offspring_count": 0,
        "offspring": old["brood"],
        "scores": scores,
        "origins": {},
        "proposals": sorted(filter(scores.get, old["trusted"]), key=errors.get)[:1],
        "front_proposals": [],
        "stages": [],
        "shrinkage": None,
        "default_pressure": DEFAULT_PRESSURE if old["first_format"] == 1 else None,
    }


def _migrate_format_1(document: dict[str, Any], path: Path) -> dict[str, Any]:
    state, identity = document["state"], document["identity"]
    del identity["population_size"]  # the plan determines it
    if identity["data"]["sample_weight"] != NO_WEIGHTS_DIGEST:  # format 1 kept rows of weight 0
        del identity["data"]
    elif (command := path.with_name("command.json")).exists():
        data = Path(json.loads(command.read_bytes())["flags"].get("data", "mnist-sample"))
        if data.is_dir() or set(map(str.lower, data.suffixes)).intersection(CONVERTED_SUFFIXES):
            del identity["data"]["X"]
    model = identity["estimator"]
    if model["class"] == "Pipeline" and model["steps"][0][0] == "binarize":
        identity |= {"estimator": model["steps"][1][1], "binarize": True}
    best_masks = state["favourites"]
    state |= {"losses": {}, "pressure": None, "first_format": 1}
    state["trusted"] = best_masks[max(best_masks, key=int)][:1] if best_masks else []
    return document | {"format": 2, "versions": {"gafs": document["version"]}}
