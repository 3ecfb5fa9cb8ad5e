"""Keeping Python's garbage collector from searching the same objects again and again."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """What is made within this is never searched for garbage, and nor is what remains at exit.

    The libraries make some 200,000 objects that live as long as the process. Searching them while they load, and
    once more at exit, is a third of the time of a small job.
    """
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def collecting_afterwards() -> Iterator[None]:
    """Hold off the collector during work that makes a great many small objects, such as drawing or compiling."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.collect(0)  # only what was made meanwhile
            gc.enable()
