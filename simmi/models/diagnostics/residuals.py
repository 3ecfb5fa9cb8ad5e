"""How far the items' correlations are from those that a model implies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simmi.data.responses import CONTINUOUS, MISSING, Responses
from simmi.models.categorical.quadrature import rule_for
from simmi.models.diagnostics.effects import Curves
from simmi.models.diagnostics.gram import gram

_STEP = 0.4  # of the grid; correlations need two decimals
_RADIUS = 5.0
_FEWEST_PEOPLE = 20  # for a correlation to count


class Misfit(NamedTuple):
    """Residual correlations within groups, with what sampling alone would give taken out."""

    srmsr: float  # their root mean square (Maydeu-Olivares, 2013)
    worst: float  # the largest size of one pair's mean over the groups, less `_WORST_MARGIN` standard errors
    worst_pair: tuple[int, int]


_WORST_MARGIN = 3.0


def implied_covariances(curves: Curves, group: int) -> np.ndarray:
    """(items, items), for items that are independent given the traits. The diagonal is that of expected scores."""
    weights, nodes = rule_for(curves.means.shape[1], _STEP, _RADIUS).flattened()
    roots, vectors = np.linalg.eigh(curves.covariances[group])
    traits = curves.means[group] + nodes @ (vectors * np.sqrt(roots.clip(0))).T
    predictors = curves.loadings[group] @ traits.T - curves.thresholds[group, :, None]
    scores = np.array([curves.expected(item, predictor, group) for item, predictor in enumerate(predictors)])
    centred = scores - (scores @ weights)[:, None]
    return centred * weights @ centred.T


def misfit(data: Responses, implied: Callable[[int], np.ndarray], design_effect: float = 1.0) -> Misfit:
    """`implied` gives a group's covariances, NaN for any to pass over. A pair uses those who answered both.

    A correlation varies `design_effect` times as much as among independent people of equal weight.
    """
    n_items = len(data.items)
    people = np.zeros((n_items, n_items))
    weighted_residuals = np.zeros((n_items, n_items))
    excess = 0.0
    for group in range(len(data.groups)):
        answered, covariances, variances = _pairwise_moments(data.of_group(group))
        misses = covariances - implied(group)
        answered = answered / design_effect
        counts = np.triu((answered >= _FEWEST_PEOPLE) & (variances * variances.T > 0) & ~np.isnan(misses), 1)
        residuals = np.zeros(answered.shape)
        residuals[counts] = misses[counts] / np.sqrt(variances * variances.T)[counts]
        people += answered * counts
        weighted_residuals += answered * residuals
        excess += (answered * residuals**2 - 1)[counts].sum()  # a residual's sampling variance is at most 1 / n
    people = np.maximum(people, np.finfo(float).eps)
    sizes = np.abs(weighted_residuals) / people - _WORST_MARGIN / np.sqrt(people)
    first, second = np.unravel_index(sizes.argmax(), sizes.shape)
    return Misfit(float(np.sqrt(max(excess, 0.0) / people.sum())), max(sizes.max(), 0.0), (int(first), int(second)))


def _pairwise_moments(data: Responses) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(items, items), among those who answered both: their number, the covariance, and the row item's variance."""
    n_items, n_people = data.scores.shape
    is_continuous = CONTINUOUS in data.categories

    def terms(part: slice, _: type) -> np.ndarray:
        scores = data.scores[:, part].astype(float)
        seen = ~np.isnan(scores) if is_continuous else scores != MISSING
        scores[~seen] = 0.0
        stacked = np.vstack([seen, scores, scores**2])
        return stacked if data.weights is None else stacked * np.sqrt(data.weights[part])

    sums = gram(terms, n_people, 3 * n_items).reshape(3, n_items, 3, n_items)
    answered = sums[0, :, 0]
    divisor = np.maximum(answered, 1)
    means = sums[1, :, 0] / divisor
    variances = sums[2, :, 0] / divisor - means**2
    return answered, sums[1, :, 1] / divisor - means * means.T, np.where(variances > 1e-12, variances, 0.0)
