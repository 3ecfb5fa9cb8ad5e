"""How people lie in clusters, and how much those clusters can tell about a variance.

With weights alone, each person is a cluster.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from simmi.data.responses import CONTINUOUS, Responses

# A typical correlation between two people's scores in one cluster. It only sets how much more a large cluster is
# expected to vary than a small one, as the working model of a small-sample correction does.
_WORKING_CORRELATION = 0.05
_FEWEST_DEGREES_OF_FREEDOM = 1.0


class GroupDesign(NamedTuple):
    """One group's part of each cluster that it has people in."""

    clusters: np.ndarray  # their numbers
    pattern_weights: csr_array  # (clusters, patterns): the summed weight of the people who gave each pattern
    shares: np.ndarray  # of the group's weight
    centring_loss: float  # the share of the clusters' summed squares that is lost in taking out their mean
    degrees_of_freedom: float  # of those squares, by Satterthwaite's rule; one less than the clusters if all are alike


class Design:
    def __init__(self, data: Responses) -> None:
        people = np.arange(data.bounds[-1])
        weights = np.ones(len(people)) if data.weights is None else data.weights
        clusters = people if data.clusters is None else np.unique(data.clusters, return_inverse=True)[1]
        patterns = people if CONTINUOUS in data.categories else data.pattern_of_person
        self.groups = [
            _group_design(clusters[start:stop], patterns[start:stop] - patterns[start], weights[start:stop])
            for start, stop in pairwise(data.bounds)
        ]
        self.n_clusters = int(clusters.max()) + 1
        self.is_crossed = sum(len(group.clusters) for group in self.groups) > self.n_clusters
        self.sizes = data.sizes
        self.effect_of_weights = float(np.mean(weights**2) / np.mean(weights) ** 2)  # Kish's

    def degrees_of_freedom(self, variances: np.ndarray) -> float:
        """Of an estimated variance, to which each group adds about this much. Shared clusters count only once."""
        shares = variances / variances.sum()
        summed = 1 / (shares**2 @ [1 / group.degrees_of_freedom for group in self.groups])
        if self.is_crossed:
            n_groups = max(1 / (shares @ shares), 2)
            summed *= (n_groups - 1) / n_groups
        return max(float(summed), _FEWEST_DEGREES_OF_FREEDOM)


def _group_design(clusters: np.ndarray, patterns: np.ndarray, weights: np.ndarray) -> GroupDesign:
    numbers, cluster_of_person = np.unique(clusters, return_inverse=True)
    totals = np.bincount(cluster_of_person, weights)
    squares = np.bincount(cluster_of_person, weights**2)
    variances = squares + _WORKING_CORRELATION * (totals**2 - squares)
    variances = variances / variances.sum()
    shares = totals / totals.sum()
    return GroupDesign(
        numbers,
        csr_array((weights, (cluster_of_person, patterns))),
        shares,
        centring_loss=float(2 * shares @ variances - shares @ shares),
        degrees_of_freedom=max(1 / float(variances @ variances) - 1, _FEWEST_DEGREES_OF_FREEDOM),
    )
