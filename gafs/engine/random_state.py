"""Reproducible draws from the global `random`, which DEAP's operators use."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def seed_global_random(seed: int) -> Iterator[None]:
    """Seed the global generator, and restore its state on exit.

    The lock isolates concurrent searches, but not another thread's own draws.
    """
    with _lock:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)
