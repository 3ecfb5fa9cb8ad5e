"""The nodes on which one data set's likelihood is integrated, chosen afresh for the values at hand."""

import math

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.categorical.binning import binned
from simmi.kernels.categorical.information import observed_information
from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.categorical.patterns import collapse
from simmi.kernels.categorical.pruning import with_fewer_tiles
from simmi.kernels.categorical.resolution import STEEPEST, STEP, demands, doubts
from simmi.kernels.vectors.simd import LANES
from simmi.models.categorical.binary_layout import PROBIT_SCALE, blocks_for
from simmi.models.categorical.quadrature import FINEST, MOST_GRID_FACTORS, Rule, rule_for, sobol_rule, usual_radius
from simmi.models.core.model import Curvature
from simmi.models.core.specification import Specification

_NO_SPANS = np.empty((0, 2), np.uint32)
_NO_BINS = (np.empty((0, 2, LANES)), np.empty((0, 4), np.int64))
_MOST_OUTSIDE = 3e-4  # people's worth of posterior that may lie past the grid's edge
_BIN_WIDTH = 2.0  # in posterior SDs


class Integration:
    def __init__(self, data: Responses, spec: Specification, radix: int) -> None:
        k, q, probit, self.people = spec.n_items, spec.n_factors, spec.link == "probit", data.scores.shape[1]
        self.q, self.shape, self.scale = q, (k, q, probit), PROBIT_SCALE if probit else 1.0
        blocks = blocks_for(k, q, radix, self.people // len(data.groups))
        rows, self.counts, origins, self.segments, self.answers = collapse(data.scores, data.bounds, blocks, radix)
        self._patterns = (rows, self.counts, origins, self.segments)
        self._coding = (blocks, radix, probit)
        self._digits = 9.3 + 0.5 * math.log(self.people)  # errors add up over people with random signs
        self._radius = usual_radius(min(q, MOST_GRID_FACTORS), self.people)

    def steepest_allowed(self, is_m0: bool) -> float:
        """The slope per SD past which a loading counts as diverging. One factor can afford the nodes
        to follow a release much further, to its limiting statistic."""
        return {1: 20.0 if is_m0 else 300.0, 2: 20.0}.get(self.q, 8.0) / self.scale

    def _demands(self, values: np.ndarray) -> tuple[float, float]:
        needs = demands(values[None], values, *self.shape, self._digits)
        return needs.item(STEP), needs.item(STEEPEST)

    def _on(self, rule: Rule, steepest: float) -> BinaryProblem:
        reach = min(max(2 * steepest, 5 / self.scale), 1.01 * self.steepest_allowed(is_m0=False))
        return BinaryProblem(
            *self._patterns, *self._coding, rule.step, reach, rule.nodes, *_NO_BINS, _NO_SPANS, rule.tiles
        )

    def _binned(
        self, problem: BinaryProblem, values: np.ndarray, rule: Rule, width: float, allowed: float
    ) -> tuple[BinaryProblem, float]:
        """With a tile for each bin of patterns, where that pays; and the posterior count past the edge."""
        # A short test's grid is as fast as bins, unless it has many patterns that bins suit.
        short = problem.rows.shape[1] <= 3 and len(rule.nodes) <= 4
        short = short and (problem.radix == 3 or len(self.counts) < 400 * len(values))
        if self.q > 1 or short or rule.step < 0.1 or len(self.counts) < 100 * len(values):
            return problem, 0.0
        *patterns, own, sentinels, outside = binned(problem, self.answers, values, rule.beyond, width, allowed)
        return BinaryProblem._make((*patterns, *problem[4:10], own, sentinels, *problem[12:])), outside

    def rough(self, values: np.ndarray) -> BinaryProblem:
        """A cheap problem for getting near a maximum."""
        step, steepest = self._demands(values)
        rule = rule_for(self.q, 1.3 * step, 0.9 * self._radius)
        if len(rule.nodes) <= 2:
            return self._on(rule, steepest)
        return self._binned(self._on(rule, steepest), values, rule, 1.3 * _BIN_WIDTH, math.inf)[0]

    def everywhere(self, values: np.ndarray) -> BinaryProblem:
        """A problem that serves any values about as steep as these."""
        step, steepest = self._demands(values)
        return self._on(rule_for(self.q, step, self._radius), steepest)

    def pruned(self, problem: BinaryProblem, values: np.ndarray) -> BinaryProblem:
        if not 1 < self.q <= MOST_GRID_FACTORS:
            return problem
        negligible = 1e-3 / self.people / len(problem.nodes)
        rows, counts, origins, spans, tiles = with_fewer_tiles(problem, values, negligible)
        return problem._replace(rows=rows, counts=counts, origins=origins, spans=spans, tiles=tiles)

    def curvature(self, values: np.ndarray, quick: bool) -> Curvature:
        """If `quick`, on bins where they serve. A grid that proves too narrow is widened, for good."""
        step, steepest = self._demands(values)
        while True:
            rule = rule_for(self.q, step, self._radius)
            problem, known = self._on(rule, steepest), 0.0
            if quick:
                problem, known = self._binned(problem, values, rule, _BIN_WIDTH, 1e-3 / len(self.counts))
            loglik, gradient, information, outside = observed_information(problem, self.answers, values, rule.beyond)
            if not max(outside, known) > _MOST_OUTSIDE or self._radius > 11:
                return Curvature(problem, values, loglik, gradient, information)
            self._radius *= 1.15

    def doubts(
        self, problem: BinaryProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        return doubts(problem, self.answers, fitted, statuses, centre, self._digits, FINEST.get(self.q, 0.0))

    def second_opinion(self, problem: BinaryProblem, values: np.ndarray) -> BinaryProblem | None:
        """Other nodes of about the same quality, where those of `problem` are not known to be fine enough."""
        step, steepest = self._demands(values)
        if self.q > MOST_GRID_FACTORS:
            return self._on(sobol_rule(self.q, scramble=1), steepest)
        if problem.step > 1.05 * step:
            return self._on(rule_for(self.q, 1.1 * problem.step, self._radius), steepest)
        return None
