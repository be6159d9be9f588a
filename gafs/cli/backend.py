"""The parallel backend of a run: local workers, Dask or sequential. Slow imports are deferred."""

import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from joblib import parallel_config

from gafs.cli.signals import handle_signals
from gafs.parallel.workers import prestart_workers
from gafs.utils.checks import check_jobs, require_extra

if TYPE_CHECKING:
    from gafs.parallel.pool import Pool
    from gafs.search.problem import Problem

LARGE_TABLE_CELLS = 16_000_000  # a larger X uses too much memory when workers copy it
LARGE_FILE_BYTES = 4 * LARGE_TABLE_CELLS  # a file of this size may contain a large table


@contextmanager
def prestart_backend(args: Namespace) -> Iterator[None]:
    """Make a user's --evaluator importable, and start the workers in the background."""
    if args.evaluator and ":" in args.evaluator:  # make the working directory importable
        sys.path.append(str(Path.cwd()))
    check_jobs(args.jobs, "--jobs")
    data = Path(args.data or "")
    with ExitStack() as stack:
        if not (args.scheduler or (data.is_file() and data.stat().st_size > LARGE_FILE_BYTES)):
            # Workers inherit SIG_IGN, so that an early Ctrl-C prints no traceback in them.
            with handle_signals([signal.SIGINT], signal.SIG_IGN):
                stack.enter_context(prestart_workers(args.jobs or -1))
        yield


@contextmanager
def open_pool(args: Namespace, problem: Problem) -> Iterator[Pool]:
    from gafs.parallel.pool import Pool

    with ExitStack() as stack:
        if args.scheduler:
            require_extra("distributed", extra="dask", purpose="--scheduler")
            stack.enter_context(import_module("distributed").Client(args.scheduler, timeout=10))
            stack.enter_context(parallel_config(backend="dask"))
        # Only built-in models are known to be fast on a large table and not to crash the process.
        is_large = problem.rows.is_table and problem.rows.matrix.size > LARGE_TABLE_CELLS
        is_sequential = is_large and problem.model.accepts_category_codes and not args.scheduler
        yield stack.enter_context(Pool(args.jobs or (1 if is_sequential else -1)))
