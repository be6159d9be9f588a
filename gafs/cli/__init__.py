"""The `gafs` command: argument parsing and printing only."""

import io
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from gafs.cli.arguments import build_parser
from gafs.cli.signals import handle_signals
from gafs.exceptions import InvalidInputError, MissingExtraError
from gafs.utils.startup import import_without_gc
from gafs.utils.text import escape_control_characters, format_parameters_as_flags

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv`, and return its exit status."""
    args = build_parser().parse_args(argv)
    args.started = time.time()  # --time-limit includes imports and data loading
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal_handlers = handle_signals([signal.SIGINT, signal.SIGTERM], signal.default_int_handler)
    try:
        with signal_handlers, warnings.catch_warnings(), ExitStack() as stack:
            warnings.showwarning = _show_warning
            if args.module == "run" and not args.resume:
                stack.enter_context(import_without_gc("gafs.cli.backend").prestart_backend(args))
            import_without_gc(f"gafs.cli.commands.{args.module}").main(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # the reader closed stdout, as `head` does
        sys.stdout = io.StringIO()
    except (InvalidInputError, MissingExtraError, OSError) as error:
        message = format_parameters_as_flags(" ".join(str(error).split()))
        print(f"gafs: error: {escape_control_characters(message)}", file=sys.stderr)
        return EXIT_BAD_INPUT
    return 0


def _show_warning(message: Any, *args: Any, **kwargs: Any) -> None:
    text = format_parameters_as_flags(str(message))
    print(f"gafs: warning: {escape_control_characters(text)}", file=sys.stderr)
