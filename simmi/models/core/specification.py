"""What is fitted: the kind of model, its link and which items load on which factor."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simmi.data.responses import MOST_CATEGORIES, MOST_FACTORS
from simmi.errors import InputError, suggestion
from simmi.models.families.catalogue import families_by_model
from simmi.models.families.categorical import LINK_CURVES
from simmi.models.families.family import ItemFamily

LINKS = tuple(LINK_CURVES)
MOST_GUESSING = 0.6  # above the 0.5 of an item that is true or false


class Parameter(NamedTuple):
    """What one hypothesis is about. A threshold stands for all of its item's thresholds."""

    item: int
    kind: str  # "threshold", "intercept" or "loading"
    factor: int  # of a loading; otherwise 0


@dataclass(frozen=True)
class Specification:
    n_items: int
    model: str = "2pl"
    link: str = "logit"
    factors: tuple[tuple[int, ...], ...] = ()  # each factor's items, from 0; empty for one factor
    guessing: float = 0.0  # a fixed lower asymptote, for binary items
    categories: tuple[int, ...] = ()  # each item's number; empty for the family's own
    testlets: tuple[tuple[int, ...], ...] = ()  # sets of items, from 0, that share a normal term of their own

    @cached_property
    def n_factors(self) -> int:
        return len(self.factors) or 1

    @cached_property
    def family(self) -> ItemFamily:
        return families_by_model()[self.model]

    @cached_property
    def item_categories(self) -> tuple[int, ...]:
        return self.categories or (self.family.n_categories,) * self.n_items

    @cached_property
    def threshold_counts(self) -> tuple[int, ...]:
        """For each item. An intercept counts as one."""
        return tuple(max(n_categories - 1, 1) for n_categories in self.item_categories)

    @cached_property
    def item_testlet(self) -> tuple[int | None, ...]:
        """The testlet of each item, from 0; None for an item that is in none."""
        testlet_of = {item: testlet for testlet, items in enumerate(self.testlets) for item in items}
        return tuple(map(testlet_of.get, range(self.n_items)))

    @cached_property
    def has_equal_loadings(self) -> bool:
        """Whether each factor's items share one loading, which is then not tested."""
        return self.model in self.family.equal_loading_models

    @cached_property
    def loads(self) -> np.ndarray:
        """(items, factors): whether the loading exists."""
        loads = np.full((self.n_items, self.n_factors), not self.factors)
        for factor, items in enumerate(self.factors):
            loads[list(items), factor] = True
        return loads

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Those that are tested: thresholds or intercepts, then loadings."""
        locations = [Parameter(item, self.family.location_kind, 0) for item in range(self.n_items)]
        if self.has_equal_loadings:
            return locations
        return locations + [Parameter(item, "loading", factor) for item, factor in np.argwhere(self.loads).tolist()]


@lru_cache(maxsize=256)
def check(spec: Specification) -> None:
    """Refuse a model that is unknown, too large or not identified."""
    if spec.model not in families_by_model():
        raise InputError(f"unknown model '{spec.model}'. {suggestion(spec.model, families_by_model())}")
    if spec.link not in LINKS:
        raise InputError(f"unknown link '{spec.link}'. {suggestion(spec.link, LINKS)}")
    if spec.link not in spec.family.links:
        raise InputError(f"the {spec.model} model has no {spec.link} form; the graded model has")
    _check_categories(spec)
    _check_testlets(spec)
    if not 0 <= spec.guessing <= MOST_GUESSING:
        raise InputError(f"guessing is the chance of a lucky guess, from 0 to {MOST_GUESSING}, not {spec.guessing:g}")
    if spec.guessing and not spec.family.is_binary:
        raise InputError(f"guessing is for binary items, not for the {spec.model} model")
    if spec.n_factors > MOST_FACTORS:
        raise InputError(f"{spec.n_factors} factors is past the limit of {MOST_FACTORS}")
    if spec.n_factors > 1 and not _is_identified(spec):
        raise InputError(
            "the factor model is not identified: give each factor at least two items that load on no other"
        )


def _check_categories(spec: Specification) -> None:
    most = max(spec.item_categories, default=0)
    if most > MOST_CATEGORIES:
        raise InputError(f"{most} categories is past the limit of {MOST_CATEGORIES}")
    if most > 2 and spec.family.is_binary:
        raise InputError(f"the {spec.model} model is for binary items; for {most} categories use graded or gpcm")


def _check_testlets(spec: Specification) -> None:
    if not spec.testlets:
        return
    if spec.family.is_continuous:
        raise InputError(f"testlets are for binary and ordered items, not for the {spec.model} model")
    members = [item for items in spec.testlets for item in items]
    if len(set(members)) < len(members):
        raise InputError("an item can be in only one testlet, and only once")
    if min(map(len, spec.testlets)) < 2:
        raise InputError("a testlet needs at least two items")
    if any(set(np.flatnonzero(loads)) <= set(items) for items in spec.testlets for loads in spec.loads.T):
        raise InputError("a testlet that holds all of a factor's items cannot be told from that factor")


def _is_identified(spec: Specification) -> bool:
    """Whether, at generic values, the items' correlations determine the loadings and factor correlations.

    The correlations are the off-diagonal of L C L'. Its derivative by any parameter is u v' + v u' for two
    vectors, and the model is locally identified if those derivatives are linearly independent.
    """
    rng = np.random.default_rng(0)
    factors = range(spec.n_factors)
    loadings = spec.loads * rng.uniform(0.5, 1.5, spec.n_factors if spec.has_equal_loadings else spec.loads.shape)
    correlations = np.corrcoef(rng.normal(size=(spec.n_factors, 2 * spec.n_factors)))
    structure = loadings @ correlations  # each item's covariance with each factor
    if spec.has_equal_loadings:
        vectors = [(spec.loads[:, factor], structure[:, factor]) for factor in factors]
    else:
        unit = np.eye(spec.n_items)
        vectors = [(unit[item], structure[:, factor]) for item, factor in np.argwhere(spec.loads)]
    vectors += [(loadings[:, earlier], loadings[:, factor]) for factor in factors for earlier in range(factor)]
    first, second = np.triu_indices(spec.n_items, 1)
    jacobian = np.array([u[first] * v[second] + u[second] * v[first] for u, v in vectors])
    return np.linalg.matrix_rank(jacobian @ jacobian.T) == len(vectors)
