"""Robust linking: the few coefficients that make most of the differences between two groups vanish."""

import numpy as np

from simmi.kernels.jit import helper, kernel

_BISQUARE = 3.0  # standard errors beyond which a difference has no say


@helper
def _loss(residuals: np.ndarray, column: np.ndarray, shift: float) -> float:
    loss = 0.0
    for i in range(len(residuals)):
        loss -= max(0.0, 1 - ((residuals[i] - shift * column[i]) / _BISQUARE) ** 2) ** 3
    return loss


@kernel
def bisquare_residuals(design: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The residuals of Tukey's bisquare regression, with (coefficients, n) `design`; all in standard errors.

    The loss has many local minima, so each coefficient first tries each difference as the anchor.
    """
    residuals = differences.copy()
    for sweep in range(50):
        largest = 0.0
        for column in design:
            shift = numerator = denominator = 0.0
            lowest = np.inf
            for i in range(len(residuals)):
                if sweep < 2 and column[i] != 0:
                    loss = _loss(residuals, column, residuals[i] / column[i])
                    if loss < lowest:
                        lowest, shift = loss, residuals[i] / column[i]
                else:
                    weight = max(0.0, 1 - (residuals[i] / _BISQUARE) ** 2) ** 2
                    numerator += weight * column[i] * residuals[i]
                    denominator += weight * column[i] ** 2
            if denominator > 0:
                shift = numerator / denominator
            for i in range(len(residuals)):
                residuals[i] -= shift * column[i]
                largest = max(largest, abs(shift * column[i]))
        if sweep >= 2 and largest < 1e-3:
            break
    return residuals
