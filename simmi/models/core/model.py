"""What binary and linear models share: M0, releases from it, and the scan of single releases."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simmi.data.responses import Responses
from simmi.errors import NoSolution
from simmi.kernels.classical.testing import likelihood_ratio_tests
from simmi.kernels.fitting.constraints import efficient_scores, newton_step
from simmi.kernels.fitting.optimiser import CONVERGED, maximise
from simmi.kernels.subsets import fix_scale
from simmi.models.core.hypotheses import Hypotheses
from simmi.models.core.specification import Specification

NO_EXTRAS = np.empty((0, 2), np.int64)
ONE_MODEL = np.zeros(2, np.int64)
UNCONVERGED = "it did not converge"


class Curvature(NamedTuple):
    """The log-likelihood around a point, by each group's own values."""

    problem: Any
    values: np.ndarray
    loglik: float
    gradient: np.ndarray
    information: np.ndarray


class Solution(NamedTuple):
    """A fit. With `trouble` it is not an interior maximum: at a boundary, its log-likelihood is the
    limit; if it did not converge, NaN."""

    values: np.ndarray
    loglik: float
    slots: np.ndarray
    nearby: Curvature  # one small Newton step away
    trouble: str = ""


class Releases(NamedTuple):
    values: np.ndarray  # (models, groups, D)
    loglik: np.ndarray
    trouble: dict[int, str]  # as in `Solution`, for the models that have any

    def require_convergence(self) -> None:
        if UNCONVERGED in self.trouble.values():
            raise NoSolution("a release did not converge")


class Scan(NamedTuple):
    """Likelihood-ratio tests of single releases against M0. NaN where untestable or unconverged."""

    statistic: np.ndarray
    df: np.ndarray
    p: np.ndarray
    releases: Releases


def with_extras(slots: np.ndarray, extras: np.ndarray) -> np.ndarray:
    """The slots of the model in which each of `extras` is a parameter of its own."""
    slots = slots.copy()
    slots[extras[:, 0], extras[:, 1]] = slots.max() + 1 + np.arange(len(extras))
    return slots


class Model(ABC):
    """One specification on one data set. Fits are made when first asked for, and shared by all methods."""

    tolerance: float  # the error allowed in a test statistic, from stopping early
    settled: tuple[float, float]  # the Newton decrement and move under which a point is a maximum
    slots: np.ndarray  # M0's
    usable: np.ndarray  # (groups, items): whether the group's answers bear on the item's parameters

    def __init__(self, data: Responses, spec: Specification) -> None:
        self.data, self.spec = data, spec
        self._scans: dict[bool, Scan] = {}

    @property
    def n_parameters(self) -> int:
        return int(self.slots.max()) + 1

    @property
    def held_items(self) -> list[int]:
        """Items whose thresholds are free in every fit; see `one_sided`."""
        return []

    def unlinked(self, items: np.ndarray) -> str:
        """Why these items, as booleans, do not put all groups on one scale; or the empty string."""
        for f, loads in enumerate(self.spec.loads.T):
            answered, linked = self.usable[:, loads & items], np.arange(len(self.usable)) == 0
            for _ in linked:
                linked = linked | answered[:, answered[linked].any(axis=0)].any(axis=1)
            if not linked.all():
                factor = f" on factor {f + 1}" * (self.spec.n_factors > 1)
                return (
                    f"none that varies{factor} is shared by group "
                    f"'{self.data.groups[linked.argmin()]}' and the reference"
                )
        return ""

    @property
    def loglik_offset(self) -> float:
        """What to add to a log-likelihood to put it in the data's own units."""
        return 0.0

    @abstractmethod
    def hypotheses(self, per_item: bool = False) -> Hypotheses: ...

    @abstractmethod
    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        """If `quick`, it need only be right to the tolerance of a test, and its problem only near `values`."""

    @abstractmethod
    def focal_mean(self, values: np.ndarray) -> float:
        """The last group's mean on the first factor."""

    @abstractmethod
    def starting_values(self) -> np.ndarray:
        """Values near M0's solution."""

    @abstractmethod
    def _runaway(self, values: np.ndarray, is_m0: bool) -> str:
        """Why these values are at a boundary, or the empty string."""

    @abstractmethod
    def _name(self, group: int, position: int, shared: bool) -> str: ...

    @abstractmethod
    def _problem_for(self, values: np.ndarray) -> Any:
        """What the kernels need for a fit from these values."""

    def _narrowed(self, problem: Any, values: np.ndarray) -> Any:
        """The problem made faster, for fits that stay near these values."""
        return problem

    def _doubts(self, problem: Any, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """For each fit: 0 to accept it, 1 to fit again on a problem made around it, 2 to `solve` it."""
        return 2 * (statuses != CONVERGED)

    def solve(self, values: np.ndarray, slots: np.ndarray, is_m0: bool = False) -> Solution:
        """The careful way to a maximum: it is accepted only when the information there confirms it."""
        p = self.n_parameters if slots is self.slots else int(slots.max()) + 1
        reached = -np.inf
        for attempt in range(20):
            near = self.curvature(values, quick=is_m0 and attempt < 2)
            if not np.isfinite(near.loglik):
                break
            stepped, decrement, move, _, weak = newton_step(values, near.gradient, near.information, slots, p)
            trouble = self._runaway(values, is_m0)
            if weak < 0 and decrement < self.settled[0] and move < self.settled[1]:
                return Solution(stepped, near.loglik + decrement / 2, slots, near, trouble)
            if trouble:
                # If the gain left falls as a power of the value, the Newton step shows which power.
                left = decrement / (1 - min(move, 1.0) / 2) if 0 < decrement < 1 else 0.0
                return Solution(values, near.loglik + left, slots, near, trouble)
            if decrement < self.settled[0] and abs(near.loglik - reached) < self.tolerance / 60:
                drift = slots == weak if weak >= 0 else np.abs(stepped - values)
                g, d = np.unravel_index(drift.argmax(), drift.shape)
                name = self._name(int(g), int(d), shared=(slots == slots[g, d]).sum() > 1)
                return Solution(values, near.loglik, slots, near, f"the data do not bound {name}")
            reached, tolerance = near.loglik, self.tolerance / 200
            values = maximise(
                self._problem_for(values), values, near.information, slots, p, NO_EXTRAS, ONE_MODEL, tolerance
            )[0][0]
        return Solution(values, np.nan, slots, near, UNCONVERGED)

    @cached_property
    def m0_attempt(self) -> Solution:
        return self.solve(self.starting_values(), self.slots, is_m0=True)

    @property
    def m0(self) -> Solution:
        """The fully invariant model. Raises `NoSolution` unless it has an interior maximum."""
        if self.m0_attempt.trouble:
            raise NoSolution(f"M0 has no solution: {self.m0_attempt.trouble}")
        return self.m0_attempt

    def release(self, extras: np.ndarray, bounds: np.ndarray, tolerance: float | None = None) -> Releases:
        """Maximum-likelihood fits of M0 plus each run of `extras`."""
        near = self.m0.nearby
        fitted, loglik, doubt = self._maximise(
            self._release_problem, near.values, extras, bounds, tolerance or self.tolerance
        )
        trouble = {}
        for m in doubt.nonzero()[0].tolist():
            own, level = extras[bounds[m] : bounds[m + 1]], doubt[m]
            for _ in range(3):
                if level == 1:
                    problem = self._narrowed(self._problem_for(fitted[m]), fitted[m])
                    again = self._maximise(problem, fitted[m], own, np.array([0, len(own)]), self.tolerance / 50)
                    (fitted[m],), (loglik[m],), (level,) = again
            if level:
                solution = self.solve(fitted[m], with_extras(self.slots, own))
                fitted[m], loglik[m] = solution.values, solution.loglik
                if solution.trouble:
                    trouble[m] = solution.trouble
        return Releases(fitted, loglik, trouble)

    @cached_property
    def _release_problem(self) -> Any:
        return self._narrowed(self.m0.nearby.problem, self.m0.nearby.values)

    def _maximise(
        self, problem: Any, start: np.ndarray, extras: np.ndarray, bounds: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values, log-likelihoods and levels of doubt, as in `_doubts`."""
        guide, p = self.m0.nearby.information, self.n_parameters
        fitted, loglik, status = maximise(problem, start, guide, self.slots, p, extras, bounds, tolerance)
        return fitted, loglik, self._doubts(problem, fitted, status, start)

    def partial(self, released: Sequence[int], per_item: bool = False) -> Solution:
        """The partial-invariance model that frees the given hypotheses."""
        if not len(released):
            return self.m0
        extras, bounds = self.hypotheses(per_item).extras_of([released])
        return self.solve(self.release(extras, bounds).values[0], with_extras(self.slots, extras))

    def scan(self, per_item: bool = False) -> Scan:
        if per_item not in self._scans:
            self._scans[per_item] = self._scanned(per_item)
        return self._scans[per_item]

    def _scanned(self, per_item: bool) -> Scan:
        tested = self.hypotheses(per_item)
        releases = self.release(tested.extras, tested.bounds)
        statistic, p = likelihood_ratio_tests(releases.loglik - self.m0.loglik, tested.df)
        return Scan(statistic, tested.df, p, releases)

    def quadratic(self, near: Curvature, tested: Hypotheses) -> tuple[np.ndarray, np.ndarray]:
        """U and V such that, near that point, freeing the extras S gains U_S' inv(V_SS) U_S in chi-square."""
        k, q = self.spec.n_items, self.spec.n_factors
        score, information = efficient_scores(
            near.gradient, near.information, self.slots, self.n_parameters, tested.extras
        )
        fix_scale(score, information, near.values, tested.extras, tested.baselines, k, q)
        return score + information @ tested.differences(near.values), information
