"""One ordered item's category probabilities and their derivatives, on a vector of nodes.

The item has categories 0 to m and thresholds 1 to m; threshold c lies below category c. With z_c = predictor - t_c:

    graded (Samejima, 1969)          P(y >= c) = F(z_c)
    partial credit (Muraki, 1992)    log(P(y = c) / P(y = c - 1)) = z_c

With one threshold both are the binary item. The predictor is `loadings . traits`, and a derivative by it is
minus the sum of those by the thresholds.

`fill_categories` writes `CURVES_PER_CATEGORY` vectors for each category into `curves`, an array of vectors that is
read flat from `first`. The other functions read them back. `curve` is a code from `kernels.coding`.
"""

import numpy as np

from simmi.kernels.coding import GRADED_PROBIT, PARTIAL_CREDIT
from simmi.kernels.jit import helper, inlined
from simmi.kernels.vectors.curves import exp, item_curve
from simmi.kernels.vectors.simd import Vector, add_to, if_less, keep_rolled, load, splat, store

# The vectors of category c. The last two belong to threshold c, and are not used for category 0.
_CHANCE = 0
_RATE = 1  # graded: the density F'(z_c). Partial credit: P(y >= c).
_BEND = 2  # graded: F''(z_c) / F'(z_c). Partial credit: P(y < c).
CURVES_PER_CATEGORY = 3

_LEAST_CHANCE = 1e-150  # in place of 0, so that any chance can be divided by


@inlined
def chance(curves: np.ndarray, first: int, category: int) -> Vector:
    """P(y = category)."""
    return load(curves, first + CURVES_PER_CATEGORY * category + _CHANCE)


@inlined
def _rate(curves: np.ndarray, first: int, threshold: int) -> Vector:
    return load(curves, first + CURVES_PER_CATEGORY * threshold + _RATE)


@inlined
def _bend(curves: np.ndarray, first: int, threshold: int) -> Vector:
    return load(curves, first + CURVES_PER_CATEGORY * threshold + _BEND)


@inlined
def _at_least(value: Vector, least: Vector) -> Vector:
    return if_less(value, least, least, value)


@inlined
def _fill_graded(predictor: Vector, thresholds: np.ndarray, probit: bool, curves: np.ndarray, first: int) -> None:
    """A chance is the difference of the two smaller tails, so it keeps its digits."""
    last_below = splat(0.0)
    last_above = splat(1.0)
    place = first
    for number in range(len(thresholds)):
        distance = predictor - thresholds[number]
        below, above, _, log_slope = item_curve(distance, probit)
        between = if_less(below, above, below - last_below, last_above - above)
        store(curves, place + _CHANCE, _at_least(between, _LEAST_CHANCE))
        place += CURVES_PER_CATEGORY
        store(curves, place + _RATE, above * log_slope)
        store(curves, place + _BEND, 0.0 - distance if probit else below - above)
        last_below = below
        last_above = above
        keep_rolled()
    store(curves, place + _CHANCE, _at_least(last_above, _LEAST_CHANCE))


@inlined
def _fill_partial_credit(predictor: Vector, thresholds: np.ndarray, curves: np.ndarray, first: int) -> None:
    """A softmax of the cumulated z, less the largest so that nothing overflows."""
    n_categories = len(thresholds) + 1
    log_odds = highest = splat(0.0)
    store(curves, first + _CHANCE, log_odds)
    for category in range(1, n_categories):
        log_odds += predictor - thresholds[category - 1]
        highest = _at_least(log_odds, highest)
        store(curves, first + CURVES_PER_CATEGORY * category + _CHANCE, log_odds)
        keep_rolled()

    summed = splat(0.0)
    for category in range(n_categories):
        place = first + CURVES_PER_CATEGORY * category
        odds = exp(load(curves, place + _CHANCE) - highest)
        store(curves, place + _CHANCE, odds)
        store(curves, place + _BEND, summed)
        summed += odds
        keep_rolled()

    to_chance = 1.0 / summed
    above = splat(0.0)
    for category in range(n_categories - 1, -1, -1):
        place = first + CURVES_PER_CATEGORY * category
        of_category = load(curves, place + _CHANCE) * to_chance
        above += of_category
        store(curves, place + _CHANCE, of_category)
        store(curves, place + _RATE, above)
        store(curves, place + _BEND, load(curves, place + _BEND) * to_chance)
        keep_rolled()


@helper
def fill_categories(predictor: Vector, thresholds: np.ndarray, curve: int, curves: np.ndarray, first: int) -> None:
    """`thresholds` are the item's own, and must be `in_order`."""
    if curve == PARTIAL_CREDIT:
        _fill_partial_credit(predictor, thresholds, curves, first)
    else:
        _fill_graded(predictor, thresholds, curve == GRADED_PROBIT, curves, first)


@inlined
def in_order(thresholds: np.ndarray, curve: int) -> bool:
    """Whether no category has a negative chance. A likelihood must be minus infinity otherwise."""
    is_ordered = True
    for number in range(1, len(thresholds)):
        is_ordered &= thresholds[number - 1] <= thresholds[number]
        keep_rolled()
    return is_ordered or curve == PARTIAL_CREDIT


@inlined
def threshold_score(curves: np.ndarray, first: int, curve: int, answer: int, threshold: int) -> Vector:
    """The derivative of log P(answer) by a threshold, which counts from 1."""
    if curve == PARTIAL_CREDIT:
        return _rate(curves, first, threshold) if answer < threshold else 0.0 - _bend(curves, first, threshold)
    if threshold == answer:
        return 0.0 - _rate(curves, first, threshold) / chance(curves, first, answer)
    if threshold == answer + 1:
        return _rate(curves, first, threshold) / chance(curves, first, answer)
    return splat(0.0)


@inlined
def threshold_information(curves: np.ndarray, first: int, curve: int, answer: int, lower: int, upper: int) -> Vector:
    """Minus the second derivative of log P(answer) by two thresholds, with lower <= upper."""
    if curve == PARTIAL_CREDIT:  # the covariance of passing each
        return _bend(curves, first, lower) * _rate(curves, first, upper)
    by_lower = threshold_score(curves, first, curve, answer, lower)
    if lower == upper:
        return by_lower * (by_lower + _bend(curves, first, lower))
    return by_lower * threshold_score(curves, first, curve, answer, upper)


@inlined
def add_threshold_scores(
    counts: np.ndarray,
    first_count: int,
    n_categories: int,
    curves: np.ndarray,
    first: int,
    curve: int,
    by_thresholds: np.ndarray,
    first_threshold: int,
) -> Vector:
    """Add the derivatives of sum(count x log P(category)) to `by_thresholds`. Returns that by the predictor.

    `counts` has a vector for each category from `first_count`, and `by_thresholds` one for each threshold
    from `first_threshold`.
    """
    by_predictor = splat(0.0)
    if curve == PARTIAL_CREDIT:  # the expected number past the threshold, less the number who are
        everyone = splat(0.0)
        for category in range(n_categories):
            everyone += load(counts, first_count + category)
            keep_rolled()
        past = splat(0.0)
        for threshold in range(n_categories - 1, 0, -1):
            past += load(counts, first_count + threshold)
            score = everyone * _rate(curves, first, threshold) - past
            add_to(by_thresholds, first_threshold + threshold - 1, score)
            by_predictor -= score
            keep_rolled()
    else:  # raising a threshold moves chance from the category above it to the one below
        below = load(counts, first_count) / chance(curves, first, 0)
        for threshold in range(1, n_categories):
            above = load(counts, first_count + threshold) / chance(curves, first, threshold)
            score = _rate(curves, first, threshold) * (below - above)
            add_to(by_thresholds, first_threshold + threshold - 1, score)
            by_predictor -= score
            below = above
            keep_rolled()
    return by_predictor
