"""What binary and linear models share: M0, releases from it, and the scan of single releases."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simmi.data.responses import Responses
from simmi.errors import NoSolution
from simmi.kernels.constraints import efficient_scores, newton_step
from simmi.kernels.optimiser import CONVERGED, maximise
from simmi.kernels.testing import likelihood_ratio_tests
from simmi.models.hypotheses import Hypotheses
from simmi.models.specification import Specification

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

    def __init__(self, data: Responses, spec: Specification) -> None:
        self.data, self.spec = data, spec
        self._scans: dict[bool, Scan] = {}

    @abstractmethod
    def hypotheses(self, per_item: bool = False) -> Hypotheses: ...

    @abstractmethod
    def curvature(self, values: np.ndarray) -> Curvature: ...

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

    def _release_problem(self) -> Any:
        return self.m0.nearby.problem

    def _doubtful(self, fitted: np.ndarray) -> np.ndarray | bool:
        """Which releases went too far for `_release_problem` to be trusted."""
        return False

    def solve(self, values: np.ndarray, slots: np.ndarray, is_m0: bool = False) -> Solution:
        """The careful way to a maximum: it is accepted only when the information there confirms it."""
        p = int(slots.max()) + 1
        for _ in range(12):
            near = self.curvature(values)
            if not np.isfinite(near.loglik):
                break
            stepped, decrement, move, _, weak = newton_step(values, near.gradient, near.information, slots, p)
            trouble = self._runaway(values, is_m0)
            if weak < 0 and decrement < self.settled[0] and move < self.settled[1]:
                return Solution(stepped, near.loglik + decrement / 2, slots, near, trouble)
            if trouble:
                # On the way to infinity, the gain that is left is 1.5 to 2 Newton decrements.
                left = 1.75 * decrement if weak < 0 and decrement < 1 else 0.0
                return Solution(values, near.loglik + left, slots, near, trouble)
            if decrement < self.settled[0] / 200:
                drift = slots == weak if weak >= 0 else np.abs(stepped - values)
                g, d = np.unravel_index(drift.argmax(), drift.shape)
                name = self._name(int(g), int(d), shared=(slots == slots[g, d]).sum() > 1)
                return Solution(values, near.loglik, slots, near, f"the data do not bound {name}")
            fitted, _, _ = maximise(
                near.problem, values, near.information, slots, p, NO_EXTRAS, ONE_MODEL, self.tolerance / 50
            )
            values = fitted[0]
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

    def release(self, extras: np.ndarray, bounds: np.ndarray) -> Releases:
        """Maximum-likelihood fits of M0 plus each run of `extras`."""
        near, p = self.m0.nearby, int(self.slots.max()) + 1
        fitted, loglik, status = maximise(
            self._release_problem(), near.values, near.information, self.slots, p, extras, bounds, self.tolerance
        )
        trouble = {}
        for m in ((status != CONVERGED) | self._doubtful(fitted)).nonzero()[0].tolist():
            solution = self.solve(fitted[m], with_extras(self.slots, extras[bounds[m] : bounds[m + 1]]))
            fitted[m], loglik[m] = solution.values, solution.loglik
            if solution.trouble:
                trouble[m] = solution.trouble
        return Releases(fitted, loglik, trouble)

    def partial(self, released: Sequence[int], per_item: bool = False) -> Solution:
        """The partial-invariance model that frees the given hypotheses."""
        if not len(released):
            return self.m0
        extras, bounds = self.hypotheses(per_item).extras_of([released])
        return self.solve(self.release(extras, bounds).values[0], with_extras(self.slots, extras))

    def scan(self, per_item: bool = False) -> Scan:
        if per_item not in self._scans:
            tested = self.hypotheses(per_item)
            releases = self.release(tested.extras, tested.bounds)
            statistic, p = likelihood_ratio_tests(releases.loglik - self.m0.loglik, tested.df)
            self._scans[per_item] = Scan(statistic, p, releases)
        return self._scans[per_item]

    def quadratic(self, near: Curvature, tested: Hypotheses) -> tuple[np.ndarray, np.ndarray]:
        """U and V such that, near that point, freeing the extras S gains U_S' inv(V_SS) U_S in chi-square."""
        p, (groups, positions) = int(self.slots.max()) + 1, tested.extras.T
        score, information = efficient_scores(near.gradient, near.information, self.slots, p, tested.extras)
        differences = near.values[groups, positions] - near.values[tested.baselines, positions]
        return score + information @ differences, information
