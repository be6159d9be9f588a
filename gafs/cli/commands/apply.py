"""`gafs apply`."""

import io
import sys
from argparse import Namespace
from pathlib import Path

from gafs.cli.progress import print_status
from gafs.cli.settings import build_reading
from gafs.data.writing import check_writable, serialize_table, to_csv
from gafs.exceptions import InvalidInputError
from gafs.result import Result, get_run_directory
from gafs.utils.checks import check_count
from gafs.utils.storage import write_atomically
from gafs.utils.text import escape_control_characters, quote_shell_word
from gafs.workflow.integrity import verify_run
from gafs.workflow.predictor import load_model, reduce_columns


def main(args: Namespace) -> None:
    output_path = args.out and Path(args.out)
    if output_path:
        check_writable(output_path)
    result = Result.load(args.run)
    if args.predict or args.top is not None:
        if args.features not in (None, result.n_selected):
            raise InvalidInputError(
                f"the saved model takes {result.n_selected} features; for another size, "
                f"use gafs pick {quote_shell_word(args.run)} --features {args.features}"
            )
        if args.trust:  # make the user's classes in the working directory importable
            sys.path.append(str(Path.cwd()))
        top = check_count("--top", 1 if args.top is None else args.top)
        model = load_model(args.run, args.trust)
        table, notes = model.predict_table(args.data, build_reading(args), top)
    else:
        verify_run(get_run_directory(args.run), result=result)
        table, notes = reduce_columns(result, args.data, build_reading(args), args.features)
    for note in notes:
        print_status(note)
    if output_path:
        return write_atomically(output_path, serialize_table(table, output_path))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    allowed = "" if sys.stdout.isatty() else "\r"
    sys.stdout.write(escape_control_characters(to_csv(table), allowed))
