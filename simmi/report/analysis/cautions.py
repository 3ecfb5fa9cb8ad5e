"""What a reader should know before trusting a verdict. Each remark is empty where it does not apply."""

from simmi.analysis.examine import names_of
from simmi.analysis.findings import Findings
from simmi.report.common.wording import in_words, reversal

_LEANS_TOWARDS_DIF = 0.5  # evidence above this makes DIF more likely than not


def cautions(findings: Findings) -> list[str]:
    remarks = [
        reversal(findings.reversed_items),
        *_notes_on_tests(findings),
        _thresholds_never_tied(findings),
        _near_misses(findings),
        _rival_explanation(findings),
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
    if likely.empty:
        return ""
    named = [f"{name} ({evidence:.2f})" for name, evidence in zip(names_of(likely), likely["evidence"])]
    return f"The evidence leans towards DIF, but falls short of a flag, for {in_words(named)}."


def _rival_explanation(findings: Findings) -> str:
    if len(findings.rivals) < 2:
        return ""
    best = findings.rivals.iloc[0]
    rival = findings.rivals.iloc[1]
    return (
        f"A rival explanation fits almost as well: freeing {in_words(rival['freed'])} scores {rival['score']:.1f}, "
        f"against {best['score']:.1f} for {in_words(best['freed'])}."
    )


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
    if 2 * len(findings.flagged_items) >= findings.spec.n_items:
        return f"{assumption}, and here half or more are flagged."
    return f"{assumption}."
