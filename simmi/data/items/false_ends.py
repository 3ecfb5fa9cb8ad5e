"""Missing codes that adjoin a scale: 0 for a skipped rating from 1 to 5, or 6 for "don't know".

Only the answers can reveal them. The people in a true end category are more extreme on the other items than those
in the categories beside it; those who gave no answer are about average.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simmi.data.items.candidates import Candidate

_MOST_PEOPLE = 20_000  # enough to place a category on the trait
_CLEAR_Z = 4.0  # high, since a refusal stops the work
# Among binary items, an uncommon third code is as likely to be a stray as partial credit, so less will do.
_UNCOMMON = 0.1
_SUGGESTIVE_Z = 1.0
_SHORTEST_SCALE = 3  # that remains without its false ends, if there are two of them


class _End(NamedTuple):
    """A code that is the lowest, or the highest, of some items."""

    code: float
    items: list[Candidate]
    inner_rank: int = 1  # of the category to compare it with; 2 passes over a second missing code, as 8 beside 9
    needed_z: float = _CLEAR_Z


def refuse_false_ends(numbered: Sequence[Candidate], binary: Sequence[Candidate]) -> None:
    ends = _ends([item for item in numbered if len(item.counts) > 2], has_binary_items=bool(binary))
    if not ends:
        return
    items = [*numbered, *binary]
    values = np.array([_sample_of_values(item) for item in items])
    evidence = [_misplacement(end, values, [items.index(item) for item in end.items]) for end in ends]
    false_ends = [(z, end) for z, end in zip(evidence, ends) if z > end.needed_z]
    if false_ends:
        _, end = max(false_ends, key=lambda pair: pair[0])  # one false end can make the other look false
        raise end.items[0].doubt(end.code, "does not behave as an end of the scale, to judge by the other items")


def _ends(ordered: Sequence[Candidate], has_binary_items: bool) -> list[_End]:
    ends = []
    for extreme in (min, max):
        for code in sorted({extreme(item.counts) for item in ordered}):
            items = [item for item in ordered if extreme(item.counts) == code]
            ends.append(_End(code, items))
            longer = [item for item in items if len(item.counts) >= _SHORTEST_SCALE + 2]
            if longer:
                ends.append(_End(code, longer, inner_rank=2))
    for item in ordered if has_binary_items else ():
        highest = max(item.counts)
        if len(item.counts) == 3 and item.share(item.answers_worth(highest)) < _UNCOMMON:
            ends.append(_End(highest, [item], needed_z=_SUGGESTIVE_Z))
    return ends


def _sample_of_values(item: Candidate) -> np.ndarray:
    """NaN where there is no number."""
    by_cell = np.array([item.numbers.get(text, np.nan) for text in item.column.tokens])
    cells = item.column.cell_of_row
    return by_cell[cells[:: len(cells) // _MOST_PEOPLE + 1]]


def _misplacement(end: _End, values: np.ndarray, rows: list[int]) -> float:
    """How clearly the end is less extreme than the inner category, as a z score; 0 if it is at least half as extreme.

    `values` is (items, people), and `rows` are the end's items.
    """
    trusted = values.copy()
    trusted[rows] = np.where(values[rows] == end.code, np.nan, values[rows])

    # How far outwards from the mean the two categories lie, summed over the items by precision.
    end_distance = inner_distance = variance = 0.0
    for item, answers, predicted in zip(end.items, values[rows], _predictions(trusted, rows)):
        inner_code = sorted(item.counts, key=lambda code: abs(code - end.code))[end.inner_rank]
        is_known = np.isfinite(predicted) & np.isfinite(answers)
        at_end = predicted[is_known & (answers == end.code)]
        at_inner = predicted[is_known & (answers == inner_code)]
        if len(at_end) and len(at_inner):
            precision = 1 / (1 / len(at_end) + 1 / len(at_inner))
            outwards = np.sign(end.code - inner_code)
            end_distance += precision * outwards * (at_end.mean() - predicted[is_known].mean())
            inner_distance += precision * outwards * (at_inner.mean() - predicted[is_known].mean())
            variance += precision * predicted[is_known].var()
    if not variance or end_distance >= inner_distance / 2:
        return 0.0
    return float((inner_distance - end_distance) / np.sqrt(variance))


def _predictions(values: np.ndarray, rows: list[int]) -> np.ndarray:
    """For these items, each person's mean on the others, weighted by covariance so that their keys do not matter.

    NaN for a person with no other answer.
    """
    answered = np.isfinite(values)
    means = np.nansum(values, axis=1) / np.maximum(answered.sum(axis=1), 1)
    deviations = np.where(answered, values - means[:, None], 0)
    weights = deviations[rows] @ deviations.T
    weights[np.arange(len(rows)), rows] = 0

    # A person's own part in the covariances is taken out, or their answer would help to predict itself.
    other_squares = (deviations**2).sum(axis=0) - deviations[rows] ** 2
    sums = weights @ deviations - deviations[rows] * other_squares
    total_weights = np.abs(weights) @ answered
    return np.divide(sums, total_weights, out=np.full(sums.shape, np.nan), where=total_weights > 0)
