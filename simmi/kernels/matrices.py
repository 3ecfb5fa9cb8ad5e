"""The little linear algebra that kernels need. `np.linalg` compiles slowly and calls slowly."""

import numpy as np

from simmi.kernels.jit import helper


@helper
def multiply(matrix: np.ndarray, n: int, vector: np.ndarray, product: np.ndarray) -> float:
    """product = matrix @ vector over the leading n entries. Returns vector . product."""
    form = 0.0
    for i in range(n):
        summed = 0.0
        for j in range(n):
            summed += matrix[i, j] * vector[j]
        product[i] = summed
        form += summed * vector[i]
    return form


@helper
def border(inverse: np.ndarray, n: int, row: np.ndarray, least: float) -> float:
    """Grow the inverse of a symmetric matrix's leading n x n block by its next `row` (n + 1 long).

    Returns the pivot: the matrix stays positive definite while pivots are positive. One below
    `least` times the diagonal entry is raised to that, which keeps the inverse usable as a guide.
    """
    solved = inverse[n]
    pivot = row[n] - multiply(inverse, n, row, solved)
    reciprocal = 1 / (pivot if pivot > least * abs(row[n]) else max(abs(pivot), least * abs(row[n]), 1e-12))
    for i in range(n):
        scale = solved[i] * reciprocal
        for j in range(n):
            inverse[i, j] += scale * solved[j]
        inverse[i, n] = -scale
    for j in range(n):
        solved[j] *= -reciprocal
    solved[n] = reciprocal
    return pivot
