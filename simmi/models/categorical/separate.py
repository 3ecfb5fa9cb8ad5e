"""The binary model fitted in each group alone, for the methods that link groups afterwards."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simmi.errors import NoSolution
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.estimates import jacobian, parameter_covariance, standardised
from simmi.models.core.orientation import directions, signs_to_follow
from simmi.models.core.parameter_table import ParameterTable


class ItemFit(NamedTuple):
    """One group's thresholds and loadings, at their positions; NaN for an item that it cannot estimate."""

    estimates: np.ndarray
    covariance: np.ndarray
    table: ParameterTable

    def relinked(self, mean: np.ndarray, sd: np.ndarray) -> "ItemFit":
        """The same fit on the scale where the group's factors have these means and SDs, not 0 and 1.

        A loading is divided by the SD, and a threshold gains the new loading times the mean.
        """
        table = self.table
        change = np.eye(len(self.estimates))
        change[table.loadings, table.loadings] = 1 / sd
        change[table.thresholds[:, None], table.loadings[table.threshold_items]] = mean / sd
        absent = np.isnan(self.estimates)
        estimates = np.where(absent, np.nan, change @ np.where(absent, 0.0, self.estimates))
        return ItemFit(estimates, change @ self.covariance @ change.T, table)


_fits: WeakKeyDictionary[BinaryModel, list[ItemFit]] = WeakKeyDictionary()


def separate_fits(model: BinaryModel) -> list[ItemFit]:
    """A fit for each group, with every factor pointing the same way in all."""
    if model not in _fits:
        _fits[model] = [_fit_group(model, group) for group in range(len(model.data.groups))]
    return _fits[model]


def _fit_group(model: BinaryModel, group: int) -> ItemFit:
    alone = BinaryModel(model.fitted_data.of_group(group), model.spec)
    table = alone.table
    fit = alone.m0_attempt
    if fit.trouble:
        raise NoSolution(f"the fit of group {model.data.groups[group]} alone has no solution: {fit.trouble}")
    signs = signs_in_common(model, table.split(fit.values).loadings[0])

    def item_values(values: np.ndarray) -> np.ndarray:
        estimates = standardised(values, table, signs)
        leading = values.shape[:-2]
        by_position = np.empty((*leading, table.thresholds.size + table.loadings.size), values.dtype)
        by_position[..., table.thresholds] = estimates.thresholds[..., 0, :]
        by_position[..., table.loadings] = estimates.loadings[..., 0, :, :]
        return by_position

    estimates = item_values(fit.values)
    is_usable = alone.usable[0, table.item[: len(estimates)]]
    derivatives = jacobian(item_values, fit.values, fit.slots)
    covariance = derivatives.T @ parameter_covariance(fit.nearby, fit.slots) @ derivatives
    return ItemFit(np.where(is_usable, estimates, np.nan), covariance, table)


def signs_in_common(model: BinaryModel, loadings: np.ndarray) -> np.ndarray:
    """What to multiply one group's factors by to follow the whole sample, whose majority may not be its own."""
    if model.recoded is not None:  # every item already points one way
        return directions(loadings)
    return signs_to_follow(model.reversed_by_answers, loadings)
