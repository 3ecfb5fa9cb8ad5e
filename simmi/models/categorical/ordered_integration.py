"""Integration for ordered items on one factor."""

import numpy as np

from simmi.data.responses import MISSING, Patterns, Responses
from simmi.kernels.categorical.patterns import collapse_by_item
from simmi.kernels.ordered.information import by_values, posterior_terms, rough_information
from simmi.kernels.ordered.problem import OrderedProblem
from simmi.kernels.ordered.resolution import demand, doubts
from simmi.kernels.vectors.simd import LANES
from simmi.models.categorical.integration import Demand, Integration
from simmi.models.categorical.ordered_layout import ordered_layout
from simmi.models.categorical.quadrature import FINEST, Rule, reach_for, rule_for
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.families.categorical import LOGITS_PER_UNIT

_PATTERNS_AT_A_TIME = 4096
_GUIDE_RADIUS = 3.2  # of the one tile on which the rough information is found


class OrderedIntegration(Integration):
    def __init__(self, data: Responses, spec: Specification, curve: int) -> None:
        super().__init__(data, spec)
        is_skipped = tuple((data.scores.min(axis=1, initial=0) == MISSING).tolist())
        layout = ordered_layout(spec, curve, is_skipped, self._people // len(data.groups))
        self.items, self._entries, radices, self._blocks = layout
        self._rows, counts, _, segments, answers = collapse_by_item(data.scores, data.bounds, self._blocks, radices)
        self.patterns = Patterns(answers, data.weighted(counts), segments)

    def demand(self, values: np.ndarray) -> Demand:
        return Demand(*demand(self.items, values, self._digits))

    def on(self, rule: Rule, steepest: float) -> OrderedProblem:
        _, counts, segments = self.patterns
        reach = reach_for(self.spec, steepest)
        return OrderedProblem(self.items, self._rows, counts, segments, self._blocks, rule.nodes, rule.step, reach)

    def rough_information(self, values: np.ndarray, answered: np.ndarray) -> np.ndarray:
        one_tile = rule_for(1, 2 * _GUIDE_RADIUS / (LANES - 0.5), _GUIDE_RADIUS).nodes
        by_folded = rough_information(self.items, self._entries, values, answered, one_tile)
        _, information = by_values(self.items, values, np.zeros(by_folded.shape[:2]), by_folded)
        return information

    def doubts(
        self, problem: OrderedProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        logits = LOGITS_PER_UNIT[self.spec.link]
        return doubts(problem, fitted, statuses, centre, logits, self._digits_in_release, FINEST[1])

    def _curvature_on(self, rule: Rule, steepest: float, values: np.ndarray, quick: bool) -> tuple[Curvature, float]:
        """It is always exact."""
        problem = self.on(rule, steepest)
        answers, counts, segments = self.patterns
        n_folded = sum(self.spec.item_categories)  # each item's thresholds and slope
        gradient = np.zeros((len(values), n_folded))
        information = np.zeros((len(values), n_folded, n_folded))
        loglik = outside = 0.0
        for group, first_of_group, end_of_group, _ in segments.tolist():
            for first in range(first_of_group, end_of_group, _PATTERNS_AT_A_TIME):
                stop = min(first + _PATTERNS_AT_A_TIME, end_of_group)
                part_loglik, scores, part_outside = posterior_terms(
                    problem, self._entries, answers, first, stop, values[group], rule.beyond, information[group]
                )
                loglik += part_loglik
                outside += part_outside
                gradient[group] += np.sqrt(counts[first:stop]) @ scores
                information[group] += scores.T @ scores
        return Curvature(problem, values, loglik, *by_values(self.items, values, gradient, information)), outside
