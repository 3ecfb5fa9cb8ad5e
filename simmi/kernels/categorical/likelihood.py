"""The marginal likelihood of binary items and its gradient, by quadrature.

Nodes come in tiles of eight, one vector. For each tile, the probability of every combination of
answers to a block of items is tabulated, so a pattern's integrand is a product of a few table
rows: no exp or log for each pattern and node. The posterior is added up in the same rows, and
unfolding those sums gives each item's expected counts, hence the gradient.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.folding import fold, pull_back
from simmi.kernels.jit import allocating, helper, inlined, signed, unsigned
from simmi.kernels.vectors.curves import item_curve, log
from simmi.kernels.vectors.simd import (
    LANES,
    Vector,
    add_to,
    clear,
    if_less,
    keep_rolled,
    load,
    splat,
    store,
    total,
    unchanging,
    vectors,
)

SMALLEST = 1e-290  # a pattern less likely than this has underflowed


class BinaryProblem(NamedTuple):
    rows: np.ndarray  # (patterns, blocks); this and the next five as in `patterns.collapse`
    counts: np.ndarray
    origins: np.ndarray
    segments: np.ndarray
    blocks: np.ndarray
    radix: int
    probit: bool
    step: float  # between the shared nodes
    steepest: float  # the slope at which a fit should stop for finer nodes
    nodes: np.ndarray  # (tiles, 1 + factors) vectors: the weights, then the coordinates
    own_nodes: np.ndarray  # the same, of the segments that have a tile to themselves
    sentinels: np.ndarray  # see `binning`
    spans: np.ndarray  # where each pattern's shared tiles start in `tiles`, and how many; empty for all
    tiles: np.ndarray


class BinaryWork(NamedTuple):
    folded: np.ndarray
    by_folded: np.ndarray
    by_lane: np.ndarray  # `by_folded` before its lanes are summed
    curves: np.ndarray  # (tiles, 5 * items) vectors: P(0), P(1), and the residuals of missing, 0 and 1
    table: np.ndarray  # (tiles, rows) vectors
    sums: np.ndarray  # the same shape: posterior counts
    integrand: np.ndarray
    likelihoods: np.ndarray


@allocating
def binary_work(problem: BinaryProblem) -> BinaryWork:
    tiles, width = problem.nodes.shape[:2]
    k, n_rows, one = problem.blocks[-1, 0], problem.blocks[-1, 1], signed(1)
    return BinaryWork(
        np.empty((k, width)),
        np.empty(k * width),
        vectors(k, width),
        vectors(tiles, 5 * k),
        vectors(tiles, n_rows),
        vectors(tiles, n_rows),
        vectors(one, tiles),
        np.empty(len(problem.counts)),
    )


@inlined
def predictor(folded: np.ndarray, nodes: np.ndarray, tile: int, item: int) -> Vector:
    eta = folded[item, 0] + folded[item, 1] * load(nodes, (tile, 1))
    for f in range(2, folded.shape[1]):
        eta += folded[item, f] * load(nodes, (tile, f))
    return eta


@helper
def fill_curves(folded: np.ndarray, nodes: np.ndarray, probit: bool, curves: np.ndarray) -> None:
    for t in range(len(nodes)):
        for j in range(len(folded)):
            wrong, right, by_wrong, by_right = item_curve(predictor(folded, nodes, t, j), probit)
            store(curves, (t, 5 * j), wrong)
            store(curves, (t, 5 * j + 1), right)
            store(curves, (t, 5 * j + 2), 0.0)
            store(curves, (t, 5 * j + 3), by_wrong)
            store(curves, (t, 5 * j + 4), by_right)


@helper
def fill_table(blocks: np.ndarray, radix: int, nodes: np.ndarray, curves: np.ndarray, table: np.ndarray) -> None:
    """The first block carries the node weights."""
    for t in range(len(nodes)):
        for b in range(len(blocks) - 1):
            first, filled = blocks[b, 1], 1
            store(table, (t, first), load(nodes, (t, 0)) if b == 0 else splat(1.0))
            for j in range(blocks[b, 0], blocks[b + 1, 0]):
                wrong, right = load(curves, (t, 5 * j)), load(curves, (t, 5 * j + 1))
                for row in range(first, first + filled):
                    earlier = load(table, (t, row))
                    store(table, (t, row), earlier * wrong)
                    store(table, (t, row + filled), earlier * right)
                    if radix == 3:
                        store(table, (t, row + 2 * filled), earlier)
                    keep_rolled()
                filled *= radix


@inlined
def tabulate(problem: BinaryProblem, nodes: np.ndarray, work: BinaryWork) -> None:
    """Fill `work.curves` and `work.table` from `work.folded`."""
    fill_curves(work.folded, nodes, problem.probit, work.curves)
    fill_table(problem.blocks, problem.radix, nodes, work.curves, work.table)


@inlined
def integrand(rows: np.ndarray, n_blocks: int, table: np.ndarray, pattern: int, tile: int) -> Vector:
    product = load(table, (tile, unchanging(rows, pattern, 0)))
    for b in range(1, n_blocks):
        product *= load(table, (tile, unchanging(rows, pattern, b)))
        keep_rolled()
    return product


@inlined
def _few_tiles(problem: BinaryProblem, n_blocks: int, n_tiles: int, first: int, stop: int, work: BinaryWork) -> None:
    """For a constant number of tiles, up to four, whose integrands stay in registers."""
    rows, table = problem.rows, work.table
    for p in range(unsigned(first), unsigned(stop)):
        a = summed = integrand(rows, n_blocks, table, p, signed(0))
        b = c = d = a
        if n_tiles > 1:
            b = integrand(rows, n_blocks, table, p, signed(1))
            summed += b
        if n_tiles > 2:
            c = integrand(rows, n_blocks, table, p, signed(2))
            summed += c
        if n_tiles > 3:
            d = integrand(rows, n_blocks, table, p, signed(3))
            summed += d
        work.likelihoods[p] = likelihood = total(summed)
        weight = problem.counts[p] / likelihood
        for block in range(n_blocks):
            for t in range(n_tiles):
                product = a if t == 0 else b if t == 1 else c if t == 2 else d
                add_to(work.sums, (t, unchanging(rows, p, block)), product * weight)
                keep_rolled()
        keep_rolled()


@inlined
def _many_tiles(problem: BinaryProblem, n_blocks: int, first: int, stop: int, work: BinaryWork) -> None:
    rows, pruned = problem.rows, len(problem.spans) > 0
    for p in range(unsigned(first), unsigned(stop)):
        tiles = problem.tiles[problem.spans[p, 0] if pruned else 0 :]
        length = signed(problem.spans[p, 1]) if pruned else len(work.table)
        summed = splat(0.0)
        for i in range(length):
            product = integrand(rows, n_blocks, work.table, p, signed(tiles[i]))
            store(work.integrand, (0, i), product)
            summed += product
            keep_rolled()
        work.likelihoods[p] = total(summed)
        weight = problem.counts[p] / work.likelihoods[p]
        for i in range(length):
            posterior, t = load(work.integrand, (0, i)) * weight, tiles[i]
            for b in range(n_blocks):
                add_to(work.sums, (t, unchanging(rows, p, b)), posterior)
                keep_rolled()
            keep_rolled()


@inlined
def _integrate_with(problem: BinaryProblem, n_blocks: int, segment: int, work: BinaryWork) -> None:
    first, stop = problem.segments[segment, 1], problem.segments[segment, 2]
    if problem.segments[segment, 3] < 0:
        _many_tiles(problem, n_blocks, first, stop, work)
    else:
        _few_tiles(problem, n_blocks, signed(1), first, stop, work)


@inlined
def _integrate(problem: BinaryProblem, segment: int, work: BinaryWork) -> None:
    """Each pattern's likelihood, and the posterior counts of each table row.

    With a constant number of blocks or tiles, the loops over them unroll.
    """
    n_blocks, (_, first, stop, own) = problem.rows.shape[1], problem.segments[segment]
    shape = (n_blocks, len(problem.nodes) if own < 0 and len(problem.spans) == 0 else 0)
    if shape == (2, 2):
        _few_tiles(problem, signed(2), signed(2), first, stop, work)
    elif shape == (2, 3):
        _few_tiles(problem, signed(2), signed(3), first, stop, work)
    elif shape == (2, 4):
        _few_tiles(problem, signed(2), signed(4), first, stop, work)
    elif shape == (3, 3):
        _few_tiles(problem, signed(3), signed(3), first, stop, work)
    elif shape == (3, 4):
        _few_tiles(problem, signed(3), signed(4), first, stop, work)
    elif n_blocks == 2:
        _integrate_with(problem, signed(2), segment, work)
    elif n_blocks == 3:
        _integrate_with(problem, signed(3), segment, work)
    elif n_blocks == 4:
        _integrate_with(problem, signed(4), segment, work)
    elif n_blocks == 6:
        _integrate_with(problem, signed(6), segment, work)
    elif n_blocks == 8:
        _integrate_with(problem, signed(8), segment, work)
    elif n_blocks == 10:
        _integrate_with(problem, signed(10), segment, work)
    else:
        _integrate_with(problem, n_blocks, segment, work)


@inlined
def _unfold_counts(blocks: np.ndarray, radix: int, nodes: np.ndarray, work: BinaryWork) -> None:
    """Add the gradient by the folded coefficients to `work.by_lane`, from `work.sums`, leaving those zero."""
    sums, curves = work.sums, work.curves
    for t in range(len(nodes)):
        for b in range(len(blocks) - 1):
            first, filled = blocks[b, 1], blocks[b + 1, 1] - blocks[b, 1]
            for j in range(blocks[b + 1, 0] - 1, blocks[b, 0] - 1, -1):
                filled = filled // 3 if radix == 3 else filled >> 1
                wrong = right = splat(0.0)
                for row in range(first, first + filled):
                    with_wrong, with_right = load(sums, (t, row)), load(sums, (t, row + filled))
                    wrong += with_wrong
                    right += with_right
                    merged = with_wrong + with_right
                    store(sums, (t, row + filled), 0.0)
                    if radix == 3:
                        merged += load(sums, (t, row + 2 * filled))
                        store(sums, (t, row + 2 * filled), 0.0)
                    store(sums, (t, row), merged)
                    keep_rolled()
                residual = wrong * load(curves, (t, 5 * j + 3)) + right * load(curves, (t, 5 * j + 4))
                add_to(work.by_lane, (j, 0), residual)
                for f in range(1, nodes.shape[1]):
                    add_to(work.by_lane, (j, f), residual * load(nodes, (t, f)))
                    keep_rolled()
            store(sums, (t, first), 0.0)


@helper
def weighted_logs(counts: np.ndarray, likelihoods: np.ndarray) -> float:
    """The sum of count * log(likelihood), or minus infinity on underflow."""
    whole = len(counts) // LANES
    summed = splat(0.0)
    for i in range(whole):
        values = load(likelihoods, i)
        summed += load(counts, i) * if_less(SMALLEST, values, log(values), -np.inf)
    loglik = total(summed)
    for p in range(whole * LANES, len(counts)):
        loglik += counts[p] * (np.log(likelihoods[p]) if likelihoods[p] > SMALLEST else -np.inf)
    return loglik


@helper
def binary_loglik(problem: BinaryProblem, values: np.ndarray, work: BinaryWork, gradient: np.ndarray) -> float:
    """The log-likelihood at (groups, D) `values`; `gradient`, of that shape, is filled in."""
    (k, width), segment = work.folded.shape, signed(0)
    for g in range(len(values)):
        fold(values[g], work.folded)
        clear(work.by_lane)
        while segment < len(problem.segments) and problem.segments[segment, 0] == g:
            own = problem.segments[segment, 3]
            nodes = problem.nodes if own < 0 else problem.own_nodes[own : own + 1]
            tabulate(problem, nodes, work)
            _integrate(problem, segment, work)
            _unfold_counts(problem.blocks, problem.radix, nodes, work)
            segment += 1
        for j in range(k):
            for f in range(width):
                work.by_folded[j * width + f] = total(load(work.by_lane, (j, f)))
                keep_rolled()
        pull_back(values[g], width - 1, work.by_folded, gradient[g])
    return weighted_logs(problem.counts, work.likelihoods)


@allocating
def binary_fitting_work(problem: BinaryProblem) -> BinaryWork:
    work = binary_work(problem)
    clear(work.sums)
    return work


@helper
def binary_in_range(problem: BinaryProblem, values: np.ndarray, work: BinaryWork) -> bool:
    for g in range(len(values)):
        fold(values[g], work.folded)
        for f in range(1, work.folded.shape[1]):
            for j in range(len(work.folded)):
                if abs(work.folded[j, f]) > problem.steepest:
                    return False
    return True
