"""Who is selected on a weighted sum of items, against who has the highest trait (Millsap and Kwok, 2004).

Both cut points are set in the mixture of the groups, and select the same share of it. People above the cut on the
trait are called qualified.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from simmi.errors import InputError
from simmi.prediction.scores import Cut, mixture_cut, score_of
from simmi.prediction.selection_model import SelectionModel

CUT_COLUMNS = ("ratio", "cut_z", "cut_w", "share_at_cut")  # the same for every group
QUADRANTS = ("true_positive", "false_positive", "false_negative", "true_negative")
INDICES = ("selected", "sensitivity", "specificity", "ppv", "adverse_impact")
_SMALLEST_SHARE = 1e-9  # less than this is nobody


class Outcomes(NamedTuple):
    """A row for each ratio or cut score. Shares are within groups."""

    ratio: np.ndarray
    cut_z: np.ndarray  # on the score
    cut_w: np.ndarray  # on the trait
    share_at_cut: np.ndarray  # of those tied at the cut score, the share taken, by lot
    selected: np.ndarray  # (rows, groups), as are the next two
    qualified: np.ndarray
    true_positive: np.ndarray
    group_weights: np.ndarray

    def by_group(self) -> dict[str, np.ndarray]:
        """Each quadrant and index, as a (rows, groups) array."""
        true_negative = 1 - self.selected - self.qualified + self.true_positive
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "selected": self.selected,
                "true_positive": self.true_positive,
                "false_positive": self.selected - self.true_positive,
                "false_negative": self.qualified - self.true_positive,
                "true_negative": true_negative,
                "sensitivity": self.true_positive / self.qualified,
                "specificity": true_negative / (1 - self.qualified),
                "ppv": self.true_positive / self.selected,
                "adverse_impact": self.selected / self.selected[:, :1],
                "share_of_selected": self.selected * self.group_weights / self.ratio[:, None],
            }

    def table(self, groups: Sequence[str]) -> pd.DataFrame:
        """A row for each cut and group."""
        cuts = {name: getattr(self, name).repeat(len(groups)) for name in CUT_COLUMNS}
        shares = {name: values.ravel() for name, values in self.by_group().items()}
        return pd.DataFrame({**cuts, "group": list(groups) * len(self.ratio), **shares})


def selects_some(ratio: float) -> bool:
    """Whether a share is more than nobody and less than everybody."""
    return _SMALLEST_SHARE < ratio < 1 - _SMALLEST_SHARE


def select(model: SelectionModel, ratios: Sequence[float], cut_scores: Sequence[float]) -> Outcomes:
    """The outcomes of selecting each of these shares, and then of selecting from each of these scores up."""
    score = score_of(model)
    cuts_at_ratios = [score.at_ratio(ratio) for ratio in ratios]
    cuts_at_scores = [score.at_score(cut_score) for cut_score in cut_scores]
    cuts = cuts_at_ratios + cuts_at_scores
    all_ratios = [*ratios, *(_ratio_of(cut, model) for cut in cuts_at_scores)]

    means = model.trait_means
    sds = model.trait_sds
    trait_cuts = np.array([mixture_cut(ratio, model.group_weights, means, sds) for ratio in all_ratios])
    in_group_sds = (trait_cuts[:, None] - means) / sds
    return Outcomes(
        ratio=np.array(all_ratios),
        cut_z=np.array([cut.score for cut in cuts]),
        cut_w=trait_cuts,
        share_at_cut=np.array([cut.share_at_cut for cut in cuts]),
        selected=np.array([cut.selected for cut in cuts]),
        qualified=ndtr(-in_group_sds),
        true_positive=np.array([cut.selected_above(trait) for cut, trait in zip(cuts, in_group_sds)]),
        group_weights=model.group_weights,
    )


def _ratio_of(cut: Cut, model: SelectionModel) -> float:
    ratio = float(model.group_weights @ cut.selected)
    if not selects_some(ratio):
        raise InputError(f"a cut score of {cut.score:g} selects {'everybody' if ratio > 0.5 else 'nobody'}")
    return ratio
