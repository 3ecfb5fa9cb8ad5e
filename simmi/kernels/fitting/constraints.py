"""From each group's own values to the parameters of a constrained model, and back.

`slots[group, position]` numbers the parameter that a value follows, or is -1 if the value is fixed;
equal slots are equality constraints. A release adds `extras`: rows of (group, position), each a
parameter that moves that one value away from its slot. Parameters are ordered slots first, then extras.

Values and gradients are (groups, values) arrays, and the information is (groups, values, values).
"""

import numpy as np

from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.vectors.matrices import border, multiply

# The columns of `extras`.
EXTRA_GROUP = 0
EXTRA_POSITION = 1

NO_SLOT = -1
_UNBOUNDED = 1e6  # a sampling variance that means that the likelihood is flat
_RELATIVE_SCALE = 0.5  # a large value's move is measured against this share of its size

# The least share of a parameter's information that must be its own, given the parameters before it.
_LEAST_SHARE_TO_DETERMINE = 1e-8
_LEAST_SHARE_FOR_SCORES = 1e-6


@helper
def gather(by_value: np.ndarray, slots: np.ndarray, n_slots: int, extras: np.ndarray, by_parameter: np.ndarray) -> None:
    """Turn a derivative by the values into one by the parameters."""
    for slot in range(n_slots):
        by_parameter[slot] = 0.0
    for group in range(slots.shape[0]):
        for position in range(slots.shape[1]):
            if slots[group, position] >= 0:
                by_parameter[slots[group, position]] += by_value[group, position]
    for extra in range(len(extras)):
        by_parameter[n_slots + extra] = by_value[extras[extra, EXTRA_GROUP], extras[extra, EXTRA_POSITION]]


@helper
def move(
    start: np.ndarray, step: np.ndarray, slots: np.ndarray, n_slots: int, extras: np.ndarray, moved: np.ndarray
) -> None:
    """Fill `moved` with the values after a `step` in the parameters."""
    for group in range(slots.shape[0]):
        for position in range(slots.shape[1]):
            slot = slots[group, position]
            moved[group, position] = start[group, position] + (step[slot] if slot >= 0 else 0.0)
    for extra in range(len(extras)):
        moved[extras[extra, EXTRA_GROUP], extras[extra, EXTRA_POSITION]] += step[n_slots + extra]


@helper
def longest_move(start: np.ndarray, moved: np.ndarray) -> float:
    """The largest change in any value: absolute for small values, and relative for large ones."""
    longest = 0.0
    for group in range(start.shape[0]):
        for position in range(start.shape[1]):
            change = abs(moved[group, position] - start[group, position])
            longest = max(longest, change / max(1.0, _RELATIVE_SCALE * abs(start[group, position])))
    return longest


@helper
def extra_row(
    information: np.ndarray, slots: np.ndarray, n_slots: int, extras: np.ndarray, extra: int, row: np.ndarray
) -> None:
    """Fill `row` with the information between one extra and every parameter."""
    group = extras[extra, EXTRA_GROUP]
    position = extras[extra, EXTRA_POSITION]
    gather(information[group, position : position + 1], slots[group : group + 1], n_slots, extras[:0], row)
    for other in range(len(extras)):
        same_group = extras[other, EXTRA_GROUP] == group
        row[n_slots + other] = information[group, position, extras[other, EXTRA_POSITION]] if same_group else 0.0


@allocating
def summed_by_slots(information: np.ndarray, slots: np.ndarray, n_slots: int) -> np.ndarray:
    """The (slots, slots) information."""
    by_slots = np.zeros((n_slots, n_slots))
    for group in range(slots.shape[0]):
        for row in range(slots.shape[1]):
            if slots[group, row] >= 0:
                for column in range(slots.shape[1]):
                    if slots[group, column] >= 0:
                        by_slots[slots[group, row], slots[group, column]] += information[group, row, column]
    return by_slots


@allocating
def invert(by_slots: np.ndarray, least_share: float) -> tuple[np.ndarray, int]:
    """The inverse information of the slots, and the first whose pivot is too small (see `border`), or NO_SLOT."""
    inverse = np.empty(by_slots.shape)
    weak_slot = NO_SLOT
    for slot in range(len(by_slots)):
        pivot = border(inverse, slot, by_slots[slot], least_share)
        if weak_slot == NO_SLOT and not pivot > least_share * abs(by_slots[slot, slot]):
            weak_slot = slot
    return inverse, weak_slot


@kernel
def newton_step(
    values: np.ndarray, gradient: np.ndarray, information: np.ndarray, slots: np.ndarray, n_slots: int
) -> tuple[np.ndarray, float, float, np.ndarray, int]:
    """One step of Newton's method, inv(information) score, in the slots.

    Returns
    -------
    moved : the values after the step
    decrement : score' inv(information) score, which is twice the predicted gain
    longest : the step's `longest_move`
    inverse : (slots, slots), the inverse information
    weak_slot : a slot that the information does not determine, or -1
    """
    inverse, weak_slot = invert(summed_by_slots(information, slots, n_slots), _LEAST_SHARE_TO_DETERMINE)
    if weak_slot == NO_SLOT:
        largest_variance = _UNBOUNDED
        for slot in range(n_slots):
            if inverse[slot, slot] > largest_variance:
                weak_slot = slot
                largest_variance = inverse[slot, slot]
    no_extras = np.empty((0, 2), np.int64)
    score = np.empty(n_slots)
    step = np.empty(n_slots)
    moved = np.empty(values.shape)
    gather(gradient, slots, n_slots, no_extras, score)
    decrement = multiply(inverse, n_slots, score, step)
    move(values, step, slots, n_slots, no_extras, moved)
    return moved, decrement, longest_move(values, moved), inverse, weak_slot


@kernel
def efficient_scores(
    gradient: np.ndarray, information: np.ndarray, slots: np.ndarray, n_slots: int, extras: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score and information of the extras (e) when the slots (s) are re-estimated with them.

    They are U_e - I_es inv(I_ss) U_s and I_ee - I_es inv(I_ss) I_se, as in Rao's score test.
    """
    inverse, _ = invert(summed_by_slots(information, slots, n_slots), _LEAST_SHARE_FOR_SCORES)
    n_extras = len(extras)
    row = np.empty(n_slots + n_extras)
    score = np.empty(n_slots + n_extras)
    cross = np.empty((n_slots, n_extras))  # I_se
    regression = np.empty((n_extras, n_slots))  # I_es inv(I_ss)
    efficient = np.empty((n_extras, n_extras))
    gather(gradient, slots, n_slots, extras, score)
    for extra in range(n_extras):
        extra_row(information, slots, n_slots, extras, extra, row)
        multiply(inverse, n_slots, row, regression[extra])
        for other in range(n_extras):
            efficient[extra, other] = row[n_slots + other]
        for slot in range(n_slots):
            cross[slot, extra] = row[slot]
            score[n_slots + extra] -= regression[extra, slot] * score[slot]
    for extra in range(n_extras):
        for slot in range(n_slots):
            coefficient = regression[extra, slot]
            for other in range(n_extras):
                efficient[extra, other] -= coefficient * cross[slot, other]
    return score[n_slots:], efficient
