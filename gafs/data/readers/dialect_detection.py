"""Detection of a table's delimiter, title rows, header and decimal separator."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gafs.data.dataset import Reading
from gafs.data.readers.header_rows import count_extra_header_rows, merge_header_rows
from gafs.data.tabular import cell_parsing
from gafs.data.tabular.cell_parsing import LONG_INTEGER, clean_cell, find_decimal_marks, is_blank
from gafs.exceptions import InvalidInputError, reject_invalid_input

# The comma has the lowest priority, since decimal commas can also split every line evenly.
DELIMITERS = "\t;|,"
MAX_SAMPLED_COLUMNS = 2_000  # half are taken from each end of a row
MIN_SAMPLED_ROWS = 10
MIN_SEQUENCE_STEPS = 5  # a shorter numeric header must increase in steps of 1
SERIES_MATRIX_BEGIN, SERIES_MATRIX_END = "!series_matrix_table_begin", "!series_matrix_table_end"
AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class AmbiguousDecimalError(InvalidInputError):
    """A separator in the file may be a decimal or a thousands separator."""


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    decimal: str | None
    skipped_row_count: int  # records above the first data row
    width: int
    header: list[str] | None
    title_row_count: int
    extra_header_rows: int
    long_integer_indices: list[int]  # sampled columns that exceed the precision of float64
    numeric_indices: list[int]  # sampled columns whose first rows are mostly numeric

    @cached_property
    def names(self) -> list[str]:
        if self.header is None:
            return [str(index) for index in range(self.width)]
        names = [" ".join(name.split()) for name in self.header]
        while names and not names[-1]:
            names.pop()
        return names

    def get_text_indices(self, columns: Iterable[str]) -> set[int]:
        """Return the indices of `columns` (names or indices) and of the long integer columns."""
        keys = {name.casefold() for name in columns}
        # R writes no header cell for its row names.
        offset = 1 if self.header and self.width == len(self.header) + 1 else 0
        names = enumerate(self.names[: self.width - offset], start=offset)
        indices = {index for index, name in names if keys & {name.casefold(), str(index)}}
        return indices.union(self.long_integer_indices)


def parse_records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    with reject_invalid_input(f"`delimiter` cannot be {delimiter!r}"):
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def detect_delimiter(lines: list[str], expected_names: list[str]) -> str:
    """Return the delimiter that splits the most `lines` into the same number of fields."""

    def score_delimiter(delimiter: str) -> float:
        widths = [len(row) for row in parse_records(lines, delimiter) if any(map(str.strip, row))]
        counts = Counter(width for width in widths if width > 1)
        return max(counts.values(), default=0) / max(len(widths), 1)

    if any(line.startswith(SERIES_MATRIX_BEGIN) for line in lines):
        return "\t"
    if lines and clean_cell(lines[0]) in expected_names:  # the file has a single column
        return ","
    best = max(DELIMITERS, key=score_delimiter)
    last_row = lines[-1].split(best) if lines and best == "\t" else []
    cells = [cell.split() for cell in last_row if not find_decimal_marks(clean_cell(cell))]
    has_unsplit_numbers = any(len(c) > 1 and all(map(find_decimal_marks, c)) for c in cells)
    is_poor_fit = has_unsplit_numbers or score_delimiter(best) < 0.3
    return " " if is_poor_fit and score_delimiter(" ") > 0.7 else best


def detect_dialect(
    rows: list[list[str]],
    reading: Reading,
    expected_names: list[str],
    delimiter: str = "",
    typed_cells: Collection[str] = (),
) -> CsvDialect:
    """Detect the dialect from the first `rows` of a file.

    `expected_names` are evidence of a header. `typed_cells` were not stored as text, so they are
    no evidence of the decimal separator.
    """
    cell_counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(cell_counts):
        raise InvalidInputError("the file is empty")
    start = next((i + 1 for i, row in enumerate(rows) if row[:1] == [SERIES_MATRIX_BEGIN]), 0)
    if start and not reading.transpose:
        raise InvalidInputError("a GEO series matrix requires `transpose=True`")
    nonempty = [index for index in range(start, len(rows)) if cell_counts[index]]
    if start and len(nonempty) < 3:
        raise InvalidInputError("this GEO series matrix holds no expression values")
    median_count = sorted(cell_counts[index] for index in nonempty)[len(nonempty) // 2]
    first_index = next(index for index in nonempty if not _is_title(rows[index], median_count))
    first_row = [*map(clean_cell, rows[first_index])]
    body_indices = [index for index in nonempty if index > first_index]
    if not (body_indices or reading.header is False or any(map(find_decimal_marks, first_row))):
        raise InvalidInputError("the file has no rows below its first line")
    width = len(rows[body_indices[0]] if body_indices else first_row)
    sampled = [j for j in range(width) if min(j, width - 1 - j) < MAX_SAMPLED_COLUMNS / 2]
    body = [rows[index] for index in body_indices[: max(MIN_SAMPLED_ROWS, 6_000 // width)]]
    body_cells = [[clean_cell(row[j]) if j < len(row) else "" for j in sampled] for row in body]
    extra_count = 0 if reading.header is False else count_extra_header_rows(body_cells)
    if extra_count:
        extra_rows = [[*map(clean_cell, row)] for row in body[:extra_count]]
        first_row = merge_header_rows([first_row, *extra_rows], expected_names)
    header_end = 1 + (body_indices[extra_count - 1] if extra_count else first_index)
    columns = {
        j: [row[index] for row in body_cells[extra_count:] if not is_blank(row[index])]
        for index, j in enumerate(sampled)
    }
    marks = {j: [*map(find_decimal_marks, column)] for j, column in columns.items()}
    numeric = [j for j in marks if sum(map(bool, marks[j])) > len(marks[j]) / 2]
    has_header = True if extra_count or start else reading.header
    if has_header is None:
        has_header = _is_header(first_row, columns, set(numeric), expected_names)
    text_columns = [[cell for cell in columns[j] if cell not in typed_cells] for j in numeric]
    # Below a header, a row of only delimiters is a data row.
    data_rows = (i for i in range(header_end, len(rows)) if cell_counts[i] or len(rows[i]) == width)
    return CsvDialect(
        delimiter,
        decimal=reading.decimal or _detect_decimal_mark(text_columns, delimiter),
        skipped_row_count=next(data_rows, header_end) if has_header else first_index,
        width=width if has_header else len(first_row),
        header=first_row if has_header else None,
        title_row_count=sum(map(bool, cell_counts[:first_index])),
        extra_header_rows=extra_count,
        long_integer_indices=[j for j in numeric if any(map(LONG_INTEGER.fullmatch, columns[j]))],
        numeric_indices=numeric,
    )


def _detect_decimal_mark(columns: list[list[str]], delimiter: str) -> str | None:
    candidates = (find_decimal_marks(cell) for column in columns for cell in column)
    if votes := Counter(mark for marks in candidates if len(marks) == 1 for mark in marks):
        return votes.most_common(1)[0][0]
    for column in columns:
        ambiguous = [cell for cell in column if AMBIGUOUS_NUMBER.fullmatch(cell)]
        has_hundreds = any(re.fullmatch(r"-?\d{3}", cell) for cell in column)
        if ambiguous and (delimiter == ";" or (has_hundreds and delimiter != ",")):
            raise AmbiguousDecimalError(f"{ambiguous[0]!r} {cell_parsing.AMBIGUOUS_SEPARATOR}")
    return None


def _is_title(row: list[str], median_count: int) -> bool:
    cells = [clean_cell(cell) for cell in row if cell.strip()]
    if row[0].startswith("# ") and len(cells) != median_count:
        return True
    if not row[0].strip() and len(cells) == median_count - 1:
        return False  # the row is a header with an unnamed index column
    # A full-width row with few values may be sparse data, so its threshold is lower.
    max_count = median_count // 2 if len(row) < median_count else min(2, median_count // 2)
    return len(cells) <= max_count and not find_decimal_marks(cells[0])


def _is_evenly_spaced(cells: list[str]) -> bool:
    values = [cell_parsing.parse_number(c, max(find_decimal_marks(c), default=".")) for c in cells]
    steps = np.diff(values)
    if len(steps) < MIN_SEQUENCE_STEPS:
        return len(steps) >= 2 and bool((steps == 1).all())
    step = np.median(steps)
    return bool(step and np.mean(np.abs(steps - step) <= 0.1 * abs(step)) >= 0.95)


def _is_header(
    row: list[str], columns: dict[int, list[str]], numeric: set[int], expected_names: list[str]
) -> bool:
    """Return whether `row` is a header, by a vote on whether each cell resembles its column."""
    if not any(columns.values()):  # the file has one row
        return False
    numbers: list[str] = []
    text_count = recurring_count = novel_count = 0
    for index, column in columns.items():
        if index >= len(row) or is_blank(cell := row[index]):
            continue
        if index in numeric and find_decimal_marks(cell):
            numbers.append(cell)
        elif index in numeric:
            text_count += 1
        elif cell in column:
            recurring_count += 1
        else:
            novel_count += len(set(column)) <= len(column) / 2
    names = {name.strip().casefold() for name in expected_names if not name.isdecimal()}
    has_expected_name = not names.isdisjoint(map(str.casefold, row))
    # Evenly spaced numbers, such as indices, years or wavelengths, are column names.
    second_row = [columns[index][0] for index in sorted(numeric) if columns[index]]
    is_sequence = _is_evenly_spaced(numbers) and not _is_evenly_spaced(second_row)
    header_votes, data_votes = text_count + novel_count, len(numbers) + recurring_count
    if header_votes > data_votes or ((has_expected_name or is_sequence) and not recurring_count):
        return True
    if data_votes and not text_count and recurring_count >= novel_count:
        return False
    raise InvalidInputError(
        f"the first line ({', '.join(row[:4])}, ...) may be a header or data; "
        "pass `header=True` or `header=False`"
    )
