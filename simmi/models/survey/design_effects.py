"""How many times as much each bias, and each latent mean, varies as the likelihood takes it to.

The default verdict multiplies its variances by these. Each is measured with all of M0's parameters refitted. So a
trait that a cluster shares counts against the latent mean and not against the items, and an effect on an item that
all groups in a cluster share cancels.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr, stdtrit

from simmi.models.core.solutions import Curvature
from simmi.models.survey.sandwich import Moves, Sandwich
from simmi.models.survey.scores import scatter_at

if TYPE_CHECKING:
    from simmi.models.core.model import Model

_LEAST_SPREAD = 0.2  # items' true design effects are taken to differ by at least this share of their mean
_NO_VARIANCE = 1e-12

# A variance from few clusters gives t and not z, so it is raised until the two agree at the z that matters.
_Z_OF_A_FLAG = 3.0
_Z_OF_AN_INTERVAL = 1.959964


class DesignEffects:
    def __init__(
        self, model: "Model", near: Curvature, directions: np.ndarray, is_tested: dict[int, np.ndarray]
    ) -> None:
        """`directions` is (items * places, positions): how each bias moves a group's values. `is_tested` is
        (items, places) for each group that is weighed against the rest."""
        self.model = model
        scatter = model.scatter_at_m0 if near is model.m0.nearby else scatter_at(model, near.values)
        self.as_sampled = Sandwich(near, model.slots, scatter.as_sampled)
        self.if_independent = Sandwich(near, model.slots, scatter.if_independent)
        self.of_biases = {group: self._measured(group, directions, tested) for group, tested in is_tested.items()}

    def inflated(self, group: int, covariance: np.ndarray) -> np.ndarray:
        """A group's (items, places, places) covariances, with each variance times its design effect.

        What an item's places have in common, as with weights, scales the whole matrix. The rest, such as a cluster's
        effect on the threshold, adds to one variance and leaves the covariances alone.
        """
        effects = self.of_biases[group]
        common = effects.min(axis=1)[:, None, None]
        return covariance * np.where(np.eye(effects.shape[1], dtype=bool), effects[:, :, None], common)

    def _measured(self, group: int, directions: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
        """(items, places), for one group against the rest; at least 1.

        An item's places are estimated together, and each place's effects are shrunk towards their mean over the items.
        """
        moves = self._moves(group, directions)
        actual, assumed = (
            _item_covariances(sandwich.efficient_scores(moves), is_tested)
            for sandwich in (self.as_sampled, self.if_independent)
        )
        inverse = np.linalg.pinv(assumed, hermitian=True)
        assumed_variances = inverse.diagonal(0, 1, 2)
        ratios = (inverse @ actual @ inverse).diagonal(0, 1, 2) / np.maximum(assumed_variances, _NO_VARIANCE)

        df = self._degrees_of_freedom(group)
        effects = np.ones(is_tested.shape)
        for place, items in enumerate(is_tested.T & (assumed_variances.T > _NO_VARIANCE)):
            if items.any():
                effects[items, place] = _shrunk(ratios[items, place], df)
        return effects

    def _degrees_of_freedom(self, group: int) -> float:
        """The group's own mean has a variance of 1 / n, and the rest's 1 / (their n), to which each adds its share."""
        sizes = self.model.design.sizes
        parts = sizes / (sizes.sum() - sizes[group]) ** 2
        parts[group] = 1 / sizes[group]
        return self.model.design.degrees_of_freedom(parts)

    def of_steps(self, group: int, directions: np.ndarray) -> np.ndarray:
        """(items,): for the steps between each item's thresholds, which (items, steps, positions) `directions` move."""
        moves = self._moves(group, directions.reshape(-1, directions.shape[2]))
        actual, assumed = (
            (sandwich.efficient_scores(moves) ** 2).sum(axis=0).reshape(directions.shape[:2]).sum(axis=1)
            for sandwich in (self.as_sampled, self.if_independent)
        )
        effects = np.ones(len(directions))
        items = self.model.usable[group] & (assumed > _NO_VARIANCE)
        if items.any():
            effects[items] = _shrunk(actual[items] / assumed[items], self._degrees_of_freedom(group))
        return effects

    def _moves(self, group: int, directions: np.ndarray) -> Moves:
        """Without the positions that a baseline adds after the model's."""
        return Moves(np.full(len(directions), group), directions[:, : self.model.slots.shape[1]])

    def of_mean(self, group: int, factor: int) -> float:
        """For a 95% interval."""
        slot = self.model.slots[group, self.model.table.means[factor]]
        actual = self.as_sampled.influences[:, slot]
        assumed = self.if_independent.influences[:, slot]
        sizes = self.model.design.sizes
        df = self.model.design.degrees_of_freedom(np.isin(np.arange(len(sizes)), [0, group]) / sizes)
        return float(actual @ actual / (assumed @ assumed) * _t_over_z_squared(df, _Z_OF_AN_INTERVAL))


def _item_covariances(scores: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
    """(items, places, places), from (clusters, items * places) scores."""
    by_item = (scores.reshape(-1, *is_tested.shape) * is_tested).transpose(1, 0, 2)
    return by_item.swapaxes(1, 2) @ by_item


def _shrunk(ratios: np.ndarray, df: float) -> np.ndarray:
    """By empirical Bayes. A ratio with `df` degrees of freedom has a squared relative error of 2 / df."""
    mean = max(ratios.mean(), _NO_VARIANCE)
    noise = 2 / df
    spread = max(np.var(ratios / mean) - noise, _LEAST_SPREAD**2)
    own_share = spread / (spread + noise)
    shrunk_df = df / (own_share + (1 - own_share) / len(ratios))
    return np.maximum(mean + own_share * (ratios - mean), 1.0) * _t_over_z_squared(shrunk_df, _Z_OF_A_FLAG)


def _t_over_z_squared(df: float, z: float) -> float:
    return float(stdtrit(df, ndtr(z)) / z) ** 2
