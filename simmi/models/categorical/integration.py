"""The nodes on which one binary data set's likelihood is integrated, chosen afresh for the values at hand.

docs/kernels.md explains tiles, bins and pruning.
"""

import math
from typing import NamedTuple

import numpy as np

from simmi.data.responses import Patterns, Responses
from simmi.kernels.categorical.binning import binned
from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.categorical.patterns import collapse
from simmi.kernels.categorical.pruning import with_fewer_tiles
from simmi.kernels.categorical.resolution import STEEPEST, STEP, demands, doubts
from simmi.kernels.coding import RADIX_COMPLETE
from simmi.kernels.vectors.simd import LANES
from simmi.models.categorical.blank_blocks import without_blank_blocks
from simmi.models.categorical.blocks import blocks_for
from simmi.models.categorical.pieces import information_by_pieces
from simmi.models.categorical.quadrature import (
    FINEST,
    MOST_GRID_FACTORS,
    MOST_OUTSIDE,
    WIDENING,
    WIDEST,
    Rule,
    digits_for,
    reach_for,
    rule_for,
    sobol_rule,
    usual_radius,
)
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.families.categorical import LOGITS_PER_UNIT

_NO_SPANS = np.empty((0, 2), np.uint32)
_NO_OWN_NODES = np.empty((0, 2, LANES))
_NO_SENTINELS = np.empty((0, 4), np.int64)

# Accuracy.
_LOGLIK_ALLOWANCE = 1e-3  # for what bins or pruning leave out

# A rough fit's nodes, against the usual ones.
_ROUGH_COARSENING = 1.3
_ROUGH_RADIUS = 0.9
_ROUGH_TILES = 2  # too few for bins to beat

# When bins pay, by timing.
_BIN_WIDTH = 2.0  # in posterior SDs
_FINEST_FOR_BINS = 0.1
_FEWEST_PATTERNS = 100  # in a group
_SHORT_BLOCKS = 3  # a short test has at most this many blocks,
_SHORT_TILES = 4  # and tiles,
_SHORT_PATTERNS = 400  # and needs this many complete patterns in a group

# A second opinion is sought on a grid this much coarser than is needed, and uses a step that much longer.
_DOUBTFULLY_COARSE = 1.05
_OTHER_STEP = 1.1


class Demand(NamedTuple):
    """What some values ask of the nodes."""

    step: float
    steepest: float  # the largest slope per SD


class Integration:
    def __init__(self, data: Responses, spec: Specification, radix: int) -> None:
        """`radix` is 2 for complete data, and 3 with missing answers."""
        self.spec = spec
        self.probit = spec.link == "probit"
        self.scale = LOGITS_PER_UNIT[spec.link]
        self._people = data.scores.shape[1]
        self._radix = radix
        self._blocks = blocks_for(spec.n_items, spec.n_factors, radix, self._people // len(data.groups))
        self._rows, counts, self._origins, segments, answers = collapse(data.scores, data.bounds, self._blocks, radix)
        self.patterns = Patterns(answers, data.weighted(counts), segments)
        self._digits = digits_for(self._people)
        self.radius = usual_radius(min(spec.n_factors, MOST_GRID_FACTORS), self._people)

    def demand(self, values: np.ndarray) -> Demand:
        needs = demands(values[None], values, self.spec.n_items, self.spec.n_factors, self.probit, self._digits)
        return Demand(needs.item(STEP), needs.item(STEEPEST))

    def on(self, rule: Rule, steepest: float) -> BinaryProblem:
        """The problem on these nodes, for fits that stop if slopes get much above `steepest`."""
        return BinaryProblem(
            self._rows,
            self.patterns.counts,
            self._origins,
            self.patterns.segments,
            self._blocks,
            self._radix,
            self.probit,
            rule.step,
            reach_for(self.spec, steepest),
            rule.nodes,
            _NO_OWN_NODES,
            _NO_SENTINELS,
            _NO_SPANS,
            rule.tiles,
            float(self.spec.guessing),
        )

    def _bins_pay(self, rule: Rule) -> bool:
        patterns_per_group = len(self.patterns.counts) / len(self.patterns.segments)
        if self.spec.n_factors > 1 or rule.step < _FINEST_FOR_BINS or patterns_per_group < _FEWEST_PATTERNS:
            return False
        # A short test's grid is as fast as bins, unless it has many patterns that bins suit.
        is_short = self._rows.shape[1] <= _SHORT_BLOCKS and len(rule.nodes) <= _SHORT_TILES
        return not is_short or (self._radix == RADIX_COMPLETE and patterns_per_group >= _SHORT_PATTERNS)

    def _binned(
        self, problem: BinaryProblem, values: np.ndarray, rule: Rule, width: float, allowed_error: float
    ) -> tuple[BinaryProblem, float]:
        """With a tile for each bin of patterns; and the posterior count past the grid's edge."""
        rows, counts, origins, segments, own_nodes, sentinels, outside = binned(
            problem, self.patterns.answers, values, rule.beyond, width, allowed_error
        )
        in_bins = problem._replace(
            rows=rows, counts=counts, origins=origins, segments=segments, own_nodes=own_nodes, sentinels=sentinels
        )
        return in_bins, outside

    def rough(self, values: np.ndarray) -> BinaryProblem:
        """A cheap problem for getting near a maximum."""
        step, steepest = self.demand(values)
        rule = rule_for(self.spec.n_factors, _ROUGH_COARSENING * step, _ROUGH_RADIUS * self.radius)
        problem = self.on(rule, steepest)
        if len(rule.nodes) > _ROUGH_TILES and self._bins_pay(rule):
            problem, _ = self._binned(problem, values, rule, _ROUGH_COARSENING * _BIN_WIDTH, math.inf)
        return problem

    def everywhere(self, values: np.ndarray) -> BinaryProblem:
        """A problem that serves any values about as steep as these."""
        step, steepest = self.demand(values)
        return self.on(rule_for(self.spec.n_factors, step, self.radius), steepest)

    def pruned(self, problem: BinaryProblem, values: np.ndarray) -> BinaryProblem:
        """Without each pattern's blank blocks; or, on a grid of several factors, the tiles far from its posterior."""
        if self.spec.n_factors == 1:
            return without_blank_blocks(problem)
        if self.spec.n_factors > MOST_GRID_FACTORS:
            return problem
        negligible = _LOGLIK_ALLOWANCE / self._people / len(problem.nodes)
        rows, counts, origins, spans, tiles = with_fewer_tiles(problem, values, negligible)
        return problem._replace(rows=rows, counts=counts, origins=origins, spans=spans, tiles=tiles)

    def curvature(self, values: np.ndarray, quick: bool) -> Curvature:
        """If `quick`, on bins where they serve. A grid that proves too narrow is widened, for good."""
        step, steepest = self.demand(values)
        answers, counts, _ = self.patterns
        while True:
            rule = rule_for(self.spec.n_factors, step, self.radius)
            problem = self.on(rule, steepest)
            binned_outside = 0.0
            if quick and self._bins_pay(rule):
                allowed_error = _LOGLIK_ALLOWANCE / len(counts)
                problem, binned_outside = self._binned(problem, values, rule, _BIN_WIDTH, allowed_error)
            loglik, gradient, information, outside = information_by_pieces(problem, answers, values, rule.beyond)
            is_too_narrow = max(outside, binned_outside) > MOST_OUTSIDE
            if not is_too_narrow or self.radius > WIDEST:
                return Curvature(problem, values, loglik, gradient, information)
            self.radius *= WIDENING

    def doubts(
        self, problem: BinaryProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        """What each fit still needs, as `Model._needs` gives it."""
        finest = FINEST.get(self.spec.n_factors, 0.0)
        return doubts(problem, self.patterns.answers, fitted, statuses, centre, self._digits, finest)

    def second_opinion(self, problem: BinaryProblem, values: np.ndarray) -> BinaryProblem | None:
        """Other nodes of about the same quality, where those of `problem` are not known to be fine enough."""
        step, steepest = self.demand(values)
        if self.spec.n_factors > MOST_GRID_FACTORS:
            return self.on(sobol_rule(self.spec.n_factors, scramble=1), steepest)
        if problem.step > _DOUBTFULLY_COARSE * step:
            return self.on(rule_for(self.spec.n_factors, _OTHER_STEP * problem.step, self.radius), steepest)
        return None
