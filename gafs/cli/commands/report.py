"""`gafs report`."""

from argparse import Namespace

from gafs.exceptions import InvalidInputError
from gafs.report import write_report
from gafs.result import REPORT, Result, get_run_directory
from gafs.utils.text import escape_control_characters


def main(args: Namespace) -> None:
    path = get_run_directory(args.run) / REPORT
    if path.exists() and b"<title>gafs: " not in path.read_bytes():
        raise InvalidInputError(f"{path} is not a report of gafs, so it is not overwritten")
    write_report(Result.load(args.run), path)
    print(escape_control_characters(str(path)))
