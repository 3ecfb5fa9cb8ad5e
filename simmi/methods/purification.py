"""Matching on a score from which the items that look biased have been taken out."""

from collections.abc import Callable

import numpy as np

from simmi.errors import NoSolution
from simmi.methods.adjustment import rejected
from simmi.methods.verdict import Options, Verdict
from simmi.models.categorical.binary import BinaryModel

_MOST_PASSES = 10


def matched_verdict(model: BinaryModel, options: Options, test: Callable[[np.ndarray], np.ndarray]) -> Verdict:
    """`test` takes the anchors, and returns rows of statistics, df and p-values.

    Purification drops items significant before adjustment, until a set of anchors comes round again.
    """
    common = model.answered.min(axis=0) > 0  # scores on different items would not match like with like
    if np.count_nonzero(common) < 2:
        raise NoSolution("fewer than two items were given in every group, so there is no score to match on")
    anchors, seen = common, set()
    for _ in range(_MOST_PASSES):
        statistic, df, p = test(anchors)[:3]
        seen.add(anchors.tobytes())
        anchors = common & ~(p < options.level)
        if not options.purify or anchors.tobytes() in seen or np.count_nonzero(anchors) < 2:
            break
    if not df.any():
        raise NoSolution("the groups have no score in common")
    if np.isnan(statistic[df > 0]).any():
        raise NoSolution("a logistic regression did not converge")
    return Verdict("item", statistic, df.astype(np.int64), p, rejected(p, options))
