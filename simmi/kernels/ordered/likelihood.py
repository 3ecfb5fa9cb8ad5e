"""The marginal likelihood of ordered items on one factor, and its gradient.

As for binary items (see `categorical.likelihood`), the chance of every combination of answers to a block of
items is tabulated at each node, and posteriors are added up in the same rows. Here each item has its own radix,
and a row's tiles lie together.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.likelihood import weighted_logs
from simmi.kernels.categorical.problem import FIRST_COORDINATE, WEIGHT
from simmi.kernels.categorical.tables import HEADROOM
from simmi.kernels.coding import FIRST_ITEM, FIRST_PATTERN, FIRST_ROW, STOP_PATTERN
from simmi.kernels.fitting.likelihoods import register
from simmi.kernels.jit import allocating, helper, inlined, signed, unsigned
from simmi.kernels.ordered.categories import CURVES_PER_CATEGORY, add_threshold_scores, chance
from simmi.kernels.ordered.problem import (
    OrderedProblem,
    count_items,
    count_thresholds,
    fill_curves,
    first_curve,
    fold,
    mean_at,
    pull_back,
    sd_at,
    slope_at,
)
from simmi.kernels.vectors.simd import (
    Vector,
    add_to,
    clear,
    keep_rolled,
    load,
    splat,
    store,
    total,
    unchanging,
    vectors,
)

NEGLIGIBLE_POSTERIOR = 1e-10  # the share of a pattern's posterior on a tile that derivatives may skip


class OrderedWork(NamedTuple):
    """Scratch space for one group at a time. `by_x` is a derivative by x."""

    folded: np.ndarray
    by_folded: np.ndarray
    by_lane: np.ndarray  # (1, folded values) vectors: `by_folded` before its lanes are summed
    curves: np.ndarray  # see `first_curve`
    table: np.ndarray  # (table rows, tiles) vectors
    posterior_counts: np.ndarray  # the same shape: the people expected in each row at each node
    cell_counts: np.ndarray  # (1, cells) vectors: those expected in each cell of one item
    integrand: np.ndarray  # (1, tiles) vectors, of one pattern
    likelihoods: np.ndarray  # (patterns,), times HEADROOM


@allocating
def ordered_work(problem: OrderedProblem) -> OrderedWork:
    n_tiles = len(problem.nodes)
    n_rows = problem.blocks[-1, FIRST_ROW]
    n_cells = problem.items.first_cells[-1]
    n_folded = mean_at(problem.items)
    one = signed(1)
    return OrderedWork(
        folded=np.empty(n_folded),
        by_folded=np.empty(n_folded),
        by_lane=vectors(one, n_folded),
        curves=vectors(n_tiles, CURVES_PER_CATEGORY * n_cells),
        table=vectors(n_rows, n_tiles),
        posterior_counts=vectors(n_rows, n_tiles),
        cell_counts=vectors(one, n_cells),
        integrand=vectors(one, n_tiles),
        likelihoods=np.empty(len(problem.counts)),
    )


@helper
def tabulate(problem: OrderedProblem, work: OrderedWork) -> None:
    """Fill `work.curves` and `work.table` from `work.folded`.

    Each item splits every row so far into one for each of its cells. The first block carries the weights.
    """
    items = problem.items
    blocks = problem.blocks
    fill_curves(items, work.folded, problem.nodes, work.curves)
    for block in range(len(blocks) - 1):
        first_row = blocks[block, FIRST_ROW]
        for tile in range(len(problem.nodes)):
            weights = load(problem.nodes, (tile, WEIGHT)) * HEADROOM
            store(work.table, (first_row, tile), weights if block == 0 else splat(1.0))
            n_filled = 1
            for item in range(blocks[block, FIRST_ITEM], blocks[block + 1, FIRST_ITEM]):
                radix = items.first_cells[item + 1] - items.first_cells[item]
                first = first_curve(items, tile, item)
                highest = count_thresholds(items, item)
                for cell in range(radix - 1, -1, -1):  # the first cell overwrites the rows so far, so it is last
                    of_cell = chance(work.curves, first, cell) if cell <= highest else splat(1.0)
                    for row in range(first_row, first_row + n_filled):
                        store(work.table, (row + cell * n_filled, tile), load(work.table, (row, tile)) * of_cell)
                        keep_rolled()
                n_filled *= radix


@inlined
def _integrate_few_tiles(problem: OrderedProblem, n_tiles: int, first: int, stop: int, work: OrderedWork) -> None:
    """For a constant number of tiles, two to five, whose integrands stay in registers."""
    rows = problem.rows
    table = work.table
    people = work.posterior_counts
    for pattern in range(unsigned(first), unsigned(stop)):
        on_0 = on_1 = on_2 = on_3 = on_4 = splat(1.0)
        for block in range(rows.shape[1]):
            row = n_tiles * unchanging(rows, pattern, block)
            on_0 *= load(table, row)
            on_1 *= load(table, row + 1)
            on_2 = on_2 * load(table, row + 2) if n_tiles > 2 else splat(0.0)
            on_3 = on_3 * load(table, row + 3) if n_tiles > 3 else splat(0.0)
            on_4 = on_4 * load(table, row + 4) if n_tiles > 4 else splat(0.0)
            keep_rolled()
        likelihood = total((on_0 + on_1) + (on_2 + on_3 + on_4))
        work.likelihoods[pattern] = likelihood
        to_people = problem.counts[pattern] / likelihood
        for block in range(rows.shape[1]):
            row = n_tiles * unchanging(rows, pattern, block)
            add_to(people, row, on_0 * to_people)
            add_to(people, row + 1, on_1 * to_people)
            if n_tiles > 2:
                add_to(people, row + 2, on_2 * to_people)
            if n_tiles > 3:
                add_to(people, row + 3, on_3 * to_people)
            if n_tiles > 4:
                add_to(people, row + 4, on_4 * to_people)
            keep_rolled()


@inlined
def _integrand(rows: np.ndarray, table: np.ndarray, pattern: int, tile: int) -> Vector:
    product = load(table, (unchanging(rows, pattern, 0), tile))
    for block in range(1, rows.shape[1]):
        product *= load(table, (unchanging(rows, pattern, block), tile))
        keep_rolled()
    return product


@inlined
def fill_integrand(problem: OrderedProblem, pattern: int, work: OrderedWork) -> float:
    """Set `work.integrand` to HEADROOM x weight x P(pattern | node), and return its sum."""
    summed = splat(0.0)
    for tile in range(len(problem.nodes)):
        on_tile = _integrand(problem.rows, work.table, pattern, tile)
        store(work.integrand, tile, on_tile)
        summed += on_tile
        keep_rolled()
    work.likelihoods[pattern] = total(summed)
    return work.likelihoods[pattern]


@inlined
def _integrate_many_tiles(problem: OrderedProblem, first: int, stop: int, work: OrderedWork) -> None:
    for pattern in range(first, stop):
        likelihood = fill_integrand(problem, pattern, work)
        to_people = problem.counts[pattern] / likelihood
        for tile in range(len(problem.nodes)):
            on_tile = load(work.integrand, tile)
            if total(on_tile) > NEGLIGIBLE_POSTERIOR * likelihood:
                for block in range(problem.rows.shape[1]):
                    add_to(work.posterior_counts, (unchanging(problem.rows, pattern, block), tile), on_tile * to_people)
                    keep_rolled()


@helper
def _integrate(problem: OrderedProblem, group: int, work: OrderedWork) -> None:
    """Fill a group's `work.likelihoods` and `work.posterior_counts`. Every branch does the same."""
    first = problem.segments[group, FIRST_PATTERN]
    stop = problem.segments[group, STOP_PATTERN]
    n_tiles = len(problem.nodes)
    clear(work.posterior_counts)
    if n_tiles == 2:
        _integrate_few_tiles(problem, signed(2), first, stop, work)
    elif n_tiles == 3:
        _integrate_few_tiles(problem, signed(3), first, stop, work)
    elif n_tiles == 4:
        _integrate_few_tiles(problem, signed(4), first, stop, work)
    elif n_tiles == 5:
        _integrate_few_tiles(problem, signed(5), first, stop, work)
    else:
        _integrate_many_tiles(problem, first, stop, work)


@inlined
def _remove_last_item(first_row: int, run: int, radix: int, tile: int, work: OrderedWork) -> None:
    """A block's rows lie in a `run` for each cell of its last item. Sum each, and add them all into the first."""
    people = work.posterior_counts
    for cell in range(radix):
        in_cell = splat(0.0)
        for row in range(first_row, first_row + run):
            in_row = load(people, (row + cell * run, tile))
            in_cell += in_row
            if cell > 0:
                add_to(people, (row, tile), in_row)
            keep_rolled()
        store(work.cell_counts, cell, in_cell)


@helper
def _unfold_counts(problem: OrderedProblem, work: OrderedWork) -> None:
    """Fill `work.by_folded` from `work.posterior_counts`. This is `tabulate` backwards."""
    items = problem.items
    blocks = problem.blocks
    clear(work.by_lane)
    for block in range(len(blocks) - 1):
        run = blocks[block + 1, FIRST_ROW] - blocks[block, FIRST_ROW]
        for item in range(blocks[block + 1, FIRST_ITEM] - 1, blocks[block, FIRST_ITEM] - 1, -1):
            radix = items.first_cells[item + 1] - items.first_cells[item]
            run //= radix
            for tile in range(len(problem.nodes)):
                _remove_last_item(blocks[block, FIRST_ROW], run, radix, tile, work)
                by_predictor = add_threshold_scores(
                    work.cell_counts,
                    signed(0),
                    count_thresholds(items, item) + 1,
                    work.curves,
                    first_curve(items, tile, item),
                    items.curve,
                    work.by_lane,
                    items.first_thresholds[item],
                )
                by_slope = by_predictor * load(problem.nodes, (tile, FIRST_COORDINATE))
                add_to(work.by_lane, slope_at(items, item), by_slope)
    for position in range(len(work.by_folded)):
        work.by_folded[position] = total(load(work.by_lane, position))
        keep_rolled()


@helper
def ordered_loglik(
    problem: OrderedProblem, group: int, values: np.ndarray, work: OrderedWork, gradient: np.ndarray
) -> float:
    """One group's log-likelihood. Fills its `gradient`.

    It is minus infinity if graded thresholds are out of order, so no fit goes there.
    """
    if not fold(problem.items, values, work.folded):
        return -np.inf
    tabulate(problem, work)
    _integrate(problem, group, work)
    _unfold_counts(problem, work)
    pull_back(problem.items, values, work.by_folded, gradient)
    patterns = slice(problem.segments[group, FIRST_PATTERN], problem.segments[group, STOP_PATTERN])
    return weighted_logs(problem.counts[patterns], work.likelihoods[patterns])


@helper
def ordered_in_range(problem: OrderedProblem, values: np.ndarray, work: OrderedWork) -> bool:
    """Whether no item is too steep for the problem's nodes."""
    items = problem.items
    for group in range(len(values)):
        for item in range(count_items(items)):
            if abs(values[group, slope_at(items, item)] * values[group, sd_at(items)]) > problem.steepest:
                return False
    return True


register(OrderedProblem, ordered_work, ordered_loglik, ordered_in_range)
