"""Ctrl-C ends in one line, wherever it lands.

Python raises KeyboardInterrupt in whatever code is running. A library that is being imported may print it or
turn it into an ImportError, Numba into a SystemError, and in a callback from compiled code it is printed and lost.
"""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

INTERRUPTED = 128 + signal.SIGINT  # exit statuses, by the shells' convention
TERMINATED = 128 + signal.SIGTERM

_STANDARD_ERROR = 2
_RETRY_SECONDS = 0.05  # long enough to leave the callback that lost an interrupt


class CtrlC:
    """Outside `unwinding` there is nothing to save, so Ctrl-C ends the process at once."""

    def __init__(self, in_charge: bool) -> None:
        # A job in the background inherits an ignored SIGINT, and must go on ignoring it.
        is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        self.in_charge = in_charge and is_default and threading.current_thread() is threading.main_thread()
        self.was_pressed = False
        if self.in_charge:
            signal.signal(signal.SIGINT, self._exit_at_once)

    @contextmanager
    def unwinding(self) -> Iterator[None]:
        """Within this, Ctrl-C raises KeyboardInterrupt, so that workers are stopped and files are closed."""
        if not self.in_charge:
            yield
            return
        sys.unraisablehook = self._retry_if_lost
        signal.signal(signal.SIGINT, self._raise)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, self._exit_at_once)
            sys.unraisablehook = sys.__unraisablehook__

    def _exit_at_once(self, number: int, frame: FrameType | None) -> None:
        if not self.was_pressed:
            os.write(_STANDARD_ERROR, b"simmi: stopped.\n")
        os._exit(INTERRUPTED)

    def _raise(self, number: int, frame: FrameType | None) -> None:
        self.was_pressed = True
        raise KeyboardInterrupt

    def _retry_if_lost(self, lost: "sys.UnraisableHookArgs") -> None:
        stop = interruption_behind(lost.exc_value)
        if stop is None:
            if not self.was_pressed:  # objects that were left half made complain as they are destroyed
                sys.__unraisablehook__(lost)
            return
        number = signal.SIGINT if type(stop) is KeyboardInterrupt else signal.SIGTERM
        retry = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number])
        retry.daemon = True
        retry.start()


def interruption_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """The interrupt that this error is, or that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, KeyboardInterrupt):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None
