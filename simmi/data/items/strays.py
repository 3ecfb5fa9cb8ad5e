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
from simmi.errors import InputError, listing, option

_USUAL_MISSING_CODE = re.compile(r"-.*|9*[789]|66+|77+|88+|9+\d")
_SHARE_OF_ITEMS = 0.25  # that must use a code, for it to bridge a gap in another item's codes

# A code is rare if fewer people gave it than this share, kept within these bounds.
_RARE_SHARE = 0.02
_ALWAYS_RARE = 3
_NEVER_RARE = 30

_MOST_PEOPLE = 20_000  # enough to place a category on the trait
_OUT_OF_ORDER_Z = 4.0  # high, since a refusal stops the work


def refuse_strays(numbered: Sequence[Candidate], has_binary_items: bool, order_is_expected: bool) -> None:
    """`numbered` are the items whose order is that of their numbers."""
    n_items_using = Counter(code for item in numbered for code in item.counts)
    bridges = {code for code, n_items in n_items_using.items() if n_items >= _SHARE_OF_ITEMS * len(numbered)}
    for item in numbered:
        _refuse_words(item)
        _refuse_outlying(item, bridges)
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
                raise _doubt(item, code, f"is too rare, at {item.counts[code]}, to be a third category")
            if n_items_using[code] == 1 and item.counts[code] < _ALWAYS_RARE:
                raise _doubt(item, code, "is rare, and no other item has it")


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
        raise _doubt(item, codes[0], "is negative, as missing codes often are")
    if item.step == 1:
        for code in codes:
            if not code.is_integer():
                raise _doubt(item, code, "is not a whole number")

    for lower, upper in pairwise(codes):
        if upper - lower <= 1:
            continue
        is_short = upper - lower <= MOST_CATEGORIES
        if is_short and bridges.issuperset(range(int(lower) + 1, int(upper))):
            continue
        outer = lower if upper <= item.scale[0] else upper
        is_inner_gap = item.scale[0] < lower and upper < item.scale[-1]  # as in 1, 2, 4, 5
        if (item.step == 1 and not is_inner_gap) or (outer > 0 and _USUAL_MISSING_CODE.fullmatch(token(outer))):
            raise _doubt(item, outer, "stands apart from the other answers")


def refuse_misplaced_ends(numbered: Sequence[Candidate], items: Sequence[Candidate]) -> None:
    """Refuse a lowest or highest code that does not behave as one: 0 for a skipped answer, or 6 for "don't know".

    The people in an end category are more extreme on the other items than those in the next one. A code is refused
    if, over all the items that end in it, they are clearly less so, and not even half as extreme.
    """
    if not numbered:
        return
    values = np.array([_sample_of_values(item) for item in items])
    evidence: dict[tuple[Candidate, float], float] = {}
    for end in (min, max):
        items_by_end: dict[float, list[Candidate]] = {}
        for item in numbered:
            if len(item.counts) > 2:
                items_by_end.setdefault(end(item.counts), []).append(item)
        for code, ending in items_by_end.items():
            evidence[ending[0], code] = _misplacement(values, [items.index(item) for item in ending], code)
    if max(evidence.values(), default=0) > _OUT_OF_ORDER_Z:
        item, code = max(evidence, key=evidence.__getitem__)  # one false end can make the other look false
        raise _doubt(item, code, "does not behave as an end of the scale, to judge by the other items")


def _sample_of_values(item: Candidate) -> np.ndarray:
    """NaN where there is no number."""
    by_cell = np.array([item.numbers.get(text, np.nan) for text in item.column.tokens])
    cells = item.column.cell_of_row
    return by_cell[cells[:: len(cells) // _MOST_PEOPLE + 1]]


def _misplacement(values: np.ndarray, rows: list[int], code: float) -> float:
    """As a z score. `values` is (items, people), and `rows` are the items that end in the code."""
    in_doubt = np.zeros(values.shape, bool)
    in_doubt[rows] = values[rows] == code
    trusted = np.ma.masked_array(values, np.isnan(values) | in_doubt)
    deviations = (trusted - trusted.mean(axis=1, keepdims=True)).filled(0)
    answered = (~np.ma.getmaskarray(trusted)).astype(float)

    # Each item is predicted from the others, weighted by their covariances with it, so that keys do not matter.
    covariances = deviations[rows] @ deviations.T
    covariances[np.arange(len(rows)), rows] = 0
    total_weights = np.abs(covariances) @ answered
    other_squares = (deviations**2).sum(axis=0) - deviations[rows] ** 2
    sums = covariances @ deviations - deviations[rows] * other_squares  # less each person's part in the covariances
    predictions = np.divide(sums, total_weights, out=np.full(sums.shape, np.nan), where=total_weights > 0)

    # How far outwards the end category and the next lie, from the middle of the scale; summed over items.
    at_end = beside_end = variance = 0.0
    for row, predicted in zip(rows, predictions):
        is_known = np.isfinite(predicted)
        is_other = is_known & (answered[row] > 0)
        in_end = is_known & in_doubt[row]
        if not is_other.any() or not in_end.any():
            continue
        distances = np.abs(values[row] - code)
        in_next = is_other & (distances == distances[is_other].min())
        in_farthest = is_other & (distances == distances[is_other].max())
        outwards = np.sign(code - values[row, in_next][0])
        middle = (predicted[in_next].mean() + predicted[in_farthest].mean()) / 2
        precision = 1 / (1 / in_end.sum() + 1 / in_next.sum())
        at_end += precision * outwards * (predicted[in_end].mean() - middle)
        beside_end += precision * outwards * (predicted[in_next].mean() - middle)
        variance += precision * predicted[is_known].var()
    if not variance or not at_end < beside_end / 2:
        return 0.0
    return float((beside_end - at_end) / np.sqrt(variance))


def _doubt(item: Candidate, code: float, evidence: str) -> InputError:
    others = listing(token(other) for other in item.counts if other != code)
    return item.refusal(
        item.answers_worth(code),
        f"{evidence} (this item's others: {others or 'none'}). Correct it, give {option('missing', token(code))}, "
        f"or list every true answer with {option('categories')}.",
    )
