"""The linear model's information, in the notation of `posterior`.

Between values a and b, a person's expected information is

    d_mu[a]' P d_mu[b] + trace(P d_Sigma[a] P d_Sigma[b]) / 2.

Every d_mu is a multiple of one vector, and every d_Sigma a multiple of x y' + y x' for two. Those come from a small
*basis* B: the items' unit vectors, then the columns of Lambda Phi, then those of Lambda. So each entry of the
information needs only a few entries of B'P B. That is A - Z C Z', where in the basis's three parts

    A = [D 0 0; 0 Phi I; 0 I inv(Phi)],    Z = [D Lambda; -I; -inv(Phi)].
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.compiled_positions import further_position, loading_position, mean_position, spread_position
from simmi.kernels.jit import allocating, inlined, kernel
from simmi.kernels.linear.likelihood import linear_loglik
from simmi.kernels.linear.posterior import condition
from simmi.kernels.linear.problem import OFFSET, RESIDUAL_VARIANCE, LinearProblem, LinearWork, linear_work
from simmi.kernels.vectors.simd import (
    LANES,
    Vector,
    add_to,
    clear,
    keep_rolled,
    load,
    load_upto,
    splat,
    store,
    total,
    vectors,
)

_STEP = 1e-5  # of a central difference; about the cube root of the rounding error


class _Derivatives(NamedTuple):
    """For each value, d_mu = of_mean x left and d_Sigma = of_covariance x (left right' + right left')."""

    left: np.ndarray  # places in the basis
    right: np.ndarray
    of_mean: np.ndarray
    of_covariance: np.ndarray


@allocating
def _derivatives(problem: LinearProblem, work: LinearWork, n_values: int) -> _Derivatives:
    n_items = len(work.item_means)
    n_factors, bounds, factors = problem.structure
    first_of_lambda = n_items + n_factors
    left = np.zeros(n_values, np.int64)
    right = np.zeros(n_values, np.int64)
    of_mean = np.zeros(n_values)
    of_covariance = np.zeros(n_values)
    for item in range(n_items):
        offset = further_position(n_items, n_items, n_factors, OFFSET, item)
        left[item] = left[offset] = item
        of_mean[item] = of_mean[offset] = 1.0
        variance = further_position(n_items, n_items, n_factors, RESIDUAL_VARIANCE, item)
        left[variance] = right[variance] = item
        of_covariance[variance] = 0.5
        for entry in range(bounds[item], bounds[item + 1]):
            loading = loading_position(n_items, n_factors, item, factors[entry])
            left[loading] = item
            right[loading] = n_items + factors[entry]
            of_mean[loading] = work.factor_means[factors[entry]]
            of_covariance[loading] = 1.0
            keep_rolled()
    for factor in range(n_factors):
        mean = mean_position(n_items, n_items, n_factors, factor)
        left[mean] = first_of_lambda + factor
        of_mean[mean] = 1.0
        for other in range(factor + 1):
            spread = spread_position(n_items, n_items, n_factors, factor, other)
            left[spread] = first_of_lambda + factor
            right[spread] = first_of_lambda + other
            of_covariance[spread] = 0.5 if other == factor else 1.0
            keep_rolled()
    return _Derivatives(left, right, of_mean, of_covariance)


@inlined
def _fill_a_and_z(
    problem: LinearProblem, work: LinearWork, start: int, stop: int, a: np.ndarray, z: np.ndarray
) -> None:
    n_items = len(work.item_means)
    n_factors, bounds, factors = problem.structure
    first_of_lambda = n_items + n_factors
    clear(a)
    clear(z)
    for item in range(n_items):
        precision = load_upto(problem.rows.seen[item], start, stop) * work.precisions[item]
        store(a, (item, item), precision)
        for entry in range(bounds[item], bounds[item + 1]):
            store(z, (item, factors[entry]), precision * work.loadings[entry])
            keep_rolled()
    for factor in range(n_factors):
        store(z, (n_items + factor, factor), -1.0)
        store(a, (first_of_lambda + factor, n_items + factor), 1.0)
        for other in range(n_factors):
            prior_precision = load(work.prior_precision, (factor, other))
            store(z, (first_of_lambda + factor, other), 0.0 - prior_precision)
            store(a, (n_items + factor, n_items + other), load(work.prior, (factor, other)))
            store(a, (first_of_lambda + factor, first_of_lambda + other), prior_precision)
            keep_rolled()


@inlined
def _subtract_explained(work: LinearWork, z: np.ndarray, products: np.ndarray) -> None:
    """Turn the lower triangle of A, in `products`, into the whole of A - Z C Z'."""
    n_factors = len(work.prior)
    for row in range(len(z)):
        for factor in range(n_factors):
            multiple = splat(0.0)
            for other in range(n_factors):
                multiple -= load(z, (row, other)) * load(work.posterior, (other, factor))
                keep_rolled()
            for column in range(row + 1):
                add_to(products, (row, column), multiple * load(z, (column, factor)))
                keep_rolled()
        for column in range(row):
            store(products, (column, row), load(products, (row, column)))
            keep_rolled()


@inlined
def _add_block(
    by_value: _Derivatives, products: np.ndarray, weights: Vector, summed: np.ndarray, information: np.ndarray
) -> None:
    """Add the traces to the lower triangle of the information, and B'P B to that of `summed`."""
    left, right, _, of_covariance = by_value
    for row in range(len(products)):
        for column in range(row + 1):
            summed[row, column] += total(weights * load(products, (row, column)))
            keep_rolled()
    for a in range(len(left)):
        if of_covariance[a] == 0:
            continue
        for b in range(a + 1):
            if of_covariance[b] != 0:
                straight = load(products, (left[a], left[b])) * load(products, (right[a], right[b]))
                crossed = load(products, (left[a], right[b])) * load(products, (right[a], left[b]))
                information[a, b] += of_covariance[a] * of_covariance[b] * total(weights * (straight + crossed))
            keep_rolled()


@kernel
def expected_information(problem: LinearProblem, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, its (groups, values) gradient and the (groups, values, values) Fisher information.

    The information takes the factor means as values of their own, even with equal regressions.
    """
    work = linear_work(problem)
    n_groups, n_values = values.shape
    n_factors = problem.structure.n_factors
    basis_size = len(work.item_means) + 2 * n_factors
    gradient = np.zeros((n_groups, n_values))
    information = np.zeros((n_groups, n_values, n_values))
    products = vectors(basis_size, basis_size)
    z = vectors(basis_size, n_factors)
    loglik = 0.0
    for group in range(n_groups):
        loglik += linear_loglik(problem, group, values[group], work, gradient[group])  # it unpacks them too
        by_value = _derivatives(problem, work, n_values)
        summed = np.zeros((basis_size, basis_size))
        stop = problem.rows.bounds[group + 1]
        for start in range(problem.rows.bounds[group], stop, LANES):
            root_weights = load_upto(problem.rows.root_weights, start, stop)
            if total(root_weights) > 0:
                condition(problem, work, start, stop)
                _fill_a_and_z(problem, work, start, stop, products, z)
                _subtract_explained(work, z, products)
                _add_block(by_value, products, root_weights * root_weights, summed, information[group])

        left, _, of_mean, _ = by_value
        for a in range(n_values):
            for b in range(a + 1):
                product = summed[max(left[a], left[b]), min(left[a], left[b])]
                information[group, a, b] += of_mean[a] * of_mean[b] * product
                information[group, b, a] = information[group, a, b]
                keep_rolled()
    return loglik, gradient, information


@kernel
def observed_information(problem: LinearProblem, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(groups, `positions`, values): minus the Hessian, by central differences of the gradient.

    It is NaN if a step leaves the values that are possible.
    """
    work = linear_work(problem)
    n_groups, n_values = values.shape
    information = np.empty((n_groups, len(positions), n_values))
    at_lower = np.zeros(n_values)
    at_upper = np.zeros(n_values)
    for group in range(n_groups):
        nudged = values[group].copy()
        for row, position in enumerate(positions):
            nudged[position] = values[group, position] - _STEP
            logliks = linear_loglik(problem, group, nudged, work, at_lower)
            nudged[position] = values[group, position] + _STEP
            logliks += linear_loglik(problem, group, nudged, work, at_upper)
            nudged[position] = values[group, position]
            width = 2 * _STEP if np.isfinite(logliks) else np.nan
            for other in range(n_values):
                information[group, row, other] = (at_lower[other] - at_upper[other]) / width
    return information
