"""An analysis as a short summary, or as a full report. Each section is empty where it does not apply."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.analysis.impact import SELECTION_RATIO
from simmi.report.analysis.cautions import cautions
from simmi.report.analysis.comparison import comparison
from simmi.report.analysis.methods_paragraph import methods_paragraph
from simmi.report.analysis.model import fit_of_m0, model_name
from simmi.report.analysis.words import verdict
from simmi.report.common.document import Block, Heading, Lead
from simmi.report.common.reading import account
from simmi.report.common.tables import filled

_SCAN_COLUMNS = [
    *["model", "item", "parameter", "factor"],
    *["g2", "chi2", "model_df"],
    *["statistic", "df", "p", "p_bh", "p_by"],
    *["evidence", "flagged", "stands_apart"],
]
_FULL_SCAN_COLUMNS = [*_SCAN_COLUMNS, "estimates", "note"]
_LADDER_COLUMNS = ["model", "chisq", "df", "pvalue", "cfi", "rmsea", "rmsea_ci_lower", "rmsea_ci_upper", "problem"]
_SELECTION_COLUMNS = ["test", "group", "selected", "sensitivity", "specificity", "ppv", "adverse_impact"]


def summary(findings: Findings) -> list[Block]:
    """What a terminal or a notebook shows."""
    return [
        *_opening(findings),
        *_whether_it_matters(findings),
        *_single_releases(findings, _SCAN_COLUMNS),
        *_tests_of_method(findings),
        *_ladder(findings),
    ]


def full_report(findings: Findings) -> list[Block]:
    """What the HTML report shows."""
    return [
        *_opening(findings),
        *_whether_it_matters(findings),
        *_selection(findings),
        *_item_curves(findings),
        *_single_releases(findings, _FULL_SCAN_COLUMNS),
        *_tests_of_method(findings),
        *_ladder(findings),
        *_p_value_plot(findings),
        *_estimates(findings),
        *_fit_in_each_group(findings),
        *_mantel_haenszel(findings),
        Heading("Methods paragraph"),
        methods_paragraph(findings),
    ]


def _opening(findings: Findings) -> list[Block]:
    blocks: list[Block] = [Lead(verdict(findings))]
    if findings.m0["converged"]:
        blocks.append(comparison(findings))
    return [*blocks, *cautions(findings), f"Model: {model_name(findings)}. {account(findings.reading)}"]


def _whether_it_matters(findings: Findings) -> list[Block]:
    if findings.effects.empty:
        return []
    latent_means = findings.latent_means
    if len(findings.factors) == 1:
        latent_means = latent_means.drop(columns="factor")
    return [
        Heading("Does it matter?"),
        "At equal trait, each flagged item changes the focal group's expected score by:",
        findings.effects,
        f"Of the gap to {findings.reference} in the mean total score, this much is due to bias:",
        findings.total_score,
        f"Latent means, in SDs of {findings.reference}, before and after allowing for the DIF:",
        latent_means,
    ]


def _selection(findings: Findings) -> list[Block]:
    if findings.selection.empty:
        return []
    return [
        f"If the top {SELECTION_RATIO:.0%} on the total score were selected, with and without the bias:",
        findings.selection[_SELECTION_COLUMNS],
    ]


def _item_curves(findings: Findings) -> list[Block]:
    # Matplotlib is slow to load, so only the sections that draw import it.
    from simmi.report.analysis import plots
    from simmi.report.common.figures import image

    if findings.curves is None:
        return []
    caption = (
        "Expected item scores by group in the partial-invariance model. Curves coincide unless the item is flagged."
    )
    return [Heading("Item curves"), image(plots.item_curves(findings), caption)]


def _single_releases(findings: Findings, columns: list[str]) -> list[Block]:
    if not findings.m0["converged"]:
        return []
    return [
        Heading("The paper's table: each parameter released alone"),
        fit_of_m0(findings),
        filled(findings.tests, columns),
    ]


def _tests_of_method(findings: Findings) -> list[Block]:
    """The method's own table, unless the table of single releases already says all that it would."""
    method = findings.method
    shown_with_releases = method.is_published_procedure or not findings.rivals.empty
    if findings.decisions.empty or (shown_with_releases and not method.options.joint):
        return []
    return [Heading(f"The tests of {method.name}"), findings.decisions]


def _ladder(findings: Findings) -> list[Block]:
    if findings.ladder.empty:
        return []
    return [Heading("The invariance ladder"), filled(findings.ladder, _LADDER_COLUMNS)]


def _p_value_plot(findings: Findings) -> list[Block]:
    from simmi.report.analysis import plots
    from simmi.report.common.figures import image, panels

    if not findings.m0["converged"]:
        return []
    figure, (ax,) = panels(1)
    plots.step_up(findings, ax)
    return [image(figure, "Sorted p-values. Each procedure rejects up to the last point under its line.")]


def _estimates(findings: Findings) -> list[Block]:
    if not findings.m0["converged"]:
        return []
    return [Heading("M0's estimates and standard errors"), findings.estimates]


def _fit_in_each_group(findings: Findings) -> list[Block]:
    if not findings.single_group_wls:
        return []
    rows = []
    problems = []
    for fit in findings.single_group_wls:
        rows.append({"group": fit["group"], "n": fit["n"], **fit.get("wlsmv", {})})
        problems.append(fit["failure"] or (None if fit["admissible"] else "inadmissible"))
    table = pd.DataFrame(rows).assign(problem=problems)
    return [Heading("The factor model in each group (WLSMV)"), table.dropna(axis=1, how="all")]


def _mantel_haenszel(findings: Findings) -> list[Block]:
    if findings.mantel_haenszel.empty:
        return []
    return [
        Heading("Mantel-Haenszel"),
        f"An odds ratio above 1 favours the named group over {findings.reference}. "
        "ETS classes: A negligible, B moderate, C large.",
        findings.mantel_haenszel.drop(columns=["chi2_uncorrected", "p_uncorrected"]),
    ]
