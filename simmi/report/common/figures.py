"""The look that all figures share. Lines differ in marker and dash too, so colour is never needed."""

import io
import math
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simmi.report.common.document import Image

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS, _DASHES = "osD^vP<X>", ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
GUIDE: dict[str, Any] = {"color": "#555555", "linewidth": 0.9, "linestyle": ":"}


def literal(text: object, most: int = 60) -> str:
    """A user's text, safe from being read as mathematics."""
    shown = str(text)
    return (shown if len(shown) <= most else shown[: most - 1] + "…").replace("$", r"\$")


def line_style(index: int, markers: bool = True) -> dict[str, Any]:
    style: dict[str, Any] = {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.5,
    }
    return style | ({"marker": _MARKERS[index % len(_MARKERS)], "markersize": 4} if markers else {})


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    return ax


def axes_or_new(ax: Axes | None) -> Axes:
    """New axes belong to pyplot, so that a notebook shows them."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
    return tidy(ax)


def panels(
    count: int, columns: int = 0, size: tuple[float, float] = (3.0, 2.4), **shared: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(columns or (count if count <= 4 else 3 if count in (5, 6, 9) else 4), count)
    rows = math.ceil(count / columns)
    width, height = (5.5, 3.8) if count == 1 else (size[0] * columns + 0.4, size[1] * rows + 0.9)
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    for unused in axes[count:]:
        unused.remove()
    for ax in axes[:count][-columns:]:
        ax.tick_params(labelbottom=True)
    return figure, [tidy(ax) for ax in axes[:count]]


def legend(owner: Axes | Figure, handles: Iterable[Any], labels: Iterable[object]) -> None:
    """Labels are passed outright, since matplotlib would hide one that starts with an underscore."""
    names = [literal(label) for label in labels]
    place: dict[str, Any] = {}
    if isinstance(owner, Figure):
        fit = int(owner.get_figwidth() / (0.75 + 0.075 * max(map(len, names))))
        place = {"loc": "outside upper center", "ncols": max(1, min(len(names), fit))}
    box = owner.legend(list(handles), ["x"] * len(names), fontsize=8, frameon=False, handlelength=3, **place)
    for text, name in zip(box.get_texts(), names):
        text.set_text(name)


def image(figure: Figure, caption: str) -> Image:
    return Image(rendered(figure), caption, figure.get_figwidth())


def rendered(figure: Figure, kind: str = "png", dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    metadata = {"CreationDate": None} if kind == "pdf" else None
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=metadata)
    return buffer.getvalue()
