"""Items that are right or wrong. Kernels draw and fit them."""

from typing import TYPE_CHECKING

import numpy as np

from simmi.data.responses import Responses
from simmi.models.families.categorical import LINK_CURVES, CategoricalFamily
from simmi.models.families.family import TrueItems

if TYPE_CHECKING:
    from simmi.models.core.model import Model
    from simmi.models.core.specification import Specification
    from simmi.models.diagnostics.effects import Curves

ORDERED_KEYS = ("test.categories", "test.ordered")  # with two categories, the items that they give are binary


def random_bits(count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform uint32s, two from each raw draw."""
    return rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]


class Binary(CategoricalFamily):
    name = "binary"
    noun = "binary items"
    formula = "Binary answers follow P(y = 1) = F(loading · trait - threshold)."
    n_categories = 2
    models = ("2pl", "1pl")
    equal_loading_models = ("1pl",)
    scenario_keys = (
        *CategoricalFamily.scenario_keys,
        *ORDERED_KEYS,
        "test.guessing",
        "test.slipping",
        "analysis.guessing",
    )

    def probabilities(self, predictors: np.ndarray, link: str) -> np.ndarray:
        return LINK_CURVES[link](np.concatenate([-predictors, predictors], axis=-1))

    def model(self, data: Responses, spec: "Specification") -> "Model":
        from simmi.models.categorical.one_sided import binary_model

        return binary_model(data, spec)

    def draw(self, items: TrueItems, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        from simmi.kernels.categorical.drawing import draw_answers

        bits = random_bits(items.thresholds.shape[1] * traits.shape[1], rng)
        probit = items.link == "probit"
        return draw_answers(traits, bounds, items.loadings, items.thresholds, items.limits, probit, bits)

    def expected_score(self, curves: "Curves", item: int, group: int, predictor: np.ndarray) -> np.ndarray:
        chance = curves.over_nuisance(LINK_CURVES[curves.link], item, predictor)
        if curves.limits is None:
            return chance
        lowest, highest = curves.limits[item].tolist()
        return lowest + (highest - lowest) * chance

    def score_variance(
        self, curves: "Curves", item: int, group: int, predictor: np.ndarray, weights: np.ndarray, mean: float
    ) -> float:
        return mean * (1 - mean)
