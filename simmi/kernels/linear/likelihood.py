"""The normal one-factor model with means, from each group's sufficient statistics.

A group's `values` are k intercepts, k loadings, the factor mean, the factor variance, k residual
variances and k offsets. Offsets add to the intercepts; they carry the predictors' bias in
Millsap's Case Two. Variances may go negative, so that an inadmissible solution shows as one.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.vectors.matrices import border, multiply

LARGEST_VALUE = 100.0  # the data are standardised, so a value beyond this is running away


class LinearProblem(NamedTuple):
    sizes: np.ndarray  # (groups,)
    means: np.ndarray  # (groups, k)
    covariances: np.ndarray  # (groups, k, k), divided by n
    # Whether the factor mean is sum(loading * offset / residual variance), in place of a value.
    # That makes the groups' regressions coincide (Millsap, 2007, equation 13 set to zero).
    equal_regressions: bool


class LinearWork(NamedTuple):
    precision: np.ndarray
    row: np.ndarray
    residual: np.ndarray
    solved: np.ndarray
    by_mean: np.ndarray  # (D, k): each value's derivative of the mean vector
    by_left: np.ndarray  # and of the covariance matrix, as left right' + right left'
    by_right: np.ndarray
    misfit: np.ndarray
    half: np.ndarray


@allocating
def linear_work(problem: LinearProblem) -> LinearWork:
    k = problem.means.shape[1]
    shape, square = (4 * k + 2, k), (k, k)
    return LinearWork(
        np.empty(square),
        np.empty(k),
        np.empty(k),
        np.empty(k),
        np.zeros(shape),
        np.zeros(shape),
        np.zeros(shape),
        np.empty(square),
        np.empty(square),
    )


@helper
def _moments(problem: LinearProblem, g: int, values: np.ndarray, work: LinearWork) -> float:
    """Fill the precision, the residual means and the derivatives. Returns log det, or NaN."""
    k = len(work.row)
    loadings, residuals, offsets = values[k : 2 * k], values[2 * k + 2 : 3 * k + 2], values[3 * k + 2 :]
    mean, variance, tied = values[2 * k], values[2 * k + 1], problem.equal_regressions
    if tied:
        mean = 0.0
        for j in range(k):
            mean += loadings[j] * offsets[j] / residuals[j]
    log_determinant = 0.0
    for i in range(k):
        for j in range(i + 1):
            work.row[j] = variance * loadings[i] * loadings[j]
        work.row[i] += residuals[i]
        log_determinant += np.log(border(work.precision, i, work.row, 0.0))
        work.residual[i] = problem.means[g, i] - values[i] - offsets[i] - loadings[i] * mean
        share = tied / residuals[i] if tied else 0.0
        for j in range(k):
            work.by_mean[k + i, j] = loadings[j] * offsets[i] * share
            work.by_mean[2 * k + 2 + i, j] = -loadings[j] * loadings[i] * offsets[i] * share * share
            work.by_mean[3 * k + 2 + i, j] = loadings[j] * loadings[i] * share
            work.by_right[k + i, j] = loadings[j]
        work.by_mean[i, i] = 1.0
        work.by_mean[k + i, i] += mean
        work.by_mean[2 * k, i] = 0.0 if tied else loadings[i]
        work.by_mean[3 * k + 2 + i, i] += 1.0
        work.by_left[k + i, i] = variance
        work.by_left[2 * k + 1, i], work.by_right[2 * k + 1, i] = loadings[i] / 2, loadings[i]
        work.by_left[2 * k + 2 + i, i], work.by_right[2 * k + 2 + i, i] = 0.5, 1.0
    return log_determinant


@helper
def linear_loglik(problem: LinearProblem, values: np.ndarray, work: LinearWork, gradient: np.ndarray) -> float:
    k, loglik = len(work.row), 0.0
    for g in range(len(values)):
        discrepancy = k * np.log(2 * np.pi) + _moments(problem, g, values[g], work)
        if not np.isfinite(discrepancy):
            return -np.inf
        discrepancy += multiply(work.precision, k, work.residual, work.solved)
        for i in range(k):
            multiply(problem.covariances[g], k, work.precision[i], work.half[i])
            discrepancy += work.half[i, i]
            multiply(work.precision, k, work.half[i], work.misfit[i])
            for j in range(k):
                work.misfit[i, j] += work.solved[i] * work.solved[j] - work.precision[i, j]
        loglik -= problem.sizes[g] * discrepancy / 2
        for d in range(values.shape[1]):
            derivative = 0.0
            for i in range(k):
                derivative += work.by_mean[d, i] * work.solved[i]
                if work.by_left[d, i] != 0:
                    for j in range(k):
                        derivative += work.by_left[d, i] * work.misfit[i, j] * work.by_right[d, j]
            gradient[g, d] = problem.sizes[g] * derivative
    return loglik


@helper
def linear_in_range(problem: LinearProblem, values: np.ndarray, work: LinearWork) -> bool:
    k = len(work.row)
    for g in range(len(values)):
        for d in range(2 * k + 2, 3 * k + 2):
            if values[g, d] < -LARGEST_VALUE:
                return False
    return True


@kernel
def expected_information(problem: LinearProblem, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, its (groups, D) gradient and the (groups, D, D) Fisher information."""
    work = linear_work(problem)
    (groups, size), k = values.shape, len(work.row)
    gradient, information = np.zeros((groups, size)), np.empty((groups, size, size))
    loglik = linear_loglik(problem, values, work, gradient)
    mean, left, right = np.empty(k), np.empty(k), np.empty(k)
    for g in range(groups):
        _moments(problem, g, values[g], work)
        for d in range(size):
            multiply(work.precision, k, work.by_mean[d], mean)
            multiply(work.precision, k, work.by_left[d], left)
            multiply(work.precision, k, work.by_right[d], right)
            for e in range(d + 1):
                means = lefts = rights = left_right = right_left = 0.0
                for j in range(k):
                    means += mean[j] * work.by_mean[e, j]
                    lefts += left[j] * work.by_left[e, j]
                    rights += right[j] * work.by_right[e, j]
                    left_right += left[j] * work.by_right[e, j]
                    right_left += right[j] * work.by_left[e, j]
                entry = problem.sizes[g] * (means + lefts * rights + left_right * right_left)
                information[g, d, e] = information[g, e, d] = entry
    return loglik, gradient, information


@kernel
def group_moments(scores: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From (k, people) scores: each indicator's centre (the first group's mean) and scale (the SD
    within groups), and in those units each group's means and covariances."""
    k, groups = len(scores), len(bounds) - 1
    means, covariances = np.empty((groups, k)), np.empty((groups, k, k))
    centre, scale = np.empty(k), np.zeros(k)
    for g in range(groups):
        n = bounds[g + 1] - bounds[g]
        for i in range(k):
            x, summed = scores[i, bounds[g] :], 0.0
            for person in range(n):
                summed += x[person]
            means[g, i] = summed / n
            for j in range(i + 1):
                y, x_mean, y_mean, summed = scores[j, bounds[g] :], means[g, i], means[g, j], 0.0
                for person in range(n):
                    summed += (x[person] - x_mean) * (y[person] - y_mean)
                covariances[g, i, j] = covariances[g, j, i] = summed / n
            scale[i] += covariances[g, i, i] * n / bounds[-1]
    for i in range(k):
        centre[i], scale[i] = means[0, i], np.sqrt(scale[i])
    for g in range(groups):
        for i in range(k):
            means[g, i] = (means[g, i] - centre[i]) / scale[i]
            for j in range(k):
                covariances[g, i, j] /= scale[i] * scale[j]
    return centre, scale, means, covariances
