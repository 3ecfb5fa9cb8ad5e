"""The normal one-factor model with means, from each group's sufficient statistics.

    mu    = intercepts + offsets + loadings x factor mean
    Sigma = factor variance x loadings loadings' + diag(residual variances)

Offsets carry the predictors' bias in Millsap's Case Two. Variances may go negative, so that an
inadmissible solution shows as one. `positions` gives the order of a group's values.

A group of n people with means m and covariances S has, with P = inv(Sigma) and r = m - mu,

    loglik = -n / 2 (items x log(2 pi) + log det Sigma + r'P r + trace(P S))      (Sorbom, 1974).
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.compiled_positions import further_position, loading_position, mean_position, spread_position
from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.vectors.matrices import border, multiply

LARGEST_VALUE = 100.0  # the data are standardised, so a value beyond this is running away

# The further kinds of item parameter.
_RESIDUAL_VARIANCE = 0
_OFFSET = 1
_N_FURTHER_KINDS = 2


class LinearProblem(NamedTuple):
    sizes: np.ndarray  # (groups,)
    means: np.ndarray  # (groups, items)
    covariances: np.ndarray  # (groups, items, items), divided by n
    # Whether the factor mean is sum(loading * offset / residual variance), in place of a value.
    # That makes the groups' regressions coincide (Millsap, 2007, equation 13 set to zero).
    equal_regressions: bool


class LinearWork(NamedTuple):
    """Scratch space for one group at a time."""

    precision: np.ndarray  # P
    sigma_row: np.ndarray
    residual: np.ndarray  # r
    solved: np.ndarray  # P r
    d_mu: np.ndarray  # (values, items): mu's derivative by each value
    d_left: np.ndarray  # Sigma's is left right' + right left'
    d_right: np.ndarray
    misfit: np.ndarray  # P (S + r r') P - P
    precision_by_sample: np.ndarray  # P S


@allocating
def linear_work(problem: LinearProblem) -> LinearWork:
    n_items = problem.means.shape[1]
    n_values = further_position(n_items, n_items, 1, _N_FURTHER_KINDS, 0)
    return LinearWork(
        precision=np.empty((n_items, n_items)),
        sigma_row=np.empty(n_items),
        residual=np.empty(n_items),
        solved=np.empty(n_items),
        d_mu=np.zeros((n_values, n_items)),
        d_left=np.zeros((n_values, n_items)),
        d_right=np.zeros((n_values, n_items)),
        misfit=np.empty((n_items, n_items)),
        precision_by_sample=np.empty((n_items, n_items)),
    )


@helper
def _implied_moments(problem: LinearProblem, group: int, values: np.ndarray, work: LinearWork) -> float:
    """Fill P, r and the derivatives of mu and Sigma, from one group's values. Returns log det Sigma, or NaN."""
    n_items = len(work.residual)
    mean_at = mean_position(n_items, n_items, 1, 0)
    variance_at = spread_position(n_items, n_items, 1, 0, 0)
    loadings = values[loading_position(n_items, 1, 0, 0) :]
    residual_variances = values[further_position(n_items, n_items, 1, _RESIDUAL_VARIANCE, 0) :]
    offsets = values[further_position(n_items, n_items, 1, _OFFSET, 0) :]
    variance = values[variance_at]
    mean = values[mean_at]
    if problem.equal_regressions:
        mean = 0.0
        for item in range(n_items):
            mean += loadings[item] * offsets[item] / residual_variances[item]

    log_determinant = 0.0
    for item in range(n_items):
        loading = loadings[item]
        for other in range(item + 1):
            work.sigma_row[other] = variance * loading * loadings[other]
        work.sigma_row[item] += residual_variances[item]
        log_determinant += np.log(border(work.precision, item, work.sigma_row, 0.0))
        work.residual[item] = problem.means[group, item] - values[item] - offsets[item] - loading * mean

        loading_at = loading_position(n_items, 1, item, 0)
        residual_at = further_position(n_items, n_items, 1, _RESIDUAL_VARIANCE, item)
        offset_at = further_position(n_items, n_items, 1, _OFFSET, item)

        # With equal regressions, the item's values move every indicator through the factor mean.
        share = 1 / residual_variances[item] if problem.equal_regressions else 0.0
        for other in range(n_items):
            work.d_mu[loading_at, other] = loadings[other] * offsets[item] * share
            work.d_mu[residual_at, other] = -loadings[other] * loading * offsets[item] * share * share
            work.d_mu[offset_at, other] = loadings[other] * loading * share
            work.d_right[loading_at, other] = loadings[other]
        work.d_mu[item, item] = 1.0
        work.d_mu[loading_at, item] += mean
        work.d_mu[mean_at, item] = 0.0 if problem.equal_regressions else loading
        work.d_mu[offset_at, item] += 1.0

        work.d_left[loading_at, item] = variance
        work.d_left[variance_at, item] = loading / 2
        work.d_right[variance_at, item] = loading
        work.d_left[residual_at, item] = 0.5
        work.d_right[residual_at, item] = 1.0
    return log_determinant


@helper
def linear_loglik(problem: LinearProblem, values: np.ndarray, work: LinearWork, gradient: np.ndarray) -> float:
    """The log-likelihood at (groups, values) `values`, or minus infinity if a Sigma is not positive definite.

    Fills `gradient` with n (d_mu' P r + d_left' misfit d_right).
    """
    n_items = len(work.residual)
    loglik = 0.0
    for group in range(len(values)):
        discrepancy = n_items * np.log(2 * np.pi) + _implied_moments(problem, group, values[group], work)
        if not np.isfinite(discrepancy):
            return -np.inf
        discrepancy += multiply(work.precision, n_items, work.residual, work.solved)
        for i in range(n_items):
            multiply(problem.covariances[group], n_items, work.precision[i], work.precision_by_sample[i])
            discrepancy += work.precision_by_sample[i, i]
            multiply(work.precision, n_items, work.precision_by_sample[i], work.misfit[i])
            for j in range(n_items):
                work.misfit[i, j] += work.solved[i] * work.solved[j] - work.precision[i, j]
        loglik -= problem.sizes[group] * discrepancy / 2

        for position in range(values.shape[1]):
            derivative = 0.0
            for i in range(n_items):
                derivative += work.d_mu[position, i] * work.solved[i]
                if work.d_left[position, i] != 0:
                    for j in range(n_items):
                        derivative += work.d_left[position, i] * work.misfit[i, j] * work.d_right[position, j]
            gradient[group, position] = problem.sizes[group] * derivative
    return loglik


@helper
def linear_in_range(problem: LinearProblem, values: np.ndarray, work: LinearWork) -> bool:
    """Whether no residual variance is running away below zero."""
    n_items = len(work.residual)
    for group in range(len(values)):
        for item in range(n_items):
            if values[group, further_position(n_items, n_items, 1, _RESIDUAL_VARIANCE, item)] < -LARGEST_VALUE:
                return False
    return True


@kernel
def expected_information(problem: LinearProblem, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, its (groups, values) gradient and the (groups, values, values) Fisher information.

    Between values a and b, that is n (d_mu[a]' P d_mu[b] + trace(P d_Sigma[a] P d_Sigma[b]) / 2).
    """
    work = linear_work(problem)
    n_groups, n_values = values.shape
    n_items = len(work.residual)
    gradient = np.zeros((n_groups, n_values))
    information = np.empty((n_groups, n_values, n_values))
    loglik = linear_loglik(problem, values, work, gradient)
    solved_mu = np.empty(n_items)
    solved_left = np.empty(n_items)
    solved_right = np.empty(n_items)
    for group in range(n_groups):
        _implied_moments(problem, group, values[group], work)
        for a in range(n_values):
            multiply(work.precision, n_items, work.d_mu[a], solved_mu)
            multiply(work.precision, n_items, work.d_left[a], solved_left)
            multiply(work.precision, n_items, work.d_right[a], solved_right)
            for b in range(a + 1):
                mu_mu = left_left = right_right = left_right = right_left = 0.0
                for item in range(n_items):
                    mu_mu += solved_mu[item] * work.d_mu[b, item]
                    left_left += solved_left[item] * work.d_left[b, item]
                    right_right += solved_right[item] * work.d_right[b, item]
                    left_right += solved_left[item] * work.d_right[b, item]
                    right_left += solved_right[item] * work.d_left[b, item]
                per_person = mu_mu + left_left * right_right + left_right * right_left
                information[group, a, b] = information[group, b, a] = problem.sizes[group] * per_person
    return loglik, gradient, information


@kernel
def group_moments(scores: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Standardised moments of (items, people) scores. Group g has the people from `bounds[g]` to `bounds[g + 1]`.

    Returns
    -------
    centre : (items,), the first group's means
    scale : (items,), the SDs within groups
    means : (groups, items), in those units
    covariances : (groups, items, items), in those units and divided by n
    """
    n_items = len(scores)
    n_groups = len(bounds) - 1
    means = np.empty((n_groups, n_items))
    covariances = np.empty((n_groups, n_items, n_items))
    pooled_variances = np.zeros(n_items)
    for group in range(n_groups):
        n_people = bounds[group + 1] - bounds[group]
        for item in range(n_items):
            item_scores = scores[item, bounds[group] :]
            summed = 0.0
            for person in range(n_people):
                summed += item_scores[person]
            means[group, item] = summed / n_people
            for other in range(item + 1):
                other_scores = scores[other, bounds[group] :]
                item_mean = means[group, item]
                other_mean = means[group, other]
                summed = 0.0
                for person in range(n_people):
                    summed += (item_scores[person] - item_mean) * (other_scores[person] - other_mean)
                covariances[group, item, other] = covariances[group, other, item] = summed / n_people
            pooled_variances[item] += covariances[group, item, item] * n_people / bounds[-1]

    centre = np.empty(n_items)
    scale = np.empty(n_items)
    for item in range(n_items):
        centre[item] = means[0, item]
        scale[item] = np.sqrt(pooled_variances[item])
    for group in range(n_groups):
        for item in range(n_items):
            means[group, item] = (means[group, item] - centre[item]) / scale[item]
            for other in range(n_items):
                covariances[group, item, other] /= scale[item] * scale[other]
    return centre, scale, means, covariances
