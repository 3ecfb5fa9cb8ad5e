"""The quadrants of a selection, and its indices against the ratio."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simmi.errors import InputError, suggestion
from simmi.prediction.accuracy import Accuracy, check_cuts
from simmi.prediction.scores import score_of
from simmi.prediction.selection import INDICES, select
from simmi.report.common.figures import GREY, GUIDE, Style, legend, line_style, panels

_RATIOS = np.linspace(0.02, 0.9, 45).tolist()
_AXIS_LABELS = {"selected": "share selected", "ppv": "PPV", "adverse_impact": "adverse-impact ratio"}
_WITHOUT_BIAS_LABEL = "faint: bias removed"
_ELLIPSE_RADIUS = 2.146  # in SDs: the root of the .9 quantile of chi-square with 2 df
_CORNERS: dict[str, Style] = {
    "true positive": {"x": 0.98, "y": 0.98, "ha": "right", "va": "top"},
    "false positive": {"x": 0.98, "y": 0.02, "ha": "right", "va": "bottom"},
    "false negative": {"x": 0.02, "y": 0.98, "ha": "left", "va": "top"},
    "true negative": {"x": 0.02, "y": 0.02, "ha": "left", "va": "bottom"},
}


def quadrants(accuracy: Accuracy, ratio: float | None, ax: Axes) -> Axes:
    """Each group's ellipse holds 90% of a normal with its moments. The ratio is by default the table's middle one."""
    lines = _draw_quadrants(accuracy, ratio, ax)
    legend(ax, lines, accuracy.model.groups)
    return ax


def index_by_ratio(accuracy: Accuracy, index: str, ax: Axes) -> Axes:
    """Faint lines are with the bias removed."""
    if index not in INDICES:
        raise InputError(f"unknown index '{index}'. {suggestion(index, INDICES)}")
    lines = _draw_index(accuracy, index, ax)
    legend(ax, lines, [*accuracy.model.groups, _WITHOUT_BIAS_LABEL])
    return ax


def overview(accuracy: Accuracy) -> Figure:
    """The quadrants and every index, under one legend."""
    figure, (first, *others) = panels(1 + len(INDICES), size=(3.6, 3.0))
    _draw_quadrants(accuracy, None, first)
    for index, ax in zip(INDICES, others):
        lines = _draw_index(accuracy, index, ax)
    legend(figure, lines, [*accuracy.model.groups, _WITHOUT_BIAS_LABEL])
    return figure


def _draw_quadrants(accuracy: Accuracy, ratio: float | None, ax: Axes) -> list[Line2D]:
    """Returns each group's line."""
    model = accuracy.model
    if ratio is None:
        ratio = accuracy.table["ratio"].iloc[len(accuracy.table) // 2]
    check_cuts([ratio], [])

    moments = score_of(model).moments
    angles = np.linspace(0, 2 * np.pi, 120)
    lines = []
    for group in range(len(model.groups)):
        # Two cosines that are out of phase by arccos(r) trace an ellipse of correlation r.
        phase = np.arccos(moments.trait_correlations[group].clip(-1, 1))
        score = moments.means[group] + _ELLIPSE_RADIUS * moments.sds[group] * np.cos(angles)
        trait = model.trait_means[group] + _ELLIPSE_RADIUS * model.trait_sds[group] * np.cos(angles - phase)
        lines += ax.plot(score, trait, **line_style(group, markers=False))

    outcomes = select(model, [ratio], [])
    ax.axvline(outcomes.cut_z[0], **GUIDE)
    ax.axhline(outcomes.cut_w[0], **GUIDE)
    ax.margins(0.15)
    for name, corner in _CORNERS.items():
        ax.text(s=name, fontsize=8, color=GREY, transform=ax.transAxes, **corner)
    ax.set(xlabel="score", ylabel="trait")
    ax.set_title(f"selecting {ratio:.0%}", fontsize=9)
    return lines


def _draw_index(accuracy: Accuracy, index: str, ax: Axes) -> list[Line2D]:
    """Returns each group's line, and then one of the faint ones."""
    model = accuracy.model
    with_bias = select(model, _RATIOS, []).by_group()[index]
    without_bias = select(model.without_bias(), _RATIOS, []).by_group()[index]
    lines = []
    for group in range(len(model.groups)):
        style = line_style(group, markers=False)
        lines += ax.plot(_RATIOS, with_bias[:, group], **style)
        faint = ax.plot(_RATIOS, without_bias[:, group], color=style["color"], alpha=0.25, linewidth=4)
    ax.set(xlabel="selection ratio", ylabel=_AXIS_LABELS.get(index, index))
    return lines + faint
