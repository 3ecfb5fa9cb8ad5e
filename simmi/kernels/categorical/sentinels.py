"""The error of a bin's nodes at other values, measured on three of its patterns against the grid.

Bins have one factor. `answers` is the (patterns, items) array to which a problem's origins point.
"""

import numpy as np

from simmi.kernels.categorical.folding import FIRST_SLOPE, INTERCEPT, fold
from simmi.kernels.categorical.problem import FIRST_COORDINATE, WEIGHT, BinaryProblem
from simmi.kernels.categorical.tables import HEADROOM
from simmi.kernels.coding import GROUP, MISSING, OWN_TILE, RIGHT, SHARED_NODES, WRONG
from simmi.kernels.compiled_positions import mean_position, spread_position
from simmi.kernels.jit import allocating, helper, inlined
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.simd import keep_rolled, load, splat, store, total, vectors

MOST_ERROR = 6e-4  # in the log-likelihood; twice this is still under a test statistic's tolerance

# A bin's row of `sentinels`: the origins of three members, and how many people the bin holds.
TYPICAL = 0
WORST_BELOW = 1  # the member with the largest error, of those whose posterior mean is lower
WORST_ABOVE = 2
N_PEOPLE = 3
SENTINEL_COLUMNS = 4
_SHARES = (0.8, 0.1, 0.1)  # of the bin, for which each of the three stands

# P(answer) is at ANSWERS_PER_ITEM * item + _WRONG_AT + answer, with no test for a missing one.
ANSWERS_PER_ITEM = 3
_WRONG_AT = WRONG - MISSING

# About how far any release moves a group's trait.
_NUDGE_OF_MEAN = 0.03
_NUDGE_OF_SD = 1.02


@allocating
def nudged(values: np.ndarray, n_items: int) -> np.ndarray:
    """One-factor values after a small move, of the size that any release makes."""
    moved = values.copy()
    for group in range(len(values)):
        moved[group, mean_position(n_items, n_items, 1, 0)] += _NUDGE_OF_MEAN
        moved[group, spread_position(n_items, n_items, 1, 0, 0)] *= _NUDGE_OF_SD
    return moved


@helper
def answer_curves(folded: np.ndarray, nodes: np.ndarray, probit: bool, guessing: float, curves: np.ndarray) -> None:
    """Fill (tiles, ANSWERS_PER_ITEM * items) vectors with each answer's probability; a missing one's is 1."""
    for tile in range(len(nodes)):
        for item in range(len(folded)):
            predictor = folded[item, INTERCEPT] + folded[item, FIRST_SLOPE] * load(nodes, (tile, FIRST_COORDINATE))
            wrong, right, _, _ = item_curve(predictor, probit)
            wrong_at = ANSWERS_PER_ITEM * item + _WRONG_AT
            store(curves, (tile, wrong_at + MISSING), 1.0)
            store(curves, (tile, wrong_at), wrong)
            store(curves, (tile, wrong_at + RIGHT), right)
    if guessing > 0:
        for wrong_at in range(_WRONG_AT, len(nodes) * len(folded) * ANSWERS_PER_ITEM, ANSWERS_PER_ITEM):
            store(curves, wrong_at, (1 - guessing) * load(curves, wrong_at))
            store(curves, wrong_at + RIGHT, guessing + (1 - guessing) * load(curves, wrong_at + RIGHT))
            keep_rolled()


@inlined
def _likelihoods(
    answers: np.ndarray, sentinels: np.ndarray, nodes: np.ndarray, curves: np.ndarray
) -> tuple[float, float, float]:
    """The three sentinels' likelihoods, times HEADROOM. Side by side, their products overlap in the processor."""
    typical = answers[sentinels[TYPICAL]]
    below = answers[sentinels[WORST_BELOW]]
    above = answers[sentinels[WORST_ABOVE]]
    sum_typical = sum_below = sum_above = splat(0.0)
    for tile in range(len(nodes)):
        of_typical = of_below = of_above = load(nodes, (tile, WEIGHT)) * HEADROOM
        for item in range(answers.shape[1]):
            wrong_at = ANSWERS_PER_ITEM * item + _WRONG_AT
            of_typical *= load(curves, (tile, wrong_at + typical[item]))
            of_below *= load(curves, (tile, wrong_at + below[item]))
            of_above *= load(curves, (tile, wrong_at + above[item]))
            keep_rolled()
        sum_typical += of_typical
        sum_below += of_below
        sum_above += of_above
    return total(sum_typical), total(sum_below), total(sum_above)


@helper
def bin_error(
    answers: np.ndarray,
    sentinels: np.ndarray,
    folded: np.ndarray,
    probit: bool,
    guessing: float,
    grid: np.ndarray,
    own_nodes: np.ndarray,
    curves: np.ndarray,
) -> float:
    """One bin's error in the log-likelihood: its people times its sentinels' mean relative error.

    `curves` holds the grid's `answer_curves`, and one more row as scratch for the bin's own tile.
    """
    own_curves = curves[len(grid) :]
    answer_curves(folded, own_nodes, probit, guessing, own_curves)
    on_grid = _likelihoods(answers, sentinels, grid, curves)
    on_own_nodes = _likelihoods(answers, sentinels, own_nodes, own_curves)
    error = 0.0
    for i in range(len(_SHARES)):
        error += _SHARES[i] * abs(on_own_nodes[i] / on_grid[i] - 1)
    return sentinels[N_PEOPLE] * error


@allocating
def binning_error(problem: BinaryProblem, answers: np.ndarray, values: np.ndarray) -> float:
    """About how far the bins' log-likelihood is from the grid's, at `values`."""
    grid = problem.nodes
    n_items = answers.shape[1]
    folded = np.empty((n_items, grid.shape[1]))
    curves = vectors(len(grid) + 1, ANSWERS_PER_ITEM * n_items)
    folded_group = -1
    error = 0.0
    for segment in range(len(problem.segments)):
        own_tile = problem.segments[segment, OWN_TILE]
        if own_tile == SHARED_NODES:
            continue
        if problem.segments[segment, GROUP] != folded_group:
            folded_group = problem.segments[segment, GROUP]
            fold(values[folded_group], folded)
            answer_curves(folded, grid, problem.probit, problem.guessing, curves)
        own_nodes = problem.own_nodes[own_tile : own_tile + 1]
        sentinels = problem.sentinels[segment]
        error += bin_error(answers, sentinels, folded, problem.probit, problem.guessing, grid, own_nodes, curves)
    return error
