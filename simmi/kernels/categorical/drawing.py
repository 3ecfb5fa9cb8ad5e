"""Binary answers from traits and random bits."""

import numpy as np

from simmi.kernels.coding import N_UINT32
from simmi.kernels.jit import kernel
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.simd import LANES, load, splat, store

_BATCH = 64 * LANES  # people at a time, so that their traits stay in the fastest cache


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
    """Answers with P(right) = lowest + (highest - lowest) F(loadings . traits - threshold).

    Parameters
    ----------
    traits : (dimensions, people)
    bounds : (groups + 1,), each group's first person, and the end
    loadings : (groups, items, dimensions)
    thresholds : (groups, items)
    limits : (items, 2), the lowest and highest probability
    probit : whether F is normal rather than logistic
    bits : (items * people,) uint32. An answer is right if its draw is under 2^32 P(right).

    Returns
    -------
    (items, people) int8
    """
    n_dimensions, n_people = traits.shape
    n_items = thresholds.shape[1]
    answers = np.empty((n_items, n_people), np.int8)
    batch_traits = np.zeros((n_dimensions, _BATCH))
    cuts = np.empty(_BATCH)
    for group in range(len(bounds) - 1):
        for first in range(bounds[group], bounds[group + 1], _BATCH):
            batch_size = min(_BATCH, bounds[group + 1] - first)
            for dimension in range(n_dimensions):
                source = traits[dimension, first:]
                for person in range(batch_size):
                    batch_traits[dimension, person] = source[person]
            for item in range(n_items):
                lowest_cut = limits[item, 0] * N_UINT32
                cut_range = (limits[item, 1] - limits[item, 0]) * N_UINT32
                for vector in range((batch_size + LANES - 1) // LANES):
                    predictor = splat(-thresholds[group, item])
                    for dimension in range(n_dimensions):
                        predictor += loadings[group, item, dimension] * load(batch_traits[dimension], vector)
                    _, right, _, _ = item_curve(predictor, probit)
                    store(cuts, vector, lowest_cut + cut_range * right)
                draws = bits[item * n_people + first :]
                batch_answers = answers[item, first:]
                for person in range(batch_size):
                    batch_answers[person] = draws[person] < cuts[person]
    return answers
