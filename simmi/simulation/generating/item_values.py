"""A value for each item, from a number, a list or a rule."""

from collections.abc import Callable
from typing import Any

import numpy as np

_GOLDEN = (5**0.5 - 1) / 2


def _scattered(low: float, high: float, k: int) -> np.ndarray:
    """Evenly spaced values in an order that is unrelated to any trend along the test."""
    return np.linspace(low, high, k)[np.argsort(np.argsort(np.arange(k) * _GOLDEN % 1))]


SPREADS: dict[str, Callable[..., np.ndarray]] = {"evenly": np.linspace, "scattered": _scattered}
DISTRIBUTIONS = ("uniform", "normal", "lognormal")  # methods of a NumPy generator


def is_random(given: Any) -> bool:
    return isinstance(given, dict) and next(iter(given)) in DISTRIBUTIONS


def item_values(given: Any, k: int, rng: np.random.Generator | None) -> np.ndarray:
    if isinstance(given, dict):
        ((rule, arguments),) = given.items()
        return (SPREADS[rule] if rule in SPREADS else getattr(rng, rule))(*arguments, k)
    return np.array(given, dtype=float) if isinstance(given, list) else np.full(k, float(given))
