"""Named columns of raw cells: what every kind of input becomes."""

import re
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


class AsideRow(NamedTuple):
    """A row that is not a person, such as one of averages."""

    number: int  # as the user sees it
    text: str  # its first filled cell


@dataclass(frozen=True, eq=False)
class RawTable:
    names: list[str]
    columns: list[pd.Series]
    row_numbers: np.ndarray  # as the user sees them
    input_rows: np.ndarray  # each row's place under the header, from 0, as another program would count it
    decimal_comma: bool = False  # whether the separator suggests one
    value_labels: dict[int, dict[object, str]] = field(default_factory=dict)  # by column, then by code
    faults: dict[int, list[Fault]] = field(default_factory=dict)  # by column
    sheet: str | None = None  # if the workbook has several
    set_aside: tuple[AsideRow, ...] = ()
    index: tuple[int, ...] = ()  # the columns that were a frame's index, which are items only if named
    vectors: dict[str, int] = field(default_factory=dict)  # the columns that were given as values, by keyword
    own_row_numbers: dict[int, pd.Series] = field(default_factory=dict)  # of the columns made of a long table

    @property
    def n_rows(self) -> int:
        return len(self.row_numbers)

    @property
    def n_input_rows(self) -> int:
        return int(self.input_rows.max(initial=-1)) + 1

    @property
    def known(self) -> list[str]:
        """The names by which the user can call the columns. A vector has none."""
        return ["" if position in self.vectors.values() else name for position, name in enumerate(self.names)]

    def has_column(self, name: str) -> bool:
        return normal_name(name) in map(normal_name, self.known)

    def place(self, position: int, index: int) -> str:
        """Where a cell is, for a message."""
        number = self.row_numbers[index]
        if position in self.own_row_numbers:
            number = self.own_row_numbers[position].get(self.columns[position].index[index], number)
        return f"column '{self.names[position]}', row {number}"

    def only_rows(self, kept: np.ndarray) -> "RawTable":
        columns = [column.iloc[kept] for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[kept], input_rows=self.input_rows[kept])

    def setting_aside(self, rows: Sequence[int]) -> "RawTable":
        """Without these rows and their faults, and with a record of them."""
        aside = list(self.set_aside)
        for row in rows:
            cells = [column_name(column.iat[row]) for column in self.columns if column.iloc[[row]].notna().all()]
            aside.append(AsideRow(int(self.row_numbers[row]), next(filter(None, cells), "")))
        numbers = {row.number for row in aside}
        faults = {
            position: [fault for fault in faults if fault.row not in numbers]
            for position, faults in self.faults.items()
        }
        rest = self.only_rows(np.delete(np.arange(self.n_rows), rows))
        return replace(rest, faults=faults, set_aside=tuple(sorted(aside)))


def column_name(cell: object) -> str:
    """A header's cell as text on one line."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return re.sub(r"\s*[\r\n]\s*", " ", str(cell).strip())


def normal_name(name: object) -> str:
    """A name without the letter case and spacing that people vary."""
    return " ".join(str(name).split()).casefold()


def header_width(cells: Iterable[object], keys: Sequence[str]) -> int:
    """How many names a row gives if it is a header, which is to say that it holds one of `keys`; else 0."""
    filled = [name for name in map(normal_name, map(column_name, cells)) if name]
    holds_a_key = any(normal_name(key) in filled for key in keys)
    return len(filled) if holds_a_key else 0


def check_names_fit(names: Sequence[str], n_values: int) -> None:
    if len(names) != n_values:
        raise InputError(f"{option('names')} gives {len(names)} names, but the rows have {n_values} values")
