"""The sample size for a target power, or the DIF that a given sample can detect."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from simmi.errors import InputError
from simmi.planning.crossing import Crossing
from simmi.planning.curve import Curve
from simmi.planning.design import Design, DifSizes
from simmi.planning.large_sample import Rates, Theory
from simmi.planning.questions import HowManyPeople, HowSmallADif, Question
from simmi.planning.simulated import Simulator
from simmi.simulation.running.workers import Map

FDR_ALLOWANCE = 1.5  # times the level: the upper end of Bradley's (1978) liberal criterion
_POWER_LIMIT = 0.9995  # a target from here up cannot be told from 1
_TYPICAL_Z = 4  # an adjusted test has about 80% power when its noncentrality is the square of this


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    design: Design
    target: float
    simulated: bool
    n: list[int]  # by group
    n_interval: list[int] | None  # of the reference group; None if n was given
    dif: DifSizes  # those planned for, or the smallest detectable
    dif_interval: list[DifSizes] | None  # None unless n was given
    rates: Rates
    curve: pd.DataFrame
    at_minimum: bool = False  # the smallest sample or DIF that is tried already has the power
    large_sample_n: list[int] | None = None
    fdr_ceiling: list[int] | None = None  # for the published procedure: the largest n with an acceptable FDR
    fdr_ceiling_status: str | None = None  # "inside", "above" (no ceiling) or "below" (never acceptable)
    power_range: tuple[float, float] | None = None  # by theory, over the tests and placements that are drawn

    @property
    def power(self) -> float:
        return self.rates.power

    @property
    def fdr(self) -> float:
        return self.rates.fdr

    @property
    def fdr_limit(self) -> float:
        return _fdr_limit(self.design)

    @property
    def fdr_acceptable(self) -> bool:
        return self.fdr <= self.fdr_limit

    def record(self) -> dict[str, Any]:
        """What the JSON holds."""
        return {
            "method": self.design.method.name,
            "measure": self.design.measure,
            "target_power": self.target,
            **self.rates._asdict(),
            "power_range": self.power_range,
            "n": self.n,
            "n_interval": self.n_interval,
            "dif": self.dif,
            "dif_interval": self.dif_interval,
            "simulated": self.simulated,
            "at_minimum": self.at_minimum,
            "large_sample_n": self.large_sample_n,
            "fdr_limit": self.fdr_limit,
            "fdr_acceptable": self.fdr_acceptable,
            "fdr_ceiling": self.fdr_ceiling,
            "fdr_ceiling_status": self.fdr_ceiling_status,
            "curve": self.curve,
        }


def plan(design: Design, target: float, fixed_n: bool, each: Map | None) -> Answer:
    """Theory finds the answer. Given workers (`each`), simulation then starts from there and has the last word.

    With `fixed_n`, the DIF varies in place of n.
    """
    if not design.method.options.level < target < _POWER_LIMIT:
        raise InputError(
            f"a power of {target:g} is out of reach: give one above the level and at most 0.999, such as 0.8"
        )
    if each is None:
        _check_that_theory_suffices(design)
    simulator = None if each is None else Simulator(design, each)
    if fixed_n:
        return _smallest_dif(design, target, simulator)
    return _sample_size(design, target, simulator)


def _check_that_theory_suffices(design: Design) -> None:
    method = design.method
    if not (method.is_published_procedure or method.base == "stepwise"):
        raise InputError(
            f"there is large-sample theory for stepwise and raykov only, so {method.name} must be simulated"
        )
    if design.is_clustered:
        raise InputError("large-sample theory assumes independent people, so clusters must be simulated")


def _sample_size(design: Design, target: float, simulator: Simulator | None) -> Answer:
    question = HowManyPeople(design)
    curve, crossing = _by_theory(question, target)
    large_sample_n = None if crossing.where == "above" or design.is_clustered else design.sizes(crossing.at**2)
    ceiling = None
    if design.method.is_published_procedure:
        ceiling = curve.where_fdr_reaches(_fdr_limit(design), guess=crossing.at)
    if simulator:
        curve = Curve(question, simulator)
        crossing = curve.where_power_reaches(target, guess=crossing.at)
        if ceiling:
            ceiling = curve.where_fdr_reaches(_fdr_limit(design), guess=ceiling.at)
    _check_reached(curve, crossing, target)

    root_n, (lower, upper), rates, power_range = _settled(curve, crossing, target)
    return Answer(
        design,
        target,
        simulated=curve.simulated,
        n=design.sizes(root_n**2),
        n_interval=[math.floor(lower**2), math.ceil(upper**2)],
        dif=design.dif(1.0),
        dif_interval=None,
        rates=rates,
        power_range=power_range,
        curve=curve.table("n", lambda u: round(u * u)),
        at_minimum=crossing.where == "below",
        large_sample_n=large_sample_n,
        fdr_ceiling=design.sizes(ceiling.at**2) if ceiling and ceiling.where == "inside" else None,
        fdr_ceiling_status=ceiling.where if ceiling else None,
    )


def _smallest_dif(design: Design, target: float, simulator: Simulator | None) -> Answer:
    question = HowSmallADif(design)
    curve, crossing = _by_theory(question, target)
    if simulator:
        curve = Curve(question, simulator)
        crossing = curve.where_power_reaches(target, guess=crossing.at)
    _check_reached(curve, crossing, target)

    multiple, interval, rates, power_range = _settled(curve, crossing, target)
    return Answer(
        design,
        target,
        simulated=curve.simulated,
        n=design.cell.settings.sizes,
        n_interval=None,
        dif=design.dif(multiple),
        dif_interval=[design.dif(end) for end in interval],
        rates=rates,
        power_range=power_range,
        curve=curve.table("dif_times", float),
        at_minimum=crossing.where == "below",
    )


class _Settled(NamedTuple):
    u: float
    interval: tuple[float, float]
    rates: Rates
    power_range: tuple[float, float] | None


def _settled(curve: Curve, crossing: Crossing, target: float) -> _Settled:
    u = curve.settle_on(crossing.at)
    if curve.simulated:
        return _Settled(u, crossing.interval, curve.rates[u], None)
    doubt = curve.doubt(u)
    rates = curve.rates[u]._replace(power_mcse=doubt.error)
    return _Settled(u, curve.interval_by_theory(u, target), rates, doubt.extremes)


def _by_theory(question: Question, target: float) -> tuple[Curve, Crossing]:
    theory = Theory(question.design)
    people_per_noncentrality = theory.n / theory.noncentrality
    guess = _TYPICAL_Z * math.sqrt(people_per_noncentrality / question.people_at_one)
    curve = Curve(question, theory)
    return curve, curve.where_power_reaches(target, guess)


def _check_reached(curve: Curve, crossing: Crossing, target: float) -> None:
    if crossing.where == "above":
        reason = curve.question.out_of_reach(crossing.at, curve.rates[crossing.at].power)
        raise InputError(f"a power of {target:g} is out of reach: {reason}")


def _fdr_limit(design: Design) -> float:
    return FDR_ALLOWANCE * design.method.options.level
