"""A search's state, to and from disk as plain JSON. docs/formats.md describes the file."""

import hashlib
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from gafs.config import SearchConfig
from gafs.engine.archive import NO_SCORE, Archive, MaskScore, Origin
from gafs.engine.core import EngineState
from gafs.exceptions import InvalidInputError, StorageError
from gafs.migration.checkpoint import migrate_checkpoint
from gafs.result import FORMAT
from gafs.search.fingerprint import find_differences
from gafs.search.problem import Problem
from gafs.search.result_builder import get_versions
from gafs.search.stages.function import FunctionStage
from gafs.search.state import SearchState
from gafs.utils.seeds import draw_seed
from gafs.utils.storage import make_corrupt_file_error, read_versioned_json, write_atomically

SAVE_INTERVAL_RATIO = 150  # the time between saves, over the duration of one
JSON_FIELDS = ("stages", "shrinkage", "history", "pressure", "default_pressure", "seconds")


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._head: dict[str, Any] = {}
        self._next_save = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def load(self) -> SearchState | None:
        if not self.path.exists():
            return None
        document = read_versioned_json(self.path, FORMAT)
        try:
            if _compute_checksum(json.dumps(document["state"])) != document["checksum"]:
                raise InvalidInputError("its checksum does not match")
            document = migrate_checkpoint(document, self.path)
            self._head = {key: document[key] for key in ("versions", "identity")}
            return _decode(document["state"])
        except (KeyError, TypeError, InvalidInputError) as error:
            raise make_corrupt_file_error(self.path, error) from None

    def resume(self, problem: Problem) -> SearchState | None:
        """Return the saved state, or None. Raise StorageError if it is of another problem."""
        state, identity = self.load(), problem.identity
        versions = get_versions() | problem.model.versions
        upgraded = self._head.get("versions") != versions
        if state and (differences := find_differences(self._head["identity"], identity, upgraded)):
            raise StorageError(f"{self.path} is from another search: {'; '.join(differences[:5])}")
        self._head = {"format": FORMAT, "versions": versions, "identity": identity}
        return state

    def save(self, state: SearchState) -> None:
        start, body = time.monotonic(), json.dumps(_encode(state))
        head = json.dumps(self._head | {"checksum": _compute_checksum(body)})
        write_atomically(self.path, f'{head[:-1]}, "state": {body}}}\n')
        self._next_save = time.monotonic() + SAVE_INTERVAL_RATIO * (time.monotonic() - start)


def resume_config(
    config: SearchConfig, path: Path | None, default_seed: int | None = None
) -> SearchConfig:
    """Return `config` with an integer seed, and with the defaults of the checkpoint at `path`."""
    saved = Checkpoint(path).load() if path else None
    if saved and saved.default_pressure and config.pressure == "auto":
        config = replace(config, pressure=saved.default_pressure)
    default_seed = saved.engine.seed if saved else default_seed
    seed = default_seed if config.random_state is None else config.random_state
    return replace(config, random_state=draw_seed(seed))


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _encode_keys(keys: Iterable[bytes]) -> list[str]:
    return [b64encode(key).decode() for key in keys]


def _decode_keys(texts: Iterable[str]) -> list[bytes]:
    return [b64decode(text) for text in texts]


def _encode_mapping(values: dict[bytes, Any]) -> dict[str, Any]:
    return dict(zip(_encode_keys(values), values.values(), strict=True))


def _decode_mapping(values: dict[str, Any]) -> dict[bytes, Any]:
    return dict(zip(_decode_keys(values), values.values(), strict=True))


def _encode(state: SearchState) -> dict[str, Any]:
    engine, scores = state.engine, state.archive.scores[FunctionStage.name]
    # The origins of an unfinished cheap stage are not needed, since that stage restarts.
    is_started = state.proposals or engine.generation or engine.offspring
    return asdict(engine) | {
        "population": _encode_keys(engine.population),
        "offspring": _encode_keys(engine.offspring),
        "scores": _encode_mapping({k: None if s == NO_SCORE else s for k, s in scores.items()}),
        "origins": _encode_mapping(state.archive.origins if is_started else {}),
        "failures": _encode_mapping(state.failures),
        "proposals": _encode_keys(state.proposals),
        "front_proposals": _encode_keys(state.front_proposals),
        **{name: getattr(state, name) for name in JSON_FIELDS},
    }


def _decode(saved: dict[str, Any]) -> SearchState:
    values = {field.name: saved[field.name] for field in fields(EngineState)}
    values |= {name: tuple(_decode_keys(saved[name])) for name in ("population", "offspring")}
    archive = Archive(origins={k: Origin(*v) for k, v in _decode_mapping(saved["origins"]).items()})
    for key, score in _decode_mapping(saved["scores"]).items():
        archive.scores[FunctionStage.name][key] = MaskScore(*score) if score else NO_SCORE
    return SearchState(
        EngineState(**values),
        archive,
        proposals=_decode_keys(saved["proposals"]),
        front_proposals=_decode_keys(saved["front_proposals"]),
        failures=_decode_mapping(saved["failures"]),
        **{name: saved[name] for name in JSON_FIELDS},
    )
