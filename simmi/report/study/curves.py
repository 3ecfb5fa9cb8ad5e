"""A measure against one grid key, in a panel for each combination of the others."""

import json
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simmi.report.common.figures import GUIDE, legend, line_style, literal, panels
from simmi.report.study.summary import StudyTables, measure_name, value_text

PANELS_A_PAGE = 24


def short(key: str, keys: list[str]) -> str:
    """The key without its table, where that is clear."""
    name = key.rpartition(".")[2]
    return key if sum(other.endswith("." + name) for other in keys) > 1 or name in ("items", "rate", "means") else name


def panel_title(keys: list[str], values: Any, all_keys: list[str], width: int = 40) -> str:
    parts = [
        f"{short(key, all_keys)}={value_text(value)[:36]}".replace(" ", "\xa0") for key, value in zip(keys, values)
    ]
    return literal(textwrap.fill(", ".join(parts), width, break_on_hyphens=False), 400)


def reference_line(study: StudyTables, column: str) -> float | None:
    return 0.0 if "bias" in column else None if "power" in column else study.level


def method_offset(study: StudyTables, index: int) -> float:
    """The shift along x that sets the methods' points side by side."""
    return 0.5 * ((index + 0.5) / len(study.methods) - 0.5)


def method_legend(owner: Axes | Figure, study: StudyTables, shown: pd.DataFrame, markers: bool = True) -> None:
    present = [(i, name) for i, name in enumerate(study.methods) if name in set(shown["method"])]
    legend(owner, [Line2D([], [], **line_style(i, markers)) for i, _ in present], [name for _, name in present])


def _positions(study: StudyTables, key: str) -> tuple[dict[Any, float], bool]:
    """Where each value goes on the x axis, and whether that is a true scale."""
    values = list(study.summary[key].unique())
    numbers = values
    if key == "sample.n":
        numbers = [json.loads(value)[0] if isinstance(value, str) else value for value in values]
    numeric = all(isinstance(one, int | float | np.number) and not isinstance(one, bool) for one in numbers)
    if numeric and len(set(numbers)) == len(values):
        return dict(zip(values, map(float, numbers))), True
    return {value: float(i) for i, value in enumerate(values)}, False


def draw_curves(study: StudyTables, rows: pd.DataFrame, column: str, key: str, ax: Axes) -> None:
    places, scaled = _positions(study, key)
    for i, method in enumerate(study.methods):
        own = (
            rows[rows["method"] == method].assign(x=lambda table: table[key].map(places).astype(float)).sort_values("x")
        )
        x, y, margin, style = own["x"], own[column], 1.96 * own[f"{column}_mcse"], line_style(i)
        if scaled and len(places) > 1:
            ax.plot(x, y, **style)
            ax.fill_between(x, y - margin, y + margin, color=style["color"], alpha=0.18, linewidth=0)
        else:
            style["linestyle"] = "none"
            ax.errorbar(x + method_offset(study, i), y, margin, **style)
    if (height := reference_line(study, column)) is not None:
        ax.axhline(height, **GUIDE)
    if scaled and min(places.values()) > 0 and max(places.values()) >= 8 * min(places.values()):
        ax.set_xscale("log")
        ax.minorticks_off()
    ticks = sorted(places.items(), key=lambda entry: entry[1])[:: 1 + (len(places) - 1) // (6 if scaled else 16)]
    labels = [literal(value_text(place if scaled else value), 22) for value, place in ticks]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, labels)) > 28 else {}
    ax.set_xticks([place for _, place in ticks], labels, **slant)


def set_range(ax: Axes, column: str) -> None:
    if "power" in column:
        ax.set_ylim(-0.02, 1.02)
    elif "bias" not in column:
        ax.set_ylim(0, min(1.02, max(ax.get_ylim()[1], 0.08)))


def facets(study: StudyTables, column: str) -> list[tuple[Any, pd.DataFrame]]:
    """The panels that have anything to show."""
    rows, keys = study.summary.dropna(subset=column), study.varied[1:]
    return list(rows.groupby(keys, sort=False, dropna=False)) if keys else [((), rows)] if len(rows) else []


def curves(study: StudyTables, column: str, shown: list[tuple[Any, pd.DataFrame]]) -> Figure:
    key, others = (study.varied or ["cell"])[0], study.varied[1:]
    across = len({values[-1] for values, _ in shown}) if len(others) > 1 else 0
    across *= 2 if across == 2 and len(shown) > 6 else 1
    figure, axes = panels(len(shown), across if 2 <= across <= 6 else 0, sharex=True, sharey=True)
    for (values, rows), ax in zip(shown, axes):
        draw_curves(study, rows, column, key, ax)
        ax.set_title(panel_title(others, values, study.varied), fontsize=8)
    set_range(axes[0], column)
    figure.supxlabel("people in the reference group" if key == "sample.n" else literal(key), fontsize=10)
    figure.supylabel(measure_name(column), fontsize=10)
    method_legend(figure, study, pd.concat([rows for _, rows in shown]))
    return figure
