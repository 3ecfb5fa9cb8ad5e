"""A measured estimate of a run's time and disk, from a few replications of a few cells."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from simmi.simulation.outcomes.summary import grid_columns
from simmi.simulation.running.plan import cost, pieces
from simmi.simulation.running.replicate import Task, chunk_for
from simmi.simulation.running.runner import Runner, warm_up

_MOST_TIMED = 12
_SECONDS_EACH = 0.15


def _measure(task: Task) -> np.ndarray:
    """Seconds and bytes, each as (per chunk, per replication)."""

    def trial(count: int) -> np.ndarray:
        started = time.perf_counter()
        size = len(chunk_for(replace(task, replications=np.arange(1, count + 1))).content)
        return np.array([time.perf_counter() - started, size])

    one = np.minimum(trial(1), trial(1))
    count, many = 1, one
    while count < 2000 and (count == 1 or many[0] < _SECONDS_EACH / 3):
        count *= 4
        many = trial(count)
    each = np.maximum(many - one, 0) / (count - 1)
    return np.column_stack([np.maximum(one - each, 0), each])


def forecast(runner: Runner) -> pd.DataFrame:
    """For each cell: the replications to do (at most, under a precision target), core-seconds and bytes."""
    plan, tasks = runner.plan, []
    for cell in plan.scenario.cells:
        precision = cell.settings.precision
        if precision is None or runner.next_for(cell):
            target = precision.max_replications if precision else cell.settings.replications
            tasks += plan.missing(cell, target, runner.reader)
    warm_up(tasks)
    tasks.sort(key=lambda task: cost(task) / len(task.replications))
    timed = np.unique(np.linspace(0, len(tasks) - 1, min(len(tasks), _MOST_TIMED)).round().astype(int))
    rates = [_measure(tasks[i]) for i in timed]
    totals = np.zeros((len(plan.scenario.cells), 3))
    for i, task in enumerate(tasks):
        counts = [sum(1 for _ in pieces(task)), len(task.replications)]
        totals[task.cell.number - 1] += [counts[1], *rates[np.abs(timed - i).argmin()] @ counts]
    table = pd.DataFrame([grid_columns(plan.manifest, n, cell) for n, cell in enumerate(plan.manifest.cells, 1)])
    return table.assign(replications=totals[:, 0].astype(int), seconds=totals[:, 1], bytes=totals[:, 2].astype(int))
