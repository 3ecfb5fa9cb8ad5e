"""The tallies of a whole store, as tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from simmi.simulation.outcomes.metrics import Tally
from simmi.simulation.storage.manifest import Manifest, StoredCell
from simmi.simulation.storage.reader import Part


def in_a_table(grid_value: Any) -> Any:
    """Lists and rules as their text."""
    return json.dumps(grid_value) if isinstance(grid_value, list | dict) else grid_value


def grid_columns(manifest: Manifest, number: int, cell: StoredCell) -> dict[str, Any]:
    """The columns that say which cell a row belongs to: its grid values, and its number."""
    return {key: in_a_table(cell.value(key)) for key in manifest.grid_keys} | {"cell": number}


class Tallies(defaultdict[tuple[str, str], Tally]):
    """By cell id and method."""

    def __init__(self) -> None:
        super().__init__(Tally)

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self[part.cell_id, part.method].add(part.records)

    def summary(self, manifest: Manifest) -> pd.DataFrame:
        """A row for each cell and method."""
        return pd.DataFrame([place | tally.row() for place, tally in self._placed(manifest)])

    def counts(self, manifest: Manifest) -> pd.DataFrame:
        """The summary up to its `replications` column, which is much quicker to make."""
        return pd.DataFrame([place | {"replications": tally.replications} for place, tally in self._placed(manifest)])

    def failures(self, manifest: Manifest) -> pd.DataFrame:
        """A row for each cell, method and reason."""
        rows = []
        for place, tally in self._placed(manifest):
            for reason, count in sorted(tally.failures.items()):
                rows.append(place | {"reason": reason, "count": count})
        return pd.DataFrame(rows, columns=[*manifest.grid_keys, "cell", "method", "reason", "count"])

    def _placed(self, manifest: Manifest) -> Iterator[tuple[dict[str, Any], Tally]]:
        """Each tally in the manifest's order, with the columns that say which cell and method it is of."""
        for number, cell in enumerate(manifest.cells, 1):
            place = grid_columns(manifest, number, cell)
            for method in cell.methods:
                yield place | {"method": method}, self[cell.id, method]
