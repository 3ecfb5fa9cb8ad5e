"""The standard bivariate normal distribution, elementwise over arrays of points and correlations.

SciPy's `multivariate_normal` takes one correlation at a time, which is too slow for every pair of items.
"""

import numpy as np
from scipy.special import ndtr, owens_t

# Owen's formula divides by each limit and by sqrt(1 - rho^2), so these stand in for 0.
_NEAR_ZERO_LIMIT = 1e-12
_NEAR_ZERO_VARIANCE = 1e-300


def both_below(x: np.ndarray, y: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """P(X < x, Y < y), exactly, by the T function of Owen (1956)."""
    x = np.where(np.abs(x) < _NEAR_ZERO_LIMIT, _NEAR_ZERO_LIMIT, x)
    y = np.where(np.abs(y) < _NEAR_ZERO_LIMIT, _NEAR_ZERO_LIMIT, y)
    conditional_sd = np.sqrt(np.maximum(1 - rho**2, _NEAR_ZERO_VARIANCE))
    wedge_of_x = owens_t(x, (y - rho * x) / (x * conditional_sd))
    wedge_of_y = owens_t(y, (x - rho * y) / (y * conditional_sd))
    for_opposite_signs = np.where(x * y < 0, 0.5, 0.0)
    return np.clip((ndtr(x) + ndtr(y)) / 2 - (wedge_of_x + wedge_of_y) - for_opposite_signs, 0, 1)


def density(x: np.ndarray, y: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """The density at (x, y), which is also the derivative of `both_below` with respect to rho."""
    conditional_variance = 1 - rho**2
    squared_distance = (x * x - 2 * rho * x * y + y * y) / conditional_variance
    return np.exp(-squared_distance / 2) / (2 * np.pi * np.sqrt(conditional_variance))
