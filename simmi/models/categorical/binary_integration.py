"""What the two ways to integrate binary items share: `by_sums` and `by_tables`."""

import numpy as np

from simmi.data.responses import Patterns, Responses
from simmi.kernels.categorical.patterns import collapse
from simmi.kernels.categorical.resolution import STEEPEST, STEP, demands, grid_doubts
from simmi.models.categorical.blocks import blocks_for
from simmi.models.categorical.integration import Demand, Integration, Problem
from simmi.models.categorical.quadrature import FINEST, MOST_GRID_FACTORS, rule_for, sobol_rule
from simmi.models.core.specification import Specification
from simmi.models.families.categorical import LOGITS_PER_UNIT

# A second opinion is sought on a grid this much coarser than is needed, and uses a step that much longer.
_DOUBTFULLY_COARSE = 1.05
_OTHER_STEP = 1.1


class BinaryIntegration(Integration):
    def __init__(self, data: Responses, spec: Specification, radix: int) -> None:
        """`radix` is 2 for complete data, and 3 with missing answers."""
        super().__init__(data, spec)
        self.probit = spec.link == "probit"
        self.scale = LOGITS_PER_UNIT[spec.link]
        self.radix = radix
        self._blocks = blocks_for(spec.n_items, spec.n_factors, radix, self._people // len(data.groups))
        self._rows, counts, self._origins, segments, answers = collapse(data.scores, data.bounds, self._blocks, radix)
        self.patterns = Patterns(answers, data.weighted(counts), segments)

    def pruned(self, problem: Problem, values: np.ndarray) -> Problem:
        """The problem made faster, for fits that stay near these values."""
        return problem

    def _add_doubts(
        self, problem: Problem, fitted: np.ndarray, centre: np.ndarray, needs: np.ndarray, levels: np.ndarray
    ) -> None:
        """Raise the `levels` of fits that the grid serves, but the problem's short cuts do not."""
        return

    def _demands(self, models: np.ndarray, centre: np.ndarray, digits: float) -> np.ndarray:
        return demands(models, centre, self.spec.n_items, self.spec.n_factors, self.probit, digits)

    def demand(self, values: np.ndarray) -> Demand:
        needs = self._demands(values[None], values, self._digits)
        return Demand(needs.item(STEP), needs.item(STEEPEST))

    def doubts(self, problem: Problem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray) -> np.ndarray:
        needs = self._demands(fitted, centre, self._digits_in_release)
        levels = grid_doubts(needs, statuses, self.probit, problem.step, FINEST.get(self.spec.n_factors, 0.0))
        self._add_doubts(problem, fitted, centre, needs, levels)
        return levels

    def second_opinion(self, problem: Problem, values: np.ndarray) -> Problem:
        """Other nodes of about the same quality, where those of `problem` are not known to be fine enough; or None."""
        step, steepest = self.demand(values)
        if self.spec.n_factors > MOST_GRID_FACTORS:
            return self.on(sobol_rule(self.spec.n_factors, scramble=1), steepest)
        if problem.step > _DOUBTFULLY_COARSE * step:
            return self.on(rule_for(self.spec.n_factors, _OTHER_STEP * problem.step, self.radius), steepest)
        return None
