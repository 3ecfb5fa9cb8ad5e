"""Whether the flagged bias matters: to the groups' means, to each item, to the total score and to selection."""

from typing import Any

import numpy as np
import pandas as pd

from simmi.analysis.fits import Described, curves_of
from simmi.models.categorical.binary import BinaryModel
from simmi.models.core.model import Model
from simmi.models.diagnostics.effects import Curves, item_effect
from simmi.prediction.selection import SelectionModel, select

SELECTION_RATIO = 0.25


def latent_means(model: Model, factors: tuple[str, ...], m0: Described, final: Described) -> pd.DataFrame:
    groups = model.data.groups
    columns: dict[str, Any] = {"group": np.repeat(groups[1:], len(factors)), "factor": factors * (len(groups) - 1)}
    for name, fit in (("before", m0), ("after", final)):
        columns[name] = fit.estimates["latent_means"][1:].ravel()
        columns[f"{name}_se"] = fit.errors["latent_means"][1:].ravel()
    return pd.DataFrame(columns)


def _observed_gaps(model: Model) -> np.ndarray:
    """Each focal group's sum of item means, less the reference group's, over the items that both answered."""
    if isinstance(model, BinaryModel):
        means = model.ones / np.where(model.answered, model.answered, np.nan)
    else:
        means = np.add.reduceat(model.data.scores, model.data.bounds[:-1], axis=1).T / model.data.sizes[:, None]
    return np.nansum(means[1:] - means[0], axis=1)


def selection_model(model: Model, curves: Curves) -> SelectionModel:
    """Selection on the plain sum score, with groups weighted by their sizes."""
    data = model.data
    return SelectionModel(data.items, data.groups, data.sizes / data.sizes.sum(), np.ones(len(data.items)), curves)


def score_effects(model: Model, final: Described, flagged: list[int]) -> dict[str, Any]:
    """The `curves`, `effects`, `total_score` and `selection` of the findings."""
    data, curves = model.data, curves_of(model, final.solution.values)
    if not flagged:
        return {"curves": curves}
    rows, answered = [], model.answered > 0 if isinstance(model, BinaryModel) else model.usable
    for j in flagged:
        # The gap is to the reference group's curve, so that group must have had the item.
        for g in (np.flatnonzero(answered[1:, j] & answered[0, j]) + 1).tolist():
            effect = item_effect(curves, data.sizes.tolist(), j, g)
            favoured = data.groups[g if effect.difference > 0 else 0]
            rows.append((data.items[j], data.groups[g], favoured, *effect))
    effects = pd.DataFrame(rows, columns=["item", "group", "favours", "expected_score_difference", "dmacs"])
    bias = effects.groupby("group")["expected_score_difference"].sum().reindex(data.groups[1:], fill_value=0.0)
    gaps = _observed_gaps(model)
    total_score = pd.DataFrame({"group": data.groups[1:], "gap": gaps, "due_to_bias": bias.to_numpy()})
    found = {"curves": curves, "effects": effects, "total_score": total_score}
    if model.spec.n_factors == 1:
        test = selection_model(model, curves)
        versions = {"as fitted": test, "bias removed": test.without_bias()}
        tables = {name: select(version, [SELECTION_RATIO], []).table(data.groups) for name, version in versions.items()}
        found["selection"] = pd.concat(tables, names=["test"]).reset_index(0).reset_index(drop=True)
    return found
