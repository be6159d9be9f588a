"""Reader of Excel and OpenDocument workbooks. Only text cells are parsed as in a CSV file."""

import datetime
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum

from gafs.data.dataset import Reading
from gafs.data.readers.dialect_detection import detect_dialect
from gafs.data.readers.excel_xml import check_workbook, find_uncached_formulas
from gafs.data.tabular.cell_parsing import MISSING_MARKERS, UNCACHED_FORMULA, has_leading_zeros
from gafs.data.tabular.raw_table import RawTable
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import find_column_index, format_list

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
HEAD_ROWS = 1_000


def read_workbook(path: Path, reading: Reading, expected_names: list[str]) -> RawTable:
    if zipfile.is_zipfile(path):
        check_workbook(path)
    with CalamineWorkbook.from_path(path) as workbook:
        names = (s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet)
        sheets = {name: _read_sheet(workbook, name, path) for name in names}
    sheet = sheets[_select_sheet(sheets, reading, expected_names)]
    sheet = sheet.loc[:, (sheet != "").any()]
    head = sheet[:HEAD_ROWS].to_numpy()
    typed_cells = {_format_cell(cell) for cell in head.flat if not isinstance(cell, str)}
    rows = [[*map(_format_cell, row)] for row in head]
    dialect = detect_dialect(rows, reading, expected_names, typed_cells=typed_cells)
    values = sheet.mask(sheet.isin(MISSING_MARKERS)).to_numpy()[dialect.skipped_row_count :]
    table = RawTable.from_dialect(pd.DataFrame(values).infer_objects(), dialect)
    text = table.cells.select_dtypes(exclude=["number", "datetime", "timedelta", "bool"])
    table.categorical = [name for name in text if has_leading_zeros(text[name].unique())]
    return table


def _read_sheet(workbook: CalamineWorkbook, name: str, path: Path) -> pd.DataFrame:
    has_ranges = path.suffix.lower() != ".ods"
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_ranges)
    rows = [[*map(_convert_cell, row)] for row in sheet.to_python(skip_empty_area=False)]
    cells = np.array(rows, dtype=object).reshape(len(rows), -1 if rows else 0)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        formulas = find_uncached_formulas(path, name)
        shape = np.max([cells.shape, *(np.add(cell, 1) for cell in formulas)], axis=0)
        cells = np.pad(cells, [(0, count) for count in shape - cells.shape], constant_values="")
        for position in formulas:
            cells[position] = UNCACHED_FORMULA
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_ranges else ():
        is_title = top == bottom and np.count_nonzero(cells[top : top + 1] != "") <= 1
        if not is_title and top < cells.shape[0] and left < cells.shape[1]:
            cells[top : bottom + 1, left : right + 1] = cells[top, left]
    return pd.DataFrame(cells, dtype=object)


def _convert_cell(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return pd.Timestamp(cell) if isinstance(cell, datetime.date) else cell


def _format_cell(cell: Any) -> str:
    return "" if pd.isna(cell) else str(cell)


def _select_sheet(
    sheets: dict[str, pd.DataFrame], reading: Reading, expected_names: list[str]
) -> str:
    if reading.sheet is not None:
        return list(sheets)[find_column_index(reading.sheet, list(sheets), "`sheet`")]
    expected = {name.casefold() for name in expected_names}
    heads = {name: map(str, sheet[:20].values.flat) for name, sheet in sheets.items()}
    matches = [n for n in heads if any(cell.strip().casefold() in expected for cell in heads[n])]
    tables = [name for name, sheet in sheets.items() if min(sheet.shape) > 1]
    candidates = [name for name in matches if name in tables] or matches or tables
    if not candidates:
        raise InvalidInputError("no sheet holds a table")
    if len(candidates) > 1:
        raise InvalidInputError(f"pass `sheet`, since {format_list(candidates)} each hold a table")
    return candidates[0]
