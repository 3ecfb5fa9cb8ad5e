"""`simmi.run`, `simmi.generate`, `simmi.load` and `simmi.open_study`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from simmi.api.shown import Shown
from simmi.errors import InputError, suggestion
from simmi.files import FilePath, output_path, write_whole
from simmi.report.common.document import Block
from simmi.report.common.progress import progress_bar
from simmi.report.study.folder import OutputFolder
from simmi.report.study.summary import StudyTables, forecast_blocks, measure_name, summary_blocks
from simmi.report.study.writing import finish_run, start_run, write_report
from simmi.simulation.generating.generator import clusters_of
from simmi.simulation.outcomes import metrics
from simmi.simulation.outcomes.past_summary import PastSummary
from simmi.simulation.outcomes.summary import Tallies
from simmi.simulation.outcomes.tidy import tidy
from simmi.simulation.running.custom import CustomGenerator, Function, custom_methods
from simmi.simulation.running.forecast import forecast
from simmi.simulation.running.plan import Plan, Shard
from simmi.simulation.running.replicate import drawing
from simmi.simulation.running.runner import Runner
from simmi.simulation.running.workers import job_count
from simmi.simulation.scenarios.scenario import Scenario
from simmi.simulation.scenarios.settings import MOST_REPLICATIONS
from simmi.simulation.storage.reader import Reader
from simmi.simulation.storage.store import Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ScenarioSource = Scenario | Mapping[str, Any] | FilePath


@dataclass(frozen=True, eq=False, repr=False)
class Study(StudyTables, Shown):
    """The stored results of a Monte Carlo study, from `simmi.run` or `simmi.open_study`.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each cell and method, as in summary.csv; docs/scenarios.md explains the columns.
    failures : pandas.DataFrame
        A row for each cell, method and reason for having no verdict.
    folders : tuple of pathlib.Path
        Where the results are stored.
    manifest : Manifest
        The scenario, its cells, and the revisions and versions that made the results.
    lost : int
        Replications, counted over cells and methods, that a folder's summary.csv covers but that are not stored.

    Examples
    --------
    >>> import simmi, tempfile
    >>> design = {"test": {"items": 6}, "grid": {"sample.n": [300, 600]}, "analysis": {"methods": ["raykov-bh"]}}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = simmi.run(design, out=folder, replications=5)
    >>> study.summary[["sample.n", "method", "replications"]]
       sample.n     method  replications
    0       300  raykov-bh             5
    1       600  raykov-bh             5
    >>> study.plot("fdr").get_xlabel()
    'sample.n'
    """

    folders: tuple[Path, ...]

    def _blocks(self) -> list[Block]:
        return summary_blocks(self)

    def record(self) -> dict[str, Any]:
        """The tables that `to_dict` and `to_json` give."""
        return {"summary": self.summary, "failures": self.failures}

    def load(self, *, cells: Collection[int] | None = None, methods: Collection[str] | None = None) -> pd.DataFrame:
        """Read every replication, as `simmi.load` does.

        Parameters
        ----------
        cells : list of int, optional
            The cells to read, numbered from 1. By default, all.
        methods : list of str, optional
            The methods to read. By default, all.

        Returns
        -------
        pandas.DataFrame
            A row for each hypothesis in each replication, or one for a failure.
        """
        return load(*self.folders, cells=cells, methods=methods)

    def report(self, out: FilePath | None = None, *, force: bool = False) -> Path:
        """Write report.html, with summary.csv, failures.csv, figures/ and tables/ beside it.

        Parameters
        ----------
        out : path, optional
            The folder to write to. By default, the first of the study's own.
        force : bool, default False
            Also replace files that simmi did not write, and a summary of more replications than are stored.

        Returns
        -------
        pathlib.Path
            The page.

        Raises
        ------
        InputError
            If a file would be lost. Nothing has then been changed.
        """
        folder = self.folders[0] if out is None else Path(out)
        return write_report(self, self.folders, OutputFolder(folder, force))

    def plot(
        self,
        measure: str = "power",
        *,
        where: Mapping[str, Any] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a measure against one grid key, with a curve and a 95% Monte Carlo band for each method.

        Parameters
        ----------
        measure : str, default "power"
            A column of `summary` that has a Monte Carlo error, such as "fdr" or "item_power".
        where : dict, optional
            Values for all grid keys but one, such as ``{"dif.items": [2]}``. The one left is the x axis.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from simmi.report.common import figures  # these load Matplotlib
        from simmi.report.study import curves

        measures = [name for name in self.summary if f"{name}_mcse" in self.summary]
        if measure not in measures:
            raise InputError(f"unknown measure '{measure}'. {suggestion(measure, measures)}")
        rows = self.rows_where(where or {})
        free_keys = [key for key in self.varied if rows[key].nunique() > 1]
        if len(free_keys) > 1:
            raise InputError(f"one plot shows one key; fix the others, as in where={{'{free_keys[1]}': ...}}")
        x_key = (free_keys or self.varied or ["cell"])[0]
        ax = figures.axes_or_new(ax)
        curves.draw_curves(self, rows, measure, x_key, ax)
        curves.set_range(ax, measure)
        curves.method_legend(ax, self, rows)
        ax.set(xlabel=figures.literal(x_key), ylabel=measure_name(measure))
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Shown):
    """What a run would do, from ``simmi.run(..., dry_run=True)``.

    Attributes
    ----------
    cells : pandas.DataFrame
        For each cell: its grid values, the `replications` left to do (at most, under a precision target),
        and a measured estimate of their `seconds` on one core and their `bytes` on disk.
    jobs : int
        The worker processes that the run would use.

    Examples
    --------
    >>> import simmi
    >>> design = {"test": {"items": 6}, "sample": {"n": 300}, "analysis": {"methods": ["raykov-bh"]}}
    >>> simmi.run(design, replications=5000, dry_run=True).cells["replications"].tolist()
    [5000]
    """

    cells: pd.DataFrame
    jobs: int

    def _blocks(self) -> list[Block]:
        return forecast_blocks(self.cells, self.jobs)

    def record(self) -> dict[str, Any]:
        """What `to_dict` and `to_json` give."""
        return {"cells": self.cells, "jobs": self.jobs}


@overload
def run(
    scenario: ScenarioSource,
    *,
    out: FilePath | None = ...,
    jobs: int | None = ...,
    replications: int | None = ...,
    shard: str | tuple[int, int] | None = ...,
    scheduler: str | None = ...,
    dry_run: Literal[False] = ...,
    methods: Mapping[str, Function] | Sequence[Function] = ...,
    generator: Function | None = ...,
    force: bool = ...,
    quiet: bool = ...,
) -> Study: ...
@overload
def run(
    scenario: ScenarioSource,
    *,
    out: FilePath | None = ...,
    jobs: int | None = ...,
    replications: int | None = ...,
    shard: str | tuple[int, int] | None = ...,
    scheduler: str | None = ...,
    dry_run: Literal[True],
    methods: Mapping[str, Function] | Sequence[Function] = ...,
    generator: Function | None = ...,
    force: bool = ...,
    quiet: bool = ...,
) -> Forecast: ...


def run(
    scenario: ScenarioSource,
    *,
    out: FilePath | None = None,
    jobs: int | None = None,
    replications: int | None = None,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    methods: Mapping[str, Function] | Sequence[Function] = (),
    generator: Function | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Study | Forecast:
    """Run a Monte Carlo study, or whatever its folder still lacks of it.

    Parameters
    ----------
    scenario : path, dict or Scenario
        A TOML file, or a dict of the same shape; see docs/scenarios.md.
    out : path, optional
        The results folder. By default results/NAME, after the scenario's file.
    jobs : int, optional
        Worker processes; by default one for each core. Results do not depend on it.
    replications : int, optional
        For each cell, in place of the scenario's count or precision target.
    shard : str or (int, int), optional
        "I/N" to do only the I-th of N parts.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its workers.
    dry_run : bool, default False
        Only estimate the time and disk, and write nothing.
    methods : list or dict of callable, optional
        Your own methods, beside the scenario's. ``method(data)`` takes a DataFrame, and returns booleans or
        p-values: one for each item, or one for each parameter. A dict gives them names.
    generator : callable, optional
        Your own generator. ``generator(rng, settings)`` returns a DataFrame, and a list of what is biased.
    force : bool, default False
        Also replace files that simmi did not write, and a summary of more replications than are stored.
    quiet : bool, default False
        Show no progress.

    Returns
    -------
    Study or Forecast
        All that the folder now holds; or for a dry run, the estimate.

    Raises
    ------
    InputError
        Before any work, if the scenario is invalid, the folder holds another study, or a file would be lost.
    ChildProcessError
        If a worker dies. Finished work is kept, and the same call resumes.

    Examples
    --------
    >>> import simmi, tempfile
    >>> design = {
    ...     "test": {"items": 6},
    ...     "sample": {"n": 1000},
    ...     "dif": {"items": [2], "threshold": 1.5},
    ...     "analysis": {"methods": ["raykov-bh"]},
    ... }
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = simmi.run(design, out=folder, replications=10)
    >>> study.summary[["method", "replications", "power"]]
          method  replications  power
    0  raykov-bh            10    1.0
    """
    if replications is None:
        design = Scenario.read(scenario)
    else:
        design = Scenario.read(scenario, replications=replications, precision=None)
    plan = Plan(
        scenario=design,
        custom_methods=custom_methods(methods),
        custom_generator=None if generator is None else CustomGenerator.of(generator),
        shard=Shard.parse(shard),
    )
    processes = job_count(jobs)
    folder = Path("results", design.name) if out is None else Path(out)
    if dry_run:
        return Forecast(forecast(Runner(plan, Store.preview(folder, plan.manifest, force))), processes)
    output = OutputFolder(folder, force)
    runner = start_run(plan, output)
    with progress_bar(quiet) as progress:
        runner.run(jobs, scheduler, progress)
    tables = finish_run(runner, output)
    return Study(tables.manifest, tables.summary, tables.failures, tables.lost, folders=(folder,))


def _store(folders: Sequence[FilePath]) -> Store:
    if not folders:
        raise InputError("give at least one results folder")
    store = Store.open([Path(folder) for folder in folders])
    if not store.paths():
        raise InputError(
            f"{folders[0]}: it holds no replications (chunks/ is empty or missing); run its scenario first"
        )
    return store


def open_study(*folders: FilePath) -> Study:
    """Open a stored study, without computing or writing anything.

    Parameters
    ----------
    *folders : path
        One results folder, or those of a study's shards. A replication that several hold counts once.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If a folder holds no results or a damaged chunk, or the folders hold different studies.

    Examples
    --------
    >>> import simmi, tempfile
    >>> design = {"test": {"items": 6}, "sample": {"n": 300}, "analysis": {"methods": ["raykov-bh"]}}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = simmi.run(design, out=folder, replications=5)
    ...     simmi.open_study(folder).summary["replications"].tolist()
    [5]
    """
    store = _store(folders)
    past_summaries = [PastSummary.read(folder) for folder in store.folders]  # before the chunks, which may be growing
    tallies = Tallies()
    tallies.add(Reader(store, metrics.COLUMNS).unread())
    summary = tallies.summary(store.manifest)
    lost = max(past.replications_beyond(summary) for past in past_summaries)
    return Study(store.manifest, summary, tallies.failures(store.manifest), lost, tuple(store.folders))


def load(
    *folders: FilePath,
    cells: Collection[int] | None = None,
    methods: Collection[str] | None = None,
) -> pd.DataFrame:
    """Read a study's stored replications as one long table.

    Parameters
    ----------
    *folders : path
        One results folder, or those of a study's shards.
    cells : list of int, optional
        The cells to read, numbered from 1. By default all, which for a large study may not fit in memory.
    methods : list of str, optional
        The methods to read. By default, all.

    Returns
    -------
    pandas.DataFrame
        A row for each hypothesis in each replication, or one for a failure; docs/store.md lists the columns.

    Examples
    --------
    >>> import simmi, tempfile
    >>> design = {"test": {"items": 6}, "sample": {"n": 300}, "analysis": {"methods": ["raykov-bh"]}}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = simmi.run(design, out=folder, replications=5)
    ...     rows = simmi.load(folder, methods=["raykov-bh"])
    >>> rows[["replication", "item", "parameter"]].head(2)
       replication item  parameter
    0            1   y1  threshold
    1            1   y2  threshold
    """
    return tidy(_store(folders), cells, methods)


def generate(
    scenario: ScenarioSource,
    *,
    cell: int = 1,
    replication: int = 1,
    out: FilePath | None = None,
    generator: Function | None = None,
) -> pd.DataFrame:
    """Draw exactly the data set that a study sees in one replication.

    Parameters
    ----------
    scenario : path, dict or Scenario
        A TOML file, or a dict of the same shape; see docs/scenarios.md.
    cell : int, default 1
        The cell of the grid, numbered from 1.
    replication : int, default 1
        The replication, numbered from 1.
    out : path, optional
        A .csv, .tsv or .parquet file to write. It is replaced if it exists, unless the scenario reads it.
    generator : callable, optional
        Your own generator, as for `simmi.run`.

    Returns
    -------
    pandas.DataFrame
        A row for each person, with a `group` column and the items. With `sample.item_cluster_sd` or
        `analysis.cluster`, there is a `cluster` column too.

    Examples
    --------
    >>> import simmi
    >>> data = simmi.generate({"test": {"items": 3}, "sample": {"n": 100}}, replication=7)
    >>> list(data.columns), len(data)
    (['group', 'y1', 'y2', 'y3'], 200)
    """
    design = Scenario.read(scenario)
    draw = drawing(design.cell(cell), None if generator is None else CustomGenerator.of(generator))
    if not 1 <= replication <= MOST_REPLICATIONS:
        raise InputError(f"there is no replication {replication}; they are numbered from 1 to {MOST_REPLICATIONS:,}")
    target = None if out is None else output_path(out, (".csv", ".tsv", ".parquet"), design.files)
    data, _ = draw(replication)
    settings = design.cell(cell).settings
    if settings.sample.item_cluster_sd and generator is None:
        data = replace(data, clusters=clusters_of(settings))
    frame = data.to_frame()
    if target:
        write_whole(target, _as_file(frame, target.suffix.lower()))
    return frame


def _as_file(frame: pd.DataFrame, suffix: str) -> bytes:
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    separator = "," if suffix == ".csv" else "\t"
    return frame.to_csv(index=False, sep=separator, lineterminator="\n").encode()
