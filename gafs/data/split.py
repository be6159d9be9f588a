"""The columns, groups and split indices of a run, as split.json stores them."""

from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gafs.data.dataset import Identifiers
from gafs.data.tabular.identifiers import ColumnSource
from gafs.evaluation.samples.folds import Fold, Folds
from gafs.exceptions import StorageError


@dataclass(frozen=True)
class Split:
    """Its indices count the rows that have a target and a weight, with any test rows last."""

    row_count: int
    identifiers: Identifiers
    unit_ids: np.ndarray | None  # cluster id of each row; no split divides a cluster
    holdout: Fold | None  # None under nested cross-validation
    outer_folds: Folds | None
    notes: list[str]
    row_digest: str = ""  # digest of the targets and times, to match the split to a dataset

    def get_identifiers(self, source: ColumnSource) -> Identifiers:
        """A detector that returns the stored identifiers, and so detects nothing again."""
        groups, available = self.identifiers.groups, {*source.table, *source.dropped}
        if groups is not None and len(groups) != (row_count := len(source.table)):
            raise StorageError(f"it has {row_count:,} rows, but the run had {len(groups):,}")
        if missing := sorted(set(self.identifiers.id_columns) - available):
            raise StorageError(f"the run's id column {missing[0]!r} is missing")
        return self.identifiers

    def to_document(self) -> dict[str, Any]:
        def encode_fold(fold: Fold) -> list[str]:
            masks = (np.isin(np.arange(self.row_count), indices) for indices in fold)
            return [b64encode(np.packbits(mask).tobytes()).decode() for mask in masks]

        groups = self.identifiers.groups
        return {
            "row_count": self.row_count,
            "row_digest": self.row_digest,
            "identifiers": asdict(self.identifiers)
            | {"groups": None if groups is None else groups.tolist()},
            "unit_ids": None if self.unit_ids is None else self.unit_ids.tolist(),
            "holdout": self.holdout and encode_fold(self.holdout),
            "outer_folds": [encode_fold(fold) for fold in self.outer_folds or ()] or None,
            "notes": self.notes,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Split:
        def decode_fold(masks: list[str]) -> Fold:
            train, test = (np.unpackbits(bytearray(b64decode(mask))) for mask in masks)
            return np.flatnonzero(train), np.flatnonzero(test)

        groups, unit_ids = document["identifiers"]["groups"], document["unit_ids"]
        return cls(
            document["row_count"],
            Identifiers(**document["identifiers"] | {"groups": groups and np.array(groups)}),
            unit_ids and np.array(unit_ids),
            document["holdout"] and decode_fold(document["holdout"]),
            document["outer_folds"] and [*map(decode_fold, document["outer_folds"])],
            document["notes"],
            document["row_digest"],
        )
