"""Which column of a table plays which part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simmi.data.names import Names, as_list, position_of, select
from simmi.data.responses import MISSING
from simmi.data.tables import RawTable
from simmi.errors import InputError, option

ColumnOrValues: TypeAlias = str | ArrayLike  # a column's name, or a value for each row
Facts: TypeAlias = Mapping[str, Names | ColumnOrValues | None]  # what the user gave, by keyword such as "group"


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    group: int
    frequency: int | None
    weights: int | None
    cluster: list[int]  # together they name a cluster; the group may be one of them
    criterion: int | None
    items: list[int]  # those that were named, or else all that could be items; without the criterion
    items_are_named: bool
    excluded: list[int]

    @property
    def reserved(self) -> list[int]:
        """The columns that describe a row, and do not measure the trait."""
        positions = (self.group, self.frequency, self.weights, *self.cluster)
        return [position for position in positions if position is not None]

    @property
    def items_option(self) -> str:
        """The option that names the items, for messages."""
        return option("items" if self.criterion is None else "predictors")


class ScoredItem(NamedTuple):
    scores: np.ndarray  # for each row: a category from 0, or MISSING
    codes: tuple[object, ...]  # each category as the user wrote it


class ItemColumns(NamedTuple):
    """What the reader of one kind of item returns."""

    scores: dict[int, np.ndarray]  # by position; a value for each row
    answered: np.ndarray  # the rows that have enough to be used
    coding: str  # in words
    codes: tuple[tuple[object, ...], ...] = ()  # of each item's categories; empty for continuous scores

    @classmethod
    def of_categories(cls, items: Mapping[int, ScoredItem], n_rows: int, coding: str) -> "ItemColumns":
        answered = np.zeros(n_rows, bool)
        for item in items.values():
            answered |= item.scores != MISSING
        scores = {position: item.scores for position, item in items.items()}
        return cls(scores, answered, coding, tuple(item.codes for item in items.values()))


def is_answer(scores: np.ndarray) -> np.ndarray:
    """Where categorical answers, or continuous scores, are not missing."""
    return scores != MISSING if scores.dtype == np.int8 else ~np.isnan(scores)


def is_name(given: object) -> bool:
    return given is not None and np.isscalar(given)


def with_vectors(table: RawTable, facts: Facts) -> RawTable:
    """Values that are given in place of a column's name join the table."""
    for keyword, given in facts.items():
        are_names = keyword == "cluster" and isinstance(given, list | tuple) and len(given) != table.n_rows
        if given is not None and not is_name(given) and not are_names:
            table = _with_column(table, keyword, given)
    return table


def positions_for(table: RawTable, keyword: str, given: object) -> list[int]:
    """One position, or none if nothing is given. A cluster may have several."""
    if keyword in table.vectors:
        return [table.vectors[keyword]]
    if keyword == "cluster":
        return select(as_list(given), table.known, option(keyword))
    return [] if given is None else [position_of(str(given), table.known, option(keyword))]


def assign_roles(
    table: RawTable,
    facts: Facts,
    items: Names | None,
    item_sets: Sequence[Names],
    exclude: Names | None,
    long_items: list[int] | None,
) -> Roles:
    """`long_items` are the columns that were made of a table with a row for each answer."""
    known = table.known
    positions = {keyword: positions_for(table, keyword, given) for keyword, given in facts.items()}
    (group,) = positions["group"]
    cluster = positions.pop("cluster")
    single = {keyword: columns[0] for keyword, columns in positions.items() if columns}
    taken = [*single.values(), *(position for position in cluster if position != group)]

    excluded = select(exclude, known, option("exclude"), taken)
    if long_items is None:
        possible = [position for position, name in enumerate(known) if _is_real(name) and position not in table.index]
    else:
        possible = long_items
    passed_over = {*taken, *(position for position in range(len(known)) if long_items and position not in possible)}
    if items is not None:
        chosen = select(items, known, "an item", passed_over)
    elif item_sets:
        members = [position for names in item_sets for position in select(names, known, "an item", passed_over)]
        chosen = list(dict.fromkeys(members))
    else:
        chosen = [position for position in possible if position not in taken]
    _refuse_repeats(table, taken + chosen)
    return Roles(
        group=group,
        frequency=single.get("frequency"),
        weights=single.get("weights"),
        cluster=cluster,
        criterion=single.get("criterion"),
        items=[position for position in chosen if position not in excluded],
        items_are_named=items is not None or bool(item_sets) or long_items is not None,
        excluded=excluded,
    )


def unexplained(table: RawTable, roles: Roles) -> list[int]:
    """The columns of which the user has said nothing."""
    explained = {*roles.reserved, roles.criterion, *roles.excluded}
    if roles.items_are_named:
        explained.update(roles.items)
    return [position for position, name in enumerate(table.names) if name and position not in explained]


def _with_column(table: RawTable, keyword: str, values: ArrayLike) -> RawTable:
    if np.shape(values) != (table.n_rows,) or not table.columns:
        raise InputError(
            f"{option(keyword)} must be a column's name, or a vector with a value for each of the "
            f"{table.n_rows:,} rows; its shape is {np.shape(values)}"
        )
    index = table.columns[0].index
    if isinstance(values, pd.Series) and not values.index.equals(index) and values.index.isin(index).all():
        raise InputError(f"{option(keyword)} has the data's index in another order; align it, or give a plain array")
    return replace(
        table,
        names=[*table.names, keyword],
        columns=[*table.columns, pd.Series(values)],
        vectors=table.vectors | {keyword: len(table.names)},
    )


def _is_real(name: str) -> bool:
    """Row numbers are often saved with no name, for which pandas then makes one up."""
    return bool(name) and not name.startswith("Unnamed: ")


def _refuse_repeats(table: RawTable, positions: Sequence[int]) -> None:
    seen = set()
    for position in positions:
        if position in seen:
            raise InputError(f"column '{table.names[position]}' is named twice; a column can play only one part")
        seen.add(position)
