"""The marginal likelihood of binary items and its gradient, by quadrature (Bock and Aitkin, 1981).

    loglik   = sum over patterns of count x log(sum over nodes of weight x P(pattern | node))
    gradient = sum over nodes, items and answers of expected count x d log P(answer | node)

Each pattern's posterior is added up in the same rows of which its integrand is the product (see
`tables`). Unfolding those sums gives each item's expected counts.
"""

import numpy as np

from simmi.kernels.categorical.folding import INTERCEPT, fold, pull_back
from simmi.kernels.categorical.problem import (
    CURVES_PER_ITEM,
    FIRST_COORDINATE,
    RESIDUAL_RIGHT,
    RESIDUAL_WRONG,
    SPAN_LENGTH,
    SPAN_START,
    BinaryProblem,
    BinaryWork,
    binary_work,
)
from simmi.kernels.categorical.tables import HEADROOM_DOUBLINGS, integrand, tabulate
from simmi.kernels.coding import (
    FIRST_ITEM,
    FIRST_PATTERN,
    FIRST_ROW,
    GROUP,
    MISSING_DIGIT,
    OWN_TILE,
    RADIX_WITH_MISSING,
    SHARED_NODES,
    STOP_PATTERN,
)
from simmi.kernels.fitting.likelihoods import first_row_of, register
from simmi.kernels.jit import allocating, helper, inlined, signed, unsigned
from simmi.kernels.vectors.curves import log
from simmi.kernels.vectors.simd import (
    LANES,
    add_to,
    clear,
    if_less,
    keep_rolled,
    load,
    load_upto,
    splat,
    store,
    total,
    unchanging,
)

_UNDERFLOW = 1e-290  # a sum smaller than this may have lost terms to underflow


@inlined
def _integrate_few_tiles(
    problem: BinaryProblem, n_blocks: int, n_tiles: int, first: int, stop: int, work: BinaryWork
) -> None:
    """For a constant number of tiles, up to four, whose integrands stay in registers."""
    rows = problem.rows
    table = work.table
    for pattern in range(unsigned(first), unsigned(stop)):
        on_0 = integrand(rows, n_blocks, table, pattern, signed(0))
        summed = on_1 = on_2 = on_3 = on_0
        if n_tiles > 1:
            on_1 = integrand(rows, n_blocks, table, pattern, signed(1))
            summed += on_1
        if n_tiles > 2:
            on_2 = integrand(rows, n_blocks, table, pattern, signed(2))
            summed += on_2
        if n_tiles > 3:
            on_3 = integrand(rows, n_blocks, table, pattern, signed(3))
            summed += on_3
        likelihood = total(summed)
        work.likelihoods[pattern] = likelihood
        to_people = problem.counts[pattern] / likelihood
        for block in range(n_blocks):
            for tile in range(n_tiles):
                on_tile = on_0 if tile == 0 else on_1 if tile == 1 else on_2 if tile == 2 else on_3
                add_to(work.posterior_counts, (tile, unchanging(rows, pattern, block)), on_tile * to_people)
                keep_rolled()
        keep_rolled()


@inlined
def _integrate_many_tiles(problem: BinaryProblem, n_blocks: int, first: int, stop: int, work: BinaryWork) -> None:
    """For any number of shared tiles, pruned or not."""
    rows = problem.rows
    is_pruned = len(problem.spans) > 0
    for pattern in range(unsigned(first), unsigned(stop)):
        tiles = problem.tiles[problem.spans[pattern, SPAN_START] if is_pruned else 0 :]
        n_tiles = signed(problem.spans[pattern, SPAN_LENGTH]) if is_pruned else len(work.table)
        summed = splat(0.0)
        for i in range(n_tiles):
            on_tile = integrand(rows, n_blocks, work.table, pattern, signed(tiles[i]))
            store(work.integrand, (0, i), on_tile)
            summed += on_tile
            keep_rolled()
        work.likelihoods[pattern] = total(summed)
        to_people = problem.counts[pattern] / work.likelihoods[pattern]
        for i in range(n_tiles):
            people = load(work.integrand, (0, i)) * to_people
            tile = tiles[i]
            for block in range(n_blocks):
                add_to(work.posterior_counts, (tile, unchanging(rows, pattern, block)), people)
                keep_rolled()
            keep_rolled()


@inlined
def _integrate_blocks(problem: BinaryProblem, n_blocks: int, segment: int, work: BinaryWork) -> None:
    first = problem.segments[segment, FIRST_PATTERN]
    stop = problem.segments[segment, STOP_PATTERN]
    if problem.segments[segment, OWN_TILE] == SHARED_NODES:
        _integrate_many_tiles(problem, n_blocks, first, stop, work)
    else:
        _integrate_few_tiles(problem, n_blocks, signed(1), first, stop, work)


@inlined
def _integrate(problem: BinaryProblem, segment: int, work: BinaryWork) -> None:
    """Fill a segment's `work.likelihoods`, and add its posteriors to `work.posterior_counts`.

    Every branch does the same. The usual numbers of blocks and tiles are spelled out as constants,
    so that the loops over them unroll.
    """
    _, first, stop, own_tile = problem.segments[segment]
    n_blocks = problem.rows.shape[1]
    uses_whole_grid = own_tile == SHARED_NODES and len(problem.spans) == 0
    blocks_and_tiles = (n_blocks, len(problem.nodes) if uses_whole_grid else 0)
    if blocks_and_tiles == (2, 2):
        _integrate_few_tiles(problem, signed(2), signed(2), first, stop, work)
    elif blocks_and_tiles == (2, 3):
        _integrate_few_tiles(problem, signed(2), signed(3), first, stop, work)
    elif blocks_and_tiles == (2, 4):
        _integrate_few_tiles(problem, signed(2), signed(4), first, stop, work)
    elif blocks_and_tiles == (3, 3):
        _integrate_few_tiles(problem, signed(3), signed(3), first, stop, work)
    elif blocks_and_tiles == (3, 4):
        _integrate_few_tiles(problem, signed(3), signed(4), first, stop, work)
    elif n_blocks == 2:
        _integrate_blocks(problem, signed(2), segment, work)
    elif n_blocks == 3:
        _integrate_blocks(problem, signed(3), segment, work)
    elif n_blocks == 4:
        _integrate_blocks(problem, signed(4), segment, work)
    elif n_blocks == 6:
        _integrate_blocks(problem, signed(6), segment, work)
    elif n_blocks == 8:
        _integrate_blocks(problem, signed(8), segment, work)
    elif n_blocks == 10:
        _integrate_blocks(problem, signed(10), segment, work)
    else:
        _integrate_blocks(problem, n_blocks, segment, work)


@inlined
def _unfold_counts(blocks: np.ndarray, radix: int, nodes: np.ndarray, work: BinaryWork) -> None:
    """Add the gradient by the folded coefficients to `work.by_lane`, and leave `work.posterior_counts` zero.

    This is `fill_table` backwards. The rows of a block's last item lie in one run for each answer.
    Their sums are the item's expected counts, and adding the runs together removes the item.
    """
    counts = work.posterior_counts
    for tile in range(len(nodes)):
        for block in range(len(blocks) - 1):
            first_row = blocks[block, FIRST_ROW]
            run = blocks[block + 1, FIRST_ROW] - first_row
            for item in range(blocks[block + 1, FIRST_ITEM] - 1, blocks[block, FIRST_ITEM] - 1, -1):
                # This is run // radix, without the slow division by a variable.
                run = run // RADIX_WITH_MISSING if radix == RADIX_WITH_MISSING else run >> 1
                n_wrong = n_right = splat(0.0)
                for row in range(first_row, first_row + run):
                    with_wrong = load(counts, (tile, row))
                    with_right = load(counts, (tile, row + run))
                    n_wrong += with_wrong
                    n_right += with_right
                    merged = with_wrong + with_right
                    store(counts, (tile, row + run), 0.0)
                    if radix == RADIX_WITH_MISSING:
                        merged += load(counts, (tile, row + MISSING_DIGIT * run))
                        store(counts, (tile, row + MISSING_DIGIT * run), 0.0)
                    store(counts, (tile, row), merged)
                    keep_rolled()
                from_wrong = n_wrong * load(work.curves, (tile, CURVES_PER_ITEM * item + RESIDUAL_WRONG))
                from_right = n_right * load(work.curves, (tile, CURVES_PER_ITEM * item + RESIDUAL_RIGHT))
                residual = from_wrong + from_right
                add_to(work.by_lane, (item, INTERCEPT), residual)
                for axis in range(FIRST_COORDINATE, nodes.shape[1]):
                    add_to(work.by_lane, (item, axis), residual * load(nodes, (tile, axis)))
                    keep_rolled()
            store(counts, (tile, first_row), 0.0)


@helper
def weighted_logs(counts: np.ndarray, likelihoods: np.ndarray) -> float:
    """The sum of count x log(likelihood / HEADROOM), or minus infinity on underflow."""
    summed = splat(0.0)
    for first in range(0, len(counts), LANES):
        people = load_upto(counts, first, len(counts))
        scaled = load_upto(likelihoods, first, len(counts))
        logs = if_less(_UNDERFLOW, scaled, log(scaled, HEADROOM_DOUBLINGS), -np.inf)
        summed += if_less(0.0, people, people * logs, 0.0)
    return total(summed)


@helper
def binary_loglik(
    problem: BinaryProblem, group: int, values: np.ndarray, work: BinaryWork, gradient: np.ndarray
) -> float:
    """One group's log-likelihood. Fills its `gradient`. `work` comes from `binary_fitting_work`."""
    n_items, n_coefficients = work.folded.shape
    fold(values, work.folded)
    clear(work.by_lane)
    segments = problem.segments
    segment = first_row_of(group, segments, signed(GROUP))
    first = stop = segments[segment, FIRST_PATTERN] if segment < len(segments) else 0
    while segment < len(segments) and segments[segment, GROUP] == group:
        own_tile = segments[segment, OWN_TILE]
        nodes = problem.nodes if own_tile == SHARED_NODES else problem.own_nodes[own_tile : own_tile + 1]
        tabulate(problem, nodes, work)
        _integrate(problem, segment, work)
        _unfold_counts(problem.blocks, problem.radix, nodes, work)
        stop = segments[segment, STOP_PATTERN]
        segment += 1
    for item in range(n_items):
        for axis in range(n_coefficients):
            work.by_folded[item * n_coefficients + axis] = total(load(work.by_lane, (item, axis)))
            keep_rolled()
    pull_back(values, n_coefficients - 1, work.by_folded, gradient)
    return weighted_logs(problem.counts[first:stop], work.likelihoods[first:stop])


@allocating
def binary_fitting_work(problem: BinaryProblem) -> BinaryWork:
    """Scratch space with the posterior counts at zero, as `binary_loglik` needs and leaves them."""
    work = binary_work(problem)
    clear(work.posterior_counts)
    return work


@helper
def binary_in_range(problem: BinaryProblem, values: np.ndarray, work: BinaryWork) -> bool:
    """Whether no item is too steep for the problem's nodes."""
    for group in range(len(values)):
        fold(values[group], work.folded)
        for axis in range(FIRST_COORDINATE, work.folded.shape[1]):
            for item in range(len(work.folded)):
                if abs(work.folded[item, axis]) > problem.steepest:
                    return False
    return True


register(BinaryProblem, binary_fitting_work, binary_loglik, binary_in_range)
