"""The little linear algebra that kernels need. `np.linalg` compiles slowly and calls slowly."""

import numpy as np

from simmi.kernels.jit import helper, inlined
from simmi.kernels.vectors.simd import LANES, keep_rolled, load_upto, splat, store_upto, total


@helper
def multiply(matrix: np.ndarray, n: int, vector: np.ndarray, product: np.ndarray) -> float:
    """product = matrix @ vector over the leading n entries, for a symmetric matrix. Returns vector . product."""
    form = splat(0.0)
    for j in range(0, n, LANES):
        summed = splat(0.0)
        for i in range(n):
            summed += vector[i] * load_upto(matrix[i], j, n)
            keep_rolled()
        store_upto(product, j, n, summed)
        form += summed * load_upto(vector, j, n)
    return total(form)


@inlined
def add_outer(matrix: np.ndarray, n: int, scale: float, left: np.ndarray, right: np.ndarray) -> None:
    """matrix += scale * outer(left, right) over the leading n entries."""
    for i in range(n):
        row, factor = matrix[i], scale * left[i]
        for j in range(0, n, LANES):
            store_upto(row, j, n, load_upto(row, j, n) + factor * load_upto(right, j, n))
            keep_rolled()


@helper
def border(inverse: np.ndarray, n: int, row: np.ndarray, least: float) -> float:
    """Grow the inverse of a symmetric matrix's leading n x n block by its next `row` (n + 1 long).

    Returns the pivot: the matrix stays positive definite while pivots are positive. One below
    `least` times the diagonal entry is raised to that, which keeps the inverse usable as a guide.
    """
    solved = inverse[n]
    pivot = row[n] - multiply(inverse, n, row, solved)
    reciprocal = 1 / (pivot if pivot > least * abs(row[n]) else max(abs(pivot), least * abs(row[n]), 1e-12))
    add_outer(inverse, n, reciprocal, solved, solved)
    for i in range(n):
        inverse[i, n] = solved[i] = -solved[i] * reciprocal
        keep_rolled()
    solved[n] = reciprocal
    return pivot
