"""The sandwich, inv(A) B inv(A): A is the information, and B the summed squares of the clusters' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simmi.kernels.fitting.constraints import newton_step
from simmi.models.core.solutions import Curvature

_LEAST_ROOT = 1e-9  # as a share of the largest, for a direction to have any information


class ScoreSums(NamedTuple):
    """Each cluster's summed scores, by the values of each group that it has people in."""

    sums: Sequence[np.ndarray]  # for each group, (its clusters, positions)
    clusters: Sequence[np.ndarray]  # for each group, those clusters' numbers

    @classmethod
    def from_squares(cls, squares: np.ndarray) -> "ScoreSums":
        """As few stand-ins for clusters as give these (groups, positions, positions) summed squares."""
        roots, vectors = np.linalg.eigh(squares)
        sums = np.sqrt(roots.clip(0))[:, :, None] * vectors.swapaxes(1, 2)
        return cls(list(sums), list(np.arange(roots.size).reshape(roots.shape)))

    @property
    def n_clusters(self) -> int:
        return max(int(numbers.max()) for numbers in self.clusters) + 1


class Moves(NamedTuple):
    """Changes that a model's ties do not allow, each to one group's values."""

    groups: np.ndarray
    directions: np.ndarray  # (moves, positions)

    @classmethod
    def of_extras(cls, extras: np.ndarray, n_positions: int) -> "Moves":
        groups, positions = extras.T
        return cls(groups, (positions[:, None] == np.arange(n_positions)).astype(float))


class Sandwich:
    """For the model with these ties, near this point."""

    def __init__(self, near: Curvature, slots: np.ndarray, scores: ScoreSums) -> None:
        self.information = near.information
        self.slots = slots
        self.scores = scores
        n_parameters = int(slots.max()) + 1
        _, _, _, self.inverse, _ = newton_step(near.values, near.gradient, near.information, slots, n_parameters)
        totals = np.zeros((scores.n_clusters, n_parameters))
        for group, (sums, clusters) in enumerate(zip(*scores)):
            totals[clusters] += self._by_slots(sums, group)
        self.influences = totals @ self.inverse  # (clusters, parameters): how far each cluster moves the estimates

    def _by_slots(self, by_positions: np.ndarray, group: int) -> np.ndarray:
        """(rows, parameters) derivatives, from those by one group's values."""
        return by_positions @ (self.slots[group][:, None] == np.arange(len(self.inverse))).astype(float)

    @property
    def covariance(self) -> np.ndarray:
        """Of the free parameters."""
        return self.influences.T @ self.influences

    def _with_parameters(self, moves: Moves) -> np.ndarray:
        """(moves, parameters): the information between them."""
        between = np.zeros((len(moves.groups), len(self.inverse) + 1))  # the last column takes the fixed values
        for group in np.unique(moves.groups):
            rows = np.flatnonzero(moves.groups == group)
            np.add.at(between, (rows[:, None], self.slots[group]), moves.directions[rows] @ self.information[group])
        return between[:, :-1]

    def efficient_scores(self, moves: Moves) -> np.ndarray:
        """(clusters, moves): each cluster's score for each move, when the free parameters are refitted with it."""
        efficient = -self.influences @ self._with_parameters(moves).T
        for group in np.unique(moves.groups):
            columns = np.flatnonzero(moves.groups == group)
            own = self.scores.sums[group] @ moves.directions[columns].T
            efficient[self.scores.clusters[group][:, None], columns] += own
        return efficient

    def score_covariance(self, moves: Moves) -> np.ndarray:
        """(moves, moves), of the summed efficient scores."""
        efficient = self.efficient_scores(moves)
        return efficient.T @ efficient

    def efficient_information(self, moves: Moves) -> np.ndarray:
        """What `score_covariance` would be if the model were right and the people independent."""
        with_values = np.array([direction @ self.information[group] for group, direction in zip(*moves)])
        with_values = with_values.reshape(moves.directions.shape)  # also if there are no moves
        own = with_values @ moves.directions.T * (moves.groups[:, None] == moves.groups)
        between = self._with_parameters(moves)
        return own - between @ self.inverse @ between.T


def variance_ratios(actual: np.ndarray, assumed: np.ndarray) -> np.ndarray:
    """The eigenvalues of inv(assumed) actual, in the directions in which `assumed` has any variance."""
    roots, vectors = np.linalg.eigh(assumed)
    has_variance = roots > _LEAST_ROOT * np.abs(roots).max()
    whitening = vectors[:, has_variance] / np.sqrt(roots[has_variance])
    return np.linalg.eigvalsh(whitening.T @ actual @ whitening)
