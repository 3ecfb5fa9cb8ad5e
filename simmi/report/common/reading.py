"""What was read from a file, and what was left out."""

from simmi.data.reading import Reading
from simmi.data.responses import Responses
from simmi.errors import option
from simmi.report.common.wording import count_of, in_words

_LONGEST_QUOTE = 30  # characters
_LONGEST_LIST = 500  # characters; a longer one would push the verdict off the screen
_MOST_GROUP_SIZES = 8


def account(reading: Reading, takes_weights: bool = False) -> str:
    """A paragraph from which a user can tell that the file was read as they meant."""
    data = reading.responses
    sentences = [_about_groups(data)]
    sentences += _about_rows(reading)

    used = f"used ({len(data.items)}): {_listed(data.items)}."
    if reading.is_continuous:
        sentences.append(f"Columns {used}")
    else:
        sentences += [f"Items {used}", f"Coding: {reading.coding}."]
    sentences.append(f"Columns left out: {_listed(reading.left_out) or 'none'}.")

    if reading.n_missing:
        sentences.append(f"Missing answers: {reading.n_missing:,}, handled by full information.")
    if reading.without_group:
        sentences.append(_left_out(reading.without_group, "no group"))
    if reading.without_answers:
        lack = "a missing value" if reading.needs_every_score else "no answers"
        sentences.append(_left_out(reading.without_answers, lack))
    return " ".join(sentences + _about_design(reading, takes_weights))


def _about_groups(data: Responses) -> str:
    reference = f"{data.groups[0]} (reference, n = {data.sizes[0]:,})"
    if len(data.groups) > _MOST_GROUP_SIZES:
        sizes = f"n = {data.sizes.min():,} to {data.sizes.max():,}"
        return f"Groups ({len(data.groups)}, {sizes}): {_listed((reference, *data.groups[1:]), _LONGEST_LIST // 2)}."
    others = [f"{label} (n = {size:,})" for label, size in zip(data.groups[1:], data.sizes[1:])]
    return f"Groups: {in_words([reference, *others])}."


def _listed(names: tuple[str, ...], longest: int = _LONGEST_LIST) -> str:
    """All of them if that is short enough; or else the first two and the last."""
    whole = ", ".join(names)
    if len(whole) <= longest or len(names) <= 4:
        return whole
    return f"{names[0]}, {names[1]}, {len(names) - 3} more, {names[-1]}"


def _about_rows(reading: Reading) -> list[str]:
    sentences = []
    if reading.sheet:
        sentences.append(f"The sheet '{reading.sheet}' was read.")
    if reading.set_aside:
        rows = [f"{row.number} ('{row.text[:_LONGEST_QUOTE]}')" for row in reading.set_aside]
        sentences.append(f"Rows set aside, as they are not people: {', '.join(rows)}.")
    if reading.is_long:
        sentences.append("Each row is one answer.")
    if reading.frequency:
        sentences.append(f"Each row stands for as many people as '{reading.frequency}' says.")
    return sentences


def _about_design(reading: Reading, takes_weights: bool) -> list[str]:
    sentences = []
    if reading.without_weight:
        sentences.append(_left_out(reading.without_weight, "a weight of 0"))
    if reading.weights_column:
        sentences.append(f"Weights: '{reading.weights_column}', scaled to a mean of 1 in each group.")
    if reading.unused_weights:
        cure = f"; {option('weights', reading.unused_weights)} uses it" if takes_weights else ""
        sentences.append(
            f"'{reading.unused_weights}' looks like a survey weight, and the analysis is unweighted{cure}."
        )
    if reading.n_clusters:
        columns = " and ".join(f"'{name}'" for name in reading.cluster_columns)
        sentences.append(f"Clusters: {reading.n_clusters:,} by {columns}, {reading.cluster_layout}.")
    return sentences


def _left_out(n_people: int, reason: str) -> str:
    return f"Left out: {count_of(n_people, 'person', 'people')} with {reason}."
