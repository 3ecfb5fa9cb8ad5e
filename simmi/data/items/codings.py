"""The ways in which people write down a binary answer."""

import re
from collections import Counter
from dataclasses import dataclass

from simmi.data.cells import number_of
from simmi.data.missing import means_no_response

# Words that give a value label its direction, in English and the commonest languages of western Europe.
_AFFIRMATIVE = re.compile(
    r"y|yes|true|correct|right|agree|present|pass(ed)?|checked|endorsed|positive|success"
    r"|ja|oui|s[iíì]|sim|richtig|wahr|vrai|correcto|verdadero"
)
_NEGATIVE = re.compile(
    r"n|no|not|never|false|incorrect|wrong|disagree|absent|fail(ed|ure)?|unchecked|negative"
    r"|nein|nicht|nee|nej|nei|non|n[aã]o|falsch|faux|incorrecto|falso"
)
_NINES = re.compile(r"9+")  # the usual codes for a missing answer, so never taken for marks


@dataclass(frozen=True)
class Coding:
    """The tokens that are scored 0 and 1. The first of each is its name."""

    zero: tuple[str, ...]
    one: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.zero[0]}/{self.one[0]}"

    def score(self, token: str) -> int | None:
        if token in self.one:
            return 1
        return 0 if token in self.zero else None

    @property
    def style(self) -> "Coding":
        """The items of one test may be worth different marks, and otherwise share their coding."""
        return ZERO_ONE if self.zero == ZERO_ONE.zero else self


ZERO_ONE = Coding(("0",), ("1",))
COMMON_CODINGS = (
    ZERO_ONE,
    Coding(("1",), ("2",)),
    Coding(("false", "f"), ("true", "t")),
    Coding(("no", "n"), ("yes", "y")),
)


def possible_codings(answers: Counter[str]) -> tuple[Coding, ...]:
    """For a column with these counts of tokens, and no labels to go by."""
    marks = _by_marks(answers)
    return (*COMMON_CODINGS, marks) if marks else COMMON_CODINGS


def coding_of_labels(answers: Counter[str], labels: dict[str, str]) -> Coding | None:
    """If one of two labels says yes or no, the labels decide which code is scored 1."""
    labels = {code: label for code, label in labels.items() if not means_no_response(label)}
    if len(labels) > 2:
        labels = {code: labels[code] for code, _ in answers.most_common(2) if code in labels}
    elif len(labels) == 1:
        labels = {code: "" for code, _ in answers.most_common(2)} | labels
    if len(labels) != 2:
        return None
    low, high = sorted(labels, key=lambda code: direction(labels[code]))
    if direction(labels[low]) == direction(labels[high]):
        return None
    return next(
        (coding for coding in COMMON_CODINGS if coding.score(low) == 0 and coding.score(high) == 1),
        Coding((low,), (high,)),
    )


def direction(label: str) -> int:
    """1 for a label such as 'Yes, often' or '1. Correct', -1 for 'No' or 'Did not pass', and else 0."""
    for word in re.findall(r"[^\W\d_]+", label.casefold()):
        if _AFFIRMATIVE.fullmatch(word):
            return 1
        if _NEGATIVE.fullmatch(word):
            return -1
    return 0


def _by_marks(answers: Counter[str]) -> Coding | None:
    """All or nothing, for an item that is worth more or less than one mark."""
    if "0" not in answers or "1" in answers or len(answers) < 2:
        return None
    full_marks = next(token for token, _ in answers.most_common() if token != "0")
    worth = number_of(full_marks)
    if worth is None or worth <= 0 or _NINES.fullmatch(full_marks):
        return None
    spellings = [token for token in answers if number_of(token) == worth]  # such as 0.5 and 0.50
    return Coding(ZERO_ONE.zero, tuple(sorted(spellings)))
