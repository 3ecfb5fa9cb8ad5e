"""The technical tables at the end of the HTML report."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.errors import option
from simmi.report.analysis import plots
from simmi.report.analysis.model import fit_in_each_group
from simmi.report.analysis.scan import notes_on_tests, tests_behind_the_verdict
from simmi.report.common import figures
from simmi.report.common.document import Block, Heading, Note
from simmi.report.common.tables import cell_text

_MOST_ROWS = 300
_MOST_ESTIMATE_COLUMNS = 6  # such that a table fits a printed page
# The test is the one that the method uses, with no continuity correction.
_MANTEL_HAENSZEL_COLUMNS = {
    "odds_ratio": "odds ratio",
    "ci95": "95% interval",
    "chi2_uncorrected": "chi-square",
    "p_uncorrected": "p",
    "ets_delta": "ETS delta",
    "ets_class": "ETS class",
}


def technical_tables(findings: Findings) -> list[Block]:
    return [
        *tests_behind_the_verdict(findings, with_estimates=True),
        *map(Note, notes_on_tests(findings)),
        *_p_value_plot(findings),
        *_estimates(findings),
        *_fit_in_each_group(findings),
        *_mantel_haenszel(findings),
    ]


def readable(table: pd.DataFrame) -> list[Block]:
    """Its headings can wrap, and it is cut short if it is very long. A p-value is known by its column's name."""
    headings = {name: name.replace("_", " ") for name in table if not name.startswith("p_")}
    blocks: list[Block] = [table.head(_MOST_ROWS).rename(columns=headings)]
    if len(table) > _MOST_ROWS:
        blocks.append(Note(f"These are the first {_MOST_ROWS} of {len(table):,} rows; {option('export')} writes all."))
    return blocks


def _p_value_plot(findings: Findings) -> list[Block]:
    if not findings.m0["converged"]:
        return []
    figure, (ax,) = figures.panels(1)
    plots.step_up(findings, ax)
    caption = "Sorted p-values. Each procedure rejects up to the last point under its line."
    return [figures.image(figure, caption)]


def _estimates(findings: Findings) -> list[Block]:
    if not findings.m0["converged"]:
        return []
    estimates = findings.estimates
    cells = {
        name: [_with_error(estimate, error) for estimate, error in zip(estimates[name], estimates[f"{name}_se"])]
        for name in estimates
        if f"{name}_se" in estimates
    }
    blocks: list[Block] = [Heading("M0's estimates (and standard errors)")]
    names = list(cells)
    for first in range(0, len(names), _MOST_ESTIMATE_COLUMNS):
        part = {name: cells[name] for name in names[first : first + _MOST_ESTIMATE_COLUMNS]}
        blocks += readable(estimates[["item"]].assign(**part))
    return blocks


def _with_error(estimate: float, error: float) -> str:
    return "" if pd.isna(estimate) else f"{cell_text(estimate)} ({cell_text(error) or 'none'})"


def _fit_in_each_group(findings: Findings) -> list[Block]:
    if not findings.single_group_wls:
        return []
    return [Heading("The factor model in each group (WLSMV)"), *readable(fit_in_each_group(findings))]


def _mantel_haenszel(findings: Findings) -> list[Block]:
    table = findings.mantel_haenszel
    if table.empty:
        return []
    is_purified = "purified_odds_ratio" in table and findings.method.options.purify
    prefix = "purified_" if is_purified else ""
    columns = {shown: table[prefix + name] for name, shown in _MANTEL_HAENSZEL_COLUMNS.items()}
    table = table[["item", "group"]].assign(**columns)
    if len(table) > _MOST_ROWS:
        table = table.sort_values("ETS delta", key=abs, ascending=False)
        table = table.sort_values("ETS class", ascending=False, kind="stable")
    matching = "from which the items that look biased are taken out" if is_purified else "of all items"
    return [
        Heading("Mantel-Haenszel (Holland and Thayer, 1988)"),
        f"A second opinion that needs no model. People are matched on a total score {matching}. "
        f"An odds ratio above 1 favours the named group over group {findings.reference}. "
        "ETS classes: A negligible, B moderate, C large. They can differ from the sizes above.",
        *readable(table),
    ]
