"""Progress with the time left: a bar in a terminal or notebook, and an occasional line in a log."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from simmi.models.core.job import Status

_MINUTE = 60
_HOUR = 3600
_SECONDS_BETWEEN_LOG_LINES = 20.0
_SECONDS_BETWEEN_STAGE_LINES = 2.0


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
def stage_bar(started: float) -> Iterator[Callable[[Status], None]]:
    """A function to call often with the status of work whose whole length is not known. `started` is monotonic."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield _StageLog(started).show
        return
    with _bar(console, "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[gone]} gone") as bar:
        # Rich cannot take a task's total away again, so there is one task with a total and one without.
        counted = bar.add_task("", visible=False, gone="")
        uncounted = bar.add_task("", visible=False, gone="", total=None)

        def show(status: Status) -> None:
            gone = duration(time.monotonic() - started)
            bar.update(counted, visible=status.total > 0, completed=status.done, total=status.total)
            bar.update(uncounted, visible=not status.total)
            for task in (counted, uncounted):
                bar.update(task, description=status.stage, gone=gone)

        yield show


def _bar(console: Console, *columns: str | ProgressColumn) -> Progress:
    return Progress(*columns, console=console, transient=True, refresh_per_second=4, speed_estimate_period=2 * _MINUTE)


@contextmanager
def _live_bar(console: Console) -> Iterator[Callable[[float, float], None]]:
    bar = _bar(console, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "gone,", TimeRemainingColumn(), "left")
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


class _StageLog:
    """The same for stages: a line for each that lasts, and now and then within a long one."""

    def __init__(self, started: float) -> None:
        self.started = started
        self.last_line = -math.inf
        self.last_stage = ""

    def show(self, status: Status) -> None:
        now = time.monotonic()
        pause = _SECONDS_BETWEEN_LOG_LINES if status.stage == self.last_stage else _SECONDS_BETWEEN_STAGE_LINES
        if now - self.last_line > pause:
            self.last_line = now
            self.last_stage = status.stage
            share = f"{status.done / status.total:.0%} done, " if status.total else ""
            print(f"{status.stage}: {share}{duration(now - self.started)} gone", file=sys.stderr, flush=True)
