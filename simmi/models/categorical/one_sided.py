"""When an item that is constant in one group leaves M0 without a solution.

M0 may explain such an item by collapsing the group's variance, or by a loading that diverges. Its
threshold in that group is then held at its limit in every fit, and tested against M0's own limit.
"""

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.categorical.patterns import marginal_start
from simmi.kernels.classical.testing import likelihood_ratio_tests
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.binary_layout import layout_for
from simmi.models.core.model import Scan
from simmi.models.core.specification import Specification

_CERTAIN = 40.0  # a threshold that settles the answer


class OneSidedModel(BinaryModel):
    def __init__(self, data: Responses, spec: Specification, held: np.ndarray) -> None:
        """`held` is (groups, items)."""
        super().__init__(data, spec)
        self.held, self.limits = held, np.where(self.ones > 0, -_CERTAIN, _CERTAIN)
        self.df_if_tied = self.usable.sum(axis=0) - 1
        self.usable = self.usable & ~held
        self.layout = layout_for(spec, self.usable.tobytes())
        self.slots = self.layout.slots.copy()
        self.slots[:, : self.k][held] = -1

    def _from_margins(self, template: np.ndarray) -> np.ndarray:
        ones, answered = self.ones * ~self.held, self.answered * ~self.held
        values = marginal_start(template, ones, answered, self.q, self.integration.scale)
        values[:, : self.k][self.held] = self.limits[self.held]
        return values

    def _scanned(self, per_item: bool) -> Scan:
        statistic, df, p, releases = super()._scanned(per_item)
        df = df.copy()
        for j in self.held_items:  # an item and its threshold have the same number
            tied = OneSidedModel(self.data, self.spec, self.held & (np.arange(self.k) != j))
            gain, df[j] = releases.loglik[j] - tied.m0_attempt.nearby.loglik, self.df_if_tied[j] * (1 + per_item)
            (statistic[j],), (p[j],) = likelihood_ratio_tests(np.array([gain]), df[j : j + 1])
            group = self.data.groups[self.held[:, j].argmax()]
            releases.trouble[j] = f"the item is constant in group {group}"
        return Scan(statistic, df, p, releases)

    @property
    def held_items(self) -> list[int]:
        return np.flatnonzero(self.held.any(axis=0)).tolist()


def binary_model(data: Responses, spec: Specification) -> BinaryModel:
    model = BinaryModel(data, spec)
    if (model.ones * (model.answered - model.ones)).all():
        return model
    held = model.usable & ((model.ones == 0) | (model.ones == model.answered))
    if held.any() and model.m0_attempt.trouble and (model.usable & ~held).any(axis=0).sum() >= 3:
        rescued = OneSidedModel(data, spec, held)
        return model if rescued.m0_attempt.trouble else rescued
    return model
