"""Which items are biased, against whom, and by how much."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.analysis.scan_table import names_of
from simmi.analysis.sizes import THE_OTHERS, rule_for
from simmi.report.analysis.words import differences, has_many_groups, undecided
from simmi.report.common.document import Block, Note, Reply
from simmi.report.common.wording import count_of, in_words, sentences, shortened

_QUESTION = "Which items, against whom, and how much?"
_MOST_ROWS = 6
_MOST_NAMED = 5
_MOST_GROUPS_NAMED = 3
_LONGEST_ITEM = 28  # characters, such that the table fits a terminal
_LONGEST_GROUP = 18
_LEANS_TOWARDS_DIF = 0.5  # evidence above this makes DIF more likely than not
_UNEVEN = "*"


def which_items(findings: Findings) -> list[Block]:
    pairs = differences(findings)
    doubts = sentences(_near_misses(findings), _not_ruled_out(findings))
    if pairs.empty:
        if findings.flagged_items:
            return [Reply(_QUESTION, "Those named above. Their sizes could not be estimated.")]
        return [Reply(_QUESTION, sentences("None is flagged.", doubts, _rules(findings)))]
    shown = pairs.head(_MOST_ROWS)
    overview = _overview_of_groups(findings, pairs) if has_many_groups(findings) else _overview_of_two(findings, pairs)
    rest = f"Here are the largest {len(shown)}; the report lists all." if len(pairs) > len(shown) else ""
    table = _table(findings, shown)
    return [Reply(_QUESTION, sentences(overview, doubts, rest)), table, Note(_how_to_read(findings, table))]


def disadvantaged(findings: Findings, pairs: pd.DataFrame) -> pd.Series:
    """For rows that differ, who is not favoured."""
    groups = findings.reading.responses.groups
    if not has_many_groups(findings):
        return pairs["favours"].map(dict(zip(groups, reversed(groups))))
    return pairs["group"].where(pairs["favours"] != pairs["group"], THE_OTHERS)


def _overview_of_two(findings: Findings, pairs: pd.DataFrame) -> str:
    counts = disadvantaged(findings, pairs).value_counts()
    clauses = [f"{count_of(n, 'item works', 'items work')} against {group}" for group, n in counts.items()]
    return f"{in_words(clauses)}."


def _overview_of_groups(findings: Findings, pairs: pd.DataFrame) -> str:
    mattering = pairs[pairs["size"] != "negligible"]
    n_large = int((mattering["size"] == "large").sum())
    counts = (
        f"Of {len(findings.item_by_group):,} pairs of an item and a group, the bias is large in {n_large or 'none'} "
        f"and moderate in {len(mattering) - n_large or 'none'}."
    )
    against = mattering.loc[mattering["favours"] != mattering["group"], "group"].value_counts()
    if len(mattering) <= _MOST_ROWS or against.empty:
        return counts
    most = [f"{group} ({count_of(n, 'item')})" for group, n in against.head(_MOST_GROUPS_NAMED).items()]
    return f"{counts} It works most often against {in_words(most)}."


def _table(findings: Findings, pairs: pd.DataFrame) -> pd.DataFrame:
    """Amounts are towards the favoured group, so that no sign needs reading."""
    decisions = findings.decisions
    uneven = set()
    if "parameter" in decisions:
        uneven = set(decisions.loc[decisions["flagged"] & (decisions["parameter"] == "loading"), "item"])
    rows = []
    for pair, against in zip(pairs.itertuples(), disadvantaged(findings, pairs)):
        sign = -1 if pair.effect < 0 else 1
        lower, upper = sorted([sign * pair.lower, sign * pair.upper])
        points = "" if pd.isna(pair.points) else f"{abs(pair.points):.2f}"
        rows.append(
            {
                "item": shortened(pair.item, _LONGEST_ITEM),
                "size": pair.size + (_UNEVEN if pair.item in uneven else ""),
                "against": shortened(against, _LONGEST_GROUP),
                "favours": shortened(pair.favours, _LONGEST_GROUP),
                "points": points,
                "effect (95%)": "no limit" if pd.isna(lower) else f"{abs(pair.effect):.2f} ({lower:z.2f}, {upper:.2f})",
            }
        )
    return pd.DataFrame(rows)


def _how_to_read(findings: Findings, table: pd.DataFrame) -> str:
    all_binary = set(findings.reading.responses.categories) == {2}
    example = " (0.10 is 10 people in 100)" if all_binary else ""
    return sentences(
        f"Points: the average loss on the item, among people who are equal on the trait{example}.",
        _rules(findings),
        f"{_UNEVEN}The gap varies along the trait, and may reverse."
        if table["size"].str.endswith(_UNEVEN).any()
        else "",
    )


def _rules(findings: Findings) -> str:
    if findings.item_summary.empty:
        return ""
    rules = dict.fromkeys(map(rule_for, findings.reading.responses.categories))
    clauses = [
        f"{rule.name}, an effect is moderate from {rule.moderate:g} and large from {rule.large:g} {rule.scale}"
        + (f", if surely over {rule.moderate:g}" if rule is rule_for(2) else "")
        for rule in rules
    ]
    return f"By {'; by '.join(clauses)}."


def _near_misses(findings: Findings) -> str:
    decisions = findings.decisions
    if "evidence" not in decisions:
        return ""
    likely = decisions[(decisions["evidence"] > _LEANS_TOWARDS_DIF) & ~decisions["item"].isin(findings.flagged_items)]
    if likely.empty or (not findings.flagged_items and undecided(findings)):  # the verdict names those
        return ""
    likely = likely.sort_values("evidence", ascending=False, kind="stable").drop_duplicates("item")
    named = in_words(names_of(likely[["item"]]), _MOST_NAMED)
    return f"The evidence leans towards DIF, but falls short of a flag, for {named}."


def _not_ruled_out(findings: Findings) -> str:
    summary = findings.item_summary
    if summary.empty:
        return ""
    unflagged = summary[~summary["flagged"]]
    open_items = unflagged.loc[unflagged["could_be_large"], "item"].tolist()
    if not open_items:
        return ""
    if len(open_items) == len(unflagged) > 1:
        named = "any item that is not flagged"
    elif len(open_items) > _MOST_NAMED:
        named = f"{len(open_items)} of the {len(unflagged)} items that are not flagged"
    else:
        named = in_words(open_items)
    where = ", for some group" if has_many_groups(findings) else ""
    return f"The data cannot rule out a large bias in {named}{where}."
