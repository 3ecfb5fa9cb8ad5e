"""What was read from a file, and what was left out."""

from simmi.data.reader import Reading
from simmi.report.common.document import count_of, in_words


def account(reading: Reading) -> str:
    data = reading.responses
    groups = [
        f"{label} ({'reference, ' if g == 0 else ''}n = {n:,})"
        for g, (label, n) in enumerate(zip(data.groups, data.sizes))
    ]
    continuous = reading.coding == "continuous"
    parts = [
        f"Groups: {in_words(groups, 50)}.",
        f"{'Columns' if continuous else 'Items'} used ({len(data.items)}): {', '.join(data.items)}.",
        "" if continuous else f"Coding: {reading.coding}.",
        f"Columns left out: {', '.join(reading.left_out) or 'none'}.",
    ]
    if reading.n_missing:
        parts.append(f"Missing answers: {reading.n_missing:,}, handled by full information.")
    lack = "a missing value" if continuous else "no answers"
    for count, why in ((reading.without_group, "no group"), (reading.without_answers, lack)):
        if count:
            parts.append(f"Left out: {count_of(count, 'person', 'people')} with {why}.")
    return " ".join(filter(None, parts))
