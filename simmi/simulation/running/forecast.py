"""A measured estimate of a run's time and disk, from a few replications of a few cells."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simmi.simulation.outcomes.summary import grid_columns
from simmi.simulation.running.cost import pieces, rough_seconds
from simmi.simulation.running.plan import most_replications
from simmi.simulation.running.replicate import Task, chunk_for, warm_up
from simmi.simulation.running.runner import Runner

_MOST_TIMED = 12  # tasks; each of the others is taken to be like the nearest of these in cost
# A trial grows by this factor until it is long enough to time, or as large as any chunk.
_TRIAL_GROWTH = 4
_LONG_ENOUGH = 0.05  # seconds
_LARGEST_TRIAL = 2000  # replications


class _Trial(NamedTuple):
    replications: int
    seconds: float
    bytes: int


class _Rate(NamedTuple):
    """Of seconds, or of bytes."""

    per_chunk: float
    per_replication: float

    @classmethod
    def through(cls, for_one: float, for_many: float, many: int) -> "_Rate":
        """The line through what one replication took and what many did."""
        per_replication = max(for_many - for_one, 0) / (many - 1)
        return cls(max(for_one - per_replication, 0), per_replication)

    def total(self, chunks: int, replications: int) -> float:
        return self.per_chunk * chunks + self.per_replication * replications


class _Rates(NamedTuple):
    seconds: _Rate
    bytes: _Rate


def _trial(task: Task, replications: int) -> _Trial:
    started = time.perf_counter()
    chunk = chunk_for(replace(task, replications=np.arange(1, replications + 1)))
    return _Trial(replications, time.perf_counter() - started, len(chunk.content))


def _measure(task: Task) -> _Rates:
    one = min(_trial(task, 1), _trial(task, 1), key=lambda trial: trial.seconds)  # the first may load libraries
    many = _trial(task, _TRIAL_GROWTH)
    while many.replications < _LARGEST_TRIAL and many.seconds < _LONG_ENOUGH:
        many = _trial(task, many.replications * _TRIAL_GROWTH)
    return _Rates(
        seconds=_Rate.through(one.seconds, many.seconds, many.replications),
        bytes=_Rate.through(one.bytes, many.bytes, many.replications),
    )


def _tasks_left(runner: Runner) -> list[Task]:
    """At most, under a precision target."""
    tasks = []
    for cell in runner.plan.scenario.cells:
        if cell.settings.precision is None or runner.next_for(cell):
            tasks += runner.plan.missing(cell, most_replications(cell), runner.reader)
    return tasks


def forecast(runner: Runner) -> pd.DataFrame:
    """For each cell: the replications to do (at most, under a precision target), core-seconds and bytes."""
    manifest = runner.plan.manifest
    tasks = _tasks_left(runner)
    warm_up(tasks)
    tasks.sort(key=rough_seconds)
    timed = np.unique(np.linspace(0, len(tasks) - 1, min(len(tasks), _MOST_TIMED)).round().astype(int))
    measured = [_measure(tasks[position]) for position in timed]
    replications = np.zeros(len(manifest.cells), int)
    seconds = np.zeros(len(manifest.cells))
    size = np.zeros(len(manifest.cells))
    for position, task in enumerate(tasks):
        rates = measured[np.abs(timed - position).argmin()]
        chunks = sum(1 for _ in pieces(task))
        row = task.cell.number - 1
        replications[row] += len(task.replications)
        seconds[row] += rates.seconds.total(chunks, len(task.replications))
        size[row] += rates.bytes.total(chunks, len(task.replications))
    table = pd.DataFrame([grid_columns(manifest, number, cell) for number, cell in enumerate(manifest.cells, 1)])
    return table.assign(replications=replications, seconds=seconds, bytes=size.astype(int))
