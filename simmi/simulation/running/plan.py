"""Which replications are still to do, and how they are cut into tasks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simmi.errors import InputError
from simmi.methods.verdict import Options
from simmi.simulation.generating import generator
from simmi.simulation.outcomes.metrics import Tally
from simmi.simulation.running.custom import CustomMethod, revision_of
from simmi.simulation.running.replicate import Task
from simmi.simulation.scenarios.scenario import Cell, Scenario
from simmi.simulation.scenarios.settings import Precision
from simmi.simulation.storage.manifest import Manifest, manifest_for
from simmi.simulation.storage.store import Reader

_TASK_SECONDS = 0.5  # what a kill can lose, against the fixed cost of a file
_LARGEST_TASK = 2000
_STRIPE = 50  # consecutive replications that go to one shard


def rough_seconds(cell: Cell, methods: int) -> float:
    """A guess at one replication's cost, to size tasks and weigh progress."""
    spec, people = cell.settings.spec, sum(cell.settings.sizes)
    if spec.model == "linear":
        return 2e-4 * methods + 1e-8 * people * spec.n_items
    patterns = min(people, len(cell.settings.sizes) * 2**spec.n_items)
    fit = (1.5e-4 + 1e-9 * patterns * spec.n_items**2) * 15 ** min(spec.n_factors - 1, 3)
    return fit * (1 + methods) / 2 + 3e-9 * people * spec.n_items


def parse_shard(shard: str | tuple[int, int] | None) -> tuple[int, int]:
    try:
        index, count = map(int, shard.split("/") if isinstance(shard, str) else shard or (1, 1))
    except ValueError:
        index = count = 0
    if not 1 <= index <= count:
        raise InputError(f"--shard takes I/N with I from 1 to N, such as 2/8, not {shard}")
    return index, count


def rungs(precision: Precision) -> Iterator[int]:
    """The counts at which a precision target is checked. They are fixed, so timing cannot move the stop.

    The first is large enough that seeing no events is itself precise enough.
    """
    count = 100 * math.ceil(2 / precision.mcse / 100)
    while count < precision.max_replications:
        yield count
        count = 100 * math.ceil(count * 1.2 / 100)
    yield precision.max_replications


def is_precise(precision: Precision, tally: Tally) -> bool:
    row = tally.row()
    scored = not math.isnan(row["item_fdr"])
    errors = [
        row[f"{name}_mcse"] if not math.isnan(row[name]) else row.get(f"item_{name}_mcse", math.nan)
        for name in precision.measures
        if name != "rejection_rate" or not scored or len(precision.measures) == 1
    ]
    return not any(error > precision.mcse for error in errors) and row["replications"] - row["failed"] > 1


@dataclass(frozen=True, eq=False)
class Plan:
    scenario: Scenario
    custom_methods: list[CustomMethod]
    custom_generator: Callable[..., Any] | None
    shard: tuple[int, int]

    @cached_property
    def methods(self) -> dict[str, list[Any]]:
        """By cell id."""
        methods: dict[str, list[Any]] = {}
        for cell in self.scenario.cells:
            taken = {"generator", *(method.name for method in cell.methods)}
            if clash := taken & {method.name for method in self.custom_methods}:
                raise InputError(f"the name '{min(clash)}' is taken; give your method another")
            options = Options(cell.settings.analysis.level)
            methods[cell.id] = [*cell.methods, *(replace(one, options=options) for one in self.custom_methods)]
        return methods

    @cached_property
    def _generator(self) -> tuple[Callable[..., Any] | None, str | None]:
        return self.custom_generator, revision_of(self.custom_generator) if self.custom_generator else None

    @cached_property
    def manifest(self) -> Manifest:
        return manifest_for(self.scenario, self.methods, self._generator[1] or generator.revision())

    def task(self, cell: Cell, methods: list[Any], replications: np.ndarray) -> Task:
        return Task(cell, methods, replications, *self._generator)

    def missing(self, cell: Cell, target: int, reader: Reader) -> list[Task]:
        """This shard's share of what the cell lacks up to `target`, grouped by the methods that lack it."""
        index, count = self.shard
        if cell.settings.precision and (cell.number - 1) % count != index - 1:
            return []  # a stopping rule needs the whole cell in one place
        methods = self.methods[cell.id]
        lacking = ~np.array([reader.flags(cell.id, method.name, target)[1 : target + 1] for method in methods])
        if count > 1 and not cell.settings.precision:
            lacking &= (np.arange(target, dtype=np.int32) // _STRIPE + cell.number - 1) % count == index - 1
        tasks = []
        while (left := lacking.any(axis=0)).any():
            which = lacking[:, left.argmax()].copy()
            alike = (lacking == which[:, None]).all(axis=0)
            lacking[:, alike] = False
            chosen = [method for method, lacks in zip(methods, which) if lacks]
            tasks.append(self.task(cell, chosen, np.flatnonzero(alike).astype(np.int32) + 1))
        return tasks


def cost(task: Task) -> float:
    return len(task.replications) * rough_seconds(task.cell, len(task.methods))


def pieces(task: Task, seconds: float = _TASK_SECONDS) -> Iterator[Task]:
    """A task cut to about that length. A user's function may be slow, so its pieces are short."""
    size = min(_LARGEST_TASK, math.ceil(seconds / rough_seconds(task.cell, len(task.methods))))
    if task.custom_generator or any(isinstance(method, CustomMethod) for method in task.methods):
        size = min(size, 25)
    for replications in np.array_split(task.replications, math.ceil(len(task.replications) / size)):
        yield replace(task, replications=replications)
