"""Items with a few ordered answers. A family of these needs to give only its category probabilities."""

from abc import abstractmethod
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, ndtr

from simmi.data.responses import Responses
from simmi.models.families.family import ItemFamily, PerItem, TrueItems

if TYPE_CHECKING:
    from simmi.models.core.model import Model
    from simmi.models.core.specification import Specification
    from simmi.models.diagnostics.effects import Curves

LINK_CURVES = {"logit": expit, "probit": ndtr}
# A logistic curve is about a normal one with coefficients this much smaller (Haley's constant).
LOGITS_PER_UNIT = {"logit": 1.0, "probit": 1.7}


class CategoricalFamily(ItemFamily):
    """An item has one threshold fewer than categories, and a predictor, `loadings . eta - threshold`, for each."""

    location_kind = "threshold"
    location_sign = 1
    scenario_keys: tuple[str, ...] = (
        "test.link",
        "test.thresholds",
        "test.discriminations",
        "test.difficulties",
        "dif.threshold",
        "dif.difficulty",
        "dif.discrimination_ratio",
        "missing.rate",
        "analysis.link",
    )
    default_loadings: PerItem = {"evenly": [0.8, 2.0]}
    default_locations: PerItem = {"scattered": [-1.5, 1.5]}

    @abstractmethod
    def probabilities(self, predictors: np.ndarray, link: str) -> np.ndarray:
        """(..., categories) chances, from (..., thresholds) predictors."""

    def starting_thresholds(self, cumulative: np.ndarray) -> np.ndarray:
        """Rough (..., thresholds) values, from those that would fit the chance of passing each threshold."""
        return cumulative

    def model(self, data: Responses, spec: "Specification") -> "Model":
        from simmi.models.categorical.general import GeneralModel

        return GeneralModel(data, spec, self)

    def draw(self, items: TrueItems, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """By inverting each answer's distribution function."""
        uniforms = rng.random((items.thresholds.shape[1], traits.shape[1]))
        answers = np.empty(uniforms.shape, np.int8)
        for group, (start, stop) in enumerate(pairwise(bounds)):
            predictor = items.loadings[group] @ traits[:, start:stop] - items.thresholds[group, :, None]
            chances = self.probabilities(predictor[..., None] - np.array(self.steps), items.link)
            at_most = chances.cumsum(axis=-1)[..., :-1]
            answers[:, start:stop] = (uniforms[:, start:stop, None] >= at_most).sum(axis=-1)
        return answers

    def expected_score(self, curves: "Curves", item: int, group: int, predictor: np.ndarray) -> np.ndarray:
        return self._moment(1, curves, item, group, predictor)

    def score_variance(
        self, curves: "Curves", item: int, group: int, predictor: np.ndarray, weights: np.ndarray, mean: float
    ) -> float:
        return float(self._moment(2, curves, item, group, predictor) @ weights - mean**2)

    def _moment(self, power: int, curves: "Curves", item: int, group: int, predictor: np.ndarray) -> np.ndarray:
        """The mean of the score to that power."""
        steps = np.array(self.steps) if curves.steps is None else curves.steps[group, item]
        powers = np.arange(self.n_categories) ** power

        def moment_at(centre: np.ndarray) -> np.ndarray:
            return self.probabilities(centre[..., None] - steps, curves.link) @ powers

        return curves.over_nuisance(moment_at, item, predictor)
