"""The figure that a public function's `plot` option writes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from simmi.files import FilePath, output_path, write_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".pdf", ".svg")
_DOTS_PER_INCH = 200


def image_path(path: FilePath | None, inputs: Iterable[object]) -> Path | None:
    """The path, if any, checked before the work starts."""
    return None if path is None else output_path(path, _SUFFIXES, inputs)


def save_figure(path: Path, figure: "Figure") -> None:
    from simmi.report.common.figures import rendered

    write_whole(path, rendered(figure, path.suffix.lower().removeprefix("."), dpi=_DOTS_PER_INCH))


def save_plot(path: Path, draw: Callable[["Axes"], object]) -> None:
    """A figure of one panel, which `draw` fills."""
    from simmi.report.common.figures import panels

    figure, (ax,) = panels(1)
    draw(ax)
    save_figure(path, figure)
