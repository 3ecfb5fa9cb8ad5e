"""A test that selects people on a weighted sum of its items."""

from dataclasses import dataclass, replace

import numpy as np

from simmi.models.diagnostics.effects import Curves


@dataclass(frozen=True, eq=False)
class SelectionModel:
    items: tuple[str, ...]
    groups: tuple[str, ...]
    group_weights: np.ndarray  # they sum to 1
    item_weights: np.ndarray
    curves: Curves  # of one factor
    against_trait: tuple[str, ...] = ()  # the items that `curves` still has keyed the other way

    @property
    def trait_means(self) -> np.ndarray:
        return self.curves.means[:, 0]

    @property
    def trait_sds(self) -> np.ndarray:
        return np.sqrt(self.curves.covariances[:, 0, 0])

    @property
    def reversed_items(self) -> list[str]:
        """The items that the score counts in reverse. A negative weight has turned an item round already."""
        weighted = zip(self.items, self.item_weights)
        return [item for item, weight in weighted if item in self.against_trait and weight > 0]

    @property
    def scored_curves(self) -> Curves:
        """The curves of the items as the score counts them."""
        if not self.against_trait:
            return self.curves
        return self.curves.with_reversed(np.isin(self.items, self.reversed_items))

    def without_bias(self) -> "SelectionModel":
        """Every group with the reference group's items."""
        curves = self.curves
        unbiased = curves._replace(
            thresholds=_as_in_reference(curves.thresholds),
            loadings=_as_in_reference(curves.loadings),
            noise=None if curves.noise is None else _as_in_reference(curves.noise),
            steps=None if curves.steps is None else _as_in_reference(curves.steps),
        )
        return replace(self, curves=unbiased)

    def without_item(self, item: int) -> "SelectionModel":
        item_weights = self.item_weights.astype(float)
        item_weights[item] = 0.0
        return replace(self, item_weights=item_weights)


def _as_in_reference(by_group: np.ndarray) -> np.ndarray:
    return np.broadcast_to(by_group[0], by_group.shape)
