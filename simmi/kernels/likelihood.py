"""The marginal likelihood of binary items and its gradient, by quadrature.

Nodes come in tiles of eight, one vector. For each tile, the probability of every combination of
answers to a block of items is tabulated, so a pattern's integrand is a product of a few table
rows: no exp or log for each pattern and node. The posterior is added up in the same rows, and
unfolding those sums gives each item's expected counts, hence the gradient.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.curves import item_curve, log
from simmi.kernels.folding import fold, pull_back
from simmi.kernels.jit import allocating, helper, inlined
from simmi.kernels.simd import LANES, Vector, add_to, load, splat, store, total, vectors

SMALLEST = 1e-290  # a pattern less likely than this has underflowed


class BinaryProblem(NamedTuple):
    rows: np.ndarray  # (patterns, blocks); this and the next four as in `patterns.collapse`
    counts: np.ndarray
    bounds: np.ndarray
    blocks: np.ndarray
    radix: int
    probit: bool
    nodes: np.ndarray  # (tiles, 1 + factors) vectors: the weights, then the coordinates
    step: float  # between nodes
    steepest: float  # the slope at which a fit should stop for finer nodes
    spans: np.ndarray  # (patterns, 2): where each pattern's tiles are in `tiles`; empty for all tiles
    tiles: np.ndarray


class BinaryWork(NamedTuple):
    folded: np.ndarray
    by_folded: np.ndarray
    curves: np.ndarray  # (tiles, 5 * items) vectors: P(0), P(1), and the residuals of 0, 1 and missing
    table: np.ndarray  # (tiles, rows) vectors
    sums: np.ndarray  # the same shape: posterior counts
    integrand: np.ndarray
    likelihoods: np.ndarray


@allocating
def binary_work(problem: BinaryProblem) -> BinaryWork:
    tiles, width = problem.nodes.shape[:2]
    k, n_rows = problem.blocks[-1, 0], problem.blocks[-1, 1]
    return BinaryWork(
        np.empty((k, width)),
        np.empty(k * width),
        vectors(tiles, 5 * k),
        vectors(tiles, n_rows),
        vectors(tiles, n_rows),
        vectors(np.int64(1), tiles),
        np.ones(len(problem.counts)),
    )


@inlined
def predictor(folded: np.ndarray, nodes: np.ndarray, tile: int, item: int) -> Vector:
    eta = folded[item, 0] + folded[item, 1] * load(nodes, (tile, 1))
    for f in range(2, folded.shape[1]):
        eta += folded[item, f] * load(nodes, (tile, f))
    return eta


@helper
def tabulate(problem: BinaryProblem, values: np.ndarray, work: BinaryWork) -> None:
    """Fill `work.curves` and `work.table` for one group. The first block carries the node weights."""
    blocks, curves, table = problem.blocks, work.curves, work.table
    fold(values, work.folded)
    for t in range(len(table)):
        for j in range(len(work.folded)):
            wrong, right, by_wrong, by_right = item_curve(
                predictor(work.folded, problem.nodes, t, j), problem.probit
            )
            store(curves, (t, 5 * j), wrong)
            store(curves, (t, 5 * j + 1), right)
            store(curves, (t, 5 * j + 2), by_wrong)
            store(curves, (t, 5 * j + 3), by_right)
            store(curves, (t, 5 * j + 4), 0.0)
    for t in range(len(table)):
        for b in range(len(blocks) - 1):
            first, filled = blocks[b, 1], 1
            store(table, (t, first), load(problem.nodes, (t, 0)) if b == 0 else splat(1.0))
            for j in range(blocks[b, 0], blocks[b + 1, 0]):
                wrong, right = load(curves, (t, 5 * j)), load(curves, (t, 5 * j + 1))
                for row in range(first, first + filled):
                    earlier = load(table, (t, row))
                    store(table, (t, row), earlier * wrong)
                    store(table, (t, row + filled), earlier * right)
                    if problem.radix == 3:
                        store(table, (t, row + 2 * filled), earlier)
                filled *= problem.radix


@inlined
def integrand(rows: np.ndarray, n_blocks: int, table: np.ndarray, pattern: int, tile: int) -> Vector:
    product = load(table, (tile, rows[pattern, 0]))
    for b in range(1, n_blocks):
        product *= load(table, (tile, rows[pattern, b]))
    return product


@inlined
def _integrate(problem: BinaryProblem, n_blocks: int, group: int, work: BinaryWork) -> None:
    """Each pattern's likelihood, and the posterior counts of each table row."""
    rows, table, sums, tiles = problem.rows, work.table, work.sums, problem.tiles
    pruned = len(problem.spans) > 0
    first = np.int64(problem.bounds[group])
    for p in range(first, problem.bounds[group + 1]):
        start = np.int64(problem.spans[p, 0]) if pruned else 0
        length = np.int64(problem.spans[p, 1]) if pruned else len(table)
        summed = splat(0.0)
        for i in range(length):
            product = integrand(rows, n_blocks, table, p, tiles[np.uint64(start + i)])
            store(work.integrand, (0, i), product)
            summed += product
        likelihood = total(summed)
        work.likelihoods[np.uint64(p - first)] = likelihood
        weight = problem.counts[p] / likelihood
        for i in range(length):
            posterior = load(work.integrand, (0, i)) * weight
            t = tiles[np.uint64(start + i)]
            for b in range(n_blocks):
                add_to(sums, (t, rows[p, b]), posterior)


@helper
def _unfold_counts(problem: BinaryProblem, work: BinaryWork) -> None:
    """The gradient by the folded coefficients, from `work.sums`, which it uses up."""
    blocks, sums, curves, width = problem.blocks, work.sums, work.curves, work.folded.shape[1]
    for t in range(len(sums)):
        for b in range(len(blocks) - 1):
            first, filled = blocks[b, 1], blocks[b + 1, 1] - blocks[b, 1]
            for j in range(blocks[b + 1, 0] - 1, blocks[b, 0] - 1, -1):
                filled = filled // 3 if problem.radix == 3 else filled >> 1
                wrong = right = splat(0.0)
                for row in range(first, first + filled):
                    with_wrong, with_right = load(sums, (t, row)), load(sums, (t, row + filled))
                    wrong += with_wrong
                    right += with_right
                    merged = with_wrong + with_right
                    if problem.radix == 3:
                        merged += load(sums, (t, row + 2 * filled))
                    store(sums, (t, row), merged)
                residual = wrong * load(curves, (t, 5 * j + 2)) + right * load(curves, (t, 5 * j + 3))
                store(curves, (t, 5 * j), residual)
    for j in range(len(work.folded)):
        for f in range(width):
            summed = splat(0.0)
            for t in range(len(sums)):
                residual = load(curves, (t, 5 * j))
                summed += residual * load(problem.nodes, (t, f)) if f else residual
            work.by_folded[j * width + f] = total(summed)


@helper
def _weighted_logs(counts: np.ndarray, likelihoods: np.ndarray) -> float:
    """The sum of count * log(likelihood), or minus infinity on underflow."""
    whole = len(counts) // LANES
    summed = splat(0.0)
    for i in range(whole):
        summed += load(counts, i) * log(load(likelihoods, i))
    loglik = total(summed)
    for p in range(whole * LANES, len(counts)):
        loglik += counts[p] * np.log(likelihoods[p])
    underflows = 0
    for p in range(len(counts)):
        underflows += not likelihoods[p] > SMALLEST
    return -np.inf if underflows else loglik


@helper
def binary_loglik(problem: BinaryProblem, values: np.ndarray, work: BinaryWork, gradient: np.ndarray) -> float:
    """The log-likelihood at (groups, D) `values`; `gradient`, of that shape, is filled in."""
    loglik = 0.0
    n_blocks = problem.rows.shape[1]
    for g in range(len(values)):
        tabulate(problem, values[g], work)
        for t in range(len(work.sums)):
            for row in range(work.sums.shape[1]):
                store(work.sums, (t, row), 0.0)
        # With a constant number of blocks the loops over them unroll.
        if n_blocks == 2:
            _integrate(problem, np.int64(2), g, work)
        elif n_blocks == 3:
            _integrate(problem, np.int64(3), g, work)
        elif n_blocks == 4:
            _integrate(problem, np.int64(4), g, work)
        else:
            _integrate(problem, n_blocks, g, work)
        loglik += _weighted_logs(problem.counts[problem.bounds[g] : problem.bounds[g + 1]], work.likelihoods)
        _unfold_counts(problem, work)
        pull_back(values[g], work.folded.shape[1] - 1, work.by_folded, gradient[g])
    return loglik


@helper
def binary_in_range(problem: BinaryProblem, values: np.ndarray, work: BinaryWork) -> bool:
    for g in range(len(values)):
        fold(values[g], work.folded)
        for f in range(1, work.folded.shape[1]):
            for j in range(len(work.folded)):
                if abs(work.folded[j, f]) > problem.steepest:
                    return False
    return True
