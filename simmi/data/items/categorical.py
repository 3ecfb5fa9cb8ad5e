"""Binary and ordered items, which one test may mix."""

from collections import Counter
from collections.abc import Mapping, Sequence

from simmi.data.cells import distinct
from simmi.data.items.binary import binary_in_words, coding_of, scored_as_binary, usual_coding
from simmi.data.items.candidates import MOST, MOST_DISTINCT_CELLS, Candidate
from simmi.data.items.choice import NoCategoricalItems, likely_items
from simmi.data.items.codings import COMMON_CODINGS
from simmi.data.items.ordered import listed_scale, numbered_scale, ordered_in_words, scored_on
from simmi.data.items.strays import refuse_misplaced_ends, refuse_strays
from simmi.data.missing import Missing
from simmi.data.names import SMALLEST_SERIES
from simmi.data.responses import MOST_CATEGORIES
from simmi.data.roles import ItemColumns, Roles, ScoredItem
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option


def read_categorical(
    table: RawTable, roles: Roles, missing: Missing, categories: Mapping[str, str], ordered: bool | None
) -> ItemColumns:
    """`ordered` is whether the user's model is for ordered answers, and None if they name no model."""
    binary_only = ordered is False
    candidates = candidates_of(table, roles, missing)
    items = candidates if roles.items_are_named else likely_items(candidates, categories, binary_only)

    listed = [item for item in items if categories and item.is_listed(categories)]
    if categories and not listed:
        raise InputError(f"no item has the answers in {option('categories')}: {listing(categories.values())}")
    others = [item for item in items if item not in listed]
    numbered = [] if binary_only else _numbered(others, has_listed=bool(listed))
    binary = [item for item in others if item not in numbered]
    usual = usual_coding(binary)
    if not listed and not numbered:
        fitting = [item for item in binary if item.fitting or item.nearly_fits(usual)]
        if len(fitting) < SMALLEST_SERIES:
            _refuse_other_answers([column for column in candidates if column not in fitting], binary_only)
        if not fitting:
            kinds = "binary" if binary_only else f"ordered (3 to {MOST_CATEGORIES} codes) or binary"
            raise NoCategoricalItems(f"no item is {kinds} ({listing(COMMON_CODINGS)}); {_for_scores()}")

    scales = {item: listed_scale(item, categories) for item in listed}
    for item in binary:
        if listed and not item.fitting:
            listed_scale(item, categories)  # the user's list is the likelier to lack something
    codings = {item: coding_of(item, usual) for item in binary}
    refuse_strays(numbered, has_binary_items=bool(binary), order_is_expected=bool(ordered))
    refuse_misplaced_ends(numbered, items)
    shared_codes = _rating_scale(numbered) if not binary else []
    scales |= {item: numbered_scale(item, shared_codes if _lies_on(item, shared_codes) else []) for item in numbered}

    scored: dict[int, ScoredItem] = {}
    for item in items:
        scored[item.position] = (
            scored_on(item, scales[item]) if item in scales else scored_as_binary(item, codings[item])
        )
    phrases = binary_in_words(codings, None if len(scales) > len(codings) else usual)
    phrases += ordered_in_words(scales, name_all_items=bool(codings))
    return ItemColumns.of_categories(scored, table.n_rows, "; ".join(phrases))


def candidates_of(table: RawTable, roles: Roles, missing: Missing) -> list[Candidate]:
    candidates = []
    for position in roles.items:
        column = distinct(table, position, MOST_DISTINCT_CELLS)
        if column:
            candidates.append(Candidate(table, position, column, missing))
        elif roles.items_are_named:
            raise NoCategoricalItems(f"column '{table.names[position]}' has too many values; {_for_scores()}")
    return candidates


def _for_scores() -> str:
    return f"for scores, use {option('model', 'linear')}"


def _numbered(items: Sequence[Candidate], has_listed: bool) -> list[Candidate]:
    """The items whose numbers give their order. Among ratings, that includes one on which few codes were used."""
    ordered = [item for item in items if item.looks_ordered and not item.fitting]
    if not ordered:
        return []
    for item in items:
        if len(item.scale) > MOST_CATEGORIES:
            raise NoCategoricalItems(
                f"column '{item.name}' has {len(item.counts)} values, past the limit of {MOST_CATEGORIES} categories; "
                f"{_for_scores()}"
            )
    are_ratings = len(ordered) > len(items) / 2 and min(item.span.low for item in ordered) != 0

    def belongs(item: Candidate) -> bool:
        if item.labelled_coding and item.fitting:
            return False
        has_numbers = item.share(list(item.numbers)) >= MOST
        if item.fitting:
            return are_ratings and has_numbers and any(min(item.counts) in other.counts for other in ordered)
        return has_numbers and len(ordered) > len(items) / 2 and not has_listed

    return [item for item in items if item in ordered or belongs(item)]


def _rating_scale(numbered: Sequence[Candidate]) -> list[float]:
    """The codes that most items have, if any."""
    n_items_using = Counter(code for item in numbered for code in item.counts)
    return sorted(code for code, n_items in n_items_using.items() if n_items > len(numbered) / 2)


def _lies_on(item: Candidate, codes: list[float]) -> bool:
    return set(item.counts) <= set(codes)


def _refuse_other_answers(columns: Sequence[Candidate], binary_only: bool) -> None:
    """Say what to give, if the file has a test that cannot be read as it stands."""
    ordered = [column.name for column in columns if column.looks_ordered]
    if binary_only and len(ordered) >= SMALLEST_SERIES:
        raise InputError(
            f"columns {listing(ordered, most=3)} are not binary; use {option('model', 'graded')}, or {_for_scores()}"
        )
    worded = [
        column
        for column in columns
        if 1 < len(column.answers) <= MOST_CATEGORIES and column.share(list(column.numbers)) < MOST
    ]
    n_columns_using = Counter(answer for column in worded for answer in column.answers)
    shared = [answer for answer, n_columns in n_columns_using.items() if n_columns >= SMALLEST_SERIES]
    if len(shared) > 1:
        worded = [column for column in worded if column.share(shared) >= MOST] or worded
        words = [worded[0].spelling(answer) for answer in sorted(shared)]
        raise InputError(
            f"columns {listing((column.name for column in worded), most=3)} hold words ({listing(words)}). Give their "
            f"order, the lowest first, with {option('categories')}; or the right answers with {option('key')}."
        )
