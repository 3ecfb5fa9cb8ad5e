"""A partial-invariance fit, and its neighbours: the models that tie one more hypothesis, or release one more.

A neighbour starts from this fit with the information here, as the scan's releases start from M0, and meets the same
doubts. One that fails them is fitted afresh, with all the care for boundaries that a release gets.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simmi.errors import NoSolution
from simmi.kernels.classical.testing import wald_tests
from simmi.kernels.fitting.constraints import newton_step
from simmi.kernels.fitting.optimiser import Climbs, maximise_tied
from simmi.models.categorical.estimates import parameter_covariance
from simmi.models.core.hypotheses import Hypotheses
from simmi.models.core.job import in_parallel, in_turn, is_in_job
from simmi.models.core.model import ACCEPT, REFIT, SOLVE, Model, with_extras
from simmi.models.core.solutions import UNCONVERGED, Releases, Solution

_FITS_IN_A_BATCH = 8  # which a job's cores share
# When few items stay tied, M0's information about the link may be negative, and leads a climb astray. So that of
# each freed value is raised by this share.
_DAMPING = 0.03
_SHARE_OF_TOLERANCE = 0.1  # for a climb whose guide overstates the curvature

Climb = Callable[[Sequence[int]], Climbs]  # quick fits of some hypotheses' neighbours


class _Guide(NamedTuple):
    """What the compiled optimisers need to fit neighbours."""

    problem: Any
    values: np.ndarray
    information: np.ndarray  # by the values
    inverse: np.ndarray  # by the slots


class PartialFit:
    """M0 with the `freed` hypotheses released. Raises `NoSolution` if that does not converge.

    With `exact`, its information is good for standard errors, and not only as a guide.
    """

    def __init__(self, model: Model, tested: Hypotheses, freed: Sequence[int], exact: bool = False) -> None:
        self.model = model
        self.tested = tested
        self.freed = list(freed)
        extras = self._extras(freed)
        self.slots = with_extras(model.slots, extras)
        self._inverse: np.ndarray | None = None
        start = self._climbed_from_m0(freed)
        confirmed = None if exact or self._is_delicate(freed) else self._confirmed(start)
        self.solution = confirmed or model._highest(start, extras)
        if self.solution.trouble == UNCONVERGED:
            raise NoSolution("a release did not converge")

    def with_each_tied(self, hypotheses: Sequence[int]) -> Releases:
        """The fits that each tie one of these, which are among the freed."""

        def climb(batch: Sequence[int]) -> Climbs:
            problem, values, _, inverse = self._guide
            extras, bounds = self._extras_of_each(batch)
            pairs, gaps = self._gaps(extras)
            return maximise_tied(problem, values, inverse, self.slots, pairs, gaps, bounds, self.model.tolerance)

        return self._neighbours(hypotheses, climb, lambda one: [other for other in self.freed if other != one])

    def with_each_released(self, hypotheses: Sequence[int]) -> Releases:
        """The fits that each also release one of these, which are not among the freed."""

        def climb(batch: Sequence[int]) -> Climbs:
            problem, values, information, inverse = self._guide
            extras, bounds = self._extras_of_each(batch)
            tolerance = self.model.tolerance
            return self.model._climb(problem, values, information, self.slots, len(inverse), extras, bounds, tolerance)

        return self._neighbours(hypotheses, climb, lambda released: [*self.freed, released])

    def wald_tests(self, hypotheses: Sequence[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The statistics, df and p-values of some freed hypotheses. Raises `NoSolution` at a boundary.

        An item's thresholds are left out in a group that has an empty category, since some are at their limits.
        """
        model = self.model
        solution = self.solution
        if solution.trouble:
            raise NoSolution(f"the fit with only the anchors tied has no solution: {solution.trouble}")
        extras, bounds = self._extras_of_each(hypotheses)
        pairs, gaps = self._gaps(extras)
        for group, item, _ in _empty_categories(model):
            gaps[np.isin(pairs, solution.slots[group, model.table.thresholds_of(item)]).any(axis=1)] = np.nan
        first, second = pairs.T
        covariance = parameter_covariance(solution.nearby, solution.slots)
        with_gaps = covariance[first] - covariance[second]
        among_gaps = np.ascontiguousarray(with_gaps[:, first] - with_gaps[:, second])
        return wald_tests(gaps, among_gaps, np.arange(len(gaps)), bounds)

    # Fits from M0.

    def _extras(self, hypotheses: Sequence[int]) -> np.ndarray:
        extras, _ = self.tested.extras_of([hypotheses])
        return extras

    def _extras_of_each(self, hypotheses: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """With the bounds that divide them."""
        return self.tested.extras_of([[hypothesis] for hypothesis in hypotheses])

    @cached_property
    def _delicate_items(self) -> set[int]:
        return {*self.model.thin_link, *(item for _, item, _ in _empty_categories(self.model))}

    def _is_delicate(self, freed: Sequence[int]) -> bool:
        """Whether this release may have several maxima, or lie at a limit that only a careful fit keeps to."""
        return bool(self._delicate_items) and not self._delicate_items.isdisjoint(self.tested.item[freed].tolist())

    def _climbed_from_m0(self, freed: Sequence[int]) -> np.ndarray:
        """Values that are likely to be the maximum of this release; or M0's, if a quick climb does not suit it."""
        model = self.model
        near = model.m0.nearby
        if self._is_delicate(freed):
            return model.m0.values
        extras, bounds = self.tested.extras_of([freed])
        groups, positions = extras.T
        guide = near.information.copy()
        guide[groups, positions, positions] *= 1 + _DAMPING
        tolerance = _SHARE_OF_TOLERANCE * model.tolerance
        fitted, _, _ = model._climb(
            model._release_problem, near.values, guide, model.slots, model.n_parameters, extras, bounds, tolerance
        )
        return fitted[0]

    def _confirmed(self, values: np.ndarray) -> Solution | None:
        """The solution, if a Newton step on a quick curvature shows these values to be an interior maximum."""
        model = self.model
        if model._boundary(values, is_m0=False):
            return None
        near = model.curvature(values, quick=True)
        stepped, decrement, move, inverse, flat_slot = newton_step(
            values, near.gradient, near.information, self.slots, int(self.slots.max()) + 1
        )
        if decrement < 0 or not model._confirms_maximum(decrement, move, inverse, flat_slot):
            return None
        self._inverse = inverse
        return Solution(stepped, near.loglik + decrement / 2, self.slots, near)

    # Fits from this one.

    def _gaps(self, extras: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each extra: its slot beside that of the value that it differs from, and by how much it does."""
        values = self.solution.values
        slots = self.solution.slots
        groups, positions = extras.T
        baselines = self.model.usable.argmax(axis=0)[self.model.table.item[positions]]
        pairs = np.column_stack([slots[groups, positions], slots[baselines, positions]])
        return pairs, values[groups, positions] - values[baselines, positions]

    @cached_property
    def _guide(self) -> _Guide:
        near = self.solution.nearby
        inverse = parameter_covariance(near, self.slots) if self._inverse is None else self._inverse
        return _Guide(self.model._narrowed(near.problem, near.values), self.solution.values, near.information, inverse)

    @cached_property
    def _guided_from_here(self) -> Model:
        """A copy of the model that takes this fit for M0, so that the information here guides its refits."""
        model = copy(self.model)
        model.m0_attempt = self.solution
        for cached_from_m0 in ("_guide", "_release_problem"):
            vars(model).pop(cached_from_m0, None)
        return model

    def _neighbours(self, hypotheses: Sequence[int], climb: Climb, freed_in: Callable[[int], list[int]]) -> Releases:
        """For each hypothesis, the fit of the set that is `freed_in` its neighbour."""
        model = self.model
        values, loglik, needs = self._first_attempts(hypotheses, climb)
        if self._delicate_items:
            needs[[self._is_delicate([hypothesis]) for hypothesis in hypotheses]] = SOLVE
        least = model.m0.loglik - model.tolerance  # every neighbour holds M0, so one below this is at a lower peak
        trouble = {}
        for fit in in_turn(np.flatnonzero((needs != ACCEPT) | (loglik < least)).tolist(), "Confirming releases"):
            freed = freed_in(hypotheses[fit])
            extras = self._extras(freed)
            if needs[fit] == REFIT:
                values[fit], loglik[fit], needs[fit] = self._guided_from_here._refits(values[fit].copy(), extras)
            if needs[fit] != ACCEPT or loglik[fit] < least:
                solution = model._highest(self._climbed_from_m0(freed), extras)
                values[fit] = solution.values
                loglik[fit] = solution.loglik
                if solution.trouble:
                    trouble[fit] = solution.trouble
        return Releases(values, loglik, trouble)

    def _first_attempts(self, hypotheses: Sequence[int], climb: Climb) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each neighbour's values and log-likelihood, and what it still needs, as `Model._needs` gives it."""
        model = self.model
        is_plain = not (self.solution.trouble or self._is_delicate(self.freed))
        if is_plain and not model.has_own_optimiser:
            guide = self._guide
            values, loglik, statuses = _in_batches(climb, hypotheses)
            return values, loglik, model._needs(guide.problem, values, statuses, self.solution.nearby.values)

        # Only starts, for a model with an optimiser of its own: these values, with the hypothesis tied.
        values = np.tile(self.solution.values, (len(hypotheses), 1, 1))
        for start, hypothesis in zip(values, hypotheses):
            extras = self._extras([hypothesis])
            start[tuple(extras.T)] -= self._gaps(extras)[1]
        return values, np.full(len(values), np.nan), np.full(len(values), REFIT if is_plain else SOLVE)


def _empty_categories(model: Model) -> list[list[int]]:
    """Rows of (group, item, category), which only a categorical model has."""
    return getattr(model, "empty_categories", [])


def _in_batches(climb: Climb, hypotheses: Sequence[int]) -> Climbs:
    if not is_in_job():
        return climb(hypotheses)
    batches = [hypotheses[at : at + _FITS_IN_A_BATCH] for at in range(0, len(hypotheses), _FITS_IN_A_BATCH)]
    values, loglik, statuses = map(np.concatenate, zip(*in_parallel(climb, batches, "Testing against the anchors")))
    return values, loglik, statuses
