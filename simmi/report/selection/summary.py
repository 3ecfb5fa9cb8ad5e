"""Selection accuracy in tables."""

import pandas as pd

from simmi.prediction.accuracy import Accuracy
from simmi.prediction.selection import INDICES, QUADRANTS
from simmi.report.common.document import Block, Heading, Lead, in_words
from simmi.report.common.reading import account


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    shown = table[["ratio", "group", *INDICES]].copy()
    for name in INDICES if "ppv_lower" in table else ():
        ends = zip(table[name], table[f"{name}_lower"], table[f"{name}_upper"])
        shown[name] = [f"{value:.3f} [{lower:.2f}, {upper:.2f}]" for value, lower, upper in ends]
    return shown


def summary(found: Accuracy) -> list[Block]:
    model, table, fair = found.model, found.table, found.without_bias
    worst = (table["selected"] - fair["selected"]).idxmin()
    row, change = table.loc[worst], fair.loc[worst, "selected"] - table.loc[worst, "selected"]
    lead = "Removing bias changes no group's share selected."
    if change > 5e-5:
        lead = (
            f"Bias matters most to {row['group']} when {row['ratio']:.0%} are "
            f"selected: {row['selected']:.1%} of that group "
            f"are, against {fair.loc[worst, 'selected']:.1%} with the bias removed."
        )
    weights = in_words([f"{group} {weight:.3g}" for group, weight in zip(model.groups, model.group_weights)], 50)
    blocks: list[Block] = [
        Lead(lead),
        f"Group weights: {weights}. Adverse impact is against the reference group, {model.groups[0]}.",
    ]
    if found.reading:
        freed = f"frees {in_words(list(found.flagged))}" if found.flagged else "flags nothing"
        blocks.append(f"Fitted to the data; stepwise {freed}. Brackets are 95% intervals. {account(found.reading)}")
    cuts = table.drop_duplicates("ratio").filter(["ratio", "cut_z", "cut_w", "share_at_cut"]).dropna(axis=1)
    blocks += [Heading("Cut points on the score (z) and on the trait (w)"), cuts]
    if "share_at_cut" in cuts:
        blocks.append(
            "Sum scores tie. All above the cut are taken, and share_at_cut of those "
            "at it, by lot, in every group alike."
        )
    blocks += [
        Heading("Within each group"),
        _with_intervals(table),
        table[["ratio", "group", *QUADRANTS, "share_of_selected"]],
    ]
    blocks += [Heading("With the bias removed"), _with_intervals(fair)]
    if len(dropped := found.item_dropped):
        at_ratio = dropped[dropped["ratio"] == row["ratio"]]
        blocks += [
            Heading(f"With one item dropped, at a ratio of {row['ratio']:.3g}"),
            at_ratio[["dropped", "group", *INDICES]],
        ]
    return blocks
