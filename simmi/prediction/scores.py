"""The joint distribution of a test's score and the trait in each group, and what a cut on the score selects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import ndtr

from simmi.errors import InputError
from simmi.models.diagnostics.bivariate import both_below
from simmi.prediction.selection_model import SelectionModel

_MOST_SCORES = 20_000  # distinct ones; each takes memory for every group and node
_SCORE_DECIMALS = 9  # sums of weights that agree to this many places are one score
_BRACKET_SDS = 12  # no cut that can be asked for is farther than this from every group's mean

# A group's trait, in its own SDs from its own mean, is integrated over these nodes.
_NODES = np.linspace(-7.5, 7.5, 301)
_NODE_SPACING = _NODES[1] - _NODES[0]
_NODE_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Moments(NamedTuple):
    """Of the score, in each group."""

    means: np.ndarray
    sds: np.ndarray
    trait_correlations: np.ndarray


class Cut(NamedTuple):
    score: float
    share_at_cut: float  # of those tied at the score, the share taken, by lot; NaN where nobody ties
    selected: np.ndarray  # the share of each group
    # From a trait level for each group, in its own SDs: the share of the group that is selected and above that level.
    selected_above: Callable[[np.ndarray], np.ndarray]


def mixture_cut(ratio: float, weights: np.ndarray, means: np.ndarray, sds: np.ndarray) -> float:
    """The point above which `ratio` of a mixture of normal distributions lies."""

    def excess_above(cut: float) -> float:
        return weights @ ndtr((means - cut) / sds) - ratio

    lowest = (means - _BRACKET_SDS * sds).min()
    highest = (means + _BRACKET_SDS * sds).max()
    return brentq(excess_above, lowest, highest, xtol=1e-13 * (highest - lowest))


class NormalScore:
    """With continuous indicators, score and trait are bivariate normal in each group (Millsap and Kwok, 2004)."""

    def __init__(self, model: SelectionModel) -> None:
        curves = model.scored_curves
        assert curves.noise is not None
        # score = intercept + slope * trait + error
        intercepts = -curves.thresholds @ model.item_weights
        slopes = curves.loadings[..., 0] @ model.item_weights
        error_variances = curves.noise @ model.item_weights**2

        sds = np.sqrt((slopes * model.trait_sds) ** 2 + error_variances)
        self.moments = Moments(intercepts + slopes * model.trait_means, sds, slopes * model.trait_sds / sds)
        self.group_weights = model.group_weights

    def at_ratio(self, ratio: float) -> Cut:
        return self.at_score(mixture_cut(ratio, self.group_weights, self.moments.means, self.moments.sds))

    def at_score(self, score: float) -> Cut:
        sds_above_cut = (self.moments.means - score) / self.moments.sds

        def selected_above(trait: np.ndarray) -> np.ndarray:
            return both_below(sds_above_cut, -trait, self.moments.trait_correlations)

        return Cut(score, np.nan, ndtr(sds_above_cut), selected_above)


class SumScore:
    """With binary or ordered items, the score's exact distribution at each node of the trait."""

    def __init__(self, model: SelectionModel) -> None:
        self.scores, self.chances = _score_distribution(model)
        self.overall_chances = self.chances @ _NODE_MASSES @ model.group_weights

    @property
    def moments(self) -> Moments:
        expected_at_nodes = np.tensordot(self.scores, self.chances, axes=1)
        means = expected_at_nodes @ _NODE_MASSES
        mean_squares = self.scores**2 @ (self.chances @ _NODE_MASSES)
        sds = np.sqrt(mean_squares - means**2)
        trait_covariances = expected_at_nodes @ (_NODE_MASSES * _NODES)
        return Moments(means, sds, trait_covariances / sds)

    def at_ratio(self, ratio: float) -> Cut:
        """The highest score that at least `ratio` reach, with as many of those at it as are needed."""
        at_or_above = self.overall_chances[::-1].cumsum()[::-1]
        index = max(int((at_or_above >= ratio).sum()) - 1, 0)
        surplus = at_or_above[index] - ratio
        return self._cut(index, share_at_cut=1 - surplus / self.overall_chances[index])

    def at_score(self, score: float) -> Cut:
        index = int(np.searchsorted(self.scores, score - 10.0**-_SCORE_DECIMALS))
        if index == len(self.scores):
            raise InputError(f"nobody reaches a cut score of {score:g}; the highest score is {self.scores[-1]:g}")
        return self._cut(index, share_at_cut=1.0)

    def _cut(self, index: int, share_at_cut: float) -> Cut:
        chance_of_selection = self.chances[index + 1 :].sum(axis=0) + share_at_cut * self.chances[index]
        masses = chance_of_selection * _NODE_MASSES  # (groups, nodes)
        selected = masses.sum(axis=1)
        # The trait's cut falls between nodes, so the density is integrated up to it as a spline.
        selected_below = CubicSpline(_NODES, masses.T / _NODE_SPACING).antiderivative()

        def selected_above(trait: np.ndarray) -> np.ndarray:
            return selected - selected_below(trait.clip(_NODES[0], _NODES[-1])).diagonal()

        return Cut(self.scores[index], share_at_cut, selected, selected_above)


def _score_distribution(model: SelectionModel) -> tuple[np.ndarray, np.ndarray]:
    """The possible scores in rising order, and their (scores, groups, nodes) chances.

    Items are added one at a time, as in the recursion of Lord and Wingersky (1984).
    """
    curves = model.scored_curves
    traits = model.trait_means[:, None] + model.trait_sds[:, None] * _NODES
    scores = np.zeros(1)
    chances = np.ones((1, *traits.shape))
    for item in np.flatnonzero(model.item_weights).tolist():
        predictor = curves.loadings[:, item] * traits - curves.thresholds[:, item, None]
        by_category = np.array([curves.chances(item, row, group) for group, row in enumerate(predictor)])
        points = model.item_weights[item] * np.arange(by_category.shape[-1])

        reachable = (points[:, None] + scores).round(_SCORE_DECIMALS)
        scores, places = np.unique(reachable, return_inverse=True)
        if len(scores) > _MOST_SCORES:
            raise InputError(f"the item weights give over {_MOST_SCORES:,} distinct scores; round them")

        before = chances
        chances = np.zeros((len(scores), *traits.shape))
        for category, places_after in enumerate(places.reshape(reachable.shape)):
            chances[places_after] += before * by_category[..., category]
    return scores, chances


def score_of(model: SelectionModel) -> NormalScore | SumScore:
    return NormalScore(model) if model.curves.family.is_continuous else SumScore(model)
