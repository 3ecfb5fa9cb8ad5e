"""`simmi.run`, `simmi.generate`, `simmi.load` and `simmi.open_study`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from simmi.api.shown import Shown
from simmi.errors import InputError, suggestion
from simmi.files import FilePath, output_path, write_whole
from simmi.report.common.document import Block
from simmi.report.common.progress import progress_bar
from simmi.report.common.tables import as_csv
from simmi.report.study import summary as shown
from simmi.simulation.generating.generator import Generator
from simmi.simulation.outcomes import diagnostics, metrics
from simmi.simulation.outcomes.summary import Tallies
from simmi.simulation.outcomes.tidy import tidy
from simmi.simulation.running.custom import CustomGenerator, custom_methods
from simmi.simulation.running.forecast import forecast
from simmi.simulation.running.plan import Plan, parse_shard
from simmi.simulation.running.runner import Runner
from simmi.simulation.running.workers import job_count
from simmi.simulation.scenarios.scenario import Scenario
from simmi.simulation.scenarios.settings import MOST_REPLICATIONS
from simmi.simulation.storage.store import Reader, Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ScenarioSource = Scenario | Mapping[str, Any] | FilePath
Function = Callable[..., Any]


@dataclass(frozen=True, eq=False, repr=False)
class Study(shown.StudyTables, Shown):
    """Stored results: `summary` has a row for each cell and method, and `failures` one for each reason."""

    folders: tuple[Path, ...]

    def _blocks(self) -> list[Block]:
        return shown.summary(self)

    def record(self) -> dict[str, Any]:
        return {"summary": self.summary, "failures": self.failures}

    def load(self, *, cells: Collection[int] | None = None, methods: Collection[str] | None = None) -> pd.DataFrame:
        """Every replication, as `simmi.load` gives it."""
        return load(*self.folders, cells=cells, methods=methods)

    def report(self, out: FilePath | None = None) -> Path:
        """Write summary.csv, figures/, tables/ and report.html, by default into the first folder."""
        from simmi.report.study.page import write_report

        folder = self.folders[0] if out is None else Path(out)
        if folder.resolve() not in [own.resolve() for own in self.folders] and (folder / "manifest.json").exists():
            raise InputError(f"{folder} holds another study; give --out a folder of its own")
        page = write_report(self, diagnostics.diagnose(Store(self.folders, self.manifest)), folder)
        _write_tables(self, folder)
        return page

    def plot(
        self, measure: str = "power", *, where: Mapping[str, Any] | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """A column of the summary against the one grid key that `where` leaves free."""
        from simmi.report.common import figures
        from simmi.report.study import curves as study_curves

        measures = [name for name in self.summary if f"{name}_mcse" in self.summary]
        if measure not in measures:
            raise InputError(f"unknown measure '{measure}'. {suggestion(measure, measures)}")
        rows = self.rows_where(where or {})
        free = [key for key in self.varied if rows[key].nunique() > 1] or (self.varied or ["cell"])[:1]
        if len(free) > 1:
            raise InputError(f"one plot shows one key; fix the others, as in where={{'{free[1]}': ...}}")
        ax = figures.axes_or_new(ax)
        study_curves.draw_curves(self, rows, measure, free[0], ax)
        study_curves.set_range(ax, measure)
        study_curves.method_legend(ax, self, rows)
        ax.set(xlabel=figures.literal(free[0]), ylabel=shown.measure_name(measure))
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Shown):
    """What a run would do: for each cell, the replications left, core-seconds and bytes."""

    cells: pd.DataFrame
    jobs: int

    def _blocks(self) -> list[Block]:
        return shown.forecast(self.cells, self.jobs)

    def record(self) -> dict[str, Any]:
        return {"cells": self.cells, "jobs": self.jobs}


@overload
def run(scenario: ScenarioSource, *, dry_run: Literal[True], **options: Any) -> Forecast: ...
@overload
def run(scenario: ScenarioSource, **options: Any) -> Study: ...


def run(  # type: ignore[misc]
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
    quiet: bool = False,
) -> Study | Forecast:
    """Run a Monte Carlo study, or whatever `out` still lacks of it.

    scenario: a TOML file, a dict of the same shape, or a `Scenario`; see docs/scenarios.md.
    out: the results folder; by default results/NAME, after the scenario's file.
    jobs: worker processes; by default one for each core. Results do not depend on it.
    replications: for each cell, in place of the scenario's count or precision target.
    shard: "I/N" to do the I-th of N parts. scheduler: a Dask scheduler's address.
    dry_run: only estimate the time and disk.
    methods, generator: your own functions; see docs/scenarios.md.
    """
    changes = {} if replications is None else {"replications": replications, "precision": None}
    read, count = Scenario.read(scenario, **changes), job_count(jobs)
    plan = Plan(read, custom_methods(methods), generator, parse_shard(shard))
    folder = Path("results", read.name) if out is None else Path(out)
    if dry_run:
        return Forecast(
            forecast(Runner(plan, Store.preview(folder, plan.manifest), on_damage=lambda path: None)), count
        )
    runner = Runner(plan, Store.extend(folder, plan.manifest))
    with progress_bar(quiet) as progress:
        runner.run(jobs, scheduler, progress)
    with runner.store.locked():
        runner.catch_up()  # with other shards
        study = Study(runner.store.manifest, *runner.tallies.tables(runner.store.manifest), (folder,))
        _write_tables(study, folder)
    from simmi.report.study.page import write_quick_figures

    write_quick_figures(study, folder)
    return study


def _write_tables(study: Study, folder: Path) -> None:
    write_whole(folder / "summary.csv", as_csv(study.summary))
    write_whole(folder / "failures.csv", as_csv(study.failures))


def _store(folders: Sequence[FilePath]) -> Store:
    if not folders:
        raise InputError("give at least one results folder")
    store = Store.open([Path(folder) for folder in folders])
    if not store.paths():
        raise InputError(f"{folders[0]}: it holds no replications; run its scenario first")
    return store


def open_study(*folders: FilePath) -> Study:
    """The study stored in one folder, or merged from the folders of its shards."""
    store, tallies = _store(folders), Tallies()
    tallies.add(Reader(store, metrics.COLUMNS).unread())
    return Study(store.manifest, *tallies.tables(store.manifest), tuple(store.folders))


def load(
    *folders: FilePath, cells: Collection[int] | None = None, methods: Collection[str] | None = None
) -> pd.DataFrame:
    """Stored replications, with a row for each hypothesis or failure; see docs/store.md.

    A large study may not fit in memory, so `cells` and `methods` choose a part.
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
    """Exactly the data set that the study saw, also written to `out` (.csv, .tsv or .parquet) if given."""
    chosen = Scenario.read(scenario).cell(cell)
    if not 1 <= replication <= MOST_REPLICATIONS:
        raise InputError(f"there is no replication {replication}; they are numbered from 1 to {MOST_REPLICATIONS:,}")
    target = None if out is None else output_path(out, (".csv", ".tsv", ".parquet"))
    frame = (CustomGenerator(chosen, generator) if generator else Generator(chosen))(replication)[0].to_frame()
    if target and target.suffix.lower() == ".parquet":
        frame.to_parquet(target, index=False)
    elif target:
        frame.to_csv(target, index=False, sep="," if target.suffix.lower() == ".csv" else "\t", lineterminator="\n")
    return frame
