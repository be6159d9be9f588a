"""Cross-validation and holdout splits that respect groups, duplicate rows and times."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    check_cv,
)

from gafs.constraints import Indices
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.models.adapters.boosters import splitter_uses_groups
from gafs.utils.checks import check_count

Fold = tuple[Indices, Indices]
Folds = list[Fold]
MIN_TEST_ROWS, MAX_TEST_ROWS = 100, 20_000  # below MIN_TEST_ROWS, a study uses nested CV
OUTER_FOLDS = 5


def make_folds(rows: ValidatedData, count: int, seed: int) -> Folds:
    """Return up to `count` shuffled, stratified folds, or forward-chaining folds for times."""
    if rows.times is not None:
        return _make_forward_folds(rows, np.linspace(0.5, 1, count + 1))
    _, first_rows, clusters = np.unique(rows.cluster_ids, return_index=True, return_inverse=True)
    if len(first_rows) < 2:
        raise InvalidInputError("too few groups to split: `groups` and duplicate rows leave 1")
    count, strata = min(count, len(first_rows)), rows.task.get_strata(rows.y[first_rows])
    if len(first_rows) < 5 * count and np.ptp(sizes := np.bincount(clusters)) > sizes.mean() / 2:
        # With few groups of unequal size, balance the row counts instead of the classes.
        shuffled = np.random.default_rng(seed).permutation(len(first_rows))[clusters]
        return list(GroupKFold(count).split(clusters, groups=shuffled))
    splitter_type = StratifiedKFold if np.bincount(strata).max() >= count else KFold
    splitter = splitter_type(count, shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore"):  # a rare class may be absent from some folds
        masks = [np.isin(clusters, test) for _, test in splitter.split(first_rows, strata)]
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in masks]


def make_holdout(rows: ValidatedData, fold_count: int, seed: int) -> Fold:
    """Return a split that tests on 1 / `fold_count` of `rows`: the latest, if they have times."""
    if rows.times is not None:
        return _make_forward_folds(rows, np.array([1 - 1 / fold_count, 1]))[0]
    return make_folds(rows, fold_count, seed)[0]


def resolve_cv(cv: Any, rows: ValidatedData, seed: int) -> Folds:
    """Return the folds of `cv`: a fold count, a splitter or a list of splits."""
    if isinstance(cv, Integral):
        return make_folds(rows, check_count("cv", cv, minimum=2), seed)
    with reject_invalid_input("cv"):
        splitter = check_cv(cv)
    if has_explicit_indices(cv):  # explicit indices also count the rows of weight 0
        positions = np.full(rows.matrix.shape[0], -1)
        positions[rows.row_indices] = np.arange(len(rows))
        splits = _list_splits(splitter, None, None, None)
    else:
        positions = np.arange(len(rows))
        splits = _list_splits(splitter, rows.build_input(None), rows.y, rows.groups)
    try:
        folds = [(positions[train], positions[test]) for train, test in splits]
    except IndexError as error:
        raise InvalidInputError(f"cv names rows that X does not have: {error}") from None
    folds = [(train[train >= 0], test[test >= 0]) for train, test in folds]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise InvalidInputError("cv must give at least one split, with rows on both sides")
    for train, test in folds:
        groups = None if rows.has_detected_groups else rows.groups
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise InvalidInputError("cv puts a group on both sides of a split; use GroupKFold")
        if rows.times is not None and rows.times[train].max() >= rows.times[test].min():
            raise InvalidInputError("cv trains on rows that are not earlier than those it scores")
    if is_population(folds):
        return folds
    return [remove_group_overlap(fold, rows.cluster_ids) for fold in folds]


def has_explicit_indices(cv: Any) -> bool:
    is_generated = cv is None or isinstance(cv, Integral) or hasattr(cv, "split")
    return not is_generated or isinstance(cv, PredefinedSplit)


def is_time_series_splitter(cv: Any, X: Any, y: Any, groups: Any) -> bool:
    """Return whether `cv` is a splitter whose training rows always precede its test rows."""
    if has_explicit_indices(cv) or not hasattr(cv, "split"):
        return False
    if type(cv).__module__.startswith("sklearn."):
        return isinstance(cv, TimeSeriesSplit)
    splits = _list_splits(cv, X, y, groups)
    return all(len(train) and len(test) and max(train) < min(test) for train, test in splits)


def is_population(folds: Folds) -> bool:
    """Return whether the test rows are also training rows, so there is no sampling error."""
    return bool(np.isin(folds[0][1], folds[0][0]).all())


def remove_group_overlap(fold: Fold, cluster_ids: np.ndarray) -> Fold:
    """Return `fold` with no cluster in both the training and the test indices.

    Overlapping clusters are removed from the test set. If they are over half of it, up to a
    quarter of the training clusters are first removed from the training set.
    """
    train, test = fold
    if (shared := np.isin(cluster_ids[test], cluster_ids[train])).mean() > 0.5:
        overlapping = np.random.default_rng(0).permutation(np.unique(cluster_ids[test[shared]]))
        dropped = overlapping[: len(set(cluster_ids[train])) // 4 + 1]
        train = train[~np.isin(cluster_ids[train], dropped)]
    return train, test[~np.isin(cluster_ids[test], cluster_ids[train])]


def compute_se_inflation(folds: Folds) -> float:
    """Return the Nadeau-Bengio standard error correction for overlapping training sets."""
    train_rows, test_rows = (np.unique(np.concatenate(side)) for side in zip(*folds, strict=True))
    shared = len(np.intersect1d(train_rows, test_rows))
    return float(np.sqrt(1 + shared / np.mean([len(train) for train, _ in folds])))


def _list_splits(splitter: Any, X: Any, y: Any, groups: Any) -> Folds:
    params = {"groups": groups} if splitter_uses_groups(splitter) else {}
    with reject_invalid_input("cv"):
        return list(splitter.split(X, y, **params))


def _make_forward_folds(rows: ValidatedData, quantiles: np.ndarray) -> Folds:
    """Return forward-chaining folds between the time `quantiles`. Ties are never split."""
    assert rows.times is not None
    times = np.sort(rows.times)
    starts = times[(quantiles[:-1] * len(times)).astype(int)]
    starts = np.unique(np.maximum(starts, times[0] + 1))
    folds = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        is_train = rows.times < start
        is_overlap = np.isin(rows.cluster_ids, rows.cluster_ids[is_train])
        is_test = ~is_train & (rows.times < end) & ~is_overlap
        if is_test.any():
            folds.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
    if not folds:
        cause = "every row has the same time" if rows.linked_ids is None else "no group starts late"
        raise InvalidInputError(f"no later rows are left to score: {cause}")
    return folds
