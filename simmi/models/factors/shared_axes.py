"""The whole test as one scale, on nodes for all factors at once.

It serves one factor with testlets, and items or testlets that belong to several factors.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from simmi.kernels.factors.likelihood import scale_gradients
from simmi.kernels.factors.problem import FIRST_COORDINATE, WEIGHT, Answers, Scale, ScaleProblem
from simmi.models.categorical.quadrature import FINEST, Rule
from simmi.models.factors.point import (
    NO_PRIORS,
    STEP_SLACK,
    Point,
    Setting,
    fold,
    group_logliks,
    sharpness_of,
    span_of,
)

NEARLY_NOTHING = 1e-30  # in place of a weight of 0, whose log would be infinite


class SharedAxes(Point):
    def __init__(self, setting: Setting, values: np.ndarray, like: Point | None = None, rule: Rule | None = None):
        self.items = setting.structure.on_shared_axes
        self.coefficients = setting.structure.shared_coefficients
        super().__init__(setting, values, fold(self.items, values), like)
        if rule is None and isinstance(like, SharedAxes) and like.serves(values[None]).item():
            rule = like.rule
        self.rule: Rule = rule or self.shared_rule
        n_blocks = len(self.items.blocks) - 1
        self.scale = Scale(self.items, setting.answers, 0, n_blocks, self.rule.nodes, self.effects, NO_PRIORS)

    def serves(self, models: np.ndarray) -> np.ndarray:
        sharp = sharpness_of(self.items, fold(self.items, models), self.coefficients)
        is_fine = self.rule.step <= np.maximum(STEP_SLACK * self.shared_step(sharp), FINEST.get(self.n_factors, 0.0))
        if self.structure.spec.testlets:
            is_fine &= self.n_effects_needed(sharp) <= STEP_SLACK * len(self.effects)
        return is_fine

    def problem(self, steepest: float) -> ScaleProblem:
        nothing = np.empty((0, self.values.shape[1]))
        return ScaleProblem(self.scale, steepest, 0.0, nothing, nothing, np.empty((0, 0, 0)))

    @cached_property
    def _evaluated(self) -> tuple[np.ndarray, np.ndarray]:
        gradients, logliks, _ = scale_gradients(self.scale, self.folded[None])
        return gradients[0], logliks

    def folded_information(self, quick: bool) -> np.ndarray:
        """Near perfect correlations the likelihood has a ridge, too flat for forward differences."""
        is_rough = quick and not self.structure.is_separable
        return self.scale_information([self.scale], [self.structure.shared_positions], is_rough)

    def folded_scores(self, answers: Answers, group: int) -> np.ndarray:
        scores = np.zeros((len(answers.counts[span_of(answers, group)]), self.values.shape[1]))
        logliks = partial(group_logliks, self.scale._replace(answers=answers), group)
        self.fill_scores(logliks, self.structure.shared_positions, scores)
        return scores

    def _reweighted(self, multipliers: np.ndarray) -> Scale:
        nodes = self.rule.nodes.copy()
        nodes[:, WEIGHT] *= multipliers
        return self.scale._replace(nodes=nodes)

    def posterior_means(self, group: int, factor: int, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        direction = np.tril(self.values[group, self.items.spreads])[factor]
        traits = direction / np.linalg.norm(direction) @ self.rule.nodes[:, FIRST_COORDINATE:]
        logliks = group_logliks(self._reweighted(function(traits)), group, self.folded)
        return np.exp(logliks - self.logliks[span_of(self.setting.answers, group)])

    def people_outside(self) -> float:
        beyond = self.rule.beyond.reshape(len(self.rule.nodes), -1) + NEARLY_NOTHING
        _, logliks, _ = scale_gradients(self._reweighted(beyond), self.folded[None])
        return float(self.setting.answers.counts @ np.exp(logliks - self.logliks))
