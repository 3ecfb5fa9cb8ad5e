"""What the default verdict needs of a model: its curvature anywhere, and a way to refit what is tied."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simmi.kernels.fitting.constraints import newton_step
from simmi.models.baseline.origin import Origin, origin_of
from simmi.models.core.solutions import Curvature
from simmi.models.diagnostics.effects import Curves
from simmi.models.diagnostics.residuals import implied_covariances

if TYPE_CHECKING:
    from simmi.models.core.model import Model

# The verdict takes the last Newton step itself, so a fit may stop about a quarter of a standard error from the top.
_CLOSE_ENOUGH = 0.06  # in chi-square, for each parameter
_MOST_STEPS = 60
_LONGEST_MOVE = 1.0  # of any value in one step
_MOMENT_PRECISION = 2.0  # of the prior on latent means and spreads, which is worth a few people
# Damping is a precision added to every value. Light damping is small beside what the people tell of a threshold.
_FIRST_DAMPING = 4.0
_LIGHT_DAMPING = 0.03  # for each person
_DAMPING_FACTOR = 4.0
_POOR_STEP = 0.25  # shares of the predicted gain
_GOOD_STEP = 0.7


class Allowance(NamedTuple):
    """A departure from M0, other than bias, that the answers show."""

    kind: str  # "guessing", "slipping", "non-normal trait" or "dependence"
    names: tuple[str, ...]  # the items or groups that it is in; empty for all
    size: float | None  # a typical chance of a guess or a slip, or a testlet's SD in logits


class Nearby(NamedTuple):
    """The log-likelihood around a point, by each group's own values."""

    values: np.ndarray  # (groups, positions)
    loglik: float
    gradient: np.ndarray  # (groups, positions)
    information: np.ndarray  # (groups, positions, positions)
    score_variances: np.ndarray  # (groups, positions): the information's diagonal, or a better estimate of it

    @classmethod
    def of(cls, near: Curvature) -> "Nearby":
        return cls(near.values, near.loglik, near.gradient, near.information, near.information.diagonal(0, 1, 2))


class Step(NamedTuple):
    values: np.ndarray  # where it leads
    gain: float  # in chi-square, as predicted


class Baseline(ABC):
    """Its values start with those of the model's table, and may have more after them."""

    slots: np.ndarray  # (groups, positions): the ties
    start: Nearby  # near its maximum, with no bias but the origin's
    is_widened = False  # whether it estimates departures from M0
    steadier: "Baseline | None" = None  # one to turn to, if steps by this one's information overshoot
    unchecked = ""  # why such departures could not be allowed for

    def __init__(self, model: "Model", origin: Origin | None = None) -> None:
        self.model = model
        self.origin = origin or Origin.at_m0(model)
        self.copies: dict[int, int] = {}  # the items that it leaves out, each with the item that it nearly repeats

    @abstractmethod
    def likelihood(self, values: np.ndarray) -> Nearby:
        """In arrays of its own, which the caller may change."""

    def at(self, values: np.ndarray) -> Nearby:
        """The likelihood, with a weak prior that holds each group's latent moments near the origin's.

        Without it, a small group's variance can run away once its items are moved.
        """
        near = self.likelihood(values)
        table = self.model.table
        moments = np.append(table.means, table.spreads)
        distances = values[:, moments] - self.origin.near.values[:, moments]
        near.gradient[:, moments] -= _MOMENT_PRECISION * distances
        near.information[:, moments, moments] += _MOMENT_PRECISION
        return near._replace(loglik=near.loglik - _MOMENT_PRECISION * float(np.vdot(distances, distances)) / 2)

    def curves(self, values: np.ndarray) -> Curves:
        """With each reversed item scored the other way."""
        return self.model.curves(values).with_reversed(self.model.reversed)

    def reference_sd(self, values: np.ndarray, factor: int) -> float:
        """The reference group's, in the units of the values."""
        return math.hypot(*values[0].take(self.model.table.spreads[factor]).tolist())

    def implied_covariances(self, values: np.ndarray, group: int) -> np.ndarray:
        """(items, items), between the scores as they are in the data. The diagonal means nothing."""
        return implied_covariances(self.model.curves(values), group)

    def allowances(self, values: np.ndarray, covariance: np.ndarray) -> list[Allowance]:
        """What these values show beyond doubt. `covariance` is that of the slots."""
        return []

    def pinned(self, near: Nearby) -> Nearby:
        """With the values that press hard against a bound held there."""
        return near

    def step(self, near: Nearby) -> Step:
        moved, gain, _, _, _ = newton_step(near.values, near.gradient, near.information, self.slots, self.n_parameters)
        return Step(moved, gain)

    @property
    def n_parameters(self) -> int:
        return int(self.slots.max()) + 1

    def refitted(self, near: Nearby) -> Nearby | None:
        """Near the maximum over the slots, with the differences between groups kept. None if it does not converge.

        The information can be a poor guide along a curved ridge, so steps are damped as need be (Marquardt, 1963).
        """
        if not np.isfinite(near.loglik):
            return None
        close_enough = _CLOSE_ENOUGH * self.n_parameters
        light_damping = max(_LIGHT_DAMPING * self.model.data.scores.shape[1], _FIRST_DAMPING * _DAMPING_FACTOR)
        damping = 0.0
        per_group = np.eye(near.values.shape[1]) / len(near.values)
        for _ in range(_MOST_STEPS):
            step = self.step(near._replace(information=near.information + damping * per_group) if damping else near)
            if step.gain < close_enough and damping <= light_damping:
                return near
            trial = self.at(step.values) if np.abs(step.values - near.values).max() < _LONGEST_MOVE else near
            success = 2 * (trial.loglik - near.loglik) / step.gain
            if success > 0:
                near = trial
            if success > _GOOD_STEP:
                damping /= _DAMPING_FACTOR
            elif not success > _POOR_STEP:
                damping = max(damping * _DAMPING_FACTOR, _FIRST_DAMPING)
        return None


class PlainBaseline(Baseline):
    """M0 as it is, with the model's own information."""

    def __init__(self, model: "Model", unchecked: str = "", origin: Origin | None = None) -> None:
        super().__init__(model, origin or origin_of(model))
        self.slots = model.slots
        self.start = Nearby.of(self.origin.near)
        self.unchecked = unchecked

    def likelihood(self, values: np.ndarray) -> Nearby:
        return Nearby.of(self.model.curvature(values, quick=True))
