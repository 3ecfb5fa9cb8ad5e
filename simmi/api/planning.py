"""`simmi.sample_size`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simmi.api.shown import Shown, plot_path, save_plot
from simmi.data.reader import Reading, naming
from simmi.data.tables import Source
from simmi.data.toml import read_toml
from simmi.errors import InputError
from simmi.files import FilePath
from simmi.planning.answer import Answer, plan
from simmi.planning.design import design_from, overlaid
from simmi.report import planning as shown
from simmi.report.common.document import Block
from simmi.report.common.reading import account
from simmi.simulation.running.workers import job_count, workers
from simmi.simulation.scenarios.scenario import Scenario, flattened

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Answer, Shown):
    """What `sample_size` found: `n` by group, `n_interval`, `power`, `fdr` and the `curve`."""

    pilot: Reading | None = None

    def _blocks(self) -> list[Block]:
        return shown.summary(self) + ([f"Pilot. {account(self.pilot)}"] if self.pilot else [])

    @property
    def paragraph(self) -> str:
        """For a grant application."""
        return shown.grant_paragraph(self)

    def record(self) -> dict[str, Any]:
        planned = self.design.cell.settings.model_dump(exclude_defaults=True)
        return super().record() | {
            "paragraph": self.paragraph,
            "scenario": planned,
            "pilot": self.pilot and self.pilot.to_dict(),
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Power and FDR against n, or against the size of DIF."""
        from simmi.report.common.figures import axes_or_new

        return shown.power_curve(self, axes_or_new(ax))


def sample_size(
    scenario: Scenario | Mapping[str, Any] | FilePath | None = None,
    *,
    power: float = 0.8,
    method: str = "stepwise",
    measure: str = "parameter",
    n: int | Sequence[int] | None = None,
    large_sample: bool = False,
    cell: int | None = None,
    dif: float | None = None,
    pilot: Source | None = None,
    group: str | None = None,
    jobs: int | None = None,
    plot: FilePath | None = None,
    **reading: Any,
) -> SampleSize:
    """The people needed in each group for `power`, at the scenario's allocation.

    measure: power for each biased "parameter", or for "any" or "all" of them.
    n: ask the reverse: the smallest DIF that this many people can detect.
    large_sample: the instant answer from theory, without simulating.
    cell: which cell of a grid to plan for.
    dif: a threshold (or intercept) difference to plant, in one item at random unless the scenario says where.
    pilot, group: take the items and groups from a fit to these data. `items`, `reference`, `model`,
        `link`, `missing` and `names` are then as in `analyze`.
    """
    image, count = plot_path(plot), job_count(jobs)
    content, path = _content(scenario)
    pilot_reading = None
    if pilot is not None:
        if group is None:
            raise InputError("--pilot needs --group, the column of group labels")
        from simmi.analysis.from_data import read_either
        from simmi.planning.pilot import with_pilot

        with naming(pilot):
            pilot_reading, spec = read_either(pilot, group=group, **reading)
            content = with_pilot(content, pilot_reading, spec)
    elif scenario is None or group or reading:
        raise InputError("give a scenario, or --pilot FILE with --group; options for reading a file need --pilot")
    with naming(path or {}):
        if scenario is None and dif is None:
            raise InputError("a pilot alone has no DIF to detect; give the smallest that matters, such as --dif 0.5")
        design = design_from(Scenario.of(_with_a_size(content), path), cell, method, measure, dif)
        if n is not None:
            design = design.at_sizes(np.ravel(n).tolist())
        with nullcontext() if large_sample else workers(count) as each:
            result = SampleSize(**vars(plan(design, power, n is not None, each)), pilot=pilot_reading)
    save_plot(image, result.plot)
    return result


def _content(scenario: Scenario | Mapping[str, Any] | FilePath | None) -> tuple[dict[str, Any], Path | None]:
    if isinstance(scenario, Scenario):
        return scenario.content, scenario.path
    if scenario is None or isinstance(scenario, Mapping):
        return dict(scenario or {}), None
    return read_toml(Path(scenario)), Path(scenario)


def _with_a_size(content: dict[str, Any]) -> dict[str, Any]:
    """A scenario for planning need not give one."""
    grid = flattened(content["grid"]) if isinstance(content.get("grid"), dict) else {}
    given = [*flattened(content), *(key.strip() for keys in grid for key in keys.split(","))]
    return content if "sample.n" in given else overlaid(content, {"sample": {"n": 1000}})
