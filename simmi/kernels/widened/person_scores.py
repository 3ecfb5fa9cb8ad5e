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
    N_EFFECTS,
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
    multipliers: np.ndarray,
    derivatives: np.ndarray,
    first_row: int,
    answer: int,
    posterior: np.ndarray,
    own_set: int,
    likely_nodes: np.ndarray,
    n_likely: int,
    means: np.ndarray,
) -> None:
    """The posterior means of the derivatives of one answer's log chance."""
    for pair in range(0, len(means) // LANES, 2):
        first = splat(0.0)
        second = splat(0.0)
        for effect in range(1 if own_set == NO_TESTLET else N_EFFECTS):
            row = unsigned(first_row + effect)
            for number in range(n_likely):
                node = likely_nodes[unsigned(number)]
                weight = posterior[own_set, unsigned(effect), node] * multipliers[row, answer, node]
                first += weight * load(derivatives[row, node], pair)
                second += weight * load(derivatives[row, node], pair + 1)
                keep_rolled()
        store(means, pair, first)
        store(means, pair + 1, second)


@helper
def _add_threshold_scores(
    answers: np.ndarray,
    layout: Layout,
    by_thresholds: np.ndarray,
    posterior: np.ndarray,
    root: float,
    scores: np.ndarray,
) -> None:
    """One pattern's scores, times `root`, by the thresholds of the items that have several."""
    for item in range(len(answers)):
        if answers[item] == MISSING or layout.n_thresholds[item] == 1:
            continue
        own_set = layout.sets[item]
        for number in range(layout.n_thresholds[item]):
            score = splat(0.0)
            for effect in range(1 if own_set == NO_TESTLET else N_EFFECTS):
                at_nodes = by_thresholds[item * posterior.shape[1] + effect, answers[item], number]
                for tile in range(len(at_nodes) // LANES):
                    score += load(posterior[own_set, effect], tile) * load(at_nodes, tile)
                    keep_rolled()
            scores[layout.positions[item, THRESHOLD] + number] += root * total(score)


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
    positions, n_thresholds, sets, _, _, _ = layout
    _, multipliers, derivatives, _ = tables
    n_items, n_derivatives = positions.shape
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
        if tables.by_thresholds.size:
            _add_threshold_scores(answers[pattern], layout, tables.by_thresholds, posterior, root, scores[pattern])
        for item in range(n_items):
            if answers[pattern, item] == MISSING:
                continue
            answer = unsigned(answers[pattern, item])
            own_set = unsigned(sets[item])
            first_row = item * n_effects
            _fill_means(multipliers, derivatives, first_row, answer, posterior, own_set, likely_nodes, n_likely, means)
            for derivative in range(THRESHOLD, n_derivatives):
                scores[pattern, unsigned(positions[item, derivative])] += root * means[derivative]
                keep_rolled()
            odds = count / max(abs(means[UNIT]) / kept_mass - 1, LEAST_CHANCE) if n_thresholds[item] == 1 else 0.0
            expected_squares[unsigned(positions[item, THRESHOLD])] += odds * means[THRESHOLD] ** 2
            for factor in range(layout.n_factors):
                loading = unsigned(factor_offset(factor, layout.n_factors) + LOADING)
                expected_squares[unsigned(positions[item, loading])] += odds * means[loading] ** 2
                keep_rolled()
    return loglik, scores
