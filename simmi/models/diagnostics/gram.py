"""Large cross-products, a slab at a time, so that the whole matrix of terms is never in memory."""

from collections.abc import Callable

import numpy as np

_MOST_DOUBLE_PRECISION_PRODUCTS = 2e10  # about a second's work; single precision halves the time beyond it
_TERMS_IN_A_SLAB = 8_000_000  # 64 MB in double precision
_FEWEST_PATTERNS_IN_A_SLAB = 256  # with fewer, adding the slab's result costs as much as computing it
_SHARED_BYTES = 3 * 2**30
_BYTES_PER_ENTRY = 4 * 8  # a covariance matrix and three temporary ones


def gram(terms: Callable[[slice, type], np.ndarray], n_patterns: int, n_terms: int) -> np.ndarray:
    """T T', where T is the (terms, patterns) matrix of which `terms(patterns, dtype)` gives some columns."""
    dtype = np.float32 if n_patterns * n_terms**2 > _MOST_DOUBLE_PRECISION_PRODUCTS else np.float64
    patterns_in_a_slab = max(_FEWEST_PATTERNS_IN_A_SLAB, _TERMS_IN_A_SLAB // n_terms)
    products = np.zeros((n_terms, n_terms))
    for start in range(0, n_patterns, patterns_in_a_slab):
        slab = terms(slice(start, start + patterns_in_a_slab), dtype)
        products += slab @ slab.T
    return products


def fit_in_memory(n_rows: int) -> int:
    """How many groups may be worked on at once, if each needs a few square matrices of this size."""
    return max(1, _SHARED_BYTES // (_BYTES_PER_ENTRY * n_rows**2 + 1))
