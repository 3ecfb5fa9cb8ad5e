"""Binary and ordered items with testlets or several factors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from simmi.kernels.fitting.climb import CONVERGED, OUT_OF_RANGE, STALLED
from simmi.kernels.fitting.optimiser import maximise
from simmi.kernels.summed.problem import Bundles
from simmi.models.categorical.model import CategoricalModel
from simmi.models.categorical.quadrature import (
    FINEST,
    MOST_GRID_FACTORS,
    MOST_OUTSIDE,
    WIDENING,
    WIDEST,
    digits_for,
    reach_for,
    rule_for,
    sobol_rule,
)
from simmi.models.core.hypotheses import NO_EXTRAS
from simmi.models.core.model import ACCEPT, ONE_MODEL, REFIT, SOLVE, with_extras
from simmi.models.core.orientation import directions
from simmi.models.core.solutions import Curvature, Solution, TraitScores
from simmi.models.factors.climbing import Climbed, climb
from simmi.models.factors.own_axes import OwnAxes, point_at
from simmi.models.factors.point import Point, Setting, fold
from simmi.models.factors.shared_axes import SharedAxes
from simmi.models.factors.starts import from_covariances
from simmi.models.factors.structure import structure_for

# Rough fits.
_ROUGH_DIGITS = 8.0  # of a pattern's likelihood, in the fit that finds starting values
_ROUGH_TOLERANCE = 0.02  # what it leaves to do counts against every release as a spill
_WITHIN_REACH = 0.5  # the log-likelihood that a rough fit may be behind, and still be worth finishing

# A second opinion.
_MORE_DIGITS = 1.4  # times as many
_OTHER_STEP = 1.1  # times one that cannot be finer
_STATISTICS_CHECKED = 8  # the largest, since the error grows with the distance from M0

# Quick fits. Jumps are in logits.
_PAST_HALF = 0.505  # of the limit on slopes: a fit may double them, and so be seen to diverge
_FAR_TRAIT = 2.0  # SDs from the mean, where a change of slope is counted as a jump
_MOST_JUMP = 3.0  # in an item's predictor, for which M0's information is still a guide
_SMALL_JUMP = 0.7  # past this, that guide worsens fast
_HARMLESS_JUMP = 0.25  # within the slack of any axis
_LEAST_DOUBT = 2.0  # the tolerance is divided by this when such a fit is finished
_ERROR_PER_SPILL = 2.0  # see `_are_unfinished`
_MOST_SPILL_ERROR = 0.4  # as a share of the tolerance

# The likelihood is level in a testlet's SD at 0, so a climb from there could not see that it should grow.
_LEAST_STARTING_SD = 0.2  # in logits
_FAINT_SHARE = 1 / 50  # of the tolerance: near 0 the likelihood is far from a quadratic

_SHIFT = 50.0  # makes a standardised trait positive


class Nearby(NamedTuple):
    """A curvature's `problem`."""

    point: Point
    folded_information: np.ndarray | None = None

    @property
    def step(self) -> float:
        return self.point.step


class FactorModel(CategoricalModel):
    """A subclass counts the answers and sets up M0."""

    has_own_optimiser = True

    @cached_property
    def _setting(self) -> Setting:
        structure = structure_for(self.spec, self.patterns)
        people = self.data.scores.shape[1]
        return Setting(structure, structure.answers(self.patterns), people, digits_for(people), bundles=self._bundles())

    def _bundles(self) -> tuple[Bundles, ...]:
        return ()

    # The likelihood.

    @property
    def node_radius(self) -> float:
        return self._setting.radius(1)

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        point = self._wide_enough(values)
        folded_information = point.folded_information(quick)
        information = point.unfolded_information(folded_information)
        return Curvature(Nearby(point, folded_information), values, point.loglik, point.gradient, information)

    def _wide_enough(self, values: np.ndarray) -> Point:
        """Nodes that prove too narrow are widened, for good."""
        while True:
            point = point_at(self._setting, values)
            if self._setting.radius(1) > WIDEST or not point.people_outside() > MOST_OUTSIDE:
                return point
            self._setting = replace(self._setting, widening=WIDENING * self._setting.widening)

    def _problem_for(self, values: np.ndarray) -> Any:
        return Nearby(point_at(self._setting, values))

    def _narrowed(self, problem: Any, values: np.ndarray) -> Any:
        return problem

    def pattern_scores(self, values: np.ndarray, group: int) -> Iterator[np.ndarray]:
        return self._wide_enough(values).pattern_scores(group)

    def trait_scores(self, values: np.ndarray) -> TraitScores:
        point = self._wide_enough(values)
        estimates = self.estimates(values)
        signs = directions(self.table.split(self._as_in_data(values)[0]).loadings)
        eap = np.empty((len(self.patterns.counts), self.spec.n_factors))
        sd = np.empty(eap.shape)
        for group, (start, stop) in enumerate(self._setting.answers.spans):
            for factor, prior_sd in enumerate(np.sqrt(estimates.covariances[group].diagonal())):
                mean = point.posterior_means(group, factor, lambda trait: trait + _SHIFT)
                square = point.posterior_means(group, factor, lambda trait: (trait + _SHIFT) ** 2)
                eap[start:stop, factor] = estimates.means[group, factor] + signs[factor] * prior_sd * (mean - _SHIFT)
                sd[start:stop, factor] = prior_sd * np.sqrt(np.maximum(square - mean**2, 0))
        return TraitScores(eap[self.data.pattern_of_person], sd[self.data.pattern_of_person])

    # Starting values.

    def starting_values(self) -> np.ndarray:
        values = self._from_margins_by(np.ones(self.spec.n_items, bool), self._keyed_template(), self.slots)
        if self._setting.structure.is_separable:
            values = from_covariances(self, values)
        fitted, _ = self._rough_climb(values, self.slots, self.n_parameters)
        return fitted

    def _scouted(self, start: np.ndarray, to_beat: Solution) -> np.ndarray | None:
        if self.empty_categories:  # only `solve` keeps those at their limits
            return start
        fitted, loglik = self._rough_climb(start, to_beat.slots, int(to_beat.slots.max()) + 1)
        return fitted if loglik > to_beat.height - _WITHIN_REACH or self.thin_link else None

    def _rough_climb(self, values: np.ndarray, slots: np.ndarray, n_parameters: int) -> tuple[np.ndarray, float]:
        """On coarse nodes, with a loose tolerance: the values and log-likelihood that it reaches."""
        point = point_at(self._setting.to_digits(_ROUGH_DIGITS), values)
        guide = self._rough_guide(point)
        fitted, loglik, _ = self._climb(
            Nearby(point), values, guide, slots, n_parameters, NO_EXTRAS, ONE_MODEL, _ROUGH_TOLERANCE
        )
        return fitted[0], loglik[0]

    def _rough_guide(self, point: Point) -> np.ndarray:
        sample = point_at(point.setting.thinned(), point.values, like=point)
        return sample.unfolded_guide(sample.folded_information(quick=True))

    # Climbs.

    def _climb(
        self,
        problem: Any,
        start: np.ndarray,
        information: np.ndarray,
        slots: np.ndarray,
        n_parameters: int,
        extras: np.ndarray,
        bounds: np.ndarray,
        tolerance: float,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        point = problem.point
        if isinstance(point, SharedAxes):
            compiled = point.problem(self._reach(point))
            return maximise(compiled, start, information, slots, n_parameters, extras, bounds, tolerance)
        if point.values is not start:
            point = point_at(point.setting, start, like=point)
        climbs = [
            self._climb_from(point, information, with_extras(slots, freed), tolerance)
            for freed in np.split(extras, bounds[1:-1])
        ]
        fitted, logliks, statuses = map(np.array, zip(*climbs))
        return fitted, logliks, statuses

    def _climb_from(self, point: Point, guide: np.ndarray, slots: np.ndarray, tolerance: float) -> Climbed:
        """On the factors' own axes, and then on shared ones if the correlations come too close to 1."""
        climbed = climb(point, guide, slots, tolerance, self._has_diverged)
        if climbed.status != OUT_OF_RANGE or self._has_diverged(climbed.values):
            return climbed
        shared = SharedAxes(point.setting, climbed.values)
        fitted, logliks, _ = self._climb(
            Nearby(shared), climbed.values, guide, slots, int(slots.max()) + 1, NO_EXTRAS, ONE_MODEL, tolerance
        )
        return Climbed(fitted[0], logliks[0], STALLED)  # the guide is poor here, so only `solve` may accept it

    def _reach(self, point: Point) -> float:
        """The slope at which a fit on the point's nodes should stop."""
        steepest = min(point.sharpness.steepest.max(), _PAST_HALF * self._steepest_allowed(is_m0=False))
        return reach_for(self.spec, float(steepest))

    def solve(self, values: np.ndarray, slots: np.ndarray, is_m0: bool = False) -> Solution:
        return super().solve(self._lifted(values), slots, is_m0)

    def _lifted(self, values: np.ndarray) -> np.ndarray:
        """With no testlet's SD near 0; the same array if none is."""
        least = _LEAST_STARTING_SD / self.logits_per_unit
        positions = self.table.testlet_variances
        faint = positions[np.abs(values[0, positions]) < least]
        if len(faint):
            values = values.copy()
            values[:, faint] = least
        return values

    # Releases.

    @cached_property
    def _guide(self) -> np.ndarray:
        """The information where releases start."""
        near = self.m0.nearby
        start = self._lifted(near.values)
        return near.information if start is near.values else self.curvature(start, quick=True).information

    def _quick_fits(
        self, problem: Any, start: np.ndarray, extras: np.ndarray, bounds: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        point = problem.point
        if self._lifted(self.m0.nearby.values) is not self.m0.nearby.values:
            start = self._lifted(start)
            tolerance *= _FAINT_SHARE
        if isinstance(point, OwnAxes) and problem.folded_information is not None:
            fitted, loglik, statuses = self._fits_by_factor(problem, start, extras, bounds, tolerance)
        else:
            fitted, loglik, statuses = self._climb(
                problem, start, self._guide, self.slots, self.n_parameters, extras, bounds, tolerance
            )
        needs = np.full(len(fitted), ACCEPT)
        if isinstance(point, SharedAxes):
            needs[~point.serves(fitted)] = REFIT
        needs[(statuses != CONVERGED) | (self._jumps(point, fitted) > _MOST_JUMP)] = SOLVE
        return fitted, loglik, self._with_strays_doubted(needs, fitted, start)

    def _fits_by_factor(
        self, near: Any, start: np.ndarray, extras: np.ndarray, bounds: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Releases within one factor are fitted on its axis, and finished on the whole likelihood if need be."""
        point = near.point
        freed = [extras[first:stop] for first, stop in pairwise(bounds.tolist())]
        factor_of_extra = self.spec.loads.argmax(axis=1)[self.table.item[extras[:, 1]]].tolist()
        factors = [set(factor_of_extra[first:stop]) or {0} for first, stop in pairwise(bounds.tolist())]
        fitted = np.tile(start, (len(freed), 1, 1))
        loglik = np.empty(len(freed))
        statuses = np.full(len(freed), CONVERGED)
        is_unfinished = np.ones(len(freed), bool)
        for factor in range(self.spec.n_factors):
            models = [model for model, touched in enumerate(factors) if touched == {factor}]
            if models:
                fitted[models], loglik[models], statuses[models] = maximise(
                    point.problem(factor, self._reach(point), near.folded_information),
                    start,
                    self._guide,
                    self.slots,
                    self.n_parameters,
                    np.concatenate([freed[model] for model in models]),
                    np.cumsum([0, *(len(freed[model]) for model in models)]),
                    tolerance,
                )
                is_unfinished[models] = self._are_unfinished(near, factor, fitted[models])

        for model in np.flatnonzero(is_unfinished & (statuses == CONVERGED)):
            from_there = point_at(point.setting, fitted[model].copy(), like=point)
            slots = with_extras(self.slots, freed[model])
            doubt = _LEAST_DOUBT * max(1.0, self._jumps(point, fitted[model, None]).item() / _SMALL_JUMP) ** 3
            climbed = self._climb_from(from_there, self._guide, slots, self.tolerance / doubt)
            fitted[model], loglik[model], statuses[model] = climbed
        return fitted, loglik, statuses

    def _are_unfinished(self, near: Any, factor: int, fitted: np.ndarray) -> np.ndarray:
        """Whether each fit went too far for the axis, or for treating all but one factor's items as a quadratic.

        The *spill* is the squared distance that those others moved, in standard errors. The quadratic gets
        their pull wrong by a share that grows with the jump. The constant is empirical.
        """
        point = near.point
        moves = fold(point.items, fitted) - point.folded
        moves[..., point.structure.own_positions[factor]] = 0.0
        by_group = moves.transpose(1, 0, 2)
        spills = np.abs((by_group @ near.folded_information * by_group).sum(axis=-1)).sum(axis=0)
        jumps = self._jumps(point, fitted)
        are_unfinished = ~(_ERROR_PER_SPILL * spills * jumps < _MOST_SPILL_ERROR * self.tolerance)
        may_need_finer = ~are_unfinished & (jumps > _HARMLESS_JUMP)
        if self.spec.testlets:  # a jump takes no account of their SDs
            may_need_finer = ~are_unfinished
        if may_need_finer.any():
            are_unfinished[may_need_finer] = ~point.serves(fitted[may_need_finer])
        return are_unfinished

    def _jumps(self, point: Point, fitted: np.ndarray) -> np.ndarray:
        """For each fit, the largest change from the point in an item's predictor."""
        changes = self.table.split(np.abs(fold(point.items, fitted) - point.folded))
        jumps = np.maximum(changes.thresholds.max(axis=(1, 2)), _FAR_TRAIT * changes.loadings.max(axis=(1, 2, 3)))
        return jumps * self.logits_per_unit

    def integration_error(self) -> float | None:
        """Where the nodes are not known to be fine enough, the most that other nodes change a statistic."""
        point = self.m0.nearby.problem.point
        other = self._second_opinion(point)
        scan = self.scan()
        is_interior = np.isfinite(scan.statistic)
        is_interior[list(scan.releases.trouble)] = False
        if other is None or not is_interior.any():
            return None
        largest = np.flatnonzero(is_interior)[np.argsort(scan.statistic[is_interior])[-_STATISTICS_CHECKED:]]
        logliks = np.array([self._like(other, values).loglik for values in scan.releases.values[largest]])
        return float(np.abs(2 * (logliks - other.loglik) - scan.statistic[largest]).max())

    def _second_opinion(self, point: Point) -> Point | None:
        """M0 on other nodes, unless those of `point` are known to be fine enough."""
        n_factors = self.spec.n_factors
        if isinstance(point, OwnAxes):
            if n_factors <= MOST_GRID_FACTORS:
                return None
            finer = replace(point.setting, digits=_MORE_DIGITS * point.setting.digits)
            return point_at(replace(finer, widening=WIDENING * finer.widening), self.m0.values)
        if n_factors > MOST_GRID_FACTORS:
            return SharedAxes(point.setting, self.m0.values, rule=sobol_rule(n_factors, scramble=1))
        if point.shared_step(point.sharpness) < FINEST[n_factors]:
            rule = rule_for(n_factors, _OTHER_STEP * FINEST[n_factors], point.setting.radius(n_factors))
            return SharedAxes(point.setting, self.m0.values, rule=rule)
        return None

    @staticmethod
    def _like(point: Point, values: np.ndarray) -> Point:
        if isinstance(point, SharedAxes):
            return SharedAxes(point.setting, values, point, point.rule)
        return point_at(point.setting, values, like=point)

    # Boundaries. A testlet's variance of 0 is none, since its SD may have either sign.

    def _steepest_allowed(self, is_m0: bool) -> float:
        """M0's limit for a release too, since this likelihood cannot afford the nodes to go further."""
        return super()._steepest_allowed(is_m0=True)

    def _has_diverged(self, values: np.ndarray) -> bool:
        return bool(self._boundary(values, is_m0=False))

    def _boundary(self, values: np.ndarray, is_m0: bool) -> str:
        for position in self.table.testlet_variances:
            if abs(values[0, position]) > self._steepest_allowed(is_m0):
                return f"{self._name(0, position, shared=True)} diverges"
        return super()._boundary(values, is_m0)
