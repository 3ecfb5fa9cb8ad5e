"""An item's curves and the step-up plot, on a user's own axes."""

import numpy as np
from matplotlib.axes import Axes

from simmi.analysis.findings import Findings
from simmi.errors import InputError, suggestion
from simmi.methods.adjustment import multipliers
from simmi.report.common.figures import COLOURS, GREY, legend, line_style, literal, whole_numbers_on_x

_LONGEST_TITLE = 24
_TRAIT = np.linspace(-3.5, 3.5, 100)  # in SDs of the reference group
_SMALLEST_P_DRAWN = 1e-8  # a smaller one would squeeze the rest of a log scale


def item_curve(findings: Findings, item: str, ax: Axes) -> Axes:
    """Each group's expected score along the item's strongest factor, with any others at 0."""
    data = findings.reading.responses
    curves = findings.curves
    if curves is None:
        raise InputError("there is no fitted model to draw")
    if item not in data.items:
        raise InputError(f"there is no item '{item}'. {suggestion(item, data.items)}")
    number = data.items.index(item)
    factor = int(np.abs(curves.loadings[0, number]).argmax())

    lines = []
    for group in range(len(data.groups)):
        predictor = curves.loadings[group, number, factor] * _TRAIT - curves.thresholds[group, number]
        lines += ax.plot(_TRAIT, curves.expected(number, predictor, group), **line_style(group, markers=False))

    title = literal(item, _LONGEST_TITLE)
    if item in findings.flagged_items:
        ax.set_title(f"{title} (flagged)", fontsize=9, fontweight="bold")
    else:
        ax.set_title(title, fontsize=9)
    ax.set_xlabel(literal(findings.factors[factor]), fontsize=8)
    if not curves.family.is_continuous:
        ax.set_ylim(0, data.categories[number] - 1)
    ax.set_ylabel("expected score")
    legend(ax, lines, data.groups)
    return ax


def step_up(findings: Findings, ax: Axes) -> Axes:
    """The single releases' sorted p-values, with the line under which each step-up procedure rejects."""
    tests = findings.tests.dropna(subset="p").sort_values("p")
    ranks = np.arange(1, len(tests) + 1)
    p = tests["p"].clip(lower=_SMALLEST_P_DRAWN).to_numpy()
    flagged = tests["flagged"].eq(True).to_numpy()
    level = findings.method.options.level

    handles = ax.plot(ranks[flagged], p[flagged], "o", color=COLOURS[1])
    handles += ax.plot(ranks[~flagged], p[~flagged], "o", color=COLOURS[0], markerfacecolor="white", markersize=5)
    handles += ax.plot(ranks, level / multipliers("bh", len(ranks)), "-", color=GREY, linewidth=1)
    handles += ax.plot(ranks, level / multipliers("by", len(ranks)), "--", color=GREY, linewidth=1)
    labels = [f"flagged by {findings.method.name}", "not flagged", "Benjamini-Hochberg", "Benjamini-Yekutieli"]

    clipped = (p == _SMALLEST_P_DRAWN).any()
    ax.set(yscale="log", xlabel="rank", ylabel="p-value (at least 1e-8 shown)" if clipped else "p-value")
    whole_numbers_on_x(ax)
    legend(ax, handles, labels)
    return ax
