"""Each item's chances and their derivatives at each node, in the widened model.

    predictor = loadings . eta + testlet effect
    eta       = means + cholesky h(z),   h(z) = z + skew (z^2 - 1) + tails (z^3 - 3 z)
    P(1)      = floor + (1 - floor - shortfall) F(predictor - threshold),   for a binary item

with z standard normal; h is Fleishman's (1978) polynomial. A testlet's effect is normal. An item with more
categories has the curves of `ordered.categories`, and no asymptotes.
"""

import math
from typing import NamedTuple

import numpy as np

from simmi.kernels.coding import GRADED_PROBIT
from simmi.kernels.jit import formula, helper, kernel, signed
from simmi.kernels.ordered.categories import CURVES_PER_CATEGORY, chance, fill_categories, in_order, threshold_score
from simmi.kernels.vectors.simd import LANES, keep_rolled, load, splat, store, vectors

# A testlet's effect takes the five values of a Gauss-Hermite rule.
EFFECTS, EFFECT_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
EFFECT_WEIGHTS /= EFFECT_WEIGHTS.sum()
N_EFFECTS = len(EFFECTS)
NO_TESTLET = 0  # the set of the items that are in none

# The columns of `positions`: these four, then for each factor these four and its row of `cholesky`.
THRESHOLD, FLOOR, SHORTFALL, TESTLET_SD = range(4)
FIRST_FACTOR = 4
LOADING, MEAN, SKEW, TAILS, CHOLESKY = range(5)

LEAST_CHANCE = 1e-12  # of an answer, so that its reciprocal stays in range


class Layout(NamedTuple):
    positions: np.ndarray  # (items, columns): where the item's values lie. THRESHOLD's is its first.
    n_thresholds: np.ndarray  # (items,)
    sets: np.ndarray  # (items,): each item's testlet from 1, or NO_TESTLET
    n_sets: int  # the testlets, plus one
    n_factors: int
    curve: int  # a code from `kernels.coding`


class Tables(NamedTuple):
    """A row for each item and value of its testlet's effect; items in no testlet use only their first."""

    chances: np.ndarray  # (rows, answers, nodes)
    reciprocals: np.ndarray  # the same shape: of a binary item's chances
    by_predictor: np.ndarray  # the same shape: the derivatives of the log chances
    by_thresholds: np.ndarray  # (rows, answers, thresholds, nodes): the same, if there are several thresholds
    values: np.ndarray  # the group's
    nodes: np.ndarray  # (factors, nodes): z
    shaped: np.ndarray  # the same shape: h(z)
    traits: np.ndarray  # and eta


@formula
def factor_offset(factor: int, n_factors: int) -> int:
    """Where a factor's entries start among an item's `positions`."""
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


@helper
def _fill_binary(
    values: np.ndarray, at: np.ndarray, probit: bool, predictors: np.ndarray, tables: Tables, row: int
) -> None:
    floor = values[at[FLOOR]]
    shortfall = values[at[SHORTFALL]]
    span = 1 - floor - shortfall
    for node in range(len(predictors)):
        rising, falling, steepness = _curve(predictors[node] - values[at[THRESHOLD]], probit)
        tables.chances[row, 0, node] = shortfall + span * falling + LEAST_CHANCE
        tables.chances[row, 1, node] = floor + span * rising + LEAST_CHANCE
        tables.reciprocals[row, 0, node] = 1 / tables.chances[row, 0, node]
        tables.reciprocals[row, 1, node] = 1 / tables.chances[row, 1, node]
        tables.by_predictor[row, 0, node] = -span * steepness * tables.reciprocals[row, 0, node]
        tables.by_predictor[row, 1, node] = span * steepness * tables.reciprocals[row, 1, node]


@helper
def _fill_ordered(thresholds: np.ndarray, curve: int, predictors: np.ndarray, tables: Tables, row: int) -> None:
    curves = vectors(signed(1), CURVES_PER_CATEGORY * (len(thresholds) + 1))
    is_possible = in_order(thresholds, curve)
    for tile in range(len(predictors) // LANES):
        fill_categories(load(predictors, tile), thresholds, curve, curves, signed(0))
        for answer in range(len(thresholds) + 1):
            by_predictor = splat(0.0)
            for number in range(len(thresholds)):
                score = threshold_score(curves, signed(0), curve, answer, number + 1)
                store(tables.by_thresholds[row, answer, number], tile, score)
                by_predictor -= score
                keep_rolled()
            store(tables.by_predictor[row, answer], tile, by_predictor)
            store(
                tables.chances[row, answer], tile, chance(curves, signed(0), answer) if is_possible else splat(np.nan)
            )


@kernel
def tabulate(values: np.ndarray, layout: Layout, nodes: np.ndarray) -> Tables:
    """The tables for one group's values, at (factors, nodes) values of z. Thresholds out of order give NaN."""
    n_factors, n_nodes = nodes.shape
    n_items = len(layout.positions)
    n_effects = N_EFFECTS if layout.n_sets > 1 else 1
    n_rows = n_items * n_effects
    most = signed(1)
    for n_thresholds in layout.n_thresholds:
        most = max(most, n_thresholds)
    tables = Tables(
        chances=np.zeros((n_rows, most + 1, n_nodes)),
        reciprocals=np.zeros((n_rows, most + 1, n_nodes)),
        by_predictor=np.empty((n_rows, most + 1, n_nodes)),
        by_thresholds=np.empty((n_rows, most + 1, most if most > 1 else 0, n_nodes)),
        values=values,
        nodes=nodes,
        shaped=np.empty(nodes.shape),
        traits=np.empty(nodes.shape),
    )
    predictors = np.empty(n_nodes)
    _fill_traits(values, layout.positions[0], nodes, tables.shaped, tables.traits)
    for item in range(n_items):
        at = layout.positions[item]
        in_testlet = layout.sets[item] != NO_TESTLET
        for effect in range(n_effects if in_testlet else 1):
            row = item * n_effects + effect
            for node in range(n_nodes):
                predictors[node] = values[at[TESTLET_SD]] * EFFECTS[effect] if in_testlet else 0.0
            for factor in range(n_factors):
                loading = values[at[factor_offset(factor, n_factors) + LOADING]]
                for node in range(n_nodes):
                    predictors[node] += loading * tables.traits[factor, node]
            if layout.n_thresholds[item] > 1:
                thresholds = values[at[THRESHOLD] : at[THRESHOLD] + layout.n_thresholds[item]]
                _fill_ordered(thresholds, layout.curve, predictors, tables, row)
            else:
                _fill_binary(values, at, layout.curve == GRADED_PROBIT, predictors, tables, row)
    return tables
