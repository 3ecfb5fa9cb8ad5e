"""The two questions of planning. Each varies one thing, on a scale u on which the probit of power is about linear."""

import math
from dataclasses import dataclass

from simmi.planning.design import Design
from simmi.simulation.scenarios.scenario import Cell


@dataclass(frozen=True)
class HowManyPeople:
    """u is the square root of the reference group's size."""

    design: Design

    @property
    def limits(self) -> tuple[float, float]:
        fewest, most = self.design.n_limits
        return math.sqrt(fewest), math.sqrt(most)

    @property
    def people_at_one(self) -> int:
        """In large-sample theory, u acts as this many people, times u squared, with the scenario's DIF."""
        return 1

    def rounded(self, u: float) -> float:
        """To a whole number of people."""
        return math.sqrt(round(u * u))

    def cell(self, u: float) -> Cell:
        return self.design.with_n(u * u)

    def out_of_reach(self, u: float, power: float) -> str:
        return f"even {self.design.sizes(u**2)} people gives {power:.2f}. Plan for less power or larger DIF"


@dataclass(frozen=True)
class HowSmallADif:
    """u is a multiple of the scenario's DIF, at the scenario's group sizes."""

    design: Design

    @property
    def limits(self) -> tuple[float, float]:
        return self.design.dif_limits

    @property
    def people_at_one(self) -> int:
        """In large-sample theory, DIF that is u times larger acts as u squared times the people."""
        return self.design.cell.settings.sizes[0]

    def rounded(self, u: float) -> float:
        """To three digits, so that a simulation near an earlier one can add to it."""
        return float(f"{u:.3g}")

    def cell(self, u: float) -> Cell:
        return self.design.with_dif(u)

    def out_of_reach(self, u: float, power: float) -> str:
        return f"even the largest DIF that is tried gives {power:.2f}. Plan for less power or more people"


Question = HowManyPeople | HowSmallADif
