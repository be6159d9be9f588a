"""Finds the columns that are not features, and the groups of rows that belong to one subject."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from gafs.data.dataset import Dataset, Identifiers
from gafs.data.tabular import ids, row_dependence
from gafs.data.tabular.row_dependence import HIGH_ICC, MIN_TARGET_ICC, Partition, RowDistances
from gafs.evaluation.samples.duplicates import merge_clusterings
from gafs.evaluation.tasks.classification import Classification
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import format_list
from gafs.utils.frames import drop_columns, get_column_names, is_frame, take_submatrix, to_pandas

MAX_EDGE_COLUMNS = 100  # numeric columns tested at each end of a wide table
MAX_BLOCK_ROWS = 30  # maximum number of consecutive replicates without an id column
# The suffix that numbers a replicate, as in "blend 7 b" or "S12r2".
LAST_TOKEN = re.compile(r"(?<=\w)[\W_]+[^\W_]+\W*$|(?<=\d)[A-Za-z]+\d*$")


@dataclass
class ColumnSource:
    """The input of a detector of identifiers."""

    dataset: Dataset
    protected: Collection[str]  # columns that the user declares to be features
    dropped: pd.DataFrame  # non-feature columns, which may still identify subjects
    known_ids: Collection[str] = ()

    @cached_property
    def table(self) -> pd.DataFrame:
        X = to_pandas(self.dataset.X)
        if get_column_names(X):
            return X
        return pd.DataFrame(X, copy=False).set_axis(self.dataset.names, axis=1)

    def get_column(self, name: str) -> pd.Series:
        return (self.dropped if name in self.dropped else self.table)[name]

    def find_non_features(self, table: pd.DataFrame) -> dict[str, str]:
        """Return the known ids, and the columns of `table` that their name or values exclude."""
        known = dict.fromkeys((n for n in self.known_ids if n not in self.protected), ids.ID_REASON)
        return ids.find_non_features(table, self.protected, self.has_unnamed_first_column) | known

    @property
    def has_unnamed_first_column(self) -> bool:
        dataset = self.dataset
        return not dataset.has_header and dataset.names[:1] == (dataset.columns or [])[:1]


type Detector = Callable[[ColumnSource], Identifiers]


def exclude_identifiers(source: ColumnSource, detect: Detector) -> Dataset:
    """Return the dataset without its ids, counters and dates, and with its groups."""
    dataset, X = source.dataset, source.dataset.X
    is_matrix = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype != np.uint8
    if dataset.image_shape or not (is_frame(X) or is_matrix):
        return dataset
    identifiers, names = detect(source), dataset.names
    dropped = [n for n in source.dropped if n in (dataset.columns or ())]  # omits index levels
    excluded = dict.fromkeys(dropped, ids.DROPPED_REASON) | identifiers.excluded
    kept = [index for index, name in enumerate(names) if name not in excluded]
    if not kept:
        raise InvalidInputError(
            f"no feature columns are left, since {format_list(excluded, 5)} are dropped, "
            "ids or dates; pass the features in `include`, or check the file's `delimiter`"
        )
    dataset = replace(dataset, identifiers=identifiers, ids=identifiers.id_columns)
    dataset.subjects = pd.DataFrame({name: source.get_column(name).array for name in dataset.ids})
    if len(kept) < len(names):
        dataset.columns, dataset.feature_names = dataset.columns or names, [names[i] for i in kept]
        is_named = isinstance(X, pd.DataFrame) and get_column_names(X)
        dataset.X = drop_columns(X, excluded) if is_named else take_submatrix(X, None, kept)
    if excluded:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in excluded.items())
        remedy = " `include` puts one back." * (set(excluded.values()) != {ids.DROPPED_REASON})
        dataset.notes = [*dataset.notes, f"Left out: {reasons}.{remedy}"]
    if identifiers.groups is not None:
        dataset.groups, dataset.grouped_by = identifiers.groups, identifiers.grouped_by
    return dataset


def find_identifiers(source: ColumnSource) -> Identifiers:
    """Detect ids by their names and values, and subjects by the similarity of their rows."""
    dataset, table = source.dataset, source.table
    candidates = [name for name in find_candidate_columns(table) if name not in source.protected]
    examined = table if is_frame(dataset.X) else table[candidates]
    excluded = source.find_non_features(examined)
    if len(excluded) == table.shape[1] and not get_column_names(dataset.X):
        return Identifiers({})  # every column of an unnamed array matched, so treat none as an id
    reasons = excluded | ids.find_non_features(source.dropped, (), False)
    id_columns = [name for name, reason in reasons.items() if reason == ids.ID_REASON]
    finder = SubjectFinder(drop_columns(table, excluded), dataset.y)
    declared = [p for n in id_columns for p in finder.partition_by_id(n, source.get_column(n))]
    candidates += find_candidate_columns(source.dropped)
    columns = {name: source.get_column(name) for name in candidates if name not in reasons}
    detected = finder.detect_subjects(columns, declared)
    for partition in filter(_is_identifier, detected):
        id_columns.append(partition.name)
        excluded |= {partition.name: ids.ID_REASON} if partition.name in table else {}
    if not dataset.detect_groups or dataset.groups is not None:
        return Identifiers(excluded, id_columns=id_columns)
    partitions = declared + detected or finder.find_implicit_partitions()
    if dataset.times is not None:  # in a time series, group only if y is constant per subject
        partitions = [p for p in partitions if p.has_repeats and p.target_icc >= MIN_TARGET_ICC]
    return Identifiers(excluded, *combine_partitions(partitions), id_columns)


class SubjectFinder:
    """Tests partitions of the rows against the features `X` and the target `y`."""

    def __init__(self, X: pd.DataFrame, y: Any) -> None:
        self._y = pd.DataFrame(y).reset_index(drop=True)
        self._distances = RowDistances(X), RowDistances(self._y)

    def make_partition(self, name: str, column: pd.Series, label: str | None = None) -> Partition:
        return Partition(name, label or repr(name), column, *self._distances)

    def partition_by_id(self, name: str, column: pd.Series) -> Iterator[Partition]:
        """Yield the groups that a known id marks, if any: by its stem, or by its repeats."""
        if column.isna().mean() > 0.3 and column.dropna().is_unique and pd.notna(column.iloc[0]):
            column = column.ffill()  # merged cells are exported with the id in their first row only
        label = f"the stem of {name!r}"
        if column.dtype.kind == "O" and column.notna().all():
            words = column.astype(str)
            if (stems := ids.group_by_stem(words.tolist())) is not None:
                yield self.make_partition(name, pd.Series(stems), label)
                return
            stem = self.make_partition(name, words.str.replace(LAST_TOKEN, "", regex=True), label)
            is_coarser = len(stem.sizes) < words.nunique()
            if is_coarser and self._is_subject_partition(stem) and stem.is_dependent:
                yield stem
                return
        if (partition := self.make_partition(name, column)).sizes.max() > 1:
            yield partition

    def detect_subjects(
        self, columns: dict[str, pd.Series], declared: list[Partition]
    ) -> list[Partition]:
        """Return the `columns` that behave like subjects' ids, but not the subjects' attributes."""
        detected: list[Partition] = []
        partitions = starmap(self.make_partition, columns.items())
        accepted = [*filter(self._is_subject_partition, partitions)]
        accepted.sort(key=lambda p: (-len(p.sizes), p.is_numeric, not p.is_regular))
        for partition in accepted:
            finer = [p for p in declared + detected if p.has_repeats and p.refines(partition)]
            is_second_id = not partition.is_numeric and any(map(partition.refines, finer))
            if is_second_id or not finer:
                detected.append(partition)
        return detected

    def find_implicit_partitions(self) -> list[Partition]:
        """Return replicates that no column marks: by a measured target, or in equal blocks."""
        row_count, codes = len(self._y), row_dependence.encode_levels(self._y.iloc[:, -1])
        columns = {
            f"a block of {size} rows": pd.Series(np.arange(row_count) // size)
            for size in range(MAX_BLOCK_ROWS, 1, -1)
            if not row_count % size and not np.ptp(codes.reshape(-1, size), axis=1).any()
        }
        if self._class_count == 1 and self._y.dtypes.iloc[-1].kind in "iuf":
            columns = {"a value of the target": self._y.iloc[:, -1]} | columns
        partitions = (self.make_partition("", column, label) for label, column in columns.items())
        finer = filter(self._is_finer_than_classes, partitions)
        accepted = [partition for partition in finer if partition.has_replicate_levels]
        return sorted(accepted, key=lambda partition: -partition.feature_icc)[:1]

    def _is_subject_partition(self, partition: Partition) -> bool:
        return self._is_finer_than_classes(partition) and partition.has_subject_structure

    def _is_finer_than_classes(self, partition: Partition) -> bool:
        return len(self._y) >= ids.MIN_ROWS and len(partition.sizes) >= 2 * self._class_count

    @cached_property
    def _class_count(self) -> int:
        column = self._y.iloc[:, -1].dropna()
        is_classes = len(column) and Classification.is_class_target(column.to_numpy())
        return column.nunique() if is_classes else 1


def combine_partitions(partitions: list[Partition]) -> tuple[np.ndarray | None, str | None]:
    """Return groups that keep every partition's levels whole, and their description."""
    by_fineness = sorted(partitions, key=lambda partition: -len(partition.sizes))
    dependent = [partition for partition in by_fineness if partition.is_dependent]
    # Crossed ids, such as customers and products, may link every row to every other.
    for sources in (by_fineness, dependent or by_fineness[:1]) if partitions else ():
        groups = merge_clusterings(*(partition.group_ids for partition in sources))
        assert groups is not None
        max_size = max(len(groups) / 2, *(partition.sizes.max() for partition in sources))
        if np.bincount(groups).max() <= max_size:
            outer = [p for i, p in enumerate(sources) if not any(map(p.refines, sources[i + 1 :]))]
            return groups, " or ".join(partition.label for partition in outer)
    if partitions:
        raise InvalidInputError(
            f"{' and '.join(partition.label for partition in dependent)} each mark dependent rows, "
            "and together they link most rows into one group; pass as `groups` the one whose "
            "new values the estimate must hold for"
        )
    return None, None


def _is_identifier(partition: Partition) -> bool:
    """Return False for a number that may be a measurement of the subject, such as an age."""
    if partition.is_numeric and (partition.column.dropna() % 1).any():
        return False
    if not partition.is_numeric or partition.is_regular:
        return True
    return partition.target_icc >= MIN_TARGET_ICC or partition.feature_icc >= HIGH_ICC


def find_candidate_columns(table: pd.DataFrame) -> list[str]:
    """Return the text columns, and the integer or repeating columns near either end of `table`."""
    kinds = np.array([dtype.kind for dtype in table.dtypes], dtype=str)
    numeric = np.flatnonzero(np.isin(kinds, [*"iuf"]))
    numeric = np.union1d(numeric[:MAX_EDGE_COLUMNS], numeric[-MAX_EDGE_COLUMNS:])
    head = np.nan_to_num(table.iloc[:1_000, numeric].to_numpy(dtype=float, na_value=np.nan))
    repeat_counts = (np.diff(np.sort(head, axis=0), axis=0) == 0).sum(axis=0)
    is_candidate = ~(head % 1).any(axis=0) | (repeat_counts >= len(head) / 2)
    return table.columns[np.union1d(numeric[is_candidate], np.flatnonzero(kinds == "O"))].tolist()
