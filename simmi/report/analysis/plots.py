"""Item curves and the step-up plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simmi.analysis.findings import Findings
from simmi.errors import InputError, suggestion
from simmi.methods.adjustment import multipliers
from simmi.report.common.figures import COLOURS, GUIDE, legend, line_style, literal, panels

_MOST_PANELS = 24


def item_curve(found: Findings, item: str, ax: Axes, with_legend: bool = True) -> Axes:
    """Along the item's strongest factor, with any others at 0."""
    data, curves = found.reading.responses, found.curves
    if curves is None:
        raise InputError("there is no fitted model to draw")
    if item not in data.items:
        raise InputError(f"there is no item '{item}'. {suggestion(item, data.items)}")
    j, trait, flagged = data.items.index(item), np.linspace(-3.5, 3.5, 100), item in found.flagged_items
    f = int(np.abs(curves.loadings[0, j]).argmax())
    lines = [
        ax.plot(
            trait,
            curves.expected(j, curves.loadings[g, j, f] * trait - curves.thresholds[g, j]),
            **line_style(g, False),
        )[0]
        for g in range(len(data.groups))
    ]
    ax.set_title(
        literal(item, 24) + (" (flagged)" if flagged else ""), fontsize=9, fontweight="bold" if flagged else None
    )
    if with_legend or len(found.factors) > 1:
        ax.set_xlabel(literal(found.factors[f]), fontsize=8)
    if curves.link != "identity":
        ax.set_ylim(0, 1)
    if with_legend:
        ax.set_ylabel("expected score")
        legend(ax, lines, data.groups)
    return ax


def item_curves(found: Findings) -> Figure:
    """Flagged items first."""
    data = found.reading.responses
    items = sorted(data.items, key=lambda item: item not in found.flagged_items)[:_MOST_PANELS]
    figure, axes = panels(len(items), size=(2.4, 1.9))
    for item, ax in zip(items, axes):
        item_curve(found, item, ax, with_legend=False)
    figure.supylabel("expected score", fontsize=9)
    figure.supxlabel("trait, in SDs of the reference group", fontsize=9)
    legend(figure, axes[0].lines, data.groups)
    return figure


def step_up(found: Findings, ax: Axes) -> Axes:
    tests = found.tests.dropna(subset="p").sort_values("p")
    ranks, level, p = (np.arange(1, len(tests) + 1), found.method.options.level, tests["p"].clip(lower=1e-8).to_numpy())
    flagged = tests["flagged"].eq(True).to_numpy()
    handles = [
        ax.plot(ranks[flagged], p[flagged], "o", color=COLOURS[1])[0],
        ax.plot(ranks[~flagged], p[~flagged], "o", color=COLOURS[0], markerfacecolor="white", markersize=5)[0],
        ax.plot(ranks, level / multipliers("bh", len(ranks)), "-", color=GUIDE["color"], linewidth=1)[0],
        ax.plot(ranks, level / multipliers("by", len(ranks)), "--", color=GUIDE["color"], linewidth=1)[0],
    ]
    ax.set(yscale="log", xlabel="rank", ylabel="p-value" + (" (at least 1e-8 shown)" if (p == 1e-8).any() else ""))
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend(ax, handles, [f"flagged by {found.method.name}", "not flagged", "Benjamini-Hochberg", "Benjamini-Yekutieli"])
    return ax
