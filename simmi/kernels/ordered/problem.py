"""What the kernels know of ordered answers on one factor.

A group's `values` hold thresholds, loadings, the mean and the SD (see `positions`). With trait = mean + SD z,

    loading x trait - threshold = (loading x SD) z - (threshold - loading x mean).

Those slopes and thresholds are the *folded* values. They lie at the positions of the loadings and thresholds.

An item has a *cell* for each category and, if anybody skipped it, a last one for a missing answer. The number of
its cells is its radix in the table of `likelihood`.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.problem import FIRST_COORDINATE
from simmi.kernels.compiled_positions import loading_position, mean_position, spread_position
from simmi.kernels.jit import formula, helper, inlined
from simmi.kernels.ordered.categories import CURVES_PER_CATEGORY, fill_categories, in_order
from simmi.kernels.vectors.simd import keep_rolled, load


class Items(NamedTuple):
    curve: int  # a code from `kernels.coding`
    first_thresholds: np.ndarray  # (items + 1,): the position of each item's first, and the end
    first_cells: np.ndarray  # (items + 1,)


class OrderedProblem(NamedTuple):
    items: Items
    rows: np.ndarray  # (patterns, blocks): each pattern's rows in the table; see `patterns.collapse_by_item`
    counts: np.ndarray  # (patterns,): how many people gave it
    segments: np.ndarray  # one for each group
    blocks: np.ndarray
    nodes: np.ndarray  # (tiles, 2) vectors: the weights, then z
    step: float  # between the nodes
    steepest: float  # the slope at which a fit should stop for finer nodes


@formula
def count_items(items: Items) -> int:
    return len(items.first_cells) - 1


@formula
def count_thresholds(items: Items, item: int) -> int:
    return items.first_thresholds[item + 1] - items.first_thresholds[item]


@formula
def slope_at(items: Items, item: int) -> int:
    return loading_position(items.first_thresholds[-1], 1, item, 0)


@formula
def mean_at(items: Items) -> int:
    """It is also the number of folded values."""
    return mean_position(items.first_thresholds[-1], count_items(items), 1, 0)


@formula
def sd_at(items: Items) -> int:
    return spread_position(items.first_thresholds[-1], count_items(items), 1, 0, 0)


@inlined
def first_curve(items: Items, tile: int, item: int) -> int:
    """Where an item's vectors start in the flat `curves`, which is (tiles, CURVES_PER_CATEGORY x cells)."""
    return CURVES_PER_CATEGORY * (tile * items.first_cells[-1] + items.first_cells[item])


@helper
def fold(items: Items, values: np.ndarray, folded: np.ndarray) -> bool:
    """Fill `folded` from one group's `values`. Returns whether every item's thresholds are in order."""
    is_ordered = True
    for item in range(count_items(items)):
        loading = values[slope_at(items, item)]
        folded[slope_at(items, item)] = loading * values[sd_at(items)]
        first = items.first_thresholds[item]
        stop = items.first_thresholds[item + 1]
        for position in range(first, stop):
            folded[position] = values[position] - loading * values[mean_at(items)]
            keep_rolled()
        is_ordered &= in_order(values[first:stop], items.curve)
    return is_ordered


@helper
def pull_back(items: Items, values: np.ndarray, by_folded: np.ndarray, by_values: np.ndarray) -> None:
    """The chain rule, from a derivative by the folded values to one by the values."""
    by_mean = by_sd = 0.0
    for item in range(count_items(items)):
        by_predictor = 0.0
        for position in range(items.first_thresholds[item], items.first_thresholds[item + 1]):
            by_values[position] = by_folded[position]
            by_predictor -= by_folded[position]
            keep_rolled()
        loading_at = slope_at(items, item)
        by_slope = by_folded[loading_at]
        by_values[loading_at] = by_predictor * values[mean_at(items)] + by_slope * values[sd_at(items)]
        by_mean += by_predictor * values[loading_at]
        by_sd += by_slope * values[loading_at]
    by_values[mean_at(items)] = by_mean
    by_values[sd_at(items)] = by_sd


@helper
def fill_curves(items: Items, folded: np.ndarray, nodes: np.ndarray, curves: np.ndarray) -> None:
    """Every item's categories at every node."""
    for item in range(count_items(items)):
        thresholds = folded[items.first_thresholds[item] : items.first_thresholds[item + 1]]
        for tile in range(len(nodes)):
            predictor = folded[slope_at(items, item)] * load(nodes, (tile, FIRST_COORDINATE))
            fill_categories(predictor, thresholds, items.curve, curves, first_curve(items, tile, item))
