"""A summary.csv that is already in a folder, held against the replications that are stored now.

It can cover more than they do: git keeps the summary of a study but not its chunks, and chunks can be lost.
"""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

SUMMARY = "summary.csv"
_DIGITS = 10  # significant ones, in a CSV file

Row = Mapping[str, Any]


@dataclass(frozen=True)
class PastSummary:
    grid_keys: list[str]
    rows: list[dict[str, str]]

    @classmethod
    def read(cls, folder: Path) -> "PastSummary":
        """With no rows, if the folder has no summary that can be read as simmi's."""
        try:
            with (folder / SUMMARY).open(encoding="utf-8", newline="") as file:
                table = csv.DictReader(file, restval="")
                columns = list(table.fieldnames or [])
                rows = [row for row in table if row["method"] and row["replications"].isdecimal()]
            return cls(columns[: columns.index("cell")], rows)
        except (OSError, ValueError, KeyError, csv.Error):
            return cls([], [])

    def replications_beyond(self, summary: pd.DataFrame) -> int:
        """How many more replications it covers than `summary` does, added over the rows in which it has more."""
        beyond = 0
        counts = summary.filter([*self.grid_keys, "method", "replications"])
        for past, matches in self._matched(counts):
            now = max((row["replications"] for row in matches), default=0)
            beyond += max(int(past["replications"]) - now, 0)
        return beyond

    def contradicts(self, summary: pd.DataFrame) -> bool:
        """Whether a row has other numbers than `summary` gets from as many replications, as after an edit."""
        for past, matches in self._matched(summary):
            as_many = [row for row in matches if row["replications"] == int(past["replications"]) > 0]
            measures = [name for name in past if name in summary and name not in ("cell", *self.grid_keys)]
            if as_many and not any(_texts(row, measures) == _texts(past, measures) for row in as_many):
                return True
        return False

    def _matched(self, summary: pd.DataFrame) -> Iterator[tuple[Row, list[Row]]]:
        """Each row, with those of `summary` that have its method and grid values.

        A cell's number changes as a study grows, so it is no guide. Several rows match if the grid has gained a key.
        """
        if not self.rows:
            return
        keys = [*self.grid_keys, "method"]
        by_place = defaultdict(list)
        for row in summary.to_dict("records"):
            by_place[_texts(row, keys)].append(row)
        for past in self.rows:
            yield past, by_place[_texts(past, keys)]


def _texts(row: Row, columns: list[str]) -> tuple[str, ...]:
    return tuple(_comparable(row.get(column)) for column in columns)


def _comparable(value: Any) -> str:
    """The same text for a value and for what a CSV file holds of it, however its numbers were spelled."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return _respelled(str(value))


@lru_cache(maxsize=4096)  # a grid repeats its few values in every row
def _respelled(written: str) -> str:
    text = written.lstrip("'").casefold()  # an apostrophe keeps a spreadsheet from running the text
    try:
        return str(json.loads(text, parse_int=_rounded, parse_float=_rounded))
    except ValueError:
        return text


def _rounded(number: str) -> str:
    return f"{float(number):.{_DIGITS}g}"
