"""Binary and ordered items, which one test may mix."""

from collections import Counter
from collections.abc import Mapping, Sequence

from simmi.data.cells import distinct, number_of, spelling
from simmi.data.items.binary import binary_in_words, coding_of, scored_as_binary, usual_coding
from simmi.data.items.candidates import MOST, MOST_DISTINCT_CELLS, Candidate, parse_categories
from simmi.data.items.choice import NoCategoricalItems, likely_items, too_many_categories
from simmi.data.items.codings import COMMON_CODINGS
from simmi.data.items.false_ends import refuse_false_ends
from simmi.data.items.ordered import listed_scale, numbered_scales, ordered_in_words, scored_on
from simmi.data.items.strays import refuse_strays
from simmi.data.missing import Missing, means_no_response
from simmi.data.names import SMALLEST_SERIES
from simmi.data.responses import MOST_CATEGORIES
from simmi.data.roles import ItemColumns, Roles
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option


def read_categorical(
    table: RawTable, roles: Roles, missing: Missing, categories: Mapping[str, str], ordered: bool | None
) -> ItemColumns:
    """`ordered` is whether the user's model is for ordered answers, and None if they name no model."""
    if not categories and ordered is not False:
        categories = _order_in_frame(table, roles)
    candidates = candidates_of(table, roles, missing)
    items = candidates if roles.items_are_named else likely_items(candidates, categories, ordered)

    # An item's order is that of the user's list, of its numbers, or of a binary coding.
    listed = [item for item in items if categories and item.is_listed(categories)]
    if categories and not listed:
        raise InputError(f"no item has the answers in {option('categories')}: {listing(categories.values())}")
    others = [item for item in items if item not in listed]
    numbered = [] if ordered is False else _numbered(others, has_listed=bool(listed))
    binary = [item for item in others if item not in numbered]
    usual = usual_coding(binary)
    if not listed:
        fitting = [item for item in binary if item.fitting or item.nearly_fits(usual)]
        _require_a_test(candidates, fitting, numbered, binary_only=ordered is False)

    misfits = [item for item in binary if listed and not item.fitting]  # refused for what the list lacks
    scales = {item: listed_scale(item, categories) for item in listed + misfits}
    codings = {item: coding_of(item, usual) for item in binary}
    refuse_strays(numbered, has_binary_items=bool(binary), order_is_expected=bool(ordered))
    refuse_false_ends(numbered, binary)
    scales |= numbered_scales(numbered, are_all_the_items=not binary)

    scored = {item: scored_on(item, scale) for item, scale in scales.items()}
    scored |= {item: scored_as_binary(item, coding) for item, coding in codings.items()}
    phrases = binary_in_words(codings, None if len(scales) > len(codings) else usual)
    phrases += ordered_in_words(scales, name_all_items=bool(codings))
    return ItemColumns.of_categories({item.position: scored[item] for item in items}, table.n_rows, "; ".join(phrases))


def candidates_of(table: RawTable, roles: Roles, missing: Missing) -> list[Candidate]:
    candidates = []
    for position in roles.items:
        column = distinct(table, position, MOST_DISTINCT_CELLS)
        if column:
            candidates.append(Candidate(table, position, column, missing))
        elif roles.items_are_named:
            raise NoCategoricalItems(f"column '{table.names[position]}' has too many values; {_for_scores()}")
    return candidates


def _order_in_frame(table: RawTable, roles: Roles) -> dict[str, str]:
    """The categories that most columns share as an ordered categorical of pandas, or an ordered factor of R."""
    dtypes = [table.columns[position].dtype for position in roles.items]
    orders = Counter(tuple(map(spelling, dtype.categories)) for dtype in dtypes if getattr(dtype, "ordered", False))
    for order, n_columns in orders.items():
        are_answers = not any(means_no_response(word) or number_of(word) is not None for word in order)
        if n_columns > len(dtypes) / 2 and 2 < len(order) <= MOST_CATEGORIES and are_answers:
            return parse_categories(order)
    return {}


def _for_scores() -> str:
    return f"for scores, use {option('model', 'linear')}"


def _numbered(items: Sequence[Candidate], has_listed: bool) -> list[Candidate]:
    """The items whose numbers give their order. Among ratings, that includes one on which few codes were used."""
    ordered = [item for item in items if not item.fitting and item.looks_ordered]
    if not ordered:
        return []
    for item in items:
        if item.holds_scores:
            raise too_many_categories(item)
    are_ratings = len(ordered) > len(items) / 2 and min(item.span.low for item in ordered) != 0

    def belongs(item: Candidate) -> bool:
        if item.labelled_coding and item.fitting:
            return False
        has_numbers = item.share(list(item.numbers)) >= MOST
        if item.fitting:
            return are_ratings and has_numbers and any(min(item.counts) in other.counts for other in ordered)
        return has_numbers and len(ordered) > len(items) / 2 and not has_listed

    return [item for item in items if item in ordered or belongs(item)]


def _require_a_test(
    candidates: Sequence[Candidate], binary: list[Candidate], numbered: list[Candidate], binary_only: bool
) -> None:
    """With too few items, say what else the file seems to hold."""
    if len(binary) + len(numbered) >= SMALLEST_SERIES:
        return
    _refuse_other_answers([column for column in candidates if column not in binary + numbered], binary_only)
    if numbered:
        names = listing(item.name for item in binary + numbered)
        raise NoCategoricalItems(
            f"at least three items are needed, and there is only {names}. If each row is one answer, give "
            f"{option('long')}; {_for_scores()}."
        )
    if not binary:
        kinds = "binary" if binary_only else f"ordered (3 to {MOST_CATEGORIES} codes) or binary"
        raise NoCategoricalItems(f"no item is {kinds} ({listing(COMMON_CODINGS)}); {_for_scores()}")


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
