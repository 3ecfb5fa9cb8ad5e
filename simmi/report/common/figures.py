"""The look that all figures share. Lines differ in marker and dash too, so colour is never needed."""

import io
import math
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simmi.report.common.document import Image
from simmi.report.common.wording import printable

Style: TypeAlias = dict[str, Any]  # keyword arguments for matplotlib

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "#555555"
GUIDE: Style = {"color": GREY, "linewidth": 0.9, "linestyle": ":"}  # for a line that marks a level or a cut
ERRORS_IN_BAND = 1.96  # bands and bars are 95% intervals

_MARKERS = "osD^vP<X>"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

# In inches.
_LONE_PANEL_SIZE = (5.5, 3.8)
_ROOM_BESIDE_PANELS = 0.4
_ROOM_ABOVE_AND_BELOW_PANELS = 0.9
_LEGEND_HANDLE_WIDTH = 0.75
_LEGEND_LETTER_WIDTH = 0.075


def literal(text: object, most: int = 60) -> str:
    """A user's text, cut to `most` characters, and safe from being read as mathematics."""
    shown = "\n".join(printable(line) for line in str(text).split("\n"))
    if len(shown) > most:
        shown = shown[: most - 1] + "…"
    return shown.replace("$", r"\$")


def line_style(index: int, markers: bool = True) -> Style:
    """The look of the line for the group or method with this index."""
    style: Style = {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.5,
    }
    if markers:
        style |= {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 4}
    return style


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    return ax


def whole_numbers_on_x(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True))


def axes_or_new(ax: Axes | None) -> Axes:
    """New axes belong to pyplot, so that a notebook shows them."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
    return tidy(ax)


def panels(
    count: int,
    columns: int = 0,
    size: tuple[float, float] = (3.0, 2.4),
    *,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, each `size` inches wide and high. With no `columns`, it chooses them."""
    columns = min(columns or _columns_for(count), count)
    rows = math.ceil(count / columns)
    width, height = size
    figure_size = (width * columns + _ROOM_BESIDE_PANELS, height * rows + _ROOM_ABOVE_AND_BELOW_PANELS)
    figure = Figure(figsize=_LONE_PANEL_SIZE if count == 1 else figure_size, layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).ravel())
    for unused in grid[count:]:
        unused.remove()
    axes = grid[:count]
    for lowest_in_its_column in axes[-columns:]:
        lowest_in_its_column.tick_params(labelbottom=True)
    return figure, [tidy(ax) for ax in axes]


def _columns_for(count: int) -> int:
    """Four, unless three leave fewer gaps in as many rows."""
    return 3 if count in (5, 6, 9) else 4


def legend(owner: Axes | Figure, handles: Iterable[Any], labels: Iterable[object]) -> None:
    """A legend inside axes, or across the top of a figure."""
    names = [literal(label) for label in labels]
    placement: Style = {}
    if isinstance(owner, Figure):
        entry_width = _LEGEND_HANDLE_WIDTH + _LEGEND_LETTER_WIDTH * max(map(len, names))
        entries_that_fit = int(owner.get_figwidth() / entry_width)
        placement = {"loc": "outside upper center", "ncols": max(1, min(len(names), entries_that_fit))}
    # Matplotlib hides a label that starts with an underscore, so the names go in afterwards.
    box = owner.legend(list(handles), ["x"] * len(names), fontsize=8, frameon=False, handlelength=3, **placement)
    for text, name in zip(box.get_texts(), names):
        text.set_text(name)


def image(figure: Figure, caption: str) -> Image:
    """The figure as a block of a document."""
    return Image(rendered(figure), caption, figure.get_figwidth())


def rendered(figure: Figure, kind: str = "png", dpi: int = 150) -> bytes:
    """The content of a png, pdf or svg file."""
    buffer = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    # Font type 42 is TrueType. Many journals refuse the default, Type 3. The salt makes an SVG reproducible.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "simmi"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=undated)
    return buffer.getvalue()
