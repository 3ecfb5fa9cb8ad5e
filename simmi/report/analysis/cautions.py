"""What a reader should know before trusting a verdict. Each remark is empty where it does not apply."""

from simmi.analysis.findings import Findings
from simmi.analysis.scan_table import names_of
from simmi.errors import option
from simmi.report.analysis.baseline import allowances
from simmi.report.analysis.words import undecided
from simmi.report.common.wording import in_words, reversal

_LEANS_TOWARDS_DIF = 0.5  # evidence above this makes DIF more likely than not


def cautions(findings: Findings) -> list[str]:
    remarks = [
        _rival_explanation(findings),
        _near_misses(findings),
        _not_ruled_out(findings),
        allowances(findings),
        reversal(findings.reversed_items),
        *_notes_on_tests(findings),
        _thresholds_never_tied(findings),
        _trouble_in_final_model(findings),
        _integration_error(findings),
        _assumption_of_clean_majority(findings),
    ]
    return [remark for remark in remarks if remark]


def _notes_on_tests(findings: Findings) -> list[str]:
    """A remark for each distinct note, naming the tests that have it."""
    by_note = findings.tests.dropna(subset="note").groupby("note", sort=False)
    return [f"{in_words(names_of(tests))}: {note}." for note, tests in by_note]


def _thresholds_never_tied(findings: Findings) -> str:
    items = findings.m0.get("free_in_every_fit")
    if not items:
        return ""
    return (
        f"M0 has no solution with {in_words(items)} tied, so that threshold is free in every fit, M0 included; "
        "its own test is against the limit of the fully tied model."
    )


def _near_misses(findings: Findings) -> str:
    decisions = findings.decisions
    if "evidence" not in decisions:
        return ""
    likely = decisions[(decisions["evidence"] > _LEANS_TOWARDS_DIF) & ~decisions["flagged"]]
    if likely.empty or (not findings.flagged_items and undecided(findings)):  # the verdict names those
        return ""
    named = [f"{name} ({evidence:.2f})" for name, evidence in zip(names_of(likely), likely["evidence"])]
    return f"The evidence leans towards DIF, but falls short of a flag, for {in_words(named)}."


def _rival_explanation(findings: Findings) -> str:
    if len(findings.rivals) < 2:
        return ""
    best = findings.rivals.iloc[0]
    rival = findings.rivals.iloc[1]
    return (
        f"The data cannot tell two explanations apart: bias in {in_words(best['freed'])} (a chance of "
        f"{best['probability']:.2f}), or in {in_words(rival['freed'])} ({rival['probability']:.2f}). "
        f"Items known to be clean would settle it; name them with {option('anchors')}."
    )


def _not_ruled_out(findings: Findings) -> str:
    summary = findings.item_summary
    if summary.empty:
        return ""
    unflagged = summary[~summary["flagged"]]
    open_items = unflagged.loc[unflagged["could_be_large"], "item"].tolist()
    if not open_items:
        return ""
    named = "any item that is not flagged" if len(open_items) == len(unflagged) > 1 else in_words(open_items)
    where = " in some group" if len(findings.reading.responses.groups) > 2 else ""
    return f"The data cannot rule out a large bias{where} in {named}."


def _trouble_in_final_model(findings: Findings) -> str:
    final = findings.final or {}
    trouble = final.get("failure") or final.get("boundary")
    return f"In the partial-invariance model, {trouble}." if trouble else ""


def _integration_error(findings: Findings) -> str:
    error = findings.m0.get("integration_error")
    if error is None:
        return ""
    return f"Integration is approximate here: other nodes change a statistic by up to {error:.3f}."


def _assumption_of_clean_majority(findings: Findings) -> str:
    if findings.method.base == "anchored" or not findings.flagged_items:
        return ""
    assumption = "With no anchors named, the verdict assumes that most items are clean"
    if len(findings.reading.responses.groups) > 2:
        return f"{assumption} in each group."
    if 2 * len(findings.flagged_items) >= findings.spec.n_items:
        return f"{assumption}, and here half or more are flagged."
    return f"{assumption}."
