"""Compute what a store lacks."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from simmi.simulation.outcomes.metrics import COLUMNS
from simmi.simulation.outcomes.summary import Tallies
from simmi.simulation.running.plan import Plan, cost, is_precise, pieces, rungs
from simmi.simulation.running.replicate import Task, chunk_for, replicate
from simmi.simulation.running.workers import job_count, workers
from simmi.simulation.scenarios.scenario import Cell
from simmi.simulation.storage.chunks import Chunk
from simmi.simulation.storage.store import Reader, Store

Progress = Callable[[float, float], None]  # work done, and work in all
_WORTH_WORKERS = 4.0  # seconds of work below which starting processes does not pay


def _set_aside(path: Path) -> None:
    print(f"{path} is damaged; its replications will be computed again.", file=sys.stderr)
    try:
        path.replace(path.with_name(f".{path.name}.damaged"))
    except FileNotFoundError:  # another run was first
        return


def _timed_chunk(task: Task) -> tuple[Chunk, float]:
    return chunk_for(task), cost(task)


def warm_up(tasks: list[Task]) -> None:
    """Compile in this process, before the clock starts, so that each worker finds the kernels in the cache."""
    kinds = {(task.cell.settings.spec.model == "linear", *(one.name for one in task.methods)): task for task in tasks}
    for task in kinds.values():
        replicate(replace(task, replications=task.replications[:1]))


class Runner:
    def __init__(self, plan: Plan, store: Store, on_damage: Callable[[Path], None] = _set_aside) -> None:
        self.plan, self.store, self.tallies = plan, store, Tallies()
        self.reader = Reader(store, COLUMNS, on_damage)
        self.catch_up()

    def catch_up(self) -> None:
        self.tallies.add(self.reader.unread())

    def outstanding(self) -> list[Task]:
        return [task for cell in self.plan.scenario.cells for task in self.next_for(cell)]

    def next_for(self, cell: Cell) -> list[Task]:
        precision = cell.settings.precision
        if precision is None:
            return self.plan.missing(cell, cell.settings.replications, self.reader)
        names = [method.name for method in self.plan.methods[cell.id]]
        reached = max(int(self.reader.flags(cell.id, name, 0).nonzero()[0].max(initial=0)) for name in names)
        for target in rungs(precision):
            if target >= min(reached, precision.max_replications):
                tasks = self.plan.missing(cell, target, self.reader)
                if tasks or all(is_precise(precision, self.tallies[cell.id, name]) for name in names):
                    return tasks
        return []

    def run(self, jobs: int | None, scheduler: str | None, progress: Progress) -> None:
        tasks, done, count = self.outstanding(), 0.0, job_count(jobs)
        if not tasks:
            return
        custom = self.plan.custom_methods or self.plan.custom_generator
        open_ended = custom or any(task.cell.settings.precision for task in tasks)
        if jobs is None and not open_ended and sum(map(cost, tasks)) < _WORTH_WORKERS:
            count = 1
        with workers(count, scheduler) as each:
            if not scheduler:
                warm_up(tasks)
            while tasks:
                total = done + sum(map(cost, tasks))
                progress(done, total)
                for chunk, weight in each(_timed_chunk, self._pieces(tasks)):
                    parts = self.reader.take(chunk)  # first, since it refuses other revisions
                    self.store.add(chunk)
                    self.tallies.add(parts)
                    done += weight
                    progress(done, total)
                tasks = self.outstanding()

    @staticmethod
    def _pieces(tasks: list[Task]) -> Iterator[Task]:
        return (piece for task in tasks for piece in pieces(task))
