"""Stored replications as one long table: a row for each hypothesis, or one for a failure."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simmi.simulation.outcomes.summary import grid_columns
from simmi.simulation.storage.reader import Labelled, Reader
from simmi.simulation.storage.store import Store

_BY_HYPOTHESIS = ("statistic", "df", "p", "flagged", "boundary", "evidence")
_BY_REPLICATION = ("latent_mean", "latent_mean_lower", "latent_mean_upper", "true_latent_mean", "failure")
_TRUTH_COLUMN = {"parameter": "truth", "item": "item_truth"}  # by unit
_DTYPES = {
    "method": "category",
    "item": "category",
    "parameter": "category",
    "factor": "Int8",
    "df": "Int16",
    "flagged": "boolean",
    "boundary": "boolean",
    "truth": "boolean",
}


def tidy(store: Store, cells: Collection[int] | None, methods: Collection[str] | None) -> pd.DataFrame:
    """Of the cells with those numbers and the methods with those names; None stands for all."""
    manifest = store.manifest
    numbers = {cell.id: number for number, cell in enumerate(manifest.cells, 1) if cells is None or number in cells}
    frames = []
    for part in Reader(store, None).unread(numbers):
        if methods is not None and part.method not in methods:
            continue
        number = numbers[part.cell_id]
        cell = manifest.cells[number - 1]
        place = grid_columns(manifest, number, cell) | {"method": part.method}
        frames += [pd.DataFrame(place | _long_columns(alike)) for alike in part.labelled(cell)]
    if not frames:
        return pd.DataFrame(columns=[*manifest.grid_keys, "cell", "method", "replication"])
    table = pd.concat(frames, ignore_index=True).sort_values(["cell", "replication", "method"], kind="stable")
    return table.astype(_DTYPES).reset_index(drop=True)


def _hypotheses(alike: Labelled) -> list[tuple[str | None, str | None, int | None]]:
    """The item, parameter and factor of each entry in a replication's lists."""
    if alike.unit == "parameter":
        return list(alike.labels.parameters)
    if alike.unit == "item":
        return [(item, "item", None) for item in alike.labels.items]
    return [(None, alike.unit, None)]


def _long_columns(alike: Labelled) -> dict[str, np.ndarray]:
    records = alike.records
    items, kinds, factors = zip(*_hypotheses(alike))
    width = len(items)
    columns = {
        "replication": records["replication"].to_numpy().repeat(width),
        "item": np.tile(np.array(items, dtype=object), len(records)),
        "parameter": np.tile(np.array(kinds, dtype=object), len(records)),
        "factor": np.tile(np.array(factors, dtype=float), len(records)),
    }
    for name in _BY_HYPOTHESIS:
        columns[name] = _end_to_end(records[name], width)
    if alike.unit in _TRUTH_COLUMN:
        columns["truth"] = _end_to_end(records[_TRUTH_COLUMN[alike.unit]], width)
    else:
        columns["truth"] = np.full(len(records), np.nan)
    for name in _BY_REPLICATION:
        columns[name] = records[name].to_numpy().repeat(width)
    return columns


def _end_to_end(lists: pa.ChunkedArray, width: int) -> np.ndarray:
    """With `width` NaNs in place of a null list."""
    values = np.full((len(lists), width), np.nan)
    values[lists.is_valid().to_numpy()] = pc.list_flatten(lists).to_numpy().reshape(-1, width)
    return values.ravel()
