"""How sharply the answers can bend the integrand, which decides how fine the nodes must be."""

import numpy as np

from simmi.kernels.factors.problem import CURVES_PER_THRESHOLD, Items
from simmi.kernels.factors.tables import item_chances, outcome
from simmi.kernels.jit import kernel, signed
from simmi.kernels.vectors.simd import LANES, keep_rolled, largest, load, splat, store, vectors

_PROBES = np.linspace(-2.1, 2.1, LANES)  # traits, in SDs, at which the test's information is judged
_NUDGE = 1e-4  # of a predictor, to differentiate the chances
_NEARLY_ZERO = 1e-30
_LOGISTIC_INFORMATION = 0.25  # the most that a binary answer tells about its predictor
_PROBIT_INFORMATION = 1.0  # the same, reached by a surprising answer,
_PROBIT_SURPRISE = 1.3  # which makes the observed information up to about this many times the expected


@kernel
def sharpness(items: Items, folded: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The information about each dimension, and its steepest slope: (rows, dimensions) each.

    `folded` is (rows, positions). `coefficients` is (dimensions, items): the position of the item's
    coefficient on the dimension, or -1. A partial-credit item counts as the binary one that is as informative.
    """
    n_dimensions, n_items = coefficients.shape
    n_thresholds = items.first_thresholds[-1]
    information = np.empty((len(folded), n_dimensions))
    steepest = np.empty((len(folded), n_dimensions))
    curves = vectors(n_thresholds, signed(CURVES_PER_THRESHOLD))
    chances = vectors(n_thresholds + 2 * n_items, signed(2))  # at the probes, and just above them
    by_item = vectors(signed(1), n_items)  # Fisher's information about the predictor
    for row in range(len(folded)):
        for item in range(n_items):
            variance = 0.0
            for position in items.slopes[item]:
                variance += folded[row, position] ** 2
                keep_rolled()
            predictor = load(_PROBES, 0) * np.copysign(np.sqrt(variance), folded[row, items.slopes[item, 0]])
            for side in range(2):
                item_chances(items, folded[row], item, predictor + side * _NUDGE, curves, chances, side)
                keep_rolled()
            summed = splat(0.0)
            first = items.first_thresholds[item]
            for category in range(items.first_thresholds[item + 1] - first + 1):
                chance = load(chances, (outcome(first, item, category), 0))
                slope = (load(chances, (outcome(first, item, category), 1)) - chance) / _NUDGE
                summed += slope * slope / (chance + _NEARLY_ZERO)
                keep_rolled()
            store(by_item, item, summed * (_PROBIT_SURPRISE if items.probit else 1.0))

        binary_peak = _PROBIT_INFORMATION if items.probit else _LOGISTIC_INFORMATION
        for dimension in range(n_dimensions):
            summed = splat(0.0)
            peak = 0.0  # the steepest item's may lie between the probes
            for item in range(n_items):
                if coefficients[dimension, item] >= 0:
                    square = folded[row, coefficients[dimension, item]] ** 2
                    summed += load(by_item, item) * square
                    item_peak = max(binary_peak, largest(load(by_item, item))) if items.adjacent else binary_peak
                    peak = max(peak, item_peak * square)
            information[row, dimension] = max(largest(summed), peak)
            steepest[row, dimension] = np.sqrt(peak / binary_peak)
    return information, steepest
