"""The quadrants of a selection, and its indices against the ratio."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simmi.errors import InputError, suggestion
from simmi.prediction.accuracy import Accuracy, check_cuts
from simmi.prediction.selection import INDICES, score_of, select
from simmi.report.common.figures import GUIDE, legend, line_style, panels

_RATIOS = np.linspace(0.02, 0.9, 45).tolist()
_TITLES = {"selected": "share selected", "ppv": "PPV", "adverse_impact": "adverse-impact ratio"}


def quadrants(found: Accuracy, ratio: float | None, ax: Axes) -> Axes:
    """Each group's ellipse holds 90% of a normal with its moments."""
    ratio = found.table["ratio"].iloc[len(found.table) // 2] if ratio is None else ratio
    check_cuts([ratio], [])
    model, lines = found.model, []
    outcomes, (means, sds, correlations) = select(model, [ratio], []), score_of(model).moments
    angle = np.linspace(0, 2 * np.pi, 120)
    for g, (trait_mean, trait_sd) in enumerate(zip(*model.trait)):
        score = means[g] + 2.146 * sds[g] * np.cos(angle)
        trait = trait_mean + 2.146 * trait_sd * np.cos(angle - np.arccos(correlations[g].clip(-1, 1)))
        lines += ax.plot(score, trait, **line_style(g, markers=False))
    ax.axvline(outcomes.cut_z[0], **GUIDE)
    ax.axhline(outcomes.cut_w[0], **GUIDE)
    ax.margins(0.15)
    for x, y, name in (
        (1, 1, "true positive"),
        (1, 0, "false positive"),
        (0, 1, "false negative"),
        (0, 0, "true negative"),
    ):
        place = {"ha": ("left", "right")[x], "va": ("bottom", "top")[y], "transform": ax.transAxes}
        ax.text(0.02 + 0.96 * x, 0.02 + 0.96 * y, name, fontsize=8, color="#555555", **place)  # type: ignore[arg-type]
    ax.set(xlabel="score", ylabel="trait")
    ax.set_title(f"selecting {ratio:.0%}", fontsize=9)
    legend(ax, lines, model.groups)
    return ax


def index_by_ratio(found: Accuracy, index: str, ax: Axes) -> Axes:
    """Faint lines are with the bias removed."""
    if index not in INDICES:
        raise InputError(f"unknown index '{index}'. {suggestion(index, INDICES)}")
    actual, fair = (select(model, _RATIOS, []).by_group()[index] for model in (found.model, found.model.without_bias()))
    lines = []
    for g in range(len(found.model.groups)):
        lines += ax.plot(_RATIOS, actual[:, g], **line_style(g, markers=False))
        faint = ax.plot(_RATIOS, fair[:, g], color=lines[-1].get_color(), alpha=0.25, linewidth=4)
    ax.set(xlabel="selection ratio", ylabel=_TITLES.get(index, index))
    legend(ax, lines + faint, [*found.model.groups, "faint: bias removed"])
    return ax


def overview(found: Accuracy) -> Figure:
    figure, axes = panels(1 + len(INDICES), size=(3.6, 3.0))
    quadrants(found, None, axes[0])
    for index, ax in zip(INDICES, axes[1:]):
        index_by_ratio(found, index, ax)
    key = axes[-1].get_legend()
    assert key is not None
    legend(figure, key.legend_handles, [*found.model.groups, "faint: bias removed"])
    for ax in axes:
        ax.legend_.remove()  # type: ignore[union-attr]
    return figure
