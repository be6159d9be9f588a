"""All that a search needs to resume."""

from dataclasses import dataclass, field
from typing import Any

from gafs.engine.archive import Archive
from gafs.engine.core import EngineState
from gafs.sections import StageRecord


@dataclass
class SearchState:
    engine: EngineState  # of the model stage
    archive: Archive = field(default_factory=Archive)
    stages: list[StageRecord] = field(default_factory=list)  # the finished cheap stages
    proposals: list[bytes] = field(default_factory=list)  # theirs; the first is their choice
    front_proposals: list[bytes] = field(default_factory=list)  # only for the Pareto front
    shrinkage: dict[str, Any] | None = (
        None  # the ridge and the size, if cross-validation chose them
    )
    history: list[dict[str, Any]] = field(default_factory=list)
    failures: dict[bytes, str] = field(default_factory=dict)  # the reason of each failed mask
    pressure: float | None = None  # as found under "auto"
    default_pressure: float | None = None  # replaces "auto", as when the search began
    seconds: float = 0.0
