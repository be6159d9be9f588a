"""Creates and locks a run directory, and stores its command. No file is overwritten."""

import json
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gafs.exceptions import InvalidInputError
from gafs.migration.command import migrate_flags
from gafs.result import CHECKPOINT, COMMAND, FORMAT, HISTORY, MODEL, REPORT, RESULT, SPLIT, Result
from gafs.utils.storage import lock_path, make_corrupt_file_error, read_versioned_json
from gafs.utils.text import quote_shell_word

DEFAULT_PARENT = Path("gafs-runs")
# Flags that apply to one invocation, which a resumed run does not inherit.
TRANSIENT_FLAGS = ("out", "resume", "json", "jobs", "scheduler")
INTERNAL_FIELDS = ("command", "module", "started", "split_rules")
PATH_FLAGS = ("data", "test", "labels")
# Flags that cannot change on resume, because the stored split depends on them.
SPLIT_FLAGS = ("seed", "groups", "no_groups", "time", "drop", "include", "keep")


@contextmanager
def open_run_directory(out: str | None, resume: bool) -> Iterator[Path]:
    if resume and out is None:
        raise InvalidInputError("--resume needs --out DIR, the directory of the run to resume")
    directory = Path(out or DEFAULT_PARENT)
    created = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if out is None:
            prefix = time.strftime("%Y%m%d-%H%M%S-")
            directory /= Path(tempfile.mkdtemp(prefix=prefix, dir=DEFAULT_PARENT)).name
            directory.chmod(DEFAULT_PARENT.stat().st_mode)
            created.insert(0, directory)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InvalidInputError(f"cannot write to {directory}: {error.strerror}") from None
    try:
        with lock_path(directory / "run"):
            _check_no_file_is_overwritten(directory, resume)
            yield directory
    finally:
        for path in created:  # remove the empty directories of a rejected run
            with suppress(OSError):
                path.rmdir()


def _check_no_file_is_overwritten(directory: Path, resume: bool) -> None:
    run_files = (CHECKPOINT, RESULT, HISTORY, MODEL, REPORT, SPLIT, COMMAND)
    names = [name for name in run_files if (directory / name).exists()]
    names += [path.name for path in directory.glob("checkpoint-fold*.json")]
    if names and not resume:
        raise InvalidInputError(f"{directory} holds {names[0]}; pass a new --out, or --resume")
    # A run killed before its first checkpoint has only COMMAND and SPLIT.
    is_early = set(names) <= {COMMAND, SPLIT}
    is_resumable = COMMAND in names and (is_early or read_stored_flags(directory).get("picked"))
    if names and CHECKPOINT not in names and not is_resumable:
        raise InvalidInputError(f"{directory} holds {names[0]} but no {CHECKPOINT} to resume from")


def serialize_command(args: Namespace) -> str:
    omitted = TRANSIENT_FLAGS + INTERNAL_FIELDS
    flags = {k: v for k, v in vars(args).items() if v is not None and k not in omitted}
    for name in PATH_FLAGS:
        if name in flags and Path(flags[name]).exists():
            flags[name] = str(Path(flags[name]).resolve())
    return json.dumps({"format": FORMAT, "flags": flags}, indent=1) + "\n"


def read_stored_flags(directory: Path) -> dict[str, Any]:
    """Return the stored flags of the run in `directory`, or {} if it has none."""
    if not (directory / COMMAND).exists():
        return {}
    stored = read_versioned_json(directory / COMMAND, FORMAT)
    if not isinstance(stored.get("flags"), dict):
        raise make_corrupt_file_error(directory / COMMAND, "it has no flags")
    is_old = stored["format"] == 1 and (directory / RESULT).exists()
    return migrate_flags(stored, has_comparison=is_old and bool(Result.load(directory).comparison))


def restore_stored_flags(args: Namespace, directory: Path) -> None:
    """Fill the unset flags in `args` from the stored command."""
    flags = read_stored_flags(directory)
    for name in SPLIT_FLAGS if flags else ():
        if (value := getattr(args, name)) not in (None, flags.get(name)):
            raise InvalidInputError(
                f"{directory} is from another search: --{name.replace('_', '-')} was "
                f"{flags.get(name)!r} and is now {value!r}"
            )
    for name, value in flags.items():
        if getattr(args, name, None) is None:
            setattr(args, name, value)


def format_resume_command(args: Namespace, directory: Path) -> str:
    cluster = f" --scheduler {quote_shell_word(args.scheduler)}" if args.scheduler else ""
    return f"gafs run --resume --out {quote_shell_word(str(directory))}{cluster}"
