"""Row-wise parsing of very wide tables, which avoids the per-column overhead of pandas."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gafs.data.tabular.cell_parsing import MISSING_MARKERS, clean_cell, is_blank


def parse_wide_rows(
    rows: Iterable[Sequence[Any]],
    max_shape: tuple[int, int],
    text_indices: Collection[int],
    decimal: str | None,
) -> pd.DataFrame:
    """Parse `rows` into one float block. Non-numeric cells and `text_indices` stay unparsed."""
    numbers, row_count = np.full(max_shape, np.nan), 0
    raw_cells: dict[int, dict[int, Any]] = defaultdict(dict, {index: {} for index in text_indices})
    for row_count, row in enumerate(rows, start=1):
        cells = np.array(row, dtype=object)
        tokens = np.array([*map(_convert_decimal_comma, row)], object) if decimal == "," else cells
        numbers[row_count - 1, : len(row)] = values = _parse_floats(tokens, [*raw_cells])
        for index in {*np.flatnonzero(np.isnan(values)).tolist(), *text_indices}:
            cell = cells[index] if index < len(row) else ""
            if pd.notna(cell) and (index in text_indices or not is_blank(clean_cell(str(cell)))):
                raw_cells[index][row_count - 1] = None if cell in MISSING_MARKERS else cell
    table = pd.DataFrame(numbers[:row_count], copy=False)
    for index, cells_by_row in raw_cells.items():
        column = numbers[:row_count, index].astype(object)
        column[list(cells_by_row)] = list(cells_by_row.values())
        table.isetitem(index, column)
    return table


def _parse_floats(cells: np.ndarray, mixed_indices: list[int]) -> np.ndarray:
    """Return `cells` as floats or NaN. This is fast if only `mixed_indices` are non-numeric."""
    numeric, mixed_indices = cells.copy(), [index for index in mixed_indices if index < len(cells)]
    numeric[mixed_indices] = "0"
    with suppress(ValueError, TypeError):  # NumPy's only signal that a cell is not a float
        if "_" not in "".join(numeric):  # float() accepts underscores between digits
            values = numeric.astype(float)
            values[mixed_indices] = pd.to_numeric(cells[mixed_indices], errors="coerce")
            return values
    return pd.to_numeric(cells, errors="coerce")


def _convert_decimal_comma(cell: Any) -> Any:
    """Replace the decimal comma, and invalidate a `cell` with a point so that it stays unparsed."""
    return cell.replace(".", "?").replace(",", ".") if isinstance(cell, str) else cell
