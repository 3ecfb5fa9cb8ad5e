"""What the reader returns: the responses, and an account of all that was left out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simmi.data.responses import CONTINUOUS, Responses
from simmi.data.tables import AsideRow


@dataclass(frozen=True, eq=False)
class Reading:
    responses: Responses
    coding: str
    left_out: tuple[str, ...]  # columns
    without_group: int  # people
    without_answers: int  # people who answered no item; with a criterion, those who lack any score
    n_rows: int  # of the input, under its header; `responses.rows` counts among them
    frequency: str | None = None  # the column that says how many people each row stands for
    path: Path | None = None  # absolute; None for data in memory
    key_path: Path | None = None  # likewise, of a file that holds the key
    sheet: str | None = None  # if the workbook has several
    set_aside: tuple[AsideRow, ...] = ()  # rows that are not people
    is_long: bool = False  # whether the input has a row for each answer
    needs_every_score: bool = False

    # The survey's design. The weights and clusters themselves are in `responses`.
    weights_column: str | None = None
    without_weight: int = 0  # people whose weight is 0
    unused_weights: str | None = None  # a column that looks like a weight, if none is named
    cluster_columns: tuple[str, ...] = ()
    cluster_layout: str = ""  # how they lie among the groups, in words

    @property
    def is_continuous(self) -> bool:
        return CONTINUOUS in self.responses.categories

    @property
    def n_missing(self) -> int:
        return self.responses.n_missing

    @property
    def n_clusters(self) -> int | None:
        clusters = self.responses.clusters
        return None if clusters is None else int(clusters.max()) + 1

    @property
    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return [path for path in (self.path, self.key_path) if path]

    def to_dict(self) -> dict[str, Any]:
        data = self.responses
        return {
            "items": data.items,
            "groups": data.groups,
            "reference": data.groups[0],
            "n": data.sizes,
            "n_missing": self.n_missing,
            "coding": self.coding,
            "categories": None if self.is_continuous else data.codes,
            "frequency": self.frequency,
            "unused_weights": self.unused_weights,
            "left_out": {
                "columns": self.left_out,
                "rows": [row.number for row in self.set_aside],
                "no_group": self.without_group,
                "no_answers": self.without_answers,
                "no_weight": self.without_weight,
            },
        }
