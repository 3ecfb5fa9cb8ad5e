"""The tallies of a whole store, as tables."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from simmi.simulation.outcomes.metrics import Tally
from simmi.simulation.storage.manifest import Manifest, StoredCell


def grid_columns(manifest: Manifest, number: int, cell: StoredCell) -> dict[str, Any]:
    """A cell's grid values, lists and rules as their text, and its number."""
    values = {key: cell.value(key) for key in manifest.grid_keys}
    shown = {key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in values.items()}
    return shown | {"cell": number}


class Tallies(defaultdict[tuple[str, str], Tally]):
    """By cell id and method."""

    def __init__(self) -> None:
        super().__init__(Tally)

    def add(self, parts: Iterable[tuple[str, str, pa.Table]]) -> None:
        for cell, method, records in parts:
            self[cell, method].add(records)

    def tables(self, manifest: Manifest) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The summary, and the failures by cell, method and reason."""
        summary, failures = [], []
        for number, cell in enumerate(manifest.cells, 1):
            place = grid_columns(manifest, number, cell)
            for method in cell.methods:
                tally = self[cell.id, method]
                summary.append(place | {"method": method} | tally.row())
                for reason, count in sorted(tally.failures.items()):
                    failures.append(place | {"method": method, "reason": reason, "count": count})
        columns = [*manifest.grid_keys, "cell", "method", "reason", "count"]
        return pd.DataFrame(summary), pd.DataFrame(failures, columns=columns)
