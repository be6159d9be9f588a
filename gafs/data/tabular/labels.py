"""Targets in a file of their own: joined by key, or by row order if neither file has a key."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import pandas as pd

from gafs.data.dataset import Reading
from gafs.data.readers.formats import read_table
from gafs.data.tabular import label_keys
from gafs.data.tabular.cell_parsing import clean_cell, find_decimal_marks
from gafs.data.tabular.dataset_builder import drop_blank_rows
from gafs.data.tabular.label_keys import MIN_OVERLAP, KeyColumn, list_key_columns
from gafs.data.tabular.raw_table import RawTable
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import format_list

LABEL = "label"
MAX_LABEL_COLUMNS = 1_000


def join_labels(table: RawTable, reading: Reading) -> RawTable:
    """Join the columns of the labels file that `reading` names, or its only one, to `table`."""
    cells, file, notes = drop_blank_rows(table.cells), str(reading.labels), list[str]()
    targets = {name.casefold() for name in (*reading.targets, reading.event or "")}
    data_keys = list_key_columns(cells, targets)
    labels = _read_labels(reading, len(cells), data_keys)
    keys = list_key_columns(labels, targets) if labels.shape[1] > 1 else []
    if pairs := label_keys.match_keys(data_keys, keys):
        cells, labels, notes = _join_by_key(file, cells, labels, pairs)
    else:
        dropped = {name.casefold() for name in reading.drop}
        sides = [[k for k in ks if k.name.casefold() not in dropped] for ks in (data_keys, keys)]
        if len(labels) == len(cells) or sides[1]:
            label_keys.check_row_order(file, *sides)
        if len(labels) != len(cells):
            raise InvalidInputError(
                f"{file} has {len(labels):,} labels for {len(cells):,} rows, and no key to match "
                "them by; if the data's header was misread, pass `header=True` or `header=False`"
            )
    key_names = [data_key.name for data_key, _ in pairs]
    row_numbers = (key.name for key in keys if key.is_row_number)
    unused = {*reading.drop, *row_numbers, *(key.name for _, key in pairs)}
    others = [name for name in labels if name not in unused]
    target = others[0] if len(others) == 1 and not reading.targets else None
    roles = {name.casefold() for name in reading.role_columns}
    if not (joined := [name for name in labels if name.casefold() in roles or name == target]):
        raise InvalidInputError(f"pass `target` to name a column of {file}: {format_list(others)}")
    joined = [name for name in joined if name not in key_names]
    if duplicates := [name for name in joined if name in cells]:
        raise InvalidInputError(f"the column {duplicates[0]!r} is in {file} too; rename one")
    joined += [name for name in labels if name in reading.drop and name not in cells]
    cells = pd.concat([cells, labels[joined].set_axis(cells.index)], axis=1)
    ids = list(dict.fromkeys([*table.ids, *key_names]))
    return replace(table, cells=cells, target=target, ids=ids, notes=table.notes + notes)


def _read_labels(reading: Reading, row_count: int, data_keys: list[KeyColumn]) -> pd.DataFrame:
    """Read the labels file. It may be all text, so the data shows whether it has a header."""
    text_columns = [*map(str, range(MAX_LABEL_COLUMNS))]
    options = Reading(header=False, encoding=reading.encoding, categorical=text_columns)
    try:
        table = read_table(Path(str(reading.labels)), options, reading.role_columns)
    except InvalidInputError as error:
        raise InvalidInputError(f"{reading.labels}: {error}") from None
    labels = drop_blank_rows(table.cells)
    if labels.shape == (1, row_count):  # transpose a single row of labels
        labels = labels.T.set_axis(["0"], axis=1)
    if table.has_header:
        return labels
    cells = enumerate(labels.iloc[0])
    first = [f"Unnamed: {i}" if pd.isna(cell) else clean_cell(str(cell)) for i, cell in cells]
    names = {name.casefold() for name in (*reading.role_columns, *(key.name for key in data_keys))}
    known = {value for key in data_keys if key.is_unique for value in key.values}
    is_known = pd.concat([k.values.isin(known) for k in list_key_columns(labels, set())], axis=1)
    is_key = (is_known.mean() >= MIN_OVERLAP).to_numpy() & (labels.shape[1] > 1)
    if (
        any(name.casefold() in names and not name.isdecimal() for name in first)
        or any(_has_numeric_column_header(column) for _, column in labels.items())
        or (not is_known.iloc[0][is_key].any() if is_key.any() else len(labels) == row_count + 1)
    ):
        return labels[1:].set_axis(first, axis=1)
    titles = [f"{LABEL} {name}" for name in labels]
    if len(titles) <= 2:  # name the non-key column LABEL
        titles[0 if is_key[-1] and not is_key[0] else -1] = LABEL
    return labels.set_axis(titles, axis=1)


def _has_numeric_column_header(column: pd.Series) -> bool:
    is_number = [bool(find_decimal_marks(clean_cell(str(cell)))) for cell in column.dropna()[:50]]
    return len(is_number) > 2 and not is_number[0] and all(is_number[1:])


def _join_by_key(
    file: str, cells: pd.DataFrame, labels: pd.DataFrame, pairs: list[tuple[KeyColumn, KeyColumn]]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the rows that both files have, in the data's order, and notes on the others."""
    data_key, label_key = (
        reduce(lambda left, right: left + "\t" + right, (key.values for key in side))
        for side in zip(*pairs, strict=True)
    )
    data_ids, label_ids = (key.cells.reset_index(drop=True) for key in pairs[-1])
    if (is_repeated := label_key.duplicated() & label_key.notna()).any():
        raise InvalidInputError(f"{file} lists {format_list(label_ids[is_repeated], 5)} twice")
    has_label, notes = data_key.isin(label_key.dropna()), []
    unused = label_ids[~label_key.isin(data_key)].dropna()
    # Keys such as 1.1 and 1.10 collide if they are parsed as floats.
    numbers = pd.to_numeric(unused, errors="coerce").dropna()
    is_merged = data_ids.dtype.kind == "f" and numbers.isin(data_ids).any()
    if is_merged or not has_label.any():
        raise label_keys.make_mismatch_error(file, *pairs[-1])
    if not has_label.all():
        notes.append(f"Left out samples that have no label: {format_list(data_ids[~has_label])}.")
    if len(unused):
        notes.append(f"These labels have no sample: {format_list(unused)}.")
    labels = labels.set_axis(label_key)[label_key.notna().to_numpy()]
    return cells[has_label.to_numpy()], labels.loc[data_key[has_label]], notes
