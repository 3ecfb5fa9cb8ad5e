"""Compute what a store lacks."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from simmi.simulation.outcomes.metrics import COLUMNS
from simmi.simulation.outcomes.summary import Tallies
from simmi.simulation.running.cost import cost, pieces
from simmi.simulation.running.plan import Plan, most_replications
from simmi.simulation.running.precision import checkpoints, is_precise
from simmi.simulation.running.replicate import Task, chunk_for, warm_up
from simmi.simulation.running.workers import job_count, workers
from simmi.simulation.scenarios.cell import Cell
from simmi.simulation.storage.chunks import Chunk
from simmi.simulation.storage.reader import Reader
from simmi.simulation.storage.store import Store

Progress = Callable[[float, float], None]  # work done, and work in all
_WORTH_WORKERS = 4.0  # seconds of work below which starting processes does not pay


def _chunk_and_cost(task: Task) -> tuple[Chunk, float]:
    return chunk_for(task), cost(task)


class Runner:
    """Making one only reads the store, so a run can still be refused with nothing changed."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan = plan
        self.store = store
        self.tallies = Tallies()
        self._damaged: set[Path] = set()
        self.reader = Reader(store, COLUMNS, on_damage=self._damaged.add)
        self.tallies.add(self.reader.unread())

    def catch_up(self) -> None:
        """Take in what other runs have stored meanwhile."""
        self.store.refresh()
        self.tallies.add(self.reader.unread())
        self._set_damaged_aside()

    def _set_damaged_aside(self) -> None:
        while self._damaged:
            path = self._damaged.pop()
            print(f"{path} is damaged; its replications will be computed again.", file=sys.stderr)
            with suppress(FileNotFoundError):  # another run was first
                path.replace(path.with_name(f".{path.name}.damaged"))

    def outstanding(self) -> list[Task]:
        return [task for cell in self.plan.scenario.cells for task in self.next_for(cell)]

    def next_for(self, cell: Cell) -> list[Task]:
        """All that the cell lacks; or under a precision target, what it lacks up to the next checkpoint."""
        precision = cell.settings.precision
        if precision is None:
            return self.plan.missing(cell, cell.settings.replications, self.reader)
        names = [method.name for method in self.plan.methods[cell.id]]
        last_stored = max(int(self.reader.seen(cell.id, name).nonzero()[0].max(initial=0)) for name in names)
        for checkpoint in checkpoints(precision):
            if checkpoint < min(last_stored, precision.max_replications):
                continue
            tasks = self.plan.missing(cell, checkpoint, self.reader)
            if tasks or all(is_precise(precision, self.tallies[cell.id, name]) for name in names):
                return tasks
        return []

    def planned_counts(self) -> pd.DataFrame:
        """For each of the store's cells and methods, the most replications that it has once every shard is done."""
        planned = {
            (cell.number, method.name): most_replications(cell)
            for cell in self.plan.scenario.cells
            for method in self.plan.methods[cell.id]
        }
        stored = self.tallies.counts(self.store.manifest)
        at_least = [planned.get(row, 0) for row in zip(stored["cell"], stored["method"])]
        return stored.assign(replications=stored["replications"].clip(lower=at_least))

    def run(self, jobs: int | None, scheduler: str | None, progress: Progress) -> None:
        self._set_damaged_aside()
        tasks = self.outstanding()
        if not tasks:
            return
        processes = 1 if jobs is None and _is_brief(tasks) else job_count(jobs)
        done = 0.0
        with workers(processes, scheduler, self.plan.custom_revisions) as each:
            if not scheduler:
                warm_up(tasks)
            while tasks:  # a precision target takes several rounds
                total = done + sum(map(cost, tasks))
                progress(done, total)
                all_pieces = (piece for task in tasks for piece in pieces(task))
                for chunk, chunk_cost in each(_chunk_and_cost, all_pieces):
                    self._keep(chunk)
                    done += chunk_cost
                    progress(done, total)
                tasks = self.outstanding()

    def _keep(self, chunk: Chunk) -> None:
        parts = self.reader.take(chunk)  # first, since it refuses other revisions
        self.store.add(chunk)
        self.tallies.add(parts)


def _is_brief(tasks: list[Task]) -> bool:
    """Whether the work is known to be too little for several processes."""
    open_ended = any(task.is_custom or task.cell.settings.precision for task in tasks)
    return not open_ended and sum(map(cost, tasks)) < _WORTH_WORKERS
