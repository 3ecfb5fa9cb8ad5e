"""BFGS on a likelihood that chooses its nodes anew at each point, which the compiled optimiser cannot.

It follows `kernels.fitting.climb`, but may stop at its first point: most climbs only confirm a maximum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simmi.kernels.fitting.climb import CONVERGED, OUT_OF_RANGE, STALLED
from simmi.kernels.fitting.constraints import newton_step
from simmi.models.core.parameter_table import FIXED
from simmi.models.factors.own_axes import OwnAxes, point_at
from simmi.models.factors.point import Point

_MOST_EVALUATIONS = 200
_LONGEST_MOVE = 1.0  # of a value in one step, or this share of a large one:
_RELATIVE_MOVE = 0.5
_SETTLED_MOVE = 0.03  # a longer step is not taken on trust
_SHARE_IF_SLOW = 0.1  # of the tolerance, once a step was needed: the guide may overstate the curvature
_BACKTRACK = 0.3
_SHORTEST_STEP = 1e-4  # as a share of the full one


class Climbed(NamedTuple):
    values: np.ndarray
    loglik: float
    status: int


def climb(
    point: Point, guide: np.ndarray, slots: np.ndarray, tolerance: float, is_too_far: Callable[[np.ndarray], object]
) -> Climbed:
    """From `point` until the decrement is under `tolerance`; it then takes the step and adds the promised gain.

    It is `OUT_OF_RANGE` once the values are too far, or the factors can no longer have axes of their own.
    """
    n_slots = int(slots.max()) + 1
    is_free = slots != FIXED
    free_slots = slots[is_free]

    def score_at(point: Point) -> np.ndarray:
        return np.bincount(free_slots, point.gradient[is_free], n_slots)

    _, _, _, inverse, _ = newton_step(point.values, np.zeros(slots.shape), guide, slots, n_slots)
    noise = np.exp(-point.setting.digits) * point.setting.people  # the most that other nodes change the likelihood
    score = score_at(point)
    length = 1.0
    allowed = tolerance
    for _ in range(_MOST_EVALUATIONS):
        if not np.isfinite(point.loglik) or length < _SHORTEST_STEP:
            break
        if not isinstance(point, OwnAxes):
            return Climbed(point.values, point.loglik, OUT_OF_RANGE)
        step = inverse @ score
        decrement = score @ step
        change = np.where(is_free, step[slots], 0.0)
        longest = (np.abs(change) / np.maximum(_LONGEST_MOVE, _RELATIVE_MOVE * np.abs(point.values))).max()
        if decrement < allowed and longest < _SETTLED_MOVE:
            return Climbed(point.values + change, point.loglik + decrement / 2, CONVERGED)

        share = length / max(longest, 1.0)
        trial = point_at(point.setting, point.values + share * change, like=point)
        trial_score = score_at(trial)
        # Where the gain is lost in the nodes' error, the slopes at both ends still show it.
        has_risen = trial.loglik > point.loglik - noise and (
            trial.loglik > point.loglik or (score + trial_score) @ step > 0
        )
        if not has_risen:
            length *= _BACKTRACK
            continue
        inverse = _updated(inverse, share * step, score - trial_score)
        point = trial
        score = trial_score
        length = 1.0
        allowed = _SHARE_IF_SLOW * tolerance
        if is_too_far(point.values):
            return Climbed(point.values, point.loglik, OUT_OF_RANGE)
    return Climbed(point.values, point.loglik, STALLED)


def _updated(inverse: np.ndarray, step: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """The BFGS update of an inverse information, for a step over which the score fell by `fall`."""
    curvature = step @ fall
    if not curvature > 0:  # not concave along this step: go twice as far next time
        return 2 * inverse
    predicted = inverse @ fall
    half = np.outer(step, (1 + fall @ predicted / curvature) / 2 * step - predicted) / curvature
    return inverse + half + half.T
