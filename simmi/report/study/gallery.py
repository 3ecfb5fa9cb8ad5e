"""Which figures a study gets, with their names and captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from simmi.report.common.figures import rendered
from simmi.report.study import overviews
from simmi.report.study.curves import PANELS_A_PAGE, curves, facets
from simmi.report.study.heat_map import heat_map
from simmi.report.study.nested_loop import nested_loop
from simmi.report.study.summary import StudyTables, measure_name
from simmi.simulation.outcomes.diagnostics import Diagnostics

_QUICK_DPI = 110
_MOST_PAGES = 4  # of curves for one measure; the heat map shows every cell
_FEWEST_NESTED_KEYS = 3  # with fewer, the curves already show the grid at a glance


class Exhibit(NamedTuple):
    """A figure of the report. It is named before it is drawn, so that a refusal costs no work."""

    name: str  # of its files
    caption: str
    draw: Callable[[], Figure]


def quick_figures(study: StudyTables) -> dict[str, bytes]:
    """The PNG files that a run leaves: one page of curves for each headline measure."""
    files = {}
    for column in study.headline_columns:
        panels = facets(study, column)
        if len(panels) <= PANELS_A_PAGE:
            figure = curves(study, column, panels)
        else:
            figure = curves(study, column, panels[: PANELS_A_PAGE // 2])
            note = f"(the first of {len(panels):,} panels; simmi report shows the whole grid)"
            figure.supxlabel(f"{figure.get_supxlabel()}\n{note}", fontsize=10)
        files[f"{_file_name(column)}.png"] = rendered(figure, dpi=_QUICK_DPI)
    return files


def exhibits(study: StudyTables, diagnostics: Diagnostics) -> Iterator[Exhibit]:
    for column in study.headline_columns:
        yield from _pages_of_curves(study, column)
        yield from _overviews(study, column)
    yield from _pages_of_curves(study, "latent_mean_bias")
    if diagnostics.null_p:
        cells = {number for number, _ in diagnostics.null_p}
        caption = "Unadjusted p-values when no item is biased. Above the diagonal, a test rejects too often."
        yield Exhibit("null-qq", caption + _spread_note(len(cells)), partial(overviews.null_qq, study, diagnostics))
    if diagnostics.items:
        caption = "How often each item is flagged." + _spread_note(len(study.manifest.cells))
        yield Exhibit("items", caption, partial(overviews.item_rates, study, diagnostics))


def _file_name(column: str) -> str:
    return column.removeprefix("item_")


def _title(column: str) -> str:
    name = measure_name(column)
    return name[0].upper() + name[1:]


def _spread_note(cells: int) -> str:
    return f" With over {PANELS_A_PAGE} cells, an even spread of them is shown." if cells > PANELS_A_PAGE else ""


def _pages_of_curves(study: StudyTables, column: str) -> Iterator[Exhibit]:
    panels = facets(study, column)
    name = _file_name(column)
    starts = range(0, len(panels), PANELS_A_PAGE)[:_MOST_PAGES]
    for page, start in enumerate(starts, 1):
        shown = panels[start : start + PANELS_A_PAGE]
        caption = f"{_title(column)}, with 95% Monte Carlo bands."
        if name in ("fdr", "rejection_rate"):
            caption += " The dotted line is the nominal level."
        if len(starts) > 1:
            caption += f" Panels {start + 1} to {start + len(shown)} of {len(panels):,}."
        yield Exhibit(name if page == 1 else f"{name}-{page}", caption, partial(curves, study, column, shown))


def _overviews(study: StudyTables, column: str) -> Iterator[Exhibit]:
    name = _file_name(column)
    yield Exhibit(f"{name}-heat-map", f"{_title(column)} in every cell.", partial(heat_map, study, column))
    if len(study.varied) >= _FEWEST_NESTED_KEYS:
        caption = f"{_title(column)} in every cell; the steps beneath say which."
        yield Exhibit(f"{name}-nested-loop", caption, partial(nested_loop, study, column))
