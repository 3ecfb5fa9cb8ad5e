"""The little linear algebra that kernels need. `np.linalg` compiles slowly and calls slowly.

Each function works on the leading `size` rows and columns, so that one array serves matrices of any size.
"""

import numpy as np

from simmi.kernels.jit import allocating, formula, helper, inlined, unsigned
from simmi.kernels.vectors.simd import LANES, clear, keep_rolled, load_upto, splat, store_upto, total, vectors

_LEAST_PIVOT = 1e-12  # keeps a row of zeros from dividing by zero


@allocating
def square(size: int) -> np.ndarray:
    """A matrix of zeros whose rows are padded to whole vectors, which makes adding to it two or three times as fast."""
    n_vectors = (size + LANES - 1) // LANES
    padded = vectors(size, n_vectors)
    clear(padded)
    return padded.reshape((size, n_vectors * LANES))


@helper
def copy_into(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a matrix into the top left of another."""
    n_columns = source.shape[1]
    for column in range(0, n_columns, LANES):
        for row in range(unsigned(source.shape[0])):
            store_upto(target[row], column, n_columns, load_upto(source[row], column, n_columns))
            keep_rolled()


@helper
def dot(left: np.ndarray, right: np.ndarray) -> float:
    summed = splat(0.0)
    for first in range(0, len(left), LANES):
        summed += load_upto(left, first, len(left)) * load_upto(right, first, len(left))
        keep_rolled()
    return total(summed)


@helper
def add_multiple(target: np.ndarray, scale: float, vector: np.ndarray) -> None:
    """target += scale * vector."""
    size = len(target)
    for first in range(0, size, LANES):
        store_upto(target, first, size, load_upto(target, first, size) + scale * load_upto(vector, first, size))
        keep_rolled()


@helper
def multiply(matrix: np.ndarray, size: int, vector: np.ndarray, product: np.ndarray) -> float:
    """Set product = matrix @ vector, for a symmetric matrix. Returns the quadratic form, vector @ product."""
    form = splat(0.0)
    for column in range(0, size, LANES):
        # Even and odd rows are summed apart, so that neither sum waits for the other.
        even = vector[size - 1] * load_upto(matrix[size - 1], column, size) if size % 2 else splat(0.0)
        odd = splat(0.0)
        for row in range(unsigned(0), unsigned(size - size % 2), unsigned(2)):
            following = row + unsigned(1)
            even += vector[row] * load_upto(matrix[row], column, size)
            odd += vector[following] * load_upto(matrix[following], column, size)
            keep_rolled()
        summed = even + odd
        store_upto(product, column, size, summed)
        form += summed * load_upto(vector, column, size)
    return total(form)


@inlined
def add_outer(matrix: np.ndarray, size: int, scale: float, left: np.ndarray, right: np.ndarray) -> None:
    """matrix += scale * outer(left, right)."""
    for column in range(0, size, LANES):
        scaled = scale * load_upto(right, column, size)
        for i in range(unsigned(size)):
            store_upto(matrix[i], column, size, load_upto(matrix[i], column, size) + left[i] * scaled)
            keep_rolled()


@formula
def usable_pivot(pivot: float, diagonal: float, least_share: float) -> float:
    """What `border` divides by."""
    return max(pivot, least_share * abs(diagonal)) if pivot > 0 else max(abs(diagonal), _LEAST_PIVOT)


@helper
def border(inverse: np.ndarray, size: int, row: np.ndarray, least_share: float) -> float:
    """Grow the inverse of a symmetric matrix A by the matrix's next `row`, (b, c), which is size + 1 long.

    With u = inv(A) b and the pivot (Schur complement) s = c - b'u, the inverse by blocks is

        [[inv(A) + u u' / s,  -u / s],
         [-u' / s,             1 / s]].

    Returns the pivot: the matrix stays positive definite while pivots are positive. One below
    `least_share` of c is raised to that, which keeps the inverse usable as a guide. If it is not even positive, the
    row is taken as (0, |c|), since raising its pivot would make the later ones more negative still.
    """
    solved = inverse[size]
    pivot = row[size] - multiply(inverse, size, row, solved)
    if not pivot > 0:
        for i in range(size):
            solved[i] = 0.0
    reciprocal = 1 / usable_pivot(pivot, row[size], least_share)
    add_outer(inverse, size, reciprocal, solved, solved)
    for i in range(size):
        inverse[i, size] = solved[i] = -solved[i] * reciprocal
        keep_rolled()
    solved[size] = reciprocal
    return pivot
