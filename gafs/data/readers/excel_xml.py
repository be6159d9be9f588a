"""Workbook properties that calamine does not report: the used range and uncached formulas."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import numpy as np

from gafs.data.readers.compression import check_archive
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.limits import check_shape

FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')
FORMULA_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^<]*(?:</f>)?(?:<v>([^<]*))?')
MERGED_ODS_ROWS = re.compile(rb'number-rows-spanned="(?!1")')


def check_workbook(path: Path) -> None:
    """Reject a zipped workbook that is too large, or whose merged cells calamine would miss."""
    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            letters, height = {b"A"}, 1
            for chunk in _read_chunks(archive, name):
                if name == "content.xml" and MERGED_ODS_ROWS.search(chunk):
                    raise InvalidInputError("it has merged rows; unmerge them, or save it as .xlsx")
                matches = FILLED_CELL.findall(chunk)
                letters.update(column for column, _ in matches)
                height = max([height, *(int(row) for _, row in matches[-1:])])
            # calamine allocates the bounding box of the values, at 64 bytes (8 floats) per cell.
            check_shape(height, 8 * max(map(_parse_column_number, letters)), dense=True)


def find_uncached_formulas(path: Path, sheet_name: str) -> list[tuple[int, int]]:
    """Return the 0-based (row, column) of each formula with no cached value."""
    with zipfile.ZipFile(path) as archive:
        chunks = _read_chunks(archive, _find_sheet_member(archive, sheet_name))
        formulas = [m for chunk in chunks if b"<f" in chunk for m in FORMULA_CELL.findall(chunk)]
    # XlsxWriter stores 0 for every formula.
    all_zero = len(formulas) > 1 and all(value == b"0" for *_, value in formulas)
    return [
        (int(row) - 1, _parse_column_number(column) - 1)
        for column, row, attributes, value in formulas
        if all_zero or not (value or b't="str"' in attributes)
    ]


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    with reject_invalid_input(f"cannot locate the sheet {sheet_name!r}"):
        [attributes] = [sheet.attrib for sheet in sheets if sheet.get("name") == sheet_name]
        [sheet_id] = [value for key, value in attributes.items() if key.endswith("}id")]
        [target] = [item.attrib["Target"] for item in relationships if item.get("Id") == sheet_id]
    return str(PurePosixPath("xl", target)).lstrip("/")


def _read_chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Yield the member `name` in chunks that end at row boundaries, so no cell is split."""
    with archive.open(name) as member:
        remainder = b""
        while chunk := member.read(2**24):
            complete, separator, remainder = (remainder + chunk).rpartition(b"</row>")
            if not separator:
                complete, remainder = remainder, b""
            yield complete
        yield remainder


def _parse_column_number(letters: bytes) -> int:
    return int(np.polyval([letter - ord("@") for letter in letters], 26))
