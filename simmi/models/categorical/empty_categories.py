"""Categories that nobody chose.

One that is empty in every group says nothing, and the fit leaves it out. One that is empty in some groups
matters only once those groups have thresholds of their own. The maximum then gives it no chance there, at a
limit that no climb would reach, so the fit starts at that limit and stays on it. Nothing is merged.
"""

from dataclasses import replace

import numpy as np

from simmi.data.responses import MISSING, Responses
from simmi.kernels.ordered.margins import count_seen
from simmi.models.core.parameter_table import FIXED, ParameterTable
from simmi.models.families.categorical import NO_THRESHOLD, CategoricalFamily

_FEWEST_CATEGORIES = 2  # that an item keeps, even if it is constant


def without_unused_categories(data: Responses) -> Responses:
    """The data with each item's categories numbered among those that somebody chose."""
    if tuple(count_seen(data.scores).tolist()) == data.categories:
        return data
    scores = data.scores.copy()
    codes = []
    for item, declared in enumerate(data.codes or map(range, data.categories)):
        is_answered = scores[item] != MISSING
        kept = np.unique(scores[item, is_answered])
        if len(kept) < _FEWEST_CATEGORIES:
            unused = np.setdiff1d(np.arange(data.categories[item]), kept)
            kept = np.union1d(kept, unused[: _FEWEST_CATEGORIES - len(kept)])
        scores[item, is_answered] = np.searchsorted(kept, scores[item, is_answered])
        codes.append(tuple(declared[category] for category in kept if category < len(declared)))
    categories = tuple(max(len(of_item), _FEWEST_CATEGORIES) for of_item in codes)
    return replace(data, scores=scores, categories=categories, codes=tuple(codes))


def at_limits(
    values: np.ndarray, slots: np.ndarray, table: ParameterTable, family: CategoricalFamily, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values and slots that give no chance to a category that is empty in all groups that share its thresholds.

    `counts` is (groups, items, categories).
    """
    values = values.copy()
    slots = slots.copy()
    for item in range(counts.shape[1]):
        positions = table.thresholds_of(item)
        ties = slots[:, positions]
        for shared in np.unique(ties, axis=0):
            sharing = (ties == shared).all(axis=1)
            seen = np.flatnonzero(counts[sharing, item].sum(axis=0))
            is_theirs_alone = FIXED not in shared and not np.isin(ties[~sharing], shared).any()
            if is_theirs_alone and 0 < len(seen) <= len(positions):
                limit = family.limit(values[sharing.argmax(), positions], seen)
                entries = np.ix_(sharing, positions)
                values[entries] = limit.thresholds
                slots[entries] = np.where(limit.follows == NO_THRESHOLD, FIXED, shared[limit.follows])
    return values, table.tied_by(slots).ties
