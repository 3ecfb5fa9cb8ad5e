"""The multigroup model for graded or partial-credit items on one factor, on the tuned kernels."""

import numpy as np

from simmi.data.responses import MISSING, Patterns, Responses
from simmi.kernels.categorical.patterns import collapse_by_item
from simmi.kernels.ordered.information import by_values, posterior_terms, rough_information
from simmi.kernels.ordered.problem import OrderedProblem
from simmi.kernels.ordered.resolution import demand, doubts
from simmi.kernels.ordered.starting import ordered_start
from simmi.kernels.vectors.simd import LANES
from simmi.models.categorical.model import CategoricalModel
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
from simmi.models.core.hypotheses import NO_EXTRAS
from simmi.models.core.model import ONE_MODEL
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.families.ordered import OrderedFamily

_PATTERNS_AT_A_TIME = 4096
_GUIDE_RADIUS = 3.2  # of the one tile on which the rough information is found

# The fit that finds starting values, against the usual ones.
_ROUGH_TOLERANCE = 0.1
_ROUGH_COARSENING = 1.3
_ROUGH_RADIUS = 0.9


class OrderedModel(CategoricalModel):
    family: OrderedFamily

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        scores = self.data.scores
        n_people = scores.shape[1]
        is_skipped = tuple((scores.min(axis=1, initial=0) == MISSING).tolist())
        curve = self.family.curve(spec.link)
        self._items, self._entries, radices, self._blocks = ordered_layout(
            self.spec, curve, is_skipped, n_people // len(data.groups)
        )
        self._rows, counts, _, segments, answers = collapse_by_item(scores, data.bounds, self._blocks, radices)
        self._patterns = Patterns(answers, counts, segments)
        self._digits = digits_for(n_people)
        self._radius = usual_radius(1, n_people)
        self._count_and_arrange()

    @property
    def patterns(self) -> Patterns:
        return self._patterns

    def starting_values(self) -> np.ndarray:
        """From the items' margins and covariances, and then a loose climb on coarse nodes."""
        values = ordered_start(self._items, self.category_counts, self.within_products, self.logits_per_unit)
        one_tile = rule_for(1, 2 * _GUIDE_RADIUS / (LANES - 0.5), _GUIDE_RADIUS).nodes
        rough = rough_information(self._items, self._entries, values, self.answered, one_tile)
        _, guide = by_values(self._items, values, np.zeros(rough.shape[:2]), rough)
        step, steepest = demand(self._items, values, self._digits)
        problem = self._on(rule_for(1, _ROUGH_COARSENING * step, _ROUGH_RADIUS * self._radius), steepest)
        fitted, _, _ = self._climb(
            problem, values, guide, self.slots, self.n_parameters, NO_EXTRAS, ONE_MODEL, _ROUGH_TOLERANCE
        )
        return fitted[0]

    def _on(self, rule: Rule, steepest: float) -> OrderedProblem:
        """The problem on these nodes, for fits that stop if slopes get much above `steepest`."""
        _, counts, segments = self.patterns
        reach = reach_for(self.spec, steepest)
        return OrderedProblem(self._items, self._rows, counts, segments, self._blocks, rule.nodes, rule.step, reach)

    def _problem_for(self, values: np.ndarray) -> OrderedProblem:
        step, steepest = demand(self._items, values, self._digits)
        return self._on(rule_for(1, step, self._radius), steepest)

    def _needs(
        self, problem: OrderedProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        return doubts(problem, fitted, statuses, centre, self.logits_per_unit, self._digits, FINEST[1])

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        """It is always exact. A grid that proves too narrow is widened, for good."""
        step, steepest = demand(self._items, values, self._digits)
        while True:
            rule = rule_for(1, step, self._radius)
            near, outside = self._curvature_on(self._on(rule, steepest), rule.beyond, values)
            if not outside > MOST_OUTSIDE or self._radius > WIDEST:
                return near
            self._radius *= WIDENING

    def _curvature_on(self, problem: OrderedProblem, beyond: np.ndarray, values: np.ndarray) -> tuple[Curvature, float]:
        """Also the people expected past the grid's edge."""
        answers, counts, segments = self.patterns
        n_folded = self.table.thresholds.size + self.table.loadings.size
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
        return Curvature(problem, values, loglik, *by_values(self._items, values, gradient, information)), outside
