"""Ordered answers from traits and random bits."""

import numpy as np

from simmi.kernels.coding import N_UINT32
from simmi.kernels.jit import kernel, signed
from simmi.kernels.ordered.categories import CURVES_PER_CATEGORY, chance, fill_categories
from simmi.kernels.vectors.simd import LANES, if_less, load_upto, splat, store_upto, vectors


@kernel
def draw_categories(
    traits: np.ndarray,
    bounds: np.ndarray,
    loadings: np.ndarray,
    thresholds: np.ndarray,
    categories: np.ndarray,
    curve: int,
    bits: np.ndarray,
) -> np.ndarray:
    """(items, people) int8 answers, by inverting each one's distribution function.

    Parameters
    ----------
    traits : (dimensions, people)
    bounds : (groups + 1,), each group's first person, and the end
    loadings : (groups, items, dimensions)
    thresholds : (groups, items, most thresholds)
    categories : (items,), how many each has
    curve : a code from `kernels.coding`
    bits : (items * people,) uint32
    """
    n_dimensions, n_people = traits.shape
    answers = np.empty((len(categories), n_people), np.int8)
    curves = vectors(signed(1), CURVES_PER_CATEGORY * (thresholds.shape[2] + 1))
    uniforms = np.empty(n_people)
    drawn = np.empty(n_people)
    for item in range(len(categories)):
        draws = bits[item * n_people :]
        for person in range(n_people):
            uniforms[person] = draws[person] / N_UINT32
        for group in range(len(bounds) - 1):
            of_item = thresholds[group, item, : categories[item] - 1]
            stop = bounds[group + 1]
            for start in range(bounds[group], stop, LANES):
                predictor = splat(0.0)
                for dimension in range(n_dimensions):
                    predictor += loadings[group, item, dimension] * load_upto(traits[dimension], start, stop)
                fill_categories(predictor, of_item, curve, curves, signed(0))
                left = load_upto(uniforms, start, stop)
                answer = splat(0.0)
                for category in range(len(of_item)):
                    left -= chance(curves, 0, category)
                    answer += if_less(left, 0.0, 0.0, 1.0)
                store_upto(drawn, start, stop, answer)
        for person in range(n_people):
            answers[item, person] = np.int8(drawn[person])
    return answers
