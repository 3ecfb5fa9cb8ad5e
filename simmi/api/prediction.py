"""`simmi.prediction_bias`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simmi.api.shown import Shown, check_level, plot_path, save_plot
from simmi.data.reader import read_responses
from simmi.data.tables import Source
from simmi.files import FilePath
from simmi.prediction.bias import Bias, examine_bias
from simmi.report import prediction as shown
from simmi.report.common.document import Block

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PredictionBias(Bias, Shown):
    """What `prediction_bias` found; docs/prediction.md describes the tables."""

    def _blocks(self) -> list[Block]:
        return shown.summary(self)

    @property
    def verdict(self) -> str:
        return shown.verdict(self)

    def record(self) -> dict[str, Any]:
        return {"verdict": self.verdict} | super().record()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The groups' regressions."""
        from simmi.report.common.figures import axes_or_new

        return shown.regressions(self, axes_or_new(ax))


def prediction_bias(
    data: Source,
    *,
    group: str,
    criterion: str,
    predictors: str | Sequence[str] | None = None,
    reference: Any = None,
    level: float = 0.05,
    missing: Any = None,
    names: str | Sequence[str] | None = None,
    plot: FilePath | None = None,
) -> PredictionBias:
    """Test predictive and measurement invariance together, as Millsap (2007) does.

    `predictors` are by default all other numeric columns. People with a missing value are left out and
    counted. The other options are those of `analyze`; `plot` is an image file to write.
    """
    check_level(level)
    image = plot_path(plot)
    reading = read_responses(
        data,
        group=group,
        items=predictors,
        reference=reference,
        missing=missing,
        names=names,
        continuous=True,
        first=criterion,
    )
    result = PredictionBias(**vars(examine_bias(reading, level)))
    save_plot(image, result.plot)
    return result
