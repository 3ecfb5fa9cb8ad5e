"""A fit on the reporting scale, where the reference group's factors have mean 0 and variance 1; and its errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simmi.kernels.fitting.constraints import newton_step
from simmi.models.core.job import in_parallel
from simmi.models.core.orientation import directions
from simmi.models.core.parameter_table import FIXED, ParameterTable
from simmi.models.core.solutions import Curvature
from simmi.models.diagnostics.effects import discriminations

_COMPLEX_STEP = 1e-30  # f'(x) = Im f(x + ih) / h has no cancellation, so h can be tiny (Squire and Trapp, 1998)
_NO_VARIANCE = 1e-24  # what rounding leaves of the variance of a fixed quantity


class Estimates(NamedTuple):
    thresholds: np.ndarray  # (groups, thresholds)
    loadings: np.ndarray  # (groups, items, factors)
    means: np.ndarray  # (groups, factors)
    covariances: np.ndarray  # (groups, factors, factors)

    @property
    def discriminations(self) -> np.ndarray:
        return discriminations(self.loadings)


def factor_units(values: np.ndarray, table: ParameterTable, signs: np.ndarray | None = None) -> np.ndarray:
    """(..., 1, factors): what a trait is divided by to put it on the reporting scale; see `standardised`."""
    reference = table.split(values[..., :1, :])
    return np.sqrt((reference.spreads**2).sum(axis=-1)) * (directions(reference.loadings) if signs is None else signs)


def standardised(values: np.ndarray, table: ParameterTable, signs: np.ndarray | None = None) -> Estimates:
    """Estimates from (..., groups, positions) values.

    Each factor is multiplied by its entry of `signs`; by default it points as `orientation` rules.
    """
    thresholds, loadings, means, cholesky = table.split(values)
    units = factor_units(values, table, signs)
    cholesky = cholesky / units[..., None]
    covariances = (cholesky[..., :, None, :] * cholesky[..., None, :, :]).sum(axis=-1)
    return Estimates(thresholds, loadings * units[..., None, :], means / units, covariances)


def parameter_covariance(near: Curvature, slots: np.ndarray) -> np.ndarray:
    """The inverse information of the free parameters."""
    _, _, _, inverse, _ = newton_step(near.values, near.gradient, near.information, slots, int(slots.max()) + 1)
    return inverse


def jacobian(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """(parameters, ...) derivatives, exact by the complex step. `function` must take a batch of values."""
    nudges = slots == np.arange(slots.max() + 1)[:, None, None]
    return function(values + _COMPLEX_STEP * 1j * nudges).imag / _COMPLEX_STEP


def standard_errors(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, slots: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """By the delta method. NaN for a quantity that is fixed."""

    def variances_in(group: int) -> np.ndarray:
        """A quantity depends only on its own group's values and on the reference group's, which set the scale."""
        pair = [0, group]
        used, pair_slots = np.unique(np.append(FIXED, slots[pair]), return_inverse=True)
        derivatives = jacobian(function, values[pair], pair_slots[1:].reshape(2, -1) - 1)
        derivatives = np.nan_to_num(derivatives[:, 1])
        of_used = covariance[np.ix_(used[1:], used[1:])]
        return (derivatives * np.tensordot(of_used, derivatives, 1)).sum(axis=0)

    variances = np.array(list(in_parallel(variances_in, range(len(values)))))
    return np.sqrt(np.where(variances > _NO_VARIANCE, variances, np.nan))
