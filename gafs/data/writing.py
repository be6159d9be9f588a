"""Table output, escaped against spreadsheet formula injection."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from gafs.data.tabular.cell_parsing import FORMULA_PREFIX
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import require_extra

DELIMITERS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
SIGNED_NUMBER = re.compile(r"[-+][\d.,]+ ?%?")
PARQUET_SUFFIXES = (".parquet", ".pq")


def to_csv(table: pd.DataFrame, delimiter: str = ",") -> str:
    """Return `table` as delimited text, with an apostrophe before each formula-like string."""
    escaped = table.copy(deep=False)
    for name, dtype in table.dtypes.items():
        if dtype.kind not in "biufmM":
            escaped[name] = table[name].astype(object).map(_escape_formula)
    escaped = escaped.rename(columns=_escape_formula)
    options = {"sep": delimiter, "index": False, "lineterminator": "\n"}
    text = escaped.to_csv(**options)
    # An unquoted carriage return would end the row.
    return escaped.to_csv(**options, quoting=csv.QUOTE_ALL) if "\r" in text else text


def check_writable(path: Path) -> None:
    if path.exists():
        raise InvalidInputError(f"{path} exists, and gafs does not overwrite it")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        require_extra("pyarrow", extra="parquet", purpose="writing Parquet")
    elif path.suffix.lower() not in DELIMITERS:
        raise InvalidInputError(f"`out` must end in .csv, .tsv or .parquet, not {path.suffix}")


def serialize_table(table: pd.DataFrame, path: Path) -> str | bytes:
    """Return `table` in the format of the suffix of `path`."""
    delimiter = DELIMITERS.get(path.suffix.lower())
    return to_csv(table, delimiter) if delimiter else table.to_parquet(index=False)


def _escape_formula(cell: Any) -> Any:
    has_prefix = isinstance(cell, str) and FORMULA_PREFIX.match(cell)
    return f"'{cell}" if has_prefix and not SIGNED_NUMBER.fullmatch(cell) else cell
