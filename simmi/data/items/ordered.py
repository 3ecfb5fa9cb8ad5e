"""The answers to ordered items. An item's categories are the codes that someone gave to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simmi.data.cells import number_of, token
from simmi.data.items.candidates import Candidate, as_written
from simmi.data.items.codings import direction
from simmi.data.missing import means_no_response
from simmi.data.roles import ScoredItem
from simmi.errors import InputError, listing, option


class Scale(NamedTuple):
    """The answers that were open to those who took an item, lowest first."""

    codes: tuple[object, ...]
    place_of: dict[str, int]  # by the token of each answer that was given

    @property
    def used(self) -> list[int]:
        return sorted(set(self.place_of.values()))


def listed_scale(item: Candidate, categories: Mapping[str, str]) -> Scale:
    """The order that the user gives."""
    place_of = item.listed(categories)
    strays = [answer for answer in item.answers if answer not in place_of]
    if strays:
        raise item.refusal(
            strays, f"is not one of {option('categories')}. Correct it, add it, or name it with {option('missing')}."
        )
    return Scale(tuple(map(as_written, categories.values())), place_of)


def numbered_scales(items: Sequence[Candidate], are_all_the_items: bool) -> dict[Candidate, Scale]:
    """In the order of the numbers, unless every item's labels run from yes to no."""
    n_items_using = Counter(code for item in items for code in item.counts)
    usual_codes = {code for code, n_items in n_items_using.items() if n_items > len(items) / 2}
    run_downwards = [_labels_run_downwards(item) for item in items]
    scales = {}
    for item in items:
        codes = set(item.counts)
        if are_all_the_items and codes <= usual_codes:
            codes = usual_codes.copy()
        if item.counts and item.step == 1 and len(item.scale) == len(item.counts):
            codes.update(map(float, range(int(item.span.low), int(item.span.high))))
        if len(codes) < 2:  # a constant item
            codes = {*codes, *n_items_using}
        ordered = sorted(codes, reverse=all(run_downwards))
        place_of = {answer: ordered.index(value) for answer, value in item.numbers.items()}
        scales[item] = Scale(tuple(as_written(str(code)) for code in ordered), place_of)
    return scales


def _labels_run_downwards(item: Candidate) -> bool:
    """As from 1 = Strongly agree to 5 = Strongly disagree. Three labels such as Yes, No, Maybe have no order."""
    codes = [
        code for code, label in item.labels.items() if number_of(code) is not None and not means_no_response(label)
    ]
    labels = [item.labels[code] for code in sorted(codes, key=float)]
    directions = list(map(direction, labels))
    if len(labels) == len(item.counts) == 3 and directions[0] * directions[1] < 0 and not directions[2]:
        raise InputError(
            f"column '{item.name}': the labels {listing(labels)} may not be in order. Give their order with "
            f"{option('categories')}, or name one with {option('missing')}."
        )
    return bool(labels) and directions[0] > directions[-1]


def scored_on(item: Candidate, scale: Scale) -> ScoredItem:
    kept = scale.used
    if len(kept) < 2:  # a constant item is untestable, and has the two categories of any other such
        upper = max([1, *kept])
        kept = [upper - 1, upper]
    category_of = {answer: kept.index(place) for answer, place in scale.place_of.items()}
    return ScoredItem(item.scores(category_of), tuple(scale.codes[place] for place in kept))


def ordered_in_words(scales: Mapping[Candidate, Scale], name_all_items: bool) -> list[str]:
    """A phrase for each scale, such as 'ordered, 1 < 2 < 3'; and one for each code that some items lack."""
    names_by_scale: dict[str, list[str]] = {}
    names_by_unused: dict[object, list[str]] = {}
    for item, scale in scales.items():
        names_by_scale.setdefault(_in_order(item, scale), []).append(item.name)
        for place, code in enumerate(scale.codes):
            if place not in scale.used:
                names_by_unused.setdefault(code, []).append(item.name)
    if len(names_by_scale) == 1 and not name_all_items:
        phrases = [f"ordered, {order}" for order in names_by_scale]
    else:
        phrases = [f"ordered, {order}, for {listing(names)}" for order, names in names_by_scale.items()]
    for code, names in names_by_unused.items():
        phrases.append(f"nobody answered {code} to {listing(names)}, so it is no category there")
    return phrases


def _in_order(item: Candidate, scale: Scale) -> str:
    words = list(map(str, scale.codes))
    for end in (0, -1):
        label = item.labels.get(token(words[end]))
        if label:
            words[end] += f" ({label})"
    return " < ".join(words)
