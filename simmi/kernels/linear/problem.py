"""Continuous scores as the kernels take them, and the kernels' scratch space.

The data are *rows*. A person of weight w is one row: their scores times sqrt(w). Many people who lack the same
scores are one such row for their means, and a row for each item whose products add up to their sums of squares and
products. So complete data cost the same whatever the number of people.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.compiled_positions import further_position
from simmi.kernels.jit import allocating, signed
from simmi.kernels.vectors.simd import vectors

# The further kinds of item parameter.
RESIDUAL_VARIANCE = 0
OFFSET = 1
N_FURTHER_KINDS = 2


class Rows(NamedTuple):
    scores: np.ndarray  # (items, rows), with 0 for a missing one
    seen: np.ndarray  # (items, rows): 0 for a missing score, and otherwise 1
    root_weights: np.ndarray  # (rows,): the root of how many people's means the row holds; 0 for a row of products
    bounds: np.ndarray  # group g has the rows from bounds[g] to bounds[g + 1]


class Structure(NamedTuple):
    """Which loadings exist, item by item."""

    n_factors: int
    bounds: np.ndarray  # item i has the loadings from bounds[i] to bounds[i + 1]
    factors: np.ndarray  # the factor of each


class LinearProblem(NamedTuple):
    rows: Rows
    structure: Structure
    # Whether the one factor's mean is sum(loading * offset / residual variance), in place of a value.
    # That makes the groups' regressions coincide (Millsap, 2007, equation 13 set to zero).
    equal_regressions: bool


class LinearWork(NamedTuple):
    # One group's parameters.
    loadings: np.ndarray  # in the order of `Structure`
    factor_means: np.ndarray
    item_means: np.ndarray
    precisions: np.ndarray  # 1 / residual variance
    log_variances: np.ndarray  # log |residual variance|
    # Arrays of vectors, with a lane for each of a block of rows.
    prior: np.ndarray  # (factors, factors): Phi
    prior_precision: np.ndarray
    posterior: np.ndarray  # (factors, factors): C
    product: np.ndarray  # (factors, factors)
    pulls: np.ndarray  # (1, factors): Lambda' D r
    traits: np.ndarray  # (1, factors): eta
    slopes: np.ndarray  # (1, values): the gradient


@allocating
def linear_work(problem: LinearProblem) -> LinearWork:
    n_items = len(problem.rows.scores)
    n_factors = problem.structure.n_factors
    single = signed(1)
    return LinearWork(
        loadings=np.empty(len(problem.structure.factors)),
        factor_means=np.empty(n_factors),
        item_means=np.empty(n_items),
        precisions=np.empty(n_items),
        log_variances=np.empty(n_items),
        prior=vectors(n_factors, n_factors),
        prior_precision=vectors(n_factors, n_factors),
        posterior=vectors(n_factors, n_factors),
        product=vectors(n_factors, n_factors),
        pulls=vectors(single, n_factors),
        traits=vectors(single, n_factors),
        slopes=vectors(single, further_position(n_items, n_items, n_factors, N_FURTHER_KINDS, 0)),
    )
