"""Each pattern's score, which is the gradient of its log-likelihood, under the model of `tables`.

A score is the posterior mean of the scores at known traits (Fisher's identity). A testlet's effect is integrated
out within each node (Gibbons and Hedeker, 1992).
"""

import math

import numpy as np

from simmi.kernels.coding import MISSING
from simmi.kernels.jit import helper, inlined, kernel, unsigned
from simmi.kernels.vectors.simd import LANES, keep_rolled, load, splat, store, total
from simmi.kernels.widened.tables import (
    EFFECT_WEIGHTS,
    LEAST_CHANCE,
    LOADING,
    NO_TESTLET,
    THRESHOLD,
    UNIT,
    Layout,
    Tables,
    factor_offset,
)

_LEAST_LIKELIHOOD = 1e-300
_NEGLIGIBLE = 1e-5  # a node's share of a posterior


@helper
def _fill_posterior(
    answers: np.ndarray, layout: Layout, chances: np.ndarray, weights: np.ndarray, posterior: np.ndarray
) -> float:
    """One pattern's likelihood. `posterior[set, effect, node]` becomes the joint posterior of that node and effect."""
    n_effects = posterior.shape[1]
    n_tiles = len(weights) // LANES
    likelihood = splat(0.0)
    for tile in range(n_tiles):
        for testlet in range(1, layout.n_sets):
            for effect in range(n_effects):
                store(posterior[testlet, effect], tile, EFFECT_WEIGHTS[effect])
        integrand = load(weights, tile)
        for item in range(len(answers)):
            if answers[item] == MISSING:
                continue
            first_row = item * n_effects
            answer = unsigned(answers[item])
            if layout.sets[item] == NO_TESTLET:
                integrand *= load(chances[unsigned(first_row), answer], tile)
            else:
                for effect in range(n_effects):
                    joint = posterior[layout.sets[item], effect]
                    store(joint, tile, load(joint, tile) * load(chances[unsigned(first_row + effect), answer], tile))
        for testlet in range(1, layout.n_sets):
            marginal = splat(_LEAST_LIKELIHOOD)
            for effect in range(n_effects):
                marginal += load(posterior[testlet, effect], tile)
            for effect in range(n_effects):
                store(posterior[testlet, effect], tile, load(posterior[testlet, effect], tile) / marginal)
            integrand *= marginal
        store(posterior[NO_TESTLET, 0], tile, integrand)
        likelihood += integrand
    summed = total(likelihood) + _LEAST_LIKELIHOOD
    for tile in range(n_tiles):
        of_node = load(posterior[NO_TESTLET, 0], tile) * (1 / summed)
        store(posterior[NO_TESTLET, 0], tile, of_node)
        for testlet in range(1, layout.n_sets):
            for effect in range(n_effects):
                store(posterior[testlet, effect], tile, load(posterior[testlet, effect], tile) * of_node)
    return summed


@inlined
def _fill_means(
    tables: Tables, first_row: int, answer: int, posterior: np.ndarray, likely_nodes: np.ndarray, means: np.ndarray
) -> None:
    """The posterior means of the derivatives of one answer's log chance. `posterior` is (effects, nodes)."""
    for pair in range(0, len(means) // LANES, 2):
        first = splat(0.0)
        second = splat(0.0)
        for effect in range(len(posterior)):
            row = unsigned(first_row + effect)
            multipliers = tables.multipliers[row, unsigned(answer)]
            for node in likely_nodes:
                weight = posterior[effect, node] * multipliers[node]
                first += weight * load(tables.derivatives[row, node], pair)
                second += weight * load(tables.derivatives[row, node], pair + 1)
                keep_rolled()
        store(means, pair, first)
        store(means, pair + 1, second)


@inlined
def _mean_over_posterior(table: np.ndarray, first_row: int, answer: int, column: int, posterior: np.ndarray) -> float:
    summed = splat(0.0)
    for effect in range(len(posterior)):
        for tile in range(posterior.shape[1] // LANES):
            summed += load(posterior[effect], tile) * load(table[first_row + effect, answer, column], tile)
            keep_rolled()
    return total(summed)


@kernel
def person_scores(
    answers: np.ndarray,
    counts: np.ndarray,
    layout: Layout,
    tables: Tables,
    weights: np.ndarray,
    expected_squares: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The log-likelihood of (patterns, items) answers, and their (patterns, values) scores times the count's root.

    For a binary item's threshold and loadings, `expected_squares` gains the squared scores that are expected given each
    person's other answers. With p the chance of the answer given those, that is score^2 p / (1 - p); and 1 / p is
    the posterior mean of the reciprocal of the answer's chance, which the derivative `UNIT` gives.
    """
    n_items, n_derivatives = layout.positions.shape
    n_effects = len(tables.chances) // n_items
    scores = np.zeros((len(answers), len(expected_squares)))
    posterior = np.empty((layout.n_sets, n_effects, len(weights)))
    likely_nodes = np.empty(len(weights) + 1, np.uint32)
    means = np.empty(tables.derivatives.shape[2])
    loglik = 0.0
    for pattern in range(len(answers)):
        count = counts[pattern]
        loglik += count * math.log(_fill_posterior(answers[pattern], layout, tables.chances, weights, posterior))
        n_likely = 0
        kept_mass = _LEAST_LIKELIHOOD
        for node in range(len(weights)):
            is_likely = posterior[NO_TESTLET, 0, node] > _NEGLIGIBLE
            likely_nodes[n_likely] = node
            n_likely += is_likely
            kept_mass += is_likely * posterior[NO_TESTLET, 0, node]
        root = math.sqrt(count)
        for item in range(n_items):
            answer = answers[pattern, item]
            if answer == MISSING:
                continue
            own_set = layout.sets[item]
            over_effects = posterior[own_set, : 1 if own_set == NO_TESTLET else n_effects]
            _fill_means(tables, item * n_effects, answer, over_effects, likely_nodes[:n_likely], means)
            at = layout.positions[item]
            for derivative in range(THRESHOLD, n_derivatives):
                scores[pattern, unsigned(at[derivative])] += root * means[derivative]
                keep_rolled()
            n_thresholds = layout.n_thresholds[item]
            if n_thresholds > 1:
                for number in range(n_thresholds):
                    score = _mean_over_posterior(tables.by_thresholds, item * n_effects, answer, number, over_effects)
                    scores[pattern, at[THRESHOLD] + number] += root * score
                continue
            odds = count / max(abs(means[UNIT]) / kept_mass - 1, LEAST_CHANCE)
            expected_squares[at[THRESHOLD]] += odds * means[THRESHOLD] ** 2
            for factor in range(layout.n_factors):
                loading = factor_offset(factor, layout.n_factors) + LOADING
                expected_squares[at[loading]] += odds * means[loading] ** 2
    return loglik, scores
