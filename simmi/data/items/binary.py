"""The answers to binary items."""

from collections import Counter
from collections.abc import Collection

from simmi.data.items.candidates import Candidate, as_written
from simmi.data.items.codings import COMMON_CODINGS, Coding
from simmi.data.roles import ScoredItem
from simmi.errors import listing, option


def usual_coding(candidates: Collection[Candidate]) -> Coding:
    """The one that most columns clearly have; in a tie, the one that most answers fit."""
    n_clear = Counter(filter(None, (candidate.clear_coding() for candidate in candidates)))
    most = max(n_clear.values(), default=0)
    tied = [coding for coding in dict.fromkeys([*COMMON_CODINGS, *n_clear]) if n_clear[coding] == most]
    if len(tied) == 1:
        return tied[0]
    return max(tied, key=lambda coding: sum(candidate.share_fitting(coding) for candidate in candidates))


def coding_of(item: Candidate, usual: Coding) -> Coding:
    """Refuses a stray answer."""
    if item.fitting:
        return usual if usual in item.fitting else item.fitting[0]
    nearest = max(item.possible, key=lambda coding: (item.share_fitting(coding), coding == usual))
    if item.looks_ordered:
        last_cure = f"for ordered answers use {option('model', 'graded')}"
    else:
        last_cure = f"choose the items with {option('items')} or {option('exclude')}"
    raise item.refusal(
        item.strays(nearest),
        f"is not a {nearest} answer. Correct it, name it with {option('missing')}, or {last_cure}.",
    )


def scored_as_binary(item: Candidate, coding: Coding) -> ScoredItem:
    codes = []
    for spellings in (coding.zero, coding.one):
        used = next((answer for answer in spellings if answer in item.answers), spellings[0])
        codes.append(as_written(item.spelling(used)))
    return ScoredItem(item.scores({answer: coding.score(answer) for answer in item.answers}), tuple(codes))


def binary_in_words(codings: dict[Candidate, Coding], usual: Coding | None) -> list[str]:
    """Such as '0/1 (1 is scored 1)' and '0/2 (2 is scored 1) for q3, q6'. The `usual` coding names no items."""
    phrases = []
    for coding in sorted(dict.fromkeys(codings.values()), key=lambda coding: coding != usual):
        items = [item for item in codings if codings[item] == coding]
        scored_one = coding.one[0]
        label, *other_labels = {item.labels.get(scored_one) for item in items}
        if label and not other_labels:
            scored_one = f"{scored_one}, labelled {label},"
        phrase = f"{coding} ({scored_one} is scored 1)"
        phrases.append(phrase if coding == usual else f"{phrase} for {listing(item.name for item in items)}")
    return phrases
