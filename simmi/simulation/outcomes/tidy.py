"""Stored replications as one long table: a row for each hypothesis, or one for a failure."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simmi.simulation.outcomes.summary import grid_columns
from simmi.simulation.scenarios.settings import Settings
from simmi.simulation.storage.store import Reader, Store

_LISTS = ("statistic", "df", "p", "flagged", "boundary", "evidence")
_SCALARS = ("latent_mean", "true_latent_mean", "failure")


def tidy(store: Store, cells: Collection[int] | None, methods: Collection[str] | None) -> pd.DataFrame:
    numbered = {cell.id: (n, cell) for n, cell in enumerate(store.manifest.cells, 1) if cells is None or n in cells}
    frames = []
    for id_, method, records in Reader(store, None).unread(set(numbered)):
        if methods is None or method in methods:
            number, cell = numbered[id_]
            for unit in records["unit"].unique().to_pylist():
                alike = records.filter(pc.equal(records["unit"], unit) if unit else records["unit"].is_null())
                place = grid_columns(store.manifest, number, cell) | {"method": method}
                frames.append(pd.DataFrame(place | _rows(alike, unit, cell.settings)))
    if not frames:
        return pd.DataFrame(columns=[*store.manifest.grid_keys, "cell", "method", "replication"])
    table = pd.concat(frames, ignore_index=True).sort_values(["cell", "replication", "method"], kind="stable")
    kinds = dict.fromkeys(("flagged", "boundary", "truth"), "boolean") | {"df": "Int16", "factor": "Int8"}
    return table.astype(kinds | dict.fromkeys(("method", "item", "parameter"), "category")).reset_index(drop=True)


def _rows(records: pa.Table, unit: str | None, settings: Settings) -> dict[str, np.ndarray]:
    names = settings.item_names
    labels: list[tuple[str | None, str | None, int | None]] = [(None, unit, None)]
    if unit == "parameter":
        labels = [(names[j], kind, f + 1 if kind == "loading" else None) for j, kind, f in settings.spec.parameters]
    elif unit == "item":
        labels = [(name, unit, None) for name in names]
    width = len(labels)
    rows = {"replication": records["replication"].to_numpy().repeat(width)}
    for name, column in zip(("item", "parameter", "factor"), zip(*labels)):
        rows[name] = np.tile(np.array(column, dtype=float if name == "factor" else object), len(records))
    for name in _LISTS:
        rows[name] = _spread(records[name], width)
    truth = records["item_truth" if unit == "item" else "truth"]
    rows["truth"] = _spread(truth, width) if unit in ("item", "parameter") else np.full(len(records), np.nan)
    return rows | {name: records[name].to_numpy().repeat(width) for name in _SCALARS}


def _spread(column: pa.ChunkedArray, width: int) -> np.ndarray:
    """The lists end to end, with NaN in place of a missing list."""
    values = np.full((len(column), width), np.nan)
    values[column.is_valid().to_numpy()] = pc.list_flatten(column).to_numpy().reshape(-1, width)
    return values.ravel()
