"""A model's scores, summed within the clusters of its sample."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simmi.models.core.solutions import Curvature
from simmi.models.survey.design import Design
from simmi.models.survey.sandwich import Sandwich, ScoreSums

if TYPE_CHECKING:
    from simmi.models.core.model import Model

_CLUSTERS_PER_POSITION = 8  # with more, their summed squares are kept in their place


class Scatter(NamedTuple):
    """How the scores vary about their group's mean. That mean is what bias moves, so it is no part of a variance."""

    as_sampled: ScoreSums
    if_independent: ScoreSums  # as if each weight were a count of independent people


def sandwich_at(model: "Model", near: Curvature, slots: np.ndarray) -> Sandwich:
    """The usual one, at a maximum: with C clusters, their squared scores are multiplied by C / (C - 1)."""
    design = model.design
    correction = np.sqrt(design.n_clusters / (design.n_clusters - 1))
    sums = (
        correction * (group.pattern_weights @ _pattern_scores(model, near.values, number))
        for number, group in enumerate(design.groups)
    )
    return Sandwich(near, slots, _kept(design, sums, near.values.shape[1]))


def scatter_at(model: "Model", values: np.ndarray) -> Scatter:
    design = model.design
    squares = np.empty(values.shape + values.shape[1:])

    def centred_sums(number: int) -> np.ndarray:
        """It also fills in that group's `squares`, from the same scores."""
        group = design.groups[number]
        scores = _pattern_scores(model, values, number)
        counts = group.pattern_weights.sum(axis=0)
        scores -= counts @ scores / counts.sum()
        squares[number] = scores.T * counts @ scores
        return group.pattern_weights @ scores / np.sqrt(1 - group.centring_loss)

    as_sampled = _kept(design, map(centred_sums, range(len(values))), values.shape[1])
    return Scatter(as_sampled, ScoreSums.from_squares(squares))


def _pattern_scores(model: "Model", values: np.ndarray, group: int) -> np.ndarray:
    return np.vstack(list(model.pattern_scores(values, group)))


def _kept(design: Design, by_group: Iterable[np.ndarray], n_positions: int) -> ScoreSums:
    if design.is_crossed or design.n_clusters < _CLUSTERS_PER_POSITION * n_positions * len(design.groups):
        return ScoreSums(list(by_group), [group.clusters for group in design.groups])
    return ScoreSums.from_squares(np.array([sums.T @ sums for sums in by_group]))
