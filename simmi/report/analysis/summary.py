"""An analysis as a short summary, or as a full report. Each section is empty where it does not apply."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.analysis.impact import SELECTION_RATIO
from simmi.analysis.sizes import rule_for
from simmi.report.analysis.baseline import warning_of_bad_fit
from simmi.report.analysis.cautions import cautions
from simmi.report.analysis.comparison import comparison
from simmi.report.analysis.methods_paragraph import methods_paragraph
from simmi.report.analysis.model import fit_of_m0, model_name
from simmi.report.analysis.words import by_importance, verdict
from simmi.report.common.document import Block, Heading, Lead
from simmi.report.common.reading import account
from simmi.report.common.tables import filled
from simmi.report.common.wording import in_words

_MOST_GROUPS_NAMED = 4
_ITEM_COLUMNS = ["item", "size", "favours", "effect", "lower", "upper", "evidence"]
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
        *_each_item(findings),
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
    blocks: list[Block] = [Lead(text) for text in (verdict(findings), warning_of_bad_fit(findings)) if text]
    blocks += [*_items_that_matter(findings), *cautions(findings)]
    if findings.m0["converged"]:
        blocks.append(comparison(findings))
    return [*blocks, f"Model: {model_name(findings)}. {account(findings.reading)}"]


def _items_that_matter(findings: Findings) -> list[Block]:
    flagged = by_importance(findings)
    if flagged.empty:
        return []
    table = flagged[_ITEM_COLUMNS]
    if len(findings.reading.responses.groups) > 2:
        differing = flagged["groups"].map(lambda groups: in_words(groups, _MOST_GROUPS_NAMED))
        table = table.assign(group=flagged["group"], differs_in=differing)
    return [table, size_rules(findings)]


def size_rules(findings: Findings) -> str:
    data = findings.reading.responses
    rules = [
        f"by {rule.name}, moderate from {rule.moderate:g} and large from {rule.large:g} {rule.scale}"
        for rule in dict.fromkeys(map(rule_for, data.categories))
    ]
    favoured = data.groups[1] if len(data.groups) == 2 else "the group named, where it is surest to be large"
    return f"Sizes are {'; and '.join(rules)}. An effect, with its 95% interval, is above 0 if it favours {favoured}."


def _whether_it_matters(findings: Findings) -> list[Block]:
    if findings.latent_means.empty:
        return []
    latent_means = findings.latent_means.drop(columns=["before_se", "after_se"])
    if len(findings.factors) == 1:
        latent_means = latent_means.drop(columns="factor")
    return [
        Heading("The gap between the groups"),
        f"Latent means, in SDs of {findings.reference}, before and after allowing for the DIF. "
        "The 95% interval includes the doubt about which items are clean.",
        latent_means,
        f"The gap to {findings.reference} in the mean total score, and the part due to bias with its interval:",
        findings.total_score,
    ]


def _each_item(findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    if not findings.item_summary.empty:
        blocks += [Heading("Each item"), findings.item_summary.drop(columns=["groups", "scale"])]
    if not findings.effects.empty:
        blocks += ["At equal trait, each flagged item changes the focal group's expected score by:", findings.effects]
    return blocks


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
    shown_with_releases = method.is_published_procedure or "evidence" in findings.tests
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
