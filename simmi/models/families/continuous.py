"""Continuous indicators with normal errors."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from simmi.data.responses import CONTINUOUS, Responses
from simmi.models.families.family import ItemFamily, TrueItems

if TYPE_CHECKING:
    from simmi.models.core.model import Model
    from simmi.models.core.specification import Specification
    from simmi.models.diagnostics.effects import Curves


class Continuous(ItemFamily):
    name = "continuous"
    noun = "continuous indicators"
    formula = "Continuous scores are intercept + loading · trait + normal error."
    n_categories = CONTINUOUS
    location_kind = "intercept"
    location_sign = -1
    # An offset is a group's difference in an intercept, which Millsap's second case gives the predictors.
    further_kinds = ("residual variance", "offset")
    models = ("linear",)
    scenario_keys = ("test.intercepts", "test.residual_variances", "test.criterion", "dif.intercept")
    default_loadings = 0.7
    default_locations = 0.0

    def model(self, data: Responses, spec: "Specification") -> "Model":
        from simmi.models.linear.model import LinearModel

        return LinearModel(data, spec)

    def draw(self, items: TrueItems, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        scores = rng.standard_normal((items.thresholds.shape[1], traits.shape[1]))
        scores *= np.sqrt(items.residual_variances)[:, None]
        for group, (start, stop) in enumerate(pairwise(bounds.tolist())):
            scores[:, start:stop] += items.loadings[group].dot(traits[:, start:stop]) - items.thresholds[group, :, None]
        return scores

    def expected_score(self, curves: "Curves", item: int, group: int, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def score_variance(
        self, curves: "Curves", item: int, group: int, predictor: np.ndarray, weights: np.ndarray, mean: float
    ) -> float:
        assert curves.noise is not None
        return float((predictor - mean) ** 2 @ weights + curves.noise[group, item])
