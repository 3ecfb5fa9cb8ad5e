"""With one factor, patterns whose posteriors are alike share a single tile of nodes.

A bin's tile is the eight-point Gauss rule of one typical member's posterior. Another member's integrand
is that posterior times a slowly varying ratio, which the rule integrates almost exactly. That holds only
near the values at which the bins were made, so `sentinels` measure the error elsewhere.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.folding import fold
from simmi.kernels.categorical.gauss_rule import MASSES, MEASURE_ROWS, RECURRENCE_SHAPE, find_recurrence, find_rule
from simmi.kernels.categorical.patterns import order_by, reordered
from simmi.kernels.categorical.problem import FIRST_COORDINATE, WEIGHT, BinaryProblem, binary_work
from simmi.kernels.categorical.sentinels import (
    ANSWERS_PER_ITEM,
    MOST_ERROR,
    N_PEOPLE,
    SENTINEL_COLUMNS,
    TYPICAL,
    WORST_ABOVE,
    WORST_BELOW,
    answer_curves,
    bin_error,
    nudged,
)
from simmi.kernels.categorical.tables import fill_curves, fill_table, integrand, tabulate
from simmi.kernels.coding import FIRST_PATTERN, GROUP, OWN_TILE, SEGMENT_COLUMNS, SHARED_NODES, STOP_PATTERN
from simmi.kernels.jit import helper, kernel, signed, unsigned
from simmi.kernels.vectors.simd import keep_rolled, load, splat, store, total, vectors

_BUCKETS = 256  # the grid's range is cut into these, to sort posterior means by counting
_MOST_BINS = 48  # for each group
_STRETCH = 1.2  # the last bin may be this much wider, to save another
_VARIANCE_WEIGHT = 4  # in choosing a typical member, a wrong variance matters more than a wrong mean
_MOST_ERROR_OF_A_BIN = MOST_ERROR / 5  # a few bins make most of the error
_LEAST_DIVISOR = 1e-300  # a likelihood under this has no usable reciprocal


class _Posteriors(NamedTuple):
    """On the grid, with an entry for each pattern."""

    likelihoods: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    buckets: np.ndarray  # of the means
    buckets_per_unit: float


@helper
def _describe_posteriors(
    rows: np.ndarray,
    counts: np.ndarray,
    segment: np.ndarray,
    grid: np.ndarray,
    table: np.ndarray,
    beyond: np.ndarray,
    posteriors: _Posteriors,
) -> float:
    """Fill `posteriors` for a segment's patterns. Returns their posterior count past the grid's edge."""
    outside = splat(0.0)
    for pattern in range(unsigned(segment[FIRST_PATTERN]), unsigned(segment[STOP_PATTERN])):
        mass = first_moment = second_moment = past_edge = splat(0.0)
        for tile in range(len(grid)):
            on_tile = integrand(rows, rows.shape[1], table, pattern, tile)
            trait = load(grid, (tile, FIRST_COORDINATE))
            mass += on_tile
            first_moment += on_tile * trait
            second_moment += on_tile * trait * trait
            past_edge += on_tile * load(beyond, tile)
            keep_rolled()
        likelihood = total(mass)
        scale = 1 / likelihood if likelihood > _LEAST_DIVISOR else 0.0
        mean = total(first_moment) * scale
        posteriors.likelihoods[pattern] = likelihood
        posteriors.means[pattern] = mean
        posteriors.variances[pattern] = total(second_moment) * scale - mean**2
        posteriors.buckets[pattern] = mean * posteriors.buckets_per_unit + _BUCKETS / 2
        outside += past_edge * (counts[pattern] * scale)
    return total(outside)


@helper
def _choose_bin(waiting: np.ndarray, posteriors: _Posteriors, width: float, must_take_all: bool) -> tuple[int, int]:
    """How many of the `waiting` patterns, sorted by mean, make the next bin; and its typical member.

    Their means span `width` times their root mean variance. A bin ends only between buckets, so the
    order of people in the data does not matter.
    """
    buckets = posteriors.buckets
    lowest = buckets[waiting[0]]
    whole_span = (buckets[waiting[-1]] - lowest) / posteriors.buckets_per_unit
    summed_variance = posteriors.variances[waiting[0]]
    size = 1
    while size < len(waiting):
        bucket = buckets[waiting[size]]
        if bucket != buckets[waiting[size - 1]] and not must_take_all:
            span = (bucket - lowest) / posteriors.buckets_per_unit
            next_fits = span**2 * size < width**2 * summed_variance
            all_nearly_fit = whole_span**2 * size < (_STRETCH * width) ** 2 * summed_variance
            if not (next_fits or all_nearly_fit):
                break
        summed_variance += posteriors.variances[waiting[size]]
        size += 1

    middle_bucket = (lowest + buckets[waiting[size - 1]] + 1) / 2
    middle = (middle_bucket - _BUCKETS / 2) / posteriors.buckets_per_unit
    variance = summed_variance / size
    typical = signed(waiting[0])
    nearest = np.inf
    for pattern in waiting[:size]:
        off_in_mean = (posteriors.means[pattern] - middle) ** 2 * variance
        off_in_variance = _VARIANCE_WEIGHT * (posteriors.variances[pattern] - variance) ** 2
        if off_in_mean + off_in_variance < nearest:
            nearest = off_in_mean + off_in_variance
            typical = signed(pattern)
    return size, typical


@helper
def _admit_members(
    rows: np.ndarray,
    counts: np.ndarray,
    members: np.ndarray,
    posteriors: _Posteriors,
    own_nodes: np.ndarray,
    unweighted_table: np.ndarray,
    allowed: float,
    sentinels: np.ndarray,
    admitted: np.ndarray,
    misfits: np.ndarray,
) -> int:
    """List in `admitted` the members that the bin's tile integrates well enough, and the rest in `misfits`.

    Completes the bin's row of `sentinels`, which comes with its typical member. Returns the number admitted.
    """
    weights = load(own_nodes, (0, WEIGHT))
    typical_mean = posteriors.means[sentinels[TYPICAL]]
    sentinels[WORST_BELOW] = sentinels[WORST_ABOVE] = sentinels[TYPICAL]
    n_admitted = n_misfits = 0
    people = worst_below = worst_above = 0.0
    for pattern in members:
        likelihood = total(weights * integrand(rows, rows.shape[1], unweighted_table, unsigned(pattern), signed(0)))
        error = counts[pattern] * abs(likelihood / posteriors.likelihoods[pattern] - 1)
        if error < allowed:
            admitted[n_admitted] = pattern
            n_admitted += 1
            people += counts[pattern]
            if posteriors.means[pattern] < typical_mean and error > worst_below:
                sentinels[WORST_BELOW] = pattern
                worst_below = error
            elif posteriors.means[pattern] > typical_mean and error > worst_above:
                sentinels[WORST_ABOVE] = pattern
                worst_above = error
        else:
            misfits[n_misfits] = pattern
            n_misfits += 1
    sentinels[N_PEOPLE] = people
    return n_admitted


@helper
def _set_segment(segment: np.ndarray, group: int, first: int, stop: int, own_tile: int) -> None:
    segment[GROUP] = group
    segment[FIRST_PATTERN] = first
    segment[STOP_PATTERN] = stop
    segment[OWN_TILE] = own_tile


@kernel
def binned(
    problem: BinaryProblem, answers: np.ndarray, values: np.ndarray, beyond: np.ndarray, width: float, allowed: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """Sort each group's patterns into bins, with a segment for each bin and one for the misfits.

    Parameters
    ----------
    problem : on a one-factor grid, with the patterns as `collapse` made them
    answers : (patterns, items)
    values : a row for each group
    beyond : (nodes,), the posterior mass past the grid's edge for each unit of mass on a node
    width : of a bin, in posterior SDs
    allowed : a pattern whose count times its relative error is over this is a misfit, and keeps the
        grid. So does a whole bin that a nudge would spoil, unless `allowed` is infinite.

    Returns
    -------
    rows, counts, origins, segments, own_nodes, sentinels : those fields of the binned problem
    outside : the posterior count past the grid's edge
    """
    work = binary_work(problem)
    grid = problem.nodes
    rows = problem.rows
    probit = problem.probit
    guessing = problem.guessing
    n_patterns, n_blocks = rows.shape
    n_items = len(work.folded)
    grid_table = work.posterior_counts  # spare here, and `work.table` is needed for each bin's tile
    radius = -grid[0, FIRST_COORDINATE, 0]
    posteriors = _Posteriors(
        likelihoods=work.likelihoods,
        means=np.empty(n_patterns),
        variances=np.empty(n_patterns),
        buckets=np.empty(n_patterns, np.uint32),
        buckets_per_unit=(_BUCKETS / 2 - 1) / radius,
    )
    measure = vectors(signed(MEASURE_ROWS), len(grid))
    recurrence = np.empty(RECURRENCE_SHAPE)
    tries_nudge = allowed < np.inf
    nudged_values = nudged(values, n_items)
    nudged_folded = np.empty(work.folded.shape)
    nudged_curves = vectors(len(grid) + 1, ANSWERS_PER_ITEM * n_items)

    most_segments = len(values) * (_MOST_BINS + 1)
    segments = np.empty((most_segments, SEGMENT_COLUMNS), np.int64)
    sentinels = np.empty((most_segments, SENTINEL_COLUMNS), np.int64)
    all_own_nodes = vectors(most_segments, grid.shape[1])
    order = np.empty(n_patterns, np.uint32)
    misfits = np.empty(n_patterns, np.uint32)
    n_segments = n_placed = signed(0)
    outside = 0.0

    for group in range(len(values)):
        # Sort the group's patterns by their posterior means on the grid.
        fold(values[group], work.folded)
        fill_curves(work.folded, grid, probit, guessing, work.curves)
        fill_table(problem.blocks, problem.radix, grid, work.curves, grid_table)
        whole_group = problem.segments[group]
        outside += _describe_posteriors(rows, problem.counts, whole_group, grid, grid_table, beyond, posteriors)
        first = whole_group[FIRST_PATTERN]
        waiting = order_by(posteriors.buckets[first : whole_group[STOP_PATTERN]], signed(_BUCKETS))
        for i in range(len(waiting)):
            waiting[i] += first
        if tries_nudge:
            fold(nudged_values[group], nudged_folded)
            answer_curves(nudged_folded, grid, probit, guessing, nudged_curves)

        n_bins = n_misfits = 0
        while len(waiting):
            n_bins += 1
            size, typical = _choose_bin(waiting, posteriors, width, n_bins == _MOST_BINS)
            members = waiting[:size]
            waiting = waiting[size:]

            # The bin's tile is the Gauss rule of the typical member's posterior.
            own_nodes = all_own_nodes[n_segments : n_segments + 1]
            likelihood = posteriors.likelihoods[typical]
            for tile in range(len(grid)):
                on_tile = integrand(rows, n_blocks, grid_table, unsigned(typical), tile)
                store(measure, (MASSES, tile), on_tile * (1 / likelihood))
            find_rule(recurrence, find_recurrence(grid, measure, recurrence), own_nodes)

            # Its weights include that member's probabilities; take them out again.
            weights = load(own_nodes, (0, WEIGHT)) * likelihood
            store(own_nodes, (0, WEIGHT), 1.0)
            tabulate(problem, own_nodes, work)
            weights /= integrand(rows, n_blocks, work.table, unsigned(typical), signed(0))
            store(own_nodes, (0, WEIGHT), weights)

            # Keep the members that it serves, unless a nudge would spoil it.
            watched = sentinels[n_segments]
            watched[TYPICAL] = typical
            admitted = order[n_placed:]
            rejected = misfits[n_misfits:]
            n_admitted = _admit_members(
                rows, problem.counts, members, posteriors, own_nodes, work.table, allowed, watched, admitted, rejected
            )
            n_misfits += size - n_admitted
            error = 0.0
            if tries_nudge:
                error = bin_error(answers, watched, nudged_folded, probit, guessing, grid, own_nodes, nudged_curves)
            if not error < _MOST_ERROR_OF_A_BIN:
                for i in range(n_admitted):
                    misfits[n_misfits + i] = admitted[i]
                n_misfits += n_admitted
            elif n_admitted:
                _set_segment(segments[n_segments], group, n_placed, n_placed + n_admitted, n_segments)
                n_segments += 1
                n_placed += n_admitted

        if n_misfits:
            for i in range(n_misfits):
                order[n_placed + i] = misfits[i]
            _set_segment(segments[n_segments], group, n_placed, n_placed + n_misfits, signed(SHARED_NODES))
            n_segments += 1
            n_placed += n_misfits

    new_rows, new_counts = reordered(rows, problem.counts, order)
    return new_rows, new_counts, order, segments[:n_segments], all_own_nodes, sentinels, outside
