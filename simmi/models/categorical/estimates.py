"""A binary fit on the reporting scale, where the reference group's factors have mean 0 and variance 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simmi.kernels.fitting.constraints import newton_step
from simmi.models.categorical.binary_layout import split
from simmi.models.core.model import Curvature
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import discriminations


class Estimates(NamedTuple):
    thresholds: np.ndarray  # (groups, items)
    loadings: np.ndarray  # (groups, items, factors)
    means: np.ndarray  # (groups, factors)
    covariances: np.ndarray  # (groups, factors, factors)

    @property
    def discriminations(self) -> np.ndarray:
        return discriminations(self.loadings)

    @property
    def difficulties(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.thresholds / self.discriminations


def standardised(values: np.ndarray, spec: Specification) -> Estimates:
    """Estimates from (..., groups, D) values. Each factor points the way that its loadings sum positive."""
    thresholds, loadings, means, factor = split(values, spec.n_items, spec.n_factors)
    scale = np.sqrt((factor[..., :1, :, :] ** 2).sum(axis=-1))
    scale = np.where(loadings[..., :1, :, :].real.sum(axis=-2) < 0, -scale, scale)
    factor = factor / scale[..., None]
    covariances = (factor[..., :, None, :] * factor[..., None, :, :]).sum(axis=-1)
    return Estimates(thresholds, loadings * scale[..., None, :], means / scale, covariances)


def parameter_covariance(near: Curvature, slots: np.ndarray) -> np.ndarray:
    return newton_step(near.values, near.gradient, near.information, slots, int(slots.max()) + 1)[3]


def jacobian(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """(parameters, ...) derivatives, exact by the complex step. `function` must take a batch of values."""
    nudges = slots == np.arange(slots.max() + 1)[:, None, None]
    return function(values + 1e-30j * nudges).imag * 1e30


def standard_errors(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, slots: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """By the delta method. NaN for a quantity that is fixed."""
    derivatives = np.nan_to_num(jacobian(function, values, slots))
    variances = (derivatives * np.tensordot(covariance, derivatives, 1)).sum(axis=0)
    return np.sqrt(np.where(variances > 1e-24, variances, np.nan))
