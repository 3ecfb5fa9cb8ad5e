"""The multigroup model for graded or partial-credit items on one factor, on the tuned kernels."""

import numpy as np

from simmi.data.responses import Patterns, Responses
from simmi.kernels.ordered.problem import OrderedProblem
from simmi.kernels.ordered.starting import ordered_start
from simmi.models.categorical.model import CategoricalModel
from simmi.models.categorical.ordered_integration import OrderedIntegration
from simmi.models.core.hypotheses import NO_EXTRAS
from simmi.models.core.model import ONE_MODEL
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.families.ordered import OrderedFamily

_ROUGH_TOLERANCE = 0.1  # of the fit that finds starting values


class OrderedModel(CategoricalModel):
    family: OrderedFamily

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self.integration = OrderedIntegration(self.data, self.spec, self.family.curve(spec.link))
        self._count_and_arrange()

    @property
    def patterns(self) -> Patterns:
        return self.integration.patterns

    def starting_values(self) -> np.ndarray:
        """From the items' margins and covariances, and then a loose climb on coarse nodes."""
        values = ordered_start(self.integration.items, self.category_counts, self.within_products, self.logits_per_unit)
        guide = self.integration.rough_information(values, self.answered)
        problem = self.integration.rough(values)
        fitted, _, _ = self._climb(
            problem, values, guide, self.slots, self.n_parameters, NO_EXTRAS, ONE_MODEL, _ROUGH_TOLERANCE
        )
        return fitted[0]

    @property
    def node_radius(self) -> float:
        return self.integration.radius

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        return self.integration.curvature(values, quick)

    def _problem_for(self, values: np.ndarray) -> OrderedProblem:
        return self.integration.everywhere(values)

    def _needs(
        self, problem: OrderedProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        needs = self.integration.doubts(problem, fitted, statuses, centre)
        return self._with_strays_doubted(needs, fitted, centre)
