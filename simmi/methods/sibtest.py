"""SIBTEST: the groups' mean answers at equal scores on the other items, corrected for regression to the mean.

It is that of Shealy and Stout (1993), and Poly-SIBTEST for ordered items. More than two groups get one test of all
differences from the reference (Chalmers and Zheng, 2023).
"""

import math

import numpy as np
from scipy.special import ndtri

from simmi.errors import NoSolution
from simmi.kernels.classical.matching import DF, P_VALUE, STATISTIC, TEST_ROWS
from simmi.kernels.classical.sibtest import FEWEST_MATCHING_ITEMS, sibtest
from simmi.methods.adjustment import rejected
from simmi.methods.options import Options
from simmi.methods.purification import purified
from simmi.methods.verdict import Verdict
from simmi.models.categorical.model import CategoricalModel


def decide(model: CategoricalModel, options: Options) -> Verdict:
    is_reversed = model.reversed_by_answers
    patterns = model.patterns_with(is_reversed)  # so that every item adds to the score
    top_scores = np.array(model.spec.item_categories) - 1.0
    item_means = model.item_means()
    group_means = np.where(model.answered > 0, np.where(is_reversed, top_scores - item_means, item_means), 0.0)
    means = (group_means * model.answered).sum(axis=0) / np.maximum(model.answered.sum(axis=0), 1)

    def test(anchors: np.ndarray) -> np.ndarray:
        if np.count_nonzero(anchors) < FEWEST_MATCHING_ITEMS:
            kind = "anchors" if options.match_on_anchors else "items"
            raise NoSolution(f"there is no score to match on: fewer than two {kind} vary in every group")
        return sibtest(*patterns, anchors, top_scores, means, group_means)

    # An item that is constant in a group cannot be tested there, so its bias would stay in the score.
    can_match = ((group_means > 0) & (group_means < top_scores)).all(axis=0)
    if options.match_on_anchors:
        is_anchor = np.isin(np.arange(model.spec.n_items), options.anchors)
        rows = test(can_match & is_anchor)
        rows[:, is_anchor] = np.nan
        rows[DF, is_anchor] = 0
    else:
        # A short score makes the test reject too often, and each item must be matched on the others.
        fewest = max(math.ceil(np.count_nonzero(can_match) / 2), FEWEST_MATCHING_ITEMS + 1)
        rows = purified(test, can_match, options, fewest)

    df = rows[DF].astype(np.int64)
    if not np.count_nonzero(df):
        raise NoSolution("no two groups have enough people at the same score, or the score has no reliability")
    flagged = rejected(rows[P_VALUE], options)
    group_flags = _differing_groups(np.abs(rows[TEST_ROWS:]), df, options.level) & flagged
    return Verdict("item", rows[STATISTIC], df, rows[P_VALUE], flagged, group_flags=group_flags)


def _differing_groups(z: np.ndarray, df: np.ndarray, level: float) -> np.ndarray:
    """(groups, items): the farthest from the reference, and any that differ from it by Bonferroni's rule."""
    critical = -ndtri(level / 2 / np.maximum(df, 1))
    differs = np.zeros((len(z) + 1, len(df)), bool)
    differs[1:] = z >= np.minimum(critical, z.max(axis=0))
    return differs
