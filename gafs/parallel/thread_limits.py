"""Thread limits: one BLAS thread per fit."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

INTERRUPT_WARNING = "Training interrupted by user"

_lock = threading.Lock()
_stack = ExitStack()
_context_count = 0


@contextmanager
def limit_blas_threads(get_controller: Callable[[], Any] = ThreadpoolController) -> Iterator[None]:
    """Limit BLAS to one thread, so that results do not depend on `n_jobs`.

    Thread limits and warning filters are process-wide, so the first context to enter sets them
    and the last to exit restores them.
    """
    global _context_count
    with _lock:
        if not _context_count:
            if torch := sys.modules.get("torch"):  # threadpoolctl misses PyTorch's static MKL
                _stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            _stack.enter_context(get_controller().limit(limits=1))
            _stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", ConvergenceWarning)
            # scikit-learn's MLP catches Ctrl-C, warns, and returns a partially trained model.
            warnings.filterwarnings("error", message=INTERRUPT_WARNING)
        _context_count += 1
    try:
        yield
    except UserWarning as warning:
        if INTERRUPT_WARNING in str(warning):
            raise KeyboardInterrupt from None
        raise
    finally:
        with _lock:
            _context_count -= 1
            if not _context_count:
                _stack.close()


def emit_warnings(messages: Sequence[Warning]) -> None:
    """Emit recorded warnings. Call it outside `limit_blas_threads`, which suppresses some."""
    for message in messages:
        warnings.warn(message, stacklevel=3)
