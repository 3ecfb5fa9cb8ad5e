"""Clusters, such as schools, and whether a label that two groups share is one cluster or two.

Taking unrelated clusters for one does no harm if many remain, since sums of independent clusters are still
independent. Splitting a true cluster does. So a shared label is one cluster, unless the answers show otherwise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from simmi.data.cells import NO_LABEL, labels_of
from simmi.data.missing import Missing, MissingCodes
from simmi.data.responses import FEWEST_CLUSTERS, Responses
from simmi.data.roles import Roles, is_answer
from simmi.data.tables import RawTable
from simmi.errors import InputError, option

_MANY_CLUSTERS = 30  # with as many, little is lost if some of them are really two
_DOUBT = 0.002  # the chance of taking noise for evidence
# People with one label in different groups are as alike as those in one group (1), or not alike at all (0).
_HALFWAY = 0.5
_NEARLY_UNRELATED = 0.2


class Clusters(NamedTuple):
    of_person: np.ndarray  # from 0, in the order of `Responses`
    in_words: str  # how they lie among the groups


def read_clusters(
    table: RawTable,
    roles: Roles,
    missing: Missing,
    rows: np.ndarray,
    data: Responses,
    cross: bool,
) -> Clusters:
    """`rows` are those of the people in `data`. `cross` is the user's word that clusters cut across groups."""
    group_of_person = np.repeat(np.arange(len(data.groups)), data.sizes)
    labels = _combinations(
        [group_of_person if at == roles.group else _labels(table, at, missing, rows) for at in roles.cluster]
    )
    cells = _combinations([group_of_person, labels])
    n_labels = labels.max() + 1
    n_in_group = pd.Series(labels).groupby(group_of_person).nunique()
    names = [table.names[position] for position in roles.cluster]
    if n_in_group.min() < FEWEST_CLUSTERS:
        how_many = "one cluster" if n_in_group.min() == 1 else f"{n_in_group.min()} clusters"
        raise InputError(
            f"{option('cluster', *names)} puts all of group '{data.groups[n_in_group.argmin()]}' in {how_many}, and "
            f"each group needs {FEWEST_CLUSTERS}. Name smaller clusters, or merge or leave out that group."
        )

    if cells.max() + 1 == n_labels:
        return Clusters(labels, "each within one group")
    if cross:
        return Clusters(labels, "which cut across the groups")
    likeness = _Likeness.of(data, labels, cells)
    if likeness.shows_restart():
        return Clusters(cells, "whose labels start again in each group, to judge by the answers")
    if likeness.shows_crossing():
        return Clusters(labels, "which cut across the groups, to judge by the answers")
    if n_in_group.min() >= _MANY_CLUSTERS:
        return Clusters(labels, "with a label that several groups share taken as one cluster")
    raise InputError(
        f"column '{names[-1]}': the groups share cluster labels. If they start again in each group, give "
        f"{option('cluster', table.names[roles.group], *names)}; if each cluster has people of several groups, add "
        f"{option('clusters_cross')}."
    )


def _labels(table: RawTable, position: int, missing: Missing, rows: np.ndarray) -> np.ndarray:
    """A code such as 9, given for all columns, is taken for a cluster's number; -99 is not."""
    unlike_numbers = [code for code in missing.everywhere if not code.isdigit()]
    codes = MissingCodes.of([*missing.named_for(position).tokens, *unlike_numbers])
    labels = labels_of(table, position, codes.__contains__).of_row[rows]
    lacking = rows[labels == NO_LABEL]
    if len(lacking):
        raise InputError(
            f"{table.place(position, lacking.min())}: the cluster is missing ({len(lacking):,} such in all). Fill it "
            "in, or give each such person a label of their own."
        )
    return labels


def _combinations(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each combination of values, from 0 in order of appearance."""
    frame = pd.DataFrame(dict(enumerate(columns)))
    return frame.groupby(list(frame), sort=False).ngroup().to_numpy()


class _MeanProduct(NamedTuple):
    """Of two people's residuals on one item, over some kind of pair. Each array has a value for each label."""

    sums: np.ndarray
    n_pairs: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / max(self.n_pairs.sum(), 1))

    @property
    def errors(self) -> np.ndarray:
        """Each label's part in the error of the mean, by the usual linearisation of a ratio."""
        return (self.sums - self.mean * self.n_pairs) / max(self.n_pairs.sum(), 1)


class _Likeness(NamedTuple):
    """How alike people with one label are: if they are in the same group, and if they are not."""

    within: _MeanProduct
    across: _MeanProduct

    @classmethod
    def of(cls, data: Responses, labels: np.ndarray, cells: np.ndarray) -> "_Likeness":
        """A cell is a label in one group. Over all pairs, products sum to the squared total less the squares."""
        label_of_cell = labels[np.unique(cells, return_index=True)[1]]
        group_of_person = np.repeat(np.arange(len(data.groups)), data.sizes)
        within = np.zeros((2, labels.max() + 1))
        across = np.zeros_like(within)
        for scores in data.scores:
            people = np.flatnonzero(is_answer(scores))
            residuals = _residuals(scores[people], group_of_person[people])
            for row, values in enumerate((residuals, np.ones(len(people)))):  # ones count the pairs
                cell_totals = np.bincount(cells[people], values, len(label_of_cell))
                squared_cell_totals = np.bincount(label_of_cell, cell_totals**2)
                within[row] += squared_cell_totals - np.bincount(labels[people], values**2, within.shape[1])
                across[row] += np.bincount(label_of_cell, cell_totals) ** 2 - squared_cell_totals
        return cls(_MeanProduct(*within), _MeanProduct(*across))

    def shows_restart(self) -> bool:
        shortfall = _HALFWAY * self.within.mean - self.across.mean
        is_clear = self._is_positive(shortfall, _HALFWAY * self.within.errors - self.across.errors)
        return is_clear and self.within.mean > 0 and self.across.mean < _NEARLY_UNRELATED * self.within.mean

    def shows_crossing(self) -> bool:
        is_clear = self._is_positive(self.across.mean, self.across.errors)
        return is_clear and self.across.mean > _HALFWAY * self.within.mean

    def _is_positive(self, estimate: float, errors: np.ndarray) -> bool:
        """By a t test, in which the labels that groups share are the independent units."""
        n_shared = np.count_nonzero(self.across.n_pairs)
        if n_shared < 2:
            return False
        standard_error = np.sqrt((errors**2).sum() * n_shared / (n_shared - 1))
        return bool(estimate > special.stdtrit(n_shared - 1, 1 - _DOUBT) * standard_error)


def _residuals(scores: np.ndarray, group_of_person: np.ndarray) -> np.ndarray:
    """Scores less their group's mean, in standard deviations."""
    means = np.bincount(group_of_person, scores) / np.maximum(np.bincount(group_of_person), 1)
    residuals = scores - means[group_of_person]
    return residuals / residuals.std() if residuals.any() else residuals
