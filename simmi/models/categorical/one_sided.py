"""When an item that is constant in one group leaves M0 without a solution.

M0 may explain such an item by collapsing the group's variance, or by a loading that diverges. Its
threshold in that group is then held at its limit in every fit, and tested against M0's own limit.
"""

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.categorical.patterns import marginal_start
from simmi.kernels.classical.testing import likelihood_ratio_tests
from simmi.kernels.coding import CERTAIN
from simmi.models.categorical.binary import BinaryModel
from simmi.models.core.parameter_table import FIXED
from simmi.models.core.solutions import Scan
from simmi.models.core.specification import Specification

FEWEST_VARYING_ITEMS = 3  # that identify a factor


class OneSidedModel(BinaryModel):
    def __init__(self, data: Responses, spec: Specification, held: np.ndarray, recoded: np.ndarray | None) -> None:
        """`held` is (groups, items): the thresholds that stay at their limits."""
        super().__init__(data, spec, recoded)
        self.held = held
        self.held_items = np.flatnonzero(held.any(axis=0)).tolist()
        self._tied_layout = self.layout
        self._arrange(self.usable & ~held)
        labels = self.table.ties.copy()
        self.table.split(labels).thresholds[held] = FIXED
        self.table = self.table.tied_by(labels)

    def _from_margins(self, template: np.ndarray) -> np.ndarray:
        passed = np.where(self.held, 0, self.passed)
        answered = np.where(self.held, 0, self.answered)
        return self._at_limits(marginal_start(template, passed, answered, self.spec.n_factors, self.integration.scale))

    def _from_margins_by(self, links: np.ndarray, template: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return self._at_limits(super()._from_margins_by(links, template, slots))

    def _at_limits(self, values: np.ndarray) -> np.ndarray:
        self.table.split(values).thresholds[self.held] = np.where(self.passed > 0, -CERTAIN, CERTAIN)[self.held]
        return values

    def _scanned(self, per_item: bool) -> Scan:
        statistic, df, p, releases, _ = super()._scanned(per_item)
        df = df.copy()
        if_tied = self._tied_layout.hypotheses(per_item)
        for item in self.held_items:
            others_held = self.held & (np.arange(self.spec.n_items) != item)
            tied = OneSidedModel(self.data, self.spec, others_held, self.recoded)
            hypothesis = if_tied.of_threshold(item)
            tested = [hypothesis]
            df[tested] = if_tied.df[tested]
            gain = releases.loglik[tested] - tied.m0_attempt.nearby.loglik
            statistic[tested], p[tested] = likelihood_ratio_tests(gain, df[tested])
            group = self.data.groups[self.held[:, item].argmax()]
            releases.trouble[hypothesis] = f"the item is constant in group {group}"
        return Scan(statistic, df, p, releases)


def binary_model(data: Responses, spec: Specification) -> BinaryModel:
    """The plain model, unless reversed items or an item that is constant in a group call for more."""
    model = BinaryModel(data, spec)
    if spec.has_equal_loadings and not spec.guessing and np.count_nonzero(model.reversed_by_answers):
        model = BinaryModel(data, spec, recoded=model.reversed_by_answers)
    both_answers_seen = model.passed * (model.answered - model.passed)
    if np.count_nonzero(both_answers_seen) == both_answers_seen.size:
        return model
    held = model.usable & (both_answers_seen == 0)
    n_varying = (model.usable & ~held).any(axis=0).sum()
    if held.any() and model.m0_attempt.trouble and n_varying >= FEWEST_VARYING_ITEMS:
        rescued = OneSidedModel(data, spec, held, model.recoded)
        if not rescued.m0_attempt.trouble:
            return rescued
    return model
