"""The work of one task: some replications of one cell, by some methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from simmi.errors import NoSolution
from simmi.models.core.threads import one_thread
from simmi.simulation.generating import generator
from simmi.simulation.running.custom import CustomGenerator
from simmi.simulation.scenarios.scenario import Cell
from simmi.simulation.storage.chunks import Chunk, encode
from simmi.simulation.storage.records import Outcome, records


@dataclass(frozen=True, eq=False)
class Task:
    cell: Cell
    methods: Sequence[Any]  # each a `Method` or a `CustomMethod`
    replications: np.ndarray
    custom_generator: Callable[..., Any] | None = None
    custom_revision: str | None = None


def replicate(task: Task) -> pa.Table:
    from simmi.models.fitting import model_for  # a finished run never needs to load Numba

    cell, spec = task.cell, task.cell.settings.spec
    draw = CustomGenerator(cell, task.custom_generator) if task.custom_generator else generator.Generator(cell)
    outcomes: list[list[Outcome]] = [[] for _ in task.methods]
    # Freeing one large block stops glibc from returning each fit's scratch memory to the system.
    np.empty(24_000_000, np.uint8)
    with one_thread():
        for replication in task.replications.tolist():
            try:
                data, truth = draw(replication)
            except NoSolution as failure:
                for own in outcomes:
                    own.append((replication, None, str(failure)))
                continue
            model = model_for(data.answering() if cell.settings.missing.rate else data, spec)
            for method, own in zip(task.methods, outcomes):
                try:
                    own.append((replication, truth, method.decide(model)))
                except NoSolution as failure:
                    own.append((replication, truth, str(failure)))
    batches = [batch for method, own in zip(task.methods, outcomes) for batch in records(method.name, own, spec)]
    return pa.Table.from_batches(batches)


def chunk_for(task: Task) -> Chunk:
    """The results, stamped with the revisions of the code that ran, which on a cluster may not be the caller's."""
    revisions = {"generator": task.custom_revision or generator.revision()}
    revisions |= {method.name: method.revision for method in task.methods}
    return encode(task.cell.id, replicate(task), revisions)
