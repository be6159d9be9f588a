"""Conversion of a RawTable to a Dataset: column roles, type inference and exclusions."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gafs.data.dataset import Dataset, Reading
from gafs.data.tabular import cell_parsing
from gafs.data.tabular.cell_parsing import parse_column, to_categories, to_timestamps
from gafs.data.tabular.identifiers import ColumnSource, Detector, exclude_identifiers
from gafs.data.tabular.raw_table import RawTable
from gafs.data.tabular.targets import read_targets, reject_implicit_survival, resolve_target_names
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import find_column_index, format_list
from gafs.utils.frames import drop_columns

TOTALS_LABEL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
ROLE_FIELDS = {"groups": "groups", "time": "times", "weights": "weights"}  # option -> Dataset field


def build_dataset(table: RawTable, reading: Reading, detect: Detector) -> Dataset:
    columns = list(table.cells.columns)
    reading = replace(reading, weights=reading.weights or table.weights)

    def resolve_columns(option: str) -> list[str]:
        value = getattr(reading, option)
        keys = [value] if isinstance(value, str) else value or ()
        return [columns[find_column_index(key, columns, f"`{option}`")] for key in keys]

    targets = resolve_target_names(reading.targets or [*filter(None, [table.target])], columns)
    if not targets:
        raise InvalidInputError(f"pass `target`, one of the columns {format_list(columns, 100)}")
    events = resolve_columns("event")
    event = events[0] if events else None
    roles = {role: name for role in ROLE_FIELDS for name in resolve_columns(role)}
    protected = resolve_columns("keep") + resolve_columns("include")
    outcomes, dropped = targets + events, resolve_columns("drop")
    non_features = [*outcomes, *dropped, *roles.values()]
    for name in protected + outcomes:
        if non_features.count(name) + (name in protected) > 1:
            reason = "; a target cannot also be a feature" if name in outcomes else ""
            raise InvalidInputError(f"column {name!r} is given two roles{reason}")
    text_columns = {*table.categorical, *resolve_columns("categorical")}

    cells, y, notes = select_labelled_rows(table, targets, event, text_columns)
    if "time" in roles and event is None and reading.task is None:
        reject_implicit_survival(targets[0], y, parse_column(cells[roles["time"]], table.decimal))
    X = drop_columns(cells, non_features)
    for index, (name, dtype) in enumerate(X.dtypes.items()):
        if name in text_columns or name in table.ids:
            X.isetitem(index, to_categories(X.iloc[:, index]))
        elif not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            X.isetitem(index, parse_column(X.iloc[:, index], table.decimal))
    dataset = Dataset(
        X.reset_index(drop=True),
        y,
        targets[0],
        **parse_role_columns(cells, roles, table.decimal),
        targets=targets,
        event=event,
        roles=roles,
        columns=columns,
        has_header=table.has_header,
        decimal=table.decimal,
        notes=table.notes + notes,
        detect_groups=not reading.no_groups,
    )
    if dataset.groups is not None and len(set(dataset.groups)) == len(dataset.groups):
        raise InvalidInputError(
            f"`groups`: no value of {roles['groups']!r} repeats, so each group has one row; "
            "pass a column that identifies the subject of each row, or omit `groups`"
        )
    dropped_cells = pd.DataFrame({name: _infer_numeric(cells[name]) for name in dropped})
    ids = [name for name in table.ids if name in X]
    dataset = exclude_identifiers(ColumnSource(dataset, protected, dropped_cells, ids), detect)
    dataset.notes = dataset.notes + _describe_cells(dataset, table.cells, cells)
    for index, (name, dtype) in enumerate(dataset.X.dtypes.items()):
        if dtype.kind == "m":
            dataset.X.isetitem(index, dataset.X.iloc[:, index].dt.total_seconds())
        elif dtype.kind in "MO" and cell_parsing.is_date_column(column := dataset.X.iloc[:, index]):
            dataset.X.isetitem(index, to_timestamps(column))
            dataset.dates.append(name)
        elif dtype.kind == "O":
            cell_parsing.check_categories(column)
    return dataset


def _infer_numeric(column: pd.Series) -> pd.Series:
    """Return `column` as numbers if the conversion is lossless, and otherwise unchanged."""
    numbers = pd.to_numeric(column.astype(object).map(str, na_action="ignore"), errors="coerce")
    is_injective = numbers.nunique() == column.astype(str)[column.notna()].nunique()
    return numbers if is_injective and numbers.count() == column.count() else column


def _describe_cells(dataset: Dataset, all_cells: pd.DataFrame, cells: pd.DataFrame) -> list[str]:
    """Set `dataset.units`, and return notes on detection limits and all-missing columns."""
    numeric = {name for name, dtype in dataset.X.dtypes.items() if dtype.kind in "iufm"}
    parsed = [n for n, dtype in cells.dtypes.items() if dtype.kind in "Om" and n in numeric]
    dataset.units = {name: unit for name in parsed if (unit := cell_parsing.find_unit(cells[name]))}
    notes = [
        f"Column {name!r} has {count:,} value(s) at a detection limit: "
        "<L is read as L/2, and >L as L."
        for name in parsed
        if (count := cell_parsing.count_detection_limits(cells[name]))
    ]
    if len(cells) < len(all_cells):
        empty_columns = dataset.X.columns[dataset.X.isna().all()]
        if names := format_list(name for name in empty_columns if all_cells[name].notna().any()):
            notes.append(f"These columns have values only in rows with no target: {names}.")
    return notes


def drop_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Return `cells` without its all-missing rows."""
    candidates = cells[cells.iloc[:, -1].isna()]
    blank_rows = candidates.index[candidates.isna().all(axis=1)]
    return cells.drop(index=blank_rows) if len(blank_rows) else cells


def drop_non_data_rows(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return `cells` without blank rows or a final totals row, and a note on the latter."""
    cells = drop_blank_rows(cells)
    last_label = cells.iloc[-1, 0] if len(cells) else ""
    if TOTALS_LABEL.fullmatch(str(last_label)) and (cells.iloc[:, 0] == last_label).sum() == 1:
        return cells.iloc[:-1], ["Left out the last row, which holds totals."]
    return cells, []


def select_labelled_rows(
    table: RawTable, targets: list[str], event: str | None, text_columns: set[str]
) -> tuple[pd.DataFrame, Any, list[str]]:
    """Return the labelled rows of `table`, their targets, and notes on the dropped rows."""
    cells, notes = drop_non_data_rows(table.cells)
    is_labelled, y = read_targets(cells, targets, event, text_columns, table.decimal)
    if not is_labelled.all():
        cells = cells[is_labelled]
        notes.append(f"Left out {(~is_labelled).sum():,} row(s) with no target.")
    return cells, y, notes


def parse_role_columns(
    cells: pd.DataFrame, roles: dict[str, str], decimal: str | None
) -> dict[str, Any]:
    """Return the groups, times and weights that `roles` names, keyed by Dataset field."""
    arrays = {}
    for role, name in roles.items():
        if role == "groups":
            column = to_categories(cells[name])
        else:
            column = parse_column(cells[name], decimal, require_numeric=role == "weights")
        if len(rows := column.index[column.isna()]):
            raise InvalidInputError(f"row {rows[0]}, column {name!r}: the cell is empty")
        arrays[ROLE_FIELDS[role]] = (to_timestamps(column) if role == "time" else column).to_numpy()
    return arrays
