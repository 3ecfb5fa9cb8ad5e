"""Column names as people type them: in lists, runs, ranges and patterns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias

from simmi.data.tables import MOST_COLUMNS, normal_name
from simmi.errors import InputError, listing, suggestion

Names: TypeAlias = str | Sequence[str]

_NUMBERED_RUN = re.compile(r"(?P<stem>\D+)(?P<first>\d+)-(?P=stem)(?P<last>\d+)")
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|(person|subject|student|respondent|case)(id)?|(school|class|book(let)?)id)"
    r"|.*[a-z]I[Dd]|ID(BOOK|CNTRY|SCHOOL|CLASS|STUD|GRADE|POP|STRAT)[A-Z]*|CNT[A-Z]*ID"  # as TIMSS and PISA have them
)
SMALLEST_SERIES = 3  # two names may be alike by chance


def as_list(given: object) -> list[str]:
    """Nothing, one value or several, as a list of texts."""
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(value) for value in given]
    return [str(given)]


def expand_names(typed: Names | None, known: Sequence[str] = ()) -> list[str]:
    """Spell out `a,b` and `item1-item9`, unless a known column has that very name."""
    existing = set(map(normal_name, known))
    names = []
    for entry in as_list(typed):
        if normal_name(entry) in existing:
            names.append(entry)
            continue
        for name in filter(None, map(str.strip, entry.split(","))):
            names += [name] if normal_name(name) in existing else _numbered_run(name)
    return names


def _numbered_run(name: str) -> list[str]:
    run = _NUMBERED_RUN.fullmatch(name)
    if not run:
        return [name]
    numbers = range(int(run["first"]), int(run["last"]) + 1)
    if not 1 < numbers.stop - numbers.start <= MOST_COLUMNS:
        return [name]
    digits = len(run["first"])
    return [f"{run['stem']}{number:0{digits}}" for number in numbers]


def _positions_named(name: str, known: Sequence[str]) -> list[int]:
    """Letter case and spacing matter only to tell two columns apart."""
    exact = [position for position, other in enumerate(known) if other == name]
    return exact or [position for position, other in enumerate(known) if normal_name(other) == normal_name(name)]


def position_of(name: str, known: Sequence[str], purpose: str, noun: str = "column") -> int:
    positions = _positions_named(name, known)
    if not positions:
        raise InputError(f"there is no {noun} '{name}' for {purpose}. {suggestion(name, filter(None, known))}")
    if len(positions) > 1:
        raise InputError(f"{len(positions)} columns are named '{name}'; rename them")
    return positions[0]


def select(
    typed: Names | None,
    known: Sequence[str],
    purpose: str,
    reserved: Collection[int] = (),
    noun: str = "column",
) -> list[int]:
    """The positions that names, ranges (`FIRST:LAST`) and patterns (`q*`, `q?`) stand for.

    Ranges and patterns pass over the `reserved` positions, columns with no name, and what is already chosen.
    """
    chosen: list[int] = []
    for name in expand_names(typed, known):
        if _positions_named(name, known) or not set(name) & set(":*?"):
            chosen.append(position_of(name, known, purpose, noun))
            continue
        is_pattern = "*" in name or "?" in name
        matches = _matching(name, known) if is_pattern else _range(name, known, purpose, noun)
        matches = [position for position in matches if known[position] and position not in reserved]
        if not matches:
            raise InputError(f"no {noun} matches '{name}' for {purpose}. Choose from: {listing(filter(None, known))}.")
        chosen += [position for position in matches if position not in chosen]
    return chosen


def _matching(pattern: str, known: Sequence[str]) -> list[int]:
    """In any letter case; but if 'E*' matches E1 and E2 as it is typed, a word such as education is not meant."""
    pattern = pattern.replace("[", "[[]")  # survey tools put brackets in names
    as_typed = [name for name in known if fnmatchcase(name, pattern)]
    is_of_numbered_items = bool(as_typed) and not any(name.isalpha() for name in as_typed)
    return [
        position
        for position, name in enumerate(known)
        if fnmatchcase(normal_name(name), normal_name(pattern)) and not (is_of_numbered_items and name.isalpha())
    ]


def _range(text: str, known: Sequence[str], purpose: str, noun: str) -> list[int]:
    first_name, _, last_name = text.partition(":")
    first = position_of(first_name, known, purpose, noun)
    last = position_of(last_name, known, purpose, noun)
    if last < first:
        raise InputError(f"'{known[last]}' comes before '{known[first]}'; for {purpose}, give {last_name}:{first_name}")
    return list(range(first, last + 1))


def name_shape(name: str) -> str:
    """What the names of a series share: `q#` for q1, q12 and q3b, and `#_score` for m_score and k_score."""
    without_numbers = re.sub(r"\d+[a-z]{0,2}$|\d+", "#", normal_name(name))
    return re.sub(r"(?<![a-z#])[a-z](?![a-z#])", "#", without_numbers)


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name))


def series_shapes(names: Iterable[str]) -> set[str]:
    """The shapes that enough of these names share."""
    return {shape for shape, count in Counter(map(name_shape, names)).items() if count >= SMALLEST_SERIES}


def main_shape(names: Iterable[str]) -> str | None:
    """The shape of the longest series among these names, if there is one. In a tie, q# beats q#_seen."""
    counts = Counter(map(name_shape, names))
    series = [shape for shape, count in counts.items() if count >= SMALLEST_SERIES]
    return max(series, key=lambda shape: (counts[shape], -len(shape)), default=None)
