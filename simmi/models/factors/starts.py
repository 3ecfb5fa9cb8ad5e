"""Starting values for factors that share no item, from the items' covariances.

If each answer is a normal response cut at thresholds, two items' covariance is about the correlation of their
responses, times each item's sum of normal densities at its thresholds.
"""

import numpy as np
from scipy.special import ndtri

from simmi.models.categorical.model import CategoricalModel
from simmi.models.families.categorical import LOGITS_PER_UNIT

_LEAST_ROOT = 0.1  # of the starting correlation matrix, which is shrunk until it has none smaller
_WEAKEST = 0.2  # starting standardised loading
_STRONGEST = 0.85
_ROUNDS = 3  # of the centroid method
_TYPICAL_RESIDUAL_SD = 0.77  # of a standardised response, which the margins' starting thresholds assume


def from_covariances(model: CategoricalModel, values: np.ndarray) -> np.ndarray:
    """`values`, which come from the margins, with better loadings and correlations."""
    values = values.copy()
    parts = model.table.split(values)
    keys = np.sign(parts.loadings[0])  # (items, factors)
    between_items = _response_correlations(model)
    loadings = _centroid_loadings(between_items, keys)

    # A partial-credit item's slope is on another scale, and a testlet or guessing distorts the correlations.
    spec = model.spec
    if not (spec.has_equal_loadings or spec.model == "gpcm" or spec.testlets or spec.guessing):
        residual_sds = np.sqrt(1 - (loadings**2).sum(axis=1))
        parts.loadings[:] = loadings / residual_sds[:, None] * LOGITS_PER_UNIT["probit"] / model.logits_per_unit
        parts.thresholds[:] *= _TYPICAL_RESIDUAL_SD / residual_sds[model.table.threshold_items]

    # The reference group's Cholesky factor has a unit diagonal, which sets each factor's unit.
    cholesky = np.linalg.cholesky(_factor_correlations(between_items, loadings))
    parts.spreads[:] = cholesky / cholesky.diagonal()[:, None]
    sds = np.linalg.norm(parts.spreads[0], axis=1)
    parts.loadings[:] /= sds
    parts.means[:] *= sds
    return values


def _response_correlations(model: CategoricalModel) -> np.ndarray:
    """(items, items), roughly, with zeros on the diagonal."""
    owners = model.table.threshold_items
    answered = np.maximum(model.answered.sum(axis=0), 1)
    cuts = ndtri((model.passed.sum(axis=0) + 0.5) / (answered[owners] + 1))
    densities = np.bincount(owners, np.exp(-(cuts**2) / 2)) / np.sqrt(2 * np.pi)
    units = densities * answered / np.sqrt(model.patterns.counts.sum())
    correlations = np.clip(model.within_products / np.outer(units, units), -1, 1)
    np.fill_diagonal(correlations, 0.0)
    return correlations


def _centroid_loadings(between_items: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Standardised (items, factors) loadings with the signs of `keys`, by Thurstone's centroid method."""
    with_rest = keys * (between_items @ keys)
    sizes = np.abs(keys) * (_WEAKEST + _STRONGEST) / 2
    for _ in range(_ROUNDS):
        with_all = np.maximum(with_rest + sizes**2, 0.0)
        totals = np.maximum(with_all.sum(axis=0), _WEAKEST**2)
        sizes = np.abs(keys) * np.clip(with_all / np.sqrt(totals), _WEAKEST, _STRONGEST)
    return keys * sizes


def _factor_correlations(between_items: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """By least squares, and then shrunk to be positive definite."""
    squares = np.maximum((loadings**2).sum(axis=0), _WEAKEST**2)
    correlations = loadings.T @ between_items @ loadings / np.outer(squares, squares)
    np.fill_diagonal(correlations, 1.0)
    shortfall = max(_LEAST_ROOT - np.linalg.eigvalsh(correlations)[0], 0.0)
    return (correlations + shortfall * np.eye(len(correlations))) / (1 + shortfall)
