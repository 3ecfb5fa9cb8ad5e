"""The log-likelihood near a point, as a quadratic in the groups' biases, with all tied parameters refitted."""

import numpy as np

from simmi.kernels.fitting.constraints import newton_step
from simmi.methods.stepwise.arrangement import THRESHOLD_PLACE, Arrangement
from simmi.models.baseline.baseline import Nearby

_NO_INFORMATION = 1e-9
_FEWEST_RARE_ANSWERS = 3.0  # which is about the information in a threshold, in logits


class Quadratic:
    """It follows the biases as they are changed, one group at a time. All is in the units of the values."""

    def __init__(self, near: Nearby, slots: np.ndarray, arrangement: Arrangement) -> None:
        self.near = near
        self.slots = slots
        self.arrangement = arrangement
        n_parameters = int(slots.max()) + 1
        refitted, _, _, covariance, _ = newton_step(near.values, near.gradient, near.information, slots, n_parameters)
        self.values = refitted  # the best given the biases so far, if no value had bounds
        self.biased = near.values.copy()  # with the biases so far, and nothing refitted
        self.covariance = np.zeros((n_parameters + 1,) * 2)  # of the slots; the last row serves the fixed values
        self.covariance[:-1, :-1] = covariance
        # (groups, items * places): how much each bias's variance is understated, on the diagonals alone.
        diagonals = np.array([near.information.diagonal(0, 1, 2), near.score_variances])
        own = np.abs(diagonals @ arrangement.directions.T) + _NO_INFORMATION
        self._own = own[0].reshape(arrangement.testable.shape)
        rest = own.sum(axis=1, keepdims=True) - own + _NO_INFORMATION
        variances = 1 / own + 1 / rest
        self.corrections = np.sqrt(variances[0] / variances[1]).reshape(arrangement.testable.shape)

    def measurable(self, logits_per_unit: float) -> np.ndarray:
        """(groups, items, places). A loading cannot be measured in a group where nearly everyone gives one answer."""
        testable = self.arrangement.testable
        is_varied = self._own[..., THRESHOLD_PLACE] > _FEWEST_RARE_ANSWERS * logits_per_unit**2
        if is_varied.all():
            return testable
        is_varied &= np.count_nonzero(is_varied & testable[..., THRESHOLD_PLACE], axis=0) > 1
        return testable & (is_varied[..., None] | (np.arange(testable.shape[2]) == THRESHOLD_PLACE))

    def information_along(self, directions: np.ndarray, group: int) -> np.ndarray:
        """About moves of one group's values along (items, moves, positions) `directions`: a block for each item."""
        rows = directions.reshape(-1, directions.shape[2])
        with_values = rows @ self.near.information[group]
        own_slots = self.slots[group]
        unexplained = rows - with_values @ self.covariance.take(own_slots, 0).take(own_slots, 1)
        return unexplained.reshape(directions.shape) @ with_values.reshape(directions.shape).transpose(0, 2, 1)

    def information(self, group: int) -> np.ndarray:
        """(items, places, places): about each item's bias in this group, if no other bias were unknown."""
        directions = self.arrangement.directions.reshape(*self.arrangement.hypotheses.shape, -1)
        corrections = self.corrections[group]
        return self.information_along(directions, group) * corrections[:, :, None] * corrections[:, None, :]

    def gradient(self, group: int) -> np.ndarray:
        """By one group's values."""
        moved = self.values[group] - self.near.values[group]
        return self.near.gradient[group] - self.near.information[group] @ moved

    def scores(self, group: int) -> np.ndarray:
        """(items, places): the slope of the log-likelihood in each bias."""
        return (self.arrangement.directions @ self.gradient(group)).reshape(self.arrangement.hypotheses.shape)

    def add_bias(self, group: int, change: np.ndarray) -> None:
        move = change.ravel() @ self.arrangement.directions
        response = (self.near.information[group] @ move) @ self.covariance[self.slots[group]]
        self.values -= response[self.slots]
        self.values[group] += move
        self.biased[group] += move

    def with_biases(self) -> Nearby:
        """The quadratic at the point where only the biases have moved."""
        fall = (self.near.information @ (self.biased - self.near.values)[..., None])[..., 0]
        return self.near._replace(values=self.biased, gradient=self.near.gradient - fall)
