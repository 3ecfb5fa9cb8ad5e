"""Figures that show a whole grid at once, or look inside its cells."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simmi.report.common.figures import GUIDE, legend, line_style, literal, panels, tidy
from simmi.report.study.curves import (
    PANELS_A_PAGE,
    method_legend,
    method_offset,
    panel_title,
    reference_line,
    set_range,
    short,
)
from simmi.report.study.summary import StudyTables, measure_name, value_text
from simmi.simulation.outcomes.diagnostics import P_EDGES, Diagnostics

_MOST_LABELS = 40


def _joined(rows: pd.DataFrame, keys: list[str]) -> pd.Categorical:
    labels = (
        [", ".join(value_text(value)[:20] for value in values) for values in rows[keys].itertuples(index=False)]
        if keys
        else [""] * len(rows)
    )
    return pd.Categorical(labels, list(dict.fromkeys(labels)))


def heat_map(study: StudyTables, column: str) -> Figure:
    """Every cell, in a panel for each method."""
    rows, keys = study.summary.dropna(subset=column), study.varied or ["cell"]
    across, down = keys[: 1 + (len(keys) > 3)], keys[1 + (len(keys) > 3) :]
    rows = rows.assign(x=_joined(rows, across), y=_joined(rows, down or ["method"]))
    if not down:  # with one key, the methods are the rows of one panel
        rows["method"] = ""
    methods, (width, height) = (list(rows["method"].unique()), (len(rows[axis].cat.categories) for axis in "xy"))
    size = (min(1.0 + 0.48 * width, 6.5), min(1.5 + 0.24 * height, 10))
    columns = min(len(methods), max(1, int(12 / size[0])))
    figure, axes = panels(len(methods), columns, size, sharey=True)
    figure.set_size_inches(size[0] * columns + 2.2, size[1] * -(-len(methods) // columns) + 0.7)
    top = 1.0 if "power" in column else max(rows[column].max(), 0.1)
    for method, ax in zip(methods, axes):
        own, grid = rows[rows["method"] == method], np.full((height, width), np.nan)
        grid[own["y"].cat.codes, own["x"].cat.codes] = own[column]
        image = ax.imshow(grid, cmap="cividis", vmin=0, vmax=top, aspect="auto")
        for (i, j), value in np.ndenumerate(grid) if width <= 12 and height <= _MOST_LABELS else ():
            if not np.isnan(value):
                ax.text(
                    j,
                    i,
                    f"{value:.2f}",
                    ha="center",
                    va="center",
                    fontsize=7,
                    color="black" if value > top / 2 else "white",
                )
        for axis, name in ((ax.xaxis, "x"), (ax.yaxis, "y")):
            labels = rows[name].cat.categories
            shown = range(0, len(labels), 1 + (len(labels) - 1) // (_MOST_LABELS // (2 if name == "x" else 1)))
            axis.set_ticks(
                shown,
                [literal(labels[i]) for i in shown],
                fontsize=7,
                rotation=90 if name == "x" and max(map(len, labels)) > 5 else 0,
            )
        ax.set_title(literal(method), fontsize=9)
    figure.supxlabel(literal(", ".join(across), 120), fontsize=9)
    figure.supylabel(literal(", ".join(down), 120), fontsize=9)
    figure.colorbar(image, ax=axes, label=measure_name(column), aspect=max(6, int(5 * figure.get_figheight())))
    return figure


def nested_loop(study: StudyTables, column: str) -> Figure:
    """Every cell along one axis, with the grid's loops drawn beneath (Rücker and Schwarzer, 2014)."""
    keys = study.varied[::-1]
    rows = study.summary.dropna(subset=column)
    levels = {key: list(rows[key].unique()) for key in keys}
    cells = rows.drop_duplicates("cell").set_index("cell")[keys]
    ranks = pd.DataFrame(
        {key: cells[key].map({value: i for i, value in enumerate(levels[key])}) for key in keys}
    ).sort_values(keys)
    figure = Figure(figsize=(11, 4.2 + 0.45 * len(keys)), layout="constrained")
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[3.6, 0.45 * len(keys)])
    edges = np.arange(len(ranks) + 1)
    for i, method in enumerate(study.methods):
        values = rows[rows["method"] == method].set_index("cell")[column].reindex(ranks.index)
        top.stairs(values, edges, baseline=None, **line_style(i, markers=False) | {"linewidth": 1.1})
    if (height := reference_line(study, column)) is not None:
        top.axhline(height, **GUIDE)
    for depth, key in enumerate(keys):
        bottom.stairs(
            0.45 * ranks[key] / max(len(levels[key]) - 1, 1) - depth,
            edges,
            baseline=None,
            color="#555555",
            linewidth=0.8,
        )
        label = f"{short(key, keys)}: {'; '.join(map(value_text, levels[key]))}"
        bottom.text(0, 0.5 - depth, literal(label, 150), fontsize=8, va="bottom")
    bottom.set_ylim(0.9 - len(keys), 1)
    bottom.axis("off")
    tidy(top).set(ylabel=measure_name(column), xlim=(0, len(ranks)), xticks=[])
    set_range(top, column)
    method_legend(figure, study, rows, markers=False)
    return figure


def _cell_panels(study: StudyTables, numbers: list[int], **shared: bool) -> tuple[Figure, list]:
    """A panel for each cell, or for an even spread of them if there are too many."""
    chosen = [numbers[i] for i in np.unique(np.linspace(0, len(numbers) - 1, PANELS_A_PAGE).round().astype(int))]
    figure, axes = panels(len(chosen), **shared)  # type: ignore[arg-type]
    cells = study.summary.drop_duplicates("cell").set_index("cell")
    for number, ax in zip(chosen, axes):
        ax.set_title(
            panel_title(study.varied, [cells.at[number, key] for key in study.varied], study.varied), fontsize=8
        )
    return figure, list(zip(chosen, axes))


def null_qq(study: StudyTables, found: Diagnostics) -> Figure:
    """Methods that share their p-values are drawn once."""
    figure, shown = _cell_panels(study, sorted({number for number, _ in found.null_p}), sharex=True, sharey=True)
    handles = {}
    for number, ax in shown:
        drawn: dict[bytes, list[str]] = {}
        for method in study.methods:
            if (number, method) in found.null_p:
                drawn.setdefault(found.null_p[number, method].tobytes(), []).append(method)
        for methods in drawn.values():
            counts = found.null_p[number, methods[0]].cumsum()
            style, seen = line_style(study.methods.index(methods[0]), markers=False), counts >= 5
            (handles[", ".join(methods)],) = ax.plot(
                -np.log10(counts[seen] / counts[-1]), -np.log10(P_EDGES[1:][seen]), **style
            )
        ax.axline((0, 0), slope=1, **GUIDE)
    figure.supxlabel("expected -log10 p", fontsize=10)
    figure.supylabel("observed -log10 p", fontsize=10)
    legend(figure, handles.values(), handles)
    return figure


def item_rates(study: StudyTables, found: Diagnostics) -> Figure:
    figure, shown = _cell_panels(study, sorted({number for number, _ in found.items}), sharey=True)
    for number, ax in shown:
        for i, method in enumerate(study.methods):
            if (number, method) in found.items:
                replications, flags, biased = found.items[number, method]
                items = np.arange(1, len(flags) + 1)
                ax.plot(
                    items + method_offset(study, i),
                    flags / replications,
                    **line_style(i) | {"linestyle": "none", "markersize": 3.5},
                )
        ax.bar(items, biased / replications, width=1, color="#e6e6e6", zorder=0)
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(ylim=(-0.03, 1.03), xlim=(0.4, len(items) + 0.6))
    figure.supxlabel("item (grey: how often it is truly biased)", fontsize=10)
    figure.supylabel("share of replications flagged", fontsize=10)
    method_legend(figure, study, pd.DataFrame({"method": [method for _, method in found.items]}))
    return figure
