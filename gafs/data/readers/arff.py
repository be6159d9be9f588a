"""ARFF reader. Dates, row weights and inline comments are preprocessed for liac-arff."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import arff
import pandas as pd

from gafs.data.dataset import Reading
from gafs.data.readers.compression import check_stream, open_bytes
from gafs.data.tabular.raw_table import RawTable
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.limits import check_shape

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
COMMENT = re.compile(rf"({QUOTED})|%.*")
PADDED_COMMA = re.compile(rf"({QUOTED})|\s*(,)\s*")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
WEIGHT = re.compile(r"(?<=\S),?\s*\{\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\}$")
WEIGHT_COLUMN = "row weight"
INVALID_FILE = "it is not a valid ARFF file"
DATE_FIELDS = {
    **{"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"},
    **{"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"Z": "%z", "X": "%z", "z": "%Z"},
}
NUMERIC_TYPES = dict.fromkeys(["integer", "real", "numeric"], "numeric")


def read_arff(path: Path, reading: Reading) -> RawTable:
    check_stream(path)
    weights: list[float] = []
    dates: dict[int, str] = {}  # column index -> Java SimpleDateFormat pattern
    with io.TextIOWrapper(open_bytes(path), reading.encoding or "utf-8-sig") as file:
        lines = list(_preprocess_lines(file, weights, dates))
    try:
        with reject_invalid_input(INVALID_FILE):
            content = arff.load(iter(lines))
    except arff.ArffException as error:
        raise InvalidInputError(f"{INVALID_FILE}: {error}") from None
    types = dict(content["attributes"])
    names = list(types)
    cells = pd.DataFrame(content["data"], range(1, len(content["data"]) + 1), names)
    numeric = [name for name in names if types[name] in ("NUMERIC", "REAL")]
    cells = cells.astype({name: float for name in numeric if cells[name].dtype != float})
    for index, java_format in dates.items():
        cells[names[index]] = _parse_dates(cells[names[index]], java_format)
    text = [name for index, name in enumerate(names) if name not in numeric and index not in dates]
    table = RawTable(cells, decimal=".", target=names[-1], categorical=text)
    if set(weights) - {1}:
        table.cells, table.weights = cells.assign(**{WEIGHT_COLUMN: weights}), WEIGHT_COLUMN
    return table


def _parse_dates(column: pd.Series, java_format: str) -> pd.Series:
    def convert_field(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1]
        if (directive := DATE_FIELDS.get(match[0], DATE_FIELDS.get(match[0][0]))) is None:
            raise InvalidInputError(f"column {column.name!r}: unsupported date field {match[0]!r}")
        return directive

    is_quoted = java_format.startswith(("'", '"'))
    pattern = java_format[1:-1].replace("\\", "") if is_quoted else java_format
    date_format = re.sub(r"'([^']*)'|([A-Za-z])\2*", convert_field, pattern) or "ISO8601"
    with reject_invalid_input(f"column {column.name!r}: unsupported date format {pattern}"):
        dates = pd.to_datetime(column, format=date_format, errors="coerce", utc=True)
    if (is_invalid := dates.isna() & column.notna()).any():
        raise InvalidInputError(
            f"row {is_invalid.idxmax()}, column {column.name!r}: {column[is_invalid].iloc[0]!r} "
            f"does not match the declared date format {pattern or 'ISO 8601'}"
        )
    return dates


def _preprocess_lines(file: IO[str], weights: list[float], dates: dict[int, str]) -> Iterator[str]:
    """Yield the lines of `file` in the syntax of liac-arff, and fill `weights` and `dates`."""
    width, in_data = 0, False
    for line in file:
        line = (COMMENT.sub(r"\1", line) if "%" in line else line).strip()
        if len(line.split(maxsplit=1)) > 1:
            line = PADDED_COMMA.sub(r"\1\2", line)
        if in_data and line:
            match = WEIGHT.search(line) if line.endswith("}") else None
            weights.append(float(match[1]) if match else 1)
            check_shape(len(weights), 4 * width, dense=True)  # a Python object takes 4 floats
            line = line[: match.start()] if match else line
        elif match := ATTRIBUTE.fullmatch(line):
            type_name = match[2].partition(" ")[0].lower()
            if is_date := type_name.startswith("date"):
                dates[width] = match[2][len("date") :].strip()
            declaration = "string" if is_date else NUMERIC_TYPES.get(type_name, match[2])
            line, width = f"@attribute {match[1]} {declaration}", width + 1
        else:
            in_data |= line.lower() == "@data"
            line = " ".join(line.split())
        yield line
