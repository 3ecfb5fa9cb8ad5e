"""`simmi.sample_size`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simmi.api.images import image_path, save_plot
from simmi.api.options import first_given
from simmi.api.shown import Shown
from simmi.data.items.keyed import Key, key_file
from simmi.data.missing import Codes
from simmi.data.names import Names
from simmi.data.reader import ReadingOptions
from simmi.data.reading import Reading
from simmi.data.roles import ColumnOrValues
from simmi.data.sources import Source, naming
from simmi.data.toml import read_toml
from simmi.errors import InputError, option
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

_ANY_SIZE = 1000  # a scenario must have one, though only the groups' shares matter for planning


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Answer, Shown):
    """What `sample_size` found. Printing it gives a summary.

    Attributes
    ----------
    n : list of int
        The people in each group.
    n_interval : list of int or None
        The Monte Carlo interval for the reference group's size; None if `n` was given.
    dif : dict
        The sizes of DIF that were planned for, or the smallest that can be detected.
    power, fdr : float
        The power and the false discovery rate at that answer.
    curve : pandas.DataFrame
        The same at the other points that were tried.
    paragraph : str
        The plan in words, for a grant application.

    Examples
    --------
    >>> import simmi
    >>> scenario = {"test": {"items": 6}, "dif": {"items": [2], "threshold": 0.8}}
    >>> plan = simmi.sample_size(scenario, method="raykov-bh", large_sample=True)
    >>> round(plan.power, 1), plan.dif
    (0.8, {'threshold': 0.8})
    """

    pilot: Reading | None = None

    def _blocks(self) -> list[Block]:
        blocks = shown.summary(self)
        return [*blocks, f"Pilot. {account(self.pilot)}"] if self.pilot else blocks

    @property
    def paragraph(self) -> str:
        """The plan in words, for a grant application."""
        return shown.grant_paragraph(self)

    def record(self) -> dict[str, Any]:
        return super().record() | {
            "paragraph": self.paragraph,
            "scenario": self.design.cell.settings.model_dump(exclude_defaults=True),
            "pilot": self.pilot.to_dict() if self.pilot else None,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw power and the false discovery rate against n, or against the size of DIF.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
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
    group: ColumnOrValues | None = None,
    items: Names | None = None,
    exclude: Names | None = None,
    reference: str | float | None = None,
    model: str | None = None,
    link: str | None = None,
    missing: Codes | None = None,
    frequency: ColumnOrValues | None = None,
    names: Names | None = None,
    sheet: str | int | None = None,
    long: Names | None = None,
    categories: Names | None = None,
    key: Key | None = None,
    jobs: int | None = None,
    plot: FilePath | None = None,
) -> SampleSize:
    """Find the people needed in each group to detect DIF, or the DIF that a given sample can detect.

    Parameters
    ----------
    scenario : path, dict or Scenario, optional
        The test, the groups and the DIF; see docs/scenarios.md. Its sizes only set the groups' shares.
    power : float, default 0.8
        The target.
    method : str, default "stepwise"
        The method that will analyse the data, whatever the scenario lists.
    measure : {"parameter", "any", "all"}, default "parameter"
        Power is the chance of finding a given biased parameter, any of them, or all.
    n : int or sequence of int, optional
        Ask the reverse: the smallest DIF that groups of this size can detect.
    large_sample : bool, default False
        Give the instant answer from theory, without confirming it by simulation.
    cell : int, optional
        Which cell of the scenario's grid to plan for, from 1.
    dif : float, optional
        A threshold (or intercept) difference to plant, in one item at random unless the scenario says where.
    pilot : path, data frame, dict or numpy.ndarray, optional
        Data, as for `analyze`. A fit to them gives the items and the groups.
    group : str or array_like, optional
        The pilot's column of group labels, or a vector with each row's label.
    items, exclude, reference, missing, frequency, names, sheet, long, categories, key : optional
        How to read the pilot, as for `analyze`.
    model : {"2pl", "1pl", "graded", "gpcm", "linear"}, optional
        For the pilot. The default is as for `analyze`, or "linear" if there are no binary or ordered items.
    link : {"logit", "probit"}, optional
        For a pilot with binary or graded items. The default is "logit".
    jobs : int, optional
        Worker processes. The default is one for each core.
    plot : path, optional
        A .png, .pdf or .svg file to draw the power curve in.

    Returns
    -------
    SampleSize

    Raises
    ------
    InputError
        If the scenario, pilot or options are wrong, or no sample that is tried reaches the power.

    Examples
    --------
    A smaller difference needs more people:

    >>> import simmi
    >>> scenario = {"test": {"items": 6}, "dif": {"items": [2]}}
    >>> small = simmi.sample_size(scenario, dif=0.4, method="raykov-bh", large_sample=True)
    >>> large = simmi.sample_size(scenario, dif=0.8, method="raykov-bh", large_sample=True)
    >>> round(small.n[0] / large.n[0])
    4
    """
    n_jobs = job_count(jobs)
    content, path = _draft_of(scenario)
    image = image_path(plot, inputs=[path, pilot, key_file(key), _item_file(content, path)])
    reading_options = ReadingOptions(
        items=items,
        exclude=exclude,
        reference=reference,
        missing=missing,
        names=names,
        frequency=frequency,
        sheet=sheet,
        long=long,
        categories=categories,
        key=key,
    )

    reading = None
    if pilot is None:
        if scenario is None:
            raise InputError(f"give a scenario, or a pilot's data with {option('pilot')} and {option('group')}")
        misplaced = first_given({"group": group, "model": model, "link": link, **reading_options})
        if misplaced:
            raise InputError(f"{misplaced} is for reading a pilot's data, so it needs {option('pilot')}")
    elif group is None:
        raise InputError(f"{option('pilot')} needs {option('group')}, the column of group labels")
    elif scenario is None and dif is None:
        raise InputError(f"a pilot alone has no DIF to detect; give the smallest that matters with {option('dif')}")
    else:
        from simmi.analysis.from_data import read_with_model
        from simmi.planning.pilot import with_pilot

        with naming(pilot):
            reading, spec = read_with_model(pilot, group, model, link, reading_options)
            content = with_pilot(content, reading, spec)

    with naming(path):
        design = design_from(Scenario.of(_with_a_size(content), path), cell, method, measure, dif)
        if n is not None:
            design = design.at_sizes(np.ravel(n).tolist())
        with nullcontext() if large_sample else workers(n_jobs) as map_in_workers:
            answer = plan(design, power, n is not None, map_in_workers)
    result = SampleSize(**vars(answer), pilot=reading)
    if image:
        save_plot(image, result.plot)
    return result


class _Draft(NamedTuple):
    """A scenario before it is validated, since a pilot or the options may supply what it lacks."""

    content: dict[str, Any]
    path: Path | None


def _draft_of(scenario: Scenario | Mapping[str, Any] | FilePath | None) -> _Draft:
    if isinstance(scenario, Scenario):
        return _Draft(scenario.content, scenario.path)
    if scenario is None or isinstance(scenario, Mapping):
        return _Draft(dict(scenario or {}), None)
    return _Draft(read_toml(Path(scenario)), Path(scenario))


def _item_file(content: dict[str, Any], path: Path | None) -> Path | None:
    name = flattened(content).get("test.file")
    folder = path.parent if path else Path()
    return folder / name if isinstance(name, str) else None


def _with_a_size(content: dict[str, Any]) -> dict[str, Any]:
    """A scenario for planning need not give one."""
    keys = list(flattened(content))
    if isinstance(content.get("grid"), dict):
        for varied_together in flattened(content["grid"]):
            keys += [key.strip() for key in varied_together.split(",")]
    return content if "sample.n" in keys else overlaid(content, {"sample": {"n": _ANY_SIZE}})
