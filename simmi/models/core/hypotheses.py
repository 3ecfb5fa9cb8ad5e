"""The equality constraints that can be released, one parameter or one whole item at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simmi.models.core.specification import Specification


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Hypothesis h is that `extras[bounds[h] : bounds[h + 1]]` are zero (see `kernels.constraints`).

    An untestable hypothesis has no extras.
    """

    item: np.ndarray
    family: np.ndarray  # the same number for the same kind of parameter on the same factor
    extras: np.ndarray  # rows of (group, position in its values)
    bounds: np.ndarray
    baselines: np.ndarray  # for each extra, the group that it is a difference from
    per_item: bool

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def df(self) -> np.ndarray:
        return np.diff(self.bounds)

    @cached_property
    def _rows(self) -> list[list[int]]:
        return [list(range(start, stop)) for start, stop in zip(self.bounds, self.bounds[1:])]

    def differences(self, values: np.ndarray) -> np.ndarray:
        """The value of each extra in (groups, D) `values`."""
        own, baseline = self._places
        return values[own] - values[baseline]

    @cached_property
    def _places(self) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
        groups, positions = self.extras.T.copy()
        return (groups, positions), (self.baselines, positions)

    def extras_of(self, sets: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
        """The extras and bounds of models that each release a set of hypotheses."""
        rows: list[int] = []
        bounds = [0]
        for released in sets:
            for h in released:
                rows += self._rows[h]
            bounds.append(len(rows))
        return self.extras[rows], np.array(bounds)


def position(spec: Specification, item: int, kind: str, factor: int) -> int:
    """Where a parameter is in its group's values."""
    return spec.n_items + item * spec.n_factors + factor if kind == "loading" else item


def build_hypotheses(spec: Specification, usable: np.ndarray, per_item: bool) -> Hypotheses:
    """`usable` is (groups, items): whether the group has answers that bear on the item's parameters."""
    parameters = spec.parameters
    members: list[list[tuple[int, str, int]]] = [[parameter] for parameter in parameters]
    if per_item:
        members = [[] for _ in range(spec.n_items)]
        for parameter in parameters:
            members[parameter[0]].append(parameter)
    extras, baselines, bounds = [], [], [0]
    for member in members:
        for item, kind, factor in member:
            groups = np.flatnonzero(usable[:, item])
            extras += [(g, position(spec, item, kind, factor)) for g in groups[1:]]
            baselines += [groups[0] for _ in groups[1:]]
        bounds.append(len(extras))
    home = spec.loads.argmax(axis=1)
    return Hypotheses(
        item=np.array([member[0][0] for member in members]),
        family=np.array([spec.n_factors + f if kind == "loading" else home[j] for (j, kind, f), *_ in members]),
        extras=np.array(extras, dtype=np.int64).reshape(-1, 2),
        bounds=np.array(bounds),
        baselines=np.array(baselines, dtype=np.int64),
        per_item=per_item,
    )
