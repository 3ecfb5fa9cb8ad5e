"""The information matrix of binary items, for each group by its own values.

For a pattern with integrand f and posterior expectation E, the observed information is

    E(f'/f) E(f'/f)' - E(f''/f)        (Louis, 1982, JRSS B 44).

By the folded coefficients, f'/f is r x for each item, with r its answer's residual and x = (1, z) the
node's *design*. Between two items f''/f is r r' x x'. Within one it is r (F''/F') x x'.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.folding import (
    FIRST_SLOPE,
    INTERCEPT,
    fold,
    pull_back,
    pull_back_matrix,
    subtract_bending,
)
from simmi.kernels.categorical.likelihood import weighted_logs
from simmi.kernels.categorical.problem import (
    CURVES_PER_ITEM,
    FIRST_COORDINATE,
    P_RIGHT,
    P_WRONG,
    RESIDUAL_WRONG,
    BinaryProblem,
    BinaryWork,
    binary_work,
)
from simmi.kernels.categorical.tables import integrand, predictor, tabulate
from simmi.kernels.coding import GROUP, SHARED_NODES
from simmi.kernels.jit import formula, helper, kernel, signed, unsigned
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.matrices import add_outer, border
from simmi.kernels.vectors.simd import LANES, add_to, clear, keep_rolled, load, splat, sqrt, store, total, vectors

_CHUNK = 2048  # patterns whose scores are held at once
_NEGLIGIBLE = 2e-6  # the share of a posterior that may be passed over
_BATCH = 16  # rows of a cross-product that stay in the fastest cache
_PATCH_ROWS = 2  # a patch of a cross-product this large stays in registers
_PATCH_COLUMNS = 4
_LEAST_ITEM_INFORMATION = 0.005  # keeps the rough information positive for an item that is nearly certain


class _TileSums(NamedTuple):
    """Sums over patterns at one tile's nodes, weighted by count x posterior. All are arrays of vectors."""

    singles: np.ndarray  # (1, items): of residuals
    pairs: np.ndarray  # (items, items), padded: of their products, in the lower triangle
    batch: np.ndarray  # (_BATCH, items), padded: residuals x the weight's root, waiting to join `pairs`


@formula
def _rounded_up(count: int, unit: int) -> int:
    return (count + unit - 1) // unit * unit


@helper
def _add_cross_products(terms: np.ndarray, products: np.ndarray) -> None:
    """products[i, j] += sum over n of terms[n, i] terms[n, j], for j <= i, a patch at a time."""
    for i in range(0, terms.shape[1], _PATCH_ROWS):
        for j in range(0, i + 1, _PATCH_COLUMNS):
            upper_0 = upper_1 = upper_2 = upper_3 = splat(0.0)
            lower_0 = lower_1 = lower_2 = lower_3 = splat(0.0)
            for n in range(len(terms)):
                upper = load(terms, (n, i))
                lower = load(terms, (n, i + 1))
                column_0 = load(terms, (n, j))
                column_1 = load(terms, (n, j + 1))
                column_2 = load(terms, (n, j + 2))
                column_3 = load(terms, (n, j + 3))
                upper_0 += upper * column_0
                upper_1 += upper * column_1
                upper_2 += upper * column_2
                upper_3 += upper * column_3
                lower_0 += lower * column_0
                lower_1 += lower * column_1
                lower_2 += lower * column_2
                lower_3 += lower * column_3
                keep_rolled()
            add_to(products, (i, j), upper_0)
            add_to(products, (i, j + 1), upper_1)
            add_to(products, (i, j + 2), upper_2)
            add_to(products, (i, j + 3), upper_3)
            add_to(products, (i + 1, j), lower_0)
            add_to(products, (i + 1, j + 1), lower_1)
            add_to(products, (i + 1, j + 2), lower_2)
            add_to(products, (i + 1, j + 3), lower_3)


@helper
def _weigh_tiles(rows: np.ndarray, table: np.ndarray, masses: np.ndarray, likelihoods: np.ndarray) -> None:
    """Fill the (tiles, patterns) `masses` of these patterns' integrands, and their sums, the `likelihoods`."""
    for pattern in range(unsigned(len(rows))):
        likelihoods[pattern] = 0.0
        for tile in range(len(masses)):
            masses[tile, pattern] = total(integrand(rows, rows.shape[1], table, pattern, tile))
            likelihoods[pattern] += masses[tile, pattern]
            keep_rolled()


@helper
def _sum_over_patterns(
    rows: np.ndarray,
    counts: np.ndarray,
    origins: np.ndarray,
    likelihoods: np.ndarray,
    masses: np.ndarray,
    answers: np.ndarray,
    nodes: np.ndarray,
    tile: int,
    table: np.ndarray,
    curves: np.ndarray,
    beyond: np.ndarray,
    sums: _TileSums,
    scores: np.ndarray,
) -> float:
    """Fill one tile's `sums` for a chunk of patterns, and add its share to their `scores`, E(f'/f).

    Scores are scaled by the root of the count, for their cross-products, and a pattern has one lane.
    Returns the posterior count past the grid's edge, or 0 if `beyond` is empty.
    """
    n_items = answers.shape[1]
    n_coefficients = nodes.shape[1]
    clear(sums.pairs)
    clear(sums.singles)
    n_waiting = 0
    outside = 0.0
    for pattern in range(unsigned(len(rows))):
        if masses[tile, pattern] * len(nodes) <= _NEGLIGIBLE * likelihoods[pattern]:
            continue
        posterior = integrand(rows, rows.shape[1], table, pattern, tile) * (1 / likelihoods[pattern])
        if len(beyond):
            outside += counts[pattern] * total(posterior * load(beyond, tile))
        given = answers[origins[pattern]]
        score = scores[pattern // unsigned(LANES), :, pattern % unsigned(LANES)]
        root_posterior = sqrt(posterior)
        root_weight = root_posterior * np.sqrt(counts[pattern])

        # The intercept and the first slope share one pass over the items, since most tests have no more.
        design = root_posterior * load(nodes, (tile, FIRST_COORDINATE))
        for item in range(n_items):
            term = root_weight * load(curves, (tile, CURVES_PER_ITEM * item + RESIDUAL_WRONG + given[item]))
            store(sums.batch, (n_waiting, item), term)
            add_to(sums.singles, (0, item), term * root_weight)
            score[unsigned(item * n_coefficients + INTERCEPT)] += total(term * root_posterior)
            score[unsigned(item * n_coefficients + FIRST_SLOPE)] += total(term * design)
            keep_rolled()
        for axis in range(FIRST_COORDINATE + 1, n_coefficients):
            design = root_posterior * load(nodes, (tile, axis))
            for item in range(n_items):
                score[unsigned(item * n_coefficients + axis)] += total(load(sums.batch, (n_waiting, item)) * design)
                keep_rolled()

        n_waiting += 1
        if n_waiting == _BATCH:
            _add_cross_products(sums.batch[:n_waiting], sums.pairs)
            n_waiting = 0
    _add_cross_products(sums.batch[:n_waiting], sums.pairs)
    return outside


@helper
def _add_tile(
    work: BinaryWork,
    probit: bool,
    guessing: float,
    nodes: np.ndarray,
    tile: int,
    sums: _TileSums,
    information: np.ndarray,
) -> None:
    """Add one tile's share of the gradient to `work.by_lane`, and take its E(f''/f) from `information`."""
    n_items, n_coefficients = work.folded.shape
    for item in range(n_items):
        # The bend is F''/F': minus the predictor for the normal curve, and 1 - 2 F for the logistic.
        wrong = load(work.curves, (tile, CURVES_PER_ITEM * item + P_WRONG))
        if probit:
            bend = 0.0 - predictor(work.folded, nodes, tile, item)
        elif guessing > 0:
            bend = wrong * (2 / (1 - guessing)) - 1.0
        else:
            bend = wrong - load(work.curves, (tile, CURVES_PER_ITEM * item + P_RIGHT))
        residuals = load(sums.singles, (0, item))
        store(sums.pairs, (item, item), residuals * bend)
        for axis in range(n_coefficients):
            design = splat(1.0) if axis == INTERCEPT else load(nodes, (tile, axis))
            add_to(work.by_lane, (item, axis), residuals * design)
            row = item * n_coefficients + axis
            for other_axis in range(n_coefficients):
                both_designs = design if other_axis == INTERCEPT else design * load(nodes, (tile, other_axis))
                negated = 0.0 - both_designs
                for other_item in range(item + 1):
                    column = other_item * n_coefficients + other_axis
                    add_to(information, (row, column), load(sums.pairs, (item, other_item)) * negated)
                    keep_rolled()


@kernel
def observed_information(
    problem: BinaryProblem, answers: np.ndarray, values: np.ndarray, beyond: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, float]:
    """The log-likelihood and its first two derivatives.

    Parameters
    ----------
    problem : binned or not; pruning is ignored
    answers : (patterns, items), to which the problem's origins point
    values : (groups, values)
    beyond : (nodes,), the posterior mass past the grid's edge for each unit of mass on a node

    Returns
    -------
    loglik
    gradient : (groups, values)
    information : (groups, values, values), minus the Hessian
    outside : the posterior count past the edge, of the patterns on the shared nodes
    """
    work = binary_work(problem)
    n_groups, n_values = values.shape
    n_items, n_coefficients = work.folded.shape
    n_factors = n_coefficients - 1
    n_folded = n_items * n_coefficients
    padded_items = _rounded_up(n_items, _PATCH_COLUMNS)
    padded_folded = _rounded_up(n_folded, _PATCH_COLUMNS)
    chunk_size = min(_CHUNK, _rounded_up(len(answers), LANES))
    sums = _TileSums(
        singles=vectors(signed(1), n_items),
        pairs=vectors(padded_items, padded_items),
        batch=vectors(signed(_BATCH), padded_items),
    )
    clear(sums.batch)
    all_scores = vectors(chunk_size // LANES, padded_folded)
    all_masses = np.empty((len(problem.nodes), chunk_size))
    lane_information = vectors(padded_folded, padded_folded)  # by the folded coefficients; lower triangle
    folded_information = np.empty((n_folded, n_folded))
    half_done = np.empty((n_values, n_folded))
    gradient = np.empty((n_groups, n_values))
    information = np.empty((n_groups, n_values, n_values))
    outside = 0.0
    segment = signed(0)

    for group in range(n_groups):
        fold(values[group], work.folded)
        clear(lane_information)
        clear(work.by_lane)
        while segment < len(problem.segments) and problem.segments[segment, GROUP] == group:
            _, first_pattern, stop_pattern, own_tile = problem.segments[segment]
            segment += 1
            nodes = problem.nodes if own_tile == SHARED_NODES else problem.own_nodes[own_tile : own_tile + 1]
            edge = beyond if own_tile == SHARED_NODES else beyond[:0]
            masses = all_masses[: len(nodes)]
            tabulate(problem, nodes, work)
            for first in range(first_pattern, stop_pattern, chunk_size):
                stop = min(first + chunk_size, stop_pattern)
                rows = problem.rows[first:stop]
                likelihoods = work.likelihoods[first:stop]
                scores = all_scores[: (stop - first + LANES - 1) // LANES]
                clear(scores)
                _weigh_tiles(rows, work.table, masses, likelihoods)
                for tile in range(len(nodes)):
                    outside += _sum_over_patterns(
                        rows,
                        problem.counts[first:stop],
                        problem.origins[first:stop],
                        likelihoods,
                        masses,
                        answers,
                        nodes,
                        tile,
                        work.table,
                        work.curves,
                        edge,
                        sums,
                        scores,
                    )
                    _add_tile(work, problem.probit, problem.guessing, nodes, tile, sums, lane_information)
                for batch in range(0, len(scores), _BATCH):
                    _add_cross_products(scores[batch : batch + _BATCH], lane_information)

        # Sum the lanes, and go from the folded coefficients to the values.
        for i in range(n_folded):
            work.by_folded[i] = total(load(work.by_lane, i))
            for j in range(i + 1):
                folded_information[i, j] = folded_information[j, i] = total(load(lane_information, (i, j)))
        pull_back(values[group], n_factors, work.by_folded, gradient[group])
        pull_back_matrix(values[group], n_factors, folded_information, half_done, information[group])
        subtract_bending(n_factors, work.by_folded, information[group])
    return weighted_logs(problem.counts, work.likelihoods), gradient, information, outside


@kernel
def rough_information(values: np.ndarray, answered: np.ndarray, n_factors: int, probit: bool) -> np.ndarray:
    """A cheap, positive stand-in for the (groups, values, values) information, with which to start a fit.

    It is what the items would tell about their coefficients at known traits, less what estimating the
    traits uses up (a Schur complement). That is averaged over the origin and the two points at
    sqrt(factors + 2) on each axis, with the weights that match a normal's variance.
    `answered` is (groups, items) counts.
    """
    n_groups, n_items = answered.shape
    n_values = values.shape[1]
    n_coefficients = n_factors + 1
    n_folded = n_items * n_coefficients
    folded = np.empty((n_items, n_coefficients))
    half_done = np.empty((n_values, n_folded))
    information = np.empty((n_groups, n_values, n_values))
    design = np.empty(n_coefficients)
    weights = np.empty(n_items)  # one person's information about each item's predictor
    trait_precision = np.empty((n_factors, n_factors))
    trait_covariance = np.empty((n_factors, n_factors))
    cross = np.empty((n_factors, n_folded))  # the information between the traits and the coefficients
    radius = np.sqrt(n_factors + 2.0)
    for group in range(n_groups):
        fold(values[group], folded)
        by_folded = np.zeros((n_folded, n_folded))
        n_people = 1
        for item in range(n_items):
            n_people = max(n_people, answered[group, item])
        for point in range(2 * n_factors + 1):
            # Point 0 is the origin, points 1 and 2 lie either way on the first axis, and so on.
            people = n_people * (0.5 if point else 2.0) / (n_factors + 2)
            for axis in range(n_coefficients):
                design[axis] = 0.0
            design[(point + 1) // 2] = radius if point % 2 else -radius
            design[INTERCEPT] = 1.0

            # What the items tell at known traits.
            for item in range(n_items):
                at_point = 0.0
                for axis in range(n_coefficients):
                    at_point += folded[item, axis] * design[axis]
                _, _, residual_wrong, residual_right = item_curve(splat(at_point), probit)
                fisher = -total(residual_wrong * residual_right) / LANES  # F'^2 / (F (1 - F))
                weights[item] = (_LEAST_ITEM_INFORMATION + fisher) * answered[group, item] / n_people
                first = item * n_coefficients
                for axis in range(n_coefficients):
                    for other in range(n_coefficients):
                        by_folded[first + axis, first + other] += people * weights[item] * design[axis] * design[other]
                    for factor in range(n_factors):
                        cross[factor, first + axis] = weights[item] * design[axis] * folded[item, FIRST_SLOPE + factor]

            # What estimating the traits uses up.
            for factor in range(n_factors):
                for other in range(factor + 1):
                    trait_precision[factor, other] = 1.0 if factor == other else 0.0  # the prior's
                    for item in range(n_items):
                        trait_precision[factor, other] += (
                            weights[item] * folded[item, FIRST_SLOPE + factor] * folded[item, FIRST_SLOPE + other]
                        )
                border(trait_covariance, factor, trait_precision[factor], 0.0)
            for factor in range(n_factors):
                for other in range(n_factors):
                    add_outer(
                        by_folded, n_folded, -people * trait_covariance[factor, other], cross[factor], cross[other]
                    )
        pull_back_matrix(values[group], n_factors, by_folded, half_done, information[group])
    return information
