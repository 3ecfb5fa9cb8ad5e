"""The parameter table: what each of a model's values is, where it lies, and what it is tied to.

A fit's `values` is a (groups, positions) array. As in lavaan, the table has an entry for every group and
position. Its item, kind, factor and category are the same in all groups, so they are stored once.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simmi.kernels.positions import further_position, loading_position, mean_position, spread_position, testlet_position
from simmi.models.core.specification import Parameter, Specification

FIXED = -1  # the tie of a value that is not estimated
NONE = -1  # the item, factor or category of a value that has none


class Parts(NamedTuple):
    """Views of (..., positions) values, or of anything arranged like them."""

    thresholds: np.ndarray  # (..., thresholds), item by item; or the intercepts
    loadings: np.ndarray  # (..., items, factors)
    means: np.ndarray  # (..., factors)
    spreads: np.ndarray  # (..., factors, factors): a Cholesky factor, or the linear model's variance


@dataclass(frozen=True, eq=False)
class ParameterTable:
    # What is at each position.
    kind: np.ndarray  # "threshold", "intercept", "loading", "mean", "spread", "testlet", or a further kind
    item: np.ndarray
    factor: np.ndarray
    category: np.ndarray  # of a threshold: the one that it lies below

    # The positions of each part, in the shapes of `Parts`.
    thresholds: np.ndarray
    loadings: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    further: dict[str, np.ndarray]  # by kind: (items,)
    testlet_variances: np.ndarray  # (testlets,). Like a spread, the value is a square root: an SD, of either sign.

    # (groups, positions): the number of the free parameter that each value follows, or `FIXED`. Equal
    # numbers are equality constraints. The kernels call these slots.
    ties: np.ndarray

    @cached_property
    def n_parameters(self) -> int:
        return int(self.ties.max()) + 1

    @cached_property
    def threshold_items(self) -> np.ndarray:
        """The item of each of `thresholds`."""
        return self.item[self.thresholds]

    @cached_property
    def threshold_counts(self) -> np.ndarray:
        """How many each item has."""
        return np.bincount(self.threshold_items)

    @cached_property
    def first_thresholds(self) -> np.ndarray:
        """Where each item's start, among `thresholds`."""
        return self.threshold_counts.cumsum() - self.threshold_counts

    def thresholds_of(self, item: int) -> np.ndarray:
        """The positions of an item's thresholds, or of its intercept."""
        return self.thresholds[self.threshold_items == item]

    def by_item(self, thresholds: np.ndarray, padding: float = np.nan) -> np.ndarray:
        """(..., thresholds) values as (..., items, most thresholds), with `padding` after an item's last."""
        places = self.category[self.thresholds] - 1
        shape = (*thresholds.shape[:-1], len(self.loadings), places.max() + 1)
        padded = np.full(shape, padding, np.result_type(thresholds, padding))
        padded[..., self.threshold_items, places] = thresholds
        return padded

    def from_items(self, padded: np.ndarray) -> np.ndarray:
        """The inverse of `by_item`."""
        return padded[..., self.threshold_items, self.category[self.thresholds] - 1]

    def positions_of(self, parameter: Parameter) -> np.ndarray:
        if parameter.kind == "loading":
            return self.loadings[parameter.item, parameter.factor, None]
        return self.thresholds_of(parameter.item)

    @cached_property
    def _runs(self) -> tuple[slice, ...]:
        return tuple(run_of(part) for part in (self.thresholds, self.loadings, self.means, self.spreads))

    def split(self, values: np.ndarray) -> Parts:
        thresholds, loadings, means, spreads = self._runs
        leading = values.shape[:-1]
        return Parts(
            values[..., thresholds],
            values[..., loadings].reshape(leading + self.loadings.shape),
            values[..., means],
            values[..., spreads].reshape(leading + self.spreads.shape),
        )

    def entry_numbers(self) -> np.ndarray:
        """(groups, positions): a different number for every value, from which to make labels for `tied_by`."""
        return np.arange(self.ties.size).reshape(self.ties.shape)

    def tied_by(self, labels: np.ndarray) -> "ParameterTable":
        """The table in which values with equal labels are one parameter, and those labelled `FIXED` are fixed."""
        free_labels = np.unique(labels[labels != FIXED])
        return replace(self, ties=np.where(labels == FIXED, FIXED, np.searchsorted(free_labels, labels)))


def run_of(positions: np.ndarray) -> slice:
    """Consecutive positions as a slice, which gives a view and is faster."""
    return slice(int(positions.min()), int(positions.max()) + 1)


@lru_cache(maxsize=256)
def fixed_table(spec: Specification, n_groups: int) -> ParameterTable:
    """The table with every value fixed. A model frees and ties them with `tied_by`."""
    family = spec.family
    items = range(spec.n_items)
    factors = range(spec.n_factors)
    threshold_counts = spec.threshold_counts
    n_thresholds = sum(threshold_counts)
    sizes = (n_thresholds, spec.n_items, spec.n_factors)

    thresholds = np.arange(n_thresholds)
    loadings = np.array([[loading_position(n_thresholds, spec.n_factors, i, f) for f in factors] for i in items])
    means = np.array([mean_position(*sizes, factor) for factor in factors])
    spreads = np.array([[spread_position(*sizes, row, column) for column in factors] for row in factors])
    further = {
        name: np.array([further_position(*sizes, number, item) for item in items])
        for number, name in enumerate(family.further_kinds)
    }
    testlets = np.array([testlet_position(*sizes, len(further), number) for number in range(len(spec.testlets))], int)

    n_positions = sum(part.size for part in (thresholds, loadings, means, spreads, testlets, *further.values()))
    kind = np.empty(n_positions, object)
    item = np.full(n_positions, NONE)
    factor = np.full(n_positions, NONE)
    category = np.full(n_positions, NONE)

    kind[thresholds] = family.location_kind
    item[thresholds] = np.repeat(items, threshold_counts)
    category[thresholds] = [number for count in threshold_counts for number in range(1, count + 1)]
    kind[loadings] = "loading"
    item[loadings], factor[loadings] = np.indices(loadings.shape)
    kind[means] = "mean"
    factor[means] = factors
    kind[spreads] = "spread"
    factor[spreads] = np.indices(spreads.shape)[0]
    for name, positions in further.items():
        kind[positions] = name
        item[positions] = items
    kind[testlets] = "testlet"

    ties = np.full((n_groups, n_positions), FIXED)
    return ParameterTable(kind, item, factor, category, thresholds, loadings, means, spreads, further, testlets, ties)
