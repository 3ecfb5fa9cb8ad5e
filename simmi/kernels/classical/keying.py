"""A quick check that no binary item is keyed against the others."""

import numpy as np

from simmi.kernels.jit import kernel


@kernel
def lowest_item_rest_product(
    answers: np.ndarray,
    counts: np.ndarray,
    segments: np.ndarray,
    ones: np.ndarray,
    answered: np.ndarray,
    loads: np.ndarray,
) -> float:
    """The lowest within-group sum of products of an item with the total of its factor's other items.

    It is negative only if some item runs against the rest. The first three arrays are those of
    `patterns.collapse`, the next two those of `patterns.tally`, and `loads` is (items, factors).
    """
    n_items, n_factors = loads.shape
    if_wrong = np.empty(n_items)  # an answer less its group's mean, or 0 off the factor
    if_right = np.empty(n_items)
    centred = np.empty(n_items)
    lowest = np.inf
    for factor in range(n_factors):
        products = np.zeros(n_items)
        for group in range(len(segments)):
            for item in range(n_items):
                share = ones[group, item] / max(answered[group, item], 1)
                if_wrong[item] = -share if loads[item, factor] else 0.0
                if_right[item] = 1 - share if loads[item, factor] else 0.0
            for pattern in range(segments[group, 1], segments[group, 2]):
                row = answers[pattern]
                people = counts[pattern]
                total = 0.0
                for item in range(n_items):
                    centred[item] = (row[item] == 0) * if_wrong[item] + (row[item] == 1) * if_right[item]
                    total += centred[item]
                for item in range(n_items):
                    products[item] += people * centred[item] * (total - centred[item])
        for item in range(n_items):
            lowest = min(lowest, products[item])
    return lowest
