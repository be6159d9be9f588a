"""Local worker processes. Imports are minimal, so that workers start before scikit-learn loads."""

import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from gafs.utils.checks import check_jobs
from gafs.utils.startup import import_without_gc


def get_joblib_settings(n_jobs: int | None) -> dict[str, Any]:
    """Return arguments for `Parallel`, which reuses its workers if they are unchanged."""
    settings: dict[str, Any] = {"n_jobs": n_jobs}
    with parallel_config() as config:  # arguments of `Parallel` would override the user's values
        if not isinstance(config["max_nbytes"], int | str | None):
            settings["max_nbytes"] = "100K"
    if _is_local_backend():
        options = get_active_backend()[0].backend_kwargs
        user_arguments = options.get("initializer"), options.get("initargs", ())
        settings |= {"initializer": _initialize_worker, "initargs": (os.getpid(), *user_arguments)}
    return settings


@contextmanager
def prestart_workers(n_jobs: int | None) -> Iterator[None]:
    """Start `n_jobs` workers, which import their libraries in the background."""
    check_jobs(n_jobs)
    results: Any = ()
    if _is_local_backend() and (count := effective_n_jobs(n_jobs)) > 1:
        parallel = Parallel(**get_joblib_settings(n_jobs), return_as="generator")
        results = parallel(delayed(os.getpid)() for _ in range(count))
    try:
        yield
    except BaseException:
        cancel_tasks(results)
        raise
    try:
        list(results)
    except Exception as error:
        if not is_lost_worker(error):  # the pool has already reported a lost worker
            raise


def cancel_tasks(results: Any) -> None:
    with warnings.catch_warnings(action="ignore"):  # joblib warns about cancelled tasks
        getattr(results, "close", list)()


def is_lost_worker(error: Exception) -> bool:
    # Compare names, because loky's class is private and Dask is optional.
    was_killed = type(error).__name__ in ("TerminatedWorkerError", "KilledWorker")
    return was_killed or isinstance(error, CancelledError)


def _is_local_backend() -> bool:
    return type(get_active_backend()[0]).__name__ == "LokyBackend"


def _initialize_worker(
    parent_pid: int, initializer: Callable[..., Any] | None, initargs: Any
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent terminates the worker
    threading.Thread(target=_exit_with_parent, args=[parent_pid], daemon=True).start()
    if initializer is not None:
        initializer(*initargs)
    import_without_gc("gafs.evaluation.evaluator")


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent_pid)
        while process.status() != psutil.STATUS_ZOMBIE:
            threading.Event().wait(0.5)
    os._exit(1)
