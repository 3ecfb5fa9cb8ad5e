"""From a file or frame to validated responses, with an account of all that was left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from simmi.data.binary_items import read_binary
from simmi.data.continuous_items import check_spread, read_continuous
from simmi.data.covariates import refuse_covariates
from simmi.data.frequencies import read_frequencies, refuse_named_counts, refuse_pattern_table
from simmi.data.groups import NO_GROUP, SMALLEST_GROUP, Groups, read_groups
from simmi.data.missing import Codes, Missing
from simmi.data.names import Names, as_list, expand_names
from simmi.data.responses import CONTINUOUS, MOST_ANSWERS, MOST_ITEMS, Responses
from simmi.data.roles import ColumnOrValues, ItemColumns, Roles, assign_roles, is_name
from simmi.data.sources import Source, naming, path_of, read_table
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option

_FEWEST_ITEMS = 3  # that identify a factor


class ReadingOptions(TypedDict, total=False):
    """The keywords of `read_responses`, besides `group`, that the public functions pass on."""

    items: Names | None
    exclude: Names | None
    reference: object
    missing: Codes | None
    names: Names | None
    frequency: ColumnOrValues | None


@dataclass(frozen=True, eq=False)
class Reading:
    responses: Responses
    coding: str
    left_out: tuple[str, ...]  # columns
    without_group: int  # people
    without_answers: int  # people who answered no binary item, or lack any continuous score
    frequency: str | None = None  # the column that says how many people each row stands for
    path: Path | None = None  # absolute; None for data in memory

    @property
    def is_continuous(self) -> bool:
        return CONTINUOUS in self.responses.categories

    @property
    def n_missing(self) -> int:
        return self.responses.n_missing

    def to_dict(self) -> dict[str, Any]:
        data = self.responses
        return {
            "items": data.items,
            "groups": data.groups,
            "reference": data.groups[0],
            "n": data.sizes,
            "n_missing": self.n_missing,
            "coding": self.coding,
            "frequency": self.frequency,
            "left_out": {"columns": self.left_out, "no_group": self.without_group, "no_answers": self.without_answers},
        }


def read_responses(
    source: Source,
    *,
    group: ColumnOrValues,
    items: Names | None = None,
    item_sets: Sequence[Names] = (),
    exclude: Names | None = None,
    reference: object = None,
    missing: Codes | None = None,
    names: Names | None = None,
    frequency: ColumnOrValues | None = None,
    criterion: ColumnOrValues | None = None,
    continuous: bool = False,
) -> Reading:
    """The keywords are those of `simmi.analyze`, and a `criterion`, which becomes the first item.

    Without `items`, they are those of the `item_sets`, such as factors, which may overlap. Without either, every
    binary column is an item, or if `continuous` every numeric one.
    """
    with naming(source):
        header = expand_names(" ".join(as_list(names)).split()) or None
        if group is None or (path_of(source) and not is_name(group)):
            raise InputError(f"{option('group')} must name the column of group labels")
        table = read_table(source, [str(group)] if is_name(group) else [], header)
        single_columns = {"group": group, "criterion": criterion, "frequency": frequency}
        table, roles = assign_roles(table, single_columns, items, item_sets, exclude)
        if not table.n_rows:
            raise InputError("there are no rows of data")
        return _read(table, roles, reference, missing, continuous, path_of(source))


def _read(
    table: RawTable, roles: Roles, reference: object, codes: Codes | None, continuous: bool, path: Path | None
) -> Reading:
    missing = Missing.parse(codes, table, roles.reserved)
    missing.refuse_faults([*roles.reserved, *_nothing_but_faults(table, roles)])

    if roles.frequency is None:
        refuse_named_counts(table, roles)
        frequencies = np.ones(table.n_rows, np.int64)
    else:
        frequencies = read_frequencies(table, roles.frequency)
        table = table.only_rows(frequencies > 0)
        frequencies = frequencies[frequencies > 0]

    items = read_continuous(table, roles, missing) if continuous else read_binary(table, roles, missing)
    missing.refuse_faults(items.scores)
    item_names = tuple(table.names[position] for position in items.scores)
    _check_size(item_names, int(frequencies.sum()), roles)

    groups = read_groups(table, roles.group, reference, missing, items.scores.keys(), frequencies)
    if roles.frequency is None:
        refuse_pattern_table(table, roles, items, groups.of_row)

    # A covariance matrix needs more people than columns.
    fewest_people = max(SMALLEST_GROUP, len(item_names) + 2) if continuous else SMALLEST_GROUP
    rows_by_group = _rows_of_people(table, groups, items, frequencies, fewest_people)
    scores = np.array(list(items.scores.values())).take(np.concatenate(rows_by_group), axis=1)
    bounds = np.cumsum([0, *map(len, rows_by_group)])
    responses = Responses(scores, bounds, item_names, groups.labels)
    if continuous:
        check_spread(responses)
    if not roles.items_are_named:
        refuse_covariates(responses, roles)

    used = {*items.scores, *roles.reserved}
    has_group = groups.of_row != NO_GROUP
    return Reading(
        responses,
        items.coding,
        left_out=tuple(name for position, name in enumerate(table.names) if name and position not in used),
        without_group=int(frequencies[~has_group].sum()),
        without_answers=int(frequencies[has_group & ~items.answered].sum()),
        frequency=None if roles.frequency is None else table.names[roles.frequency],
        path=path.absolute() if path else None,
    )


def _nothing_but_faults(table: RawTable, roles: Roles) -> list[int]:
    """Possible items whose cells are all errors or formulas. They would pass for empty columns."""
    return [position for position in roles.items if position in table.faults and (table.columns[position] == "").all()]


def _check_size(items: tuple[str, ...], n_people: int, roles: Roles) -> None:
    if roles.criterion is not None and len(items) < 2:
        raise InputError(f"a criterion and a predictor are needed, and there is only {listing(items)}")
    if roles.criterion is None and len(items) < _FEWEST_ITEMS:
        which = f" ({listing(items)})" if items else ""
        raise InputError(f"at least three items are needed, and there are {len(items)}{which}")
    if len(items) > MOST_ITEMS:
        raise InputError(
            f"{len(items):,} items is past the limit of {MOST_ITEMS}; choose some with {roles.items_option}"
        )
    if len(items) * n_people > MOST_ANSWERS:
        raise InputError(f"{len(items) * n_people:,} answers is past the limit of {MOST_ANSWERS:,}")
    name, count = Counter(items).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named '{name}'; rename them")


def _rows_of_people(
    table: RawTable, groups: Groups, items: ItemColumns, frequencies: np.ndarray, fewest_people: int
) -> list[np.ndarray]:
    """For each group, the row of each person who can be used. A row comes as often as its frequency says."""
    rows_by_group = []
    for group, label in enumerate(groups.labels):
        in_group = groups.of_row == group
        usable = np.flatnonzero(in_group & items.answered)
        rows = np.repeat(usable, frequencies[usable])
        if len(rows) < fewest_people:
            raise InputError(
                f"group '{label}' (first in row {table.row_numbers[in_group.argmax()]}) is too small to fit: it has "
                f"{len(rows)} usable rows and needs {fewest_people}. Correct the label, or name it with "
                f"{option('missing')}."
            )
        rows_by_group.append(rows)
    return rows_by_group
