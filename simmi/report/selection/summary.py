"""Selection accuracy in tables."""

from collections.abc import Hashable

import pandas as pd

from simmi.data.responses import MOST_GROUPS
from simmi.prediction.accuracy import Accuracy
from simmi.prediction.selection import CUT_COLUMNS, INDICES, QUADRANTS
from simmi.report.common.document import Block, Heading, Lead
from simmi.report.common.reading import account
from simmi.report.common.wording import in_words, reversal, sentences

_SMALLEST_LOSS_NAMED = 5e-5  # of a group's share selected; less is rounding error


def summary(accuracy: Accuracy) -> list[Block]:
    loss_to_bias = accuracy.without_bias["selected"] - accuracy.table["selected"]
    worst_row = loss_to_bias.idxmax()
    return [
        Lead(_greatest_loss(accuracy, worst_row)),
        sentences(_weights(accuracy), reversal(accuracy.model.reversed_items)),
        *_fit(accuracy),
        *_cut_points(accuracy),
        Heading("Within each group"),
        _indices(accuracy.table),
        accuracy.table[["ratio", "group", *QUADRANTS, "share_of_selected"]],
        Heading("With the bias removed"),
        _indices(accuracy.without_bias),
        *_items_dropped(accuracy, accuracy.table.at[worst_row, "ratio"]),
    ]


def _greatest_loss(accuracy: Accuracy, row: Hashable) -> str:
    biased = accuracy.table.loc[row]
    unbiased = accuracy.without_bias.loc[row]
    if unbiased["selected"] - biased["selected"] <= _SMALLEST_LOSS_NAMED:
        return "Removing bias changes no group's share selected."
    return (
        f"Bias matters most to {biased['group']} when {biased['ratio']:.0%} are selected: "
        f"{biased['selected']:.1%} of that group are, against {unbiased['selected']:.1%} with the bias removed."
    )


def _weights(accuracy: Accuracy) -> str:
    model = accuracy.model
    weights = [f"{group} {weight:.3g}" for group, weight in zip(model.groups, model.group_weights)]
    return (
        f"Group weights: {in_words(weights, MOST_GROUPS)}. "
        f"Adverse impact is against the reference group, {model.groups[0]}."
    )


def _fit(accuracy: Accuracy) -> list[Block]:
    if not accuracy.reading:
        return []
    outcome = f"frees {in_words(list(accuracy.flagged))}" if accuracy.flagged else "flags nothing"
    what_was_read = account(accuracy.reading, takes_weights=True)
    return [f"Fitted to the data; stepwise {outcome}. Brackets are 95% intervals. {what_was_read}"]


def _cut_points(accuracy: Accuracy) -> list[Block]:
    cuts = accuracy.table.drop_duplicates("ratio").filter(CUT_COLUMNS).dropna(axis=1)
    blocks: list[Block] = [Heading("Cut points on the score (z) and on the trait (w)"), cuts]
    if "share_at_cut" in cuts:
        blocks.append(
            "Sum scores tie. All above the cut are taken, "
            "and share_at_cut of those at it, by lot, in every group alike."
        )
    return blocks


def _indices(table: pd.DataFrame) -> pd.DataFrame:
    """Each index, with its interval in brackets where it has one."""
    shown = table[["ratio", "group", *INDICES]].copy()
    for index in INDICES:
        if f"{index}_lower" in table:
            estimates = zip(table[index], table[f"{index}_lower"], table[f"{index}_upper"])
            shown[index] = [f"{value:.3f} [{lower:.2f}, {upper:.2f}]" for value, lower, upper in estimates]
    return shown


def _items_dropped(accuracy: Accuracy, ratio: float) -> list[Block]:
    dropped = accuracy.item_dropped
    if dropped.empty:
        return []
    return [
        Heading(f"With one item dropped, at a ratio of {ratio:.3g}"),
        dropped.loc[dropped["ratio"] == ratio, ["dropped", "group", *INDICES]],
    ]
