"""A value for each item, from a number, a list or a rule such as { evenly = [0.8, 2.0] }."""

from collections.abc import Callable

import numpy as np

from simmi.models.families.family import PerItem

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fall evenly round a circle, and never in a run


def _scattered(low: float, high: float, n_items: int) -> np.ndarray:
    """Evenly spaced values in an order that is unrelated to any trend along the test."""
    ranks = (np.arange(n_items) * _GOLDEN_RATIO % 1).argsort().argsort()
    return np.linspace(low, high, n_items)[ranks]


SPREADS: dict[str, Callable[..., np.ndarray]] = {"evenly": np.linspace, "scattered": _scattered}
DISTRIBUTIONS = ("uniform", "normal", "lognormal")  # methods of a NumPy generator


def is_random(given: object) -> bool:
    return isinstance(given, dict) and next(iter(given)) in DISTRIBUTIONS


def item_values(given: PerItem | list[list[float]], n_items: int, rng: np.random.Generator | None) -> np.ndarray:
    """`rng` is needed only if `is_random`."""
    if isinstance(given, dict):
        ((rule, arguments),) = given.items()
        function = SPREADS[rule] if rule in SPREADS else getattr(rng, rule)
        return function(*arguments, n_items)
    if isinstance(given, list):
        return np.array(given, dtype=float)
    return np.full(n_items, float(given))
