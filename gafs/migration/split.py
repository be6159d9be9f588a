"""Formats 1 and 2 stored no split, so it is derived again by the rules that they had."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, PredefinedSplit

from gafs.data import Dataset
from gafs.data.dataset import Identifiers
from gafs.data.dataset_rows import build_rows, find_predefined_holdout
from gafs.data.split import Split
from gafs.data.tabular.cell_parsing import is_date_column
from gafs.data.tabular.identifiers import ColumnSource, Detector
from gafs.data.tabular.ids import DATE_REASON, ID_REASON, group_by_stem
from gafs.evaluation.samples import folds
from gafs.evaluation.samples.folds import Folds
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.tasks import Task
from gafs.search.fingerprint import compute_row_digest
from gafs.utils.frames import get_column_names

ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|index|key))|.*[a-z](Id|ID)|[A-Z]ID|Unnamed: \d+")


def migrate_split(
    rules: dict[str, Any],
    load_dataset: Callable[[Detector], Dataset],
    choose_task: Callable[[Any], type[Task]],
) -> Split:
    """Return the split of an old run. `rules` has its `id_format`, `split_format` and `seed`."""
    detect = _detect_format_1_ids if rules["id_format"] == 1 else _detect_format_2_ids
    dataset = load_dataset(detect)
    rows, notes = build_rows(dataset, choose_task(dataset.y), {}, is_new_run=False)
    holdout, overlap_notes = find_predefined_holdout(dataset, rows)
    seed, part_count = rules["seed"], max(4, len(rows) // folds.MAX_TEST_ROWS)
    is_format_1 = rules["split_format"] == 1 and rows.times is None
    file_rows = np.arange(len(dataset.y))  # format 1 also split the rows of weight 0
    if holdout is None:
        if is_format_1:
            part_count = max(4, len(file_rows) // folds.MAX_TEST_ROWS)
            fold_ids = _assign_folds(dataset, rows, file_rows, part_count, seed)
            holdout = _to_folds(fold_ids[rows.row_indices])[0]
        else:
            holdout = folds.make_holdout(rows, part_count, seed)
        holdout = holdout if len(holdout[1]) >= folds.MIN_TEST_ROWS else None
        file_rows = file_rows[fold_ids != 0] if holdout and is_format_1 else file_rows
    training = rows.take_rows(holdout[0]) if holdout else rows
    if is_format_1:
        fold_ids = _assign_folds(dataset, rows, file_rows, folds.OUTER_FOLDS, seed)
        outer_folds = _to_folds(fold_ids[np.searchsorted(file_rows, training.row_indices)])
    else:
        outer_folds = folds.make_folds(training, folds.OUTER_FOLDS, seed)
    notes, digest, ids = overlap_notes + notes, compute_row_digest(rows), dataset.identifiers
    return Split(len(rows), ids, rows.linked_ids, holdout, outer_folds, notes, digest)


def _to_folds(fold_ids: np.ndarray) -> Folds:
    return list(PredefinedSplit(fold_ids).split())


def _assign_folds(
    dataset: Dataset, rows: ValidatedData, row_indices: np.ndarray, fold_count: int, seed: int
) -> np.ndarray:
    """Format 1's splitter, which ignored duplicate rows."""
    rng = np.random.default_rng(seed)
    strata = np.unique(dataset.y[row_indices], return_inverse=True)[1] * rows.task.is_single_label
    groups = row_indices if dataset.groups is None else dataset.groups[row_indices]
    _, first_rows, group_ids = np.unique(groups, return_index=True, return_inverse=True)
    if dataset.groups is None or len(first_rows) >= 5 * fold_count:
        ranks = np.argsort(np.lexsort((rng.random(len(first_rows)), strata[first_rows])))
        return ranks[group_ids] % fold_count
    fold_ids = np.zeros(len(row_indices), int)
    shuffled = rng.permutation(len(first_rows))[group_ids]
    splits = GroupKFold(min(fold_count, len(first_rows))).split(row_indices, groups=shuffled)
    for fold_id, (_, test) in enumerate(splits):
        fold_ids[test] = fold_id
    return fold_ids


def _detect_format_2_ids(source: ColumnSource) -> Identifiers:
    dataset, table = source.dataset, source.table
    if not get_column_names(dataset.X):
        return Identifiers({})
    excluded = source.find_non_features(table)
    ids = [name for name, reason in excluded.items() if reason == ID_REASON]
    if not dataset.detect_groups or dataset.groups is not None or dataset.times is not None:
        return Identifiers(excluded, id_columns=ids)
    partitions = {}
    for name, column in table[ids].items():
        codes, is_text = pd.factorize(column)[0], column.dtype.kind == "O" and column.notna().all()
        if is_text and (stems := group_by_stem(column.astype(str).tolist())) is not None:
            partitions[f"the stem of {name!r}"] = stems
        elif column.dropna().duplicated().any():
            partitions[repr(name)] = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    groups, grouped_by = None, None
    for label, codes in sorted(partitions.items(), key=lambda item: -len(set(item[1]))):
        if groups is None or pd.Series(codes).groupby(groups).nunique().max() == 1:
            groups, grouped_by = codes, label  # the coarsest of the nested ids
    return Identifiers(excluded, groups, grouped_by, ids)


def _detect_format_1_ids(source: ColumnSource) -> Identifiers:
    columns = source.table.items() if get_column_names(source.dataset.X) else ()
    excluded = {}
    for index, (name, column) in enumerate(columns):
        is_date, is_first = is_date_column(column), source.has_unnamed_first_column and not index
        if name not in source.protected and (is_date or _is_id(column, is_first)):
            excluded[name] = DATE_REASON if is_date else ID_REASON
    return Identifiers(excluded, id_columns=[n for n in excluded if excluded[n] == ID_REASON])


def _is_id(column: pd.Series, is_first_unnamed: bool) -> bool:
    values, has_id_name = column.dropna(), bool(ID_NAME.fullmatch(str(column.name)))
    count = values.nunique()
    is_named_id = has_id_name and count > len(column) / 20
    if column.dtype.kind == "O":
        return count > max(0.9 * len(values), 19) or (is_named_id and count > 20)
    if column.dtype.kind not in "iuf" or count < 20 or (values[:200] % 1).any():
        return False
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    is_code = is_first_unnamed and values.min() >= 1_000
    is_counter = count == len(values) and (is_sorted or is_code or np.ptp(values) < 1.2 * count)
    return bool(is_named_id or is_counter)
