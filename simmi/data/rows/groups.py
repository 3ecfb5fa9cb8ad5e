"""Each row's group, from the group column."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simmi.data.cells import BLANKS, Column, distinct, number_of, occurs_in, token, value_labels
from simmi.data.missing import Missing, means_no_response
from simmi.data.responses import MOST_GROUPS
from simmi.data.tables import RawTable
from simmi.errors import InputError, option, suggestion

NO_GROUP = -1
SMALLEST_GROUP = 5  # people

_MOST_SPELLINGS = 20 * MOST_GROUPS
_RARE = 0.1  # few files lack the group of more than this share of people
_NA = "na"  # R's missing value, and also North America and Namibia
_ABBREVIATION = re.compile(r"[A-Z]{2,5}|None")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_WHOLE_WITH_DECIMALS = re.compile(r"-?\d*[.,]0+")  # Mplus writes the groups 0 and 1 as .000 and 1.000


class Groups(NamedTuple):
    of_row: np.ndarray  # a place in `labels`, or NO_GROUP
    labels: tuple[str, ...]  # the reference first, and the rest sorted


@dataclass(frozen=True, eq=False)
class _GroupColumn:
    table: RawTable
    position: int
    cells: Column
    people: Counter[str]  # by the token of each code that is not blank
    value_labels: dict[str, str]
    item_positions: Collection[int]

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    def key(self, code: str) -> str:
        """What the codes of one group share."""
        return token(self.value_labels[code]) if code in self.value_labels else code

    def items_use(self, code: str) -> bool:
        return occurs_in(self.table, self.item_positions, code)


def read_groups(
    table: RawTable,
    position: int,
    reference: object,
    missing: Missing,
    item_positions: Collection[int],
    frequencies: np.ndarray | None,
) -> Groups:
    """Labels that differ only in letter case or spacing are one group, under the commonest spelling."""
    too_many = f"column '{table.names[position]}' has more groups than the limit of {MOST_GROUPS}"
    cells = distinct(table, position, _MOST_SPELLINGS)
    if cells is None:
        raise InputError(f"{too_many}; is it the group column?")
    people: Counter[str] = Counter()
    for code, count in zip(cells.tokens, np.bincount(cells.cell_of_row, frequencies).tolist()):
        if count and (code not in BLANKS or code == _NA):
            people[code] += int(count)
    column = _GroupColumn(table, position, cells, people, value_labels(table, position), item_positions)

    wanted = None if reference is None else token(reference)
    codes = _codes_of_groups(column, missing, wanted)
    labels = _labels(column, codes)
    if len(labels) > MOST_GROUPS:
        raise InputError(f"{too_many}; is it the group column?")
    if _NA in codes and wanted != _NA and _na_is_missing(column, labels):
        codes.remove(_NA)
        labels = _labels(column, codes)

    order = sorted(labels, key=float) if all(map(_NUMBER.fullmatch, labels)) else sorted(labels)
    if wanted is not None:
        first = wanted if wanted in labels else column.key(wanted)
        if first not in labels:
            nearest = suggestion(str(reference), labels.values())
            raise InputError(f"column '{column.name}' has no group '{reference}'. {nearest}")
        order.remove(first)
        order.insert(0, first)
    if len(order) < 2:
        content = f"only one group, '{labels[order[0]]}'" if order else "no groups"
        raise InputError(f"column '{column.name}' has {content}; a comparison needs at least two groups")

    group_of_cell = [order.index(column.key(code)) if code in codes else NO_GROUP for code in cells.tokens]
    return Groups(np.array(group_of_cell, np.int8)[cells.cell_of_row], tuple(labels[key] for key in order))


def _labels(column: _GroupColumn, codes: Collection[str]) -> dict[str, str]:
    """Each group's label, by its key."""
    spellings: dict[str, Counter[str]] = {}
    for code, spelled, count in zip(column.cells.tokens, column.cells.spellings, column.cells.counts):
        if code in codes:
            label = column.value_labels.get(code, code if _WHOLE_WITH_DECIMALS.fullmatch(spelled) else spelled)
            spellings.setdefault(column.key(code), Counter())[label] += count
    return {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}


def _codes_of_groups(column: _GroupColumn, missing: Missing, reference: str | None) -> list[str]:
    """The codes that are not missing. One that was meant for the items may be a real group's too."""
    named_missing = missing.of_column(column.position)
    certain = [code for code in column.people if code not in named_missing]
    codes = certain.copy()
    for code in column.people:
        if code in certain or code in missing.named_for(column.position):
            continue
        if reference in (code, column.key(code)):
            codes.append(code)
        elif not _is_plainly_missing(column, code, certain) and column.items_use(code):
            raise _clash(column, code)
    return codes


def _is_plainly_missing(column: _GroupColumn, code: str, group_codes: list[str]) -> bool:
    """Whether a code that the user calls missing is unlike those of the groups."""
    if column.people[code] < SMALLEST_GROUP or not group_codes:
        return True
    if code in column.value_labels:
        return means_no_response(column.value_labels[code])
    if all(other in column.value_labels for other in group_codes):
        return True

    number = number_of(code)
    if number is None:
        return means_no_response(code) or not any(map(str.isalpha, code))
    others = [other for other in map(number_of, group_codes) if other is not None]
    if not others:
        return True
    stands_apart = not min(others) - 1 <= number <= max(others) + 1
    is_smallest = all(column.people[code] < column.people[other] for other in group_codes)
    is_rare = is_smallest and column.people[code] < _RARE * column.people.total()
    if number < 0 <= min(others):
        return stands_apart or is_rare
    return stands_apart and is_rare


def _clash(column: _GroupColumn, code: str) -> InputError:
    names = column.table.names
    typed = column.cells.spelling_in(column.cells.first_row_with([code]))
    in_items = f"{names[min(column.item_positions)]}:{names[max(column.item_positions)]}={typed}"
    return InputError(
        f"column '{column.name}': {typed} marks a missing answer, and is also the group of {column.people[code]:,} "
        f"people. To keep that group, give {option('missing', in_items)}; to leave it out, "
        f"{option('missing', typed, f'{column.name}={typed}')}."
    )


def _na_is_missing(column: _GroupColumn, labels: dict[str, str]) -> bool:
    """NA is a group beside just one other, or beside codes like it (EU, APAC)."""
    others = [label for key, label in labels.items() if key != _NA]
    if len(others) == 1 or all(map(_ABBREVIATION.fullmatch, others)):
        return False
    if all(map(_NUMBER.fullmatch, others)) or column.items_use(_NA):
        return True
    place = column.table.place(column.position, column.cells.first_row_with([_NA]))
    raise InputError(
        f"{place}: 'NA' may be a group or a missing one. Give {option('missing', 'NA')}, or rename the group."
    )
