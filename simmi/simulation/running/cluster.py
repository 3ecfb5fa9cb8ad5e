"""Running tasks on a Dask cluster, whose workers may come and go."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from simmi.errors import InputError, option

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 3600  # workers may be waiting in a batch queue
# Tasks are sent ahead, so that no thread waits for the caller and a worker that joins finds work at once.
_AHEAD_PER_THREAD = 4
_FEWEST_AHEAD = 128


def connect(address: str) -> Any:
    """A Dask client, to be used as a context manager."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"{option('scheduler')} needs Dask: install simmi with its cluster extra") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError):
        raise InputError(f"{option('scheduler')}: no Dask scheduler answers at {address}") from None


def on_cluster(client: Any, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
    """The results, in the order that they finish. Dask gives the task of a lost worker to another."""
    from distributed import KilledWorker, as_completed

    unsent = iter(tasks)
    running = as_completed(loop=client.loop)

    def send_ahead() -> None:
        threads = sum(client.nthreads().values())  # counted afresh, since workers join late
        wanted = max(_FEWEST_AHEAD, _AHEAD_PER_THREAD * threads)
        for task in itertools.islice(unsent, max(wanted - running.count(), 0)):
            running.add(client.submit(partial(function, task), key=f"simmi-{uuid.uuid4().hex}"))

    try:
        send_ahead()  # before waiting, since an adaptive cluster starts workers only when it has work
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        while not running.is_empty():
            yield from client.gather(running.next_batch())
            send_ahead()
    except KilledWorker:
        raise ChildProcessError(
            "several Dask workers died on the same task; it may need more memory than they have, or crash them"
        ) from None
    except CancelledError:
        raise ConnectionError("the Dask scheduler has stopped, or cancelled the study's tasks") from None
