"""Which way a trait points, and which items point against it.

The likelihood is the same if a factor and its loadings change sign, so a rule must choose: a trait points
the way of most of its items or, in a tie, the way of the first.
"""

from collections.abc import Sequence

import numpy as np

# Standard errors below zero, for a one-sided 1% test. An item that barely relates to the rest has a sign
# by chance, and stays as its author keyed it.
_CLEARLY = 2.33


def direction(loadings: Sequence[float]) -> int:
    """What to multiply one factor by, 1 or -1, to make it follow the rule. A loading of 0 has no vote."""
    if min(loadings) >= 0:
        return 1
    votes = [1 if loading > 0 else -1 for loading in loadings if loading != 0]
    return 1 if (sum(votes) or votes[0]) > 0 else -1


def directions(loadings: np.ndarray) -> np.ndarray:
    """(..., factors): the `direction` of each factor in (..., items, factors) loadings. NaN has no vote."""
    votes = (loadings.real > 0).astype(int) - (loadings.real < 0)
    first_voter = (votes != 0).argmax(axis=-2, keepdims=True)
    first_vote = np.take_along_axis(votes, first_voter, axis=-2).squeeze(-2)
    majority = votes.sum(axis=-2)
    return np.where(np.where(majority == 0, first_vote, majority) < 0, -1, 1)


def keying_signs(loadings: np.ndarray) -> np.ndarray:
    """From (items, factors) loadings: -1 for each item that points against its trait, and otherwise 1."""
    if loadings.min() < 0:
        loadings = loadings * directions(loadings)
    return np.where(loadings.sum(axis=1) < 0, -1, 1)


def signs_to_follow(reversed_items: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """What to multiply each factor of (items, factors) loadings by, for the marked items to be the negative ones."""
    agreement = np.where(reversed_items, -1.0, 1.0) @ loadings
    return np.where(agreement < 0, -1, 1)


def reversed_by_covariances(covariance: np.ndarray, loads: np.ndarray, n_people: int) -> np.ndarray:
    """Whether each item clearly points against the factor that it has most to do with.

    It needs no fit: only the items' covariances within groups, and which (items, factors) load.
    """
    item_rest_correlations = np.zeros(loads.shape)
    for factor, members in enumerate(loads.T):
        block = covariance[np.ix_(members, members)]
        variances = block.diagonal()
        between_items = block - np.diag(variances)
        signs = _agreeing_signs(between_items)
        with_rest = between_items @ signs
        rest_variances = signs @ block @ signs - 2 * signs * with_rest - variances
        sd_products = np.sqrt(np.maximum(variances * rest_variances, 0))
        item_rest_correlations[members, factor] = with_rest / np.where(sd_products, sd_products, 1)
    z = item_rest_correlations * directions(item_rest_correlations) * np.sqrt(n_people)
    return z[np.arange(len(z)), np.abs(z).argmax(axis=1)] < -_CLEARLY


def _agreeing_signs(between_items: np.ndarray) -> np.ndarray:
    """Signs with which no item covaries negatively with the sum of the others.

    They start as those of the first principal component. Each change raises the variance of the sum, so it ends.
    """
    if (between_items.sum(axis=1) >= 0).all():
        return np.ones(len(between_items))
    signs = np.where(np.linalg.eigh(between_items)[1][:, -1] < 0, -1.0, 1.0)
    rounding = 1e-12 * np.abs(between_items).max()
    while True:
        agreement = signs * (between_items @ signs)
        if agreement.min() >= -rounding:
            return signs
        signs[agreement.argmin()] *= -1
