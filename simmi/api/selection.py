"""`simmi.selection_accuracy`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simmi.api.shown import Shown, plot_path
from simmi.data.reader import naming
from simmi.data.tables import Source
from simmi.data.toml import read_toml
from simmi.errors import InputError
from simmi.files import FilePath
from simmi.prediction.accuracy import DEFAULT_RATIOS, Accuracy, accuracy, check_cuts, reweighted
from simmi.prediction.selection_file import read_selection_model
from simmi.report.common.document import Block
from simmi.report.selection import summary as shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Numbers = float | Sequence[float] | None


@dataclass(frozen=True, eq=False, repr=False)
class SelectionAccuracy(Accuracy, Shown):
    """What `selection_accuracy` found; docs/prediction.md describes the tables."""

    def _blocks(self) -> list[Block]:
        return shown.summary(self)

    def plot_quadrants(self, ratio: float | None = None, ax: "Axes | None" = None) -> "Axes":
        from simmi.report.common import figures
        from simmi.report.selection import plots as selection_plots

        return selection_plots.quadrants(self, ratio, figures.axes_or_new(ax))

    def plot_index(self, index: str = "sensitivity", ax: "Axes | None" = None) -> "Axes":
        """`selected`, `sensitivity`, `specificity`, `ppv` or `adverse_impact` against the ratio."""
        from simmi.report.common import figures
        from simmi.report.selection import plots as selection_plots

        return selection_plots.index_by_ratio(self, index, figures.axes_or_new(ax))


def _as_floats(given: Numbers) -> list[float]:
    return [] if given is None else np.ravel(given).astype(float).tolist()


def selection_accuracy(
    source: Source | Mapping[str, Any],
    *,
    ratio: Numbers = None,
    cut_score: Numbers = None,
    group_weights: Sequence[float] | None = None,
    item_weights: Sequence[float] | None = None,
    group: str | None = None,
    plot: FilePath | None = None,
    **reading: Any,
) -> SelectionAccuracy:
    """What bias does to who is selected, at each selection `ratio` or `cut_score`.

    `source` is a TOML model or a dict of one; or data, with `group` and any of `items`, `reference`,
    `model`, `link`, `missing` and `names` as in `analyze`. `plot` is an image file to write.
    """
    ratios, cuts = _as_floats(ratio), _as_floats(cut_score)
    check_cuts(ratios, cuts)
    image = plot_path(plot)
    with naming(source):
        if isinstance(source, Mapping) or str(source if isinstance(source, str | Path) else "").lower().endswith(
            ".toml"
        ):
            if group or reading:
                raise InputError(f"--{'group' if group else min(reading)} is for a data file; a TOML model has its own")
            model, listed = read_selection_model(source if isinstance(source, Mapping) else read_toml(Path(source)))
            check_cuts(listed, [])
            draws: list[Any] = []
            fitted: dict[str, Any] = {}
        elif group is None:
            raise InputError("a data file needs --group; a model's file name ends in .toml")
        else:
            from simmi.analysis.from_data import fitted_selection, read_either

            listed = []
            model, draws, fitted = fitted_selection(*read_either(source, group=group, **reading))
        model = reweighted(model, group_weights, item_weights)
        found = accuracy(model, ratios if ratios or cuts else listed or DEFAULT_RATIOS, cuts, draws)
    result = SelectionAccuracy(**vars(found) | fitted)
    if image:
        from simmi.report.common import figures
        from simmi.report.selection import plots as selection_plots

        image.write_bytes(figures.rendered(selection_plots.overview(result), image.suffix.lower()[1:], dpi=200))
    return result
