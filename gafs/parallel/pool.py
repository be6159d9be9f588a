"""A joblib pool that retries the tasks of a killed worker."""

import logging
import os
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from gafs.exceptions import EstimatorError, InvalidInputError
from gafs.parallel import workers
from gafs.parallel.thread_limits import limit_blas_threads
from gafs.utils.checks import check_jobs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """The result of a task that raised an exception or killed its worker."""

    reason: str
    traceback: str = ""
    is_invalid_input: bool = False

    def to_exception(self, context: str) -> EstimatorError:
        return self.attach_traceback(EstimatorError(f"{context}: {self.reason}"))

    def attach_traceback[E: Exception](self, error: E) -> E:
        if self.traceback:
            error.add_note(self.traceback)
        return error


WORKER_KILLED = Failure("it killed its worker twice")


class Pool:
    """A joblib pool that stays open, so that shared data is sent to each worker once.

    Its arrays are memory-mapped for local workers, and scattered on Dask.
    """

    def __init__(self, n_jobs: int | None) -> None:
        check_jobs(n_jobs)
        backend = get_active_backend()[0]
        self.cluster = None if n_jobs == 1 else getattr(backend, "client", None)
        self.n_workers = 1 if n_jobs == 1 else effective_n_jobs(-1 if self.cluster else n_jobs)
        self._settings = workers.get_joblib_settings(n_jobs)
        if n_jobs == 1:  # run in this process, even under a cluster backend
            self._settings["backend"] = "sequential"
        elif self.cluster:  # batching would distribute the tasks unevenly
            self._settings |= {"n_jobs": -1, "batch_size": 1, "pre_dispatch": "all"}
        can_stream = backend.supports_return_generator
        self._settings["return_as"] = "generator_unordered" if can_stream else "list"
        self._stack = ExitStack()
        self._idle_callbacks: list[Callable[[], Any]] = []

    @property
    def thread_count(self) -> int:
        """The number of threads that this process may use while the workers are idle."""
        return min(self.n_workers, os.cpu_count() or 1, 4)

    def __enter__(self) -> Self:
        self._stack.enter_context(limit_blas_threads())
        # joblib restarts a worker whose memory has grown; no task is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        self._parallel = self._stack.enter_context(Parallel(**self._settings))
        if self.cluster and self.cluster.amm.running():
            # Dask's active memory manager would delete the replicas of the scattered data.
            self.cluster.amm.stop()
            self._stack.callback(self.cluster.amm.start)
        self._scattered: dict[int, tuple[Any, Any]] = {}
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def add_idle_callback(self, callback: Callable[[], Any]) -> None:
        """Run `callback` once, the next time that this process waits for workers."""
        if self.n_workers > 1:
            self._idle_callbacks.append(callback)

    def map(self, function: Callable[..., Any], shared: Any, tasks: Sequence[Any]) -> list[Any]:
        """Return `function(shared, *task)`, or a Failure, for each of `tasks` in order."""
        results = dict(self.map_unordered(function, shared, tasks))
        return [results[index] for index in range(len(tasks))]

    def map_or_raise(
        self, function: Callable[..., Any], shared: Any, tasks: Sequence[Any]
    ) -> list[Any]:
        """Return the results of `map`, or raise an exception for the first failed task."""
        results = self.map(function, shared, tasks)
        failure = next((result for result in results if isinstance(result, Failure)), None)
        if failure is None:
            return results
        if failure is WORKER_KILLED:
            raise failure.to_exception("a worker failed")
        if failure.is_invalid_input:
            message = failure.reason.partition(": ")[2]  # strips the exception's class name
            raise failure.attach_traceback(InvalidInputError(message))
        raise failure.attach_traceback(RuntimeError(f"a worker failed: {failure.reason}"))

    def map_unordered(
        self, function: Callable[..., Any], shared: Any, tasks: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the index and the result of each task, in order of completion."""
        pending = dict(enumerate(tasks))
        suspect_indices: list[int] = []
        while pending:
            # A killed worker fails the whole batch, so retry the running tasks one at a time.
            isolated = suspect_indices.pop(0) if suspect_indices else None
            batch = dict(pending) if isolated is None else {isolated: pending[isolated]}
            try:
                for index, result in self._run_batch(function, shared, batch):
                    del pending[index]
                    yield index, result
            except Exception as error:
                if not workers.is_lost_worker(error):
                    raise
                logger.warning("a worker died; its tasks will be tried again")
                self._stack.close()
                self.__enter__()
                if isolated is None:
                    suspect_indices = list(pending)[: self.n_workers]
                else:
                    del pending[isolated]
                    yield isolated, WORKER_KILLED

    def _run_batch(
        self, function: Callable[..., Any], shared: Any, tasks: dict[int, Any]
    ) -> Iterator[tuple[int, Any]]:
        shared = self._scatter(shared) if self.cluster else shared
        results = self._parallel(
            delayed(_run_task)(function, shared, index, task, id(self))
            for index, task in tasks.items()
        )
        try:
            while self._idle_callbacks:
                self._idle_callbacks.pop()()
            for result in results:  # noqa: UP028 (`yield from` would close it before the filter)
                yield result
        finally:
            workers.cancel_tasks(results)

    def _scatter(self, shared: Any) -> Any:
        assert self.cluster
        if self.n_workers > 1 and effective_n_jobs(-1) == 1:
            with suppress(TimeoutError):  # wait for a killed worker to restart
                self.cluster.wait_for_workers(2, timeout=10)
        if effective_n_jobs(-1) == 1:  # joblib then runs the tasks in this process
            return shared
        if id(shared) not in self._scattered:  # the stored reference prevents id reuse
            [future] = self.cluster.scatter([shared], broadcast=True, hash=False)
            self._scattered[id(shared)] = future, shared
        return self._scattered[id(shared)][0]


@contextmanager
def start_pool(n_jobs: int | None) -> Iterator[Pool]:
    """Open a pool whose workers import their libraries in the background."""
    with workers.prestart_workers(n_jobs), Pool(n_jobs) as pool:
        yield pool


def _run_task(
    function: Callable[..., Any], shared: Any, index: int, task: Any, pool_id: int
) -> tuple[int, Any]:
    try:
        with limit_blas_threads(partial(_get_controller, pool_id, function)):
            return index, function(shared, *task)
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        return index, Failure(reason, traceback.format_exc(), isinstance(error, InvalidInputError))


@lru_cache(maxsize=8)
def _get_controller(*cache_key: Any) -> ThreadpoolController:
    # Cached, because scanning for thread pools is slower than a small fit.
    return ThreadpoolController()
