"""The verdict of an analysis, in a few sentences."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.analysis.scan_table import names_of
from simmi.analysis.sizes import SIZES, by_size
from simmi.errors import option
from simmi.report.common.wording import count_of, in_words, sentences

_MOST_NAMED = 12
_MOST_PAIRS_NAMED = 6
_NEARLY_SURE = 0.9  # that something is biased
_SMALL = 0.25  # an SD, in logits, at which nine in ten differences are negligible
_CANDIDATE = 0.2  # the evidence from which a parameter may be the one


def verdict(findings: Findings) -> str:
    method = findings.method
    basis = f"{method.name}, level {method.options.level:g}, reference group {findings.reference}"
    if findings.failure:
        return sentences(f"Verdict: none, since {findings.failure} ({basis}).", _cure(findings))
    if findings.flagged_items:
        return sentences(f"Verdict: {_flagged(findings)} ({basis}).", _sizes(findings), _background(findings))
    if candidates := undecided(findings):
        return f"Verdict: there is DIF, but the data cannot tell where: {candidates}. No item is flagged ({basis})."
    return sentences(f"Verdict: no item is flagged for DIF ({basis}).", _background(findings))


def _flagged(findings: Findings) -> str:
    """The flags by name, the largest first; or only their number, if they are many."""
    decisions = findings.decisions
    flagged = decisions[decisions["flagged"]]
    data = findings.reading.responses
    count = f"DIF in {len(findings.flagged_items)} of {len(data.items)} items"
    if len(flagged) > _MOST_NAMED and not findings.item_summary.empty:
        return count if len(data.groups) == 2 else f"{count}, each in some of the {len(data.groups)} groups"
    ranks = {item: rank for rank, item in enumerate(by_importance(findings)["item"])}
    ordered = flagged.sort_values("item", key=lambda items: items.map(ranks), kind="stable")
    return f"{count}: {in_words(names_of(ordered), _MOST_NAMED)}"


def by_importance(findings: Findings) -> pd.DataFrame:
    """The flagged rows of the item summary, the largest first."""
    summary = findings.item_summary
    return pd.DataFrame(columns=["item", "size"]) if summary.empty else by_size(summary[summary["flagged"]])


def _in_groups(findings: Findings) -> str:
    """With three or more groups, what matters is an item in a group."""
    pairs = findings.item_by_group
    differing = by_size(pairs[pairs["differs"]])
    counts = [f"{(differing['size'] == size).sum():,} {size}" for size in reversed(SIZES)]
    named = [f"{row.item} in {row.group}" for row in differing.head(_MOST_PAIRS_NAMED).itertuples()]
    which = "The largest are" if len(differing) > len(named) else "They are" if len(named) > 1 else "It is"
    return (
        f"Of the {len(pairs):,} pairs of an item and a group, {len(differing):,} "
        f"{'differs' if len(differing) == 1 else 'differ'} from the other groups: {in_words(counts)}. "
        f"{which} {in_words(named)}."
    )


def _sizes(findings: Findings) -> str:
    if len(findings.reading.responses.groups) > 2 and not findings.item_by_group.empty:
        return _in_groups(findings)
    flagged = by_importance(findings)
    clauses = []
    for size in ("large", "moderate"):
        items = flagged.loc[flagged["size"] == size, "item"].tolist()
        if items:
            clauses.append(f"{size} in {in_words(items, _MOST_NAMED)}")
    negligible = int((flagged["size"] == "negligible").sum())
    if negligible and not clauses:
        return "It is too small to matter."
    if negligible:
        clauses.append(f"too small to matter in {count_of(negligible, 'item')}")
    return f"It is {'; '.join(clauses)}." if clauses else ""


def _background(findings: Findings) -> str:
    if not findings.baseline or not findings.baseline.background_sd:
        return ""
    kind = "Small differences" if findings.baseline.background_sd < _SMALL else "Small and moderate differences"
    judged = " Only what stands out from them is flagged." if findings.method.base == "stepwise" else ""
    return f"{kind} are everywhere (SD about {findings.baseline.background_sd:.2f} logits).{judged}"


def undecided(findings: Findings) -> str:
    """The candidates, if something is nearly surely biased and none of them is likely enough."""
    decisions = findings.decisions
    if "evidence" not in decisions or not findings.chance_of_dif >= _NEARLY_SURE:
        return ""
    candidates = decisions[decisions["evidence"] >= _CANDIDATE].sort_values("evidence", ascending=False, kind="stable")
    if len(candidates) < 2 or candidates["evidence"].max() >= _NEARLY_SURE:
        return ""
    named = [f"{name} ({evidence:.2f})" for name, evidence in zip(names_of(candidates), candidates["evidence"])]
    return f"the candidates, with their chances, are {in_words(named, _MOST_NAMED)}"


def _cure(findings: Findings) -> str:
    """What to try when M0 has no solution."""
    if findings.spec.model != "2pl" or findings.m0["converged"]:
        return ""
    return f"Leave out the item or group named, or fit {option('model', '1pl')}."
