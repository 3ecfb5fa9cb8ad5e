"""How ordered items are laid out for the kernels. Most replications of a study share it."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simmi.kernels.coding import FIRST_ROW, PARTIAL_CREDIT
from simmi.kernels.ordered.information import SLOPE, Entries
from simmi.kernels.ordered.problem import Items
from simmi.models.core.parameter_table import fixed_table
from simmi.models.core.specification import Specification

# The cost model's constants come from timing `kernels.ordered.likelihood`. The unit is one pattern's use of one row.
_ROW_COST = 3  # of filling a row of the table, and unfolding it
_ROWS_IN_CACHE = 300  # a table this long doubles the cost of using a row
_LARGEST_BLOCKS = (13, 18, 27, 36, 49, 64, 81, 125, 216)  # in rows. With 300 items, all rows still fit 16 bits.


class OrderedLayout(NamedTuple):
    items: Items
    entries: Entries
    radices: np.ndarray  # each item's number of cells
    blocks: np.ndarray


@lru_cache(maxsize=256)
def ordered_layout(spec: Specification, curve: int, is_skipped: tuple[bool, ...], group_size: int) -> OrderedLayout:
    """`is_skipped` says whether each item has any missing answer."""
    radices = np.add(spec.item_categories, is_skipped)
    items = Items(curve, np.cumsum([0, *spec.threshold_counts]), np.cumsum([0, *radices]))
    return OrderedLayout(items, _entries(spec, curve, radices), radices, _best_blocks(radices.tolist(), group_size))


def _entries(spec: Specification, curve: int, radices: np.ndarray) -> Entries:
    table = fixed_table(spec, 1)
    bounds = [0]
    thresholds: list[int] = []
    positions: list[int] = []
    for item, n_thresholds in enumerate(spec.threshold_counts):
        of_item = dict(enumerate(table.thresholds_of(item).tolist(), 1))
        for answer in range(radices[item]):
            if answer <= n_thresholds:
                bearing = [number for number in of_item if curve == PARTIAL_CREDIT or number in (answer, answer + 1)]
                thresholds += [*bearing, SLOPE]
                positions += [*(of_item[number] for number in bearing), table.loadings[item, 0]]
            bounds.append(len(positions))
    return Entries(np.array(bounds), np.array(thresholds), np.array(positions))


def _best_blocks(radices: list[int], group_size: int) -> np.ndarray:
    """Larger blocks mean fewer rows to multiply for each pattern, but more to fill and to keep in the cache."""
    n_patterns = min(group_size, math.prod(radices) // 2)

    def cost(blocks: np.ndarray) -> float:
        n_rows = blocks[-1, FIRST_ROW]
        return _ROW_COST * n_rows + n_patterns * (len(blocks) - 1) * (1 + n_rows / _ROWS_IN_CACHE)

    return min((_blocks(radices, most_rows) for most_rows in _LARGEST_BLOCKS), key=cost)


def _blocks(radices: list[int], most_rows: int) -> np.ndarray:
    """The first item and table row of each block, and of the end. A block takes as many items as fit."""
    first_items = [0]
    for item in range(len(radices)):
        if math.prod(radices[first_items[-1] : item + 1]) > most_rows:
            first_items.append(item)
    first_items.append(len(radices))
    sizes = [math.prod(radices[first:stop]) for first, stop in pairwise(first_items)]
    return np.column_stack([first_items, np.cumsum([0, *sizes])])
