"""Guides that hold the whole inverse information: with a model's extras added, or with its ties made. See `climb`."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.fitting.climb import add_pair, begin, double, times
from simmi.kernels.fitting.constraints import NO_SLOT, extra_row, invert, summed_by_slots
from simmi.kernels.jit import formula, helper
from simmi.kernels.vectors.matrices import add_outer, border, copy_into, multiply, square

# The information is a poor guide if less than this share of a parameter's is its own (see `border`),
LEAST_SHARE_OF_SLOT = 1e-4
LEAST_SHARE_OF_EXTRA = 0.01
_LEAST_INFORMATION_OF_EXTRA = 1.0  # or if an extra's standard error is over 1,
MOST_VARIANCE_OF_SLOT = 9.0  # or a slot's over 3, as on the ridge of a test with no common factor


class Bordered(NamedTuple):
    inverse: np.ndarray  # of the model in hand
    start_inverse: np.ndarray  # of the slots
    is_well_curved: bool  # in the slots
    information: np.ndarray
    slots: np.ndarray


class Tied(NamedTuple):
    """The last three fields are arguments of `optimiser.maximise_tied`."""

    inverse: np.ndarray
    start_inverse: np.ndarray
    column: np.ndarray  # scratch
    pairs: np.ndarray
    gaps: np.ndarray
    bounds: np.ndarray


@formula
def is_firm(pivot: float, information: float) -> bool:
    """Whether an extra is well determined, if the parameters before it leave `pivot` of its information."""
    return pivot > max(LEAST_SHARE_OF_EXTRA * abs(information), _LEAST_INFORMATION_OF_EXTRA)


@formula
def is_steady(variance: float) -> bool:
    """Whether a slot with this sampling variance is well determined."""
    return variance < MOST_VARIANCE_OF_SLOT


@formula
def bordered(information: np.ndarray, slots: np.ndarray, n_slots: int, most_parameters: int) -> Bordered:
    start_inverse, weak_slot = invert(summed_by_slots(information, slots, n_slots), LEAST_SHARE_OF_SLOT)
    is_well_curved = weak_slot == NO_SLOT
    for slot in range(n_slots):
        is_well_curved &= is_steady(start_inverse[slot, slot])
    return Bordered(square(most_parameters), start_inverse, is_well_curved, information, slots)


@helper
def _begin_bordered(guide: Bordered, size: int, model: int, extras: np.ndarray, row: np.ndarray) -> tuple[bool, float]:
    """Grow the slots' inverse information by the extras."""
    n_slots = len(guide.start_inverse)
    copy_into(guide.start_inverse, guide.inverse)
    is_well_curved = guide.is_well_curved
    for extra in range(len(extras)):
        extra_row(guide.information, guide.slots, n_slots, extras, extra, row)
        pivot = border(guide.inverse, n_slots + extra, row, LEAST_SHARE_OF_EXTRA)
        is_well_curved &= is_firm(pivot, row[n_slots + extra])
    return is_well_curved, 0.0


@helper
def _begin_tied(guide: Tied, size: int, model: int, extras: np.ndarray, step: np.ndarray) -> tuple[bool, float]:
    """Fill `step` with the quadratic's best way to close the gaps, and make the inverse keep them closed.

    Both are a normal distribution's, given each gap in turn. The step's decrement is Wald's statistic.
    """
    inverse = guide.inverse
    column = guide.column
    copy_into(guide.start_inverse, inverse)
    for i in range(size):
        step[i] = 0.0
    statistic = 0.0
    for tie in range(guide.bounds[model], guide.bounds[model + 1]):
        first = guide.pairs[tie, 0]
        second = guide.pairs[tie, 1]
        for i in range(size):
            column[i] = inverse[first, i] - inverse[second, i]
        variance = column[first] - column[second]
        gap = guide.gaps[tie] + step[first] - step[second]
        for i in range(size):
            step[i] -= column[i] * gap / variance
        add_outer(inverse, size, -1 / variance, column, column)
        statistic += gap * gap / abs(variance)  # positive even if the guide is not, since it marks a first step
    is_well_curved = True  # any slot may be a freed one here, so each is held to an extra's limit
    for slot in range(size):
        is_well_curved &= inverse[slot, slot] * _LEAST_INFORMATION_OF_EXTRA < 1
    return is_well_curved, statistic


@helper
def _times(guide: Bordered | Tied, size: int, vector: np.ndarray, product: np.ndarray) -> float:
    return multiply(guide.inverse, size, vector, product)


@helper
def _add_pair(guide: Bordered | Tied, size: int, left: np.ndarray, right: np.ndarray) -> None:
    add_outer(guide.inverse, size, 1.0, left, right)
    add_outer(guide.inverse, size, 1.0, right, left)


@helper
def _double(guide: Bordered | Tied, size: int) -> None:
    for i in range(size):
        for j in range(size):
            guide.inverse[i, j] *= 2.0


begin.versions |= {Bordered: _begin_bordered, Tied: _begin_tied}
times.versions |= {Bordered: _times, Tied: _times}
add_pair.versions |= {Bordered: _add_pair, Tied: _add_pair}
double.versions |= {Bordered: _double, Tied: _double}
