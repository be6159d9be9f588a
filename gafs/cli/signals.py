"""Temporary signal handlers."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def handle_signals(signal_numbers: Sequence[int], handler: Any) -> Iterator[None]:
    """Install `handler` for the duration of the context. Do nothing outside the main thread."""
    if threading.current_thread() is not threading.main_thread():
        signal_numbers = ()
    previous = {number: signal.signal(number, handler) for number in signal_numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous.items():
            signal.signal(number, previous_handler)
