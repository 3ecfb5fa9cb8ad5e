"""Running tasks here, in worker processes or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib

from simmi.errors import InputError, option
from simmi.simulation.running import cluster
from simmi.simulation.running.stopping import stoppable

# Like `map`, but the results come in the order that they finish.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

MOST_JOBS = 1024
_ALL_CORES = -1  # as in joblib and scikit-learn
_WATCH_EVERY = 0.2  # seconds between a worker's checks that its parent is alive


def job_count(jobs: int | None) -> int:
    if jobs is None or jobs == _ALL_CORES:
        return joblib.cpu_count()
    if not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"{option('jobs')} must be from 1 to {MOST_JOBS}, not {jobs}")
    return jobs


@contextmanager
def workers(jobs: int, scheduler: str | None = None, custom_revisions: tuple[str, ...] = ()) -> Iterator[Map]:
    """A function that maps over tasks. Leaving the context cancels those that are left.

    Worker processes are kept for the next run, unless the revisions of the user's functions have changed by then:
    they would go on using the modules that they imported before the edit.
    """
    with stoppable() as stop, ExitStack() as stack:
        client = stack.enter_context(cluster.connect(scheduler)) if scheduler else None

        def each(function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
            if client is not None:
                results = cluster.on_cluster(client, function, tasks)
            elif jobs == 1:
                results = map(function, tasks)
            else:
                results = _in_processes(jobs, custom_revisions, function, tasks)
                stack.callback(_abandon, results)
            for result in results:
                stop.raise_if_made()  # first, since the signal may have spoilt this result
                yield result

        yield each


def _in_processes(
    jobs: int,
    custom_revisions: tuple[str, ...],
    function: Callable[[Any], Any],
    tasks: Iterable[Any],
) -> Iterator[Any]:
    parallel = joblib.Parallel(
        jobs,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        initargs=(os.getpid(), custom_revisions),  # joblib starts new workers when these change
    )
    try:
        yield from parallel(joblib.delayed(function)(task) for task in tasks)
    except BrokenProcessPool as error:
        raise ChildProcessError(
            f"a worker process died. It may have run out of memory (try fewer {option('jobs')}), "
            "been killed, or crashed in a function of your own"
        ) from error


def _start_worker(parent: int, custom_revisions: tuple[str, ...]) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it, even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    started_by = parent if os.name == "posix" else os.getppid()  # on Windows a launcher stands between

    def watch() -> None:
        while os.getppid() == started_by:
            time.sleep(_WATCH_EVERY)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _abandon(results: Any) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # joblib warns of the tasks that it cancels
        results.close()
