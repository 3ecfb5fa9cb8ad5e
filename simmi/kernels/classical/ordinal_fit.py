"""Proportional-odds regression of one item on a score and the group, by Newton's method with step halving.

    logit P(level >= c) = the group's intercept + the group's slope x score - cut c

The coefficients are the cuts, then any intercepts, then the slopes. One intercept is aliased with the cuts.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.classical.logistic_fit import (
    ALIASED_SHARE,
    GROUP_INTERCEPTS_AND_SLOPES,
    MOST_STEPS,
    ROUNDING,
    SCORE_ALONE,
    SETTLED,
)
from simmi.kernels.jit import allocating, helper
from simmi.kernels.vectors.matrices import border, multiply

_USUAL_SLOPE = 4.0  # of the logit on the share of the top score; a starting value


class Cells(NamedTuple):
    """An entry for each group, score and answer that anybody has."""

    group: np.ndarray
    level: np.ndarray  # the answer, numbered among those that occur
    score: np.ndarray
    people: np.ndarray
    n_groups: int
    n_levels: int


@helper
def _tails(logit: float) -> tuple[float, float]:
    """The chances of falling short and of passing, each with all its digits."""
    odds = np.exp(-abs(logit))
    likelier = 1 / (1 + odds)
    return (odds * likelier, likelier) if logit > 0 else (likelier, odds * likelier)


@helper
def _evaluate(
    cells: Cells, n_intercepts: int, coefficients: np.ndarray, gradient: np.ndarray, information: np.ndarray
) -> float:
    """The log-likelihood, or NaN if cuts are out of order. Adds to the gradient and the information's lower triangle.

    A level's chance is P(pass its cut) x P(fall short of the next) x (1 - exp(its cut - the next)).
    """
    n_cuts = cells.n_levels - 1
    own_slopes = len(coefficients) > n_cuts + n_intercepts + 1
    loglik = 0.0
    for cell in range(len(cells.people)):
        people = cells.people[cell]
        score = cells.score[cell]
        level = cells.level[cell]
        intercept_at = n_cuts + cells.group[cell]
        slope_at = n_cuts + n_intercepts + (cells.group[cell] if own_slopes else 0)
        predictor = coefficients[slope_at] * score + (coefficients[intercept_at] if n_intercepts else 0.0)
        chance = 1.0
        for cut in range(max(level - 1, 0), min(level + 1, n_cuts)):
            short, past = _tails(predictor - coefficients[cut])
            chance *= past if cut < level else short
            residual = people * (short if cut < level else -past)
            weight = people * short * past
            gradient[cut] -= residual
            gradient[slope_at] += residual * score
            information[cut, cut] += weight
            information[slope_at, cut] -= weight * score
            information[slope_at, slope_at] += weight * score * score
            if n_intercepts:
                gradient[intercept_at] += residual
                information[intercept_at, cut] -= weight
                information[intercept_at, intercept_at] += weight
                information[slope_at, intercept_at] += weight * score
        if 0 < level < n_cuts:
            ratio = np.exp(coefficients[level - 1] - coefficients[level])
            if ratio >= 1:
                return np.nan
            chance *= 1 - ratio
            by_gap = people * ratio / (1 - ratio)
            gradient[level - 1] -= by_gap
            gradient[level] += by_gap
            information[level - 1, level - 1] += by_gap / (1 - ratio)
            information[level, level] += by_gap / (1 - ratio)
            information[level, level - 1] -= by_gap / (1 - ratio)
        loglik += people * np.log(chance)
    return loglik


@allocating
def ordinal_fit(cells: Cells, terms: int) -> tuple[float, int]:
    """The top log-likelihood (its limit, under separation; NaN on failure) and how many coefficients exist."""
    n_cuts = cells.n_levels - 1
    n_intercepts = 0 if terms == SCORE_ALONE else cells.n_groups
    size = n_cuts + n_intercepts + (cells.n_groups if terms == GROUP_INTERCEPTS_AND_SLOPES else 1)
    coefficients = np.zeros(size)
    for position in range(n_cuts + n_intercepts, size):
        coefficients[position] = _USUAL_SLOPE
    for cut in range(n_cuts):
        short = past = 0.0
        for cell in range(len(cells.people)):
            short += cells.people[cell] * (cells.level[cell] <= cut)
            past += cells.people[cell] * (cells.level[cell] > cut)
        coefficients[cut] = np.log(short / past)

    inverse = np.empty((size, size))
    step = np.zeros(size)
    trial = np.empty(size)
    best = -np.inf
    rank = 0
    for _ in range(MOST_STEPS):
        for i in range(size):
            trial[i] = coefficients[i] + step[i]
        gradient = np.zeros(size)
        information = np.zeros((size, size))
        loglik = _evaluate(cells, n_intercepts, trial, gradient, information)
        if not loglik >= best - ROUNDING:
            for i in range(size):
                step[i] /= 2
            continue

        at_start = best == -np.inf  # the rank is taken here, before separation can flatten the information
        for i in range(size):
            coefficients[i] = trial[i]
            pivot = border(inverse, i, information[i], ALIASED_SHARE)
            if at_start and pivot > ALIASED_SHARE * information[i, i]:
                rank += 1
        best = loglik
        decrement = multiply(inverse, size, gradient, step)
        if decrement < SETTLED:
            return best + decrement / 2, rank
    return np.nan, rank
