"""The output of every table reader: unparsed cells with unique column names."""

from dataclasses import dataclass, field

import pandas as pd

from gafs.data.readers.dialect_detection import CsvDialect
from gafs.exceptions import InvalidInputError


@dataclass
class RawTable:
    """A table before type inference. The index of `cells` holds the file's 1-based row numbers."""

    cells: pd.DataFrame
    has_header: bool = True
    decimal: str | None = None
    delimiter: str = ""
    target: str | None = None  # set if the file format declares the target column
    weights: str | None = None
    categorical: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_dialect(cls, cells: pd.DataFrame, dialect: CsvDialect) -> RawTable:
        """Build a table from the `cells` below the header, indexed from 0 on both axes."""
        first_row, notes = dialect.skipped_row_count + 1, []
        cells.index = cells.index + first_row
        if dialect.title_row_count:
            notes.append(f"Skipped {dialect.title_row_count} title line(s).")
        if (count := dialect.extra_header_rows + 1) > 1:
            notes.append(f"Read {count} rows as the header; the data starts in row {first_row}.")
        cells = _assign_column_names(cells, dialect)
        return cls(cells, bool(dialect.header), dialect.decimal, dialect.delimiter, notes=notes)


def make_ragged_row_error(row_number: int, cell_count: int, expected: int) -> InvalidInputError:
    return InvalidInputError(
        f"row {row_number} has {cell_count} cells, where {expected} are expected; "
        "correct it, or pass `delimiter` if the columns were split incorrectly"
    )


def _assign_column_names(cells: pd.DataFrame, dialect: CsvDialect) -> pd.DataFrame:
    names, width = dialect.names, cells.shape[1]
    if dialect.header is None:
        while cells.shape[1] > 1 and cells.iloc[:, -1].isna().all():  # trailing delimiters
            cells = cells.iloc[:, :-1]
        return cells.set_axis(names[: cells.shape[1]], axis=1)
    if len(names) > width:
        raise make_ragged_row_error(cells.index[0], width, len(names))
    if cells.iloc[:, len(dialect.header) :].notna().any(axis=None):
        has_row_names = width <= len(names) + 1 and cells[0].dropna().is_unique
        if not has_row_names or cells.iloc[:, -1].isna().mean() > 0.5:
            raise make_ragged_row_error(cells.index[0], width, len(names))
        names = ["", *names]  # R writes no header cell for its row names
    names = names + [""] * (width - len(names))
    indices = [index for index, name in enumerate(names) if name or cells[index].notna().any()]
    columns = pd.Index([names[old] or f"Unnamed: {new}" for new, old in enumerate(indices)])
    if duplicates := list(columns[columns.duplicated()]):
        raise InvalidInputError(f"two columns are named {duplicates[0]!r}; rename one")
    return (cells if len(indices) == width else cells[indices]).set_axis(columns, axis=1)
