"""Parsing of target columns: single-output, multi-output and survival."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gafs.data.tabular import cell_parsing
from gafs.data.tabular.cell_parsing import normalize_spelling, to_categories
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import find_column_index, format_list

EVENTS = dict.fromkeys(["1", "true", "yes", "y", "dead", "deceased", "died", "event"], True)
EVENTS |= dict.fromkeys(["0", "false", "no", "n", "alive", "living", "censored"], False)
EVENT_NAME = re.compile(r"(?i).*(event|status|stat|dead|death|died|cens|relapse|recur).*")
DURATION_NAME = re.compile(r"(?i).*(time|duration|surviv|follow|days|months|years|weeks).*|os|t")
INVERTED_EVENT_NAME = re.compile(r"(?i)cens|alive|living|survived|survivor|free")
TRUE_VALUES = {"1", "true", "yes", "y"}
MISSING_LABELS = {"na", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "."}
MAX_NUMERIC_CLASSES = 20


def resolve_target_names(targets: list[str], columns: list[str]) -> list[str]:
    """Return the `columns` that `targets` select by name, index or FIRST..LAST range."""
    names = []
    for target in targets:
        first, _, last = target.partition("..")
        if not (first and last) or target in columns:
            first = last = target
        start, stop = (find_column_index(end, columns, "`target`") for end in (first, last))
        if start > stop:
            raise InvalidInputError(f"`target`: {last!r} comes before {first!r}")
        names += columns[start : stop + 1]
    return list(dict.fromkeys(names))


def read_targets(
    cells: pd.DataFrame, names: list[str], event: str | None, text: set[str], decimal: str | None
) -> tuple[pd.Series, Any]:
    """Return the mask of labelled rows and their targets. Columns in `text` stay categorical."""
    columns = {n: _parse_target(cells[n], n in text and not event, decimal) for n in names}
    if event is not None:
        return _parse_survival(cells[event], list(columns.values()))
    is_labelled = pd.DataFrame(columns).notna().any(axis=1)
    if len(names) == 1:
        return is_labelled, _to_array(columns[names[0]][is_labelled])
    table = pd.DataFrame({name: _convert_binary(columns[name])[is_labelled] for name in names})
    if len({dtype.kind == "O" for dtype in table.dtypes}) > 1:
        table = table.apply(lambda c: to_categories(c) if c.nunique() <= MAX_NUMERIC_CLASSES else c)
        if not all(dtype == "category" for dtype in table.dtypes):
            raise InvalidInputError(
                f"the targets {format_list(names)} mix labels and numbers; run them separately"
            )
    dtypes = {name: object for name, dtype in table.dtypes.items() if dtype == "category"}
    return is_labelled, table.astype(dtypes).reset_index(drop=True)


def reject_implicit_survival(target: str, y: Any, time: pd.Series) -> None:
    """Reject an event indicator as `target` with its duration as `time`, which leaks the target."""
    values = np.unique(y).tolist() if np.ndim(y) == 1 else []
    labels = {normalize_spelling(str(value)) for value in values}
    is_event = len(labels) == 2 and labels <= EVENTS.keys() and EVENT_NAME.fullmatch(target)
    is_duration = time.dtype.kind in "iuf" and time.min() >= 0 and time.max() < 1e8
    if is_event and is_duration and DURATION_NAME.fullmatch(str(time.name)):
        raise InvalidInputError(
            f"did you mean survival? Then pass `target={time.name!r}` `event={target!r}`. `time` "
            "orders the rows for a time-series split; for that, add `task='classification'`"
        )


def _parse_target(cells: pd.Series, is_text: bool, decimal: str | None) -> pd.Series:
    column = to_categories(cells) if is_text else cell_parsing.parse_column(cells, decimal)
    if column.isna().all():
        raise InvalidInputError(f"the target {cells.name!r} has no values")
    if column.dtype == "category":
        if not is_text:
            column = _remove_missing_labels(column)
            cell_parsing.check_spelling(column)
        return column
    if column.dtype.kind not in "iuf":
        raise InvalidInputError(f"the target {cells.name!r} holds dates, not labels or numbers")
    if cell_parsing.count_detection_limits(cells):
        raise InvalidInputError(
            f"the target {cells.name!r} holds detection limits, such as <0.5; replace them with "
            "values or empty cells, or pass the column in `categorical`"
        )
    value_count, max_classes = column.nunique(), max(MAX_NUMERIC_CLASSES, len(column) / 20)
    # Labels that differ only as text, such as 1.1 and 1.10, are distinct classes.
    if cells.dtype.kind == "O" and value_count <= max_classes:
        labels = to_categories(cells[column.notna()])
        spellings = {re.sub(r"[.,]0+$", "", label) for label in labels.cat.categories}
        is_lossy = len(spellings) > value_count or cell_parsing.has_leading_zeros(spellings)
        if is_lossy and len(spellings) <= max_classes:
            return labels.reindex(cells.index)
    return column


def _remove_missing_labels(labels: pd.Series) -> pd.Series:
    """Treat NA among boolean `labels` as missing. Among other labels, reject it as ambiguous."""
    classes = labels.cat.categories
    missing = [label for label in classes if label.casefold() in MISSING_LABELS]
    if missing and not set(map(normalize_spelling, classes.drop(missing))) <= EVENTS.keys():
        raise InvalidInputError(
            f"row {labels.isin(missing).idxmax()}, column {labels.name!r}: {missing[0]!r} may be a "
            "missing value or a class; empty such cells, or pass the column in `categorical`"
        )
    return labels.cat.remove_categories(missing)


def _convert_binary(column: pd.Series) -> pd.Series:
    """Convert the labels "0" and "1" to numbers, as multilabel estimators require."""
    is_binary = column.dtype == "category" and set(column.cat.categories) <= {"0", "1"}
    return pd.to_numeric(column.astype(object)) if is_binary else column


def _to_array(column: pd.Series) -> np.ndarray:
    if column.dtype == "category":
        return column.cat.categories.to_numpy(dtype=str)[column.cat.codes]
    values = column.to_numpy()
    is_integral = np.abs(values).max() < 2**53 and not (values % 1).any()
    return values.astype(np.int64) if is_integral else values


def _parse_survival(cells: pd.Series, targets: list[pd.Series]) -> tuple[pd.Series, np.ndarray]:
    """Return the mask of complete rows and their (event, time) records. `cells` are the events."""
    times = targets[0]
    if len(targets) > 1 or times.dtype == "category" or times.name == cells.name:
        names = format_list(target.name for target in targets)
        raise InvalidInputError(f"with `event`, `target` must be one column of times, not {names}")
    labels = to_categories(cells).astype(object)
    normalized = labels.map(normalize_spelling, na_action="ignore")
    events = normalized.map(EVENTS)
    if (is_invalid := labels.notna() & events.isna()).any():
        raise InvalidInputError(
            f"row {is_invalid.idxmax()}, column {cells.name!r}: {labels[is_invalid].iloc[0]!r} "
            "is not an event indicator; write 1 for an event and 0 for a censored row"
        )
    if INVERTED_EVENT_NAME.search(str(cells.name)) and normalized.isin(TRUE_VALUES).any():
        raise InvalidInputError(
            f"by its name, column {cells.name!r} may be true where the row is censored; rename it "
            "if true means the event, or else write its cells as event and censored"
        )
    if (times < 0).any():
        row = (times < 0).idxmax()
        raise InvalidInputError(f"row {row}, column {times.name!r}: a time cannot be negative")
    is_complete = events.notna() & times.notna()
    records = list(zip(events[is_complete], times[is_complete], strict=True))
    return is_complete, np.array(records, [(str(cells.name), bool), (str(times.name), float)])
