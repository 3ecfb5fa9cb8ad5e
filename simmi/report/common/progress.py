"""Progress with the time left: a bar in a terminal or notebook, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

_LOG_EVERY = 20.0  # seconds


def duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[float, float], None]]:
    """A function to call with the work done and the work in all."""
    console = Console(stderr=True)
    live = not quiet and (console.is_terminal or console.is_jupyter)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "gone,", TimeRemainingColumn(), "left")
    started = logged = 0.0
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, speed_estimate_period=120)
    task = bar.add_task("", total=None)

    def update(done: float, total: float) -> None:
        nonlocal started, logged
        if not done:
            started = logged = time.monotonic()
        if live:
            bar.start()
            bar.update(task, completed=done, total=total)
        elif not quiet and done and (now := time.monotonic()) - logged > _LOG_EVERY:
            logged = now
            print(
                f"{done / total:.0%} done, {duration((now - started) * (total / done - 1))} left",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield update
    finally:
        if live:
            bar.stop()
