"""Charts with a row for each name. The browser lays them out as tables, so that names wrap, any script shows,
and a long chart breaks across printed pages under its repeated heading."""

from typing import NamedTuple


class Band(NamedTuple):
    """A shaded stretch of a forest plot's axis."""

    start: float
    end: float
    shade: str  # a class of page.html
    label: str


class ForestRow(NamedTuple):
    name: str
    detail: str  # shown in small print after the name
    value: float
    lower: float
    upper: float
    is_solid: bool = True
    earlier: float | None = None  # another estimate, marked with a cross


class Forest(NamedTuple):
    """Estimates with their intervals, on one axis."""

    rows: list[ForestRow]
    limits: tuple[float, float]
    ticks: list[float]
    ends: tuple[str, str]  # what left and right mean
    bands: list[Band]
    caption: str

    def percent(self, value: float) -> float:
        """How far along the axis a value is. One beyond the limits is put at the end."""
        lowest, highest = self.limits
        return round(100 * min(max((value - lowest) / (highest - lowest), 0.0), 1.0), 2)


class Tile(NamedTuple):
    shade: str  # a class of page.html
    symbol: str  # so that colour is never needed
    hint: str  # shown under the pointer


class HeatMap(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, list[Tile]]]
    key: list[Tile]
