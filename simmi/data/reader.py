"""From a file or DataFrame to validated responses, with an account of all that was left out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simmi.data.binary_items import read_binary
from simmi.data.cells import numbers, token
from simmi.data.groups import read_groups
from simmi.data.responses import MISSING, MOST_ANSWERS, MOST_ITEMS, Responses
from simmi.data.tables import MOST_COLUMNS, RawTable, Source, normal_name, read_table
from simmi.errors import InputError, listing

SMALLEST_GROUP = 5


@dataclass(frozen=True, eq=False)
class Reading:
    responses: Responses
    coding: str
    left_out: tuple[str, ...]  # columns
    without_group: int  # people
    without_answers: int  # people who answered no binary item, or lack any continuous score

    @property
    def n_missing(self) -> int:
        scores = self.responses.scores
        return int((scores == MISSING).sum()) if scores.dtype == np.int8 else 0

    def to_dict(self) -> dict[str, Any]:
        data = self.responses
        left_out = {"columns": self.left_out, "no_group": self.without_group, "no_answers": self.without_answers}
        return {"items": data.items, "groups": data.groups, "reference": data.groups[0], "n": data.sizes} | {
            "n_missing": self.n_missing,
            "coding": self.coding,
            "left_out": left_out,
        }


@contextmanager
def naming(source: Any) -> Iterator[None]:
    """Put the file's name before any message about it."""
    try:
        yield
    except InputError as error:
        if isinstance(source, pd.DataFrame | dict) or str(error).startswith(str(source)):
            raise
        raise type(error)(f"{source}: {error}") from None


def as_list(given: Any) -> list[str]:
    """One value or several, as a list of texts."""
    return [] if given is None else [str(one) for one in ([given] if np.isscalar(given) else given)]


def expand_names(typed: Any, known: Sequence[str] = ()) -> list[str]:
    """Names as people type them: separated by commas too, and with ranges such as item1-item9."""
    names, existing = [], set(map(normal_name, known))
    for entry in as_list(typed):
        for name in [entry] if normal_name(entry) in existing else filter(None, map(str.strip, entry.split(","))):
            run = re.fullmatch(r"(\D+)(\d+)-\1(\d+)", name)
            if run and normal_name(name) not in existing and 0 < int(run[3]) - int(run[2]) < MOST_COLUMNS:
                names += [f"{run[1]}{i:0{len(run[2])}}" for i in range(int(run[2]), int(run[3]) + 1)]
            else:
                names.append(name)
    return names


def read_responses(
    source: Source,
    *,
    group: str,
    items: Any = None,
    reference: object = None,
    missing: Any = None,
    names: Any = None,
    continuous: bool = False,
    first: str | None = None,
) -> Reading:
    """Without `items`, every binary column is one, or if `continuous` every numeric one. `first` leads them."""
    with naming(source):
        header = expand_names(" ".join(as_list(names)).split()) if names else None
        table = read_table(source, [str(group)], header)
        group_position = table.position(str(group), "the groups")
        if not len(table.rows):
            raise InputError("there are no rows of data")
        positions = _positions(table, group_position, items, first)
        codes = {token(code) for code in as_list(missing)}
        if continuous:
            leading = positions[:1] if first else []
            read = {i: numbers(table, i, codes, required=items is not None or i in leading) for i in positions}
            columns, coding, uses_na = ({i: one for i, one in read.items() if one is not None}, "continuous", False)
        else:
            columns, coding, uses_na = read_binary(table, positions, items is not None, codes)
        used = tuple(table.names[i] for i in columns)
        _check_size(used, len(table.rows), 2 if first else 3)
        membership, labels = read_groups(table, group_position, reference, codes, uses_na)
        scores = np.array(list(columns.values()))
        answered = ~np.isnan(scores).any(axis=0) if continuous else scores.max(axis=0) != MISSING
        members = [np.flatnonzero((membership == g) & answered) for g in range(len(labels))]
        for g, (label, own) in enumerate(zip(labels, members)):
            if len(own) < (needed := max(SMALLEST_GROUP, len(used) + 2 if continuous else 0)):
                raise InputError(
                    f"group '{label}' (first in row "
                    f"{table.rows[(membership == g).argmax()]}) is too small to fit: it "
                    "has "
                    f"{len(own)} usable rows and needs {needed}. Correct the label, or name it with --missing."
                )
        bounds = np.cumsum([0, *map(len, members)])
        responses = Responses(scores.take(np.concatenate(members), axis=1), bounds, used, tuple(labels))
        if continuous:
            _check_spread(responses)
        left_out = tuple(name for i, name in enumerate(table.names) if name and i not in (*columns, group_position))
        unplaced = membership < 0
        return Reading(responses, coding, left_out, int(unplaced.sum()), int((~answered & ~unplaced).sum()))


def _positions(table: RawTable, group: int, items: Any, first: str | None) -> list[int]:
    leading = [table.position(first, "the criterion")] if first else []
    if items is None:
        named = (i for i, name in enumerate(table.names) if name and not name.startswith("Unnamed: "))
        rest = [i for i in named if i not in (group, *leading)]
    else:
        rest = [table.position(name, "an item") for name in expand_names(items, table.names)]
    taken = {group}
    for position in leading + rest:
        if position in taken:
            raise InputError(f"column '{table.names[position]}' is named twice among the group, criterion and items")
        taken.add(position)
    return leading + rest


def _check_size(items: tuple[str, ...], people: int, fewest: int) -> None:
    if len(items) < fewest:
        wanted = "at least three items are needed" if fewest == 3 else "a criterion and a predictor are needed"
        raise InputError(f"{wanted}, and there are {len(items)}" + (f" ({listing(items)})" if items else ""))
    if len(items) > MOST_ITEMS:
        raise InputError(f"{len(items):,} items is past the limit of {MOST_ITEMS}; choose some with --items")
    if len(items) * people > MOST_ANSWERS:
        raise InputError(f"{len(items) * people:,} answers is past the limit of {MOST_ANSWERS:,}")
    if twice := [name for name in items if items.count(name) > 1]:
        raise InputError(f"{len(twice)} columns are named '{twice[0]}'; rename them")


def _check_spread(data: Responses) -> None:
    for g, label in enumerate(data.groups):
        scores = data.of_group(g).scores
        if (constant := np.ptp(scores, axis=1) == 0).any():
            raise InputError(f"column '{data.items[constant.argmax()]}' is constant in group '{label}'; leave it out")
        roots, vectors = np.linalg.eigh(np.corrcoef(scores))
        if roots[0] < 1e-7:
            involved = np.array(data.items)[np.abs(vectors[:, 0]) > 0.01]
            raise InputError(f"columns {listing(involved)} are collinear in group '{label}'; leave one out")
