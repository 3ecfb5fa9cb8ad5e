"""The nodes on which one ordered data set's likelihood is integrated, chosen afresh for the values at hand."""

import numpy as np

from simmi.data.responses import MISSING, Patterns, Responses
from simmi.kernels.categorical.patterns import collapse_by_item
from simmi.kernels.ordered.information import by_values, posterior_terms, rough_information
from simmi.kernels.ordered.problem import OrderedProblem
from simmi.kernels.ordered.resolution import demand, doubts
from simmi.kernels.vectors.simd import LANES
from simmi.models.categorical.ordered_layout import ordered_layout
from simmi.models.categorical.quadrature import (
    FINEST,
    MOST_OUTSIDE,
    WIDENING,
    WIDEST,
    Rule,
    digits_for,
    reach_for,
    rule_for,
    usual_radius,
)
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.families.categorical import LOGITS_PER_UNIT

_PATTERNS_AT_A_TIME = 4096
_GUIDE_RADIUS = 3.2  # of the one tile on which the rough information is found

# A rough fit's nodes, against the usual ones.
_ROUGH_COARSENING = 1.3
_ROUGH_RADIUS = 0.9


class OrderedIntegration:
    def __init__(self, data: Responses, spec: Specification, curve: int) -> None:
        self.spec = spec
        n_people = data.scores.shape[1]
        is_skipped = tuple((data.scores.min(axis=1, initial=0) == MISSING).tolist())
        layout = ordered_layout(spec, curve, is_skipped, n_people // len(data.groups))
        self.items, self._entries, radices, self._blocks = layout
        self._rows, counts, _, segments, answers = collapse_by_item(data.scores, data.bounds, self._blocks, radices)
        self.patterns = Patterns(answers, data.weighted(counts), segments)
        self._digits = digits_for(n_people)
        self.radius = usual_radius(1, n_people)

    def demand(self, values: np.ndarray) -> tuple[float, float]:
        """The step that these values need, and their steepest slope."""
        return demand(self.items, values, self._digits)

    def on(self, rule: Rule, steepest: float) -> OrderedProblem:
        """The problem on these nodes, for fits that stop if slopes get much above `steepest`."""
        _, counts, segments = self.patterns
        reach = reach_for(self.spec, steepest)
        return OrderedProblem(self.items, self._rows, counts, segments, self._blocks, rule.nodes, rule.step, reach)

    def everywhere(self, values: np.ndarray) -> OrderedProblem:
        """A problem that serves any values about as steep as these."""
        step, steepest = self.demand(values)
        return self.on(rule_for(1, step, self.radius), steepest)

    def rough(self, values: np.ndarray) -> OrderedProblem:
        """A cheap problem for getting near a maximum."""
        step, steepest = self.demand(values)
        return self.on(rule_for(1, _ROUGH_COARSENING * step, _ROUGH_RADIUS * self.radius), steepest)

    def rough_information(self, values: np.ndarray, answered: np.ndarray) -> np.ndarray:
        one_tile = rule_for(1, 2 * _GUIDE_RADIUS / (LANES - 0.5), _GUIDE_RADIUS).nodes
        by_folded = rough_information(self.items, self._entries, values, answered, one_tile)
        _, information = by_values(self.items, values, np.zeros(by_folded.shape[:2]), by_folded)
        return information

    def doubts(
        self, problem: OrderedProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        """What each fit still needs, as `Model._needs` gives it."""
        return doubts(problem, fitted, statuses, centre, LOGITS_PER_UNIT[self.spec.link], self._digits, FINEST[1])

    def curvature(self, values: np.ndarray) -> Curvature:
        """A grid that proves too narrow is widened, for good."""
        step, steepest = self.demand(values)
        while True:
            rule = rule_for(1, step, self.radius)
            near, outside = self._curvature_on(self.on(rule, steepest), rule.beyond, values)
            if not outside > MOST_OUTSIDE or self.radius > WIDEST:
                return near
            self.radius *= WIDENING

    def _curvature_on(self, problem: OrderedProblem, beyond: np.ndarray, values: np.ndarray) -> tuple[Curvature, float]:
        """Also the people expected past the grid's edge."""
        answers, counts, segments = self.patterns
        n_folded = sum(self.spec.item_categories)  # each item's thresholds and slope
        gradient = np.zeros((len(values), n_folded))
        information = np.zeros((len(values), n_folded, n_folded))
        loglik = outside = 0.0
        for group, first_of_group, end_of_group, _ in segments.tolist():
            for first in range(first_of_group, end_of_group, _PATTERNS_AT_A_TIME):
                stop = min(first + _PATTERNS_AT_A_TIME, end_of_group)
                part_loglik, scores, part_outside = posterior_terms(
                    problem, self._entries, answers, first, stop, values[group], beyond, information[group]
                )
                loglik += part_loglik
                outside += part_outside
                gradient[group] += np.sqrt(counts[first:stop]) @ scores
                information[group] += scores.T @ scores
        return Curvature(problem, values, loglik, *by_values(self.items, values, gradient, information)), outside
