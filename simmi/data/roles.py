"""Which column of a table plays which part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simmi.data.names import Names, position_of, select
from simmi.data.tables import RawTable
from simmi.errors import InputError, option

ColumnOrValues: TypeAlias = str | ArrayLike  # a column's name, or a value for each row


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    group: int
    frequency: int | None
    criterion: int | None
    items: list[int]  # those that were named, or else all that could be items; without the criterion
    items_are_named: bool
    excluded: list[int]

    @property
    def reserved(self) -> list[int]:
        """The columns that describe a row, and do not measure the trait."""
        return [position for position in (self.group, self.frequency) if position is not None]

    @property
    def items_option(self) -> str:
        """The option that names the items, for messages."""
        return option("items" if self.criterion is None else "predictors")


class ItemColumns(NamedTuple):
    """What the reader of one kind of item returns."""

    scores: dict[int, np.ndarray]  # by position; a value for each row
    answered: np.ndarray  # the rows that have enough to be used
    coding: str  # in words


def is_name(given: object) -> bool:
    return given is not None and np.isscalar(given)


def assign_roles(
    table: RawTable,
    single_columns: Mapping[str, ColumnOrValues | None],
    items: Names | None,
    item_sets: Sequence[Names],
    exclude: Names | None,
) -> tuple[RawTable, Roles]:
    """`single_columns` are by keyword, such as "group". Values given in place of a name join the table."""
    known = table.names  # without the columns that join
    positions: dict[str, int] = {}
    for keyword, given in single_columns.items():
        if is_name(given):
            positions[keyword] = position_of(str(given), known, option(keyword))
        elif given is not None:
            positions[keyword] = len(table.names)
            table = _with_column(table, keyword, given)
    taken = list(positions.values())

    excluded = select(exclude, known, option("exclude"), taken)
    if items is not None:
        chosen = select(items, known, "an item", taken)
    elif item_sets:
        members = [position for names in item_sets for position in select(names, known, "an item", taken)]
        chosen = list(dict.fromkeys(members))
    else:
        chosen = [position for position, name in enumerate(known) if _is_real(name) and position not in taken]
    _refuse_repeats(table, taken + chosen)
    return table, Roles(
        group=positions["group"],
        frequency=positions.get("frequency"),
        criterion=positions.get("criterion"),
        items=[position for position in chosen if position not in excluded],
        items_are_named=items is not None or bool(item_sets),
        excluded=excluded,
    )


def _with_column(table: RawTable, keyword: str, values: ArrayLike) -> RawTable:
    if np.shape(values) != (table.n_rows,) or not table.columns:
        raise InputError(
            f"{option(keyword)} must be a column's name, or a vector with a value for each of the "
            f"{table.n_rows:,} rows; its shape is {np.shape(values)}"
        )
    index = table.columns[0].index
    if isinstance(values, pd.Series) and not values.index.equals(index) and values.index.isin(index).all():
        raise InputError(f"{option(keyword)} has the data's index in another order; align it, or give a plain array")
    return replace(table, names=[*table.names, keyword], columns=[*table.columns, pd.Series(values)])


def _is_real(name: str) -> bool:
    """Row numbers are often saved with no name, for which pandas then makes one up."""
    return bool(name) and not name.startswith("Unnamed: ")


def _refuse_repeats(table: RawTable, positions: Sequence[int]) -> None:
    seen = set()
    for position in positions:
        if position in seen:
            raise InputError(f"column '{table.names[position]}' is named twice; a column can play only one part")
        seen.add(position)
