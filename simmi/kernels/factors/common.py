"""The likelihood of correlated factors that share no item, one factor at a time.

Write the correlation matrix as G G' + D, with D diagonal. Then factor f is G_f . z plus a normal term of
its own with variance D_f, and given the *common terms* z the factors are independent:

    likelihood = sum_z weight(z) prod_f M_f(z),    M_f(z) = sum_t L_f(t) K_f(t, z).

L_f is the chance of the answers to the factor's items at the point t of its axis, and K_f the chance of t
given z. The derivative by a correlation is the posterior mean of the product of the two factors' scores,
d log M_f / d (G_f . z) (Price's theorem), so it does not depend on how G and D were found.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.tables import HEADROOM
from simmi.kernels.factors.likelihood import true_log
from simmi.kernels.factors.problem import FIRST_COORDINATE, START, STOP, Scale, Work, work_for
from simmi.kernels.factors.rows import add_to_rows, multiply_rows
from simmi.kernels.factors.tables import add_gradient, tabulate
from simmi.kernels.jit import allocating, helper, inlined, kernel, signed, unsigned
from simmi.kernels.vectors.curves import exp, log
from simmi.kernels.vectors.simd import (
    LANES,
    add_to,
    if_less,
    keep_rolled,
    load,
    load_upto,
    splat,
    store,
    store_upto,
    total,
    vectors,
)

_BATCH = 16  # patterns that share a pass over K
_LEAST_EXPONENT = -100.0  # of K, so that a product over six factors does not underflow


class Common(NamedTuple):
    """One group's common terms, on a number of nodes that is a multiple of the lanes."""

    weights: np.ndarray  # (nodes,)
    centres: np.ndarray  # (factors, nodes): G_f . z
    variances: np.ndarray  # (factors,): D
    first_blocks: np.ndarray  # (factors + 1,)


@allocating
def aligned(layers: int, rows: int, columns: int) -> np.ndarray:
    """A stack of matrices of zeros, whose rows are whole vectors."""
    stack = vectors(layers * rows, columns // LANES)
    for vector in range(layers * rows * columns // LANES):
        store(stack, vector, 0.0)
    return stack.reshape((layers, rows, columns))


@inlined
def multiply_eight(
    left: np.ndarray, right: np.ndarray, product: np.ndarray, first_row: int, tile: int, is_added: np.bool_
) -> None:
    """Put eight rows of left @ right in `product`, in one tile of columns. Eight sums keep the processor busy."""
    row = unsigned(first_row)
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = splat(0.0)
    for inner in range(unsigned(len(right))):
        vector = load(right[inner], tile)
        sum0 += left[row, inner] * vector
        sum1 += left[row + unsigned(1), inner] * vector
        sum2 += left[row + unsigned(2), inner] * vector
        sum3 += left[row + unsigned(3), inner] * vector
        sum4 += left[row + unsigned(4), inner] * vector
        sum5 += left[row + unsigned(5), inner] * vector
        sum6 += left[row + unsigned(6), inner] * vector
        sum7 += left[row + unsigned(7), inner] * vector
        keep_rolled()
    sums = (sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7)
    for offset in range(LANES):
        target = product[row + unsigned(offset)]
        store(target, tile, sums[offset] + load(target, tile) if is_added else sums[offset])


@helper
def multiply_whole(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """product = left @ right."""
    for tile in range(right.shape[1] // LANES):
        for first_row in range(0, len(left), LANES):
            multiply_eight(left, right, product, first_row, tile, np.False_)


@allocating
def transitions(scale: Scale, common: Common) -> tuple[np.ndarray, np.ndarray]:
    """K as (factors, points, nodes), and as (factors, nodes, points)."""
    n_factors, n_nodes = common.centres.shape
    n_points = len(scale.nodes) * LANES
    step = scale.nodes[0, FIRST_COORDINATE, 1] - scale.nodes[0, FIRST_COORDINATE, 0]
    by_point = aligned(n_factors, n_points, n_nodes)
    by_node = aligned(n_factors, n_nodes, n_points)
    for factor in range(n_factors):
        variance = common.variances[factor]
        height = step / np.sqrt(2 * np.pi * variance)
        for node in range(n_nodes):
            for tile in range(len(scale.nodes)):
                distance = load(scale.nodes, (tile, FIRST_COORDINATE)) - common.centres[factor, node]
                exponent = distance * distance * (-0.5 / variance)
                exponent = if_less(exponent, _LEAST_EXPONENT, _LEAST_EXPONENT, exponent)
                store(by_node[factor, node], tile, height * exp(exponent))
            for point in range(n_points):
                by_point[factor, point, node] = by_node[factor, node, point]
                keep_rolled()
    return by_point, by_node


class _Batch(NamedTuple):
    """K, and scratch space for a few patterns. Each array starts with an axis for the factors."""

    by_point: np.ndarray
    by_node: np.ndarray
    likelihoods: np.ndarray  # (2 x patterns, points): L of each pattern, scaled to sum to 1; then L t
    sizes: np.ndarray  # (patterns,): of L, before it was scaled
    marginals: np.ndarray  # (2 x patterns, nodes): the likelihoods times K
    others: np.ndarray  # (patterns, nodes): the weight times the other factors' M
    given_others: np.ndarray  # (patterns, points): that times K
    scores: np.ndarray  # one vector
    score_products: np.ndarray  # (factors,) vectors, summed over all people


@inlined
def _fill_marginals(scale: Scale, factor: int, rows: np.ndarray, work: Work, batch: _Batch) -> None:
    """`rows` is (patterns, the factor's blocks)."""
    likelihoods = batch.likelihoods[factor]
    for place in range(len(rows)):
        batch.sizes[factor, place] = multiply_rows(work.ones, HEADROOM, work.table, rows[place], likelihoods[place])
    for place in range(len(rows)):  # in a loop of its own, so that no pattern waits for its division
        per_unit = 1 / batch.sizes[factor, place]
        for tile in range(len(scale.nodes)):
            likelihood = load(likelihoods[place], tile) * per_unit
            store(likelihoods[place], tile, likelihood)
            store(likelihoods[_BATCH + place], tile, likelihood * load(scale.nodes, (tile, FIRST_COORDINATE)))
            keep_rolled()
    multiply_whole(likelihoods, batch.by_point[factor], batch.marginals[factor])


@inlined
def _join_factors(common: Common, counts: np.ndarray, batch: _Batch, totals: np.ndarray) -> None:
    """Fill `totals` with the patterns' scaled likelihoods, and `batch.others`. Add to the products of scores."""
    factors = range(unsigned(len(common.centres)))
    tiles = range(len(common.weights) // LANES)
    for place in range(len(counts)):
        summed = splat(0.0)
        for tile in tiles:
            joint = load(common.weights, tile)
            for factor in factors:
                joint *= load(batch.marginals[factor, place], tile)
                keep_rolled()
            summed += joint
            store(batch.others[0, place], tile, joint)
        totals[place] = total(summed)
    for place in range(len(counts)):
        people_per_unit = counts[place] / totals[place]
        for tile in tiles:
            joint = load(batch.others[0, place], tile)
            for factor in factors:
                reciprocal = 1.0 / load(batch.marginals[factor, place], tile)
                store(batch.others[factor, place], tile, joint * reciprocal)
                mean = load(batch.marginals[factor, _BATCH + place], tile) * reciprocal
                score = mean - load(common.centres[factor], tile)  # times D
                store(batch.scores, factor, score)
                score *= joint * people_per_unit
                for earlier in range(factor):
                    add_to(batch.score_products, (factor, earlier), score * load(batch.scores, earlier))
                    keep_rolled()


@inlined
def _count_posteriors(
    factor: int, rows: np.ndarray, counts: np.ndarray, totals: np.ndarray, work: Work, batch: _Batch
) -> None:
    """Fill `batch.given_others`, and add the patterns' posteriors on the factor's axis to their rows'."""
    multiply_whole(batch.others[factor], batch.by_node[factor], batch.given_others[factor])
    for place in range(len(counts)):
        for tile in range(work.table.shape[1]):
            joint = load(batch.given_others[factor, place], tile) * load(batch.likelihoods[factor, place], tile)
            store(work.integrands, tile, joint)
            keep_rolled()
        add_to_rows(work.integrands[0], counts[place] / totals[place], work.posterior_counts, rows[place])


@inlined
def _fill_priors(given_others: np.ndarray, priors: np.ndarray) -> None:
    """Both are (patterns, points). A prior sums to 1."""
    tiles = range(priors.shape[1] // LANES)
    for place in range(len(priors)):
        summed = splat(0.0)
        for tile in tiles:
            summed += load(given_others[place], tile)
            keep_rolled()
        per_unit = 1 / total(summed)
        for tile in tiles:
            store(priors[place], tile, load(given_others[place], tile) * per_unit)
            keep_rolled()


@helper
def _add_patterns(
    scale: Scale, common: Common, group: int, work: Work, batch: _Batch, logliks: np.ndarray, priors: np.ndarray
) -> None:
    answers = scale.answers
    first_blocks = common.first_blocks
    factors = range(len(common.centres))
    totals = work.logliks
    stop = answers.spans[group, STOP]
    for first in range(answers.spans[group, START], stop, _BATCH):
        patterns = slice(first, min(first + _BATCH, stop))
        counts = answers.counts[patterns]
        for factor in factors:
            rows = answers.rows[patterns, first_blocks[factor] : first_blocks[factor + 1]]
            _fill_marginals(scale, factor, rows, work, batch)
        _join_factors(common, counts, batch, totals)
        for start in range(0, len(counts), LANES):
            logs = log(load_upto(totals, start, len(counts)), 0.0)
            for factor in factors:
                logs += true_log(load_upto(batch.sizes[factor], start, len(counts)))
            store_upto(logliks, first + start, stop, logs)
        for factor in factors:
            rows = answers.rows[patterns, first_blocks[factor] : first_blocks[factor + 1]]
            _count_posteriors(factor, rows, counts, totals, work, batch)
            if len(priors):
                _fill_priors(batch.given_others[factor], priors[factor, patterns])


@kernel
def common_loglik(
    scale: Scale, common: Common, group: int, folded: np.ndarray, logliks: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One group's gradient by its folded values, and the people expected at the two ends of each factor's axis.

    `scale` is the whole test, on one axis.

    Fills the group's part of `logliks`, (patterns,), and of `priors`, (factors, patterns, points): each
    factor's distribution given the answers to the other factors' items, unless `priors` is empty.
    """
    n_factors, n_nodes = common.centres.shape
    n_points = len(scale.nodes) * LANES
    work = work_for(scale, len(folded))
    by_point, by_node = transitions(scale, common)
    batch = _Batch(
        by_point=by_point,
        by_node=by_node,
        likelihoods=aligned(n_factors, 2 * _BATCH, n_points),
        sizes=np.empty((n_factors, _BATCH)),
        marginals=aligned(n_factors, 2 * _BATCH, n_nodes),
        others=aligned(n_factors, signed(_BATCH), n_nodes),
        given_others=aligned(n_factors, signed(_BATCH), n_points),
        scores=vectors(n_factors, signed(1)),
        score_products=aligned(n_factors, n_factors, signed(LANES)),
    )
    for block in range(scale.stop_block):
        tabulate(scale, group, block, folded, work)
    _add_patterns(scale, common, group, work, batch, logliks, priors)

    at_ends = np.zeros(n_factors)
    first_rows = scale.answers.first_rows[group]
    for factor in range(n_factors):
        block = common.first_blocks[factor]  # everyone is in one of its rows
        for row in range(first_rows[block] - first_rows[0], first_rows[block + 1] - first_rows[0]):
            at_ends[factor] += work.posterior_counts[row, 0, 0] + work.posterior_counts[row, -1, -1]

    for position in range(len(folded)):
        work.by_folded[position] = 0.0
    for block in range(scale.stop_block):
        add_gradient(scale, group, block, folded, work)
    for factor in range(n_factors):
        for earlier in range(factor):
            variances = common.variances[factor] * common.variances[earlier]
            position = scale.items.spreads[factor, earlier]
            work.by_folded[position] = total(load(batch.score_products, (factor, earlier))) / variances
    return work.by_folded, at_ends
