"""The tested parameters arranged by item, and by the link that can imitate their bias.

Most arrays of this package are (items, places). An item's first place is its threshold (all of its thresholds,
moved together), and the others are its loadings. A *family* is the thresholds, or the loadings, of one factor:
an error in a group's mean, or SD, on that factor moves them all in proportion to their loadings.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simmi.methods.stepwise.priors import LOADINGS, THRESHOLDS, Beliefs
from simmi.models.baseline.baseline import Baseline
from simmi.models.core.hypotheses import Hypotheses
from simmi.models.core.parameter_table import ParameterTable

EMPTY = -1  # the hypothesis at a place that holds none
THRESHOLD_PLACE = 0
_FEWEST_MEMBERS = 2  # a lone member is the link


@dataclass(frozen=True, eq=False)
class Family:
    number: int  # factors' thresholds first, then their loadings; also the number of its link
    beliefs: Beliefs
    members: np.ndarray  # rows of (item, place)
    at: tuple[np.ndarray, np.ndarray]  # the same, as an index

    @property
    def is_of_thresholds(self) -> bool:
        return self.beliefs is THRESHOLDS


@dataclass(frozen=True, eq=False)
class Arrangement:
    hypotheses: np.ndarray  # (items, places): the number of each in the scan, or EMPTY
    directions: np.ndarray  # (items * places, positions): how a unit difference moves a group's values
    # (items, places, links): the position of the loading by which a link moves the parameter, and whether it does.
    slope_positions: np.ndarray
    is_moved: np.ndarray
    own_links: np.ndarray  # (items, places): the link of each one's family
    testable: np.ndarray  # (groups, items, places)
    families: list[list[Family]]  # by group
    groups: list[int]  # those that are weighed against the rest: the second of two, or else all
    n_factors: int
    has_cross_loadings: bool


def arrangement_of(baseline: Baseline) -> Arrangement:
    model = baseline.model
    usable = model.usable.copy()
    usable[:, list(baseline.copies)] = False
    return _arranged(model.hypotheses(), model.table, usable.tobytes(), baseline.slots.shape[1])


@lru_cache(maxsize=16)
def _arranged(tested: Hypotheses, table: ParameterTable, usable_bytes: bytes, n_positions: int) -> Arrangement:
    n_items, n_factors = table.loadings.shape
    usable = np.frombuffer(usable_bytes, bool).reshape(-1, n_items)
    shape = (n_items, np.bincount(tested.item).max())
    hypotheses = np.full(shape, EMPTY)
    directions = np.zeros((*shape, n_positions))
    slope_positions = np.zeros((*shape, 2 * n_factors), int)
    is_moved = np.zeros(slope_positions.shape, bool)
    has_loading = np.asarray((table.ties[:, table.loadings] >= 0).any(axis=0))
    for hypothesis, (parameter,) in enumerate(tested.members):
        item = parameter.item
        place = np.count_nonzero(hypotheses[item] != EMPTY)
        hypotheses[item, place] = hypothesis
        directions[item, place, table.positions_of(parameter)] = 1.0
        slope_positions[item, place] = np.tile(table.loadings[item], 2)
        if parameter.kind == "loading":
            is_moved[item, place, n_factors + parameter.factor] = True
        else:
            is_moved[item, place, :n_factors] = has_loading[item]

    own_links = tested.family[hypotheses]
    testable = usable[:, :, None] & (hypotheses != EMPTY) & (tested.df[hypotheses] > 0)
    groups = [1] if len(usable) == 2 else list(range(len(usable)))
    families: list[list[Family]] = [[] for _ in usable]
    for group in groups:
        for number in range(2 * n_factors):
            members = np.argwhere(testable[group] & (own_links == number))
            at = (members[:, 0].copy(), members[:, 1].copy())
            if len(members) < _FEWEST_MEMBERS:
                testable[group][at] = False
            else:
                beliefs = THRESHOLDS if number < n_factors else LOADINGS
                families[group].append(Family(number, beliefs, np.ascontiguousarray(members), at))
    return Arrangement(
        hypotheses,
        directions.reshape(-1, n_positions),
        slope_positions,
        is_moved,
        own_links,
        testable,
        families,
        [group for group in groups if families[group]],
        n_factors,
        has_cross_loadings=bool((has_loading.sum(axis=1) > 1).any()),
    )
