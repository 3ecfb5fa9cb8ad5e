"""The factors' posterior given each row's scores, for a block of rows at a time.

With r a row's scores less their means, and D the diagonal matrix with 1 / residual variance for each score that is
there and 0 for each that is missing, the posterior has covariance and mean (less the prior's)

    C = inv(inv(Phi) + Lambda' D Lambda),    eta = C Lambda' D r.

By Woodbury's identity, these give all that is needed of P, the inverse of the scores' covariance matrix Sigma:

    P = D - D Lambda C Lambda' D,    P r = D (r - Lambda eta),    det Sigma = det Phi / (det D det C).

So a row costs time in proportion to its loadings. The identities also hold for negative variances.
"""

import numpy as np

from simmi.kernels.compiled_positions import further_position, loading_position, mean_position, spread_position
from simmi.kernels.jit import helper, inlined
from simmi.kernels.linear.problem import OFFSET, RESIDUAL_VARIANCE, LinearProblem, LinearWork
from simmi.kernels.vectors.curves import log
from simmi.kernels.vectors.simd import Vector, absolute, add_to, if_less, keep_rolled, load, load_upto, splat, store

# D needs a residual variance that is not 0. At this size, moving it and rounding both cost about eight digits.
_SMALLEST_VARIANCE = 1e-8


@inlined
def invert(matrix: np.ndarray) -> tuple[Vector, Vector]:
    """Invert symmetric matrices in place, by Gauss-Jordan elimination.

    Returns log |determinant| and the number of negative eigenvalues, which is that of negative pivots.
    """
    size = len(matrix)
    determinant = splat(1.0)
    n_negative = splat(0.0)
    for step in range(size):
        pivot = load(matrix, (step, step))
        determinant *= pivot
        n_negative += if_less(pivot, 0.0, 1.0, 0.0)
        reciprocal = 1.0 / pivot
        store(matrix, (step, step), 1.0)
        for column in range(size):
            store(matrix, (step, column), load(matrix, (step, column)) * reciprocal)
            keep_rolled()
        for row in range(size):
            if row != step:
                multiple = 0.0 - load(matrix, (row, step))
                store(matrix, (row, step), 0.0)
                for column in range(size):
                    add_to(matrix, (row, column), multiple * load(matrix, (step, column)))
                    keep_rolled()
    return log(absolute(determinant), 0.0), n_negative


@helper
def unpack(problem: LinearProblem, values: np.ndarray, work: LinearWork) -> tuple[Vector, Vector]:
    """Put one group's values in `work`. Returns what `invert` does, for Phi."""
    n_items = len(work.item_means)
    n_factors, bounds, factors = problem.structure
    residual_variances = values[further_position(n_items, n_items, n_factors, RESIDUAL_VARIANCE, 0) :]
    offsets = values[further_position(n_items, n_items, n_factors, OFFSET, 0) :]

    for factor in range(n_factors):
        work.factor_means[factor] = values[mean_position(n_items, n_items, n_factors, factor)]
        for other in range(n_factors):
            lower = spread_position(n_items, n_items, n_factors, max(factor, other), min(factor, other))
            store(work.prior, (factor, other), values[lower])
            store(work.prior_precision, (factor, other), values[lower])
            keep_rolled()

    equating_mean = 0.0
    for item in range(n_items):
        variance = residual_variances[item]
        if abs(variance) < _SMALLEST_VARIANCE:
            variance = _SMALLEST_VARIANCE
        work.precisions[item] = 1 / variance
        work.log_variances[item] = np.log(abs(variance))
        for entry in range(bounds[item], bounds[item + 1]):
            work.loadings[entry] = values[loading_position(n_items, n_factors, item, factors[entry])]
            equating_mean += work.loadings[entry] * offsets[item] * work.precisions[item]
            keep_rolled()
    if problem.equal_regressions:
        work.factor_means[0] = equating_mean

    for item in range(n_items):
        work.item_means[item] = values[item] + offsets[item]
        for entry in range(bounds[item], bounds[item + 1]):
            work.item_means[item] += work.loadings[entry] * work.factor_means[factors[entry]]
            keep_rolled()
    return invert(work.prior_precision)


@inlined
def condition(problem: LinearProblem, work: LinearWork, start: int, stop: int) -> tuple[Vector, Vector]:
    """Fill C and eta for the block of rows from `start`. Returns what `invert` does, for inv(C)."""
    rows = problem.rows
    n_factors, bounds, factors = problem.structure
    for factor in range(n_factors):
        store(work.pulls, factor, 0.0)
        for other in range(n_factors):
            store(work.posterior, (factor, other), load(work.prior_precision, (factor, other)))
            keep_rolled()

    root_weights = load_upto(rows.root_weights, start, stop)
    for item in range(len(work.item_means)):
        precision = load_upto(rows.seen[item], start, stop) * work.precisions[item]
        deviation = load_upto(rows.scores[item], start, stop) - root_weights * work.item_means[item]
        for entry in range(bounds[item], bounds[item + 1]):
            weighted_loading = precision * work.loadings[entry]
            add_to(work.pulls, factors[entry], weighted_loading * deviation)
            for other in range(bounds[item], bounds[item + 1]):
                add_to(work.posterior, (factors[entry], factors[other]), weighted_loading * work.loadings[other])
                keep_rolled()

    log_determinant, n_negative = invert(work.posterior)
    for factor in range(n_factors):
        trait = splat(0.0)
        for other in range(n_factors):
            trait += load(work.posterior, (factor, other)) * load(work.pulls, other)
            keep_rolled()
        store(work.traits, factor, trait)
    return log_determinant, n_negative
