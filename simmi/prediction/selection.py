"""Who is selected on a weighted sum of items, against who has the highest trait (Millsap and Kwok, 2004).

Both cut points are set in the mixture of the groups, and select the same share of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import ndtr

from simmi.errors import InputError
from simmi.models.diagnostics.bivariate import both_below
from simmi.models.diagnostics.effects import Curves

QUADRANTS = ("true_positive", "false_positive", "false_negative", "true_negative")
INDICES = ("selected", "sensitivity", "specificity", "ppv", "adverse_impact")
_MOST_SCORES = 20_000
_NODES = np.linspace(-7.5, 7.5, 301)
_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True, eq=False)
class SelectionModel:
    items: tuple[str, ...]
    groups: tuple[str, ...]
    group_weights: np.ndarray  # they sum to 1
    item_weights: np.ndarray
    curves: Curves  # of one factor

    @property
    def trait(self) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean and SD."""
        return self.curves.means[:, 0], np.sqrt(self.curves.covariances[:, 0, 0])

    def without_bias(self) -> "SelectionModel":
        """Every group with the reference group's items."""
        arrays = {name: getattr(self.curves, name) for name in ("thresholds", "loadings", "noise")}
        shared: dict[str, Any] = {
            name: np.broadcast_to(own[0], own.shape) for name, own in arrays.items() if own is not None
        }
        return replace(self, curves=self.curves._replace(**shared))

    def without_item(self, item: int) -> "SelectionModel":
        return replace(self, item_weights=np.where(np.arange(len(self.items)) == item, 0.0, self.item_weights))


class Outcomes(NamedTuple):
    """A row for each ratio or cut score. Shares are within groups."""

    ratio: np.ndarray
    cut_z: np.ndarray  # on the score
    cut_w: np.ndarray  # on the trait
    share_at_cut: np.ndarray  # of those tied at the cut score, the share taken, by lot
    selected: np.ndarray  # (rows, groups), as are the rest
    qualified: np.ndarray
    true_positive: np.ndarray
    weights: np.ndarray  # (groups,)

    def by_group(self) -> dict[str, np.ndarray]:
        selected, qualified, hit = self.selected, self.qualified, self.true_positive
        quadrants = (hit, selected - hit, qualified - hit, 1 - selected - qualified + hit)
        with np.errstate(divide="ignore", invalid="ignore"):
            indices = {
                "sensitivity": hit / qualified,
                "specificity": quadrants[3] / (1 - qualified),
                "ppv": hit / selected,
                "adverse_impact": selected / selected[:, :1],
                "share_of_selected": selected * self.weights / self.ratio[:, None],
            }
        return {"selected": selected} | dict(zip(QUADRANTS, quadrants)) | indices

    def table(self, groups: Sequence[str]) -> pd.DataFrame:
        cuts = {name: getattr(self, name).repeat(len(groups)) for name in self._fields[:4]}
        shares = {name: values.ravel() for name, values in self.by_group().items()}
        return pd.DataFrame(cuts | {"group": list(groups) * len(self.ratio)} | shares)


def mixture_cut(ratio: float, weights: np.ndarray, means: np.ndarray, sds: np.ndarray) -> float:
    low, high = (means - 12 * sds).min(), (means + 12 * sds).max()
    return brentq(lambda cut: weights @ ndtr((means - cut) / sds) - ratio, low, high, xtol=1e-13 * (high - low))


class _Cut(NamedTuple):
    score: float
    share_at_cut: float
    selected: np.ndarray
    also_above: Callable[[np.ndarray], np.ndarray]  # by group: selected, with the trait above this many SDs


class NormalScore:
    """With continuous indicators, score and trait are bivariate normal in each group."""

    def __init__(self, model: SelectionModel) -> None:
        curves, weights, (mean, sd) = model.curves, model.item_weights, model.trait
        slope, self.weights = curves.loadings[..., 0] @ weights, model.group_weights
        assert curves.noise is not None
        self.means, self.sds = (
            slope * mean - curves.thresholds @ weights,
            np.sqrt((slope * sd) ** 2 + curves.noise @ weights**2),
        )
        self.correlations = slope * sd / self.sds
        self.moments = (self.means, self.sds, self.correlations)

    def at_ratio(self, ratio: float) -> _Cut:
        return self.at_score(mixture_cut(ratio, self.weights, self.means, self.sds))

    def at_score(self, score: float) -> _Cut:
        margin = (self.means - score) / self.sds
        return _Cut(score, np.nan, ndtr(margin), lambda trait: both_below(margin, -trait, self.correlations))


class SumScore:
    """With binary items, the score's exact distribution at each node, by the Lord-Wingersky recursion."""

    def __init__(self, model: SelectionModel) -> None:
        curves, (mean, sd), self.weights = model.curves, model.trait, model.group_weights
        traits = mean[:, None] + sd[:, None] * _NODES
        self.scores, chances = np.zeros(1), np.ones((1, *traits.shape))
        for j in np.flatnonzero(model.item_weights).tolist():
            right = curves.expected(j, curves.loadings[:, j] * traits - curves.thresholds[:, j, None])
            both = np.append(self.scores, self.scores + model.item_weights[j]).round(9)
            self.scores, places = np.unique(both, return_inverse=True)
            if len(self.scores) > _MOST_SCORES:
                raise InputError(f"the item weights give over {_MOST_SCORES:,} distinct scores; round them")
            grown, passed = np.zeros((len(self.scores), *traits.shape)), chances * right
            grown[places[: len(chances)]] = chances - passed
            grown[places[len(chances) :]] += passed
            chances = grown
        self.chances, self.overall = chances, chances @ _MASSES @ self.weights

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each group's mean score, its SD, and its correlation with the trait."""
        expected = np.tensordot(self.scores, self.chances, 1)
        means = expected @ _MASSES
        sds = np.sqrt(self.scores**2 @ (self.chances @ _MASSES) - means**2)
        return means, sds, expected @ (_MASSES * _NODES) / sds

    def at_ratio(self, ratio: float) -> _Cut:
        from_top = self.overall[::-1].cumsum()[::-1]
        index = max(int((from_top >= ratio).sum()) - 1, 0)
        return self._cut(index, 1 - (from_top[index] - ratio) / self.overall[index])

    def at_score(self, score: float) -> _Cut:
        index = int(np.searchsorted(self.scores, score - 1e-9))
        if index == len(self.scores):
            raise InputError(f"nobody reaches a cut score of {score:g}; the highest score is {self.scores[-1]:g}")
        return self._cut(index, 1.0)

    def _cut(self, index: int, share: float) -> _Cut:
        masses = (self.chances[index + 1 :].sum(axis=0) + share * self.chances[index]) * _MASSES
        below = CubicSpline(_NODES, masses.T / (_NODES[1] - _NODES[0])).antiderivative()
        selected = masses.sum(axis=1)
        return _Cut(
            self.scores[index], share, selected, lambda trait: selected - below(trait.clip(-7.5, 7.5)).diagonal()
        )


def score_of(model: SelectionModel) -> NormalScore | SumScore:
    return NormalScore(model) if model.curves.link == "identity" else SumScore(model)


def select(model: SelectionModel, ratios: Sequence[float], cut_scores: Sequence[float]) -> Outcomes:
    score, (mean, sd), rows = score_of(model), model.trait, []
    cuts = [score.at_ratio(ratio) for ratio in ratios] + [score.at_score(cut) for cut in cut_scores]
    for i, cut in enumerate(cuts):
        ratio = ratios[i] if i < len(ratios) else float(model.group_weights @ cut.selected)
        if not 1e-9 < ratio < 1 - 1e-9:
            raise InputError(f"a cut score of {cut.score:g} selects {'everybody' if ratio > 0.5 else 'nobody'}")
        cut_w = mixture_cut(ratio, model.group_weights, mean, sd)
        trait = (cut_w - mean) / sd
        rows.append((ratio, cut.score, cut_w, cut.share_at_cut, cut.selected, ndtr(-trait), cut.also_above(trait)))
    return Outcomes._make([*map(np.array, zip(*rows)), model.group_weights])
