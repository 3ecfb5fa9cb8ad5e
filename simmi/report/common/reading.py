"""What was read from a file, and what was left out."""

from simmi.data.reader import Reading
from simmi.data.responses import MOST_GROUPS
from simmi.report.common.wording import count_of, in_words


def account(reading: Reading) -> str:
    """A paragraph from which a user can tell that the file was read as they meant."""
    data = reading.responses
    groups = [f"{data.groups[0]} (reference, n = {data.sizes[0]:,})"]
    groups += [f"{label} (n = {size:,})" for label, size in zip(data.groups[1:], data.sizes[1:])]
    sentences = [f"Groups: {in_words(groups, MOST_GROUPS)}."]
    if reading.frequency:
        sentences.append(f"Each row stands for as many people as '{reading.frequency}' says.")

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
        lack = "a missing value" if reading.is_continuous else "no answers"
        sentences.append(_left_out(reading.without_answers, lack))
    return " ".join(sentences)


def _left_out(n_people: int, reason: str) -> str:
    return f"Left out: {count_of(n_people, 'person', 'people')} with {reason}."
