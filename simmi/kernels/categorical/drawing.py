"""Binary answers from traits and random bits."""

import numpy as np

from simmi.kernels.jit import kernel
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.simd import LANES, load, splat, store

_RUN = 64 * LANES  # people at a time


@kernel
def draw_answers(
    traits: np.ndarray,
    bounds: np.ndarray,
    loadings: np.ndarray,
    thresholds: np.ndarray,
    limits: np.ndarray,
    probit: bool,
    bits: np.ndarray,
) -> np.ndarray:
    """(items, people) answers, from (dimensions, people) traits and one uint32 for each answer.

    Loadings are (groups, items, dimensions), thresholds (groups, items), and `limits` holds each
    item's lowest and highest probability.
    """
    (dimensions, people), k = traits.shape, thresholds.shape[1]
    answers, run, cuts = np.empty((k, people), np.int8), np.zeros((dimensions, _RUN)), np.empty(_RUN)
    for g in range(len(bounds) - 1):
        for first in range(bounds[g], bounds[g + 1], _RUN):
            count = min(_RUN, bounds[g + 1] - first)
            for f in range(dimensions):
                source = traits[f, first:]
                for i in range(count):
                    run[f, i] = source[i]
            for j in range(k):
                lowest, span = limits[j, 0] * 2.0**32, (limits[j, 1] - limits[j, 0]) * 2.0**32
                for i in range((count + LANES - 1) // LANES):
                    eta = splat(-thresholds[g, j])
                    for f in range(dimensions):
                        eta += loadings[g, j, f] * load(run[f], i)
                    store(cuts, i, lowest + span * item_curve(eta, probit)[1])
                drawn, target = bits[j * people + first :], answers[j, first:]
                for i in range(count):
                    target[i] = drawn[i] < cuts[i]
    return answers
