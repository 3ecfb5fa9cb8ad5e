"""Chi-squares that allow for scores that are not normal: what lavaan and Mplus call MLR.

With A a model's observed information and B the summed squares of the people's gradients, trace(inv(A) B) is its
number of parameters if the scores are normal. A likelihood-ratio statistic is divided by the difference between
its two models' traces, over its degrees of freedom. Against the saturated model that is lavaan's
`yuan.bentler.mplus` test, and between two others it is Satorra and Bentler's (2001) difference test.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from simmi.models.core.parameter_table import FIXED
from simmi.models.core.solutions import Solution
from simmi.models.linear.model import LinearModel
from simmi.models.linear.sample import people_as_rows
from simmi.models.linear.saturated import Unstructured
from simmi.models.survey.sandwich import Moves, Sandwich, ScoreSums

# With missing scores, the saturated model's information takes memory as the fourth power of the indicators.
MOST_INCOMPLETE_INDICATORS = 60
_PEOPLE_AT_A_TIME = 1024


class Scaled(NamedTuple):
    """Under lavaan's names. All are NaN if the scaling factor is not positive, as can happen in a small sample."""

    chisq: float
    scaling_factor: float
    pvalue: float


def scaled(chisq: float, df: int, trace_difference: float) -> Scaled:
    if df <= 0 or not trace_difference > 0:
        return Scaled(np.nan, np.nan, np.nan)
    factor = trace_difference / df
    return Scaled(chisq / factor, factor, float(chdtrc(df, chisq / factor)))


def squared_gradients(model: LinearModel, values: np.ndarray) -> np.ndarray:
    """(groups, positions, positions): B, by each group's own values."""
    squares = np.zeros(values.shape + values.shape[1:])
    for group in range(len(values)):
        for run in model.people(values, group):
            gradients = run.gradients * model.data.weights_of(run.at)
            squares[group] += gradients @ gradients.T
    return squares


def _by_slots(by_group: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """(groups, positions, positions) matrices, summed into one for the free parameters."""
    size = slots.max() + 1
    summed = np.zeros((size + 1, size + 1))  # the last row takes the fixed values
    np.add.at(summed, (slots[:, :, None], slots[:, None, :]), by_group)
    return summed[:FIXED, :FIXED]


def model_trace(model: LinearModel, fit: Solution) -> float:
    if fit.trouble:
        return np.nan
    information = _by_slots(model.observed_information(fit.values), fit.slots)
    return _trace(information, _by_slots(squared_gradients(model, fit.values), fit.slots))


def _trace(information: np.ndarray, squares: np.ndarray) -> float:
    try:
        return float(np.linalg.solve(information, squares).trace())
    except np.linalg.LinAlgError:
        return np.nan


def saturated_trace(model: LinearModel, fit: Unstructured) -> float:
    is_too_large = not model.sample.is_complete and model.spec.n_items > MOST_INCOMPLETE_INDICATORS
    if is_too_large or not np.isfinite(fit.loglik):
        return np.nan
    trace = 0.0
    for group, (start, stop) in enumerate(pairwise(model.data.bounds)):
        people = people_as_rows(model.data.scores[:, start:stop], model.centre, model.scale)
        deviations = ((people.scores - fit.means[group, :, None]) * people.seen).T
        weights = model.data.weights_of(slice(start, stop))
        if model.sample.is_complete:
            trace += _complete_trace(deviations, weights, fit.covariances[group])
        else:
            trace += _incomplete_trace(
                deviations, people.seen.T, weights, fit.covariances[group], fit.is_estimated[group]
            )
    return trace


def _complete_trace(deviations: np.ndarray, weights: np.ndarray, covariance: np.ndarray) -> float:
    """For a person at squared Mahalanobis distance d, gradient' inv(A) gradient is (d^2 + items) / (2 n)."""
    distances = (deviations @ np.linalg.inv(covariance) * deviations).sum(axis=1)
    return float(weights**2 @ (distances**2 + len(covariance)) / (2 * weights.sum()))


def _incomplete_trace(
    deviations: np.ndarray, seen: np.ndarray, weights: np.ndarray, covariance: np.ndarray, is_estimated: np.ndarray
) -> float:
    """`deviations` and `seen` are (people, items).

    Let P be the inverse covariance matrix of a person's scores, with zeros for the missing ones, and u = P r. Their
    gradient is u by the means, and u_a u_b - P_ab by the covariance ab. With U = u u' - P / 2, their information is

        P_ij                                              between the means i and j,
        P_ia u_b + P_ib u_a                               between the mean i and the covariance ab,
        P_ac U_bd + P_ad U_bc + P_bc U_ad + P_bd U_ac     between the covariances ab and cd.
    """
    n_items = len(covariance)
    first, second = np.tril_indices(n_items)
    pair = np.empty((n_items, n_items), int)  # each one's place among those
    pair[first, second] = pair[second, first] = np.arange(len(first))

    squares = np.zeros((n_items + len(first),) * 2)
    summed_p = np.zeros(len(first))
    p_by_u = np.zeros((len(first), n_items))
    p_by_big_u = np.zeros((len(first), len(first)))
    for start in range(0, len(weights), _PEOPLE_AT_A_TIME):
        run = slice(start, start + _PEOPLE_AT_A_TIME)
        both_seen = seen[run, :, None] * seen[run, None, :]
        precisions = np.linalg.inv(np.where(both_seen, covariance, np.eye(n_items))) * both_seen
        u = (precisions @ deviations[run, :, None])[..., 0]
        p = precisions[:, first, second]
        u_products = u[:, first] * u[:, second]
        gradients = np.hstack([u, u_products - p]) * weights[run, None]
        squares += gradients.T @ gradients
        weighted_p = p.T * weights[run]
        summed_p += weighted_p.sum(axis=1)
        p_by_u += weighted_p @ u
        p_by_big_u += weighted_p @ (u_products - p / 2)

    a, b = first[:, None], second[:, None]
    c, d = first, second
    mean = np.arange(n_items)
    across = p_by_u[pair[mean, a], b] + p_by_u[pair[mean, b], a]
    both_ways = p_by_big_u + p_by_big_u.T
    among_covariances = both_ways[pair[a, c], pair[b, d]] + both_ways[pair[a, d], pair[b, c]]
    information = np.block([[summed_p[pair], across.T], [across, among_covariances]])
    is_free = np.append(is_estimated.diagonal(), is_estimated[first, second])
    free = np.ix_(is_free, is_free)
    return _trace(information[free], squares[free])


def scaled_scan(model: LinearModel) -> list[Scaled]:
    """Each single release against M0.

    The difference in traces is taken at M0, where it is that of the released values' efficient scores alone. So it
    needs no second information for each release, and it is not the small difference of two noisy traces.
    """
    m0 = model.m0
    scan = model.scan()
    tested = model.hypotheses()
    near = model.curvature(m0.values)
    squares = squared_gradients(model, m0.values)
    # Where M0 does not fit, the gradients have a mean, which is no part of their variance.
    squares -= near.gradient[:, :, None] * near.gradient[:, None, :] / model.sample.sizes[:, None, None]
    sandwich = Sandwich(near, m0.slots, ScoreSums.from_squares(squares))

    tests = []
    for statistic, (start, stop) in zip(scan.statistic.tolist(), pairwise(tested.bounds)):
        moves = Moves.of_extras(tested.extras[start:stop], m0.slots.shape[1])
        trace = _trace(sandwich.efficient_information(moves), sandwich.score_covariance(moves))
        tests.append(scaled(statistic, stop - start, trace))
    return tests
