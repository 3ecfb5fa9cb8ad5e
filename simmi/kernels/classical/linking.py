"""Robust linking: the few coefficients that make most of the differences between two groups vanish."""

import numpy as np

from simmi.kernels.jit import helper, kernel

_BISQUARE = 3.0  # standard errors beyond which a difference has no say; under the usual 4.685, since bias is common
_SEARCHING_SWEEPS = 2  # the second lets each coefficient choose again, given the others' choices
_MOST_SWEEPS = 50
_SETTLED = 1e-3  # standard errors; a sweep that moves no residual further is the last


@helper
def _loss(residuals: np.ndarray, column: np.ndarray, shift: float) -> float:
    """The bisquare loss, but for constants, after a coefficient moves by `shift`."""
    loss = 0.0
    for i in range(len(residuals)):
        moved = residuals[i] - shift * column[i]
        loss -= max(0.0, 1 - (moved / _BISQUARE) ** 2) ** 3
    return loss


@helper
def _best_anchor(residuals: np.ndarray, column: np.ndarray) -> float:
    """Of the shifts that fit one difference exactly, the one with the lowest loss."""
    best = 0.0
    lowest_loss = np.inf
    for i in range(len(residuals)):
        if column[i] != 0:
            shift = residuals[i] / column[i]
            loss = _loss(residuals, column, shift)
            if loss < lowest_loss:
                lowest_loss = loss
                best = shift
    return best


@helper
def _reweighted_shift(residuals: np.ndarray, column: np.ndarray) -> float:
    weighted_products = weighted_squares = 0.0
    for i in range(len(residuals)):
        weight = max(0.0, 1 - (residuals[i] / _BISQUARE) ** 2) ** 2
        weighted_products += weight * column[i] * residuals[i]
        weighted_squares += weight * column[i] ** 2
    return weighted_products / weighted_squares if weighted_squares > 0 else 0.0


@kernel
def bisquare_residuals(design: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The residuals of bisquare regression (Beaton and Tukey, 1974), one coefficient at a time.

    `design` is (coefficients, differences), and both are divided by each difference's standard error.
    The loss has many local minima, so each coefficient first tries each difference as the anchor, which it fits
    exactly. Later sweeps are iteratively reweighted least squares.
    """
    residuals = differences.copy()
    for sweep in range(_MOST_SWEEPS):
        is_searching = sweep < _SEARCHING_SWEEPS
        largest_move = 0.0
        for column in design:
            shift = _best_anchor(residuals, column) if is_searching else _reweighted_shift(residuals, column)
            for i in range(len(residuals)):
                residuals[i] -= shift * column[i]
                largest_move = max(largest_move, abs(shift * column[i]))
        if not is_searching and largest_move < _SETTLED:
            break
    return residuals
