"""Large cross-products, a slab of rows at a time."""

from collections.abc import Callable

import numpy as np


def gram(terms: Callable[[slice, type], np.ndarray], rows: int, width: int) -> np.ndarray:
    """T T' for the (width, rows) matrix whose columns `terms` makes. Very large ones use single precision."""
    kind = np.float32 if rows * width**2 > 2e10 else np.float64
    summed, step = np.zeros((width, width)), max(256, 8_000_000 // width)
    for start in range(0, rows, step):
        slab = terms(slice(start, start + step), kind)
        summed += slab @ slab.T
    return summed
