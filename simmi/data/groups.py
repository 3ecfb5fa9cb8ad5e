"""Each row's group, from the group column."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from simmi.data.cells import BLANKS, distinct, token
from simmi.data.responses import MOST_GROUPS
from simmi.data.tables import RawTable
from simmi.errors import InputError, suggestion

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def read_groups(
    table: RawTable, position: int, reference: object, missing: Collection[str], na_is_blank: bool
) -> tuple[np.ndarray, list[str]]:
    """Each row's group (-1 for none), and the labels: the reference first, the rest sorted.

    Labels that differ only in letter case or spacing are one group, under the commonest spelling.
    """
    name, column = table.names[position], distinct(table, position, 20 * MOST_GROUPS)
    spellings: dict[str, Counter[str]] = {}
    for key, spelled, count in zip(column.tokens, column.spellings, column.counts) if column else ():
        if count and key not in missing and (key not in BLANKS or key == "na"):
            spellings.setdefault(key, Counter())[spelled] += count
    if column is None or len(spellings) > MOST_GROUPS:
        raise InputError(f"column '{name}' has more groups than the limit of {MOST_GROUPS}; is it the group column?")
    labels = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
    wanted = None if reference is None else token(reference)
    others = [label for key, label in labels.items() if key != "na"]
    if "na" in labels and wanted != "na" and not _reads_as_label(others):
        if not na_is_blank and not all(_NUMBER.fullmatch(label) for label in others):
            raise InputError(
                f"column '{name}', row {column.first_row(['na'], table.rows)[0]}: 'NA' may be a group or a missing "
                "one. Give --missing NA, or rename the group."
            )
        del labels["na"]
    numeric = all(_NUMBER.fullmatch(key) for key in labels)
    order = sorted(labels, key=lambda key: float(key) if numeric else key)
    if wanted is not None:
        if wanted not in labels:
            raise InputError(
                f"column '{name}' has no group '{reference}'. {suggestion(str(reference), labels.values())}"
            )
        order.sort(key=lambda key: key != wanted)
    if len(order) < 2:
        found = f"only one group, '{labels[order[0]]}'" if order else "no groups"
        raise InputError(f"column '{name}' has {found}; a comparison needs at least two groups")
    numbers = np.array([order.index(key) if key in labels else -1 for key in column.tokens], np.int8)
    return numbers[column.codes], [labels[key] for key in order]


def _reads_as_label(others: list[str]) -> bool:
    """NA is a group beside just one other, or beside codes like it (EU, APAC)."""
    return len(others) == 1 or all(re.fullmatch(r"[A-Z]{2,5}|None", label) for label in others)
