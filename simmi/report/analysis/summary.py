"""An analysis as a short summary, or as a full report."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.analysis.impact import SELECTION_RATIO
from simmi.report.analysis import words
from simmi.report.common.document import Block, Heading, Lead
from simmi.report.common.reading import account

_TABLE_1 = ["model", "item", "parameter", "factor", "g2", "chi2", "model_df", "statistic", "df", "p", "p_bh", "p_by"]
_LADDER = ["model", "chisq", "df", "pvalue", "cfi", "rmsea", "rmsea_ci_lower", "rmsea_ci_upper", "problem"]


def filled(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Those of the columns that exist and hold anything."""
    return table.filter(columns).dropna(axis=1, how="all")


def _opening(found: Findings) -> list[Block]:
    blocks: list[Block] = [Lead(words.verdict(found))]
    if found.m0["converged"]:
        blocks.append(words.comparison(found))
    return [*blocks, *words.cautions(found), f"Model: {words.model_name(found)}. {account(found.reading)}"]


def _matters(found: Findings) -> list[Block]:
    if not len(found.effects):
        return []
    means = found.latent_means if len(found.factors) > 1 else found.latent_means.drop(columns="factor")
    return [
        Heading("Does it matter?"),
        "At equal trait, each flagged item changes the focal group's expected score by:",
        found.effects,
        f"Of the gap to {found.reference} in the mean total score, this much is due to bias:",
        found.total_score,
        f"Latent means, in SDs of {found.reference}, before and after allowing for the DIF:",
        means,
    ]


def _tests(found: Findings, full: bool) -> list[Block]:
    if not found.m0["converged"]:
        blocks: list[Block] = []
    else:
        columns = [*_TABLE_1, "evidence", "flagged", "stands_apart", *(["estimates", "note"] if full else [])]
        blocks = [
            Heading("The paper's table: each parameter released alone"),
            words.fit_of_m0(found),
            filled(found.tests, columns),
        ]
    if len(found.decisions) and (
        found.method.options.joint or not (found.method.is_published_procedure or len(found.rivals))
    ):
        blocks += [Heading(f"The tests of {found.method.name}"), found.decisions]
    if len(found.ladder):
        blocks += [Heading("The invariance ladder"), filled(found.ladder, _LADDER)]
    return blocks


def summary(found: Findings) -> list[Block]:
    return _opening(found) + _matters(found) + _tests(found, full=False)


def full_report(found: Findings) -> list[Block]:
    from simmi.report.analysis import plots
    from simmi.report.common.figures import image, panels

    blocks = _opening(found) + _matters(found)
    if len(found.selection):
        blocks += [
            f"If the top {SELECTION_RATIO:.0%} on the total score were selected, with and without the bias:",
            found.selection[["test", "group", "selected", "sensitivity", "specificity", "ppv", "adverse_impact"]],
        ]
    if found.curves is not None:
        caption = (
            "Expected item scores by group in the partial-invariance model. Curves coincide unless the item is flagged."
        )
        blocks += [Heading("Item curves"), image(plots.item_curves(found), caption)]
    blocks += _tests(found, full=True)
    if found.m0["converged"]:
        figure, (ax,) = panels(1)
        plots.step_up(found, ax)
        blocks.append(image(figure, "Sorted p-values. Each procedure rejects up to the last point under its line."))
        blocks += [Heading("M0's estimates and standard errors"), found.estimates]
    if found.single_group_wls:
        rows = [{name: fit[name] for name in ("group", "n")} | fit.get("wlsmv", {}) for fit in found.single_group_wls]
        problems = [fit["failure"] or (None if fit["admissible"] else "inadmissible") for fit in found.single_group_wls]
        blocks += [
            Heading("The factor model in each group (WLSMV)"),
            pd.DataFrame(rows).assign(problem=problems).dropna(axis=1, how="all"),
        ]
    if len(found.mantel_haenszel):
        blocks += [
            Heading("Mantel-Haenszel"),
            f"An odds ratio above 1 favours the named group over {found.reference}. ETS "
            "classes: A negligible, B moderate, C large.",
            found.mantel_haenszel.drop(columns=["chi2_uncorrected", "p_uncorrected"]),
        ]
    return [*blocks, Heading("Methods paragraph"), words.methods_paragraph(found)]
