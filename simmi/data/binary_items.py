"""Which columns are binary items, how they are coded, and their answers."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from simmi.data.cells import BLANKS, Column, distinct
from simmi.data.responses import MISSING
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing

CODINGS: dict[str, dict[str, int]] = {
    "0/1": {"0": 0, "1": 1},
    "1/2": {"1": 0, "2": 1},
    "false/true": {"false": 0, "true": 1, "f": 0, "t": 1},
    "no/yes": {"no": 0, "yes": 1, "n": 0, "y": 1},
}
_MOST_DISTINCT = 500


class NoBinaryItems(InputError):
    """The file may hold continuous indicators."""


class _Candidate:
    def __init__(self, column: Column, missing: Collection[str]) -> None:
        self.column = column
        self.given: Counter[str] = Counter()
        for key, count in zip(column.tokens, column.counts.tolist()):
            if count and key not in BLANKS and key not in missing:
                self.given[key] += count
        self.fits = [coding for coding in CODINGS if not self.strays(coding)]

    def strays(self, coding: str) -> list[str]:
        return [key for key in self.given if key not in CODINGS[coding]]

    def coverage(self, coding: str) -> float:
        return 1 - sum(self.given[key] for key in self.strays(coding)) / max(self.given.total(), 1)

    def both_answers(self, coding: str) -> bool:
        return len({CODINGS[coding].get(key) for key in self.given} - {None}) == 2

    def nearly(self, coding: str) -> bool:
        """Whether it looks like an item of this coding with a missing code or typos."""
        strays, coverage = len(self.strays(coding)), self.coverage(coding)
        return coverage >= 0.9 or (self.both_answers(coding) and (strays == 1 or (strays <= 3 and coverage >= 0.6)))

    def answers(self, usual: str, rows: np.ndarray) -> tuple[str, np.ndarray]:
        if not self.fits:
            coding = max([usual, *CODINGS], key=self.coverage)
            row, cell = self.column.first_row(self.strays(coding), rows)
            raise InputError(
                f"column '{self.column.name}', row {row}: '{cell}' is not a {coding} answer. Correct it, name it "
                "with --missing, or choose the items with --items."
            )
        coding = usual if usual in self.fits else self.fits[0]
        scores = [CODINGS[coding][key] if key in self.given else MISSING for key in self.column.tokens]
        return coding, np.array(scores, np.int8)[self.column.codes]


def read_binary(
    table: RawTable, positions: list[int], named: bool, missing: Collection[str]
) -> tuple[dict[int, np.ndarray], str, bool]:
    """The items' answers by position, their coding in words, and whether they use NA for a missing answer.

    Unless the positions were `named`, the items are those that are binary.
    """
    candidates = {}
    for position in positions:
        if column := distinct(table, position, _MOST_DISTINCT):
            candidates[position] = _Candidate(column, missing)
        elif named:
            raise NoBinaryItems(f"column '{table.names[position]}' is not binary; for scores, use --model linear")
    clear: dict[str, list[str]] = {}
    for one in candidates.values():
        if len(one.fits) == 1 and one.both_answers(one.fits[0]):
            clear.setdefault(one.fits[0], []).append(one.column.name)
    if len(clear) > 1 and not named:
        kinds = "; ".join(f"{listing(names, 3)}: {coding}" for coding, names in clear.items())
        raise InputError(f"the binary columns differ in coding ({kinds}). One may be a covariate: give --items.")
    usual = max(CODINGS, key=lambda c: (len(clear.get(c, [])), sum(one.coverage(c) for one in candidates.values())))
    if not named:
        candidates = {
            position: one
            for position, one in candidates.items()
            if one.given and (one.nearly(usual) or any(one.both_answers(c) and one.coverage(c) >= 0.9 for c in CODINGS))
        }
    if not any(one.fits or one.nearly(usual) for one in candidates.values()):
        raise NoBinaryItems(f"no item is binary ({', '.join(CODINGS)}); for scores, use --model linear")
    read = {position: one.answers(usual, table.rows) for position, one in candidates.items()}
    by_coding: dict[str, list[str]] = {usual: []}
    for position, (coding, _) in read.items():
        by_coding.setdefault(coding, []).append(table.names[position])
    words = [
        f"{coding} ({coding.split('/')[1]} is scored 1)" + (f" for {listing(names)}" if coding != usual else "")
        for coding, names in by_coding.items()
    ]
    uses_na = any("na" in one.column.tokens for one in candidates.values())
    return {position: answers for position, (_, answers) in read.items()}, "; ".join(words), uses_na
