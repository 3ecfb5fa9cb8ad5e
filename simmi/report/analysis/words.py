"""The verdict of an analysis, in a sentence."""

from simmi.analysis.examine import names_of
from simmi.analysis.findings import Findings
from simmi.errors import option
from simmi.report.common.wording import in_words, sentences

_MOST_NAMED = 30


def verdict(findings: Findings) -> str:
    method = findings.method
    basis = f"{method.name}, level {method.options.level:g}, reference group {findings.reference}"
    if findings.failure:
        return sentences(f"Verdict: none, since {findings.failure} ({basis}).", _cure(findings))
    if not findings.flagged_items:
        return f"Verdict: no item is flagged for DIF ({basis})."
    decisions = findings.decisions
    flagged = in_words(names_of(decisions[decisions["flagged"]]), _MOST_NAMED)
    n_items = len(findings.reading.responses.items)
    return f"Verdict: DIF in {len(findings.flagged_items)} of {n_items} items: {flagged} ({basis})."


def _cure(findings: Findings) -> str:
    """What to try when there is no verdict."""
    if findings.spec.model != "2pl":
        return ""
    model = option("model")
    one_parameter = f'{model}"1pl"' if model.endswith("=") else f"{model} 1pl"
    return f"Leave out the item or group named, or fit {one_parameter}."
