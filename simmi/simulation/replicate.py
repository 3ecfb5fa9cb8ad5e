"""The work of one task: some replications of one cell, by some methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from simmi.errors import NoSolution
from simmi.models.threads import one_thread
from simmi.simulation import generator
from simmi.simulation.chunks import Chunk, encode
from simmi.simulation.custom import CustomGenerator
from simmi.simulation.records import Outcome, records
from simmi.simulation.scenario import Cell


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
    with one_thread():
        for replication in task.replications.tolist():
            try:
                data, truth = draw(replication)
                model = model_for(data.answering() if cell.settings.missing.rate else data, spec)
            except Exception as error:
                for own in outcomes:
                    own.append((replication, None, f"the generator failed: {_reason(error)}"))
                continue
            for method, own in zip(task.methods, outcomes):
                try:
                    own.append((replication, truth, method.decide(model)))
                except Exception as error:
                    own.append((replication, truth, _reason(error)))
    batches = [batch for method, own in zip(task.methods, outcomes) for batch in records(method.name, own, spec)]
    return pa.Table.from_batches(batches)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, NoSolution) else f"{type(error).__name__}: {error}"[:300]


def chunk_for(task: Task) -> Chunk:
    """The results, stamped with the revisions of the code that ran, which on a cluster may not be the caller's."""
    revisions = {"generator": task.custom_revision or generator.revision()}
    revisions |= {method.name: method.revision for method in task.methods}
    return encode(task.cell.id, replicate(task), revisions)
