"""Which figures a study gets, with their names and captions."""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from simmi.collector import collecting_afterwards
from simmi.report.common.figures import rendered
from simmi.report.study import overviews
from simmi.report.study.choice import Choice, view_of
from simmi.report.study.curves import Arrangement, Curves
from simmi.report.study.for_print import PRINT_DPI
from simmi.report.study.heat_map import heat_map
from simmi.report.study.measures import Kind, measure_in
from simmi.report.study.nested_loop import loops_of, nested_loop
from simmi.report.study.summary import StudyTables
from simmi.report.study.view import View
from simmi.simulation.outcomes.diagnostics import Diagnostics

_SCREEN_DPI = 150
_QUICK_DPI = 130
_ROWS_A_PAGE = 6  # of panels
_MOST_PAGES = 4  # of curves for one measure; the heat map shows every cell
_LONGEST_STEM = 60  # characters
_FEWEST_LOOPS = 3  # with fewer, the curves already show the grid at a glance


class Exhibit(NamedTuple):
    """A figure of the report. It is named before it is drawn, so that a refusal costs no work."""

    name: str  # of its files
    caption: str
    draw: Callable[[], Figure]
    dpi: int = _SCREEN_DPI
    measure: str | None = None  # that it shows


def quick_figures(study: StudyTables) -> dict[str, bytes]:
    """The PNG files that a run leaves: one page of curves for each headline measure."""
    curves = Curves(view_of(study, Choice()))
    files = {}
    for column in curves.view.measures:
        whole = curves.arrangement([column])
        first, *others = _pages(whole)
        note = f"The first of {len(whole.shown):,} panels; simmi report shows the whole grid." if others else ""
        with collecting_afterwards():
            files[f"{column.removeprefix('item_')}.png"] = rendered(curves.figure(first, note=note), dpi=_QUICK_DPI)
    return files


def exhibits(view: View, diagnostics: Diagnostics) -> Iterator[Exhibit]:
    curves = Curves(view)
    for column in view.measures:
        yield from _pages_of_curves(curves, column, PRINT_DPI)
        yield from _overviews(curves, column)
    if "latent_mean_bias" not in view.measures and view.has("latent_mean_bias"):
        yield from _pages_of_curves(curves, "latent_mean_bias", _SCREEN_DPI)
    diagnostics = overviews.within(view, diagnostics)
    if diagnostics.null_p:
        caption = "Unadjusted p-values when no item is biased. Above the diagonal, a test rejects too often."
        caption += _spread_note({cell for cell, _ in diagnostics.null_p})
        yield Exhibit("null-qq", caption, partial(overviews.null_qq, curves, diagnostics))
    if diagnostics.items:
        caption = "How often each item is flagged." + _spread_note({cell for cell, _ in diagnostics.items})
        yield Exhibit("items", caption, partial(overviews.item_rates, curves, diagnostics))


def file_stem(view: View, column: str) -> str:
    """What a measure's files are called. A rate by item goes without its prefix, unless its twin is shown too."""
    plain = column.removeprefix("item_")
    if measure_in(column).kind != Kind.UNKNOWN:
        return column if plain in view.measures else plain
    # A user's name may hold anything, and file systems may ignore case.
    safe = re.sub(r"[^a-z0-9_]", "_", column.lower())[:_LONGEST_STEM]
    return f"outcome-{safe}" if safe == column else f"outcome-{safe}-{zlib.crc32(column.encode()):08x}"


def _spread_note(cells: set[int]) -> str:
    if len(cells) <= overviews.MOST_CELLS:
        return ""
    return f" An even spread of {overviews.MOST_CELLS} of the {len(cells):,} cells is shown."


def _pages(whole: Arrangement) -> list[Arrangement]:
    size = _ROWS_A_PAGE * whole.columns
    return [whole._replace(facets=whole.facets[start : start + size]) for start in range(0, len(whole.facets), size)]


def _pages_of_curves(curves: Curves, column: str, dpi: int) -> Iterator[Exhibit]:
    whole = curves.arrangement([column])
    pages = _pages(whole)
    name = file_stem(curves.view, column)
    before = 0
    for number, page in enumerate(pages[:_MOST_PAGES], 1):
        caption = f"{curves.view.measure_name(column)}, with 95% Monte Carlo intervals."
        if len(pages) > 1:
            caption += f" Panels {before + 1} to {before + len(page.shown)} of {len(whole.shown):,}."
        before += len(page.shown)
        yield Exhibit(name if number == 1 else f"{name}-{number}", caption, partial(curves.figure, page), dpi, column)


def _overviews(curves: Curves, column: str) -> Iterator[Exhibit]:
    view = curves.view
    name = file_stem(view, column)
    caption = f"{view.measure_name(column)} in every cell"
    yield Exhibit(f"{name}-heat-map", f"{caption}.", partial(heat_map, view, column), measure=column)
    if len(loops_of(view)) >= _FEWEST_LOOPS:
        caption += "; the steps beneath say which."
        yield Exhibit(f"{name}-nested-loop", caption, partial(nested_loop, curves, column), measure=column)
