"""The normal factor model with means, by full information: each person counts with the scores that they have.

    mu    = intercepts + offsets + Lambda kappa
    Sigma = Lambda Phi Lambda' + diag(residual variances)

Offsets carry the predictors' bias in Millsap's Case Two. Variances may go negative, so that an inadmissible
solution shows as one. `positions` gives the order of a group's values; the spreads hold the lower triangle of Phi.

In the notation of `posterior`, with u = P r, a row of weight w adds

    -(w (scores x log(2 pi) + log det Sigma) + r'u) / 2

to the log-likelihood, sqrt(w) u to its derivative by mu, and (u u' - w P) / 2 to that by Sigma.
"""

import numpy as np

from simmi.kernels.compiled_positions import further_position, loading_position, mean_position, spread_position
from simmi.kernels.fitting.likelihoods import register
from simmi.kernels.jit import helper, inlined
from simmi.kernels.linear.posterior import condition, unpack
from simmi.kernels.linear.problem import OFFSET, RESIDUAL_VARIANCE, LinearProblem, LinearWork, linear_work
from simmi.kernels.vectors.simd import LANES, Vector, add_to, clear, keep_rolled, load, load_upto, splat, store, total

LARGEST_VALUE = 100.0  # the data are standardised, so a value beyond this is running away
_LOG_TWO_PI = float(np.log(2 * np.pi))


@inlined
def _add_items(problem: LinearProblem, work: LinearWork, start: int, stop: int) -> tuple[Vector, Vector]:
    """Add a block's slopes by the items' parameters.

    Returns the items' part of minus twice its log-likelihood, and how many of its residual variances are negative.
    """
    rows = problem.rows
    n_items = len(work.item_means)
    n_factors, bounds, factors = problem.structure
    root_weights = load_upto(rows.root_weights, start, stop)
    weights = root_weights * root_weights
    deviance = splat(0.0)
    n_negative = splat(0.0)
    for item in range(n_items):
        seen = load_upto(rows.seen[item], start, stop)
        precision = seen * work.precisions[item]
        residual = load_upto(rows.scores[item], start, stop) - root_weights * work.item_means[item]
        for entry in range(bounds[item], bounds[item + 1]):
            residual -= work.loadings[entry] * load(work.traits, factors[entry])
            keep_rolled()
        solved = precision * residual  # u
        deviance += solved * residual + weights * seen * (_LOG_TWO_PI + work.log_variances[item])
        if work.precisions[item] < 0:
            n_negative += seen

        leverage = splat(0.0)  # the diagonal of D Lambda C Lambda'
        for entry in range(bounds[item], bounds[item + 1]):
            factor = factors[entry]
            regression = splat(0.0)  # of the factor on the item: P Lambda Phi, which is D Lambda C
            for other in range(bounds[item], bounds[item + 1]):
                regression += work.loadings[other] * load(work.posterior, (factor, factors[other]))
                keep_rolled()
            regression *= precision
            leverage += regression * work.loadings[entry]
            trait = load(work.traits, factor) + root_weights * work.factor_means[factor]
            add_to(
                work.slopes, loading_position(n_items, n_factors, item, factor), solved * trait - weights * regression
            )
        add_to(work.slopes, item, root_weights * solved)
        by_variance = 0.5 * (solved * solved - weights * precision * (1.0 - leverage))
        add_to(work.slopes, further_position(n_items, n_items, n_factors, RESIDUAL_VARIANCE, item), by_variance)
    return deviance, n_negative


@inlined
def _add_factors(work: LinearWork, weights: Vector) -> Vector:
    """Add a block's eta eta' + w (C - Phi) to the spreads' slopes. Returns eta' inv(Phi) eta, the rest of r'u."""
    n_items = len(work.item_means)
    n_factors = len(work.prior)
    distance = splat(0.0)
    for factor in range(n_factors):
        for other in range(n_factors):
            pair = (factor, other)
            product = load(work.traits, factor) * load(work.traits, other)
            distance += product * load(work.prior_precision, pair)
            excess = product + weights * (load(work.posterior, pair) - load(work.prior, pair))
            add_to(work.slopes, spread_position(n_items, n_items, n_factors, factor, other), excess)
            keep_rolled()
    return distance


@inlined
def _finish_slopes(problem: LinearProblem, work: LinearWork) -> None:
    """The slopes that follow from the summed ones: by the offsets, by kappa, and by Phi.

    The last is inv(Phi) M inv(Phi) / 2, where M is what `_add_factors` summed.
    """
    n_items = len(work.item_means)
    n_factors, bounds, factors = problem.structure
    for item in range(n_items):
        by_mean = load(work.slopes, item)
        store(work.slopes, further_position(n_items, n_items, n_factors, OFFSET, item), by_mean)
        for entry in range(bounds[item], bounds[item + 1]):
            factor_mean = mean_position(n_items, n_items, n_factors, factors[entry])
            add_to(work.slopes, factor_mean, by_mean * work.loadings[entry])
            keep_rolled()

    for row in range(n_factors):
        for column in range(n_factors):
            summed = splat(0.0)
            for inner in range(n_factors):
                excess = load(work.slopes, spread_position(n_items, n_items, n_factors, row, inner))
                summed += excess * load(work.prior_precision, (inner, column))
                keep_rolled()
            store(work.product, (row, column), summed)
    for row in range(n_factors):
        for column in range(n_factors):
            summed = splat(0.0)
            if column <= row:
                for inner in range(n_factors):
                    summed += load(work.prior_precision, (row, inner)) * load(work.product, (inner, column))
                    keep_rolled()
            share = 0.5 if column == row else 1.0  # a covariance is in Phi twice
            store(work.slopes, spread_position(n_items, n_items, n_factors, row, column), share * summed)


@helper
def rows_loglik(
    problem: LinearProblem, work: LinearWork, of_prior: tuple[Vector, Vector], first: int, stop: int
) -> float:
    """The log-likelihood of a run of rows, or NaN if a Sigma is not positive definite. Fills `work.slopes`.

    `of_prior` is what `unpack` returned. By Haynsworth's inertia formula, Sigma has as many negative
    eigenvalues as D and Phi together, less those of C.
    """
    prior_log_determinant, negative_in_prior = of_prior
    clear(work.slopes)
    deviance = splat(0.0)
    negative_in_sigma = splat(0.0)
    for start in range(first, stop, LANES):
        root_weights = load_upto(problem.rows.root_weights, start, stop)
        weights = root_weights * root_weights
        log_determinant, negative_in_posterior = condition(problem, work, start, stop)
        of_items, negative_in_items = _add_items(problem, work, start, stop)
        deviance += of_items + _add_factors(work, weights) + weights * (log_determinant + prior_log_determinant)
        negative_in_sigma += negative_in_items + negative_in_prior - negative_in_posterior
    _finish_slopes(problem, work)
    return -total(deviance) / 2 if total(negative_in_sigma) == 0 else np.nan


@inlined
def _through_equating_mean(values: np.ndarray, work: LinearWork, gradient: np.ndarray) -> None:
    """With equal regressions, pass the slope by the factor's mean on to the values that it is made of."""
    n_items = len(work.item_means)
    mean_at = mean_position(n_items, n_items, 1, 0)
    for item in range(n_items):
        offset_at = further_position(n_items, n_items, 1, OFFSET, item)
        residual_at = further_position(n_items, n_items, 1, RESIDUAL_VARIANCE, item)
        slope = gradient[mean_at] * work.precisions[item]
        gradient[loading_position(n_items, 1, item, 0)] += slope * values[offset_at]
        gradient[offset_at] += slope * work.loadings[item]
        gradient[residual_at] -= slope * work.loadings[item] * values[offset_at] * work.precisions[item]
        keep_rolled()
    gradient[mean_at] = 0.0


@helper
def linear_loglik(
    problem: LinearProblem, group: int, values: np.ndarray, work: LinearWork, gradient: np.ndarray
) -> float:
    """One group's log-likelihood, or minus infinity if its values are impossible. Fills its `gradient`."""
    bounds = problem.rows.bounds
    of_prior = unpack(problem, values, work)
    loglik = rows_loglik(problem, work, of_prior, bounds[group], bounds[group + 1])
    if not np.isfinite(loglik):
        return -np.inf
    for position in range(len(values)):
        gradient[position] = total(load(work.slopes, position))
        keep_rolled()
    if problem.equal_regressions:
        _through_equating_mean(values, work, gradient)
    return loglik


@helper
def linear_in_range(problem: LinearProblem, values: np.ndarray, work: LinearWork) -> bool:
    """Whether no residual variance is running away below zero."""
    n_items = len(work.item_means)
    first = further_position(n_items, n_items, problem.structure.n_factors, RESIDUAL_VARIANCE, 0)
    for group in range(len(values)):
        for item in range(n_items):
            if values[group, first + item] < -LARGEST_VALUE:
                return False
    return True


register(LinearProblem, linear_work, linear_loglik, linear_in_range)
