"""Sets of items that hang together more than the traits explain.

The score for a common effect on two items is the sum, over people, of the posterior mean of the product of
their residuals. That is the gap between two forms of their thresholds' information (White, 1982): the sum of
the products of the people's scores, less the observed information.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from simmi.data.responses import MISSING
from simmi.models.baseline.terms import Testlets
from simmi.models.core.parameter_table import run_of

if TYPE_CHECKING:
    from simmi.models.categorical.model import CategoricalModel

# A set is kept if its squared z passes twice the log of the number of sets of its size by this much. With
# independent items, one is then kept in a few per cent of data sets.
_MARGIN = 9.5
_SURELY_DEPENDENT = 6.0  # a pair's z
_COPY_ODDS_RATIO = 80.0  # between two items' answers; two sound items in a strong testlet reach about 20


class PairVariances:
    """The variance of each pair's score, added up over people."""

    def __init__(self, model: "CategoricalModel") -> None:
        self.model = model
        self.thresholds = run_of(model.table.thresholds)
        self.variances = np.zeros((model.spec.n_items, model.spec.n_items))

    def by_item(self, by_values: np.ndarray, axis: int) -> np.ndarray:
        """From derivatives by the values, those by a shift of all of each item's thresholds."""
        by_thresholds = by_values[:, self.thresholds] if axis else by_values[self.thresholds]
        if by_thresholds.shape[axis] == len(self.variances):
            return by_thresholds
        return np.add.reduceat(by_thresholds, self.model.table.first_thresholds, axis)

    def of_patterns(self, scores: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """What they add to `variances`. `scores` are each pattern's, times `roots`, the roots of their counts."""
        squares = self.by_item(scores, axis=1) ** 2 / roots[:, None]
        return squares.T @ squares


def pair_statistics(pairs: PairVariances, products: np.ndarray, observed: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """(items, items): the z of each pair's score, with minus infinity on the diagonal.

    `products` is each group's covariance of the scores, and `observed` its information at the same point.
    `signs` is -1 for a reverse-keyed item, and otherwise 1.
    """
    both = (slice(None), *[slice(pairs.thresholds.stop)] * 2)
    gaps = (products[both] - observed[both]).sum(axis=0)
    scores = pairs.by_item(pairs.by_item(gaps, axis=0), axis=1)
    z = scores * signs * signs[:, None] / np.sqrt(pairs.variances + 1.0)  # a few rare answers prove nothing
    np.fill_diagonal(z, -np.inf)
    return z


def dependent_sets(z: np.ndarray, equal_loadings: bool, left_out: Iterable[int] = ()) -> Testlets:
    """Disjoint sets, the strongest first, from each pair's z."""
    z = z.copy()
    for item in left_out:
        z[item, :] = -np.inf
        z[:, item] = -np.inf
    sets = []
    while found := _strongest_set(z, equal_loadings):
        sets.append(tuple(sorted(found)))
        z[found, :] = -np.inf
        z[:, found] = -np.inf
    return tuple(sets)


def _strongest_set(z: np.ndarray, equal_loadings: bool) -> list[int]:
    """Grow a set from the strongest pair, and keep its best stage, if that is good enough."""
    n_items = len(z)
    members = [int(z.argmax()) // n_items]
    ties_to_members = z[members[0]].copy()
    summed = 0.0
    best_size = 0
    best_merit = _MARGIN
    for size in range(2, n_items // 2 + 1):
        newcomer = int(ties_to_members.argmax())
        if not ties_to_members[newcomer] > 0:
            break
        summed += ties_to_members.item(newcomer)
        members.append(newcomer)
        ties_to_members += z[newcomer]
        variance = math.comb(size, 2) * (1.0 if equal_loadings else _share_left(size, n_items))
        merit = summed**2 / variance - 2 * math.log(math.comb(n_items, size))
        if merit > best_merit:
            best_size = size
            best_merit = merit
    return members[:best_size]


def _share_left(size: int, n_items: int) -> float:
    """Of the variance of a set's summed z, once the loadings are fitted; exact if those are alike."""
    outside = n_items - size
    return outside * (outside - 1) / ((n_items - 1) * (n_items - 2))


def near_copies(model: "CategoricalModel", z: np.ndarray) -> dict[int, int]:
    """The items that all but follow from an earlier item, or it from them; each with that item.

    A score and its part are such a pair. No smooth model fits them, and trying makes both look biased.
    """
    answers, counts, _ = model.patterns
    copies: dict[int, int] = {}
    for first, second in np.argwhere(z > _SURELY_DEPENDENT).tolist():
        if first < second and first not in copies:
            pairs = answers[:, [first, second]]
            both = (pairs != MISSING).all(axis=1)
            is_high = pairs[both] > np.average(pairs[both], axis=0, weights=counts[both])
            table = np.bincount(is_high @ [2, 1], counts[both], minlength=4) + 0.5
            if abs(math.log(table[0] * table[3] / (table[1] * table[2]))) > math.log(_COPY_ODDS_RATIO):
                copies.setdefault(second, first)
    return copies
