"""One long analysis: its share of the cores, how far it has got, and a way to stop it.

Outside `Job.run`, as in a simulation's worker, `stage` does nothing and `in_parallel` is `map`. The pieces of work
depend on the data alone, and their results are used in order, so the number of cores changes no bit of a result.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from typing import NamedTuple, TypeVar

from simmi.models.core.threads import one_thread

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_SECONDS_ON_ONE_CORE = 1.0  # a job that ends sooner would not repay its threads
_SECONDS_BETWEEN_WAKINGS = 0.1  # of the waiting thread, since not every system interrupts a wait for Ctrl-C
_WAITING_PER_CORE = 2  # pieces in hand, so that one slow piece does not leave the other cores idle


class Status(NamedTuple):
    stage: str
    done: int = 0
    total: int = 0  # 0 where the amount of work is not known


class _Abandoned(BaseException):
    """Ends the threads of a job that nobody is waiting for."""


class Job:
    def __init__(self, count_cores: Callable[[], int]) -> None:
        """`count_cores` is called only if the job proves long."""
        self.status = Status("")
        self._count_cores = count_cores
        self._started = time.monotonic()
        self._is_abandoned = False

    def run(self, work: Callable[[], Result]) -> Result:
        """Compiled code cannot be interrupted, so the work has a thread of its own, and this one only waits.

        Ctrl-C thus returns at once. The work ends by itself with the pieces that it has begun.
        """
        try:
            with one_thread():  # here, since BLAS need not take the limit from any other thread
                outcome = _in_thread(work, job=self)
                while not outcome.done():
                    wait([outcome], _SECONDS_BETWEEN_WAKINGS)
        except BaseException:
            self._is_abandoned = True
            raise
        return outcome.result()

    def report(self, status: Status) -> None:
        self._end_if_abandoned()
        self.status = status

    def _end_if_abandoned(self) -> None:
        if self._is_abandoned:
            raise _Abandoned

    def results(
        self, function: Callable[[Piece], Result], pieces: Sequence[Piece], most_at_once: int
    ) -> Iterator[Result]:
        for number, piece in enumerate(pieces):
            self._end_if_abandoned()
            is_long = time.monotonic() - self._started >= _SECONDS_ON_ONE_CORE
            n_threads = min(self._count_cores(), most_at_once, len(pieces) - number) if is_long else 1
            if n_threads > 1:
                yield from self._from_threads(function, pieces[number:], n_threads)
                return
            yield function(piece)

    def _from_threads(
        self, function: Callable[[Piece], Result], pieces: Sequence[Piece], n_threads: int
    ) -> Iterator[Result]:
        """Not a `ThreadPoolExecutor`, since Python waits for its threads before it exits."""
        free_cores = threading.Semaphore(n_threads)
        in_hand: deque[Future[Result]] = deque()

        def begin(piece: Piece) -> Future[Result]:
            free_cores.acquire()
            self._end_if_abandoned()
            outcome = _in_thread(lambda: function(piece), job=None)  # a piece is not divided again
            outcome.add_done_callback(lambda _: free_cores.release())
            return outcome

        try:
            for piece in pieces:
                while in_hand and (in_hand[0].done() or len(in_hand) >= _WAITING_PER_CORE * n_threads):
                    yield in_hand.popleft().result()
                in_hand.append(begin(piece))
            while in_hand:
                yield in_hand.popleft().result()
        finally:
            wait(in_hand)


_JOB: ContextVar[Job | None] = ContextVar("job", default=None)


def _in_thread(work: Callable[[], Result], job: Job | None) -> Future[Result]:
    outcome: Future[Result] = Future()

    def settle() -> None:
        _JOB.set(job)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[settle], name="simmi", daemon=True).start()
    return outcome


def is_in_job() -> bool:
    return _JOB.get() is not None


def stage(name: str) -> None:
    """Say what is being done from now on."""
    job = _JOB.get()
    if job:
        job.report(Status(name))


def in_parallel(
    function: Callable[[Piece], Result], pieces: Sequence[Piece], name: str = "", most_at_once: int | None = None
) -> Iterator[Result]:
    """Like `map`. `function` must change nothing that another piece reads. With a `name`, it is a stage of its own."""
    job = _JOB.get()
    if job is None:
        return map(function, pieces)
    results = job.results(function, pieces, len(pieces) if most_at_once is None else most_at_once)
    return _reported(job, results, name, len(pieces)) if name else results


def in_turn(pieces: Sequence[Piece], name: str) -> Iterator[Piece]:
    """The pieces, as a stage of their own, for work that must be done one piece at a time."""
    job = _JOB.get()
    return _reported(job, iter(pieces), name, len(pieces)) if job else iter(pieces)


def _reported(job: Job, results: Iterator[Result], name: str, total: int) -> Iterator[Result]:
    earlier = job.status
    job.report(Status(name, 0, total))
    for done, result in enumerate(results, 1):
        yield result
        job.report(Status(name, done, total))
    job.report(earlier)
