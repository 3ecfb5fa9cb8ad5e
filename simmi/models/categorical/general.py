"""The likelihood of any categorical family, from its category probabilities alone.

This is Bock and Aitkin's (1981) marginal likelihood in plain NumPy, with numerical derivatives. It is slow,
but it lets a family be fitted and simulated before anyone writes a kernel for it.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from simmi.data.responses import Responses
from simmi.kernels.fitting.climb import CONVERGED
from simmi.models.categorical.model import CategoricalModel
from simmi.models.categorical.posteriors import Posteriors, ample_rule
from simmi.models.categorical.quadrature import Rule
from simmi.models.core.model import SOLVE, with_extras
from simmi.models.core.parameter_table import FIXED
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification

_VALUE_NUDGE = 1e-4  # for the central differences of the gradient
_LEAST_CURVATURE = 1.0  # assumed along any direction, so that a first step is never huge
_MOST_ITERATIONS = 100  # in one climb


class GeneralModel(CategoricalModel):
    has_own_optimiser = True

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self._count_and_arrange()

    def starting_values(self) -> np.ndarray:
        return self._from_margins_by(np.ones(self.spec.n_items, bool), self._keyed_template(), self.slots)

    def _steepest_allowed(self, is_m0: bool) -> float:
        """M0's limit for a release too, since this likelihood cannot afford the nodes to go further."""
        return super()._steepest_allowed(is_m0=True)

    def _problem_for(self, values: np.ndarray) -> Rule:
        return ample_rule(self, values)

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        rule = self._problem_for(values)
        loglik, gradient = self._loglik(rule, values)
        information = np.zeros((*values.shape, values.shape[1]))
        for position, nudge in enumerate(_VALUE_NUDGE * np.eye(values.shape[1])):  # groups are independent
            _, below = self._loglik(rule, values - nudge)
            _, above = self._loglik(rule, values + nudge)
            information[:, position] = (below - above) / (2 * _VALUE_NUDGE)
        return Curvature(rule, values, loglik, gradient, (information + information.transpose(0, 2, 1)) / 2)

    def _loglik(self, rule: Rule, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and its gradient by the values."""
        logliks, gradients = zip(*(Posteriors(self, rule, group, row).loglik() for group, row in enumerate(values)))
        return sum(logliks), np.array(gradients)

    def _climb(
        self,
        problem: Rule,
        start: np.ndarray,
        information: np.ndarray,
        slots: np.ndarray,
        n_parameters: int,
        extras: np.ndarray,
        bounds: np.ndarray,
        tolerance: float,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        releases = np.split(extras, bounds[1:-1])
        fits = [self._bfgs(problem, start, information, with_extras(slots, freed), tolerance) for freed in releases]
        fitted, logliks = zip(*fits)
        return np.array(fitted), np.array(logliks), np.full(len(fits), CONVERGED)

    def _needs(self, problem: Any, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """No climb is taken on trust."""
        return np.full(len(fitted), SOLVE)

    def _bfgs(
        self, rule: Rule, start: np.ndarray, information: np.ndarray, slots: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, float]:
        """In coordinates where the information is the identity, so that the first step is Newton's."""
        follows = (slots[..., None] == np.unique(slots[slots != FIXED])).astype(float)
        roots, vectors = np.linalg.eigh(np.tensordot(follows, information @ follows, ([0, 1], [0, 1])))
        axes = follows @ (vectors / np.sqrt(np.maximum(np.abs(roots), _LEAST_CURVATURE)))

        def loss(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
            loglik, gradient = self._loglik(rule, start + axes @ coordinates)
            return -loglik, -np.tensordot(gradient, axes, 2)

        stopping = {"gtol": np.sqrt(tolerance), "norm": 2, "maxiter": _MOST_ITERATIONS}
        result = minimize(loss, np.zeros(len(roots)), jac=True, method="BFGS", options=stopping)
        return start + axes @ result.x, -result.fun
