"""Builds a Result from the last stage of a search and its selected mask."""

import math
import platform
from collections import Counter
from importlib.metadata import version
from typing import Any, cast

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import Origin, pack
from gafs.result import Result
from gafs.search.stages.function import FunctionStage
from gafs.sections import OriginSection, Point
from gafs.version import __version__

LIBRARIES = ("numpy", "scikit-learn", "deap", "joblib")


def get_versions() -> dict[str, str]:
    versions = {"gafs": __version__, "python": platform.python_version()}
    return versions | {library: version(library) for library in LIBRARIES}


def build_point(stage: FunctionStage, mask: Mask, fe: float) -> Point:
    indices = np.flatnonzero(stage.constraints.expand_mask(mask)).tolist()
    return {
        "n_selected": len(indices),
        "fs": stage.objective.compute_fs(mask),
        "fe": fe,
        "indices": indices,
        "names": [stage.constraints.names[index] for index in indices],
    }


def build_result(stage: FunctionStage, selected: Mask, stop_reason: str, seconds: float) -> Result:
    objective, state = stage.objective, stage.state
    point = build_point(stage, selected, stage.scores[pack(selected)].fe)
    fittest, fittest_score = stage.find_fittest()
    origin: Origin | None = state.archive.origins.get(pack(selected))
    stage_seconds = seconds - sum(record["seconds"] for record in state.stages)
    return Result(
        **cast(Any, point),
        pressure=objective.pressure,
        n_features_in=len(stage.constraints.names),
        fitness=objective.compute_fitness(selected, point["fe"]),
        price=objective.price if math.isfinite(objective.price) else None,
        evaluations=len(stage.scores),
        failures=dict(Counter(state.failures.values())),
        stop_reason=stop_reason,
        interrupted=stop_reason == "interrupted",
        seconds=seconds,
        seed=state.engine.seed,
        front=_build_front(stage, point),
        history=state.history,
        rehearsal=state.shrinkage and {"ordering": "ridge", **state.shrinkage},
        versions=get_versions(),
        best_scored=build_point(stage, fittest, fittest_score.fe),
        stages=[*state.stages, stage.build_record(stage_seconds)],
        origin=cast(OriginSection | None, origin and origin._asdict()),
    )


def _build_front(stage: FunctionStage, selected: Point) -> list[Point]:
    """Return the masks that no cheaper one matches in both the loss and the FE."""
    compute_fs, min_loss, points = stage.objective.compute_fs, math.inf, [selected]
    for mask, score in sorted(
        stage.list_scored(), key=lambda pair: (compute_fs(pair[0]), pair[1].loss)
    ):
        if score.loss < min_loss:
            min_loss, fs = score.loss, compute_fs(mask)
            # The final selection rejected any mask that outscores `selected` at no more cost.
            if fs > selected["fs"] or (fs < selected["fs"] and score.fe > selected["fe"]):
                points.append(build_point(stage, mask, score.fe))
    front: list[Point] = []
    for point in sorted(points, key=lambda point: point["fs"]):
        if not front or point["fe"] < front[-1]["fe"]:
            front.append(point)
    return front
