"""Reader of delimited text, such as CSV and TSV."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from gafs.data.dataset import Reading
from gafs.data.readers import dialect_detection
from gafs.data.readers.compression import open_bytes, read_chunks
from gafs.data.readers.dialect_detection import SERIES_MATRIX_END, CsvDialect, parse_records
from gafs.data.readers.wide import parse_wide_rows
from gafs.data.tabular.cell_parsing import MISSING_MARKERS, NAN_MARKERS
from gafs.data.tabular.ids import ID_NAME
from gafs.data.tabular.raw_table import RawTable, make_ragged_row_error
from gafs.exceptions import InvalidInputError
from gafs.utils.limits import check_shape

HEAD_LINES, HEAD_CHARACTERS, MAX_LINE_LENGTH = 1_000, 2**20, 2**27


def read_delimited(path: Path, reading: Reading, expected_names: list[str]) -> RawTable:
    previous_limit = csv.field_size_limit(MAX_LINE_LENGTH)
    try:
        return _TextFile(path, reading.encoding or "utf-8-sig").read_table(reading, expected_names)
    finally:
        csv.field_size_limit(previous_limit)


def _check_line_length(length: int) -> None:
    if length >= MAX_LINE_LENGTH:
        raise InvalidInputError(f"a line has over {MAX_LINE_LENGTH:,} characters, the limit")


def _has_enclosed_rows(cell: str, dialect: CsvDialect) -> bool:
    """Return whether the multiline `cell` results from an unescaped quote, such as an inch mark."""
    counts = [line.count(dialect.delimiter) for line in cell.split("\n")]
    if dialect.delimiter == "\t":  # free text contains commas, but no tabs
        return sum(counts) >= dialect.width - 1 > 0
    return dialect.width > 1 and set(counts[1:-1]) == {dialect.width - 1}


@dataclass(frozen=True)
class _TextFile:
    path: Path
    encoding: str

    def read_table(self, reading: Reading, expected_names: list[str]) -> RawTable:
        lines = self.read_head()
        delimiter = reading.delimiter or dialect_detection.detect_delimiter(lines, expected_names)
        records = list(parse_records(lines, delimiter))
        dialect = dialect_detection.detect_dialect(records, reading, expected_names, delimiter)
        carriage_return_count = sum(line.endswith("\r") for line in lines)
        terminator = "\r" if carriage_return_count > 0.9 * (len(lines) - 1) else "\n"
        line_count, delimiter_count = self.count_separators(dialect, terminator)
        id_names = filter(ID_NAME.fullmatch, dialect.names)  # text preserves leading zeros
        text_indices = dialect.get_text_indices([*reading.categorical, *id_names])
        width = dialect.width
        if width > dialect_detection.MAX_SAMPLED_COLUMNS:
            rows = (row for row in self.read_records(dialect) if len(row) > 1)
            cells = parse_wide_rows(rows, (line_count, width), text_indices, dialect.decimal)
            return RawTable.from_dialect(cells, dialect)
        cells = self.parse_cells(dialect, text_indices, terminator)
        is_regular = delimiter_count == (line_count - 1) * (width - 1)
        has_line_breaks = len(cells) < line_count - 1 - dialect.skipped_row_count
        # pandas pads short rows silently, so validate the records if any may be misaligned.
        if has_line_breaks or (width > 1 and cells.iloc[:, -1].isna().any() and not is_regular):
            is_empty = [
                len(row) <= 1 and "".join(row).strip() in ("", SERIES_MATRIX_END)
                for row in self.read_records(dialect)
            ]
            cells = cells.drop(index=np.flatnonzero(is_empty), errors="ignore")
        return RawTable.from_dialect(cells, dialect)

    def open_text(self) -> IO[str]:
        return io.TextIOWrapper(open_bytes(self.path), self.encoding, newline="")

    def read_head(self) -> list[str]:
        lines: list[str] = []
        size = table_line_count = 0
        with self.open_text() as file:
            while len(lines) < HEAD_LINES and (size < HEAD_CHARACTERS or table_line_count < 12):
                if not (line := file.readline(MAX_LINE_LENGTH)):
                    break
                _check_line_length(len(line))
                if "\0" in line:
                    raise UnicodeError
                lines.append(line)
                size += len(line)
                table_line_count += not line.startswith("!")  # GEO series matrix metadata
        return lines

    def count_separators(self, dialect: CsvDialect, terminator: str) -> tuple[int, int]:
        """Return the line and delimiter counts. Raise as soon as a size limit is exceeded."""
        line_count, delimiter_count, line_length = 1, 0, 0
        for chunk in read_chunks(self.path):
            content = np.frombuffer(chunk, np.uint8)
            line_ends = np.flatnonzero(content == ord(terminator))
            lengths = np.diff(line_ends, prepend=-1 - line_length, append=len(chunk)) - 1
            _check_line_length(int(lengths.max()))
            line_length = int(lengths[-1])
            line_count += len(line_ends)
            delimiter_count += int(np.count_nonzero(content == ord(dialect.delimiter) % 256))
            check_shape(line_count - 1, dialect.width, dense=True)
        return line_count, delimiter_count

    def read_records(self, dialect: CsvDialect) -> Iterator[list[str]]:
        """Yield the rows below the header. Raise InvalidInputError for a malformed row."""
        with self.open_text() as file:
            rows = islice(parse_records(file, dialect.delimiter), dialect.skipped_row_count, None)
            for row_number, row in enumerate(rows, start=dialect.skipped_row_count + 1):
                if any(_has_enclosed_rows(cell, dialect) for cell in row if "\n" in cell):
                    raise InvalidInputError(
                        f"row {row_number}: a quote opens a cell that encloses the following rows; "
                        "remove that quote, or double it and quote the cell"
                    )
                is_short = 1 < len(row) < len(dialect.names) and dialect.delimiter != " "
                if any(row[dialect.width :]) or (is_short and any(row)):
                    raise make_ragged_row_error(row_number, len(row), len(dialect.names))
                yield row[: dialect.width]

    def parse_cells(
        self, dialect: CsvDialect, text_indices: set[int], terminator: str
    ) -> pd.DataFrame:
        # parse_column later handles mixed-type columns, and a decimal comma in comma-separated
        # files, which pandas cannot parse.
        is_parsable = dialect.decimal != dialect.delimiter
        numeric = set(dialect.numeric_indices) - text_indices if is_parsable else set()
        indices = range(dialect.width)
        ignore_dtypes = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
        try:
            with open_bytes(self.path) as file, ignore_dtypes:
                return pd.read_csv(
                    file,  # with a path, pandas reads in parallel and doubles its memory use
                    compression=None,
                    sep=r"\s+" if dialect.delimiter == " " else dialect.delimiter,
                    decimal="," if dialect.decimal == "," and is_parsable else ".",
                    encoding=self.encoding.replace("utf-8-sig", "utf-8"),
                    header=None,
                    lineterminator=terminator if terminator == "\r" else None,
                    skiprows=dialect.skipped_row_count,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values={j: MISSING_MARKERS + NAN_MARKERS * (j in numeric) for j in indices},
                    dtype={j: object for j in indices if j not in numeric} or None,
                )
        except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
            if match := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
                raise make_ragged_row_error(int(match[2]), int(match[3]), int(match[1])) from None
            message = f"a quote is never closed, or the file is truncated ({error})"
            raise InvalidInputError(message) from None
