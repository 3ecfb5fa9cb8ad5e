"""Whether the flagged bias matters: to each item, and to selection.

Throughout, a reversed item is scored the other way, so that a higher score means more of the trait.
"""

import numpy as np
import pandas as pd

from simmi.models.core.model import Model
from simmi.models.diagnostics.effects import Curves, item_effect
from simmi.prediction.selection import select
from simmi.prediction.selection_model import SelectionModel

SELECTION_RATIO = 0.25


def reversed_items(model: Model) -> tuple[str, ...]:
    return tuple(model.data.items[item] for item in np.flatnonzero(model.reversed))


def item_effects(model: Model, curves: Curves, flagged_items: list[int]) -> pd.DataFrame:
    """For each flagged item and focal group."""
    data = model.data
    rows = []
    for item in flagged_items:
        for group in range(1, len(data.groups)):
            # The gap is to the reference group's curve, so that group must have had the item too.
            if model.answered[group, item] and model.answered[0, item]:
                effect = item_effect(curves, data.sizes.tolist(), item, group)
                difference = -effect.difference if model.reversed[item] else effect.difference
                if not effect.dmacs:  # with several groups, it may differ only in others
                    continue
                favoured = data.groups[group if difference > 0 else 0]
                rows.append((data.items[item], data.groups[group], favoured, difference, effect.dmacs))
    return pd.DataFrame(rows, columns=["item", "group", "favours", "expected_score_difference", "dmacs"])


def selection_model(model: Model, curves: Curves) -> SelectionModel:
    """Selection on the plain sum score, with groups weighted by their sizes."""
    data = model.data
    group_weights = data.sizes / data.sizes.sum()
    return SelectionModel(
        data.items, data.groups, group_weights, np.ones(len(data.items)), curves, reversed_items(model)
    )


def selection(model: Model, curves: Curves) -> pd.DataFrame:
    """With and without the bias. Empty unless there is one factor, and no testlet."""
    if model.spec.n_factors > 1 or model.spec.testlets:
        return pd.DataFrame()
    test = selection_model(model, curves)
    versions = {"as fitted": test, "bias removed": test.without_bias()}
    tables = {name: select(version, [SELECTION_RATIO], []).table(test.groups) for name, version in versions.items()}
    return pd.concat(tables, names=["test"]).reset_index(0).reset_index(drop=True)
