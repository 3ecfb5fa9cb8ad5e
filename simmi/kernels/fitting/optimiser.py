"""Maximum likelihood for many related models in one call. `climb` is the method, and these choose its guide."""

from typing import Any

import numpy as np

from simmi.kernels.fitting.climb import FULL_CAUTION, climb_each, most_parameters
from simmi.kernels.fitting.dense import Tied, bordered
from simmi.kernels.fitting.sparse import sparse
from simmi.kernels.jit import kernel
from simmi.kernels.vectors.matrices import square

Climbs = tuple[np.ndarray, np.ndarray, np.ndarray]

_LEAST_CAUTION = 0.15  # see `climb._likely_error`


@kernel
def maximise(
    problem: Any,
    start: np.ndarray,
    information: np.ndarray,
    slots: np.ndarray,
    n_slots: int,
    extras: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
) -> Climbs:
    """Fit models that each add some extras to the slots, all from the same start.

    Parameters
    ----------
    problem : a NamedTuple of a class that is registered in `likelihoods`
    start : (groups, values)
    information : (groups, values, values), at or near `start`
    slots, n_slots, extras : see `constraints`
    bounds : model m has the slots and `extras[bounds[m] : bounds[m + 1]]`
    tolerance : the likely error that may remain in twice the log-likelihood

    Returns
    -------
    fitted : (models, groups, values)
    logliks : (models,)
    statuses : (models,), CONVERGED, OUT_OF_RANGE or STALLED
    """
    guide = bordered(information, slots, n_slots, most_parameters(n_slots, bounds))
    return climb_each(problem, start, guide, slots, n_slots, extras, bounds, tolerance, FULL_CAUTION)


@kernel
def maximise_in_many_groups(
    problem: Any,
    start: np.ndarray,
    information: np.ndarray,
    slots: np.ndarray,
    n_slots: int,
    extras: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
) -> Climbs:
    """As `maximise`, but at a cost in proportion to the number of groups, and not to its cube."""
    guide = sparse(information, slots, n_slots, most_parameters(n_slots, bounds))
    # A decrement that is a sum over many groups is less often small by luck than one over two.
    caution = max(FULL_CAUTION * 2 / len(start), _LEAST_CAUTION)
    return climb_each(problem, start, guide, slots, n_slots, extras, bounds, tolerance, caution)


@kernel
def maximise_tied(
    problem: Any,
    start: np.ndarray,
    start_inverse: np.ndarray,
    slots: np.ndarray,
    pairs: np.ndarray,
    gaps: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
) -> Climbs:
    """Fit models that each tie a few parameters of one that is already fitted, with the results of `maximise`.

    The quadratic at that fit foresees each model's maximum, so a fit usually needs one or two evaluations.

    Parameters
    ----------
    problem, slots, tolerance : as for `maximise`
    start : (groups, values), the maximum with these slots
    start_inverse : (slots, slots), the inverse information there
    pairs : (ties, 2), slots that are to be equal
    gaps : (ties,), the first of each pair less the second, at `start`
    bounds : model m has the ties from `bounds[m]` to `bounds[m + 1]`
    """
    n_slots = len(start_inverse)
    guide = Tied(square(n_slots), start_inverse, np.empty(n_slots), pairs, gaps, bounds)
    no_extras = np.empty((0, 2), np.int64)
    bounds_of_extras = np.zeros(len(bounds), np.int64)
    return climb_each(problem, start, guide, slots, n_slots, no_extras, bounds_of_extras, tolerance, FULL_CAUTION)
