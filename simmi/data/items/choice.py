"""Which columns are the categorical items, when the user names none."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from simmi.data.items.binary import usual_coding
from simmi.data.items.candidates import FEW_CODES, Candidate, Span
from simmi.data.items.codings import ZERO_ONE, Coding
from simmi.data.items.covariates import is_named_as_background
from simmi.data.names import SMALLEST_SERIES, is_named_as_identifier, main_shape, name_shape, series_shapes
from simmi.data.responses import MOST_CATEGORIES
from simmi.errors import InputError, listing, option

_PEOPLE_FOR_TOTALS = 3000  # ten for each of the most items
_ROUNDING = 0.01  # the share of a total's variance that its parts may leave unexplained


class NoCategoricalItems(InputError):
    """The file may hold continuous indicators."""


def likely_items(
    candidates: Sequence[Candidate], categories: Mapping[str, str], expects_order: bool | None
) -> list[Candidate]:
    """The commoner kind of column, binary or ordered, makes the test. Columns of the other kind may join it.

    `expects_order` is whether the user's model is for ordered answers, and None if they name no model.
    """

    def is_ordered(column: Candidate) -> bool:
        if expects_order is False or column.fitting:
            return bool(categories) and column.is_listed(categories)
        return column.is_listed(categories) if categories else column.looks_ordered

    plain = [column for column in candidates if not _is_named_as_no_item(column)]
    ordered = [column for column in plain if is_ordered(column)]
    usual = usual_coding([column for column in plain if column not in ordered])
    binary = [column for column in plain if column not in ordered and column.looks_binary(usual)]
    series = series_shapes(column.name for column in binary + ordered)

    partial_credit = [] if categories else _partial_credit(binary, ordered, series, usual)
    model_points_to_ratings = expects_order and len(ordered) >= SMALLEST_SERIES and not partial_credit

    if categories:
        chosen = ordered + _binary_beside(ordered, binary, series)
    elif len(ordered) > len(binary) or model_points_to_ratings:
        chosen = _on_the_scale(ordered, series, candidates)
        chosen += _binary_beside(chosen, binary, series)
    else:
        chosen = binary + partial_credit
    chosen += _doubtful_by_name(chosen, [column for column in candidates if column not in plain], usual)
    chosen += _siblings(chosen, candidates)
    _refuse_mixed_codings([column for column in chosen if column not in ordered and not column.looks_ordered])
    return [column for column in candidates if column in chosen]


def _is_named_as_no_item(column: Candidate) -> bool:
    return is_named_as_background(column.name) or is_named_as_identifier(column.name)


def _usual_span(ordered: Collection[Candidate]) -> Span | None:
    spans = Counter(column.span for column in ordered if column.looks_ordered)
    return max(spans, key=lambda span: (spans[span], span.high - span.low), default=None)


def _on_the_scale(ordered: list[Candidate], series: set[str], candidates: Sequence[Candidate]) -> list[Candidate]:
    """Beside a series of names, an ordered column with an odd one must have much the same codes."""
    in_series = [column for column in ordered if name_shape(column.name) in series]
    others = [column for column in ordered if column not in in_series]
    usual = _usual_span(in_series)
    if usual is None:
        scores = [column for column in candidates if column.holds_scores and not _is_named_as_no_item(column)]
        if len(scores) >= len(ordered) / 2:
            raise too_many_categories(scores[0])
        return _without_totals(others, [])

    def is_alike(span: Span) -> bool:
        is_within = usual.low <= span.low and span.high <= usual.high
        return is_within and span.high - span.low > (usual.high - usual.low) / 2

    return in_series + _without_totals([column for column in others if is_alike(column.span)], in_series)


def _binary_beside(ordered: list[Candidate], binary: list[Candidate], series: set[str]) -> list[Candidate]:
    """Right-or-wrong items go with partial credit. Beside ratings, a binary column must be named like them."""
    shapes = series.intersection(name_shape(column.name) for column in ordered)
    usual = _usual_span(ordered)
    is_partial_credit = usual is not None and usual.low == 0
    varying = [column for column in binary if len(column.answers) > 1]
    joining = [
        column
        for column in varying
        if name_shape(column.name) in shapes or (is_partial_credit and "0" in column.answers)
    ]
    others = [column.name for column in varying if column not in joining]
    if len(others) >= SMALLEST_SERIES and ordered:
        raise InputError(
            f"there are binary columns ({listing(others, most=3)}) and ordered ones "
            f"({listing((column.name for column in ordered), most=3)}), which may be two tests. Choose with "
            f"{option('items')} or {option('exclude')}."
        )
    return joining


def _partial_credit(
    binary: list[Candidate], ordered: list[Candidate], series: set[str], usual: Coding
) -> list[Candidate]:
    """The ordered columns that belong to a test of mostly binary items."""
    shapes = series.intersection(name_shape(column.name) for column in binary)
    named_alike = [column for column in ordered if name_shape(column.name) in shapes]
    n_named = Counter(name_shape(column.name) for column in ordered)
    scored_alike = []
    for column in ordered:
        starts_at_zero = usual.style == ZERO_ONE and column.span.low == 0
        name_is_odd = bool(shapes) and n_named[name_shape(column.name)] == 1
        if column not in named_alike and (column.looks_binary(usual) or (starts_at_zero and not name_is_odd)):
            scored_alike.append(column)
    return named_alike + _without_totals(scored_alike, binary + named_alike)


def _doubtful_by_name(chosen: list[Candidate], named: list[Candidate], usual: Coding) -> list[Candidate]:
    """Columns with a covariate's name and the items' coding. `covariates` asks about them; the rest are left out."""
    styles = {coding.style for coding in (column.clear_coding() for column in chosen) if coding}
    ordered = [column for column in chosen if column.looks_ordered]
    doubtful = []
    for column in named:
        coding = column.clear_coding()
        if coding and len(ordered) <= len(chosen) / 2:
            is_alike = coding.style in styles or coding == usual
        else:
            has_series = main_shape(item.name for item in chosen) is not None
            is_alike = not has_series and column.looks_ordered and column.span == _usual_span(ordered)
        if is_alike and not is_named_as_identifier(column.name):
            doubtful.append(column)
    return doubtful


def _siblings(chosen: list[Candidate], candidates: Sequence[Candidate]) -> list[Candidate]:
    """Columns with a few answers that are named like the items, as q3 is among q1 to q8, whatever their coding."""
    shapes = series_shapes(column.name for column in chosen)
    is_mostly_ordered = sum(column.looks_ordered for column in chosen) > len(chosen) / 2
    siblings = []
    for column in candidates:
        if column in chosen or name_shape(column.name) not in shapes:
            continue
        if is_mostly_ordered and column.holds_scores:
            raise too_many_categories(column)
        if 0 < len(column.answers) <= MOST_CATEGORIES + (FEW_CODES if is_mostly_ordered else 0):
            siblings.append(column)
    return siblings


def too_many_categories(column: Candidate) -> NoCategoricalItems:
    return NoCategoricalItems(
        f"column '{column.name}' has {len(column.counts)} values, past the limit of {MOST_CATEGORIES} categories. For "
        f"scores, use {option('model', 'linear')}; if it is no item, give {option('exclude', column.name)}."
    )


def _without_totals(doubtful: list[Candidate], items: list[Candidate]) -> list[Candidate]:
    """Those of the `doubtful` that are no sum of other columns. A total has more codes than its parts."""
    if not doubtful:
        return []
    values = {column: _first_values(column) for column in items + doubtful}

    def is_total(column: Candidate) -> bool:
        parts = [values[other] for other in values if len(other.answers) < len(column.answers)]
        total = values[column]
        if len(parts) < 2 or len(total) < 2 * len(parts):
            return False
        design = np.column_stack([np.ones(len(total)), *parts])
        residuals = total - design @ np.linalg.lstsq(design, total)[0]
        return bool(residuals.var() < _ROUNDING * total.var())

    return [column for column in doubtful if not is_total(column)]


def _first_values(column: Candidate) -> np.ndarray:
    """With 0 for what is missing, as in a total."""
    by_cell = np.array([column.numbers.get(text, 0.0) for text in column.column.tokens])
    return by_cell[column.column.cell_of_row[:_PEOPLE_FOR_TOTALS]]


def _refuse_mixed_codings(binary: Collection[Candidate]) -> None:
    """Codes may differ only if every column's labels say what they mean."""
    if all(column.labelled_coding for column in binary if column.clear_coding()):
        return
    names_by_style: dict[Coding, list[str]] = {}
    for column in binary:
        coding = column.clear_coding()
        if coding:
            names_by_style.setdefault(coding.style, []).append(column.name)
    if len(names_by_style) > 1:
        styles = "; ".join(f"{listing(names, most=3)}: {style}" for style, names in names_by_style.items())
        raise InputError(
            f"the binary columns differ in coding ({styles}). One may be a covariate: give {option('exclude')} "
            f"or {option('items')}."
        )
