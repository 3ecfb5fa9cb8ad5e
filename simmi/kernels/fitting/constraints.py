"""From each group's own values to the parameters of a constrained model, and back.

`slots[g, d]` numbers the parameter that value d of group g follows, or is -1 if it is fixed; equal
slots are equality constraints. A release adds `extras`: rows (g, d), each a parameter that moves
that one value away from its slot. Parameters are ordered slots first, then extras.
"""

import numpy as np

from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.vectors.matrices import border, multiply

_UNBOUNDED = 1e6  # a sampling variance that means that the likelihood is flat


@helper
def gather(by_value: np.ndarray, slots: np.ndarray, p: int, extras: np.ndarray, gathered: np.ndarray) -> None:
    for i in range(p):
        gathered[i] = 0.0
    for g in range(slots.shape[0]):
        for d in range(slots.shape[1]):
            if slots[g, d] >= 0:
                gathered[slots[g, d]] += by_value[g, d]
    for i in range(len(extras)):
        gathered[p + i] = by_value[extras[i, 0], extras[i, 1]]


@helper
def move(start: np.ndarray, step: np.ndarray, slots: np.ndarray, p: int, extras: np.ndarray, moved: np.ndarray) -> None:
    for g in range(slots.shape[0]):
        for d in range(slots.shape[1]):
            moved[g, d] = start[g, d] + (step[slots[g, d]] if slots[g, d] >= 0 else 0.0)
    for i in range(len(extras)):
        moved[extras[i, 0], extras[i, 1]] += step[p + i]


@helper
def extra_row(information: np.ndarray, slots: np.ndarray, p: int, extras: np.ndarray, i: int, row: np.ndarray) -> None:
    """The information between extra i and every parameter."""
    g, d = extras[i, 0], extras[i, 1]
    gather(information[g, d : d + 1], slots[g : g + 1], p, extras[:0], row)
    for j in range(len(extras)):
        row[p + j] = information[g, d, extras[j, 1]] if extras[j, 0] == g else 0.0


@allocating
def invert(information: np.ndarray, slots: np.ndarray, p: int, least: float) -> tuple[np.ndarray, int]:
    """The inverse information of the slots, and the first slot whose pivot is too small, or -1."""
    matrix, inverse, weak = np.zeros((p, p)), np.empty((p, p)), -1
    for g in range(slots.shape[0]):
        for d in range(slots.shape[1]):
            if slots[g, d] >= 0:
                for e in range(slots.shape[1]):
                    if slots[g, e] >= 0:
                        matrix[slots[g, d], slots[g, e]] += information[g, d, e]
    for i in range(p):
        if not border(inverse, i, matrix[i], least) > least * abs(matrix[i, i]) and weak < 0:
            weak = i
    return inverse, weak


@kernel
def newton_step(
    values: np.ndarray, gradient: np.ndarray, information: np.ndarray, slots: np.ndarray, p: int
) -> tuple[np.ndarray, float, float, np.ndarray, int]:
    """The values after a Newton step, its decrement and longest relative move, the inverse information,
    and a slot that the information does not determine, or -1."""
    inverse, weak = invert(information, slots, p, 1e-8)
    widest = _UNBOUNDED
    for i in range(p if weak < 0 else 0):
        if inverse[i, i] > widest:
            weak, widest = i, inverse[i, i]
    none = np.empty((0, 2), np.int64)
    score, step, moved = np.empty(p), np.empty(p), np.empty(values.shape)
    gather(gradient, slots, p, none, score)
    decrement = multiply(inverse, p, score, step)
    move(values, step, slots, p, none, moved)
    return moved, decrement, longest_move(values, moved), inverse, weak


@helper
def longest_move(start: np.ndarray, moved: np.ndarray) -> float:
    longest = 0.0
    for g in range(start.shape[0]):
        for d in range(start.shape[1]):
            longest = max(longest, abs(moved[g, d] - start[g, d]) / max(1.0, 0.5 * abs(start[g, d])))
    return longest


@kernel
def efficient_scores(
    gradient: np.ndarray, information: np.ndarray, slots: np.ndarray, p: int, extras: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score and information of the extras when the slots are re-estimated with them."""
    inverse, _ = invert(information, slots, p, 1e-6)
    n = len(extras)
    row, score, shared, solved = np.empty(p + n), np.empty(p + n), np.empty((p, n)), np.empty((n, p))
    efficient = np.empty((n, n))
    gather(gradient, slots, p, extras, score)
    for i in range(n):
        extra_row(information, slots, p, extras, i, row)
        multiply(inverse, p, row, solved[i])
        for j in range(n):
            efficient[i, j] = row[p + j]
        for s in range(p):
            shared[s, i] = row[s]
            score[p + i] -= solved[i, s] * score[s]
    for i in range(n):
        for s in range(p):
            scale = solved[i, s]
            for j in range(n):
                efficient[i, j] -= scale * shared[s, j]
    return score[p:], efficient
