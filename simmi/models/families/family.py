"""What the rest of simmi asks of a kind of item.

A family's file loads no kernel until a method needs one, since reading a scenario imports it.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simmi.data.responses import CONTINUOUS, Responses

if TYPE_CHECKING:
    from simmi.models.core.model import Model
    from simmi.models.core.specification import Specification
    from simmi.models.diagnostics.effects import Curves

PerItem = float | list[float] | dict[str, list[float]]  # one number, one for each item, or a rule


class TrueItems(NamedTuple):
    """The items from which answers are drawn. An item's predictor is `loadings . traits - threshold`."""

    thresholds: np.ndarray  # (groups, items): the centre of several thresholds, or minus an intercept
    loadings: np.ndarray  # (groups, items, traits)
    link: str
    limits: np.ndarray  # (items, 2): the lowest and highest chance of a right answer
    residual_variances: np.ndarray  # (items,)
    steps: np.ndarray  # (groups, items, most thresholds): distances from the centre, and infinity after the last


class ItemFamily(ABC):
    # Words.
    name: str  # as `test.indicators` gives it
    noun: str  # for its items in a sentence
    formula: str  # a sentence that defines it

    # Parameters. Besides those named here, every item has a loading on each of its factors.
    n_categories: int  # unless the specification gives each item's
    location_kind: str  # "threshold" or "intercept"
    location_sign: int  # that parameter times this is what the predictor subtracts
    steps: tuple[float, ...] = (0.0,)  # one for each threshold: in generated items, its distance from their centre
    further_kinds: tuple[str, ...] = ()  # parameters that each item has one of, and that are never tested

    # Models.
    models: tuple[str, ...]  # as `analysis.model` gives them; the first is the default
    equal_loading_models: tuple[str, ...] = ()  # those in which a factor's items share one loading
    links: tuple[str, ...] = ("logit", "probit")

    # Scenarios.
    scenario_keys: tuple[str, ...]  # those that it takes, of the keys that not every family takes
    default_loadings: PerItem
    default_locations: PerItem

    def generated_steps(self, n_categories: int) -> np.ndarray:
        """The `steps` of an item with that many categories."""
        return np.array(self.steps)

    @property
    def is_binary(self) -> bool:
        return self.n_categories == 2

    @property
    def is_continuous(self) -> bool:
        return self.n_categories == CONTINUOUS

    @abstractmethod
    def model(self, data: Responses, spec: "Specification") -> "Model":
        """What fits `spec` to `data`."""

    @abstractmethod
    def draw(self, items: TrueItems, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(items, people) scores, from (traits, people) values. `bounds` are those of `Responses`."""

    @abstractmethod
    def expected_score(self, curves: "Curves", item: int, group: int, predictor: np.ndarray) -> np.ndarray:
        """The item's mean score at each value of its predictor."""

    @abstractmethod
    def score_variance(
        self, curves: "Curves", item: int, group: int, predictor: np.ndarray, weights: np.ndarray, mean: float
    ) -> float:
        """The variance of the item's score, among people whose predictors have these weights and this mean score."""
