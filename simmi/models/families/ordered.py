"""Items with ordered answers, such as ratings or partial credit. Each has its own number of categories.

With two categories, either kind is the binary item.
"""

from abc import abstractmethod
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit, softmax

from simmi.data.responses import Responses
from simmi.kernels.coding import CERTAIN, GRADED_LOGIT, GRADED_PROBIT, PARTIAL_CREDIT
from simmi.models.families.binary import ORDERED_KEYS, random_bits
from simmi.models.families.categorical import LINK_CURVES, NO_THRESHOLD, CategoricalFamily, Limit
from simmi.models.families.family import TrueItems

if TYPE_CHECKING:
    from simmi.models.core.model import Model
    from simmi.models.core.specification import Specification

# Generated thresholds are this many times the log odds of equal shares, so that a graded item with a typical
# loading and a centre of 0 has about equally full categories.
_STEP_SCALE = 1.5


class OrderedFamily(CategoricalFamily):
    n_categories = 5  # only for a specification that gives none
    scenario_keys = (*CategoricalFamily.scenario_keys, *ORDERED_KEYS)

    @abstractmethod
    def curve(self, link: str) -> int:
        """The kernels' code for it."""

    def generated_steps(self, n_categories: int) -> np.ndarray:
        return _STEP_SCALE * logit(np.arange(1, n_categories) / n_categories)

    def model(self, data: Responses, spec: "Specification") -> "Model":
        from simmi.models.categorical.ordered import OrderedModel

        return OrderedModel(data, spec) if spec.n_factors == 1 else super().model(data, spec)

    def draw(self, items: TrueItems, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        from simmi.kernels.ordered.drawing import draw_categories

        thresholds = items.thresholds[..., None] + items.steps
        categories = 1 + np.isfinite(thresholds[0]).sum(axis=1)
        bits = random_bits(len(categories) * traits.shape[1], rng)
        return draw_categories(traits, bounds, items.loadings, thresholds, categories, self.curve(items.link), bits)


class Graded(OrderedFamily):
    """Samejima's (1969) graded response model."""

    name = "graded"
    noun = "ordered items"
    formula = "Ordered answers follow P(y ≥ c) = F(loading · trait - threshold c)."
    models = ("graded",)

    def curve(self, link: str) -> int:
        return GRADED_PROBIT if link == "probit" else GRADED_LOGIT

    def probabilities(self, predictors: np.ndarray, link: str) -> np.ndarray:
        """Each is the difference of the two smaller tails, so it keeps its digits."""
        from_above = -np.diff(LINK_CURVES[link](predictors), prepend=1, append=0)
        from_below = np.diff(LINK_CURVES[link](-predictors), prepend=0, append=1)
        is_low = np.concatenate([predictors > 0, np.zeros_like(predictors[..., :1], bool)], axis=-1)
        return np.where(is_low, from_below, from_above)

    def limit(self, thresholds: np.ndarray, seen: np.ndarray) -> Limit:
        """The thresholds on either side of an empty category meet."""
        limit = super().limit(thresholds, seen)
        for below, above in pairwise(seen):
            limit.thresholds[below:above] = thresholds[below:above].mean()
            limit.follows[below:above] = below
        return limit


class PartialCredit(OrderedFamily):
    """Muraki's (1992) generalised partial credit model."""

    name = "gpcm"
    noun = "partial-credit items"
    formula = "Partial credit follows log(P(y = c) / P(y = c - 1)) = loading · trait - threshold c."
    models = ("gpcm",)
    links = ("logit",)

    def curve(self, link: str) -> int:
        return PARTIAL_CREDIT

    def probabilities(self, predictors: np.ndarray, link: str) -> np.ndarray:
        log_odds = np.concatenate([np.zeros_like(predictors[..., :1]), predictors.cumsum(axis=-1)], axis=-1)
        return softmax(log_odds, axis=-1)

    def limit(self, thresholds: np.ndarray, seen: np.ndarray) -> Limit:
        """The step into an empty category is never taken, and the step out of it makes up for that."""
        limit = super().limit(thresholds, seen)
        for below, above in pairwise(seen):
            if above > below + 1:
                limit.thresholds[below:above] = 0.0
                limit.thresholds[below] = CERTAIN
                limit.thresholds[above - 1] = thresholds[below:above].sum() - CERTAIN
                limit.follows[below : above - 1] = NO_THRESHOLD
        return limit
