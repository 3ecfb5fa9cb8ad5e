"""The error of a bin's nodes at other values, measured on three of its patterns against the grid."""

import numpy as np

from simmi.kernels.categorical.folding import fold
from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.jit import allocating, helper, inlined
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.simd import Vector, keep_rolled, load, splat, store, total, vectors

MOST_ERROR = 6e-4  # in the log-likelihood
# The share of a bin for which each stands: the typical member, and the worst on either side of it.
_SHARES = (0.8, 0.1, 0.1)


@allocating
def nudged(values: np.ndarray) -> np.ndarray:
    """One-factor values after a small move, of the size that any release makes."""
    moved = values.copy()
    for g in range(len(values)):
        moved[g, -2] += 0.03
        moved[g, -1] *= 1.02
    return moved


@helper
def answer_curves(folded: np.ndarray, nodes: np.ndarray, probit: bool, curves: np.ndarray) -> None:
    """`curves[t, 3 * item + 1 + answer]`, for each tile of `nodes`."""
    for t in range(len(nodes)):
        for j in range(len(folded)):
            wrong, right, _, _ = item_curve(folded[j, 0] + folded[j, 1] * load(nodes, (t, 1)), probit)
            store(curves, (t, 3 * j), 1.0)
            store(curves, (t, 3 * j + 1), wrong)
            store(curves, (t, 3 * j + 2), right)


@inlined
def _likelihoods(
    answers: np.ndarray, sentinels: np.ndarray, nodes: np.ndarray, curves: np.ndarray
) -> tuple[Vector, Vector, Vector]:
    first, second, third = answers[sentinels[0]], answers[sentinels[1]], answers[sentinels[2]]
    all_a = all_b = all_c = splat(0.0)
    for t in range(len(nodes)):
        a = b = c = load(nodes, (t, 0))
        for j in range(answers.shape[1]):
            a *= load(curves, (t, 3 * j + 1 + first[j]))
            b *= load(curves, (t, 3 * j + 1 + second[j]))
            c *= load(curves, (t, 3 * j + 1 + third[j]))
            keep_rolled()
        all_a, all_b, all_c = all_a + a, all_b + b, all_c + c
    return total(all_a), total(all_b), total(all_c)


@helper
def bin_error(
    answers: np.ndarray,
    sentinels: np.ndarray,
    folded: np.ndarray,
    probit: bool,
    grid: np.ndarray,
    tile: np.ndarray,
    curves: np.ndarray,
) -> float:
    """`curves` holds the grid's `answer_curves`, and one more row for scratch."""
    answer_curves(folded, tile, probit, curves[len(grid) :])
    exact = _likelihoods(answers, sentinels, grid, curves)
    binned = _likelihoods(answers, sentinels, tile, curves[len(grid) :])
    error = 0.0
    for i in range(3):
        error += _SHARES[i] * abs(binned[i] / exact[i] - 1)
    return sentinels[3] * error


@allocating
def binning_error(problem: BinaryProblem, answers: np.ndarray, values: np.ndarray) -> float:
    """About how far the bins' log-likelihood is from the grid's."""
    grid, k = problem.nodes, answers.shape[1]
    folded, curves, group, error = np.empty((k, 2)), vectors(len(grid) + 1, 3 * k), -1, 0.0
    for s in range(len(problem.segments)):
        if problem.segments[s, 3] >= 0:
            if problem.segments[s, 0] != group:
                group = problem.segments[s, 0]
                fold(values[group], folded)
                answer_curves(folded, grid, problem.probit, curves)
            tile = problem.own_nodes[s : s + 1]
            error += bin_error(answers, problem.sentinels[s], folded, problem.probit, grid, tile, curves)
    return error
