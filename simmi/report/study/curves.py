"""A measure against one grid key, in a panel for each combination of the others."""

import json
import math
import textwrap
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simmi.report.common.figures import ERRORS_IN_BAND, GUIDE, Style, legend, line_style, literal, panels
from simmi.report.study.summary import StudyTables, measure_name, value_text

PANELS_A_PAGE = 24
_VAGUE_NAMES = ("items", "rate", "means")  # of keys that need their table to be understood
_METHODS_SPREAD = 0.5  # the part of a step along x over which the methods' points are set side by side
_LOG_SCALE_FROM = 8  # the largest x over the smallest
_MOST_TICKS_ON_A_SCALE = 6
_MOST_NAMED_TICKS = 16
_LEAST_TOP_FOR_ERROR_RATES = 0.08  # which keeps a level of .05 in sight
_NOMINAL_COVERAGE = 0.95
_HIGHEST_BOTTOM_FOR_COVERAGE = 0.85

# In characters.
_TITLE_WIDTH = 40
_LONGEST_TITLE = 400
_LONGEST_VALUE_IN_TITLE = 36
_LONGEST_TICK = 22
_ROOM_FOR_LEVEL_TICKS = 28  # labels that take more, all together, are slanted


class Facet(NamedTuple):
    """What one panel shows."""

    values: tuple[Hashable, ...]  # of each varied key but the first
    rows: pd.DataFrame


class _XAxis(NamedTuple):
    places: dict[Hashable, float]  # of each value of the key
    is_scale: bool  # whether distances mean anything, or the values are only listed


def short_key(key: str, keys: list[str]) -> str:
    """The key without its table, where that is clear."""
    name = key.rpartition(".")[2]
    namesakes = sum(other.endswith(f".{name}") for other in keys)
    return key if namesakes > 1 or name in _VAGUE_NAMES else name


def panel_title(keys: list[str], values: Sequence[object], all_keys: list[str]) -> str:
    """Lines break between keys, and not inside a value."""
    settings = [
        f"{short_key(key, all_keys)}={value_text(value)[:_LONGEST_VALUE_IN_TITLE]}" for key, value in zip(keys, values)
    ]
    unbreakable = [setting.replace(" ", "\N{NO-BREAK SPACE}") for setting in settings]
    return literal(textwrap.fill(", ".join(unbreakable), _TITLE_WIDTH, break_on_hyphens=False), _LONGEST_TITLE)


def draw_reference_line(study: StudyTables, column: str, ax: Axes) -> None:
    """At 0 for a bias, at 95% for coverage, and at the level for an error rate, if the study has one level."""
    if "bias" in column:
        ax.axhline(0.0, **GUIDE)
    elif "coverage" in column:
        ax.axhline(_NOMINAL_COVERAGE, **GUIDE)
    elif "power" not in column and "rmse" not in column and study.level is not None:
        ax.axhline(study.level, **GUIDE)


def set_range(ax: Axes, column: str) -> None:
    if "power" in column:
        ax.set_ylim(-0.02, 1.02)
    elif "coverage" in column:
        bottom, _ = ax.get_ylim()
        ax.set_ylim(max(-0.02, min(bottom, _HIGHEST_BOTTOM_FOR_COVERAGE)), 1.005)
    elif "rmse" in column:  # in SDs, so it may pass 1
        ax.set_ylim(bottom=0)
    elif "bias" not in column:
        _, top = ax.get_ylim()
        ax.set_ylim(0, min(1.02, max(top, _LEAST_TOP_FOR_ERROR_RATES)))


def method_offset(study: StudyTables, index: int) -> float:
    """The shift along x that sets the methods' points side by side."""
    return _METHODS_SPREAD * ((index + 0.5) / len(study.methods) - 0.5)


def method_legend(owner: Axes | Figure, study: StudyTables, shown: pd.DataFrame, markers: bool = True) -> None:
    """For the methods that are in `shown`, each in the style that it has throughout the study."""
    present = set(shown["method"])
    handles = {
        method: Line2D([], [], **line_style(index, markers))
        for index, method in enumerate(study.methods)
        if method in present
    }
    legend(owner, handles.values(), handles.keys())


def draw_curves(study: StudyTables, rows: pd.DataFrame, column: str, key: str, ax: Axes) -> None:
    """Each method's `column` against `key`: a line with a band on a scale, and otherwise points with bars."""
    axis = _x_axis(study, key)
    rows = rows.assign(x=rows[key].map(axis.places).astype(float))
    for index, method in enumerate(study.methods):
        points = rows[rows["method"] == method].sort_values("x")
        x = points["x"]
        y = points[column]
        margin = ERRORS_IN_BAND * points[f"{column}_mcse"]
        style = line_style(index)
        if axis.is_scale and len(axis.places) > 1:
            ax.plot(x, y, **style)
            ax.fill_between(x, y - margin, y + margin, color=style["color"], alpha=0.18, linewidth=0)
        else:
            style.update(linestyle="none")
            ax.errorbar(x + method_offset(study, index), y, margin, **style)
    draw_reference_line(study, column, ax)
    _mark_x_axis(axis, ax)


def _x_axis(study: StudyTables, key: str) -> _XAxis:
    """A scale if the key's values are distinct numbers. A list of group sizes counts as its first."""
    values = list(study.summary[key].unique())
    numbers = values
    if key == "sample.n":
        numbers = [json.loads(value)[0] if isinstance(value, str) else value for value in values]
    all_numeric = all(isinstance(one, int | float | np.number) and not isinstance(one, bool) for one in numbers)
    if all_numeric and len(set(numbers)) == len(values):
        return _XAxis({value: float(number) for value, number in zip(values, numbers)}, is_scale=True)
    return _XAxis({value: float(rank) for rank, value in enumerate(values)}, is_scale=False)


def _mark_x_axis(axis: _XAxis, ax: Axes) -> None:
    values = sorted(axis.places, key=axis.places.__getitem__)
    places = [axis.places[value] for value in values]
    if axis.is_scale and places[0] > 0 and places[-1] >= _LOG_SCALE_FROM * places[0]:
        ax.set_xscale("log")
        ax.minorticks_off()
    stride = math.ceil(len(places) / (_MOST_TICKS_ON_A_SCALE if axis.is_scale else _MOST_NAMED_TICKS))
    named = places if axis.is_scale else values
    labels = [literal(value_text(name), _LONGEST_TICK) for name in named[::stride]]
    slant: Style = {"rotation": 35, "ha": "right"} if sum(map(len, labels)) > _ROOM_FOR_LEVEL_TICKS else {}
    ax.set_xticks(places[::stride], labels, **slant)


def facets(study: StudyTables, column: str) -> list[Facet]:
    """The panels that have anything to show."""
    rows = study.summary.dropna(subset=column)
    panel_keys = study.varied[1:]
    if not panel_keys:
        return [] if rows.empty else [Facet((), rows)]
    return [Facet(values, part) for values, part in rows.groupby(panel_keys, sort=False, dropna=False)]


def curves(study: StudyTables, column: str, shown: list[Facet]) -> Figure:
    """A figure of these panels, with the first varied key along x."""
    x_key, *panel_keys = study.varied or ["cell"]
    figure, axes = panels(len(shown), _panel_columns(shown), sharex=True, sharey=True)
    for facet, ax in zip(shown, axes):
        draw_curves(study, facet.rows, column, x_key, ax)
        ax.set_title(panel_title(panel_keys, facet.values, study.varied), fontsize=8)
    set_range(axes[0], column)
    figure.supxlabel("people in the reference group" if x_key == "sample.n" else literal(x_key), fontsize=10)
    figure.supylabel(measure_name(column), fontsize=10)
    method_legend(figure, study, pd.concat([facet.rows for facet in shown]))
    return figure


def _panel_columns(shown: list[Facet]) -> int:
    """A column for each value of the last key, where that gives a readable page; otherwise 0, for the default."""
    if len(shown[0].values) < 2:
        return 0
    columns = len({facet.values[-1] for facet in shown})
    if columns == 2 and len(shown) > 6:  # two pairs to a row keep the page from growing tall
        return 4
    return columns if 2 <= columns <= 6 else 0
