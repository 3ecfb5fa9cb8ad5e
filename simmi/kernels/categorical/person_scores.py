"""Each pattern's score (the gradient of its log-likelihood) under the widened model for binary items.

    P(1) = floor + (1 - floor - shortfall) F(loadings . eta + testlet effect - threshold)
    eta  = means + cholesky h(z),   h(z) = z + skew (z^2 - 1) + tails (z^3 - 3 z)

with z standard normal; h is Fleishman's (1978) polynomial. A testlet's effect is normal, and is integrated
out within each node of z (Gibbons and Hedeker, 1992). A score is the posterior mean of the scores at known
traits (Fisher's identity), so it needs only a table of each item's derivatives at each node.
"""

import math
from typing import NamedTuple

import numpy as np

from simmi.kernels.coding import MISSING
from simmi.kernels.jit import formula, helper, inlined, kernel, unsigned
from simmi.kernels.vectors.simd import LANES, keep_rolled, load, splat, store, total

# A testlet's effect takes the five values of a Gauss-Hermite rule.
_EFFECTS, EFFECT_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
EFFECT_WEIGHTS /= EFFECT_WEIGHTS.sum()
N_EFFECTS = len(_EFFECTS)
NO_TESTLET = 0  # the set of the items that are in none

# An item's derivatives: a constant 1, these four, then for each factor these four and its row of `cholesky`.
UNIT, THRESHOLD, FLOOR, SHORTFALL, TESTLET_SD = range(5)
FIRST_FACTOR = 5
LOADING, MEAN, SKEW, TAILS, CHOLESKY = range(5)

_PAIR = 2 * LANES  # derivatives are averaged two vectors at a time
_LEAST_CHANCE = 1e-12  # of an answer, so that its reciprocal stays in range
_LEAST_LIKELIHOOD = 1e-300
_NEGLIGIBLE = 1e-5  # a node's share of a posterior


class Layout(NamedTuple):
    positions: np.ndarray  # (items, derivatives): the value that each derivative is by; UNIT's is unused
    sets: np.ndarray  # (items,): each item's testlet from 1, or NO_TESTLET
    n_sets: int  # the testlets, plus one
    n_factors: int
    probit: bool


class Tables(NamedTuple):
    """A row for each item and value of its testlet's effect; items in no testlet use only their first."""

    chances: np.ndarray  # (rows, answers, nodes)
    reciprocals: np.ndarray  # the same shape: the derivative of the answer's log chance by P(1)
    derivatives: np.ndarray  # (rows, nodes, derivatives): those of P(1), padded to whole vectors


@formula
def factor_offset(factor: int, n_factors: int) -> int:
    """Where a factor's entries start among an item's derivatives."""
    return FIRST_FACTOR + factor * (CHOLESKY + n_factors)


@helper
def _curve(predictor: float, probit: bool) -> tuple[float, float, float]:
    """F, 1 - F and the derivative of F."""
    if probit:
        scaled = predictor / math.sqrt(2)
        return math.erfc(-scaled) / 2, math.erfc(scaled) / 2, math.exp(-(scaled**2)) / math.sqrt(2 * math.pi)
    odds_against = math.exp(min(-predictor, 300.0))
    rising = 1 / (1 + odds_against)
    return rising, odds_against * rising, odds_against * rising**2


@helper
def _fill_traits(values: np.ndarray, at: np.ndarray, nodes: np.ndarray, shaped: np.ndarray, traits: np.ndarray) -> None:
    """h(z) and eta at each of (factors, nodes) values of z. `at` is any item's positions."""
    n_factors = len(nodes)
    for factor in range(n_factors):
        first = factor_offset(factor, n_factors)
        for node in range(nodes.shape[1]):
            z = nodes[factor, node]
            shaped[factor, node] = (
                z + values[at[first + SKEW]] * (z**2 - 1) + values[at[first + TAILS]] * (z**3 - 3 * z)
            )
            traits[factor, node] = values[at[first + MEAN]]
            for axis in range(factor + 1):
                traits[factor, node] += values[at[first + CHOLESKY + axis]] * shaped[axis, node]


@kernel
def tabulate(values: np.ndarray, layout: Layout, nodes: np.ndarray) -> Tables:
    """The tables for one group's values, at (factors, nodes) values of z."""
    n_factors, n_nodes = nodes.shape
    n_items, n_derivatives = layout.positions.shape
    n_effects = N_EFFECTS if layout.n_sets > 1 else 1
    chances = np.zeros((n_items * n_effects, 2, n_nodes))
    reciprocals = np.empty(chances.shape)
    derivatives = np.zeros((len(chances), n_nodes, (n_derivatives + _PAIR - 1) // _PAIR * _PAIR))
    shaped = np.empty(nodes.shape)
    traits = np.empty(nodes.shape)
    _fill_traits(values, layout.positions[0], nodes, shaped, traits)
    for item in range(n_items):
        at = layout.positions[item]
        in_testlet = layout.sets[item] != NO_TESTLET
        testlet_sd = values[at[TESTLET_SD]] if in_testlet else 0.0
        floor = values[at[FLOOR]]
        shortfall = values[at[SHORTFALL]]
        for effect in range(n_effects if in_testlet else 1):
            row = item * n_effects + effect
            for node in range(n_nodes):
                predictor = testlet_sd * _EFFECTS[effect] - values[at[THRESHOLD]]
                for factor in range(n_factors):
                    predictor += values[at[factor_offset(factor, n_factors) + LOADING]] * traits[factor, node]
                rising, falling, steepness = _curve(predictor, layout.probit)
                span = 1 - floor - shortfall
                chances[row, 0, node] = shortfall + span * falling + _LEAST_CHANCE
                chances[row, 1, node] = floor + span * rising + _LEAST_CHANCE
                reciprocals[row, 0, node] = -1 / chances[row, 0, node]
                reciprocals[row, 1, node] = 1 / chances[row, 1, node]

                by_predictor = span * steepness
                by = derivatives[row, node]
                by[UNIT] = 1.0
                by[THRESHOLD] = -by_predictor
                by[FLOOR] = falling
                by[SHORTFALL] = -rising
                if in_testlet:
                    by[TESTLET_SD] = by_predictor * _EFFECTS[effect]
                for factor in range(n_factors):
                    first = factor_offset(factor, n_factors)
                    by_trait = by_predictor * values[at[first + LOADING]]
                    by[first + LOADING] = by_predictor * traits[factor, node]
                    by[first + MEAN] = by_trait
                    for axis in range(factor + 1):
                        z = nodes[axis, node]
                        by_shaped = by_trait * values[at[first + CHOLESKY + axis]]
                        by[first + CHOLESKY + axis] = by_trait * shaped[axis, node]
                        by[factor_offset(axis, n_factors) + SKEW] += by_shaped * (z**2 - 1)
                        by[factor_offset(axis, n_factors) + TAILS] += by_shaped * (z**3 - 3 * z)
    return Tables(chances, reciprocals, derivatives)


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
            reciprocals = tables.reciprocals[row, unsigned(answer)]
            for node in likely_nodes:
                weight = posterior[effect, node] * reciprocals[node]
                first += weight * load(tables.derivatives[row, node], pair)
                second += weight * load(tables.derivatives[row, node], pair + 1)
                keep_rolled()
        store(means, pair, first)
        store(means, pair + 1, second)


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

    For each threshold and loading, `expected_squares` gains the squared scores that are expected given each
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
            odds = count / max(abs(means[UNIT]) / kept_mass - 1, _LEAST_CHANCE)
            expected_squares[at[THRESHOLD]] += odds * means[THRESHOLD] ** 2
            for factor in range(layout.n_factors):
                loading = factor_offset(factor, layout.n_factors) + LOADING
                expected_squares[at[loading]] += odds * means[loading] ** 2
    return loglik, scores
