"""Running tasks here, in worker processes or on a Dask cluster, and stopping them cleanly."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib

from simmi.errors import InputError, Terminated

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def job_count(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return joblib.cpu_count()
    if not 1 <= jobs <= 1024:
        raise InputError(f"--jobs must be from 1 to 1024, not {jobs}")
    return jobs


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it, even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == started_by:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    started_by = parent if os.name == "posix" else os.getppid()  # on Windows a launcher stands between
    threading.Thread(target=watch, daemon=True).start()


def _terminate(number: int, frame: Any) -> None:
    raise Terminated


@contextmanager
def workers(jobs: int, scheduler: str | None = None) -> Iterator[Map]:
    """A function that maps over tasks, and yields the results in the order that they finish."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate) or signal.SIG_DFL)
        options: dict[str, Any] = {"backend": "loky", "initializer": _start_worker, "initargs": (os.getpid(),)}
        if scheduler:
            stack.enter_context(_dask_client(scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask", wait_for_workers_timeout=3600))
            jobs, options = -1, {}

        def each(function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
            if jobs == 1:
                return map(function, tasks)
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, **options)
            results = parallel(joblib.delayed(function)(task) for task in tasks)
            stack.callback(_abandon, results)
            return results

        yield each


def _abandon(results: Any) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # joblib warns of the tasks that it cancels
        results.close()


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install simmi with its cluster extra") from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError):
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}") from None
