"""Rows that stand for many people, as in a table of response patterns."""

import re

import numpy as np
import pandas as pd

from simmi.data.cells import spelling
from simmi.data.items.continuous import is_identifier
from simmi.data.numbers import read_numbers
from simmi.data.responses import MOST_ANSWERS
from simmi.data.roles import ItemColumns, Roles, unexplained
from simmi.data.tables import RawTable, normal_name
from simmi.errors import InputError, option

_NAME_OF_COUNTS = re.compile(
    r"[\W_]*(n|(pattern|cell|obs(erved)?)?[\W_]?(counts?|freqs?|frequency|frequencies)|f(req)?[\W_]?(weight|wt)"
    r"|(n|num|number)?[\W_]?(of[\W_])?(people|persons|cases|respondents|examinees|students)|n[\W_]?obs)[\W_]*"
)
# Were the rows people, this many pairs with the same answers would leave a chance near e^-10 of seeing none.
_MANY_EXPECTED_TWINS = 10


def read_frequencies(table: RawTable, position: int) -> np.ndarray:
    """How many people each row stands for. Codes for a missing answer do not apply: 9 is nine people."""
    cure = f"{option('frequency')} needs a whole number of people, 0 or more, in every row."
    counts = read_numbers(table, position).checked(cure)
    is_count = _are_counts(counts)
    if not is_count.all():
        row = int(is_count.argmin())
        cell = "a blank" if np.isnan(counts[row]) else f"'{spelling(table.columns[position].iloc[row])}'"
        raise InputError(f"{table.place(position, row)}: {cell} is not a count. {cure}")
    if counts.max() > MOST_ANSWERS:
        place = table.place(position, int(counts.argmax()))
        raise InputError(f"{place}: {counts.max():.3g} people is past the limit of {MOST_ANSWERS:,} answers")
    if not counts.any():
        raise InputError(f"column '{table.names[position]}': every count is 0")
    return counts.astype(np.int64)


def refuse_named_counts(table: RawTable, roles: Roles) -> None:
    """Ask about a column whose name says that it counts people."""
    for position in unexplained(table, roles):
        if _NAME_OF_COUNTS.fullmatch(normal_name(table.names[position])) and _could_be_counts(table, position):
            raise _question(table.names[position], "its name suggests")


def refuse_pattern_table(table: RawTable, roles: Roles, items: ItemColumns, group_of_row: np.ndarray) -> None:
    """Ask about a column of whole numbers, whatever its name, if the rows are too unlike each other to be people."""
    others = [position for position in unexplained(table, roles) if position not in items.scores]
    if not others or _expected_twins(items, group_of_row) < _MANY_EXPECTED_TWINS:
        return
    if pd.DataFrame({roles.group: group_of_row} | items.scores).duplicated().any():
        return
    for position in reversed(others):  # counts usually come last
        if _could_be_counts(table, position):
            raise _question(table.names[position], "no pattern of answers comes twice in a group, which suggests")


def _are_counts(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values == np.floor(values))


def _could_be_counts(table: RawTable, position: int) -> bool:
    numbers = read_numbers(table, position)
    values = numbers.values[~np.isnan(numbers.values)]
    if len(values) <= numbers.unreadable.sum() or is_identifier(table.names[position], values):
        return False
    return bool(_are_counts(values).all() and values.max() > 1)


def _expected_twins(items: ItemColumns, group_of_row: np.ndarray) -> float:
    """How many pairs in a group would answer alike if items were independent. A common trait makes it more."""
    sizes = np.bincount(group_of_row[group_of_row >= 0])
    twins = float((sizes * (sizes - 1) / 2).sum())
    for scores in items.scores.values():
        shares = pd.Series(scores).value_counts(normalize=True, dropna=False)
        twins *= (shares**2).sum()
        if twins < _MANY_EXPECTED_TWINS:
            break
    return twins


def _question(name: str, evidence: str) -> InputError:
    return InputError(
        f"column '{name}': {evidence} that it says how many people each row stands for. If so, give "
        f"{option('frequency', name)}; if each row is one person, give {option('exclude', name)}."
    )
