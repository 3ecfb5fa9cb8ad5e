"""Power and FDR along a question's scale u, by theory or by simulation."""

import math
from collections.abc import Callable

import pandas as pd

from simmi.planning.crossing import Crossing, Point, find_crossing, probit
from simmi.planning.large_sample import Doubt, Rates, Theory
from simmi.planning.questions import Question
from simmi.planning.simulated import Simulator

# The Monte Carlo errors that a simulation aims at.
_POWER_MCSE = 0.0065
_FDR_MCSE = 0.005
_REPLICATIONS_AT_ANSWER = 4000  # enough for that error at a power of .8
_REPLICATIONS_ELSEWHERE = 400
# Further points that give the curve its shape, as multiples of the answer's u.
_SIMULATED_POINTS = (0.5, 0.7, 1.4)
_THEORETICAL_POINTS = (0.6, 1.4)
# Theory's own error, as a factor on u: a finite sample's likelihood is not quadratic, and the large sample that
# stands for the population has noise of its own. docs/planning.md compares theory with simulation.
_THEORY_ERROR = 1.08
_LEAST_PROBIT_SLOPE = 0.5  # by log u; it keeps an interval finite where the curve is flat


class Curve:
    """It keeps every point that a search asks for."""

    def __init__(self, question: Question, source: Theory | Simulator) -> None:
        self.question = question
        self.source = source
        self.simulated = isinstance(source, Simulator)
        self.rates: dict[float, Rates] = {}

    def add(self, u: float, replications: int) -> float:
        """Find the rates at u, and return the u under which they are kept, which a simulation rounds."""
        if isinstance(self.source, Simulator):
            u = self.question.rounded(u)
            self.rates[u] = self.source.rates(self.question.cell(u), replications)
        else:
            self.rates[u] = self.source.rates(u * u * self.question.people_at_one)
        return u

    def where_power_reaches(self, target: float, guess: float) -> Crossing:
        def power_at(u: float, replications: int) -> Point:
            u = self.add(u, replications)
            return Point(u, self.rates[u].power, self.rates[u].power_mcse)

        return find_crossing(power_at, target, guess, self.question.limits, _POWER_MCSE if self.simulated else math.inf)

    def where_fdr_reaches(self, target: float, guess: float) -> Crossing:
        def fdr_at(u: float, replications: int) -> Point:
            u = self.add(u, replications)
            return Point(u, self.rates[u].fdr, self.rates[u].fdr_mcse)

        return find_crossing(fdr_at, target, guess, self.question.limits, _FDR_MCSE if self.simulated else math.inf)

    def settle_on(self, u: float) -> float:
        """Add a few points round the answer, and then the answer itself. Return the u under which that is kept."""
        lowest, highest = self.question.limits
        for multiple in _SIMULATED_POINTS if self.simulated else _THEORETICAL_POINTS:
            self.add(min(max(u * multiple, lowest), highest), _REPLICATIONS_ELSEWHERE)
        return self.add(u, _REPLICATIONS_AT_ANSWER)

    def doubt(self, u: float) -> Doubt:
        assert isinstance(self.source, Theory)
        return self.source.doubt(u * u * self.question.people_at_one)

    def interval_by_theory(self, u: float, target: float) -> tuple[float, float]:
        """Where the power may reach the target, given the doubt about the curve's height and theory's own error.

        Every point of the curve rests on the same draws, so their errors do not average out as a simulation's do.
        """
        lowest, highest = self.question.limits
        power = self.rates[u].power
        margin = self.doubt(u).margin
        # The curve bends, so each end takes the slope on its own side.
        below, above = (min(max(u * multiple, lowest), highest) for multiple in _THEORETICAL_POINTS)
        downwards = min(probit(target) - probit(power + margin), 0.0)
        upwards = max(probit(target) - probit(power - margin), 0.0)
        lower = u * math.exp(downwards / self._probit_slope(below, u)) / _THEORY_ERROR
        upper = u * math.exp(upwards / self._probit_slope(u, above)) * _THEORY_ERROR
        return max(lower, lowest), min(upper, highest)

    def _probit_slope(self, start: float, end: float) -> float:
        """Of the power, by log u."""
        rise = probit(self.rates[end].power) - probit(self.rates[start].power)
        return max(rise / math.log(end / start), _LEAST_PROBIT_SLOPE) if end > start else _LEAST_PROBIT_SLOPE

    def table(self, first_column: str, from_u: Callable[[float], float]) -> pd.DataFrame:
        return pd.DataFrame([{first_column: from_u(u), **rates._asdict()} for u, rates in sorted(self.rates.items())])
