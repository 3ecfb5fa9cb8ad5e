"""Quick fits whose latent means and spreads give reason to doubt that they are maxima.

With hardly a common factor, those can run along a ridge as the loadings shrink, while no item's curve moves. And the
likelihood is level in an SD at 0, whether that is a maximum or not; so an SD near 0 is doubted even if M0 has it too.
"""

import numpy as np

from simmi.kernels.compiled_positions import mean_position, spread_position
from simmi.kernels.jit import helper, kernel
from simmi.kernels.vectors.simd import keep_rolled

# In about the reference group's SDs.
_FARTHEST = 2.0
_LEAST_SD = 0.2


@helper
def _has_strayed(values: np.ndarray, centre: np.ndarray, n_thresholds: int, n_items: int, n_factors: int) -> bool:
    """For one group of a categorical model, in a fit that started from `centre`."""
    for factor in range(n_factors):
        position = mean_position(n_thresholds, n_items, n_factors, factor)
        farthest = abs(values[position] - centre[position])
        variance = 0.0
        for axis in range(factor + 1):
            position = spread_position(n_thresholds, n_items, n_factors, factor, axis)
            farthest = max(farthest, abs(values[position] - centre[position]))
            variance += values[position] ** 2
            keep_rolled()
        if farthest > _FARTHEST or variance < _LEAST_SD**2:
            return True
    return False


@kernel
def have_strayed(fitted: np.ndarray, centre: np.ndarray, n_thresholds: int, n_items: int, n_factors: int) -> np.ndarray:
    """For each of (models, groups, values) fits, whether any group has."""
    strayed = np.zeros(len(fitted), np.bool_)
    for model in range(len(fitted)):
        for group in range(len(centre)):
            strayed[model] |= _has_strayed(fitted[model, group], centre[group], n_thresholds, n_items, n_factors)
    return strayed
