"""Dispatch of a table file to the reader of its format."""

import codecs
from pathlib import Path

from gafs.data.dataset import Reading
from gafs.data.readers import excel, statistical
from gafs.data.readers.arff import read_arff
from gafs.data.readers.compression import get_format_suffix
from gafs.data.readers.delimited import read_delimited
from gafs.data.readers.parquet import is_parquet, read_parquet
from gafs.data.tabular.raw_table import RawTable
from gafs.exceptions import InvalidInputError


def read_table(path: Path, reading: Reading, expected_names: list[str]) -> RawTable:
    """Read the table at `path`. `expected_names` help to detect its header and its sheet."""
    suffix = get_format_suffix(path)
    if suffix in excel.SUFFIXES:
        return excel.read_workbook(path, reading, expected_names)
    if is_parquet(path):
        return read_parquet(path)
    if suffix in statistical.READERS:
        return statistical.read_statistical_file(path)
    if suffix in (".pkl", ".pickle", ".joblib"):
        raise InvalidInputError("a pickle can execute code; save the data as CSV or .npz")
    try:
        codecs.lookup(encoding := reading.encoding or "UTF-8")
    except LookupError as error:
        raise InvalidInputError(f"`encoding`: {error}") from None
    try:
        if suffix == ".arff":
            return read_arff(path, reading)
        return read_delimited(path, reading, expected_names)
    except UnicodeError:
        remedy = "pass its encoding, such as `encoding='cp1252'` or `encoding='utf-16'`"
        raise InvalidInputError(f"the file is not {encoding} text; {remedy}") from None
