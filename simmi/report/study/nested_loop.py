"""Every cell of a grid along one axis, with the grid's loops drawn beneath (Rücker and Schwarzer, 2014)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simmi.report.common.figures import GREY, line_style, literal, tidy
from simmi.report.study.curves import draw_reference_line, method_legend, set_range, short_key
from simmi.report.study.summary import StudyTables, measure_name, value_text

_INCHES_A_LOOP = 0.45
_STEPS_HEIGHT = 0.45  # the share of a loop's strip that its steps take; its label has the rest
_LONGEST_LABEL = 150


def nested_loop(study: StudyTables, column: str) -> Figure:
    keys = study.varied[::-1]  # the outermost loop first
    rows = study.summary.dropna(subset=column)
    cells = rows.drop_duplicates("cell").set_index("cell")[keys]
    # Each value's place among those of its key, with the cells in the order of the loops.
    ranks = cells.apply(lambda values: pd.factorize(values, use_na_sentinel=False)[0]).sort_values(keys)
    edges = np.arange(len(cells) + 1)

    loops_height = _INCHES_A_LOOP * len(keys)
    figure = Figure(figsize=(11, 4.2 + loops_height), layout="constrained")
    results, loops = figure.subplots(2, 1, sharex=True, height_ratios=[3.6, loops_height])
    for index, method in enumerate(study.methods):
        values = rows[rows["method"] == method].set_index("cell")[column].reindex(ranks.index)
        results.stairs(values, edges, baseline=None, **line_style(index, markers=False) | {"linewidth": 1.1})
    draw_reference_line(study, column, results)
    _draw_loops(cells, ranks, edges, loops)
    tidy(results).set(ylabel=measure_name(column), xlim=(0, len(cells)), xticks=[])
    set_range(results, column)
    method_legend(figure, study, rows, markers=False)
    return figure


def _draw_loops(cells: pd.DataFrame, ranks: pd.DataFrame, edges: np.ndarray, ax: Axes) -> None:
    """A strip for each key, from the top down, whose steps rise through the key's values."""
    keys = list(cells.columns)
    for depth, key in enumerate(keys):
        heights = _STEPS_HEIGHT * ranks[key] / max(ranks[key].max(), 1)
        ax.stairs(heights - depth, edges, baseline=None, color=GREY, linewidth=0.8)
        label = f"{short_key(key, keys)}: {'; '.join(map(value_text, cells[key].unique()))}"
        ax.text(0, 0.5 - depth, literal(label, _LONGEST_LABEL), fontsize=8, va="bottom")
    ax.set_ylim(0.9 - len(keys), 1)
    ax.axis("off")
