"""A column that may be a categorical item, and what its own cells say about that."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simmi.data.cells import BLANKS, Column, number_of, token, value_labels
from simmi.data.items.codings import Coding, coding_of_labels, possible_codings
from simmi.data.missing import Missing
from simmi.data.names import Names, as_list
from simmi.data.responses import MISSING, MOST_CATEGORIES
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option

MOST_DISTINCT_CELLS = 500  # far more than the spellings and typos of a dozen answers
FEW_CODES = 3  # for a missing answer, such as omitted, not reached and invalid

# A column that nearly fits is refused, since leaving it out could lose an item to a typo or a missing code.
_NEARLY_ALL = 0.9  # the share of answers that fit a coding, whatever the rest are
MOST = 0.6  # the share that is enough if the rest are a few codes
_WIDEST_GAP = 2  # between neighbouring codes of one scale: one code that nobody used


class Span(NamedTuple):
    """The ends of a scale."""

    low: float
    high: float


def parse_categories(given: Names | None) -> dict[str, str]:
    """The user's list of answers, lowest first: the spelling of each, by its token."""
    typed = as_list(given)
    if len(typed) == 1:
        typed = typed[0].split(",")
    categories = {token(answer): answer.strip() for answer in typed}
    if typed and (len(categories) < len(typed) or not 2 <= len(typed) <= MOST_CATEGORIES):
        raise InputError(f"{option('categories')} takes 2 to {MOST_CATEGORIES} different answers, the lowest first")
    return categories


def as_written(text: str) -> object:
    """A code for the results: a number if it is one."""
    number = number_of(text)
    if number is None:
        return text
    return int(number) if number.is_integer() else number


class Candidate:
    def __init__(self, table: RawTable, position: int, column: Column, missing: Missing) -> None:
        self.table = table
        self.position = position
        self.name = table.names[position]
        self.column = column
        codes = missing.of_column(position)
        self.answers: Counter[str] = Counter()
        for text, count in zip(column.tokens, column.counts.tolist()):
            if count and text not in BLANKS and text not in codes:
                self.answers[text] += count
        self.labels = {code: label for code, label in value_labels(table, position).items() if code not in codes}
        self.labelled_coding = coding_of_labels(self.answers, self.labels)
        self.possible = (self.labelled_coding,) if self.labelled_coding else possible_codings(self.answers)
        self.fitting = [coding for coding in self.possible if not self.strays(coding)]

    def scores(self, category_of: Mapping[str, int | None]) -> np.ndarray:
        """Each row's category, given that of every answer."""
        by_cell = [category_of[text] if text in self.answers else MISSING for text in self.column.tokens]
        return np.array(by_cell, np.int8)[self.column.cell_of_row]

    def refusal(self, strays: list[str], complaint: str) -> InputError:
        """About the first cell that holds one of these answers."""
        row = self.column.first_row_with(strays)
        return InputError(f"{self.table.place(self.position, row)}: '{self.column.spelling_in(row):.40}' {complaint}")

    def spelling(self, answer: str) -> str:
        tokens = self.column.tokens
        return self.column.spellings[tokens.index(answer)] if answer in tokens else answer

    def share(self, answers: list[str]) -> float:
        return sum(self.answers[answer] for answer in answers) / max(self.answers.total(), 1)

    # As a binary item

    def strays(self, coding: Coding) -> list[str]:
        return [answer for answer in self.answers if coding.score(answer) is None]

    def share_fitting(self, coding: Coding) -> float:
        return 1 - self.share(self.strays(coding))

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
        few_strays = n_strays == 1 or (n_strays <= FEW_CODES and share >= MOST)
        return share >= _NEARLY_ALL or (few_strays and self.has_both_answers(coding))

    def looks_binary(self, usual: Coding) -> bool:
        if not self.answers:
            return False
        return self.nearly_fits(usual) or any(
            self.has_both_answers(coding) and self.share_fitting(coding) >= _NEARLY_ALL for coding in self.possible
        )

    # As an ordered item

    @cached_property
    def numbers(self) -> dict[str, float]:
        """The value of each answer that is a number."""
        values = {answer: number_of(answer) for answer in self.answers}
        return {answer: value for answer, value in values.items() if value is not None}

    @cached_property
    def counts(self) -> dict[float, int]:
        """How many people gave each number, from the lowest."""
        counts = dict.fromkeys(sorted(self.numbers.values()), 0)
        for answer, value in self.numbers.items():
            counts[value] += self.answers[answer]
        return counts

    def answers_worth(self, code: float) -> list[str]:
        return [answer for answer, value in self.numbers.items() if value == code]

    def doubt(self, code: float, evidence: str) -> InputError:
        """That a number is one of its categories."""
        others = listing(token(other) for other in self.counts if other != code)
        return self.refusal(
            self.answers_worth(code),
            f"{evidence} (this item's others: {others or 'none'}). Correct it, give {option('missing', token(code))}, "
            f"or list every true answer with {option('categories')}.",
        )

    @cached_property
    def step(self) -> float:
        """Between neighbouring codes: 1, unless three or more are evenly spaced, as 0, 0.5, 1 or 0, 25, 50 are."""
        codes = np.array(list(self.counts))
        gaps = np.diff(codes)
        rounding = 0.05  # thirds are written 0.33 and 0.67
        if len(gaps) > 1 and np.allclose(gaps, gaps[0], rtol=rounding):
            return float(gaps.max())
        return 1.0

    @cached_property
    def scale(self) -> list[float]:
        """The run of codes that holds most answers: 1 to 5 of 1, 2, 3, 4, 5 and 99."""
        codes = np.array([code for code in self.counts if self.step != 1 or code.is_integer()])
        runs = np.split(codes, np.flatnonzero(np.diff(codes) > _WIDEST_GAP * self.step) + 1)
        return max(runs, key=lambda run: (len(run) > 1, sum(self.counts[code] for code in run))).tolist()

    @property
    def span(self) -> Span:
        return Span(self.scale[0], self.scale[-1])

    @cached_property
    def looks_ordered(self) -> bool:
        """Whether it has three to a dozen codes in a run, and little else but what may be missing codes."""
        if not 2 < len(self.scale) <= MOST_CATEGORIES:
            return False
        on_scale = [answer for answer, value in self.numbers.items() if value in self.scale]
        return self.share(on_scale) >= _NEARLY_ALL or len(self.answers) - len(on_scale) <= FEW_CODES

    @property
    def holds_scores(self) -> bool:
        """Whether it is a column of numbers with too many for an ordered item, even allowing for missing codes."""
        has_too_many = len(self.scale) > MOST_CATEGORIES or len(self.counts) > MOST_CATEGORIES + FEW_CODES
        return has_too_many and self.share(list(self.numbers)) >= MOST

    def listed(self, categories: Mapping[str, str]) -> dict[str, int]:
        """The place in the user's list of each answer that is there, by its code or by its label."""
        places = {category: place for place, category in enumerate(categories)}
        named = {answer: answer if answer in places else token(self.labels.get(answer, "")) for answer in self.answers}
        return {answer: places[name] for answer, name in named.items() if name in places}

    def is_listed(self, categories: Mapping[str, str]) -> bool:
        """Whether the user's list is meant for this column, even if some answers are not in it."""
        listed = list(self.listed(categories))
        return self.share(listed) >= MOST or (len(listed) > 1 and len(self.answers) - len(listed) <= FEW_CODES)
