"""Decompression of input files, with limits against decompression bombs."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import IO, Any

from gafs.exceptions import InvalidInputError
from gafs.utils.limits import check_limit

MAX_COMPRESSION_RATIO, MIN_CHECKED_BYTES = 200, 2**28


def _open_single_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InvalidInputError(f"the archive holds {len(names)} files; extract one of them")
        return archive.open(names[0])


OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _open_single_member,
}


def open_bytes(path: Path) -> IO[bytes]:
    opener = OPENERS.get(path.suffix.lower())
    return opener(path) if opener else path.open("rb")


def get_format_suffix(path: Path) -> str:
    """Return the suffix of `path` before any compression suffix: .csv for rows.csv.gz."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def check_uncompressed_size(path: Path, byte_count: int) -> None:
    check_limit("bytes once unpacked", byte_count)
    if byte_count > max(MIN_CHECKED_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size):
        raise InvalidInputError(
            f"the compression ratio exceeds {MAX_COMPRESSION_RATIO}, which is the limit "
            f"for content of over {MIN_CHECKED_BYTES >> 20} MiB"
        )


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_uncompressed_size(path, sum(member.file_size for member in archive.infolist()))


def read_chunks(path: Path) -> Iterator[bytes]:
    """Yield the decompressed content of `path`. Raise as soon as a size limit is exceeded."""
    check_uncompressed_size(path, path.stat().st_size)
    with open_bytes(path) as file:
        total = 0
        while chunk := file.read(2**20):
            check_uncompressed_size(path, total := total + len(chunk))
            yield chunk


def check_stream(path: Path) -> None:
    for _ in read_chunks(path):
        pass
