"""Faster start-up for the command's process and its workers."""

import atexit
import gc
from importlib import import_module
from types import ModuleType


def import_without_gc(name: str) -> ModuleType:
    """Import module `name`, and exclude its objects from garbage collection: about 20% faster.

    This changes the state of the whole process, so library entry points must not call it.
    """
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        atexit.unregister(gc.freeze)
        atexit.register(gc.freeze)  # skips the final collection at interpreter shutdown
