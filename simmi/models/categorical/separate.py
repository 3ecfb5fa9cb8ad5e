"""The binary model fitted in each group alone, for the methods that link groups afterwards."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simmi.errors import NoSolution
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.estimates import jacobian, parameter_covariance, standardised
from simmi.models.core.specification import Specification


class ItemFit(NamedTuple):
    """One group's thresholds then loadings, as in its values; NaN for an item that it cannot estimate."""

    estimates: np.ndarray
    covariance: np.ndarray

    def relinked(self, mean: np.ndarray, sd: np.ndarray) -> "ItemFit":
        """The same fit on the scale where the group's factors have these means and SDs, not 0 and 1."""
        q = len(mean)
        k = len(self.estimates) // (q + 1)
        loadings = np.arange(k, k + k * q).reshape(k, q)
        change = np.eye(len(self.estimates))
        change[loadings, loadings] = 1 / sd
        change[np.arange(k)[:, None], loadings] = mean / sd
        absent = np.isnan(self.estimates)
        estimates = np.where(absent, np.nan, change @ np.where(absent, 0.0, self.estimates))
        return ItemFit(estimates, change @ self.covariance @ change.T)


_fits: WeakKeyDictionary[BinaryModel, list[ItemFit]] = WeakKeyDictionary()


def separate_fits(model: BinaryModel) -> list[ItemFit]:
    if model not in _fits:
        _fits[model] = [_fit_group(model, g) for g in range(len(model.data.groups))]
    return _fits[model]


def _fit_group(model: BinaryModel, g: int) -> ItemFit:
    alone = BinaryModel(model.data.of_group(g), model.spec)
    fit = alone.m0_attempt
    if fit.trouble:
        raise NoSolution(f"the fit of group {model.data.groups[g]} alone has no solution: {fit.trouble}")
    derivatives = jacobian(lambda values: _item_values(values, model.spec), fit.values, fit.slots)
    usable = np.concatenate([alone.usable[0], alone.usable[0].repeat(model.q)])
    estimates = np.where(usable, _item_values(fit.values, model.spec), np.nan)
    return ItemFit(estimates, derivatives.T @ parameter_covariance(fit.nearby, fit.slots) @ derivatives)


def _item_values(values: np.ndarray, spec: Specification) -> np.ndarray:
    estimates = standardised(values, spec)
    loadings = estimates.loadings[..., 0, :, :]
    return np.concatenate([estimates.thresholds[..., 0, :], loadings.reshape(*loadings.shape[:-2], -1)], axis=-1)
