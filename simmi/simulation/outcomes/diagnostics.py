"""Counts for figures that need more than the summary: p-values with no DIF, and flags by item."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simmi.simulation.storage.records import by_item
from simmi.simulation.storage.store import Reader, Store

P_EDGES = np.append(0, np.logspace(-5, 0, 101))


class Diagnostics(NamedTuple):
    """By cell number and method."""

    null_p: dict[tuple[int, str], np.ndarray]  # counts between `P_EDGES`, in replications with no biased item
    items: dict[tuple[int, str], np.ndarray]  # rows of replications, flags and true bias; a column for each item


def _matrix(column: pa.ChunkedArray) -> np.ndarray:
    return pc.list_flatten(column).to_numpy().reshape(len(column), -1)


def diagnose(store: Store) -> Diagnostics:
    found = Diagnostics(defaultdict(int), defaultdict(int))  # type: ignore[arg-type]
    cells = {cell.id: (number, cell) for number, cell in enumerate(store.manifest.cells, 1)}
    for id_, method, records in Reader(store, ("replication", "method", "unit", "p", "flagged", "item_truth")).unread():
        number, cell = cells[id_]
        for unit in set(records["unit"].unique().to_pylist()) & {"parameter", "item"}:
            alike = records.filter(pc.equal(records["unit"], unit))
            flagged, truth = _matrix(alike["flagged"]), _matrix(alike["item_truth"])
            flagged = by_item(flagged, cell.settings.spec) if unit == "parameter" else flagged
            found.items[number, method] += np.array(
                [np.full(truth.shape[1], len(truth)), flagged.sum(axis=0), truth.sum(axis=0)]
            )
            if (p := _matrix(alike["p"])[~truth.any(axis=1)]).size and not np.isnan(p).all():
                found.null_p[number, method] += np.histogram(p[~np.isnan(p)], P_EDGES)[0]
    return Diagnostics(dict(found.null_p), dict(found.items))
