"""The likelihood of any categorical family, from its category probabilities alone.

This is Bock and Aitkin's (1981) marginal likelihood in plain NumPy, with numerical derivatives. It is slow,
but it lets a family be fitted and simulated before anyone writes a kernel for it.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from simmi.data.responses import MISSING, Responses
from simmi.kernels.fitting.optimiser import CONVERGED
from simmi.models.categorical.model import CategoricalModel
from simmi.models.categorical.quadrature import Rule, rule_for
from simmi.models.core.model import SOLVE, with_extras
from simmi.models.core.parameter_table import FIXED
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.families.categorical import LOGITS_PER_UNIT

_RADIUS = 6.5  # of the grid, in SDs
_STEP_IN_SDS = 0.9  # of the narrowest posterior. The trapezoid rule then errs by about 1e-10.
_PREDICTOR_NUDGE = 1e-5  # for the central differences of log probabilities
_VALUE_NUDGE = 1e-4  # and for those of the gradient
_LEAST_CHANCE = 1e-300  # in place of 0, or of a negative chance from thresholds out of order
_CELLS_AT_A_TIME = 2_000_000  # patterns x nodes
_LEAST_CURVATURE = 1.0  # assumed along any direction, so that a first step is never huge
_MOST_ITERATIONS = 100  # in one climb


class GeneralModel(CategoricalModel):
    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self._count_and_arrange()

    def starting_values(self) -> np.ndarray:
        return self._from_margins_by(np.ones(self.spec.n_items, bool), self._keyed_template(), self.slots)

    def _steepest_allowed(self, is_m0: bool) -> float:
        """M0's limit for a release too, since this likelihood cannot afford the nodes to go further."""
        return super()._steepest_allowed(is_m0=True)

    def _problem_for(self, values: np.ndarray) -> Rule:
        """A grid for the narrowest posterior. A score from 0 to m has a variance of at most m^2 / 4."""
        parts = self.table.split(values)
        slopes = parts.loadings @ parts.spreads * LOGITS_PER_UNIT[self.spec.link]
        precision = 1 + (slopes**2).sum(axis=1).max() * max(self.spec.threshold_counts) ** 2 / 4
        return rule_for(self.spec.n_factors, _STEP_IN_SDS / np.sqrt(precision), _RADIUS)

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
        logliks, gradients = zip(*(self._group_loglik(rule, group, row) for group, row in enumerate(values)))
        return sum(logliks), np.array(gradients)

    def _group_loglik(self, rule: Rule, group: int, values: np.ndarray) -> tuple[float, np.ndarray]:
        """By Fisher's identity, the gradient is that of the complete data, averaged over the posterior."""
        weights, nodes = rule.flattened()
        parts = self.table.split(values)
        traits = parts.means + nodes @ np.tril(parts.spreads).T  # (nodes, factors)
        thresholds = self.table.by_item(parts.thresholds, np.inf)
        predictors = (traits @ parts.loadings.T)[..., None] - thresholds  # (nodes, items, thresholds)
        loglik, expected_counts = self._expected_counts(group, weights, self._log_chances(predictors))

        by_predictor = np.empty(predictors.shape)
        for threshold, nudge in enumerate(_PREDICTOR_NUDGE * np.eye(thresholds.shape[1])):
            change = self._log_chances(predictors + nudge) - self._log_chances(predictors - nudge)
            by_predictor[..., threshold] = (expected_counts * change).sum(axis=-1) / (2 * _PREDICTOR_NUDGE)
        by_item = by_predictor.sum(axis=-1)  # (nodes, items)
        by_trait = by_item @ parts.loadings

        gradient = np.zeros(len(values))
        by = self.table.split(gradient)
        by.thresholds[:] = -self.table.from_items(by_predictor.sum(axis=0))
        by.loadings[:] = by_item.T @ traits
        by.means[:] = by_trait.sum(axis=0)
        by.spreads[:] = np.tril(by_trait.T @ nodes)
        return loglik, gradient

    def _log_chances(self, predictors: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(self.family.probabilities(predictors, self.spec.link), _LEAST_CHANCE))

    def _expected_counts(self, group: int, weights: np.ndarray, log_chances: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and the posterior count of people at each of (nodes, items, categories)."""
        answers, counts = self.patterns.of_group(group)
        answers = np.where(self.usable[group], answers, MISSING)  # a constant item's answer is certain
        by_node = log_chances.reshape(len(weights), -1)
        loglik = 0.0
        expected = np.zeros(by_node.shape)
        n_patterns = max(1, _CELLS_AT_A_TIME // len(weights))
        for start in range(0, len(counts), n_patterns):
            part = slice(start, start + n_patterns)
            chosen = answers[part, :, None] == np.arange(log_chances.shape[-1])
            indicators = chosen.reshape(len(chosen), -1).astype(float)
            joint = indicators @ by_node.T + np.log(weights)
            marginal = logsumexp(joint, axis=1)
            loglik += counts[part] @ marginal
            expected += (np.exp(joint - marginal[:, None]).T * counts[part]) @ indicators
        return loglik, expected.reshape(log_chances.shape)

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
