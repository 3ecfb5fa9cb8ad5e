"""Figures that look inside a study's cells: the p-values with no DIF, and how often each item is flagged."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simmi.report.common.figures import GUIDE, legend, line_style, panels, whole_numbers_on_x
from simmi.report.study.curves import PANELS_A_PAGE, method_legend, method_offset, panel_title
from simmi.report.study.summary import StudyTables
from simmi.simulation.outcomes.diagnostics import P_EDGES, Diagnostics

_FEWEST_IN_TAIL = 5  # p-values; a quantile that rests on fewer is mostly noise


def null_qq(study: StudyTables, diagnostics: Diagnostics) -> Figure:
    """Observed against uniform p-values, in the cells with no biased item."""
    figure, axes = _cell_panels(study, {cell for cell, _ in diagnostics.null_p}, sharex=True)
    handles = {}
    for cell, ax in axes.items():
        for methods in _methods_by_p_values(study, diagnostics, cell):
            at_or_below = diagnostics.null_p[cell, methods[0]].cumsum()  # each bin's upper edge
            reliable = at_or_below >= _FEWEST_IN_TAIL
            expected = at_or_below[reliable] / at_or_below[-1]
            observed = P_EDGES[1:][reliable]
            style = line_style(study.methods.index(methods[0]), markers=False)
            (line,) = ax.plot(-np.log10(expected), -np.log10(observed), **style)
            handles[", ".join(methods)] = line
        ax.axline((0, 0), slope=1, **GUIDE)
    figure.supxlabel("expected -log10 p", fontsize=10)
    figure.supylabel("observed -log10 p", fontsize=10)
    legend(figure, handles.values(), handles.keys())
    return figure


def _methods_by_p_values(study: StudyTables, diagnostics: Diagnostics, cell: int) -> list[list[str]]:
    """The cell's methods, with those together that share their p-values and so need only one line."""
    by_histogram = defaultdict(list)
    for method in study.methods:
        if (cell, method) in diagnostics.null_p:
            by_histogram[diagnostics.null_p[cell, method].tobytes()].append(method)
    return list(by_histogram.values())


def item_rates(study: StudyTables, diagnostics: Diagnostics) -> Figure:
    """How often each method flags each item, over grey bars for how often the item is biased."""
    figure, axes = _cell_panels(study, {cell for cell, _ in diagnostics.items}, sharex=False)
    for cell, ax in axes.items():
        for index, method in enumerate(study.methods):
            if (cell, method) not in diagnostics.items:
                continue
            replications, times_flagged, times_biased = diagnostics.items[cell, method]
            items = np.arange(1, len(times_flagged) + 1)
            style = line_style(index)
            style.update(linestyle="none", markersize=3.5)
            ax.plot(items + method_offset(study, index), times_flagged / replications, **style)
        # All methods see the same data, so the last one's count of the truth will do.
        ax.bar(items, times_biased / replications, width=1, color="#e6e6e6", zorder=0)
        whole_numbers_on_x(ax)
        ax.set(ylim=(-0.03, 1.03), xlim=(0.4, len(items) + 0.6))
    figure.supxlabel("item (grey: how often it is truly biased)", fontsize=10)
    figure.supylabel("share of replications flagged", fontsize=10)
    method_legend(figure, study, pd.DataFrame({"method": [method for _, method in diagnostics.items]}))
    return figure


def _cell_panels(study: StudyTables, cells: set[int], sharex: bool) -> tuple[Figure, dict[int, Axes]]:
    """A titled panel for each cell, or for an even spread of them if there are too many."""
    in_order = sorted(cells)
    spread = np.unique(np.linspace(0, len(in_order) - 1, PANELS_A_PAGE).round().astype(int))
    chosen = [in_order[place] for place in spread]
    figure, axes = panels(len(chosen), sharex=sharex, sharey=True)
    settings = study.summary.drop_duplicates("cell").set_index("cell")
    for cell, ax in zip(chosen, axes):
        values = [settings.at[cell, key] for key in study.varied]
        ax.set_title(panel_title(study.varied, values, study.varied), fontsize=8)
    return figure, dict(zip(chosen, axes))
