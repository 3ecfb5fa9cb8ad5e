"""A quick check that no binary item is keyed against the others."""

import numpy as np

from simmi.kernels.coding import RIGHT, WRONG
from simmi.kernels.jit import inlined, kernel


@inlined
def _centred(answer: int, share: np.float32) -> np.float32:
    """An answer less its group's mean; 0 if it is missing. Single precision is plenty for a sign."""
    return np.float32(answer == RIGHT) - share * np.float32(answer >= WRONG)


@kernel
def lowest_item_rest_product(
    answers: np.ndarray, bounds: np.ndarray, ones: np.ndarray, answered: np.ndarray, loads: np.ndarray
) -> float:
    """The lowest within-group sum of products of an item with the total of its factor's other items.

    It is negative only if some item runs against the rest. `answers` is (items, people), `ones` and
    `answered` are those of `patterns.tally`, and `loads` is (items, factors).
    """
    lowest = np.inf
    for factor in range(loads.shape[1]):
        products = np.zeros(len(answers))
        for group in range(len(bounds) - 1):
            start = bounds[group]
            stop = bounds[group + 1]
            totals = np.zeros(stop - start, np.float32)
            for item in range(len(answers)):
                if loads[item, factor]:
                    share = np.float32(ones[group, item] / max(answered[group, item], 1))
                    column = answers[item, start:stop]
                    for person in range(len(column)):
                        totals[person] += _centred(column[person], share)
            for item in range(len(answers)):
                if loads[item, factor]:
                    share = np.float32(ones[group, item] / max(answered[group, item], 1))
                    column = answers[item, start:stop]
                    with_rest = np.float32(0)
                    for person in range(len(column)):
                        centred = _centred(column[person], share)
                        with_rest += centred * (totals[person] - centred)
                    products[item] += with_rest
        for product in products:
            lowest = min(lowest, product)
    return lowest
