"""A one-factor likelihood in coordinates where it is nearer to a quadratic.

Only the reference group sets the trait's unit. So once a loading is freed in many groups, a fit moves along a ridge
on which all loadings grow as the other groups' SDs shrink. That ridge is curved, but straight in their logarithms:

    loading = _BEND sinh(u),   SD = _BEND sinh(v),   mean = w _BEND cosh(v).

sinh is about exp / 2 for usual values, and unlike that can pass through 0. The mean is thus in about its group's SDs.
A group's values end with its loadings, its mean and its SD.
"""

from typing import Any, NamedTuple

import numpy as np

from simmi.kernels.fitting.likelihoods import group_loglik, is_in_range, register, work_for
from simmi.kernels.fitting.optimiser import Climbs, maximise_in_many_groups
from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.vectors.curves import exp
from simmi.kernels.vectors.simd import LANES, load_upto, store_upto

_BEND = 0.2  # below this, a loading or an SD is on about its own scale
_ADDED_FOR_MEAN = 2.0  # about the change in a freed loading, squared, times the information about its thresholds
_MOST_ADDED_SHARE = 0.01  # of the information about the mean, so that a lack of it still shows
_LEAST_INFORMATION = 4.0  # taken about a loading, so that its foreseen change stays moderate
_MEAN = -2  # positions
_SD = -1


class Stretched(NamedTuple):
    inner: Any  # the problem by its own values
    first_loading: int  # its position
    n_values: int


class _Work(NamedTuple):
    inner: Any
    values: np.ndarray  # (1, values): the inner problem's
    rates: np.ndarray  # (values,): the derivative of each value by its own coordinate


@helper
def _fill_values(coordinates: np.ndarray, first_loading: int, values: np.ndarray, rates: np.ndarray) -> None:
    """Fill one group's `values`, and the `rates` of those from its first loading on."""
    n_values = len(values)
    for first in range(0, first_loading, LANES):
        store_upto(values, first, first_loading, load_upto(coordinates, first, first_loading))
    for first in range(first_loading, n_values, LANES):
        rising = exp(load_upto(coordinates, first, n_values))
        falling = 1.0 / rising
        store_upto(values, first, n_values, (rising - falling) * (_BEND / 2))
        store_upto(rates, first, n_values, (rising + falling) * (_BEND / 2))
    rates[_MEAN] = rates[_SD]
    values[_MEAN] = coordinates[_MEAN] * rates[_MEAN]


@helper
def _pull_back(values: np.ndarray, rates: np.ndarray, first_loading: int, derivatives: np.ndarray) -> None:
    """Turn derivatives by the values into those by the coordinates."""
    through_mean = derivatives[_MEAN] * values[_MEAN] * values[_SD] / rates[_SD]
    n_values = len(values)
    for first in range(first_loading, n_values, LANES):
        scaled = load_upto(derivatives, first, n_values) * load_upto(rates, first, n_values)
        store_upto(derivatives, first, n_values, scaled)
    derivatives[_SD] += through_mean


@kernel
def _coordinates_of(values: np.ndarray, first_loading: int) -> np.ndarray:
    """The coordinates of (groups, values) values."""
    coordinates = values.copy()
    for group in range(len(values)):
        for position in range(first_loading, values.shape[1]):
            coordinates[group, position] = np.arcsinh(values[group, position] / _BEND)
        coordinates[group, _MEAN] = values[group, _MEAN] / np.hypot(values[group, _SD], _BEND)
    return coordinates


@kernel
def _by_coordinates(coordinates: np.ndarray, information: np.ndarray, first_loading: int) -> np.ndarray:
    """J' information J, where J is the Jacobian of the values by these (groups, values) coordinates."""
    n_groups, n_values = coordinates.shape
    turned = information.copy()
    values = np.empty(n_values)
    rates = np.empty(n_values)
    for group in range(n_groups):
        _fill_values(coordinates[group], first_loading, values, rates)
        matrix = turned[group]
        for row in range(n_values):
            _pull_back(values, rates, first_loading, matrix[row])
        for row in range(n_values):
            for column in range(row):
                matrix[row, column], matrix[column, row] = matrix[column, row], matrix[row, column]
        for row in range(n_values):
            _pull_back(values, rates, first_loading, matrix[row])
    return turned


@kernel
def foreseen_information(
    values: np.ndarray, gradient: np.ndarray, information: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """M0's information, made more like that with a loading freed. `owners` has each threshold's item.

    An item's slope is loading x SD, so the information between those two holds minus the gradient by the slope,
    which the release takes to 0. And a change in the loading changes how far the group's mean moves the item's
    thresholds. Both are slight for one group, but add up over many.
    """
    first_loading = len(owners)
    foreseen = information.copy()
    for group in range(len(values)):
        threshold = 0
        for loading in range(first_loading, values.shape[1] + _MEAN):
            by_scaled_slope = gradient[group, loading]
            with_thresholds = 0.0
            while threshold < first_loading and owners[threshold] == loading - first_loading:
                by_scaled_slope += values[group, _MEAN] * gradient[group, threshold]
                with_thresholds += information[group, loading, threshold]
                threshold += 1
            change = gradient[group, loading] / max(information[group, loading, loading], _LEAST_INFORMATION)
            foreseen[group, loading, _SD] += by_scaled_slope / values[group, _SD]
            foreseen[group, loading, _MEAN] -= change * with_thresholds
            foreseen[group, _SD, loading] = foreseen[group, loading, _SD]
            foreseen[group, _MEAN, loading] = foreseen[group, loading, _MEAN]
        foreseen[group, _MEAN, _MEAN] += min(_ADDED_FOR_MEAN, _MOST_ADDED_SHARE * information[group, _MEAN, _MEAN])
    return foreseen


@kernel
def _values_of(coordinates: np.ndarray, first_loading: int) -> np.ndarray:
    """The values of (models, groups, values) coordinates."""
    n_models, n_groups, n_values = coordinates.shape
    values = np.empty((n_models, n_groups, n_values))
    rates = np.empty(n_values)
    for model in range(n_models):
        for group in range(n_groups):
            _fill_values(coordinates[model, group], first_loading, values[model, group], rates)
    return values


@allocating
def _work(problem: Stretched) -> _Work:
    return _Work(work_for(problem.inner), np.empty((1, problem.n_values)), np.empty(problem.n_values))


@helper
def _loglik(problem: Stretched, group: int, coordinates: np.ndarray, work: _Work, gradient: np.ndarray) -> float:
    _fill_values(coordinates, problem.first_loading, work.values[0], work.rates)
    loglik = group_loglik(problem.inner, group, work.values[0], work.inner, gradient)
    _pull_back(work.values[0], work.rates, problem.first_loading, gradient)
    return loglik


@helper
def _in_range(problem: Stretched, coordinates: np.ndarray, work: _Work) -> bool:
    for group in range(len(coordinates)):
        _fill_values(coordinates[group], problem.first_loading, work.values[0], work.rates)
        if not is_in_range(problem.inner, work.values, work.inner):
            return False
    return True


register(Stretched, _work, _loglik, _in_range)


def maximise_stretched(
    problem: Any,
    start: np.ndarray,
    information: np.ndarray,
    slots: np.ndarray,
    n_slots: int,
    extras: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
    first_loading: int,
) -> Climbs:
    """As `maximise_in_many_groups`. The arguments and results are by the problem's own values."""
    stretched = Stretched(problem, first_loading, start.shape[1])
    coordinates = _coordinates_of(start, first_loading)
    information = _by_coordinates(coordinates, information, first_loading)
    fitted, logliks, statuses = maximise_in_many_groups(
        stretched, coordinates, information, slots, n_slots, extras, bounds, tolerance
    )
    return _values_of(fitted, first_loading), logliks, statuses
