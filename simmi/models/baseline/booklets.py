"""Where each person saw few of the items, most scores are zero, and their products need not be computed."""

import numpy as np

from simmi.data.responses import MISSING

PATTERNS_AT_A_TIME = 256  # few enough to span only a booklet or two

# Below these, whole products are as fast.
_FEWEST_ITEMS = 64
_FEWEST_PATTERNS = 1000
_LEAST_MISSING = 0.5


def booklet_order(answers: np.ndarray) -> np.ndarray | None:
    """The order that puts together the (patterns, items) answers to the same items; or None if it would not pay."""
    n_patterns, n_items = answers.shape
    if n_patterns < _FEWEST_PATTERNS or n_items < _FEWEST_ITEMS:
        return None
    is_missing = answers == MISSING
    if np.count_nonzero(is_missing) < _LEAST_MISSING * answers.size:
        return None
    return np.lexsort(np.packbits(is_missing, axis=1).T)


def add_sparse_products(scores: np.ndarray, products: np.ndarray) -> None:
    """`products += scores.T @ scores`, passing over the columns that are all zero."""
    columns = np.flatnonzero(scores.any(axis=0))
    used = scores.take(columns, axis=1)
    products[np.ix_(columns, columns)] += used.T @ used
