"""Setting up a long analysis: its cores, and its progress on standard error."""

import multiprocessing
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from simmi.errors import InputError, option
from simmi.models.core.job import Job

_SECONDS_BEFORE_PROGRESS = 2.0
_SECONDS_BETWEEN_LOOKS = 0.25
_ALL_CORES = -1  # as in joblib and scikit-learn


@contextmanager
def watched_job(jobs: int | None, quiet: bool) -> Iterator[Job]:
    """In a worker process, such as a simulation's, the default is one core, and no progress is shown."""
    if jobs is not None and jobs != _ALL_CORES and jobs < 1:
        raise InputError(f"{option('jobs')} must be at least 1, not {jobs}")
    is_worker = multiprocessing.current_process().name != "MainProcess"
    if is_worker and jobs is None:
        jobs = 1
    job = Job(_all_cores if jobs is None or jobs == _ALL_CORES else lambda: jobs)
    if quiet or is_worker:
        yield job
        return
    has_ended = threading.Event()
    watcher = threading.Thread(target=_watch, args=[job, has_ended], daemon=True)
    watcher.start()
    try:
        yield job
    finally:
        has_ended.set()
        watcher.join()


@cache
def _all_cores() -> int:
    """Those that a container or a scheduler allows."""
    import joblib

    return joblib.cpu_count()


def _watch(job: Job, has_ended: threading.Event) -> None:
    started = time.monotonic()
    if has_ended.wait(_SECONDS_BEFORE_PROGRESS):
        return
    from simmi.report.common.progress import stage_bar

    with stage_bar(started) as show:
        while not has_ended.is_set():
            show(job.status)
            has_ended.wait(_SECONDS_BETWEEN_LOOKS)
