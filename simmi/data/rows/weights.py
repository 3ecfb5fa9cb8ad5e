"""Sampling weights."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from simmi.data.cells import spelling
from simmi.data.missing import Missing
from simmi.data.numbers import read_numbers
from simmi.data.responses import Responses
from simmi.data.tables import RawTable, normal_name
from simmi.errors import InputError, option

# Such as weight, studwgt, TOTWGT, W_FSTUWT, pweight and WTINT2YR.
NAME_OF_WEIGHTS = re.compile(r".*(weight|wgt|wght|gewicht|poids)s?([\W_\d].*)?|(.*[\W_])?w|.*wt\d*|(wt|wgt|weight).*")
_SMALLEST_MISSING_CODE = 99  # a 9 that marks a skipped answer may well be a true weight
_LEAST_EFFICIENCY = 0.02  # a group's effective size over its size


def read_weights(table: RawTable, position: int, missing: Missing, is_used: np.ndarray) -> np.ndarray:
    """Each row's weight as it is given. Only the rows that are used must have one."""
    cure = f"{option('weights')} needs a number in every row; a weight of 0 leaves the person out."
    numbers = read_numbers(table, position, missing.named_for(position))
    weights = numbers.values
    is_code = np.isin(weights, list(missing.of_column(position).numbers)) & (weights >= _SMALLEST_MISSING_CODE)
    is_code &= weights > np.nanmax(weights[~is_code], initial=0)
    is_bad = is_used & (~(weights >= 0) | is_code)
    if is_bad.any():
        row = int(is_bad.argmax())
        cell = spelling(table.columns[position].iloc[row])
        if numbers.unreadable[row]:
            fault = f"'{cell:.40}' is not a number"
        else:
            fault = f"the weight {cell} is negative" if weights[row] < 0 else "the weight is missing"
        raise InputError(f"{table.place(position, row)}: {fault} ({is_bad.sum():,} such in all). {cure}")
    if is_used.any() and not weights[is_used].any():
        raise InputError(f"column '{table.names[position]}': every weight is 0")
    return weights


def scaled_within_groups(weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """To a mean of 1 in each group, so that a group counts for its sample, and not for its population."""
    return np.concatenate([weights[start:stop] / weights[start:stop].mean() for start, stop in pairwise(bounds)])


def refuse_lopsided(data: Responses, table: RawTable, position: int, rows: np.ndarray) -> None:
    """Weights under which a few people stand for a whole group. `rows` are those of the people in `data`."""
    for label, (start, stop) in zip(data.groups, pairwise(data.bounds)):
        weights = data.weights_of(slice(start, stop))
        effective_size = weights.sum() ** 2 / (weights @ weights)  # Kish's
        if effective_size < _LEAST_EFFICIENCY * len(weights):
            raise InputError(
                f"{table.place(position, int(rows[start + weights.argmax()]))}: weights as large as this one make the "
                f"{len(weights):,} people of group '{label}' count as {effective_size:.0f}. Correct or trim them."
            )


def likely_weights(table: RawTable, positions: Iterable[int]) -> str | None:
    """The first of these columns that is named like a weight, and holds numbers that could be."""
    for position in positions:
        if NAME_OF_WEIGHTS.fullmatch(normal_name(table.names[position])):
            values = read_numbers(table, position).values
            positive = values[values > 0]
            if len(positive) > len(values) / 2 and positive.min() < positive.max():
                return table.names[position]
    return None
