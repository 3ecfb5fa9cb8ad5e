"""What was read from a file, and what was left out."""

from simmi.data.reading import Reading
from simmi.data.responses import MOST_GROUPS
from simmi.report.common.wording import count_of, in_words

_LONGEST_QUOTE = 30  # characters


def account(reading: Reading) -> str:
    """A paragraph from which a user can tell that the file was read as they meant."""
    data = reading.responses
    groups = [f"{data.groups[0]} (reference, n = {data.sizes[0]:,})"]
    groups += [f"{label} (n = {size:,})" for label, size in zip(data.groups[1:], data.sizes[1:])]
    sentences = [f"Groups: {in_words(groups, MOST_GROUPS)}."]
    sentences += _about_rows(reading)

    used = f"used ({len(data.items)}): {', '.join(data.items)}."
    if reading.is_continuous:
        sentences.append(f"Columns {used}")
    else:
        sentences += [f"Items {used}", f"Coding: {reading.coding}."]
    sentences.append(f"Columns left out: {', '.join(reading.left_out) or 'none'}.")

    if reading.n_missing:
        sentences.append(f"Missing answers: {reading.n_missing:,}, handled by full information.")
    if reading.without_group:
        sentences.append(_left_out(reading.without_group, "no group"))
    if reading.without_answers:
        lack = "a missing value" if reading.needs_every_score else "no answers"
        sentences.append(_left_out(reading.without_answers, lack))
    return " ".join(sentences + _about_design(reading))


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


def _about_design(reading: Reading) -> list[str]:
    sentences = []
    if reading.without_weight:
        sentences.append(_left_out(reading.without_weight, "a weight of 0"))
    if reading.weights_column:
        sentences.append(f"Weights: '{reading.weights_column}', scaled to a mean of 1 in each group.")
    if reading.unused_weights:
        sentences.append(f"'{reading.unused_weights}' looks like a survey weight, and the analysis is unweighted.")
    if reading.clusters is not None:
        columns = " and ".join(f"'{name}'" for name in reading.cluster_columns)
        sentences.append(f"Clusters: {reading.clusters.max() + 1:,} by {columns}, {reading.cluster_layout}.")
    return sentences


def _left_out(n_people: int, reason: str) -> str:
    return f"Left out: {count_of(n_people, 'person', 'people')} with {reason}."
