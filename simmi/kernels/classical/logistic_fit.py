"""Logistic regression of one item on a score and the group, by Newton's method with step halving."""

import numpy as np

from simmi.kernels.jit import allocating
from simmi.kernels.vectors.matrices import border, multiply

# The columns of `cells`, which has a row for each group and score that anybody has.
CELL_GROUP = 0
CELL_SCORE = 1
CELL_WRONG = 2  # how many people
CELL_RIGHT = 3
CELL_COLUMNS = 4

# The rows of `coefficients`, which has a column for each group.
INTERCEPTS = 0
SLOPES = 1

# The `terms` of three nested models.
SCORE_ALONE = 0
GROUP_INTERCEPTS = 1
GROUP_INTERCEPTS_AND_SLOPES = 2

MOST_STEPS = 200  # under separation each step gains a constant share of what is left, so this is ample
ROUNDING = 1e-9  # a smaller fall in the log-likelihood is no fall
ALIASED_SHARE = 1e-9  # a coefficient with less than this share of its information to itself does not exist
SETTLED = 1e-7  # twice the gain that the next step promises


@allocating
def logistic_fit(cells: np.ndarray, n_groups: int, terms: int, coefficients: np.ndarray) -> tuple[float, int]:
    """The top log-likelihood (its limit, under separation; NaN on failure) and the number of coefficients that exist.

    `coefficients` holds the starting values, and is updated. A step has the intercepts, then the slopes.
    """
    own_intercepts = terms != SCORE_ALONE
    own_slopes = terms == GROUP_INTERCEPTS_AND_SLOPES
    n_intercepts = n_groups if own_intercepts else 1
    size = n_intercepts + (n_groups if own_slopes else 1)
    inverse = np.empty((size, size))
    step = np.zeros(size)
    trial = coefficients.copy()
    best = -np.inf
    rank = 0
    for _ in range(MOST_STEPS):
        for group in range(n_groups):
            trial[INTERCEPTS, group] = coefficients[INTERCEPTS, group] + step[group if own_intercepts else 0]
            trial[SLOPES, group] = coefficients[SLOPES, group] + step[n_intercepts + (group if own_slopes else 0)]

        loglik = 0.0
        gradient = np.zeros(size)
        information = np.zeros((size, size))  # the lower triangle
        for cell in range(len(cells)):
            group = int(cells[cell, CELL_GROUP])
            score = cells[cell, CELL_SCORE]
            n_wrong = cells[cell, CELL_WRONG]
            n_right = cells[cell, CELL_RIGHT]
            n_people = n_wrong + n_right
            logit = trial[INTERCEPTS, group] + trial[SLOPES, group] * score
            odds = np.exp(-abs(logit))  # of the less likely answer, so that they cannot overflow
            loglik -= n_people * np.log(1 + odds) + abs(logit) * (n_wrong if logit > 0 else n_right)
            residual = n_right - n_people * (1 if logit > 0 else odds) / (1 + odds)
            weight = n_people * odds / (1 + odds) ** 2
            intercept_at = group if own_intercepts else 0
            slope_at = n_intercepts + (group if own_slopes else 0)
            gradient[intercept_at] += residual
            gradient[slope_at] += residual * score
            information[intercept_at, intercept_at] += weight
            information[slope_at, intercept_at] += weight * score
            information[slope_at, slope_at] += weight * score * score
        if loglik < best - ROUNDING:
            for i in range(size):
                step[i] /= 2
            continue

        for group in range(n_groups):
            coefficients[INTERCEPTS, group] = trial[INTERCEPTS, group]
            coefficients[SLOPES, group] = trial[SLOPES, group]
        at_start = best == -np.inf  # the rank is taken here, before separation can flatten the information
        for i in range(size):
            pivot = border(inverse, i, information[i], ALIASED_SHARE)
            if at_start and pivot > ALIASED_SHARE * information[i, i]:
                rank += 1
        best = loglik
        decrement = multiply(inverse, size, gradient, step)
        if decrement < SETTLED:
            return best + decrement / 2, rank
    return np.nan, rank
