"""The likelihood at one set of values, on nodes chosen for them: what both ways of integrating share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simmi.kernels.factors.folding import folded_rows, unfolded_rows
from simmi.kernels.factors.likelihood import scale_gradients
from simmi.kernels.factors.problem import START, STOP, Answers, Items, Scale
from simmi.kernels.factors.sharpness import sharpness
from simmi.kernels.summed.problem import Bundles
from simmi.models.categorical.quadrature import Rule, rule_for, usual_radius
from simmi.models.factors.common_terms import even_axis
from simmi.models.factors.structure import Structure

NO_PRIORS = np.empty((0, 0))
STEP_SLACK = 1.1  # nodes that are this much too coarse still serve, since most of their error cancels against M0's

CENTRAL_NUDGE = 1e-4  # of a folded value, for central differences
FORWARD_NUDGE = 1e-6
_NEAR_POLE = 0.95  # how much of the way to the logistic's pole the error bound may go
_LEAST_SLOPE = 1e-9
_LONGEST_EFFECT_STEP = 0.9  # so that a testlet whose SD is near 0 can grow
_SHORTEST_EFFECT_STEP = 0.05
_PATTERNS_AT_A_TIME = 8192
_PATTERNS_FOR_A_GUIDE = 300  # in a group


@dataclass(frozen=True)
class Setting:
    """A data set, and how accurately to integrate it."""

    structure: Structure
    answers: Answers
    people: int
    digits: float  # minus the log of the relative error allowed in a pattern's likelihood
    widening: float = 1.0  # of the usual radius
    bundles: tuple[Bundles, ...] = ()  # each factor's answers again, if weighted sums suffice

    def radius(self, n_dimensions: int) -> float:
        return self.widening * usual_radius(n_dimensions, self.people)

    def to_digits(self, digits: float) -> "Setting":
        return replace(self, digits=digits)

    def thinned(self) -> "Setting":
        """With a regular sample of the patterns, weighted to stand for all: enough to guide a climb."""
        answers = self.answers
        stride = np.diff(answers.spans).min() // _PATTERNS_FOR_A_GUIDE
        if stride < 2:
            return self
        counts = answers.counts[::stride].copy()
        spans = -(-answers.spans // stride)  # rounded up
        for group, (start, stop) in enumerate(spans):
            counts[start:stop] *= answers.counts[span_of(answers, group)].sum() / counts[start:stop].sum()
        sample = answers._replace(rows=answers.rows[::stride].copy(), counts=counts, spans=spans)
        return replace(self, answers=sample, bundles=())


class Sharpness(NamedTuple):
    """(..., groups, dimensions) arrays, for the factors' axes and then the testlets."""

    information: np.ndarray
    steepest: np.ndarray


def fold(items: Items, values: np.ndarray) -> np.ndarray:
    return folded_rows(items, np.ascontiguousarray(values).reshape(-1, values.shape[-1])).reshape(values.shape)


def sharpness_of(items: Items, folded: np.ndarray, coefficients: np.ndarray) -> Sharpness:
    information, steepest = sharpness(items, folded.reshape(-1, folded.shape[-1]), coefficients)
    shape = (*folded.shape[:-1], -1)
    return Sharpness(information.reshape(shape), np.maximum(steepest, _LEAST_SLOPE).reshape(shape))


def needed_frequency(precision: np.ndarray, steepest: np.ndarray, setting: Setting) -> np.ndarray:
    """`kernels.categorical.resolution.needed_frequency`, for arrays: 2 pi / the longest step that serves."""
    height = np.sqrt(2 * setting.digits / precision)
    if not setting.structure.on_shared_axes.probit:
        height = np.minimum(height, _NEAR_POLE * np.pi / steepest)
    return setting.digits / height + precision * height / 2


@lru_cache(maxsize=64)
def _effects(n_nodes: int, radius: float) -> np.ndarray:
    return np.column_stack(even_axis(n_nodes, radius))


class Point(ABC):
    """Nothing is computed until it is asked for."""

    items: Items
    coefficients: np.ndarray  # see `Structure`

    def __init__(self, setting: Setting, values: np.ndarray, folded: np.ndarray, like: "Point | None") -> None:
        """The nodes of `like` are kept where they serve, so that the two points' errors cancel."""
        self.setting = setting
        self.structure = setting.structure
        self.values = values
        self.folded = folded
        self.n_factors = self.structure.spec.n_factors
        self.sharpness = sharpness_of(self.items, folded, self.coefficients)
        n_effects = self.n_effects_needed(self.sharpness).item() if self.structure.spec.testlets else 1
        if like and n_effects <= STEP_SLACK * len(like.effects):
            self.effects: np.ndarray = like.effects
        else:
            self.effects = _effects(math.ceil(n_effects), setting.radius(1))

    def n_effects_needed(self, sharp: Sharpness) -> np.ndarray:
        """For each of (..., groups, dimensions): the nodes that the most demanding testlet needs."""
        frequency = needed_frequency(1 + sharp.information, sharp.steepest, self.setting)[..., self.n_factors :]
        step = 2 * np.pi / frequency.max(axis=(-2, -1), initial=2 * np.pi / _LONGEST_EFFECT_STEP)
        return 2 * self.setting.radius(1) / np.maximum(step, _SHORTEST_EFFECT_STEP)

    def shared_step(self, sharp: Sharpness) -> np.ndarray:
        """For each of (..., groups, dimensions) on shared axes: the step that their grid needs."""
        frequency = needed_frequency(1 + sharp.information, sharp.steepest, self.setting)[..., : self.n_factors]
        return 2 * np.pi / frequency.max(axis=(-2, -1))

    @cached_property
    def shared_rule(self) -> Rule:
        items = self.structure.on_shared_axes
        sharp = sharpness_of(items, fold(items, self.values), self.structure.shared_coefficients)
        return rule_for(self.n_factors, self.shared_step(sharp).item(), self.setting.radius(self.n_factors))

    @property
    def step(self) -> float:
        """That of a grid on shared axes that would serve these values."""
        return self.shared_rule.step

    # What each way of integrating gives.

    @cached_property
    @abstractmethod
    def _evaluated(self) -> tuple[np.ndarray, np.ndarray]:
        """The (groups, positions) gradient by the folded values, and each pattern's log-likelihood."""

    @abstractmethod
    def serves(self, models: np.ndarray) -> np.ndarray:
        """Whether these nodes are fine enough for each of (models, groups, positions) values."""

    @abstractmethod
    def folded_information(self, quick: bool) -> np.ndarray:
        """(groups, positions, positions), by the folded values."""

    @abstractmethod
    def folded_scores(self, answers: Answers, group: int) -> np.ndarray:
        """(patterns, positions): the gradients by the folded values, for the group's span of `answers`."""

    @abstractmethod
    def posterior_means(self, group: int, factor: int, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Of a positive function of the factor, standardised within the group, for each of its patterns."""

    @abstractmethod
    def people_outside(self) -> float:
        """The posterior count past the edge of the nodes."""

    # The likelihood, and its derivatives by the values.

    @property
    def by_folded(self) -> np.ndarray:
        return self._evaluated[0]

    @property
    def logliks(self) -> np.ndarray:
        return self._evaluated[1]

    @cached_property
    def loglik(self) -> float:
        return float(self.setting.answers.counts @ self.logliks)

    @property
    def gradient(self) -> np.ndarray:
        return unfolded_rows(self.items, self.values, self.by_folded)

    def _unfolded(self, group: int, rows: np.ndarray) -> np.ndarray:
        """Rows of derivatives by the group's folded values, times the Jacobian J of folding."""
        return unfolded_rows(self.items, self.values[group, None].repeat(len(rows), axis=0), np.ascontiguousarray(rows))

    def unfolded_guide(self, folded_information: np.ndarray) -> np.ndarray:
        """J' information J, which is the information by the values where the gradient is 0."""
        return np.array(
            [self._unfolded(group, self._unfolded(group, matrix).T) for group, matrix in enumerate(folded_information)]
        )

    def unfolded_information(self, folded_information: np.ndarray) -> np.ndarray:
        """The guide, less the gradient times the second derivatives of folding."""
        information = self.unfolded_guide(folded_information)
        nudges = CENTRAL_NUDGE * np.eye(self.values.shape[1])
        for matrix, values, by_folded in zip(information, self.values, self.by_folded):
            held = by_folded[None].repeat(len(nudges), axis=0)
            above = unfolded_rows(self.items, values + nudges, held)
            below = unfolded_rows(self.items, values - nudges, held)
            matrix -= (above - below) / (2 * CENTRAL_NUDGE)
        return (information + information.transpose(0, 2, 1)) / 2

    def pattern_scores(self, group: int) -> Iterator[np.ndarray]:
        start, stop = self.setting.answers.spans[group].tolist()
        for first in range(start, stop, _PATTERNS_AT_A_TIME):
            answers = only(self.setting.answers, group, first, min(first + _PATTERNS_AT_A_TIME, stop))
            yield self._unfolded(group, self.folded_scores(answers, group))

    # Differences of one scale's likelihood.

    def scale_information(self, scales: Iterable[Scale], their_positions: list[np.ndarray], quick: bool) -> np.ndarray:
        """Among each scale's positions, from differences of the exact gradient. Groups are nudged together."""
        n_positions = self.values.shape[1]
        information = np.zeros((len(self.values), n_positions, n_positions))
        for scale, positions in zip(scales, their_positions):
            size = FORWARD_NUDGE if quick else CENTRAL_NUDGE
            nudges = size * (positions[:, None, None] == np.arange(n_positions))
            above, _, _ = scale_gradients(scale, self.folded + nudges)
            below, _, _ = scale_gradients(scale, self.folded[None] if quick else self.folded - nudges)
            falls = (below - above)[..., positions].transpose(1, 0, 2) / (size if quick else 2 * size)
            information[:, positions[:, None], positions] = (falls + falls.transpose(0, 2, 1)) / 2
        return information

    def fill_scores(
        self, logliks: Callable[[np.ndarray], np.ndarray], positions: np.ndarray, scores: np.ndarray
    ) -> None:
        """At these positions, from central differences of the patterns' `logliks` at given folded values."""
        for position in positions:
            nudge = CENTRAL_NUDGE * (np.arange(self.folded.shape[1]) == position)
            scores[:, position] = (logliks(self.folded + nudge) - logliks(self.folded - nudge)) / (2 * CENTRAL_NUDGE)


def span_of(answers: Answers, group: int) -> slice:
    return slice(answers.spans[group, START], answers.spans[group, STOP])


def only(answers: Answers, group: int, start: int, stop: int) -> Answers:
    """With none but these patterns of one group."""
    spans = np.zeros_like(answers.spans)
    spans[group] = start, stop
    return answers._replace(spans=spans)


def group_logliks(scale: Scale, group: int, folded: np.ndarray) -> np.ndarray:
    """Those of the group's patterns on one scale."""
    span = span_of(scale.answers, group)
    _, logliks, _ = scale_gradients(
        scale._replace(answers=only(scale.answers, group, span.start, span.stop)), folded[None]
    )
    return logliks[span]
