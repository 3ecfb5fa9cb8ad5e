"""A measure in every cell of a grid, as a heat map for each method."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from simmi.report.common.figures import literal, panels
from simmi.report.study.summary import StudyTables, measure_name, value_text

_MOST_COLUMN_LABELS = 20
_MOST_ROW_LABELS = 40
_MOST_COLUMNS_WITH_NUMBERS = 12
_LEAST_TOP_FOR_ERROR_RATES = 0.1  # of the colour scale, so that rates near the level do not look extreme
_PAGE_INCHES = 12

# In characters.
_LONGEST_VALUE = 20
_LONGEST_LEVEL_LABEL = 5  # longer column labels stand upright
_LONGEST_AXIS_NAME = 120


def heat_map(study: StudyTables, column: str) -> Figure:
    keys = study.varied or ["cell"]
    n_keys_across = 2 if len(keys) > 3 else 1
    keys_across = keys[:n_keys_across]
    keys_down = keys[n_keys_across:]
    rows = study.summary.dropna(subset=column)
    rows = rows.assign(
        across=_labels(rows, keys_across),
        # With one key, the methods are the rows of a single panel.
        down=_labels(rows, keys_down or ["method"]),
        panel=rows["method"] if keys_down else "",
    )
    column_labels = list(rows["across"].cat.categories)
    row_labels = list(rows["down"].cat.categories)
    top = 1.0 if "power" in column else max(rows[column].max(), _LEAST_TOP_FOR_ERROR_RATES)
    upright = max(map(len, column_labels)) > _LONGEST_LEVEL_LABEL

    figure, axes = _figure(rows["panel"].nunique(), len(row_labels), len(column_labels))
    for (title, cells), ax in zip(rows.groupby("panel", sort=False), axes):
        grid = np.full((len(row_labels), len(column_labels)), np.nan)
        grid[cells["down"].cat.codes, cells["across"].cat.codes] = cells[column]
        colours = ax.imshow(grid, cmap="cividis", vmin=0, vmax=top, aspect="auto")
        if len(column_labels) <= _MOST_COLUMNS_WITH_NUMBERS and len(row_labels) <= _MOST_ROW_LABELS:
            _write_numbers(grid, top, ax)
        _set_ticks(ax.xaxis, column_labels, _MOST_COLUMN_LABELS, rotation=90 if upright else 0)
        _set_ticks(ax.yaxis, row_labels, _MOST_ROW_LABELS, rotation=0)
        ax.set_title(literal(title), fontsize=9)
    figure.supxlabel(literal(", ".join(keys_across), _LONGEST_AXIS_NAME), fontsize=9)
    figure.supylabel(literal(", ".join(keys_down), _LONGEST_AXIS_NAME), fontsize=9)
    figure.colorbar(colours, ax=axes, label=measure_name(column), aspect=max(6, int(5 * figure.get_figheight())))
    return figure


def _labels(rows: pd.DataFrame, keys: list[str]) -> pd.Categorical:
    """Each row's values of the keys as one label. The categories keep the grid's order."""
    labels = [
        ", ".join(value_text(value)[:_LONGEST_VALUE] for value in values)
        for values in rows[keys].itertuples(index=False)
    ]
    return pd.Categorical(labels, categories=list(dict.fromkeys(labels)))


def _figure(n_panels: int, n_rows: int, n_columns: int) -> tuple[Figure, list[Axes]]:
    """Panels that grow with the grid, up to a limit, with room for the labels and the colour bar. Sizes are inches."""
    width = min(1.0 + 0.48 * n_columns, 6.5)
    height = min(1.5 + 0.24 * n_rows, 10)
    panels_across = min(n_panels, max(1, int(_PAGE_INCHES / width)))
    panels_down = math.ceil(n_panels / panels_across)
    figure, axes = panels(n_panels, panels_across, sharey=True)
    figure.set_size_inches(width * panels_across + 2.2, height * panels_down + 0.7)
    return figure, axes


def _write_numbers(grid: np.ndarray, top: float, ax: Axes) -> None:
    for (row, column), value in np.ndenumerate(grid):
        if not np.isnan(value):
            colour = "black" if value > top / 2 else "white"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=colour)


def _set_ticks(axis: Axis, labels: list[str], most: int, rotation: int) -> None:
    places = range(0, len(labels), math.ceil(len(labels) / most))
    axis.set_ticks(places, [literal(labels[place]) for place in places], fontsize=7, rotation=rotation)
