"""The model fitted in each group alone, for the methods that link groups afterwards."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simmi.errors import NoSolution
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.estimates import jacobian, parameter_covariance, standardised
from simmi.models.categorical.model import CategoricalModel
from simmi.models.core.orientation import directions, signs_to_follow
from simmi.models.core.parameter_table import ParameterTable

_NO_SOURCE = -1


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


_fits: WeakKeyDictionary[CategoricalModel, list[ItemFit]] = WeakKeyDictionary()


def separate_fits(model: CategoricalModel) -> list[ItemFit]:
    """A fit for each group, with every factor pointing the same way in all."""
    if model not in _fits:
        _fits[model] = [_fit_group(model, group) for group in range(len(model.data.groups))]
    return _fits[model]


def _fit_group(model: CategoricalModel, group: int) -> ItemFit:
    alone = _alone(model, group)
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
    item_fit = ItemFit(np.where(is_usable, estimates, np.nan), covariance, table)
    return item_fit if alone.spec == model.spec else _with_all_categories(item_fit, model, group)


def _alone(model: CategoricalModel, group: int) -> CategoricalModel:
    if isinstance(model, BinaryModel):  # on the answers as they are fitted, and with no threshold held
        kind = type(model) if model.spec.testlets else BinaryModel
        return kind(model.fitted_data.of_group(group), model.spec)
    return type(model)(model.data.of_group(group), model.spec)


def _with_all_categories(fit: ItemFit, model: CategoricalModel, group: int) -> ItemFit:
    """The fit of a group that left some categories empty, at the whole sample's positions.

    A threshold beside an empty category has no estimate. Nor has anything of a partial-credit item with a gap,
    since without that category the others are scored differently.
    """
    table = model.table
    sources = np.full(table.thresholds.size + table.loadings.size, _NO_SOURCE)
    for item, counts in enumerate(model.category_counts[group]):
        seen = np.flatnonzero(counts)
        is_adjacent = np.diff(seen) == 1
        if len(seen) > 1 and (is_adjacent.all() or model.spec.model != "gpcm"):
            sources[table.thresholds_of(item)[seen[:-1][is_adjacent]]] = fit.table.thresholds_of(item)[is_adjacent]
            sources[table.loadings[item]] = fit.table.loadings[item]
    is_known = sources != _NO_SOURCE
    covariance = fit.covariance[np.ix_(sources, sources)] * np.outer(is_known, is_known)
    return ItemFit(np.where(is_known, fit.estimates[sources], np.nan), covariance, table)


def signs_in_common(model: CategoricalModel, loadings: np.ndarray) -> np.ndarray:
    """What to multiply one group's factors by to follow the whole sample, whose majority may not be its own."""
    if model.recoded is not None:  # every item already points one way
        return directions(loadings)
    return signs_to_follow(model.reversed_by_answers, loadings)
