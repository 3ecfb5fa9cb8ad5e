"""The information of ordered items on one factor, by a group's folded values.

With s the score of the complete data, and E the mean over a pattern's posterior, a pattern's observed information is

    E(information of the complete data) - E(s s') + E(s) E(s)'        (Louis, 1982).

s is a sum over items. So the sum of E(s s') over patterns needs only the people expected at each node in each
pair of cells. The last term is a cross-product, which the caller leaves to BLAS.

A cell's *entries* are the derivatives of its log chance that are not always zero: by the thresholds that bear on
it, and by its item's slope. A missing answer has none.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.likelihood import weighted_logs
from simmi.kernels.categorical.problem import FIRST_COORDINATE, WEIGHT
from simmi.kernels.jit import allocating, helper, kernel, signed, unsigned
from simmi.kernels.ordered.categories import CURVES_PER_CATEGORY, chance, threshold_information, threshold_score
from simmi.kernels.ordered.likelihood import NEGLIGIBLE_POSTERIOR, OrderedWork, fill_integrand, ordered_work, tabulate
from simmi.kernels.ordered.problem import (
    Items,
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
from simmi.kernels.vectors.simd import add_to, clear, keep_rolled, load, splat, store, total, unchanging, vectors

SLOPE = 0  # the `threshold` of the entry for a slope


class Entries(NamedTuple):
    """A cell's are `bounds[cell]` to `bounds[cell + 1]`: thresholds in order, and then the slope."""

    bounds: np.ndarray
    threshold: np.ndarray  # within the item, from 1; or SLOPE
    position: np.ndarray  # among the folded values


class _Posteriors(NamedTuple):
    """Of a run of patterns."""

    cells: np.ndarray  # (patterns, items)
    people: np.ndarray  # (tiles, patterns) vectors: each pattern's people, spread over the nodes
    present: np.ndarray  # (tiles, patterns): for each tile, a list of the patterns that have mass on it
    n_present: np.ndarray  # (tiles,): the lists' lengths


@allocating
def _entry_scores(items: Items, entries: Entries, nodes: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """(entries, tiles) vectors."""
    scores = vectors(len(entries.position), len(nodes))
    for item in range(count_items(items)):
        for answer in range(count_thresholds(items, item) + 1):
            cell = items.first_cells[item] + answer
            slope_entry = entries.bounds[cell + 1] - 1
            for tile in range(len(nodes)):
                first = first_curve(items, tile, item)
                by_predictor = splat(0.0)
                for entry in range(entries.bounds[cell], slope_entry):
                    score = threshold_score(curves, first, items.curve, answer, entries.threshold[entry])
                    store(scores, (entry, tile), score)
                    by_predictor -= score
                    keep_rolled()
                store(scores, (slope_entry, tile), by_predictor * load(nodes, (tile, FIRST_COORDINATE)))
    return scores


@helper
def _fill_posteriors(
    problem: OrderedProblem, answers: np.ndarray, first: int, work: OrderedWork, posteriors: _Posteriors
) -> None:
    first_cells = problem.items.first_cells
    for number in range(len(posteriors.cells)):
        pattern = first + number
        for item in range(answers.shape[1]):
            missing_cell = first_cells[item + 1] - 1
            cell = first_cells[item] + np.uint8(answers[pattern, item])  # a missing answer wraps to 255
            posteriors.cells[number, item] = min(cell, missing_cell)
            keep_rolled()
        likelihood = fill_integrand(problem, pattern, work)
        to_people = problem.counts[pattern] / likelihood
        for tile in range(len(problem.nodes)):
            on_tile = load(work.integrand, tile)
            store(posteriors.people, (tile, number), on_tile * to_people)
            posteriors.present[tile, posteriors.n_present[tile]] = number
            posteriors.n_present[tile] += total(on_tile) > NEGLIGIBLE_POSTERIOR * likelihood
            keep_rolled()


@helper
def _fill_mean_scores(
    entries: Entries, scores: np.ndarray, posteriors: _Posteriors, counts: np.ndarray, means: np.ndarray
) -> None:
    """Each pattern's sqrt(count) x E(s), in a (patterns, folded values) array of zeros."""
    n_tiles = scores.shape[1]
    for number in range(len(means)):
        of_pattern = means[number]
        scale = 1 / np.sqrt(counts[number])
        for item in range(posteriors.cells.shape[1]):
            cell = unsigned(posteriors.cells[number, item])
            for entry in range(unsigned(entries.bounds[cell]), unsigned(entries.bounds[cell + unsigned(1)])):
                by_lane = splat(0.0)
                for tile in range(n_tiles):
                    by_lane += load(posteriors.people, (tile, number)) * load(scores, (entry, tile))
                    keep_rolled()
                of_pattern[unsigned(entries.position[entry])] = scale * total(by_lane)
                keep_rolled()


@helper
def _count_pairs(posteriors: _Posteriors, item: int, first_cell: int, tile: int, pairs: np.ndarray) -> None:
    """Fill (the item's cells, all cells) `pairs` with the people in both, for this item and each up to it."""
    clear(pairs)
    cells = posteriors.cells
    for number in posteriors.present[tile, : posteriors.n_present[tile]]:
        people = load(posteriors.people, (tile, number))
        row = (unchanging(cells, number, item) - first_cell) * pairs.shape[1]
        for other in range(item + 1):
            add_to(pairs, row + unchanging(cells, number, other), people)
            keep_rolled()


@helper
def _subtract_pairs(
    entries: Entries, scores: np.ndarray, cell: int, tile: int, pairs: np.ndarray, met: np.ndarray, rows: np.ndarray
) -> None:
    """Take E(s s') from an item's `rows`, for the people in one of its cells.

    `pairs` has their counts in each cell of the earlier items, and `met` is scratch for those items' scores.
    """
    clear(met)
    for other in range(len(pairs)):
        people = load(pairs, other)
        for entry in range(unsigned(entries.bounds[other]), unsigned(entries.bounds[other + 1])):
            add_to(met, entries.position[entry], people * load(scores, (entry, tile)))
            keep_rolled()
    for entry in range(entries.bounds[cell], entries.bounds[cell + 1]):
        minus_score = 0.0 - load(scores, (entry, tile))
        row = entries.threshold[entry]
        for position in range(met.shape[1]):
            add_to(rows, (row, position), minus_score * load(met, position))
            keep_rolled()


@helper
def _add_own_cell(
    problem: OrderedProblem,
    entries: Entries,
    curves: np.ndarray,
    item: int,
    answer: int,
    tile: int,
    pairs: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Add half of the complete data's information less s s', within one item, to its `rows`."""
    items = problem.items
    first = first_curve(items, tile, item)
    cell = items.first_cells[item] + answer
    half_people = 0.5 * load(pairs, (answer, cell))
    by_slope = 0.0 - load(problem.nodes, (tile, FIRST_COORDINATE))  # a slope acts as this much of every threshold
    slope_entry = entries.bounds[cell + 1] - 1
    for entry in range(entries.bounds[cell], slope_entry):
        one = entries.threshold[entry]
        score = threshold_score(curves, first, items.curve, answer, one)
        with_all = splat(0.0)
        for other_entry in range(entries.bounds[cell], slope_entry):
            other = entries.threshold[other_entry]
            complete = threshold_information(curves, first, items.curve, answer, min(one, other), max(one, other))
            term = half_people * (complete - score * threshold_score(curves, first, items.curve, answer, other))
            add_to(rows, (one, entries.position[other_entry]), term)
            with_all += term
            keep_rolled()
        add_to(rows, (one, slope_at(items, item)), 2.0 * with_all * by_slope)
        add_to(rows, (SLOPE, slope_at(items, item)), with_all * by_slope * by_slope)


@allocating
def _add_expected_terms(
    problem: OrderedProblem,
    entries: Entries,
    curves: np.ndarray,
    scores: np.ndarray,
    posteriors: _Posteriors,
    information: np.ndarray,
) -> None:
    """Louis's first two terms. Each item's rows are added to the matrix and to its transpose."""
    items = problem.items
    met = vectors(signed(1), len(information))
    for item in range(count_items(items)):
        first_cell = items.first_cells[item]
        stop_cell = items.first_cells[item + 1]
        n_categories = count_thresholds(items, item) + 1
        pairs = vectors(stop_cell - first_cell, stop_cell)
        rows = vectors(n_categories, len(information))  # by an entry's `threshold`
        clear(rows)
        for tile in range(len(problem.nodes)):
            if posteriors.n_present[tile]:
                _count_pairs(posteriors, item, first_cell, tile, pairs)
                for answer in range(n_categories):
                    _subtract_pairs(entries, scores, first_cell + answer, tile, pairs[answer, :first_cell], met, rows)
                    _add_own_cell(problem, entries, curves, item, answer, tile, pairs, rows)
        for row in range(n_categories):
            own = slope_at(items, item) if row == SLOPE else items.first_thresholds[item] + row - 1
            for position in range(len(information)):
                term = total(load(rows, (row, position)))
                information[own, position] += term
                information[position, own] += term
                keep_rolled()


@kernel
def posterior_terms(
    problem: OrderedProblem,
    entries: Entries,
    answers: np.ndarray,
    first: int,
    stop: int,
    values: np.ndarray,
    beyond: np.ndarray,
    information: np.ndarray,
) -> tuple[float, np.ndarray, float]:
    """For patterns `first` to `stop` of a group with these `values`. Adds Louis's first two terms to `information`.

    Returns
    -------
    loglik : minus infinity if thresholds are out of order
    mean_scores : (patterns, folded values), each pattern's sqrt(count) x E(s)
    outside : the people expected past the grid's edge, given the (nodes,) `beyond` of the rule
    """
    n_patterns = stop - first
    n_tiles = len(problem.nodes)
    work = ordered_work(problem)
    mean_scores = np.zeros((n_patterns, len(work.folded)))
    if not fold(problem.items, values, work.folded):
        return -np.inf, mean_scores, 0.0
    tabulate(problem, work)
    posteriors = _Posteriors(
        np.empty((n_patterns, answers.shape[1]), np.uint16),
        vectors(n_tiles, n_patterns),
        np.empty((n_tiles, n_patterns), np.uint32),
        np.zeros(n_tiles, np.int64),
    )
    _fill_posteriors(problem, answers, first, work, posteriors)
    scores = _entry_scores(problem.items, entries, problem.nodes, work.curves)
    _fill_mean_scores(entries, scores, posteriors, problem.counts[first:stop], mean_scores)
    _add_expected_terms(problem, entries, work.curves, scores, posteriors, information)
    outside = splat(0.0)
    for tile in range(n_tiles):
        for number in range(n_patterns):
            outside += load(posteriors.people, (tile, number)) * load(beyond, tile)
            keep_rolled()
    return weighted_logs(problem.counts[first:stop], work.likelihoods[first:stop]), mean_scores, total(outside)


@kernel
def rough_information(
    items: Items, entries: Entries, values: np.ndarray, answered: np.ndarray, tile_of_nodes: np.ndarray
) -> np.ndarray:
    """(groups, folded values, folded values): a cheap guide for a first climb, from (groups, items) `answered`.

    At each node, it is the complete data's expected information less what estimating z there would use up.
    """
    n_folded = mean_at(items)
    information = np.zeros((len(values), n_folded, n_folded))
    folded = np.empty(n_folded)
    curves = vectors(signed(1), CURVES_PER_CATEGORY * items.first_cells[-1])
    with_trait = vectors(signed(1), n_folded)  # the information between each value and z
    for group in range(len(values)):
        fold(items, values[group], folded)
        fill_curves(items, folded, tile_of_nodes, curves)
        scores = _entry_scores(items, entries, tile_of_nodes, curves)
        n_people = 1.0
        for item in range(count_items(items)):
            n_people = max(n_people, answered[group, item])
        people = n_people * load(tile_of_nodes, WEIGHT)
        precision = splat(1.0)  # of z; this much is the prior's
        clear(with_trait)
        for item in range(count_items(items)):
            for answer in range(count_thresholds(items, item) + 1):
                share = chance(curves, first_curve(items, 0, item), answer) * (answered[group, item] / n_people)
                cell = items.first_cells[item] + answer
                by_trait = splat(0.0)
                for entry in range(entries.bounds[cell], entries.bounds[cell + 1] - 1):
                    by_trait -= folded[slope_at(items, item)] * load(scores, entry)
                    keep_rolled()
                precision += share * by_trait * by_trait
                for entry in range(entries.bounds[cell], entries.bounds[cell + 1]):
                    weighted = share * load(scores, entry)
                    add_to(with_trait, entries.position[entry], weighted * by_trait)
                    for other in range(entries.bounds[cell], entries.bounds[cell + 1]):
                        term = total(people * weighted * load(scores, other))
                        information[group, entries.position[entry], entries.position[other]] += term
                        keep_rolled()
        for row in range(n_folded):
            used_up = people * load(with_trait, row) / precision
            for column in range(n_folded):
                information[group, row, column] -= total(used_up * load(with_trait, column))
                keep_rolled()
    return information


@kernel
def by_values(
    items: Items, values: np.ndarray, gradient: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's gradient and information by its values, from those by its folded values."""
    n_groups, n_values = values.shape
    n_folded = mean_at(items)
    new_gradient = np.empty((n_groups, n_values))
    new_information = np.empty((n_groups, n_values, n_values))
    half_done = np.empty((n_values, n_folded))
    row = np.empty(n_values)
    for group in range(n_groups):
        pull_back(items, values[group], gradient[group], new_gradient[group])
        matrix = new_information[group]
        for column in range(n_folded):
            pull_back(items, values[group], information[group, column], row)
            for position in range(n_values):
                half_done[position, column] = row[position]
        for position in range(n_values):
            pull_back(items, values[group], half_done[position], matrix[position])

        # Folding multiplies each loading by the mean and by the SD, which bends the likelihood too.
        for item in range(count_items(items)):
            loading_at = slope_at(items, item)
            for position in range(items.first_thresholds[item], items.first_thresholds[item + 1]):
                matrix[loading_at, mean_at(items)] += gradient[group, position]
                keep_rolled()
            matrix[loading_at, sd_at(items)] -= gradient[group, loading_at]
            matrix[mean_at(items), loading_at] = matrix[loading_at, mean_at(items)]
            matrix[sd_at(items), loading_at] = matrix[loading_at, sd_at(items)]
    return new_gradient, new_information
