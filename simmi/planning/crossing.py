"""Where a noisy, rising rate reaches a target.

The search runs on a scale u (the root of n, or the size of DIF) on which the rate's probit is about linear.
It scouts for the neighbourhood with few replications, and then fits a line through the points there.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

_SCOUTING_REPLICATIONS = 300
_MOST_REPLICATIONS = 20_000
_MOST_SCOUTING_STEPS = 14
_PROBIT_AT_ZERO = -2.8  # about where power starts when u is 0: the critical value of an adjusted test
_STEP_LIMITS = (0.5, 2.5)  # of the factor by which a scouting step changes u
_CLOSE_PROBIT = 0.2  # scouting ends this near the target,
_CLOSE_BRACKET = 1.2  # or when the target lies between two points in this ratio
_RATE_LIMITS = (0.002, 0.998)  # which keep a probit finite
_LEAST_ERROR = 0.3  # over the replications; a rate of exactly 0 or 1 would otherwise claim to have no error

# These are relative to u.
_FLANKS = (0.85, 1.15)  # the points that give the line its slope
_STRAIGHT_RANGE = (0.72, 1.35)  # the points through which the line is fitted
_LONGEST_MOVE = 0.3  # the line is not trusted any farther,
_WIDEST_MARGIN = 0.6  # nor its interval
_LEAST_SLOPE = 0.05


class Point(NamedTuple):
    u: float
    rate: float
    mcse: float


class Crossing(NamedTuple):
    at: float
    interval: tuple[float, float]  # 95%, for Monte Carlo error
    where: Literal["inside", "below", "above"] = "inside"  # the limits; outside them, `at` is the nearer limit


# From u and a number of replications. The point's own u may be rounded, such as to a whole number of people.
Measure = Callable[[float, int], Point]


def find_crossing(measure: Measure, target: float, guess: float, limits: tuple[float, float], mcse: float) -> Crossing:
    """`mcse` is the Monte Carlo error wanted on the rate there; infinite for a quick answer."""
    search = _Search(measure, target, limits)
    near = search.scout(guess)
    if isinstance(near, Crossing):
        return near

    needed = _SCOUTING_REPLICATIONS * (near.mcse / mcse) ** 2
    replications = int(_within(needed, (_SCOUTING_REPLICATIONS, _MOST_REPLICATIONS)))
    for flank in _FLANKS:
        search.look(flank * near.u, replications // 3)
    crossing = search.interpolate(near.u)
    if math.isfinite(mcse):
        for effort in (replications // 2, replications):
            crossing = search.interpolate(search.look(crossing.at, effort).u)
    return crossing


def _within(value: float, limits: tuple[float, float]) -> float:
    lowest, highest = limits
    return min(max(value, lowest), highest)


def probit(rate: float) -> float:
    return float(ndtri(_within(rate, _RATE_LIMITS)))


class _Search:
    def __init__(self, measure: Measure, target: float, limits: tuple[float, float]) -> None:
        self.measure = measure
        self.target = target
        self.target_probit = probit(target)
        self.limits = limits
        self.points: dict[float, Point] = {}  # the latest at each u

    def look(self, u: float, replications: int = _SCOUTING_REPLICATIONS) -> Point:
        """Where every fit fails, the rate counts as 0, with as large an error as a rate can have."""
        replications = max(replications, _SCOUTING_REPLICATIONS)
        u, rate, mcse = self.measure(_within(u, self.limits), replications)
        self.points[u] = Point(
            u,
            rate=0.0 if math.isnan(rate) else rate,
            mcse=max(0.5 if math.isnan(mcse) else mcse, _LEAST_ERROR / replications),
        )
        return self.points[u]

    def scout(self, guess: float) -> Point | Crossing:
        """A point near the target, or the finding that the target is beyond the limits."""
        lowest, highest = self.limits
        too_low = 0.0
        too_high = math.inf
        u = guess
        for _ in range(_MOST_SCOUTING_STEPS):
            point = self.look(u)
            falls_short = point.rate < self.target
            if (u >= highest and falls_short) or (u <= lowest and point.rate > self.target):
                if self._may_be_on_target(point.u) and lowest < guess < highest:
                    return point
                return Crossing(point.u, (point.u, point.u), "above" if falls_short else "below")
            if falls_short:
                too_low = point.u
            else:
                too_high = point.u
            if abs(probit(point.rate) - self.target_probit) < _CLOSE_PROBIT or too_high < _CLOSE_BRACKET * too_low:
                return point
            u = self._extrapolate(point)
            if not too_low < u < too_high:
                u = math.sqrt(too_low * too_high)
        return point._replace(u=u)

    def _may_be_on_target(self, u: float) -> bool:
        closer_look = self.look(u, 4 * _SCOUTING_REPLICATIONS)
        return abs(closer_look.rate - self.target) < 2 * closer_look.mcse

    def _extrapolate(self, point: Point) -> float:
        """Where the line from u = 0 through this point meets the target."""
        rise_wanted = self.target_probit - _PROBIT_AT_ZERO
        rise_so_far = max(probit(point.rate) - _PROBIT_AT_ZERO, 0.1)
        return point.u * _within(rise_wanted / rise_so_far, _STEP_LIMITS)

    def interpolate(self, centre: float) -> Crossing:
        """Where a weighted straight line through the probits near `centre` meets the target."""
        nearest, farthest = _STRAIGHT_RANGE
        points = [point for point in self.points.values() if nearest < point.u / centre < farthest]
        distances = np.array([point.u / centre - 1 for point in points])
        probits = np.array([probit(point.rate) for point in points])
        # By the delta method, a probit's error is the rate's over the normal density there.
        densities = np.exp(-(probits**2) / 2) / math.sqrt(2 * math.pi)
        weights = densities / np.array([point.mcse for point in points])

        design = np.column_stack([weights, weights * distances])
        covariance = np.linalg.pinv(design.T @ design)
        intercept, slope = covariance @ design.T @ (weights * probits)
        slope = max(slope, math.sqrt(covariance[1, 1]), _LEAST_SLOPE)  # the rate is known to rise

        move = _within((self.target_probit - intercept) / slope, (-_LONGEST_MOVE, _LONGEST_MOVE))
        at_crossing = np.array([1, move])
        probit_error = math.sqrt(at_crossing @ covariance @ at_crossing)
        margin = min(1.96 * probit_error / slope, _WIDEST_MARGIN)

        def u_at(distance: float) -> float:
            return _within(centre * distance, self.limits)

        return Crossing(u_at(1 + move), (u_at(1 + move - margin), u_at(1 + move + margin)))
