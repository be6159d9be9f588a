"""Chooses the rows that a study holds out for the test."""

from dataclasses import replace

import numpy as np

from gafs.data.dataset_rows import build_rows, find_predefined_holdout
from gafs.data.split import Split
from gafs.evaluation.samples import folds
from gafs.evaluation.samples.folds import Fold, make_holdout, remove_group_overlap
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.tasks import Task
from gafs.exceptions import InvalidInputError, StorageError
from gafs.ingestion import Inputs
from gafs.search.fingerprint import compute_digest, compute_row_digest
from gafs.utils.checks import format_list

OTHER_START_ROWS = (
    "The run in `start` had other rows, or another order of rows, so its test rows cannot be kept. "
    "If it selected on some of these rows, the test error is optimistic."
)


def split_rows(
    inputs: Inputs, task_type: type[Task], inherited: Split | None
) -> tuple[ValidatedData, Split]:
    """Validate and split the rows. The test rows of `inherited` stay, if it has the same rows."""
    dataset, config = inputs.dataset, inputs.config
    rows, notes = build_rows(dataset, task_type, inputs.fit_params)
    holdout, overlap_notes = find_predefined_holdout(dataset, rows)
    digest = compute_row_digest(rows)
    metric = rows.task.build_metric(config.scoring, rows, config.positive)
    needs_all_classes = rows.task.is_single_label and metric.name != "error"
    if holdout is None and inherited and inherited.row_digest == digest:
        holdout = inherited.holdout and remove_group_overlap(inherited.holdout, rows.cluster_ids)
    elif holdout is None:
        holdout = make_holdout(rows, max(4, len(rows) // folds.MAX_TEST_ROWS), config.random_state)
        if needs_all_classes and rows.times is None:
            holdout = _add_missing_classes(holdout, rows)
        holdout = holdout if len(holdout[1]) >= folds.MIN_TEST_ROWS else None
        notes += [OTHER_START_ROWS] if inherited else []
    test_y = rows.y[holdout[1]] if holdout and needs_all_classes else rows.y
    if missing := format_list(rows.task.find_absent_classes(test_y), 5):
        if len(np.unique(test_y)) < 2:
            raise InvalidInputError(
                f"the test rows have no row of the class {missing}, so {metric.name} cannot be "
                "estimated; more rows of that class are needed"
            )
        notes.append(f"The test rows lack these classes, which the estimate omits: {missing}.")
    notes, identifiers = overlap_notes + notes, dataset.identifiers
    return rows, Split(len(rows), identifiers, rows.linked_ids, holdout, None, notes, digest)


def restore_rows(inputs: Inputs, task_type: type[Task], split: Split) -> ValidatedData:
    """Validate the rows of a run that stored `split`."""
    rows = build_rows(inputs.dataset, task_type, inputs.fit_params, is_new_run=False)[0]
    if len(rows) != split.row_count:
        raise StorageError(f"the data has {len(rows):,} rows, but the run had {split.row_count:,}")
    return replace(rows, linked_ids=split.unit_ids)


def compute_split_digest(split: Split) -> str:
    """Return a digest of `split` without its outer folds, which a resumed run may add."""
    return compute_digest(replace(split, outer_folds=None).to_document())


def _add_missing_classes(holdout: Fold, rows: ValidatedData) -> Fold:
    """Move one training cluster of each class that the test rows lack, if another is left."""
    train, test = holdout
    for label in rows.task.find_absent_classes(rows.y[test]):
        if len(units := np.unique(rows.cluster_ids[train][rows.y[train] == label])) > 1:
            is_moved = rows.cluster_ids[train] == units[0]
            train, test = train[~is_moved], np.union1d(test, train[is_moved])
    return train, test
