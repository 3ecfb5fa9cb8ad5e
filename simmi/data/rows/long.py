"""A table with a row for each answer, as one with a row for each person."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simmi.data.cells import NO_LABEL, Labels, labels_of, spelling
from simmi.data.names import Names, expand_names, name_shape, position_of
from simmi.data.responses import MOST_ANSWERS
from simmi.data.tables import MOST_COLUMNS, RawTable
from simmi.errors import InputError, option


class LongColumns(NamedTuple):
    person: int
    item: int
    answer: int


def long_columns(typed: Names, table: RawTable) -> LongColumns:
    positions = [position_of(name, table.known, option("long")) for name in expand_names(typed, table.known)]
    if len(positions) != len(LongColumns._fields) or len(set(positions)) < len(positions):
        raise InputError(f"{option('long')} takes three different columns: the person, the item and the answer")
    return LongColumns(*positions)


def widened(table: RawTable, long: LongColumns, group: int, facts: Collection[int]) -> RawTable:
    """The columns keep their positions, and the items follow them. Each person stands for their first row.

    `facts` are the other columns, besides the `group`, that may have only one value for a person.
    """
    items = _complete_labels(table, long.item)
    if len(items.spellings) > MOST_COLUMNS:
        raise InputError(
            f"column '{table.names[long.item]}' names too many items; {option('long', 'PERSON', 'ITEM', 'ANSWER')}"
        )
    person_of_row = _people(table, long, items, group)
    first_rows = np.unique(person_of_row, return_index=True)[1]
    if len(first_rows) * len(items.spellings) > MOST_ANSWERS:
        raise InputError(f"{len(first_rows) * len(items.spellings):,} answers is past the limit of {MOST_ANSWERS:,}")

    people = pd.RangeIndex(len(first_rows))
    columns = []
    for position, column in enumerate(table.columns):
        is_fact = position == group or position in facts
        rows = _telling_rows(table, position, person_of_row, first_rows) if is_fact else first_rows
        columns.append(column.iloc[rows].set_axis(people))

    names = ["" if position in (long.item, long.answer) else name for position, name in enumerate(table.names)]
    value_labels = dict(table.value_labels)
    faults = dict(table.faults)
    own_row_numbers = {}
    rows_of_item = pd.Series(items.of_row).groupby(items.of_row).indices
    for item in _in_order(items.spellings):
        rows = rows_of_item[item]
        position = len(names)
        names.append(items.spellings[item])
        columns.append(table.columns[long.answer].iloc[rows].set_axis(person_of_row[rows]).reindex(people))
        own_row_numbers[position] = pd.Series(table.row_numbers[rows], person_of_row[rows])
        value_labels[position] = table.value_labels.get(long.answer, {})
        own_faults = [fault for fault in table.faults.get(long.answer, []) if fault.row in table.row_numbers[rows]]
        if own_faults:
            faults[position] = own_faults
    return replace(
        table.only_rows(first_rows),
        names=names,
        columns=columns,
        value_labels=value_labels,
        faults=faults,
        own_row_numbers=own_row_numbers,
    )


def _complete_labels(table: RawTable, position: int) -> Labels:
    labels = labels_of(table, position)
    if (labels.of_row == NO_LABEL).any():
        place = table.place(position, int((labels.of_row == NO_LABEL).argmax()))
        raise InputError(f"{place}: the cell is blank, and every answer needs a person and an item")
    return labels


def _people(table: RawTable, long: LongColumns, items: Labels, group: int) -> np.ndarray:
    """Each row's person, numbered in order of appearance. Their identifiers may start again in each group."""
    answers = pd.DataFrame({"person": _complete_labels(table, long.person).of_row, "item": items.of_row})
    if answers.duplicated().any():
        answers["group"] = labels_of(table, group).of_row
        is_repeat = answers.duplicated().to_numpy()
        if is_repeat.any():
            row = int(is_repeat.argmax())
            person = spelling(table.columns[long.person].iloc[row])
            raise InputError(
                f"row {table.row_numbers[row]}: person '{person}' answers '{items.spellings[items.of_row[row]]}' a "
                "second time. Keep one answer, or give each person an identifier of their own."
            )
    return answers.groupby([name for name in answers if name != "item"], sort=False).ngroup().to_numpy()


def _telling_rows(table: RawTable, position: int, person_of_row: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
    """For each person, a row that gives their value in this column. Their others must agree, or be blank."""
    values = labels_of(table, position).of_row
    filled = np.flatnonzero(values != NO_LABEL)
    people, first_filled = np.unique(person_of_row[filled], return_index=True)
    rows = first_rows.copy()
    rows[people] = filled[first_filled]
    differing = filled[values[filled] != values[rows[person_of_row[filled]]]]
    if len(differing):
        earlier = table.row_numbers[rows[person_of_row[differing[0]]]]
        raise InputError(f"{table.place(position, differing[0])}: the same person has another value in row {earlier}")
    return rows


def _in_order(names: list[str]) -> list[int]:
    """A series is put in the order of its numbers, q2 before q10. Other names keep that of their first rows."""
    items = range(len(names))
    if len(set(map(name_shape, names))) > 1:
        return list(items)
    return sorted(items, key=lambda item: [int(number) for number in re.findall(r"\d+", names[item])])
