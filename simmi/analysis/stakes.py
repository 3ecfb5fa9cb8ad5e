"""What the flagged bias amounts to, in points and in people."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from simmi.analysis.decision import Decision
from simmi.methods.stepwise.arrangement import THRESHOLD_PLACE
from simmi.models.core.model import Model
from simmi.models.diagnostics.effects import Curves, score_difference


def with_stakes(by_group: pd.DataFrame, decision: Decision, curves: Curves | None) -> pd.DataFrame:
    """`item_by_group`, with each difference in `points`, and whether it is `uneven`: in a loading too."""
    data = decision.model.data
    in_a_loading = np.asarray(decision.differing[:, :, THRESHOLD_PLACE + 1 :].any(axis=2))
    groups = pd.Index(data.groups).get_indexer(by_group["group"])
    items = pd.Index(data.items).get_indexer(by_group["item"])
    points = _points(decision.model, curves, by_group) if curves else np.nan
    return by_group.assign(points=points, uneven=in_a_loading[groups, items])


def _points(model: Model, curves: Curves, by_group: pd.DataFrame) -> pd.Series:
    """For each row of `item_by_group` that differs: the group's mean score on the item, less what it would be on
    the curve of the groups that do not differ. A reversed item is scored the other way."""
    data = model.data
    keyed = curves.with_reversed(model.reversed)
    gains = pd.Series(np.nan, by_group.index)
    for name, rows in by_group[by_group["differs"]].groupby("item"):
        item = data.items.index(name)
        differing = [data.groups.index(group) for group in rows["group"]]
        others = [group for group in np.flatnonzero(model.answered[:, item]).tolist() if group not in differing]
        if others:
            typical = sorted(others, key=lambda group: keyed.thresholds[group, item])[len(others) // 2]
            gains[rows.index] = [_gain(keyed, item, group, typical) for group in differing]
    return gains


def _gain(curves: Curves, item: int, group: int, other: int) -> float:
    """Both groups' curves are measured from the reference's, on the people of the first."""
    if other == 0:
        return score_difference(curves, item, group)
    everyone = [group] * len(curves.means)
    same_people = curves._replace(means=curves.means[everyone], covariances=curves.covariances[everyone])
    return score_difference(same_people, item, group) - score_difference(same_people, item, other)


def share_moved(latent_means: pd.DataFrame, curves: Curves) -> np.ndarray:
    """For each row: the largest share of the group that ignoring the bias carries across any cut on the trait.

    A normal distribution that shifts by d of its SDs carries 2 Phi(d / 2) - 1 of itself across its midpoint.
    """
    sds = np.sqrt(curves.covariances[1:].diagonal(0, 1, 2)).ravel()
    shifts = (latent_means["before"] - latent_means["after"]).abs().to_numpy()
    return 2 * ndtr(shifts / (sds + np.finfo(float).eps) / 2) - 1
