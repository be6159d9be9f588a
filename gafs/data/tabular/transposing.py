"""Transposition of tables with one row per feature, such as gene expression matrices."""

import pandas as pd

from gafs.data.readers.wide import parse_wide_rows
from gafs.data.tabular.cell_parsing import is_text_column, to_categories
from gafs.data.tabular.dataset_builder import drop_blank_rows
from gafs.data.tabular.raw_table import RawTable
from gafs.utils.checks import format_list

SAMPLE_COLUMN = "sample"


def transpose_table(table: RawTable, text_columns: list[str]) -> RawTable:
    """Transpose `table`, whose header names the samples and whose first column the features."""
    cells, notes = drop_blank_rows(table.cells), list(table.notes)
    has_names = table.has_header or cells.dtypes.iloc[0].kind == "O"
    first_column = cells.iloc[:, 0] if has_names else pd.Series(range(len(cells)))
    names = to_categories(first_column).astype(object).fillna("")
    cells = cells.iloc[:, int(has_names) :]
    if annotations := [name for name, column in cells.items() if is_text_column(column)]:
        cells = cells.drop(columns=annotations)
        notes.append(f"Left out the feature annotation columns: {format_list(annotations, 5)}.")
    repeats = names.groupby(names.to_numpy()).cumcount()
    if repeats.any():
        notes.append(f"Numbered the duplicate names, as in {names[repeats > 0].iloc[0]}.1.")
    names = [f"{name}.{n}" if n else str(name) for name, n in zip(names, repeats, strict=True)]
    text_names = {name.casefold() for name in text_columns}
    text_indices = [index for index, name in enumerate(names) if name.casefold() in text_names]
    rows = (column.to_numpy() for _, column in cells.items())
    transposed = parse_wide_rows(rows, cells.shape[::-1], text_indices, table.decimal)
    transposed.columns = names
    ids = [SAMPLE_COLUMN] if table.has_header and SAMPLE_COLUMN not in names else []
    if ids:
        transposed.insert(0, SAMPLE_COLUMN, list(cells.columns))
    transposed.index += 1
    return RawTable(transposed, has_names, table.decimal, ids=ids, notes=notes)
