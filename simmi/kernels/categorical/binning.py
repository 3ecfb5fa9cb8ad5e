"""With one factor, patterns whose posteriors are alike share a single tile of nodes.

A bin's tile is the eight-point Gauss rule of one typical member's posterior. Another member's integrand
is that posterior times a slowly varying ratio, which the rule integrates almost exactly. That holds only
near the values at which the bins were made, so `sentinels` measure the error elsewhere.
"""

import numpy as np

from simmi.kernels.categorical.folding import fold
from simmi.kernels.categorical.likelihood import (
    BinaryProblem,
    binary_work,
    fill_curves,
    fill_table,
    integrand,
    tabulate,
)
from simmi.kernels.categorical.patterns import order_by, reordered
from simmi.kernels.categorical.sentinels import MOST_ERROR, answer_curves, bin_error, nudged
from simmi.kernels.jit import helper, kernel, signed, unsigned
from simmi.kernels.vectors.simd import LANES, if_less, keep_rolled, load, splat, store, total, vectors

_BUCKETS = 256  # for sorting posterior means
_MOST_BINS = 48  # for each group
_STRETCH = 1.2  # the last bin may be this much wider, to save another
_RANKS = np.arange(LANES) + 0.5


@helper
def _gauss_rule(grid: np.ndarray, measure: np.ndarray, recurrence: np.ndarray, rule: np.ndarray) -> None:
    """`rule[0]` becomes the Gauss rule of the masses `measure[0]` on the nodes of `grid`.

    Stieltjes's procedure gives the orthogonal polynomials, with `measure[1:]` as scratch. Each lane
    then bisects for one root by Sturm's count, and polishes it by Newton's method.
    """
    for t in range(len(grid)):
        store(measure, (1, t), 0.0)
        store(measure, (2, t), 1.0)
    earlier_norm = 1.0
    for n in range(LANES):
        norms = moments = splat(0.0)
        for t in range(len(grid)):
            mass = load(measure, (0, t)) * load(measure, (2, t)) * load(measure, (2, t))
            norms, moments = norms + mass, moments + mass * load(grid, (t, 1))
        norm = total(norms)
        recurrence[0, n], recurrence[1, n], earlier_norm = total(moments) / norm, norm / earlier_norm, norm
        for t in range(len(grid)):
            current = load(measure, (2, t))
            following = (load(grid, (t, 1)) - recurrence[0, n]) * current - recurrence[1, n] * load(measure, (1, t))
            store(measure, (1, t), current)
            store(measure, (2, t), following)
    reach = 6 * np.sqrt(recurrence[1, 1])
    root = splat(recurrence[0, 0] + reach / 7)  # not the mean, where the first polynomial has no sign
    for step in range(12):
        before, value, slope_before, slope, below = splat(0.0), splat(1.0), splat(0.0), splat(0.0), splat(0.0)
        for n in range(LANES):
            gap, weight = root - recurrence[0, n], recurrence[1, n]
            slope_before, slope = slope, value + gap * slope - weight * slope_before
            before, value = value, gap * value - weight * before
            below += if_less(0.0, before * value, 1.0, 0.0)
        if step < 8:
            root += if_less(below, load(_RANKS, 0), reach, -reach)
            reach /= 2
        else:
            root -= value / slope
    store(rule, (0, 0), earlier_norm / (before * slope))
    store(rule, (0, 1), root)


@helper
def _typical(members: np.ndarray, means: np.ndarray, variances: np.ndarray, middle: float, variance: float) -> int:
    typical, nearest = 0, np.inf
    for p in members:
        distance = (means[p] - middle) ** 2 * variance + 4 * (variances[p] - variance) ** 2
        if distance < nearest:
            typical, nearest = signed(p), distance
    return typical


@helper
def _set_row(row: np.ndarray, group: int, first: int, stop: int, tile: int) -> None:
    row[0], row[1], row[2], row[3] = group, first, stop, tile


@kernel
def binned(
    problem: BinaryProblem, answers: np.ndarray, values: np.ndarray, beyond: np.ndarray, width: float, allowed: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """The rows, counts, origins, segments, own nodes and sentinels for bins `width` posterior SDs wide,
    and the posterior count `beyond` the grid. A pattern whose count times its error is over `allowed`
    keeps the grid, as does a bin that a nudge would spoil, unless `allowed` is infinite.
    A row of sentinels is their three origins and the number of people in the bin."""
    work, grid, rows = binary_work(problem), problem.nodes, problem.rows
    (patterns, n_blocks), grid_table, likelihoods = rows.shape, work.sums, work.likelihoods
    means, variances = np.empty(patterns), np.empty(patterns)
    order, misfits, keys = (np.empty(patterns, np.uint32), np.empty(patterns, np.uint32), np.empty(patterns, np.uint32))
    most, only = len(values) * (_MOST_BINS + 1), signed(0)
    segments, sentinels, own = (np.empty((most, 4), np.int64), np.empty((most, 4), np.int64), vectors(most, signed(2)))
    measure, recurrence = vectors(signed(3), len(grid)), np.empty((2, LANES))
    moved, moved_folded = nudged(values), np.empty(work.folded.shape)
    moved_curves, careful = vectors(len(grid) + 1, 3 * len(moved_folded)), allowed < np.inf
    made, placed, outside, to_bucket = 0, 0, splat(0.0), (_BUCKETS / 2 - 1) / -grid[0, 1, 0]
    for g in range(len(values)):
        first, stop = problem.segments[g, 1], problem.segments[g, 2]
        fold(values[g], work.folded)
        fill_curves(work.folded, grid, problem.probit, work.curves)
        fill_table(problem.blocks, problem.radix, grid, work.curves, grid_table)
        if careful:
            fold(moved[g], moved_folded)
            answer_curves(moved_folded, grid, problem.probit, moved_curves)
        for p in range(unsigned(first), unsigned(stop)):
            mass = moment = square = edge = splat(0.0)
            for t in range(len(grid)):
                product, z = integrand(rows, n_blocks, grid_table, p, t), load(grid, (t, 1))
                mass, moment, square = mass + product, moment + product * z, square + product * z * z
                edge += product * load(beyond, t)
                keep_rolled()
            likelihoods[p] = total(mass)
            scale = 1 / likelihoods[p] if likelihoods[p] > 1e-300 else 0.0
            means[p], outside = total(moment) * scale, outside + edge * (problem.counts[p] * scale)
            variances[p], keys[p] = total(square) * scale - means[p] ** 2, means[p] * to_bucket + _BUCKETS / 2
        by_mean, start, bins, n_misfits = order_by(keys[first:stop], signed(_BUCKETS)), 0, 0, 0
        for i in range(len(by_mean)):
            by_mean[i] += first
        while start < len(by_mean):
            # A bin ends only between buckets, so the order of people in the data does not matter.
            end, lowest, summed, bins = start + 1, keys[by_mean[start]], variances[by_mean[start]], bins + 1
            left = (keys[by_mean[-1]] - lowest) / to_bucket
            while end < len(by_mean) and (
                left**2 * (end - start) < (_STRETCH * width) ** 2 * summed
                or keys[by_mean[end]] == keys[by_mean[end - 1]]
                or ((keys[by_mean[end]] - lowest) / to_bucket) ** 2 * (end - start) < width**2 * summed
                or bins == _MOST_BINS
            ):
                summed += variances[by_mean[end]]
                end += 1
            middle = ((lowest + keys[by_mean[end - 1]] + 1) / 2 - _BUCKETS / 2) / to_bucket
            members, start, tile = by_mean[start:end], end, own[made : made + 1]
            typical = unsigned(_typical(members, means, variances, middle, summed / len(members)))
            for t in range(len(grid)):
                store(measure, (0, t), integrand(rows, n_blocks, grid_table, typical, t) * (1 / likelihoods[typical]))
            _gauss_rule(grid, measure, recurrence, tile)
            # Those weights include the typical pattern's probabilities; take them out again.
            weights = load(tile, 0) * likelihoods[typical]
            store(tile, 0, 1.0)
            tabulate(problem, tile, work)
            weights /= integrand(rows, n_blocks, work.table, typical, only)
            store(tile, 0, weights)
            opened, people, worst_below, worst_above = placed, 0.0, 0.0, 0.0
            sentinels[made, 0] = sentinels[made, 1] = sentinels[made, 2] = typical
            for p in members:
                likelihood = total(weights * integrand(rows, n_blocks, work.table, unsigned(p), only))
                error = problem.counts[p] * abs(likelihood / likelihoods[p] - 1)
                if error < allowed:
                    order[placed], placed, people = p, placed + 1, people + problem.counts[p]
                    if means[p] < means[typical] and error > worst_below:
                        sentinels[made, 1], worst_below = p, error
                    elif means[p] > means[typical] and error > worst_above:
                        sentinels[made, 2], worst_above = p, error
                else:
                    misfits[n_misfits], n_misfits = p, n_misfits + 1
            sentinels[made, 3] = people
            if careful and not (
                bin_error(answers, sentinels[made], moved_folded, problem.probit, grid, tile, moved_curves)
                < MOST_ERROR / 5
            ):
                for i in range(opened, placed):
                    misfits[n_misfits], n_misfits = order[i], n_misfits + 1
                placed = opened
            if placed > opened:
                _set_row(segments[made], g, opened, placed, made)
                made += 1
        if n_misfits:
            _set_row(segments[made], g, placed, placed + n_misfits, signed(-1))
            for i in range(n_misfits):
                order[placed + i] = misfits[i]
            made, placed = made + 1, placed + n_misfits
    new_rows, counts = reordered(rows, problem.counts, order)
    return new_rows, counts, order, segments[:made], own, sentinels, total(outside)
