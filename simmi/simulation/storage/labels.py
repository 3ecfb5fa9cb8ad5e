"""What the entries of a stored list stand for. A chunk carries its own labels, so no reader has to know an order."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simmi.models.core.specification import Specification


class ParameterLabel(NamedTuple):
    item: str
    kind: str  # such as "threshold", "intercept" or "loading"
    factor: int | None  # of a loading, from 1


class Labels(NamedTuple):
    items: tuple[str, ...]
    parameters: tuple[ParameterLabel, ...]

    def by_item(self, entries: np.ndarray) -> np.ndarray:
        """From (rows, parameters) booleans to (rows, items): whether any of the item's parameters is true."""
        position = {item: j for j, item in enumerate(self.items)}
        item_of = np.array([position[parameter.item] for parameter in self.parameters])
        rows, parameters = np.nonzero(entries)
        any_true = np.zeros((len(entries), len(self.items)), bool)
        any_true[rows, item_of[parameters]] = True
        return any_true


def labels_for(items: tuple[str, ...], spec: Specification) -> Labels:
    """The labels of what today's methods return for a data set with these item names."""
    parameters = [
        ParameterLabel(items[item], kind, int(factor) + 1 if kind == "loading" else None)
        for item, kind, factor in spec.parameters
    ]
    return Labels(items, tuple(parameters))


def labels_to_json(labellings: Sequence[Labels]) -> str:
    return json.dumps([labels._asdict() for labels in labellings], separators=(",", ":"))


def labels_from_json(text: bytes) -> list[Labels]:
    return [
        Labels(tuple(stored["items"]), tuple(ParameterLabel(*label) for label in stored["parameters"]))
        for stored in json.loads(text)
    ]
