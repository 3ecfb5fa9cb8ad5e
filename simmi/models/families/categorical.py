"""Items with a few ordered answers. A family of these needs to give only its category probabilities."""

from abc import abstractmethod
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from simmi.data.responses import Responses
from simmi.kernels.coding import CERTAIN
from simmi.models.families.family import ItemFamily, PerItem, TrueItems

if TYPE_CHECKING:
    from simmi.models.core.model import Model
    from simmi.models.core.specification import Specification
    from simmi.models.diagnostics.effects import Curves

LINK_CURVES = {"logit": expit, "probit": ndtr}
# A logistic curve is about a normal one with coefficients this much smaller (Haley's constant).
LOGITS_PER_UNIT = {"logit": 1.0, "probit": 1.7}
NO_THRESHOLD = -1


class Limit(NamedTuple):
    """An item's thresholds when some of its categories have no chance."""

    thresholds: np.ndarray
    follows: np.ndarray  # the threshold, from 0, with which each one moves; or NO_THRESHOLD if it is fixed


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
        "analysis.link",
        "analysis.testlets",
    )
    default_loadings: PerItem = {"evenly": [0.8, 2.0]}
    default_locations: PerItem = {"scattered": [-1.5, 1.5]}

    @abstractmethod
    def probabilities(self, predictors: np.ndarray, link: str) -> np.ndarray:
        """(..., categories) chances, from (..., thresholds) predictors.

        An item with fewer thresholds than the others has predictors of minus infinity after its last.
        """

    def limit(self, thresholds: np.ndarray, seen: np.ndarray) -> Limit:
        """Near these thresholds, with no chance outside the `seen` categories. Here, only for those at the ends."""
        numbers = np.arange(len(thresholds))
        is_under_all = numbers < seen[0]
        is_over_all = numbers >= seen[-1]
        limits = np.select([is_under_all, is_over_all], [-CERTAIN, CERTAIN], thresholds)
        return Limit(limits, np.where(is_under_all | is_over_all, NO_THRESHOLD, numbers))

    def starting_thresholds(self, cumulative: np.ndarray) -> np.ndarray:
        """Rough (..., thresholds) values, from those that would fit the chance of passing each threshold."""
        return cumulative

    def model(self, data: Responses, spec: "Specification") -> "Model":
        from simmi.models.categorical.general import GeneralModel

        return GeneralModel(data, spec)

    def draw(self, items: TrueItems, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """By inverting each answer's distribution function."""
        uniforms = rng.random((items.thresholds.shape[1], traits.shape[1]))
        answers = np.empty(uniforms.shape, np.int8)
        for group, (start, stop) in enumerate(pairwise(bounds)):
            predictor = items.loadings[group] @ traits[:, start:stop] - items.thresholds[group, :, None]
            chances = self.probabilities(predictor[..., None] - items.steps[group, :, None], items.link)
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
        chances = curves.chances(item, predictor, group)
        return chances @ np.arange(chances.shape[-1]) ** power
