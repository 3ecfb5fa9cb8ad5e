"""The multigroup model for binary items: P(y = 1) = F(loading . eta - threshold)."""

import math
from functools import cached_property

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.information import observed_information, rough_information
from simmi.kernels.likelihood import BinaryProblem
from simmi.kernels.optimiser import maximise
from simmi.kernels.patterns import collapse, marginal_start, tally
from simmi.kernels.resolution import demands, prune
from simmi.models.binary_layout import PROBIT_SCALE, blocks_for, layout_for, split
from simmi.models.hypotheses import Hypotheses
from simmi.models.model import NO_EXTRAS, ONE_MODEL, Curvature, Model
from simmi.models.quadrature import FINEST, MOST_GRID_FACTORS, Rule, rule_for, sobol_rule, usual_radius
from simmi.models.specification import Specification

_UNPRUNED = np.empty((0, 2), np.uint32)
# Logistic slopes per standard deviation past which a loading counts as diverging, by number of factors.
# One factor can afford the nodes to follow a release much further, to its limiting statistic.
_STEEPEST_M0 = {1: 20.0, 2: 20.0}
_STEEPEST_RELEASE = {1: 300.0, 2: 20.0}
_STEEPEST_OTHERWISE = 8.0


class BinaryModel(Model):
    tolerance = 2e-4
    settled = (2e-3, 0.02)

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self.k, self.q, self.probit = spec.n_items, spec.n_factors, spec.link == "probit"
        people = data.scores.shape[1]
        # (groups, items): ones, answers, and whether those bear on an item that varies at all.
        self.ones, self.answered, self.usable, radix = tally(data.scores, data.bounds)
        self.layout = layout_for(spec, self.usable.tobytes())
        self.slots = self.layout.slots
        blocks = blocks_for(self.k, self.q, radix, people // len(data.groups))
        rows, self.counts, self.answers, self.bounds = collapse(data.scores, data.bounds, blocks, radix)
        self._patterns = (rows, self.counts, self.bounds, blocks, radix, self.probit)
        # Quadrature errors add up over people with random signs.
        self._digits = 9.0 + 0.5 * math.log(people)
        self._radius = usual_radius(min(self.q, MOST_GRID_FACTORS), people)
        self._scale = PROBIT_SCALE if self.probit else 1.0

    def hypotheses(self, per_item: bool = False) -> Hypotheses:
        return self.layout.hypotheses[per_item]

    def focal_mean(self, values: np.ndarray) -> float:
        means = self.k + self.k * self.q
        return float(values[-1, means]) * math.copysign(1, sum(values[0, self.k : means : self.q].tolist()))

    def _demands(self, values: np.ndarray) -> list[float]:
        """The step that these values need, and their steepest slope."""
        return demands(values[None], values, self.k, self.q, self.probit, self._digits)[0, :2].tolist()

    def _problem(self, rule: Rule, steepest: float) -> BinaryProblem:
        limit = _STEEPEST_RELEASE.get(self.q, _STEEPEST_OTHERWISE) / self._scale
        reach = min(max(2 * steepest, 5 / self._scale), 1.01 * limit)
        return BinaryProblem(*self._patterns, rule.nodes, rule.step, reach, _UNPRUNED, rule.tiles)

    def starting_values(self) -> np.ndarray:
        values = marginal_start(self.layout.start, self.ones, self.answered, self._scale)
        p = int(self.slots.max()) + 1
        for tolerance, coarseness in ((0.002 * self.data.scores.shape[1], 1.5), (0.01, 1.0)):
            step, steepest = self._demands(values)
            problem = self._problem(rule_for(self.q, step * coarseness, self._radius), steepest)
            guide = rough_information(values, self.answered, self.q, self.probit)
            values = maximise(problem, values, guide, self.slots, p, NO_EXTRAS, ONE_MODEL, tolerance)[0][0]
        return values

    def curvature(self, values: np.ndarray) -> Curvature:
        """The exact curvature, on nodes that are fine and wide enough for these values."""
        step, steepest = self._demands(values)
        radius = self._radius
        while True:
            rule = rule_for(self.q, step, radius)
            problem = self._problem(rule, steepest)
            loglik, gradient, information, posterior = observed_information(problem, self.answers, values, 2e-5)
            if not posterior @ rule.beyond > 3e-4 or radius > 2 * self._radius:
                return Curvature(problem, values, loglik, gradient, information)
            radius *= 1.2

    def _runaway(self, values: np.ndarray, is_m0: bool) -> str:
        k, q = self.k, self.q
        limit = (_STEEPEST_M0 if is_m0 else _STEEPEST_RELEASE).get(q, _STEEPEST_OTHERWISE) / self._scale
        if q == 1:  # the usual case, quickly
            spreads = np.abs(values[:, -1]).tolist()
            if min(spreads) > 0.02 and np.abs(values[:, k : 2 * k]).max() * max(spreads) <= limit:
                return ""
        _, loadings, _, factor = split(values, k, q)
        slopes = np.abs(loadings @ factor)
        spread = np.linalg.norm(factor, axis=2)
        if slopes.max() > limit:
            g, j, _ = np.unravel_index(slopes.argmax(), slopes.shape)
            if (spread[g] / spread[0]).max() > limit / 4:
                return f"the latent variance of group {self.data.groups[g]} diverges"
            return f"the loading of {self.data.items[j]} diverges"
        if is_m0:
            for g, label in enumerate(self.data.groups):
                if (spread[g] <= 0.02 * spread[0]).any():
                    return f"the latent variance of group {label} is zero"
                if (np.abs(factor[g].diagonal()) < 0.02 * spread[g]).any():
                    return f"the factors are perfectly correlated in group {label}"
        return ""

    def _name(self, group: int, position: int, shared: bool) -> str:
        k, q, label = self.k, self.q, self.data.groups[group]
        where = "" if shared else f" in group {label}"
        if position < k:
            return f"the threshold of {self.data.items[position]}{where}"
        if position < k + k * q:
            return f"the loading of {self.data.items[(position - k) // q]}{where}"
        return f"the latent {'mean' if position < k + k * q + q else '(co)variance'} of group {label}"

    @cached_property
    def _pruned(self) -> BinaryProblem:
        near = self.m0.nearby
        tiles = len(near.problem.nodes)
        if tiles <= 3 or self.q > MOST_GRID_FACTORS:
            return near.problem
        return prune(near.problem, near.values, 1e-3 / self.data.scores.shape[1] / tiles)

    def _release_problem(self) -> BinaryProblem:
        return self._pruned

    def _doubtful(self, fitted: np.ndarray) -> np.ndarray:
        problem = self._pruned
        needs = demands(fitted, self.m0.values, self.k, self.q, self.probit, self._digits - 2.5)
        too_coarse = needs[:, 0] < (problem.step if problem.step > FINEST.get(self.q, 0) else 0)
        return too_coarse | (needs[:, 2] > (1.0 if len(problem.spans) else 2.0))

    def integration_error(self) -> float | None:
        """Where the nodes are not known to be fine enough, the most that other nodes change a statistic."""
        m0, scan = self.m0, self.scan()
        step, steepest = self._demands(m0.values)
        if self.q > MOST_GRID_FACTORS:
            other = sobol_rule(self.q, scramble=1)
        elif (used := m0.nearby.problem.step) > 1.05 * step:
            other = rule_for(self.q, 1.1 * used, self._radius)
        else:
            return None
        problem = self._problem(other, steepest)
        tested, p = self.hypotheses(), int(self.slots.max()) + 1
        bounds = np.append(0, tested.bounds)  # M0 first
        loglik = maximise(
            problem, m0.values, m0.nearby.information, self.slots, p, tested.extras, bounds, self.tolerance
        )[1]
        return float(np.nanmax(np.abs(2 * (loglik[1:] - loglik[0]) - scan.statistic)))
