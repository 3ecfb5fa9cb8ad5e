"""How much an item's bias matters, from the gap between two groups' expected scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr


def _normal_rule(points: int) -> tuple[np.ndarray, np.ndarray]:
    nodes = np.linspace(-5, 5, points)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


_NODES, _WEIGHTS = _normal_rule(61)
_ASIDE, _ASIDE_WEIGHTS = _normal_rule(15)


def discriminations(loadings: np.ndarray) -> np.ndarray:
    """An item's loading; or, on several factors, the length of its loadings."""
    single = (loadings.real != 0).sum(axis=-1) <= 1
    return np.where(single, loadings.sum(axis=-1), np.sqrt((loadings**2).sum(axis=-1)))


class Curves(NamedTuple):
    """Every group's expected item scores, as functions of `loadings . eta - threshold`."""

    thresholds: np.ndarray  # (groups, items)
    loadings: np.ndarray  # (groups, items, factors)
    means: np.ndarray
    covariances: np.ndarray
    link: str  # "logit", "probit" or "identity"
    noise: np.ndarray | None = None  # (groups, items) residual variances, for the identity link
    limits: np.ndarray | None = None  # (items, 2) lowest and highest probabilities
    nuisance: np.ndarray | None = None  # (items,) SD of a further normal term in the predictor

    def expected(self, item: int, predictor: np.ndarray) -> np.ndarray:
        if self.link == "identity":
            return predictor
        curve = expit if self.link == "logit" else ndtr
        if self.nuisance is not None and self.nuisance[item]:
            right = curve(predictor[..., None] + self.nuisance[item] * _ASIDE) @ _ASIDE_WEIGHTS
        else:
            right = curve(predictor)
        lowest, highest = (0.0, 1.0) if self.limits is None else self.limits[item]
        return lowest + (highest - lowest) * right


class Effect(NamedTuple):
    difference: float  # the focal group's mean score, less what the reference curve would give it
    dmacs: float  # the root mean square gap between the curves in the focal group, in pooled item SDs


def _scores(curves: Curves, item: int, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over nodes of a group's factors: its own expected score, the reference curve's, and the weights."""
    loadings = curves.loadings[[group, 0], item]
    centre = loadings @ curves.means[group] - curves.thresholds[[group, 0], item]
    (own, shared), (_, other) = (loadings @ curves.covariances[group] @ loadings.T).tolist()
    along = shared / own**0.5 if own > 0 else 0.0
    mine = curves.expected(item, centre[0] + own**0.5 * _NODES)
    if (aside := other - along**2) < 1e-12:
        return mine, curves.expected(item, centre[1] + along * _NODES), _WEIGHTS
    theirs = curves.expected(item, centre[1] + along * _NODES[:, None] + aside**0.5 * _ASIDE)
    return mine.repeat(len(_ASIDE)), theirs.ravel(), np.outer(_WEIGHTS, _ASIDE_WEIGHTS).ravel()


def item_effect(curves: Curves, sizes: Sequence[int], item: int, group: int) -> Effect:
    """dMACS is that of Nye and Drasgow (2011), with the item's SD implied by the model."""
    focal, pooled = _scores(curves, item, group), 0.0
    for g, (scores, _, weights) in ((0, _scores(curves, item, 0)), (group, focal)):
        mean = scores @ weights
        if curves.link == "identity" and curves.noise is not None:
            variance = (scores - mean) ** 2 @ weights + curves.noise[g, item]
        else:
            variance = mean * (1 - mean)
        pooled += max(variance, 0.0) ** 0.5 * (sizes[g] - 1) / (sizes[0] + sizes[group] - 2)
    gap, weights = focal[0] - focal[1], focal[2]
    return Effect(float(gap @ weights), float((gap**2 @ weights) ** 0.5 / pooled) if pooled else 0.0)
