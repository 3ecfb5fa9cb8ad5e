"""The one cell that is being planned, at any sample size or size of DIF."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simmi.data.responses import MOST_ANSWERS
from simmi.errors import InputError
from simmi.methods.catalogue import Method
from simmi.simulation.generating.generator import Generator
from simmi.simulation.generating.population import DIF_SIZES
from simmi.simulation.scenarios.scenario import Cell, Scenario

MEASURES = {"parameter": "power", "any": "any_power", "all": "all_power"}
SMALLEST_GROUP, LARGEST_GROUP = 20, 200_000
_LARGEST_DIF = 4.0


@dataclass(frozen=True, eq=False)
class Design:
    cell: Cell
    measure: str  # a key of `MEASURES`

    @property
    def method(self) -> Method:
        return self.cell.methods[0]

    @property
    def n_limits(self) -> tuple[float, float]:
        """Of the reference group, such that every group is within the limits."""
        shares = np.array(self.cell.settings.sizes) / self.cell.settings.sizes[0]
        most = min(LARGEST_GROUP / shares.max(), 0.2 * MOST_ANSWERS / self.cell.settings.test.items / shares.sum())
        return min(SMALLEST_GROUP / shares.min(), most), most

    def sizes(self, n: float) -> list[int]:
        """Every group's size, at the scenario's allocation, when the reference group has `n`."""
        given = self.cell.settings.sizes
        return [max(2, math.ceil(round(n) * size / given[0] - 1e-9)) for size in given]

    def with_n(self, n: float) -> Cell:
        return self.cell.changed({"sample.n": self.sizes(n)})

    def at_sizes(self, sizes: list[int]) -> "Design":
        """For the reverse question, in which the sizes are given and the DIF is scaled."""
        groups = len(self.cell.settings.sizes)
        if len(sizes) not in (1, groups) or min(sizes) < SMALLEST_GROUP:
            raise InputError(
                f"--n takes the reference group's size, or all {groups} sizes, each at least {SMALLEST_GROUP}"
            )
        sizes = self.sizes(sizes[0]) if len(sizes) == 1 else sizes
        if not any(np.any(np.subtract(self.dif(1.0)[name], size)) for name, size in self.dif(0.0).items()):
            raise InputError("the smallest detectable DIF needs a size in [dif] to scale")
        return Design(self.cell.changed({"sample.n": sizes}), self.measure)

    def dif(self, times: float) -> dict[str, Any]:
        """The scenario's DIF sizes, scaled."""
        given = self.cell.settings.dif.model_dump(exclude_defaults=True)
        return {
            name: (np.power(size, times) if name == "discrimination_ratio" else np.multiply(size, times)).tolist()
            for name, size in given.items()
            if name in DIF_SIZES
        }

    @property
    def dif_limits(self) -> tuple[float, float]:
        sizes = [np.log(size) if name == "discrimination_ratio" else size for name, size in self.dif(1.0).items()]
        most = _LARGEST_DIF / max(np.abs(size).max() for size in sizes)
        return most / 1000, most

    def with_dif(self, times: float) -> Cell:
        return self.cell.changed({f"dif.{name}": size for name, size in self.dif(times).items()})


def design_from(scenario: Scenario, number: int | None, method: str, measure: str, dif: float | None = None) -> Design:
    """`dif` replaces the cell's DIF sizes with that threshold or intercept difference."""
    if measure not in MEASURES:
        raise InputError(f"--measure is one of {', '.join(MEASURES)}, not '{measure}'")
    if number is None and len({_apart_from_size(cell) for cell in scenario.cells}) > 1:
        raise InputError(f"the grid has {len(scenario.cells)} cells, and a plan is for one; choose it with --cell")
    cell = scenario.cell(1 if number is None else number).changed({"analysis.methods": [method]})
    if dif is not None:
        own, kind = cell.settings.dif, "intercept" if cell.settings.spec.model == "linear" else "threshold"
        placed = any(way is not None for way in (own.items, own.count, own.share))
        where = {} if placed else {"dif.count": 1, "dif.placement": "random"}
        cell = cell.changed(dict.fromkeys(f"dif.{name}" for name in DIF_SIZES) | {f"dif.{kind}": dif} | where)
    if cell.methods[0].judges_whole_model:
        raise InputError(f"{method} tests a whole model; run a grid of sample sizes for it")
    if not Generator(cell).population(1).truth.items.any():
        raise InputError(
            "the scenario has no DIF, so there is nothing to detect; set dif.items and a size such as dif.threshold"
        )
    return Design(cell, measure)


def _apart_from_size(cell: Cell) -> str:
    sizes = cell.settings.sizes
    return repr(
        ([size / sizes[0] for size in sizes], {key: value for key, value in cell.grid.items() if key != "sample.n"})
    )


def overlaid(content: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A scenario's content with some keys of some tables replaced."""
    merged = dict(content)
    for name, table in tables.items():
        own = merged.get(name, {})
        merged[name] = own | dict(table) if isinstance(own, dict) else own
    return merged
