"""Validates a Dataset, with any test rows, and links the rows that depend on one another."""

import re
from dataclasses import replace
from itertools import product, takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gafs.data.dataset import Dataset
from gafs.data.tabular.cell_parsing import to_categories
from gafs.data.tabular.identifiers import SubjectFinder, combine_partitions, find_candidate_columns
from gafs.data.tabular.row_dependence import MIN_REGULAR_LEVELS, MIN_TARGET_ICC, Partition
from gafs.evaluation.samples.duplicates import merge_clusterings
from gafs.evaluation.samples.folds import Fold, remove_group_overlap
from gafs.evaluation.samples.near_duplicates import find_near_duplicates
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.samples.validation import check_rows, check_times, compute_ranks
from gafs.evaluation.tasks import Task
from gafs.evaluation.tasks.base import check_column
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import format_list
from gafs.utils.frames import align_columns, get_column_names, is_frame, to_pandas

MISSING_CODE = re.compile(r"(-9+[78]?|9{2,}|9+[78]|-7{2,}|-8{2,})(\.9+)?")


def build_rows(
    dataset: Dataset, task_type: type[Task], fit_params: dict[str, Any], is_new_run: bool = True
) -> tuple[ValidatedData, list[str]]:
    """Return the validated rows, with the test rows last, and notes on the dependent ones.

    Unless `is_new_run`, it does not repeat the checks whose outcome a run has stored.
    """
    if dataset.test is None:
        roles = dataset.weights, dataset.groups, dataset.times
        rows = check_rows(dataset.X, dataset.y, task_type, *roles, **fit_params)
    else:
        rows = _append_test_rows(dataset, dataset.test, task_type, fit_params)
    if dataset.whole_population:
        return replace(rows, duplicate_ids=None, linked_ids=None), []
    rows, notes = replace(rows, has_detected_groups=bool(dataset.grouped_by)), []
    ids = () if rows.duplicate_ids is None else rows.duplicate_ids[rows.is_input_row]
    if count := len(ids) - len(np.unique(ids)):
        notes.append(f"{count:,} row(s) are duplicates, which stay on one side of every split.")
    if is_new_run:
        _check_missing_codes(rows.y)
    if is_new_run and dataset.detect_groups and (clusters := _find_replicates(rows)) is not None:
        rows = replace(rows, linked_ids=merge_clusterings(rows.linked_ids, clusters))
        notes.append(
            f"The rows form {len(np.unique(clusters)):,} clusters of near-duplicates, which "
            "stay on one side of every split; `detect_groups=False` undoes that."
        )
    return rows, notes


def find_predefined_holdout(dataset: Dataset, rows: ValidatedData) -> tuple[Fold | None, list[str]]:
    """Return the training and test rows that the data itself defines, if any, and notes."""
    indices = np.arange(len(rows))
    if dataset.whole_population:
        return (indices, indices), []
    if dataset.test is None and not dataset.n_validation:
        return None, []
    validation_count = 0 if dataset.test else dataset.n_validation
    is_test = rows.row_indices >= rows.input_row_count - validation_count
    given = indices[~is_test], indices[is_test]
    if rows.task.is_single_label and not np.isin(rows.y[is_test], rows.y[~is_test]).any():
        train, test = (format_list(np.unique(rows.y[side]).tolist(), 5) for side in given)
        raise InvalidInputError(f"no test label ({test}) is among the training labels ({train})")
    fold = remove_group_overlap(given, rows.cluster_ids)
    return fold, [
        f"Left out {len(before) - len(after):,} {side} row(s) that repeat a row or a subject of "
        "the other side."
        for side, before, after in zip(("training", "test"), given, fold, strict=True)
        if len(after) < len(before)
    ]


def _check_missing_codes(y: np.ndarray) -> None:
    """Raise InvalidInputError if a target has a code such as -99, far from its other values."""
    y = y[y.dtype.names[1]] if y.dtype.names else y
    for column, sign in product(y.reshape(len(y), -1).T if y.dtype.kind in "if" else (), (1, -1)):
        values = np.unique(sign * column[~np.isnan(column)])[::-1]
        codes = [*takewhile(MISSING_CODE.fullmatch, (f"{x:.10g}" for x in sign * values[:4]))]
        others = values[len(codes) :]
        gap = values[len(codes) - 1] - others[0] if codes and len(others) > 1 else 0
        is_isolated = gap and gap > np.ptp(others)
        if is_isolated and (codes[0] not in ("97", "98") or (sign * column > others[0]).sum() > 1):
            raise InvalidInputError(
                f"the target has the value {codes[0]}, which is far from its others and looks like "
                "a missing-value code; remove those rows or empty those cells. If it is a real "
                "class, give the labels as text, or pass the column in `categorical`"
            )


def _find_replicates(rows: ValidatedData) -> np.ndarray | None:
    """Return an id for each row's cluster of near-duplicates, or None if there are none."""
    copy_ids = np.arange(len(rows)) if rows.duplicate_ids is None else rows.duplicate_ids
    _, first_indices, inverse = np.unique(copy_ids, return_index=True, return_inverse=True)
    clusters = find_near_duplicates(rows.matrix, rows.row_indices[first_indices], rows.categorical)
    if clusters is None:
        return None
    clusters, class_count = clusters[inverse], len(np.unique(rows.task.get_strata(rows.y)))
    if clusters.max() + 1 < max(MIN_REGULAR_LEVELS, 2 * class_count):
        return None  # the clusters coincide with the target classes
    merged_count = len(np.unique(merge_clusterings(rows.linked_ids, clusters)))
    if merged_count < min(MIN_REGULAR_LEVELS, len(np.unique(rows.cluster_ids))):
        return None  # the clusters are crossed with the groups, as in a factorial design
    if rows.times is None:
        return clusters
    # In a time series, repeated features cause leakage only if the target also repeats.
    finder = SubjectFinder(pd.DataFrame(), rows.y)
    levels = finder.make_partition("", pd.Series(clusters).astype(str))
    return clusters if levels.has_repeats and levels.target_icc >= MIN_TARGET_ICC else None


def _append_test_rows(
    dataset: Dataset, test: Dataset, task_type: type[Task], fit_params: dict[str, Any]
) -> ValidatedData:
    train_count, test_count = dataset.X.shape[0], test.X.shape[0]
    for name, part, count in [("training", dataset, train_count), ("test", test, test_count)]:
        if len(part.y) != count:
            raise InvalidInputError(f"there are {count:,} {name} rows, but {len(part.y):,} targets")

    def append_ranks(train_values: np.ndarray, test_values: Any) -> np.ndarray:
        """The test rows are later than the training rows, and in other groups."""
        test_ranks = np.arange(test_count) if test_values is None else compute_ranks(test_values)
        return np.append(compute_ranks(train_values), train_count + test_ranks)

    weights = groups = times = None
    if dataset.weights is not None:
        weights = check_column("sample_weight", dataset.weights, train_count)
        weights = np.append(weights, np.ones(test_count) if test.weights is None else test.weights)
    if dataset.groups is not None:
        groups = append_ranks(check_column("groups", dataset.groups, train_count), test.groups)
    if dataset.times is not None:
        times = append_ranks(check_times(dataset.times, train_count), test.times)
    X, y = _concatenate(dataset.X, test.X), _concatenate(dataset.y, test.y)
    rows = check_rows(X, y, task_type, weights, groups, times, **fit_params)
    if (subjects := _link_subjects(dataset, test, X, y)) is not None:
        subjects = subjects[rows.row_indices]
        rows = replace(rows, linked_ids=merge_clusterings(rows.linked_ids, subjects))
    return replace(rows, input_row_count=train_count)


def _link_subjects(dataset: Dataset, test: Dataset, X: Any, y: Any) -> np.ndarray | None:
    """Return groups over the training and test rows, from the columns that both have."""
    if dataset.subjects is None or test.subjects is None or not dataset.detect_groups:
        return None
    table = pd.DataFrame(X, copy=False).set_axis(dataset.names, axis=1)
    finder, subjects = SubjectFinder(table, y), (dataset.subjects, test.subjects)
    partitions: list[Partition] = []
    for name in dataset.subjects.columns.intersection(test.subjects.columns):
        sides = [to_categories(ids[name]).astype(object) for ids in subjects]
        partitions += finder.partition_by_id(name, pd.concat(sides, ignore_index=True))
    grouping = [p for p in partitions if repr(p.name) in (dataset.grouped_by or "")]
    has_given_groups = dataset.groups is not None and not dataset.grouped_by
    if grouping or has_given_groups or dataset.times is not None:
        return combine_partitions(grouping)[0]
    # An id that is unique in the training set may recur in the test set, or be a restarted counter.
    partitions = [partition for partition in partitions if partition.is_dependent]
    columns = {name: table[name] for name in find_candidate_columns(table)}
    return combine_partitions(partitions + finder.detect_subjects(columns, partitions))[0]


def _concatenate(first: Any, second: Any) -> Any:
    if is_frame(first):
        first, second = to_pandas(first), to_pandas(align_columns(second, get_column_names(first)))
        second = pd.DataFrame(second).set_axis(first.columns, axis=1)
        both = pd.concat([first, second], ignore_index=True)
        # pd.concat drops the categorical dtype if the categories differ.
        return both.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    if sparse.issparse(first):
        return sparse.vstack([first, sparse.csr_matrix(second)], format="csr")
    return np.concatenate([first, second])
