"""The paper's Table 1: each single release against M0."""

from typing import Any

import numpy as np
import pandas as pd

from simmi.analysis.fits import quantities
from simmi.methods.adjustment import adjusted
from simmi.models.categorical.binary import BinaryModel
from simmi.models.core.model import Model


def labels(model: Model, factors: tuple[str, ...]) -> pd.DataFrame:
    items = model.data.items
    rows = [(items[j], kind, factors[f] if kind == "loading" else None) for j, kind, f in model.spec.parameters]
    table = pd.DataFrame(rows, columns=["item", "parameter", "factor"], dtype=object)
    return table if len(factors) > 1 else table.drop(columns="factor")


def untestable(model: Model, item: int) -> str:
    """Why no parameter of this item can be tested, or the empty string."""
    if not isinstance(model, BinaryModel) or model.usable[:, item].sum() > 1:
        return ""
    if item in model.held_items:
        return "untestable: the item is constant in a group"
    if model.usable[:, item].any():
        return f"untestable: answered only in group {model.data.groups[model.usable[:, item].argmax()]}"
    if not model.answered[:, item].any():
        return "untestable: nobody answered it"
    return f"untestable: constant, every answer is {int(model.ones[:, item].any())}"


def scan_table(model: Model, factors: tuple[str, ...], level: float, fit: dict[str, Any] | None) -> pd.DataFrame:
    """`fit` is M0's test of fit, where it has one. Without an M0, the statistics are empty."""
    table, tested = labels(model, factors), model.hypotheses()
    statistic = p = np.full(len(table), np.nan)
    df = tested.df
    notes, extra = [untestable(model, item) for item in tested.item], {}
    if not model.m0_attempt.trouble:
        statistic, df, p, releases = model.scan()
        for h, trouble in releases.trouble.items():
            notes[h] = f"{'failed' if np.isnan(statistic[h]) else 'boundary'}: {trouble}"
        extra = {"loglik": np.where(np.isnan(statistic), np.nan, releases.loglik + model.loglik_offset)} | _freed(
            model, statistic
        )
        if fit:
            name = "g2" if "g2" in fit else "chi2"
            extra |= {name: np.maximum(fit[name] - statistic, 0), "model_df": fit["df"] - df}
    p_bh, p_by = adjusted(p, "bh"), adjusted(p, "by")
    table.insert(0, "model", [f"M({h + 1})" for h in range(len(table))])
    table = table.assign(statistic=statistic, df=df, p=p, p_bh=p_bh, p_by=p_by, reject=p_bh <= level)
    return table.assign(**extra, note=pd.Series([note or None for note in notes], dtype=object))


def _freed(model: Model, statistic: np.ndarray) -> dict[str, list[Any]]:
    """The freed parameter in each group and, with three or more, the group farthest from the others' median."""
    tested, groups = model.hypotheses(), model.data.groups
    own = quantities(model, model.release(tested.extras, tested.bounds, model.tolerance / 100).values)
    estimates, apart = [], []
    for h, (j, kind, f) in enumerate(model.spec.parameters):
        values = own["loadings"][h, :, j, f] if kind == "loading" else own[f"{kind}s"][h, :, j]
        values = np.where(model.usable[:, j] & ~np.isnan(statistic[h]), values, np.nan)
        known = np.flatnonzero(~np.isnan(values))
        gaps = [abs(values[g] - np.median(values[known[known != g]])) for g in known] if len(known) > 2 else []
        estimates.append(values.tolist())
        apart.append(groups[known[np.argmax(gaps)]] if gaps else None)
    return {"estimates": estimates} | ({"stands_apart": apart} if len(groups) > 2 else {})
