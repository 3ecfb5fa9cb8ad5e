"""The observed information between the parameters of different factors' items.

Two such parameters share no term of the complete data's log-likelihood. So by Louis's identity their
information is minus the posterior covariance of their scores, and given the common terms (see `common`)
the scores are independent: only their conditional means covary.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.tables import HEADROOM
from simmi.kernels.factors.common import Common, aligned, multiply_eight, transitions
from simmi.kernels.factors.problem import START, STOP, Answers, Scale, Work, work_for
from simmi.kernels.factors.rows import multiply_rows
from simmi.kernels.factors.tables import tabulate
from simmi.kernels.jit import allocating, helper, inlined, kernel, signed
from simmi.kernels.vectors.simd import LANES, keep_rolled, load, splat, store, store_upto, total

# The columns of `stretches`.
FIRST_COLUMN = 0
STOP_COLUMN = 1

_NUDGE = 1e-6  # for forward differences of the table


@allocating
def _row_scores(
    scale: Scale, group: int, folded: np.ndarray, positions: np.ndarray, stretches: np.ndarray, work: Work
) -> np.ndarray:
    """(rows, points, a block's parameters, padded): the derivatives of the log of the table, which this also fills."""
    first_rows = scale.answers.first_rows[group]
    n_points = len(scale.nodes) * LANES
    widest = signed(0)
    for block in range(len(stretches)):
        widest = max(widest, stretches[block, STOP_COLUMN] - stretches[block, FIRST_COLUMN])
    scores = aligned(first_rows[-1] - first_rows[0], n_points, (widest + LANES - 1) // LANES * LANES)
    nudged_work = work_for(scale, len(folded))
    nudged = nudged_work.folded
    for position in range(len(folded)):
        nudged[position] = folded[position]
    for block in range(len(stretches)):
        tabulate(scale, group, block, folded, work)
        for column, position in enumerate(positions[stretches[block, FIRST_COLUMN] : stretches[block, STOP_COLUMN]]):
            nudged[position] += _NUDGE
            tabulate(scale, group, block, nudged, nudged_work)
            nudged[position] = folded[position]
            for row in range(first_rows[block] - first_rows[0], first_rows[block + 1] - first_rows[0]):
                for tile in range(len(scale.nodes)):
                    ratio = load(nudged_work.table, (row, tile)) / load(work.table, (row, tile))
                    store(work.integrands, 0, (ratio - 1.0) / _NUDGE)
                    for lane in range(LANES):
                        scores[row, tile * LANES + lane, column] = work.integrands[0, 0, lane]
    return scores


class _Pattern(NamedTuple):
    """What all patterns share, then scratch space for one."""

    row_scores: np.ndarray
    by_point: np.ndarray  # K
    by_node: np.ndarray
    likelihood: np.ndarray  # (points,): L, with headroom
    reciprocals: np.ndarray  # (nodes,): of L K
    posterior: np.ndarray  # (nodes,): of z, up to a factor
    given_node: np.ndarray  # (nodes, points): the posterior of a factor, given z
    of_block: np.ndarray  # one block's part of the next
    means: np.ndarray  # (nodes, columns): the scores, given z
    deviations: np.ndarray  # from their mean, times the people expected at z


@inlined
def _weigh_factor(factor: int, rows: np.ndarray, work: Work, pattern: _Pattern) -> None:
    """Fill `given_node`, and multiply `posterior` by the factor's M."""
    n_nodes, n_points = pattern.given_node.shape
    per_unit = 1 / multiply_rows(work.ones, HEADROOM, work.table, rows, pattern.likelihood)
    for tile in range(n_nodes // LANES):
        marginal = splat(0.0)
        for point in range(n_points):
            marginal += pattern.likelihood[point] * load(pattern.by_point[factor, point], tile)
        store(pattern.reciprocals, tile, 1.0 / marginal)
        store(pattern.posterior, tile, marginal * per_unit * load(pattern.posterior, tile))
    for node in range(n_nodes):
        for tile in range(n_points // LANES):
            joint = load(pattern.by_node[factor, node], tile) * load(pattern.likelihood, tile)
            store(pattern.given_node[node], tile, joint * pattern.reciprocals[node])
            keep_rolled()


@inlined
def _fill_means(scores: np.ndarray, start: int, stop: int, pattern: _Pattern) -> None:
    """One block's columns, from its row's (points, parameters) scores."""
    for tile, column in enumerate(range(start, stop, LANES)):
        for first_node in range(0, len(pattern.means), LANES):
            multiply_eight(pattern.given_node, scores, pattern.of_block, first_node, tile, np.False_)
        for node in range(len(pattern.means)):
            store_upto(pattern.means[node], column, stop, load(pattern.of_block[node], tile))
            keep_rolled()


@inlined
def _fill_deviations(count: float, n_tiles: int, pattern: _Pattern) -> None:
    """In the first tiles of columns."""
    summed = splat(0.0)
    for tile in range(len(pattern.posterior) // LANES):
        summed += load(pattern.posterior, tile)
        keep_rolled()
    per_unit = 1 / total(summed)
    for tile in range(n_tiles):
        overall = splat(0.0)
        for node in range(len(pattern.posterior)):
            overall += load(pattern.means[node], tile) * pattern.posterior[node]
            keep_rolled()
        for node in range(len(pattern.posterior)):
            deviation = load(pattern.means[node], tile) - overall * per_unit
            store(pattern.deviations[node], tile, deviation * (pattern.posterior[node] * count * per_unit))
            keep_rolled()


@helper
def _add_patterns(
    answers: Answers,
    common: Common,
    group: int,
    stretches: np.ndarray,
    first_tiles: np.ndarray,
    work: Work,
    pattern: _Pattern,
    covariances: np.ndarray,
) -> None:
    first_blocks = common.first_blocks
    n_factors = len(common.centres)
    for number in range(answers.spans[group, START], answers.spans[group, STOP]):
        rows = answers.rows[number]
        for tile in range(len(common.weights) // LANES):
            store(pattern.posterior, tile, load(common.weights, tile))
            keep_rolled()
        for factor in range(n_factors):
            _weigh_factor(factor, rows[first_blocks[factor] : first_blocks[factor + 1]], work, pattern)
            for block in range(first_blocks[factor], first_blocks[factor + 1]):
                scores = pattern.row_scores[rows[block]]
                _fill_means(scores, stretches[block, FIRST_COLUMN], stretches[block, STOP_COLUMN], pattern)
        _fill_deviations(answers.counts[number], first_tiles[n_factors - 1], pattern)  # no column is of the last factor
        for factor in range(1, n_factors):
            for row_tile in range(first_tiles[factor], first_tiles[factor + 1]):
                for tile in range(first_tiles[factor]):
                    multiply_eight(pattern.means.T, pattern.deviations, covariances, row_tile * LANES, tile, np.True_)


@kernel
def score_covariances(
    scale: Scale,
    common: Common,
    group: int,
    folded: np.ndarray,
    positions: np.ndarray,
    stretches: np.ndarray,
    first_tiles: np.ndarray,
) -> np.ndarray:
    """(columns, columns): one group's summed covariances, where the row's factor is later than the column's.

    Parameters are arranged in columns, block by block. `positions` has each column's, `stretches` each
    block's columns, and `first_tiles` each factor's first tile of columns, then the end of the last.
    """
    n_nodes = len(common.weights)
    n_points = len(scale.nodes) * LANES
    n_columns = len(positions)
    work = work_for(scale, len(folded))
    row_scores = _row_scores(scale, group, folded, positions, stretches, work)
    by_point, by_node = transitions(scale, common)
    pattern = _Pattern(
        row_scores=row_scores,
        by_point=by_point,
        by_node=by_node,
        likelihood=np.empty(n_points),
        reciprocals=np.empty(n_nodes),
        posterior=np.empty(n_nodes),
        given_node=aligned(signed(1), n_nodes, n_points)[0],
        of_block=aligned(signed(1), n_nodes, row_scores.shape[2])[0],
        means=aligned(signed(1), n_nodes, n_columns)[0],
        deviations=aligned(signed(1), n_nodes, n_columns)[0],
    )
    covariances = aligned(signed(1), n_columns, n_columns)[0]
    _add_patterns(scale.answers, common, group, stretches, first_tiles, work, pattern, covariances)
    return covariances
