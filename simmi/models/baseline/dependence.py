"""Sets of items that hang together more than the traits explain.

The score for a common effect on two items is the sum, over people, of the posterior mean of the product of
their residuals. That is the gap between two forms of their thresholds' information (White, 1982): the sum of
the products of the people's scores, less the observed information.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from simmi.models.baseline.terms import Testlets
from simmi.models.core.parameter_table import run_of

if TYPE_CHECKING:
    from simmi.models.categorical.binary import BinaryModel

# A set is kept if its squared z passes twice the log of the number of sets of its size by this much. With
# independent items, one is then kept in a few per cent of data sets.
_MARGIN = 9.5


class PairVariances:
    """The variance of each pair's score, added up over people."""

    def __init__(self, model: "BinaryModel") -> None:
        self.model = model
        self.thresholds = run_of(model.table.thresholds)
        self.variances = np.zeros((model.spec.n_items, model.spec.n_items))

    def add(self, scores: np.ndarray, roots: np.ndarray) -> None:
        """`scores` are each pattern's, times `roots`, the roots of the patterns' counts."""
        squares = scores[:, self.thresholds] ** 2 / roots[:, None]
        self.variances += squares.T @ squares


def dependent_sets(pairs: PairVariances, products: np.ndarray, signs: np.ndarray) -> Testlets:
    """Disjoint sets, the strongest first.

    `products` is each group's covariance of the scores at M0. `signs` is -1 for a reverse-keyed item, and otherwise 1.
    """
    both = (slice(None), pairs.thresholds, pairs.thresholds)
    scores = (products[both] - pairs.model.m0.nearby.information[both]).sum(axis=0)
    z = scores * signs * signs[:, None] / np.sqrt(pairs.variances + 1.0)  # a few rare answers prove nothing
    np.fill_diagonal(z, -np.inf)
    sets = []
    while found := _strongest_set(z):
        sets.append(tuple(sorted(found)))
        z[found, :] = -np.inf
        z[:, found] = -np.inf
    return tuple(sets)


def _strongest_set(z: np.ndarray) -> list[int]:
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
        merit = summed**2 / _variance_of_sum(size, n_items) - 2 * math.log(math.comb(n_items, size))
        if merit > best_merit:
            best_size = size
            best_merit = merit
    return members[:best_size]


def _variance_of_sum(size: int, n_items: int) -> float:
    """Of a set's z values: their number, less the share that fitting the loadings takes if those are alike."""
    outside = n_items - size
    return math.comb(size, 2) * outside * (outside - 1) / ((n_items - 1) * (n_items - 2))
