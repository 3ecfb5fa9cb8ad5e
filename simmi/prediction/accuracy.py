"""Everything that `simmi selection` reports for one model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simmi.data.reader import Reading
from simmi.errors import InputError
from simmi.models.diagnostics.effects import Curves
from simmi.prediction.selection import INDICES, Outcomes, SelectionModel, select

DEFAULT_RATIOS = (0.05, 0.1, 0.25, 0.5)


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy:
    model: SelectionModel
    table: pd.DataFrame  # a row for each ratio and group; if fitted, with `_lower` and `_upper` of 95% intervals
    without_bias: pd.DataFrame
    item_dropped: pd.DataFrame  # at the same ratios
    reading: Reading | None = None
    flagged: tuple[str, ...] = ()

    def record(self) -> dict[str, Any]:
        model = self.model
        head = {name: getattr(model, name) for name in ("items", "groups", "group_weights", "item_weights")}
        dropped = self.item_dropped.groupby("dropped", sort=False) if len(self.item_dropped) else ()
        return (
            (self.reading.to_dict() | {"flagged": self.flagged} if self.reading else {})
            | head
            | {
                "selection": _by_ratio(self.table, len(model.groups)),
                "without_bias": _by_ratio(self.without_bias, len(model.groups)),
                "item_dropped": {
                    item: _by_ratio(table.drop(columns="dropped"), len(model.groups)) for item, table in dropped
                },
            }
        )


def _by_ratio(table: pd.DataFrame, groups: int) -> list[dict[str, Any]]:
    blocks = (table.iloc[start : start + groups].drop(columns="group") for start in range(0, len(table), groups))
    return [
        {name: own.iloc[0] if name in Outcomes._fields[:4] else own.tolist() for name, own in block.items()}
        for block in blocks
    ]


def reweighted(
    model: SelectionModel, group_weights: Sequence[float] | None, item_weights: Sequence[float] | None
) -> SelectionModel:
    groups = np.array(model.group_weights if group_weights is None else group_weights, dtype=float)
    items = np.array(model.item_weights if item_weights is None else item_weights, dtype=float)
    if groups.shape != (len(model.groups),) or not (np.isfinite(groups) & (groups > 0)).all():
        raise InputError(f"group weights: give {len(model.groups)} positive numbers, for {', '.join(model.groups)}")
    if items.shape != (len(model.items),) or not np.isfinite(items).all() or not items.any():
        raise InputError(f"item weights: give {len(model.items)} numbers, not all 0")
    return replace(model, group_weights=groups / groups.sum(), item_weights=items)


def check_cuts(ratios: Sequence[float], cut_scores: Sequence[float]) -> None:
    for ratio in ratios:
        if not 1e-9 < ratio < 1 - 1e-9:
            raise InputError(
                f"a selection ratio must lie between 0 and 1, such as 0.25 for the top quarter, not {ratio:g}"
            )
    if not np.isfinite(cut_scores).all():
        raise InputError("a cut score must be a finite number")


def accuracy(
    model: SelectionModel, ratios: Sequence[float], cut_scores: Sequence[float], draws: Iterable[Curves] = ()
) -> Accuracy:
    """`draws` of the model's parameters, from their sampling distribution, give the intervals."""
    outcomes = select(model, ratios, cut_scores)
    table = outcomes.table(model.groups)
    if drawn := [select(replace(model, curves=curves), ratios, cut_scores).by_group() for curves in draws]:
        for name in INDICES:
            lower, upper = np.quantile([one[name].ravel() for one in drawn], [0.025, 0.975], axis=0)
            table[f"{name}_lower"], table[f"{name}_upper"] = lower, upper
    used = np.flatnonzero(model.item_weights).tolist()
    dropped = [
        select(model.without_item(j), outcomes.ratio.tolist(), []).table(model.groups).assign(dropped=model.items[j])
        for j in (used if len(used) > 1 else [])
    ]
    unbiased = select(model.without_bias(), ratios, cut_scores).table(model.groups)
    return Accuracy(model, table, unbiased, pd.concat(dropped, ignore_index=True) if dropped else pd.DataFrame())
