"""Atomic writes, versioned JSON files and file locks."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gafs.exceptions import StorageError


def write_atomically(path: Path, content: str | bytes) -> None:
    write_all_atomically({path: content})


def write_all_atomically(contents: dict[Path, str | bytes]) -> None:
    """Replace no file until all of `contents` is on disk, so that a full disk loses nothing."""
    temporary_paths = {path: path.with_name(f".{path.name}.draft") for path in contents}
    try:
        for path, content in contents.items():
            with temporary_paths[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, temporary_path in temporary_paths.items():
            temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary_path in filter(Path.exists, temporary_paths.values()):
            temporary_path.unlink()


def read_versioned_json(path: Path, max_format: int) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
        is_too_new = document["format"] > max_format
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise make_corrupt_file_error(path, error) from None
    if is_too_new:
        versions = f"format {document['format']}, and this gafs reads up to format {max_format}"
        raise StorageError(f"{path} has {versions}; upgrade gafs to open it")
    return document


def make_corrupt_file_error(path: Path, cause: object) -> StorageError:
    return StorageError(f"{path} is corrupt, or is not a gafs file ({cause}); it was not changed")


@contextmanager
def lock_path(path: Path | None) -> Iterator[None]:
    """Lock `path`, if given, against other runs. The lock is released if the process dies."""
    if path is None:
        yield
        return
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise StorageError(f"another run is using {path.parent}") from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
