"""Multiple-choice items that hold the option chosen, and the key that scores them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from simmi.data.cells import token
from simmi.data.items.candidates import MOST, Candidate
from simmi.data.items.categorical import candidates_of
from simmi.data.items.covariates import is_named_as_background
from simmi.data.missing import Missing
from simmi.data.names import as_list, is_named_as_identifier, name_shape, position_of, series_shapes
from simmi.data.responses import MOST_CATEGORIES
from simmi.data.roles import ItemColumns, Roles, ScoredItem
from simmi.data.sources import naming, read_small_table
from simmi.data.tables import RawTable, normal_name
from simmi.errors import InputError, listing, option

Key: TypeAlias = str | os.PathLike[str] | Sequence[str | float] | Mapping[str, str | float]

_FILE_NAME = re.compile(r".*(\.[A-Za-z]\w*|[/\\].*)")


def key_file(key: Key | None) -> Path | None:
    """The file that holds the key, if it is given as one."""
    if isinstance(key, os.PathLike):
        return Path(key)
    entries = [] if isinstance(key, Mapping) else as_list(key)
    if len(entries) == 1 and (_FILE_NAME.fullmatch(entries[0]) or os.path.isfile(entries[0])):
        return Path(entries[0])
    return None


def read_keyed(table: RawTable, roles: Roles, missing: Missing, key: Key) -> ItemColumns:
    """The key's option is scored 1, and any other 0. A blank stays a missing answer."""
    right_answers = _right_answers(_parse(key, table.known), candidates_of(table, roles, missing), roles)
    options = _options(right_answers)
    scored = {}
    for item, right in right_answers.items():
        strays = [answer for answer in item.answers if options and not set(re.sub(r"[ ,;]", "", answer)) <= options]
        if strays:
            known = listing(sorted(choice.upper() for choice in options))
            raise item.refusal(strays, f"is not an option ({known}). Correct it, or name it with {option('missing')}.")
        is_right = {answer: int(_is_option(item, answer, right)) for answer in item.answers}
        if item.answers and not any(is_right.values()):
            raise InputError(
                f"column '{item.name}': nobody chose the key, '{right}'. Correct {option('key')}, or leave the item "
                f"out with {option('exclude', item.name)}."
            )
        scored[item.position] = ScoredItem(item.scores(is_right), codes=("other", right))
    coding = f"1 for the key's option ({' '.join(right_answers.values())}), and 0 for any other"
    return ItemColumns.of_categories(scored, table.n_rows, coding)


def _is_option(item: Candidate, answer: str, wanted: str) -> bool:
    return token(wanted) in (answer, token(item.labels.get(answer, answer)))


def _parse(key: Key, columns: Sequence[str]) -> list[str] | dict[str, str]:
    """The right answers in the items' order, or by the items' names."""
    path = key_file(key)
    if path:
        with naming(path):
            return _key_of_rows(read_small_table(path), columns)
    if isinstance(key, Mapping):
        return {str(name): str(answer) for name, answer in key.items()}
    return _spelled_out(as_list(key))


def _spelled_out(entries: list[str]) -> list[str]:
    """`CBD` and `C,B,D` are C, B and D."""
    if len(entries) != 1:
        return entries
    parts = entries[0].replace(",", " ").split()
    return parts if len(parts) > 1 else list(entries[0].strip())


def _key_of_rows(rows: list[list[str]], columns: Sequence[str]) -> list[str] | dict[str, str]:
    """A file holds the answers alone, or the items' names above or beside them."""
    names = set(map(normal_name, columns))
    if len(rows) == 2 and sum(normal_name(cell) in names for cell in rows[0]) > 1:
        rows = [list(pair) for pair in zip(*rows)]
    if rows and all(len(row) == 2 for row in rows):
        has_header = normal_name(rows[0][0]) not in names
        return {row[0]: row[1] for row in rows[1 if has_header else 0 :]}
    if len(rows) == 1 or all(len(row) == 1 for row in rows):
        return _spelled_out([cell for row in rows for cell in row])
    raise InputError("a key is one row or column of answers, with or without the items' names above or beside them")


def _right_answers(key: list[str] | dict[str, str], candidates: list[Candidate], roles: Roles) -> dict[Candidate, str]:
    if isinstance(key, dict):
        known = candidates[0].table.known if candidates else []
        by_position = {position_of(name, known, option("key")): answer for name, answer in key.items()}
        unkeyed = [item.name for item in candidates if item.position not in by_position]
        if roles.items_are_named and unkeyed:
            raise InputError(f"{option('key')} has no answer for {listing(unkeyed)}; for a scored item, give 1")
        return {item: by_position[item.position] for item in candidates if item.position in by_position}

    items = candidates if roles.items_are_named else _columns_of_options(key, candidates)
    if len(items) != len(key):
        raise InputError(
            f"{option('key')} gives {len(key)} answers, for {len(items)} items "
            f"({listing(item.name for item in items)}). Correct it, or name the items with {option('items')}."
        )
    return dict(zip(items, key))


def _columns_of_options(key: list[str], candidates: list[Candidate]) -> list[Candidate]:
    """Those in which some of the key's options were chosen; if they are too many, those named as a series."""
    wanted = set(key)
    columns = []
    for column in candidates:
        is_named_otherwise = is_named_as_background(column.name) or is_named_as_identifier(column.name)
        commonest = [answer for answer, _ in column.answers.most_common(MOST_CATEGORIES)]
        has_option = any(_is_option(column, answer, right) for answer in commonest for right in wanted)
        if has_option and column.share(commonest) >= MOST and not is_named_otherwise:
            columns.append(column)
    if len(columns) == len(key):
        return columns
    series = series_shapes(column.name for column in columns)
    return [column for column in columns if name_shape(column.name) in series] or columns


def _options(right_answers: Mapping[Candidate, str]) -> set[str]:
    """The letters or digits that are options: the key's, and the answers that follow on from them. Empty for words."""
    options = set(map(token, right_answers.values()))
    if any(len(choice) != 1 for choice in options) or any(item.labels for item in right_answers):
        return set()
    given = {answer for item in right_answers for answer in item.answers if len(answer) == 1} - {"0"}  # often a blank
    for choice in sorted(given):
        if chr(ord(choice) - 1) in options or min(options) < choice < max(options):
            options.add(choice)
    for choice in sorted(given, reverse=True):
        if chr(ord(choice) + 1) in options:
            options.add(choice)
    return options
