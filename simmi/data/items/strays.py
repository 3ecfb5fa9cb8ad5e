"""Numbers in an ordered item that may be no categories: typos, and missing codes that the user has not named."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from simmi.data.cells import token
from simmi.data.items.candidates import Candidate
from simmi.data.missing import means_no_response
from simmi.data.responses import MOST_CATEGORIES
from simmi.errors import InputError, option

_USUAL_MISSING_CODE = re.compile(r"-.*|9*[789]|66+|77+|88+|9+\d")
_SHARE_OF_ITEMS = 0.25  # that must use a code, for it to bridge a gap in another item's codes

# A code is rare if fewer people gave it than this share, kept within these bounds.
_RARE_SHARE = 0.02
_ALWAYS_RARE = 3
_NEVER_RARE = 30


def refuse_strays(numbered: Sequence[Candidate], has_binary_items: bool, order_is_expected: bool) -> None:
    """`numbered` are the items whose order is that of their numbers."""
    n_items_using = Counter(code for item in numbered for code in item.counts)
    bridges = {code for code, n_items in n_items_using.items() if n_items >= _SHARE_OF_ITEMS * len(numbered)}
    for item in numbered:
        _refuse_words(item)
        _refuse_outlying(item, bridges)
        if len(item.counts) == 1 and n_items_using[min(item.counts)] == 1:
            raise item.doubt(min(item.counts), "is everyone's answer, and no other item has it")
        if len(item.counts) > MOST_CATEGORIES:
            raise InputError(
                f"column '{item.name}' has {len(item.counts)} categories, past the limit of {MOST_CATEGORIES}; for "
                f"scores, use {option('model', 'linear')}"
            )

    fewest = {item: _ALWAYS_RARE if order_is_expected else _fewest_in_a_category(item) for item in numbered}
    common = {item: [code for code, count in item.counts.items() if count >= fewest[item]] for item in numbered}
    nearly_binary = [item for item in numbered if _is_nearly_binary(item, common[item])]
    test_is_binary_in_part = has_binary_items or len(nearly_binary) > len(numbered) / 2
    for item in numbered:
        if len(item.counts) < 3 or all(answer in item.labels for answer in item.answers):
            continue
        for code in (max(item.counts), min(item.counts)):
            if item in nearly_binary and test_is_binary_in_part and code not in common[item]:
                raise item.doubt(code, f"is too rare, at {item.counts[code]}, to be a third category")
            if n_items_using[code] == 1 and item.counts[code] < _ALWAYS_RARE:
                raise item.doubt(code, "is rare, and no other item has it")


def _fewest_in_a_category(item: Candidate) -> float:
    return float(np.clip(_RARE_SHARE * item.answers.total(), _ALWAYS_RARE, _NEVER_RARE))


def _is_nearly_binary(item: Candidate, common: list[float]) -> bool:
    return len(common) == 2 and any(item.share_fitting(coding) > 0.5 for coding in item.possible)


def _refuse_words(item: Candidate) -> None:
    cure = f"Correct it, or name it with {option('missing')}."
    words = [answer for answer in item.answers if answer not in item.numbers]
    if words:
        raise item.refusal(words, f"is not a number, as the other answers are. {cure}")
    for answer in item.answers:
        if means_no_response(item.labels.get(answer, "")):
            raise item.refusal(
                [answer],
                f"is labelled '{item.labels[answer]}', so it is no category. Give {option('missing', answer)}.",
            )


def _refuse_outlying(item: Candidate, bridges: set[float]) -> None:
    """Refuse a code that stands apart from the scale, as 9 does beside 1 to 5, or -1 beside 0 and 1."""
    codes = list(item.counts)
    if not codes:
        return
    everyones = {*codes, *bridges}
    is_bipolar = max(everyones) > 1 and -max(everyones) <= min(bridges, default=0) < -1
    if codes[0] < 0 and not is_bipolar:
        raise item.doubt(codes[0], "is negative, as missing codes often are")
    if item.step == 1:
        for code in codes:
            if not code.is_integer():
                raise item.doubt(code, "is not a whole number")

    for lower, upper in pairwise(codes):
        if upper - lower <= 1:
            continue
        is_short = upper - lower <= MOST_CATEGORIES
        if is_short and bridges.issuperset(range(int(lower) + 1, int(upper))):
            continue
        outer = lower if upper <= item.scale[0] else upper
        is_inner_gap = item.scale[0] < lower and upper < item.scale[-1]  # as in 1, 2, 4, 5
        if (item.step == 1 and not is_inner_gap) or (outer > 0 and _USUAL_MISSING_CODE.fullmatch(token(outer))):
            raise item.doubt(outer, "stands apart from the other answers")
