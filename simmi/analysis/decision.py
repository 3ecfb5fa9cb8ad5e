"""One method's verdict on one data set, beside the posterior that gives the sizes and intervals."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simmi.analysis import fits
from simmi.analysis.sizes import differing_groups
from simmi.errors import NoSolution
from simmi.methods import stepwise
from simmi.methods.catalogue import Method
from simmi.methods.stepwise.weighing import Weighing
from simmi.methods.verdict import Verdict
from simmi.models.core.model import Model, with_extras
from simmi.models.core.solutions import Solution
from simmi.models.core.threads import one_thread


@dataclass(frozen=True, eq=False)
class Decision:
    model: Model
    verdict: Verdict | None
    failure: str | None  # why there is no verdict
    weighing: Weighing | None
    is_by_weighing: bool  # whether the verdict comes from the weighing, and not from another method

    @cached_property
    def flagged(self) -> np.ndarray:
        """For each hypothesis of the scan. A flagged item stands for all of its parameters."""
        tested = self.model.hypotheses()
        if self.verdict is None:
            return np.zeros(len(tested), bool)
        return self.verdict.flagged[tested.item] if self.verdict.unit == "item" else self.verdict.flagged

    @cached_property
    def flagged_items(self) -> np.ndarray:
        return np.isin(np.arange(self.model.spec.n_items), self.model.hypotheses().item[self.flagged])

    @cached_property
    def differing(self) -> np.ndarray:
        """(groups, items, places): the groups in which each flagged parameter is biased."""
        assert self.weighing
        weighing = self.weighing
        flagged = self.flagged[weighing.swept.arrangement.hypotheses] & weighing.is_tested
        if self.verdict and self.verdict.unit == "item":  # of its parameters, those that may well be the cause
            flagged &= weighing.place_evidence >= np.minimum(weighing.place_evidence.max(axis=1, keepdims=True), 0.5)
        return differing_groups(weighing, flagged)

    def final_model(self) -> fits.Described:
        """The partial-invariance model that frees what is flagged."""
        if self.is_by_weighing and len(self.model.data.groups) > 2:
            solution = self._freed_by_group()
        else:
            tested = self.model.hypotheses()
            testable = tested.df > 0
            if set(tested.family[testable]) - set(tested.family[testable & ~self.flagged]):
                raise NoSolution("every item is flagged, so nothing links the groups")
            solution = self.model.partial(np.flatnonzero(self.flagged).tolist())
        if np.isnan(solution.loglik):
            raise NoSolution("the partial-invariance model did not converge")
        return fits.describe(self.model, solution)

    def _freed_by_group(self) -> Solution:
        """With each flagged parameter free only in the groups where it differs."""
        assert self.weighing
        model = self.model
        swept = self.weighing.swept
        freed = self.differing & swept.arrangement.testable
        # One group must stay, to give the common value.
        for item, place in np.argwhere(freed.any(axis=0) & (freed == swept.arrangement.testable).all(axis=0)):
            freed[freed[:, item, place].argmax(), item, place] = False
        n_positions = model.slots.shape[1]
        directions = swept.arrangement.directions[:, :n_positions]
        extras = np.argwhere(freed.reshape(len(freed), -1) @ directions)
        if not len(extras):
            return model.m0
        start = model.m0.values.copy()
        for group, posterior in swept.groups.items():
            start[group] += (posterior.bias * freed[group]).ravel() @ directions / model.logits_per_unit
        return model.solve(start, with_extras(model.slots, extras))


def decide(model: Model, method: Method) -> Decision:
    is_by_weighing = method.base == "stepwise"
    weighing = None
    with one_thread():  # as in a simulation, so that the two agree to the last bit
        try:
            if is_by_weighing:
                model.require_a_test()
                weighing = stepwise.weigh(model)
                verdict = stepwise.conclude(weighing, method.options)
            else:
                verdict = method.decide(model)
                with suppress(NoSolution):
                    weighing = stepwise.weigh(model)
        except NoSolution as failure:
            return Decision(model, None, str(failure), None, is_by_weighing)
    return Decision(model, verdict, None, weighing, is_by_weighing)
