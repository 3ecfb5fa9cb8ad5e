"""Quick fits among many groups, where the usual optimiser takes more steps, and pays more for each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simmi.kernels.fitting.optimiser import Climbs, maximise, maximise_in_many_groups
from simmi.kernels.fitting.stretched import foreseen_information, maximise_stretched
from simmi.models.core.parameter_table import ParameterTable
from simmi.models.core.solutions import Curvature

_MANY_GROUPS = 6  # by timing
_SHARE_OF_TOLERANCE = 0.5  # for a guide that is not quite the information


def is_stretched(table: ParameterTable) -> bool:
    """Whether there are many groups, and categorical items on one factor with no testlets."""
    n_groups, n_positions = table.ties.shape
    ends_with_first_sd = table.spreads.item(0) == n_positions - 1
    return n_groups >= _MANY_GROUPS and ends_with_first_sd


def optimiser_for(table: ParameterTable) -> Callable[..., Climbs]:
    """One with the arguments of `maximise`."""
    if len(table.ties) < _MANY_GROUPS:
        return maximise
    if is_stretched(table):
        return partial(maximise_stretched, first_loading=len(table.thresholds))
    return maximise_in_many_groups


def stretched_releases(
    table: ParameterTable,
    near: Curvature,
    problem: Any,
    start: np.ndarray,
    extras: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
) -> Climbs:
    """As `maximise`, guided by the curvature that is `near` M0. Those that free a loading have a guide of their own."""
    tolerance *= _SHARE_OF_TOLERANCE
    n_extras = np.diff(bounds)
    model_of_extra = np.arange(len(n_extras)).repeat(n_extras)
    frees_loading = np.zeros(len(n_extras), bool)
    frees_loading[model_of_extra[extras[:, 1] >= len(table.thresholds)]] = True

    fitted = np.empty((len(n_extras), *start.shape))
    logliks = np.empty(len(n_extras))
    statuses = np.empty(len(n_extras), np.int64)
    for of_loadings in set(frees_loading.tolist()):
        information = near.information
        if of_loadings:
            information = foreseen_information(near.values, near.gradient, information, table.threshold_items)
        chosen = frees_loading == of_loadings
        their_extras = extras[chosen[model_of_extra]]
        their_bounds = np.append(0, n_extras[chosen].cumsum())
        fitted[chosen], logliks[chosen], statuses[chosen] = optimiser_for(table)(
            problem, start, information, table.ties, table.n_parameters, their_extras, their_bounds, tolerance
        )
    return fitted, logliks, statuses
