"""Checks that the files of a run directory, and the data, belong to one run."""

import binascii
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

from gafs.data.split import Split
from gafs.exceptions import InvalidInputError, StorageError
from gafs.models.serialization import read_model_metadata
from gafs.result import CHECKPOINT, FORMAT, MODEL, RESULT, SPLIT, Result
from gafs.search.checkpoint import Checkpoint
from gafs.search.fingerprint import compute_digest
from gafs.search.problem import Problem
from gafs.utils.storage import make_corrupt_file_error, read_versioned_json
from gafs.workflow.holdout import compute_split_digest


def verify_run(
    directory: Path,
    *,
    result: Result | None = None,
    problem: Problem | None = None,
    input_digests: dict[str, str] | None = None,
    check_model: bool = False,
) -> None:
    """Raise StorageError unless the files in `directory` agree with each other and the arguments.

    `problem` and `input_digests` describe the data and the settings as they are now.
    """
    if problem is not None:
        Checkpoint(directory / CHECKPOINT).resume(problem)
    sources = {
        SPLIT: _read_split_document(directory)["digests"] if (directory / SPLIT).exists() else None,
        RESULT: result and result.digests,
        "the input": input_digests,
    }
    known = {name: digests for name, digests in sources.items() if digests}
    for (first, expected), (second, actual) in pairwise(known.items()):
        if changed := [key for key in expected if expected[key] != actual.get(key)]:
            cause = f"they differ in their {' and '.join(changed)}"
            raise StorageError(f"{second} is from another run than {directory / first}: {cause}")
    if check_model and result is not None:
        expected_digest = result.digests and compute_result_digest(result)
        if read_model_metadata(directory / MODEL).get("result_digest") != expected_digest:
            raise StorageError(f"{directory / MODEL} is from another run than its {RESULT}")


def compute_result_digest(result: Result) -> str:
    """Return a digest of all that determines the final model."""
    estimator = result.settings["estimator"]
    return compute_digest([result.digests, result.indices, result.seed, estimator])


def serialize_split(split: Split, digests: dict[str, str]) -> str:
    return json.dumps({"format": FORMAT, "digests": digests} | split.to_document()) + "\n"


def read_split(directory: Path) -> Split:
    return Split.from_document(_read_split_document(directory))


def _read_split_document(directory: Path) -> dict[str, Any]:
    document = read_versioned_json(directory / SPLIT, FORMAT)
    try:
        if compute_split_digest(Split.from_document(document)) != document["digests"]["split"]:
            raise InvalidInputError("its digest does not match")
    except (KeyError, TypeError, binascii.Error, InvalidInputError) as error:
        raise make_corrupt_file_error(directory / SPLIT, error) from None
    return document
