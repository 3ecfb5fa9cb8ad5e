"""exp, log and the two item curves on vectors, to a relative error of about 1e-13."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from simmi.kernels.jit import inlined
from simmi.kernels.vectors.simd import Vector, absolute, exponent, floor, if_less, power_of_two, splat

_LN2 = math.log(2)
_FARTHEST = 26.0  # the normal tail beyond is held at 1e-149, so that two of them still multiply


def _mills_ratio(t: float) -> float:
    x = 4 / t - 4
    return math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) * math.sqrt(math.pi / 2)


# Polynomial coefficients, highest power first. The Mills ratio is smooth in t = 4 / (4 + x).
_EXP = np.array([1 / math.factorial(power) for power in range(11, -1, -1)])
_ATANH = np.array([2 / power for power in range(17, 0, -2)])
_MILLS = (
    Chebyshev.interpolate(np.vectorize(_mills_ratio), 17, domain=[4 / (4 + _FARTHEST), 1])
    .convert(kind=Polynomial)
    .coef[::-1]
    .copy()
)


@inlined
def _polynomial(coefficients: np.ndarray, x: Vector) -> Vector:
    value = splat(coefficients[0])
    for i in range(1, len(coefficients)):
        value = value * x + coefficients[i]
    return value


@inlined
def exp(x: Vector) -> Vector:
    x = if_less(x, -350.0, -350.0, if_less(350.0, x, 350.0, x))
    doublings = floor(x * (1 / _LN2) + 0.5)
    return _polynomial(_EXP, x - doublings * _LN2) * power_of_two(doublings)


@inlined
def log(x: Vector) -> Vector:
    doublings = exponent(x * math.sqrt(2))
    near_one = x * power_of_two(0.0 - doublings)
    t = (near_one - 1.0) / (near_one + 1.0)
    return doublings * _LN2 + t * _polynomial(_ATANH, t * t)


@inlined
def item_curve(eta: Vector, probit: bool) -> tuple[Vector, Vector, Vector, Vector]:
    """P(0), P(1), and the derivatives of their logs, at the linear predictor `eta`."""
    if not probit:
        odds_against = exp(0.0 - eta)
        right = 1.0 / (1.0 + odds_against)
        wrong = odds_against * right
        return wrong, right, 0.0 - right, wrong
    x = absolute(eta)
    x = if_less(_FARTHEST, x, _FARTHEST, x)
    density = exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
    tail = density * _polynomial(_MILLS, 4.0 / (4.0 + x))
    wrong = if_less(eta, 0.0, 1.0 - tail, tail)
    right = if_less(eta, 0.0, tail, 1.0 - tail)
    scale = density / (wrong * right)
    return wrong, right, 0.0 - scale * right, scale * wrong
