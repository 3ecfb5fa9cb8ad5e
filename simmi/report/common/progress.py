"""Progress with the time left: a bar in a terminal or notebook, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

_MINUTE = 60
_HOUR = 3600
_SECONDS_BETWEEN_LOG_LINES = 20.0


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two."""
    if seconds < 2 * _MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 2 * _HOUR:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds / _HOUR:.1f} h"


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[float, float], None]]:
    """A function to call with the work done and the work in all, starting with none done."""
    console = Console(stderr=True)
    if quiet:
        yield lambda done, total: None
    elif console.is_terminal or console.is_jupyter:
        with _live_bar(console) as update:
            yield update
    else:
        yield _Log().update


@contextmanager
def _live_bar(console: Console) -> Iterator[Callable[[float, float], None]]:
    bar = Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        "gone,",
        TimeRemainingColumn(),
        "left",
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=2 * _MINUTE,
    )
    task = bar.add_task("", total=None)

    def update(done: float, total: float) -> None:
        bar.start()  # only now, so that a run with nothing left to do shows no bar
        bar.update(task, completed=done, total=total)

    try:
        yield update
    finally:
        bar.stop()


class _Log:
    """A line now and then, where standard error is a file or a pipe."""

    def __init__(self) -> None:
        self.started = self.last_line = time.monotonic()

    def update(self, done: float, total: float) -> None:
        now = time.monotonic()
        if not done:
            self.started = self.last_line = now
        elif now - self.last_line > _SECONDS_BETWEEN_LOG_LINES:
            self.last_line = now
            seconds_left = (now - self.started) * (total / done - 1)
            print(f"{done / total:.0%} done, {duration(seconds_left)} left", file=sys.stderr, flush=True)
