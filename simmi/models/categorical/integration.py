"""The nodes on which one data set's likelihood is integrated, chosen afresh for the values at hand."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from simmi.data.responses import Patterns, Responses
from simmi.models.categorical.quadrature import (
    MOST_GRID_FACTORS,
    MOST_OUTSIDE,
    ROUGH_COARSENING,
    ROUGH_RADIUS,
    WIDENING,
    WIDEST,
    Rule,
    digits_for,
    rule_for,
    usual_radius,
)
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification

Problem = Any  # what `kernels.fitting.optimiser.maximise` takes, with a `step`


class Demand(NamedTuple):
    """What some values ask of the nodes."""

    step: float
    steepest: float  # the largest slope per SD


class Integration(ABC):
    patterns: Patterns

    def __init__(self, data: Responses, spec: Specification) -> None:
        self.spec = spec
        self._people = data.scores.shape[1]
        self._digits = digits_for(self._people)
        # A release is judged by its steepest group. Among many, that group has few of the people, so
        # the accuracy is that for two groups of the mean size.
        self._digits_in_release = digits_for(self._people // max(len(data.groups) // 2, 1))
        self.radius = usual_radius(min(spec.n_factors, MOST_GRID_FACTORS), self._people)

    @abstractmethod
    def demand(self, values: np.ndarray) -> Demand: ...

    @abstractmethod
    def doubts(self, problem: Problem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """What each fit still needs, as `Model._needs` gives it."""

    @abstractmethod
    def on(self, rule: Rule, steepest: float) -> Problem:
        """The problem on these nodes, for fits that stop if slopes get much above `steepest`."""

    def _rough_on(self, rule: Rule, steepest: float, values: np.ndarray) -> Problem:
        """The same, with any short cuts that are good enough for getting from `values` to near a maximum."""
        return self.on(rule, steepest)

    @abstractmethod
    def _curvature_on(self, rule: Rule, steepest: float, values: np.ndarray, quick: bool) -> tuple[Curvature, float]:
        """Also the people expected past the grid's edge."""

    def rough(self, values: np.ndarray) -> Problem:
        """A cheap problem for getting near a maximum."""
        step, steepest = self.demand(values)
        rule = rule_for(self.spec.n_factors, ROUGH_COARSENING * step, ROUGH_RADIUS * self.radius)
        return self._rough_on(rule, steepest, values)

    def everywhere(self, values: np.ndarray) -> Problem:
        """A problem that serves any values about as steep as these."""
        step, steepest = self.demand(values)
        return self.on(rule_for(self.spec.n_factors, step, self.radius), steepest)

    def curvature(self, values: np.ndarray, quick: bool) -> Curvature:
        """A grid that proves too narrow is widened, for good."""
        step, steepest = self.demand(values)
        while True:
            rule = rule_for(self.spec.n_factors, step, self.radius)
            near, outside = self._curvature_on(rule, steepest, values, quick)
            if not outside > MOST_OUTSIDE or self.radius > WIDEST:
                return near
            self.radius *= WIDENING
