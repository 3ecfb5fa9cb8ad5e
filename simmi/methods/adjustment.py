"""Adjustments for testing many hypotheses."""

from functools import lru_cache

import numpy as np

from simmi.kernels.classical.testing import adjust
from simmi.methods.verdict import Options


@lru_cache(maxsize=256)
def multipliers(adjustment: str, m: int) -> np.ndarray:
    """The i-th smallest of m p-values is held against the level divided by the i-th of these."""
    rank = np.arange(1.0, m + 1)
    return {"bh": m / rank, "by": m / rank * (1 / rank).sum(), "holm": m + 1 - rank, "none": np.ones(m)}[adjustment]


def adjusted(p: np.ndarray, adjustment: str) -> np.ndarray:
    """Adjusted p-values, over those that are not NaN."""
    return adjust(p, multipliers(adjustment, np.count_nonzero(p >= 0)), adjustment != "holm")


def rejected(p: np.ndarray, options: Options) -> np.ndarray:
    return adjusted(p, options.adjustment) <= options.level
