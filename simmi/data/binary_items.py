"""Which columns are binary items, and their answers."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from simmi.data.cells import BLANKS, Column, distinct, value_labels
from simmi.data.codings import COMMON_CODINGS, Coding, coding_of_labels, possible_codings
from simmi.data.missing import Missing
from simmi.data.names import main_shape, name_shape
from simmi.data.responses import MISSING
from simmi.data.roles import ItemColumns, Roles
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option

_MOST_DISTINCT_CELLS = 500  # far more than the spellings and typos of two answers
_MOST_CATEGORIES = 11  # a rating from 0 to 10; a column with more is no item of the same test

# A column that is nearly binary is refused, since leaving it out could lose an item to a typo or a missing code.
_NEARLY_ALL = 0.9  # the share of answers that fit a coding, whatever the rest are
_MOST = 0.6  # the share that is enough if the rest are a few codes
_FEW_CODES = 3  # such as omitted, not reached and invalid


class NoBinaryItems(InputError):
    """The file may hold continuous indicators."""


class _Candidate:
    """A column that may be an item."""

    def __init__(self, table: RawTable, position: int, column: Column, missing: Missing) -> None:
        self.position = position
        self.name = table.names[position]
        self.column = column
        codes = missing.of_column(position)
        self.answers: Counter[str] = Counter()
        for token, count in zip(column.tokens, column.counts.tolist()):
            if count and token not in BLANKS and token not in codes:
                self.answers[token] += count
        self.labels = {code: label for code, label in value_labels(table, position).items() if code not in codes}
        self.labelled_coding = coding_of_labels(self.answers, self.labels)
        self.possible = (self.labelled_coding,) if self.labelled_coding else possible_codings(self.answers)
        self.fitting = [coding for coding in self.possible if not self.strays(coding)]

    def strays(self, coding: Coding) -> list[str]:
        return [token for token in self.answers if coding.score(token) is None]

    def share_fitting(self, coding: Coding) -> float:
        n_strays = sum(self.answers[token] for token in self.strays(coding))
        return 1 - n_strays / max(self.answers.total(), 1)

    def has_both_answers(self, coding: Coding) -> bool:
        return {0, 1} <= set(map(coding.score, self.answers))

    def clear_coding(self) -> Coding | None:
        """Its coding, if its own cells leave no doubt."""
        if len(self.fitting) == 1 and self.has_both_answers(self.fitting[0]):
            return self.fitting[0]
        return None

    def nearly_fits(self, coding: Coding) -> bool:
        share = self.share_fitting(coding)
        n_strays = len(self.strays(coding))
        few_strays = n_strays == 1 or (n_strays <= _FEW_CODES and share >= _MOST)
        return share >= _NEARLY_ALL or (few_strays and self.has_both_answers(coding))

    def looks_binary(self, usual: Coding) -> bool:
        if not self.answers:
            return False
        return self.nearly_fits(usual) or any(
            self.has_both_answers(coding) and self.share_fitting(coding) >= _NEARLY_ALL for coding in self.possible
        )

    def scores(self, coding: Coding) -> np.ndarray:
        by_cell = [coding.score(token) if token in self.answers else MISSING for token in self.column.tokens]
        return np.array(by_cell, np.int8)[self.column.cell_of_row]


def read_binary(table: RawTable, roles: Roles, missing: Missing) -> ItemColumns:
    """Unless the items are named, they are the binary columns."""
    for_scores = f"for scores, use {option('model', 'linear')}"
    candidates = []
    for position in roles.items:
        column = distinct(table, position, _MOST_DISTINCT_CELLS)
        if column:
            candidates.append(_Candidate(table, position, column, missing))
        elif roles.items_are_named:
            raise NoBinaryItems(f"column '{table.names[position]}' is not binary; {for_scores}")

    usual = _usual_coding(candidates)
    if not roles.items_are_named:
        _refuse_mixed_codings(candidates)
        candidates = _likely_items(candidates, usual)
    if not any(candidate.fitting or candidate.nearly_fits(usual) for candidate in candidates):
        raise NoBinaryItems(f"no item is binary ({listing(COMMON_CODINGS)}); {for_scores}")

    codings = {item: _coding_of(item, usual, table) for item in candidates}
    scores = {item.position: item.scores(coding) for item, coding in codings.items()}
    answered = np.zeros(table.n_rows, bool)
    for answers in scores.values():
        answered |= answers != MISSING
    return ItemColumns(scores, answered, _in_words(codings, usual))


def _usual_coding(candidates: Collection[_Candidate]) -> Coding:
    """The one that most columns clearly have; in a tie, the one that most answers fit."""
    n_clear = Counter(filter(None, (candidate.clear_coding() for candidate in candidates)))
    most = max(n_clear.values(), default=0)
    tied = [coding for coding in dict.fromkeys([*COMMON_CODINGS, *n_clear]) if n_clear[coding] == most]
    if len(tied) == 1:
        return tied[0]
    return max(tied, key=lambda coding: sum(candidate.share_fitting(coding) for candidate in candidates))


def _refuse_mixed_codings(candidates: Collection[_Candidate]) -> None:
    """Codes may differ only if every column's labels say what they mean."""
    if all(candidate.labelled_coding for candidate in candidates if candidate.clear_coding()):
        return
    names_by_style: dict[Coding, list[str]] = {}
    for candidate in candidates:
        coding = candidate.clear_coding()
        if coding:
            names_by_style.setdefault(coding.style, []).append(candidate.name)
    if len(names_by_style) > 1:
        styles = "; ".join(f"{listing(names, most=3)}: {style}" for style, names in names_by_style.items())
        raise InputError(
            f"the binary columns differ in coding ({styles}). One may be a covariate: give {option('exclude')} "
            f"or {option('items')}."
        )


def _likely_items(candidates: Collection[_Candidate], usual: Coding) -> list[_Candidate]:
    """The columns that look binary, and those with a few answers that are named like them (q3 among q1 to q8)."""
    binary = {candidate for candidate in candidates if candidate.looks_binary(usual)}
    shape = main_shape(candidate.name for candidate in candidates if candidate in binary)

    def is_sibling(candidate: _Candidate) -> bool:
        return name_shape(candidate.name) == shape and 0 < len(candidate.answers) <= _MOST_CATEGORIES

    return [candidate for candidate in candidates if candidate in binary or is_sibling(candidate)]


def _coding_of(item: _Candidate, usual: Coding, table: RawTable) -> Coding:
    if item.fitting:
        return usual if usual in item.fitting else item.fitting[0]
    nearest = max(item.possible, key=lambda coding: (item.share_fitting(coding), coding == usual))
    row = item.column.first_row_with(item.strays(nearest))
    raise InputError(
        f"{table.place(item.position, row)}: '{item.column.spelling_in(row):.40}' is not a {nearest} answer. Correct "
        f"it, name it with {option('missing')}, or choose the items with {option('items')} or {option('exclude')}."
    )


def _in_words(codings: dict[_Candidate, Coding], usual: Coding) -> str:
    """Such as '0/1 (1 is scored 1); 0/2 (2 is scored 1) for q3, q6'."""
    phrases = []
    for coding in sorted(dict.fromkeys(codings.values()), key=lambda coding: coding != usual):
        items = [item for item in codings if codings[item] == coding]
        scored_one = coding.one[0]
        label, *other_labels = {item.labels.get(scored_one) for item in items}
        if label and not other_labels:
            scored_one = f"{scored_one}, labelled {label},"
        phrase = f"{coding} ({scored_one} is scored 1)"
        phrases.append(phrase if coding == usual else f"{phrase} for {listing(item.name for item in items)}")
    return "; ".join(phrases)
