"""The work of one task: some replications of one cell, by some methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from simmi.data.responses import Responses
from simmi.errors import NoSolution
from simmi.methods.catalogue import Method
from simmi.methods.verdict import Verdict
from simmi.models.core.threads import one_thread
from simmi.simulation.generating import generator
from simmi.simulation.generating.population import Truth
from simmi.simulation.running.custom import CustomGenerator, CustomMethod
from simmi.simulation.scenarios.cell import Cell
from simmi.simulation.storage.chunks import Chunk, encode
from simmi.simulation.storage.records import Outcome, records

AnyMethod = Method | CustomMethod

# Once a block of this many bytes has been freed, glibc stops returning each fit's scratch memory to the system.
_LARGE_BLOCK = 24_000_000


@dataclass(frozen=True, eq=False)
class Task:
    cell: Cell
    methods: Sequence[AnyMethod]
    replications: np.ndarray  # their numbers, from 1
    custom_generator: CustomGenerator | None = None

    @property
    def is_custom(self) -> bool:
        """Whether it calls a user's function."""
        return self.custom_generator is not None or any(isinstance(method, CustomMethod) for method in self.methods)


def drawing(cell: Cell, custom: CustomGenerator | None) -> Callable[[int], tuple[Responses, Truth]]:
    """The function from a replication's number to its data and truth."""
    return partial(custom.draw, cell) if custom else generator.Generator(cell)


def generator_revision(custom: CustomGenerator | None) -> str:
    return custom.revision if custom else generator.revision()


def replicate(task: Task) -> pa.Table:
    """The task's records. All methods see the same data and share its fits."""
    from simmi.models.fitting import model_for  # a finished run never needs to load Numba

    settings = task.cell.settings
    draw = drawing(task.cell, task.custom_generator)
    outcomes: dict[str, list[Outcome]] = {method.name: [] for method in task.methods}
    np.empty(_LARGE_BLOCK, np.uint8)
    with one_thread():
        for replication in task.replications.tolist():
            try:
                data, truth = draw(replication)
            except NoSolution as failure:
                for method in task.methods:
                    outcomes[method.name].append(Outcome(replication, settings.item_names, None, str(failure)))
                continue
            if settings.missing.rate:
                data = data.answering()
            model = model_for(data, settings.spec)
            for method in task.methods:
                verdict: Verdict | str
                try:
                    verdict = method.decide(model)
                except NoSolution as failure:
                    verdict = str(failure)
                outcomes[method.name].append(Outcome(replication, data.items, truth, verdict))
    return records(outcomes, settings.spec)


def chunk_for(task: Task) -> Chunk:
    """The results, stamped with the revisions of the code that ran, which on a cluster may not be the caller's."""
    revisions = {"generator": generator_revision(task.custom_generator)}
    revisions |= {method.name: method.revision for method in task.methods}
    return encode(task.cell.id, replicate(task), revisions)


def warm_up(tasks: Sequence[Task]) -> None:
    """Compile in this process, before the clock starts, so that each worker finds the kernels in the cache.

    A user's functions are left out: if one crashes its process, that should be a worker.
    """
    one_of_each_kind = {}
    for task in tasks:
        built_in = [method for method in task.methods if isinstance(method, Method)]
        kind = (task.cell.settings.spec.model, *(method.name for method in built_in))
        one_of_each_kind[kind] = replace(task, methods=built_in, custom_generator=None)
    for task in one_of_each_kind.values():
        replicate(replace(task, replications=task.replications[:1]))
