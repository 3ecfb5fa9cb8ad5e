"""The eight-point Gauss rule of a distribution on a one-dimensional grid.

The distribution's monic orthogonal polynomials follow p[n + 1](z) = (z - a[n]) p[n](z) - b[n] p[n - 1](z).
The rule's nodes are the roots of p[8], and its weights are |p[7]|^2 / (p[7] p[8]') there.
See Gautschi (2004), Orthogonal Polynomials: Computation and Approximation.
"""

import numpy as np

from simmi.kernels.categorical.problem import FIRST_COORDINATE, WEIGHT
from simmi.kernels.jit import helper
from simmi.kernels.vectors.simd import LANES, if_less, load, splat, store, total

# The rows of `measure`: the distribution, and two polynomials' values on the grid.
MASSES = 0
_PREVIOUS = 1
_CURRENT = 2
MEASURE_ROWS = 3

# The rows of `recurrence`.
_A = 0
_B = 1
RECURRENCE_SHAPE = (2, LANES)

_FIRST_REACH = 6  # SDs; halving from there finds roots up to twice as far from the mean
_OFF_CENTRE = 7  # the search starts this fraction of its reach from the mean, where p[1] has no sign
_BISECTIONS = 8  # enough to part the roots
_NEWTON_STEPS = 4  # enough, from there, for full precision
_RANKS = np.arange(LANES) + 0.5  # lane i looks for the point where the count of roots below passes i


@helper
def find_recurrence(grid: np.ndarray, measure: np.ndarray, recurrence: np.ndarray) -> float:
    """Stieltjes's procedure: fill `recurrence` for the masses `measure[MASSES]`. Returns |p[7]|^2."""
    for tile in range(len(grid)):
        store(measure, (_PREVIOUS, tile), 0.0)
        store(measure, (_CURRENT, tile), 1.0)
    previous_norm = 1.0
    for degree in range(LANES):
        norms = moments = splat(0.0)
        for tile in range(len(grid)):
            current = load(measure, (_CURRENT, tile))
            mass = load(measure, (MASSES, tile)) * current * current
            norms += mass
            moments += mass * load(grid, (tile, FIRST_COORDINATE))
        norm = total(norms)
        recurrence[_A, degree] = total(moments) / norm
        recurrence[_B, degree] = norm / previous_norm
        previous_norm = norm
        for tile in range(len(grid)):
            current = load(measure, (_CURRENT, tile))
            gap = load(grid, (tile, FIRST_COORDINATE)) - recurrence[_A, degree]
            following = gap * current - recurrence[_B, degree] * load(measure, (_PREVIOUS, tile))
            store(measure, (_PREVIOUS, tile), current)
            store(measure, (_CURRENT, tile), following)
    return previous_norm


@helper
def find_rule(recurrence: np.ndarray, last_norm: float, rule: np.ndarray) -> None:
    """Make the single tile `rule` the Gauss rule, from the results of `find_recurrence`.

    Each lane bisects for one root by Sturm's count, and polishes it by Newton's method.
    """
    mean = recurrence[_A, 0]
    variance = recurrence[_B, 1]
    reach = _FIRST_REACH * np.sqrt(variance)
    root = splat(mean + reach / _OFF_CENTRE)
    for step in range(_BISECTIONS + _NEWTON_STEPS):
        value = splat(1.0)
        previous = slope = previous_slope = roots_below = splat(0.0)
        for degree in range(LANES):
            gap = root - recurrence[_A, degree]
            next_slope = value + gap * slope - recurrence[_B, degree] * previous_slope
            next_value = gap * value - recurrence[_B, degree] * previous
            previous_slope = slope
            slope = next_slope
            previous = value
            value = next_value
            roots_below += if_less(0.0, previous * value, 1.0, 0.0)
        if step < _BISECTIONS:
            root += if_less(roots_below, load(_RANKS, 0), reach, -reach)
            reach /= 2
        else:
            root -= value / slope
    store(rule, (0, WEIGHT), last_norm / (previous * slope))
    store(rule, (0, FIRST_COORDINATE), root)
