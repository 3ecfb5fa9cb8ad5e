"""Where a noisy, rising rate reaches a target.

The search runs on a scale u (the root of n, or the size of DIF) on which the rate's probit is about linear.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

# From u and a number of replications: the u really used, the rate, and its Monte Carlo error.
Measure = Callable[[float, int], tuple[float, float, float]]
_SCOUTING = 300  # replications


class Crossing(NamedTuple):
    at: float
    interval: tuple[float, float]  # 95%, for Monte Carlo error
    where: str = "inside"  # or "below" or "above" the limits, and then `at` is that limit


def _probit(rate: float) -> float:
    return float(ndtri(min(max(0.0 if math.isnan(rate) else rate, 0.002), 0.998)))


def find_crossing(measure: Measure, target: float, guess: float, limits: tuple[float, float], mcse: float) -> Crossing:
    """`mcse` is the Monte Carlo error wanted on the rate there; infinite for a quick answer."""
    points: dict[float, tuple[float, float]] = {}
    goal, (lowest, highest) = _probit(target), limits

    def look(u: float, replications: int) -> tuple[float, float, float]:
        u, rate, error = measure(min(max(u, lowest), highest), replications)
        points[u] = (0.0 if math.isnan(rate) else rate, max(np.nan_to_num(error, nan=0.5), 0.3 / replications))
        return u, *points[u]

    # Scout until the target is bracketed closely.
    below, above, u = 0.0, math.inf, guess
    for _ in range(14):
        asked, (u, rate, error) = u, look(u, _SCOUTING)
        if (asked >= highest and rate < target) or (asked <= lowest and rate > target):
            if abs(look(u, 4 * _SCOUTING)[1] - target) < 2 * points[u][1] and lowest < guess < highest:
                break
            return Crossing(u, (u, u), "above" if rate < target else "below")
        below, above = (u, above) if rate < target else (below, u)
        if abs(_probit(rate) - goal) < 0.2 or above < 1.2 * below:
            break
        step = min(max((goal + 2.8) / max(_probit(rate) + 2.8, 0.1), 0.5), 2.5)
        u = u * step if below < u * step < above else math.sqrt(below * above)
    needed = int(min(20_000, max(_SCOUTING, _SCOUTING * (error / mcse) ** 2)))
    for u_near in (0.85 * u, 1.15 * u):
        look(u_near, max(_SCOUTING, needed // 3))
    crossing = _interpolate(points, u, goal, limits)
    for share in (0.5, 1.0) if math.isfinite(mcse) else ():
        u = look(crossing.at, max(_SCOUTING, int(needed * share)))[0]
        crossing = _interpolate(points, u, goal, limits)
    return crossing


def _interpolate(
    points: dict[float, tuple[float, float]], near: float, goal: float, limits: tuple[float, float]
) -> Crossing:
    """A weighted straight line through the probits near `near`."""
    rows = [(u / near - 1, _probit(rate), error) for u, (rate, error) in points.items() if 0.72 < u / near < 1.35]
    x, y, errors = np.array(rows).T
    weights = np.exp(-(y**2) / 2) / math.sqrt(2 * math.pi) / errors
    design = np.column_stack([weights, weights * x])
    covariance = np.linalg.pinv(design.T @ design)
    level, slope = covariance @ design.T @ (weights * y)
    slope = max(slope, math.sqrt(covariance[1, 1]), 0.05)  # the rate is known to rise
    offset = min(max((goal - level) / slope, -0.3), 0.3)
    margin = min(1.96 * math.sqrt(np.array([1, offset]) @ covariance @ [1, offset]) / slope, 0.6)
    at, low, high = (min(max(near * (1 + offset + shift), limits[0]), limits[1]) for shift in (0, -margin, margin))
    return Crossing(at, (low, high))
