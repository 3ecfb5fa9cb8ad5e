"""The sample size for a target power, or the DIF that a given sample can detect."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from simmi.errors import InputError
from simmi.planning.crossing import Crossing, find_crossing
from simmi.planning.design import Design
from simmi.planning.large_sample import Rates, Theory
from simmi.planning.simulated import Simulator
from simmi.simulation.running.workers import Map

FDR_ALLOWANCE = 1.5  # times the level
_POWER_MCSE, _FDR_MCSE = 0.0065, 0.005

Evaluate = Callable[[float, int], tuple[float, Rates]]  # from u and replications: the u used, and the rates


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    design: Design
    target: float
    simulated: bool
    n: list[int]  # by group
    n_interval: list[int] | None  # of the reference group; None if n was given
    dif: dict[str, Any]  # the DIF sizes planned for, or the smallest detectable
    dif_interval: list[dict[str, Any]] | None
    rates: Rates
    curve: pd.DataFrame
    at_minimum: bool = False  # the smallest sample or DIF that is tried already has the power
    large_sample_n: list[int] | None = None
    fdr_ceiling: list[int] | None = None  # for the published procedure: the largest n with an acceptable FDR
    fdr_ceiling_status: str | None = None  # "inside", "above" (no ceiling) or "below" (never acceptable)

    @property
    def power(self) -> float:
        return self.rates.power

    @property
    def fdr(self) -> float:
        return self.rates.fdr

    @property
    def fdr_limit(self) -> float:
        return FDR_ALLOWANCE * self.design.method.options.level

    @property
    def fdr_acceptable(self) -> bool:
        return self.fdr <= self.fdr_limit

    def record(self) -> dict[str, Any]:
        names = ("n", "n_interval", "dif", "dif_interval", "simulated", "at_minimum", "large_sample_n", "fdr_limit")
        head = {"method": self.design.method.name, "measure": self.design.measure, "target_power": self.target}
        tail = ("fdr_acceptable", "fdr_ceiling", "fdr_ceiling_status", "curve")
        return head | self.rates._asdict() | {name: getattr(self, name) for name in names + tail}


class _Search:
    """Searches that share their evaluations, which then make the curve."""

    def __init__(self, evaluate: Evaluate, limits: tuple[float, float], precise: bool) -> None:
        self.evaluate, self.limits, self.precise = evaluate, limits, precise
        self.seen: dict[float, Rates] = {}

    def rates(self, u: float, replications: int) -> tuple[float, Rates]:
        u, self.seen[u] = self.evaluate(u, replications)
        return u, self.seen[u]

    def crossing(self, name: str, target: float, guess: float) -> Crossing:
        def measure(u: float, replications: int) -> tuple[float, float, float]:
            u, rates = self.rates(u, replications)
            return u, getattr(rates, name), getattr(rates, f"{name}_mcse")

        mcse = {"power": _POWER_MCSE, "fdr": _FDR_MCSE}[name] if self.precise else math.inf
        return find_crossing(measure, target, guess, self.limits, mcse)

    def settle(self, u: float) -> tuple[float, Rates]:
        """The rates at the answer, from replications of its own, and a few more points for the curve."""
        for times in (0.5, 0.7, 1.4) if self.precise else (0.6, 1.4):
            self.rates(min(max(u * times, self.limits[0]), self.limits[1]), 400)
        return self.rates(u, 4000)

    def curve(self, name: str, value: Callable[[float], Any]) -> pd.DataFrame:
        return pd.DataFrame([{name: value(u)} | rates._asdict() for u, rates in sorted(self.seen.items())])


def plan(design: Design, target: float, fixed_n: bool, each: Map | None) -> Answer:
    """Without `each`, the large-sample answer alone. With `fixed_n`, the DIF varies in place of n."""
    method = design.method
    if not method.options.level < target < 0.9995:
        raise InputError(
            f"a power of {target:g} is out of reach: give one above the level and at most 0.999, such as 0.8"
        )
    if each is None and not (method.is_published_procedure or method.base == "stepwise"):
        raise InputError(
            f"there is large-sample theory for stepwise and raykov only, so {method.name} must be simulated"
        )
    if each is None and design.cell.settings.sample.icc:
        raise InputError("large-sample theory assumes independent people, so sample.icc must be simulated")
    theory, given = Theory(design), design.cell.settings.sizes[0]
    # In theory, DIF that is u times larger acts as u^2 times the people.
    limits = design.dif_limits if fixed_n else (math.sqrt(design.n_limits[0]), math.sqrt(design.n_limits[1]))
    search = _Search(lambda u, _: (u, theory.rates(u * u * (given if fixed_n else 1))), limits, precise=False)
    guess = 4 * math.sqrt(theory.n / theory.noncentrality / (given if fixed_n else 1))
    crossing = search.crossing("power", target, guess)
    predicted = design.sizes(crossing.at**2) if crossing.where != "above" and not fixed_n else None
    has_ceiling, limit = method.is_published_procedure and not fixed_n, FDR_ALLOWANCE * method.options.level
    ceiling = search.crossing("fdr", limit, crossing.at) if has_ceiling else None
    if each is not None:
        simulator = Simulator(design, each)

        def simulate(u: float, replications: int) -> tuple[float, Rates]:
            u = float(f"{u:.3g}") if fixed_n else math.sqrt(round(u * u))
            return u, simulator.rates(design.with_dif(u) if fixed_n else design.with_n(u * u), replications)

        search = _Search(simulate, limits, precise=True)
        crossing = search.crossing("power", target, crossing.at)
        ceiling = ceiling and search.crossing("fdr", limit, ceiling.at)
    if crossing.where == "above":
        most = "the largest DIF that is tried" if fixed_n else f"{design.sizes(crossing.at**2)} people"
        reached = search.seen[crossing.at].power
        raise InputError(
            f"a power of {target:g} is out of reach: even {most} gives {reached:.2f}. Plan for less power"
            + (" or more people" if fixed_n else " or larger DIF")
        )
    u, rates = search.settle(crossing.at)
    common: dict[str, Any] = {"rates": rates, "at_minimum": crossing.where == "below"}
    if fixed_n:
        interval, curve = [design.dif(end) for end in crossing.interval], search.curve("dif_times", float)
        return Answer(
            design,
            target,
            each is not None,
            design.cell.settings.sizes,
            None,
            design.dif(u),
            interval,
            curve=curve,
            **common,
        )
    low, high = crossing.interval
    return Answer(
        design,
        target,
        each is not None,
        design.sizes(u * u),
        [math.floor(low**2), math.ceil(high**2)],
        design.dif(1.0),
        None,
        curve=search.curve("n", lambda u: round(u * u)),
        large_sample_n=predicted,
        fdr_ceiling=design.sizes(ceiling.at**2) if ceiling and ceiling.where == "inside" else None,
        fdr_ceiling_status=ceiling.where if ceiling else None,
        **common,
    )
