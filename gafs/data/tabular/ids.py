"""Detects ids, row counters and dates from a column's own name and values."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from gafs.data.tabular.cell_parsing import is_date_column

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|key)|index|file ?_?name"
    r"|(patient|subject|participant|customer|sample|user|record|row)[\W_]?(id|no|nr|number|index)\.?"
    r"|patient|participant|subject)|.*[a-z](Id|ID)|[A-Z]ID|Unnamed: \d+"
)
NUMBERED_NAME = re.compile(r"(.*\d.*)[-_.]\d+")  # subject id and replicate number
MIN_ROWS = 20  # in a smaller table, a feature may be unique or evenly spaced by chance
MIN_DISTINCT_IDS, MIN_STEMS = 10, 5
HEAD_ROWS, BLOCK_CELLS = 5_000, 2**20
ID_REASON, COUNTER_REASON = "an id", "a row counter"
DATE_REASON, DROPPED_REASON = "dates; see `times`", "dropped"


def find_non_features(
    X: pd.DataFrame, protected: Collection[str], is_first_unnamed: bool
) -> dict[str, str]:
    """Return the reason to exclude each such column: in a sorted file, it leaks the target."""
    kinds = np.array([dtype.kind for dtype in X.dtypes], dtype=str)
    has_id_name = np.array([bool(ID_NAME.fullmatch(str(name))) for name in X.columns], dtype=bool)
    reasons: dict[int, str] = {}
    if len(X) >= MIN_ROWS:  # screening the first rows avoids sorting every long column
        candidates = _find_counters(X[:HEAD_ROWS], np.flatnonzero(np.isin(kinds, [*"iuf"])), len(X))
        reasons = dict.fromkeys(_find_counters(X, candidates).tolist(), COUNTER_REASON)
    is_examined = has_id_name | np.isin(kinds, [*"OM"]) | (np.arange(len(kinds)) < is_first_unnamed)
    for index in np.flatnonzero(is_examined).tolist():
        column = X.iloc[:, index]
        if pd.api.types.infer_dtype(column) == "mixed":
            column = column.map(str, na_action="ignore")
        if is_date_column(column):
            reasons[index] = DATE_REASON
        elif len(X) >= MIN_ROWS and _is_id(column, has_id_name[index]):
            reasons[index] = ID_REASON
    return {X.columns[i]: reasons[i] for i in sorted(reasons) if X.columns[i] not in protected}


def group_by_stem(names: Sequence[str], class_count: int = 0) -> np.ndarray | None:
    """Return group ids for `names` such as 309_1 and 309_2, if stems outnumber the classes."""
    if not all(matches := [NUMBERED_NAME.fullmatch(name) for name in names]):
        return None
    stems, groups = np.unique([match[1] for match in matches if match], return_inverse=True)
    return groups if max(MIN_STEMS - 1, class_count) < len(stems) < len(set(names)) else None


def _find_counters(X: pd.DataFrame, indices: np.ndarray, total_rows: int = 0) -> np.ndarray:
    """Return those of the columns `indices` whose values are distinct and about evenly spaced.

    With `total_rows`, X is a sample, and the result is the columns that may be counters.
    """
    counters = [indices[:0]]
    for block in np.array_split(indices, 1 + len(indices) * len(X) // BLOCK_CELLS):
        values = X.iloc[:, block].to_numpy(dtype=float, na_value=np.nan)
        counts = (~np.isnan(values)).sum(axis=0)
        with np.errstate(invalid="ignore"):
            steps = np.diff(np.sort(values, axis=0), axis=0)
            max_range = 1.2 * np.fmin.reduce(steps, axis=0) * (total_rows or counts)
            is_even, is_short = np.nansum(steps, axis=0) < max_range, counts < MIN_ROWS
        counters.append(block[is_even | is_short if total_rows else is_even & ~is_short])
    return np.concatenate(counters)


def _is_id(column: pd.Series, has_id_name: bool) -> bool:
    count = column.nunique()
    is_named_id = has_id_name and count >= MIN_DISTINCT_IDS
    if column.dtype.kind == "O":
        return is_named_id or count > max(0.9 * column.count(), MIN_ROWS - 1)
    if column.dtype.kind not in "iuf" or (column.dropna() % 1).any():
        return False
    # Without an id name, only the first column of a headerless file can be a numeric id.
    return is_named_id if has_id_name else count == len(column) and column.min() >= 1_000
