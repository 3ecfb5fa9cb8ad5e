"""`simmi.prediction_bias`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simmi.api.images import image_path, save_plot
from simmi.api.options import check_level
from simmi.api.shown import Shown
from simmi.data.missing import Codes
from simmi.data.names import Names
from simmi.data.reader import read_responses
from simmi.data.roles import ColumnOrValues
from simmi.data.sources import Source
from simmi.files import FilePath
from simmi.prediction.bias import Bias, examine_bias
from simmi.report import prediction as shown
from simmi.report.common.document import Block

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PredictionBias(Bias, Shown):
    """What `prediction_bias` found. Printing it gives a summary; docs/prediction.md describes the tables.

    Attributes
    ----------
    verdict : str
        The conclusion, in words.
    predictive_invariance : bool
        Whether the groups' regressions have equal slopes and intercepts.
    measurement_invariance : bool or None
        Whether strict invariance holds; None where the data cannot tell.
    regressions, regression_tests : pandas.DataFrame
        Each group's regression, and the tests of their equality.
    models, lr_tests : pandas.DataFrame
        The fit of each factor model, and the tests between nested ones.
    implied : pandas.DataFrame
        The difference in regression intercepts, as its parts from the factor means and from bias.

    Examples
    --------
    >>> import simmi
    >>> test = {"indicators": "continuous", "criterion": True, "items": 4}
    >>> data = simmi.generate({"test": test, "sample": {"n": 500}})
    >>> bias = simmi.prediction_bias(data, group="group", criterion="y")
    >>> bias.models["model"].tolist()[:4]
    ['configural', 'metric', 'scalar', 'strict']
    """

    def _blocks(self) -> list[Block]:
        return shown.summary(self)

    @property
    def verdict(self) -> str:
        """The conclusion, in words."""
        return shown.verdict(self)

    def record(self) -> dict[str, Any]:
        return {"verdict": self.verdict} | super().record()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the groups' regressions.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from simmi.report.common.figures import axes_or_new

        return shown.regressions(self, axes_or_new(ax))


def prediction_bias(
    data: Source,
    *,
    group: ColumnOrValues,
    criterion: ColumnOrValues,
    predictors: Names | None = None,
    exclude: Names | None = None,
    reference: str | float | None = None,
    level: float = 0.05,
    missing: Codes | None = None,
    frequency: ColumnOrValues | None = None,
    names: Names | None = None,
    sheet: str | int | None = None,
    long: Names | None = None,
    plot: FilePath | None = None,
) -> PredictionBias:
    """Test predictive and measurement invariance together, as Millsap (2007) does.

    People with a missing value are left out and counted.

    Parameters
    ----------
    data : path, data frame, dict or numpy.ndarray
        A row for each person, as for `analyze`.
    group : str or array_like
        The column of group labels. For data in memory, it may be a vector with each row's label.
    criterion : str or array_like
        The column that is predicted. For data in memory, it may be a vector.
    predictors : str or sequence of str, optional
        Names, ranges and patterns. The default is every other numeric column that is not an identifier.
    exclude, reference, missing, frequency, names, sheet, long : optional
        How to read the data, as for `analyze`.
    level : float, default 0.05
        The significance level of each test.
    plot : path, optional
        A .png, .pdf or .svg file to draw the regressions in.

    Returns
    -------
    PredictionBias

    Raises
    ------
    InputError
        If the data or options are wrong or ambiguous.

    References
    ----------
    Millsap, R. E. (2007). Invariance in measurement and prediction revisited. *Psychometrika*, 72, 461-473.

    Examples
    --------
    Millsap's Case One: a fair test has unequal regressions, because the groups' means differ.

    >>> import simmi
    >>> test = {"indicators": "continuous", "criterion": True, "items": 4}
    >>> data = simmi.generate({"test": test, "sample": {"n": 2000, "means": [0.0, -1.0]}})
    >>> bias = simmi.prediction_bias(data, group="group", criterion="y")
    >>> bias.measurement_invariance, bias.predictive_invariance
    (True, False)
    """
    check_level(level)
    image = image_path(plot, inputs=[data])
    reading = read_responses(
        data,
        group=group,
        criterion=criterion,
        items=predictors,
        exclude=exclude,
        reference=reference,
        missing=missing,
        names=names,
        frequency=frequency,
        sheet=sheet,
        long=long,
        continuous=True,
    )
    result = PredictionBias(**vars(examine_bias(reading, level)))
    if image:
        save_plot(image, result.plot)
    return result
