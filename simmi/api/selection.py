"""`simmi.selection_accuracy`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simmi.api.images import image_path, save_figure
from simmi.api.options import first_given
from simmi.api.shown import Shown
from simmi.data.items.keyed import Key, key_file
from simmi.data.missing import Codes
from simmi.data.names import Names
from simmi.data.reader import ReadingOptions
from simmi.data.roles import ColumnOrValues
from simmi.data.sources import Source, naming, path_of
from simmi.data.toml import read_toml
from simmi.errors import InputError, option
from simmi.files import FilePath
from simmi.models.diagnostics.effects import Curves
from simmi.prediction.accuracy import DEFAULT_RATIOS, Accuracy, accuracy, check_cuts, reweighted
from simmi.prediction.selection_file import read_selection_model
from simmi.prediction.selection_model import SelectionModel
from simmi.report.common.document import Block
from simmi.report.selection import summary as shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SelectionAccuracy(Accuracy, Shown):
    """What `selection_accuracy` found. Printing it gives a summary; docs/prediction.md describes the tables.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each ratio and group: the share selected, the four quadrants, sensitivity, specificity, PPV and
        the adverse-impact ratio. From data, it has 95% intervals too.
    without_bias : pandas.DataFrame
        The same, were every group's items those of the reference group.
    item_dropped : pandas.DataFrame
        The same, without each item in turn.
    flagged : tuple of str
        From data: the parameters that were allowed to differ.

    Examples
    --------
    With its bias removed, this test would select a quarter of each group:

    >>> import simmi
    >>> groups = [{"name": "a"}, {"name": "b", "intercepts": [-0.3]}]
    >>> model = {"loadings": [0.6], "intercepts": [0.0], "residual_variances": [0.22], "groups": groups}
    >>> simmi.selection_accuracy(model, ratio=0.25).without_bias["selected"].round(3).tolist()
    [0.25, 0.25]
    """

    def _blocks(self) -> list[Block]:
        return shown.summary(self)

    def plot_quadrants(self, ratio: float | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw each group's scores against the trait, with the two cut points.

        Parameters
        ----------
        ratio : float, optional
            The share selected. The default is the middle one of those in `table`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from simmi.report.common.figures import axes_or_new
        from simmi.report.selection import plots

        return plots.quadrants(self, ratio, axes_or_new(ax))

    def plot_index(self, index: str = "sensitivity", ax: "Axes | None" = None) -> "Axes":
        """Draw an index against the selection ratio, for each group.

        Parameters
        ----------
        index : {"sensitivity", "specificity", "ppv", "selected", "adverse_impact"}, default "sensitivity"
            The column of `table` to draw.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from simmi.report.common.figures import axes_or_new
        from simmi.report.selection import plots

        return plots.index_by_ratio(self, index, axes_or_new(ax))


def selection_accuracy(
    source: Source,
    *,
    ratio: float | Sequence[float] | None = None,
    cut_score: float | Sequence[float] | None = None,
    group_weights: Sequence[float] | None = None,
    item_weights: Sequence[float] | None = None,
    group: ColumnOrValues | None = None,
    items: Names | None = None,
    exclude: Names | None = None,
    reference: str | float | None = None,
    model: str | None = None,
    link: str | None = None,
    missing: Codes | None = None,
    frequency: ColumnOrValues | None = None,
    weights: ColumnOrValues | None = None,
    cluster: Names | ColumnOrValues | None = None,
    clusters_cross: bool | None = None,
    names: Names | None = None,
    sheet: str | int | None = None,
    long: Names | None = None,
    categories: Names | None = None,
    key: Key | None = None,
    plot: FilePath | None = None,
) -> SelectionAccuracy:
    """Show what bias does to who is selected on a weighted sum of items.

    Parameters
    ----------
    source : path, dict, data frame or numpy.ndarray
        A model, as a TOML file or a dict of the same shape (see docs/prediction.md). Or, with `group`, data as for
        `analyze`, to which a one-factor model is fitted that allows for their DIF.
    ratio : float or sequence of float, optional
        The shares selected overall, between 0 and 1. With no `cut_score`, the default is the model's own, or else
        0.05, 0.1, 0.25 and 0.5.
    cut_score : float or sequence of float, optional
        Select everyone at or above these scores.
    group_weights : sequence of float, optional
        Each group's share of the applicants. The default is the model's, or the groups' sizes in the data.
    item_weights : sequence of float, optional
        Each item's weight in the sum.
    group : str or array_like, optional
        For data: the column of group labels, or a vector with each row's label.
    items, exclude, reference, missing, frequency, names, sheet, long, categories, key : optional
        How to read the data, as for `analyze`.
    weights, cluster, clusters_cross : optional
        The survey's design, as for `analyze`. The fit, its verdict and the intervals allow for it.
    model : {"2pl", "1pl", "graded", "gpcm", "linear"}, optional
        For data. The default is as for `analyze`, or "linear" if there are no binary or ordered items.
    link : {"logit", "probit"}, optional
        For binary or graded items. The default is "logit".
    plot : path, optional
        A .png, .pdf or .svg file to draw an overview in.

    Returns
    -------
    SelectionAccuracy

    Raises
    ------
    InputError
        If the model, data or options are wrong or ambiguous, or the data cannot be fitted.

    Examples
    --------
    Two groups have the same trait, but the second scores 0.3 lower:

    >>> import simmi
    >>> groups = [{"name": "a"}, {"name": "b", "intercepts": [-0.3]}]
    >>> model = {"loadings": [0.6], "intercepts": [0.0], "residual_variances": [0.22], "groups": groups}
    >>> simmi.selection_accuracy(model, ratio=0.25).table[["group", "selected"]].round(2)
      group  selected
    0     a      0.31
    1     b      0.19
    """
    ratios = _as_floats(ratio)
    cut_scores = _as_floats(cut_score)
    check_cuts(ratios, cut_scores)
    image = image_path(plot, inputs=[source, key_file(key)])
    reading_options = ReadingOptions(
        items=items,
        exclude=exclude,
        reference=reference,
        missing=missing,
        names=names,
        frequency=frequency,
        weights=weights,
        cluster=cluster,
        clusters_cross=clusters_cross,
        sheet=sheet,
        long=long,
        categories=categories,
        key=key,
    )

    def accuracy_of(test: SelectionModel, usual_ratios: Sequence[float], draws: Sequence[Curves]) -> Accuracy:
        weighted = reweighted(test, group_weights, item_weights)
        return accuracy(weighted, ratios if ratios or cut_scores else usual_ratios, cut_scores, draws)

    with naming(source):
        description = _model_description(source, has_group=group is not None)
        if description is not None:
            misplaced = first_given({"group": group, "model": model, "link": link, **reading_options})
            if misplaced:
                raise InputError(f"{misplaced} is for data; a TOML model describes its own items and groups")
            test, own_ratios = read_selection_model(description)
            check_cuts(own_ratios, [])
            outcome = accuracy_of(test, own_ratios or DEFAULT_RATIOS, draws=[])
        elif group is None:
            raise InputError(f"data need {option('group')}; a model's file name ends in .toml")
        else:
            from simmi.analysis.from_data import fitted_selection, read_with_model  # these load the kernels

            reading, spec = read_with_model(source, group, model, link, reading_options)
            fitted = fitted_selection(reading, spec)
            outcome = accuracy_of(fitted.test, DEFAULT_RATIOS, fitted.draws)
            outcome = replace(outcome, reading=reading, flagged=fitted.flagged)
    result = SelectionAccuracy(**vars(outcome))
    if image:
        from simmi.report.selection import plots

        save_figure(image, plots.overview(result))
    return result


def _as_floats(given: float | Sequence[float] | None) -> list[float]:
    return [] if given is None else np.ravel(given).astype(float).tolist()


def _model_description(source: Source, has_group: bool) -> Mapping[str, Any] | None:
    """The content of a TOML model, or None if the source is data. A dict may be either."""
    path = path_of(source)
    if path:
        return read_toml(path) if path.suffix.lower() == ".toml" else None
    if isinstance(source, Mapping) and ("loadings" in source or not has_group):
        return source
    return None
