"""Stopping cleanly at Ctrl-C or SIGTERM, wherever the signal lands.

Python raises a signal's exception in the next Python code that runs. If compiled code has called that, the exception
comes out as a SystemError, or is printed and dropped. So each request to stop is also noted, and raised again.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from simmi.errors import Terminated

Handler = Callable[[int, FrameType | None], Any]


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated


class StopRequest:
    def __init__(self) -> None:
        self._stop: KeyboardInterrupt | None = None

    def raise_if_made(self) -> None:
        if self._stop is not None:
            raise self._stop from None

    def noting(self, handler: Handler) -> Handler:
        def handle(number: int, frame: FrameType | None) -> None:
            try:
                handler(number, frame)
            except KeyboardInterrupt as stop:
                self._stop = stop
                raise

        return handle


@contextmanager
def stoppable() -> Iterator[StopRequest]:
    """Within it, SIGTERM raises `Terminated`, and a request to stop outranks any error that follows it."""
    request = StopRequest()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            stack.enter_context(_handling(signal.SIGTERM, request.noting(_terminate)))
            on_ctrl_c = signal.getsignal(signal.SIGINT)
            if callable(on_ctrl_c):  # a job in the background ignores it
                stack.enter_context(_handling(signal.SIGINT, request.noting(on_ctrl_c)))
            stack.enter_context(_dropped_stops_unprinted())
        try:
            yield request
        except Exception:
            request.raise_if_made()
            raise
        request.raise_if_made()


@contextmanager
def _handling(number: int, handler: Handler) -> Iterator[None]:
    earlier = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier or signal.SIG_DFL)


@contextmanager
def _dropped_stops_unprinted() -> Iterator[None]:
    earlier = sys.unraisablehook

    def print_others(dropped: Any) -> None:
        if not isinstance(dropped.exc_value, KeyboardInterrupt):
            earlier(dropped)

    sys.unraisablehook = print_others
    try:
        yield
    finally:
        sys.unraisablehook = earlier
