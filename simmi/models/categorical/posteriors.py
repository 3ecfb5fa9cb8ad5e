"""Each pattern's posterior over the traits, for any categorical family, in plain NumPy.

It gives person scores, scores by pattern, and the general likelihood. Derivatives of the chances are numerical.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simmi.data.responses import MISSING
from simmi.models.categorical.quadrature import Rule, rule_for

if TYPE_CHECKING:
    from simmi.models.categorical.model import CategoricalModel

_RADIUS = 6.5  # of the grid, in SDs
_STEP_IN_SDS = 0.9  # of the narrowest posterior. The trapezoid rule then errs by about 1e-10.
_NUDGE = 1e-5  # for the central differences of log chances
_LEAST_CHANCE = 1e-300  # in place of 0, or of a negative chance from thresholds out of order
_CELLS_AT_A_TIME = 2_000_000  # in any array that has a row for each pattern


class Run(NamedTuple):
    """Consecutive patterns of one group."""

    counts: np.ndarray
    chosen: np.ndarray  # (patterns, items, categories): 1 for the answer, and otherwise 0
    logliks: np.ndarray  # (patterns,), of one person
    posterior: np.ndarray  # (patterns, nodes)


def ample_rule(model: "CategoricalModel", values: np.ndarray) -> Rule:
    """A grid for the narrowest posterior. A score from 0 to m has a variance of at most m^2 / 4."""
    parts = model.table.split(values)
    slopes = parts.loadings @ parts.spreads * model.logits_per_unit
    most_variances = np.array(model.spec.threshold_counts)[:, None] ** 2 / 4
    precision = 1 + (slopes**2 * most_variances).sum(axis=1).max()
    return rule_for(model.spec.n_factors, _STEP_IN_SDS / np.sqrt(precision), _RADIUS)


class Posteriors:
    """Of one group's patterns, at that group's values."""

    def __init__(self, model: "CategoricalModel", rule: Rule, group: int, values: np.ndarray) -> None:
        self.model = model
        self.group = group
        self.weights, self.nodes = rule.flattened()
        self.parts = model.table.split(values)
        self.traits = self.parts.means + self.nodes @ np.tril(self.parts.spreads).T  # (nodes, factors)
        thresholds = model.table.by_item(self.parts.thresholds, np.inf)
        self.predictors = (self.traits @ self.parts.loadings.T)[..., None] - thresholds  # (nodes, items, thresholds)

    def _log_chances(self, predictors: np.ndarray) -> np.ndarray:
        """(nodes, items, categories)."""
        return np.log(np.maximum(self.model.chances(predictors), _LEAST_CHANCE))

    @cached_property
    def by_predictor(self) -> np.ndarray:
        """(nodes, items, categories, thresholds): the derivatives of the log chances."""
        nudges = _NUDGE * np.eye(self.predictors.shape[-1])
        changes = [self._log_chances(self.predictors + by) - self._log_chances(self.predictors - by) for by in nudges]
        return np.stack(changes, axis=-1) / (2 * _NUDGE)

    def runs(self) -> Iterator[Run]:
        answers, counts = self.model.patterns.of_group(self.group)
        answers = np.where(self.model.usable[self.group], answers, MISSING)  # a constant item's answer is certain
        log_chances = self._log_chances(self.predictors)
        n_categories = log_chances.shape[-1]
        n_patterns = max(1, _CELLS_AT_A_TIME // max(len(self.weights), log_chances[0].size * n_categories))
        for start in range(0, len(counts), n_patterns):
            part = slice(start, start + n_patterns)
            chosen = (answers[part, :, None] == np.arange(n_categories)).astype(float)
            joint = np.tensordot(chosen, log_chances, ([1, 2], [1, 2])) + np.log(self.weights)
            peaks = joint.max(axis=1, keepdims=True)
            heights = np.exp(joint - peaks)
            masses = heights.sum(axis=1, keepdims=True)
            yield Run(counts[part], chosen, (peaks + np.log(masses))[:, 0], heights / masses)

    def trait_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The (patterns, factors) posterior means and SDs, on the scale of the values."""
        powers = np.hstack([self.traits, self.traits**2])
        by_run = [run.posterior @ powers for run in self.runs()]
        means, mean_squares = np.hsplit(np.vstack([powers[:0], *by_run]), 2)
        return means, np.sqrt(np.maximum(mean_squares - means**2, 0))

    def scores(self, run: Run) -> np.ndarray:
        """(patterns, positions): the gradient of the complete data, averaged over the posterior (Fisher's identity)."""

        def averaged(by_category: np.ndarray) -> np.ndarray:
            """From (nodes, items, categories, columns) to (patterns, items, columns), at each pattern's answers."""
            return np.einsum("pic,picx->pix", run.chosen, np.tensordot(run.posterior, by_category, 1))

        by_thresholds = -averaged(self.by_predictor)
        by_slopes = averaged(self.by_predictor.sum(axis=-1, keepdims=True) * self.nodes[:, None, None])
        return self._by_values(by_thresholds, by_slopes)

    def loglik(self) -> tuple[float, np.ndarray]:
        """The group's log-likelihood and its gradient. It is the sum of `scores`, found more cheaply."""
        loglik = 0.0
        expected = np.zeros(self.by_predictor.shape[:-1])  # people at each of (nodes, items, categories)
        for run in self.runs():
            loglik += run.counts @ run.logliks
            expected += np.tensordot(run.posterior.T * run.counts, run.chosen, 1)
        by_predictor = np.einsum("nic,nict->nit", expected, self.by_predictor)
        return loglik, self._by_values(-by_predictor.sum(axis=0), by_predictor.sum(axis=-1).T @ self.nodes)

    def _by_values(self, by_thresholds: np.ndarray, by_slopes: np.ndarray) -> np.ndarray:
        """The chain rule, from derivatives by (..., items, thresholds) and by (..., items, axes) slopes."""
        table = self.model.table
        by_intercepts = -by_thresholds.sum(axis=-1)
        gradient = np.zeros((*by_intercepts.shape[:-1], table.ties.shape[1]))
        by = table.split(gradient)
        by.thresholds[:] = table.from_items(by_thresholds)
        by.loadings[:] = by_intercepts[..., None] * self.parts.means + by_slopes @ np.tril(self.parts.spreads).T
        by.means[:] = by_intercepts @ self.parts.loadings
        by.spreads[:] = np.tril(self.parts.loadings.T @ by_slopes)
        return gradient
