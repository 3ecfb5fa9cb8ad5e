"""Everything that `simmi selection` reports for one model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simmi.data.reader import Reading
from simmi.errors import InputError, option
from simmi.models.diagnostics.effects import Curves
from simmi.prediction.selection import CUT_COLUMNS, INDICES, select, selects_some
from simmi.prediction.selection_model import SelectionModel

DEFAULT_RATIOS = (0.05, 0.1, 0.25, 0.5)
_INTERVAL_ENDS = [0.025, 0.975]


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy:
    model: SelectionModel
    table: pd.DataFrame  # a row for each ratio and group; if fitted, with `_lower` and `_upper` of 95% intervals
    without_bias: pd.DataFrame
    item_dropped: pd.DataFrame  # at the same ratios
    reading: Reading | None = None  # of the data, if the model was fitted
    flagged: tuple[str, ...] = ()  # the parameters that the fit freed

    def record(self) -> dict[str, Any]:
        """What the JSON holds."""
        model = self.model
        record: dict[str, Any] = {}
        if self.reading:
            record |= self.reading.to_dict()
            record["flagged"] = self.flagged
        if model.reversed_items:
            record["reversed_items"] = model.reversed_items
        by_item = () if self.item_dropped.empty else self.item_dropped.groupby("dropped", sort=False)
        return record | {
            "items": model.items,
            "groups": model.groups,
            "group_weights": model.group_weights,
            "item_weights": model.item_weights,
            "selection": self._by_cut(self.table),
            "without_bias": self._by_cut(self.without_bias),
            "item_dropped": {item: self._by_cut(table.drop(columns="dropped")) for item, table in by_item},
        }

    def _by_cut(self, table: pd.DataFrame) -> list[dict[str, Any]]:
        """A record for each cut, with a list over the groups for whatever differs between them."""
        n_groups = len(self.model.groups)
        records = []
        for first_row in range(0, len(table), n_groups):
            rows = table.iloc[first_row : first_row + n_groups].drop(columns="group")
            records.append(
                {name: column.iloc[0] if name in CUT_COLUMNS else column.tolist() for name, column in rows.items()}
            )
        return records


def reweighted(
    model: SelectionModel,
    group_weights: Sequence[float] | None,
    item_weights: Sequence[float] | None,
) -> SelectionModel:
    """The model with whichever weights are given in place of its own."""
    of_groups = np.array(model.group_weights if group_weights is None else group_weights, dtype=float)
    all_positive = (np.isfinite(of_groups) & (of_groups > 0)).all()
    if of_groups.shape != (len(model.groups),) or not all_positive:
        raise InputError(
            f"{option('group_weights')} takes {len(model.groups)} positive numbers, for {', '.join(model.groups)}"
        )
    of_items = np.array(model.item_weights if item_weights is None else item_weights, dtype=float)
    if of_items.shape != (len(model.items),) or not np.isfinite(of_items).all() or not of_items.any():
        source = "item_weights" if item_weights is None else option("item_weights")
        raise InputError(f"{source} takes a number for each item ({len(model.items)} in all), not all 0")
    return replace(model, group_weights=of_groups / of_groups.sum(), item_weights=of_items)


def check_cuts(ratios: Sequence[float], cut_scores: Sequence[float]) -> None:
    for ratio in ratios:
        if not selects_some(ratio):
            raise InputError(
                f"a selection ratio must lie between 0 and 1, such as 0.25 for the top quarter, not {ratio:g}"
            )
    if not np.isfinite(cut_scores).all():
        raise InputError("a cut score must be a finite number")


def accuracy(
    model: SelectionModel,
    ratios: Sequence[float],
    cut_scores: Sequence[float],
    draws: Iterable[Curves] = (),
) -> Accuracy:
    """`draws` of the model's parameters, from their sampling distribution, give the intervals."""
    outcomes = select(model, ratios, cut_scores)
    drawn = [select(replace(model, curves=curves), ratios, cut_scores).by_group() for curves in draws]
    return Accuracy(
        model,
        table=outcomes.table(model.groups).assign(**_intervals(drawn)),
        without_bias=select(model.without_bias(), ratios, cut_scores).table(model.groups),
        item_dropped=_with_each_item_dropped(model, outcomes.ratio.tolist()),
    )


def _intervals(drawn: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Columns for each index's percentile interval over the draws."""
    if not drawn:
        return {}
    columns = {}
    for index in INDICES:
        lower, upper = np.quantile([draw[index].ravel() for draw in drawn], _INTERVAL_ENDS, axis=0)
        columns[f"{index}_lower"] = lower
        columns[f"{index}_upper"] = upper
    return columns


def _with_each_item_dropped(model: SelectionModel, ratios: list[float]) -> pd.DataFrame:
    in_score = np.flatnonzero(model.item_weights).tolist()
    if len(in_score) < 2:
        return pd.DataFrame()
    tables = [
        select(model.without_item(item), ratios, []).table(model.groups).assign(dropped=model.items[item])
        for item in in_score
    ]
    return pd.concat(tables, ignore_index=True)
