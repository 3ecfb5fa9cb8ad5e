"""Named columns of raw cells: what every kind of input becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simmi.errors import InputError, option

MOST_COLUMNS = 5000
HEADER_WITHIN = 60  # rows; titles and notes may stand above the header


class Fault(NamedTuple):
    """A spreadsheet's cell that holds no value. It is blank in its column."""

    row: int
    text: str  # an error such as #DIV/0!, or a formula whose result was never stored


@dataclass(frozen=True, eq=False)
class RawTable:
    names: list[str]
    columns: list[pd.Series]
    row_numbers: np.ndarray  # as the user sees them
    decimal_comma: bool = False  # whether the separator suggests one
    value_labels: dict[int, dict[object, str]] = field(default_factory=dict)  # by column, then by code
    faults: dict[int, list[Fault]] = field(default_factory=dict)  # by column

    @property
    def n_rows(self) -> int:
        return len(self.row_numbers)

    def place(self, position: int, index: int) -> str:
        """Where a cell is, for a message."""
        return f"column '{self.names[position]}', row {self.row_numbers[index]}"

    def only_rows(self, kept: np.ndarray) -> "RawTable":
        columns = [column[kept] for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[kept])


def normal_name(name: object) -> str:
    """A name without the letter case and spacing that people vary."""
    return " ".join(str(name).split()).casefold()


def header_width(cells: Iterable[object], keys: Sequence[str]) -> int:
    """How many names a row gives if it is a header, which is to say that it holds one of `keys`; else 0."""
    filled = [name for name in map(normal_name, cells) if name]
    holds_a_key = any(normal_name(key) in filled for key in keys)
    return len(filled) if holds_a_key else 0


def check_names_fit(names: Sequence[str], n_values: int) -> None:
    if len(names) != n_values:
        raise InputError(f"{option('names')} gives {len(names)} names, but the rows have {n_values} values")
