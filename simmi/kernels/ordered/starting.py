"""Starting values for ordered items on one factor, from a linear factor model of their scores."""

import numpy as np

from simmi.kernels.coding import CERTAIN, PARTIAL_CREDIT
from simmi.kernels.jit import allocating, kernel
from simmi.kernels.ordered.problem import Items, count_items, count_thresholds, mean_at, sd_at, slope_at

_ROUNDS = 25  # of principal axis factoring
_HIGHEST_CORRELATION = 0.9  # of an item with the trait
_LEAST_CORRELATION = 0.05  # in size, so that no start lies on the saddle where all loadings are 0
_LOGITS_PER_PROBIT = 1.7
_COARSENESS = 0.5  # a score in m steps correlates about 1 - this / (m + 1)^1.3 as well as the response under it
_COARSENESS_POWER = 1.3
_HALF_PERSON = 0.5  # keeps log odds finite
_NEARLY_ZERO = 1e-9


@allocating
def _trait_correlations(products: np.ndarray) -> np.ndarray:
    """Of each item's score with one factor, by least squares on the correlations. A constant item has 0.

    The first guess is the correlations with the item that correlates most, which sorts out reversed items.
    """
    n_items = len(products)
    correlations = np.zeros((n_items, n_items))
    leader = 0
    leading_squares = -1.0
    for item in range(n_items):
        squares = 0.0
        for other in range(n_items):
            variances = products[item, item] * products[other, other]
            if other != item and variances > _NEARLY_ZERO:
                correlations[item, other] = products[item, other] / np.sqrt(variances)
                squares += correlations[item, other] ** 2
        if squares > leading_squares:
            leader = item
            leading_squares = squares

    loadings = correlations[leader].copy()
    loadings[leader] = _HIGHEST_CORRELATION
    for _ in range(_ROUNDS):
        for item in range(n_items):
            cross = 0.0
            squares = _NEARLY_ZERO - loadings[item] ** 2
            for other in range(n_items):
                cross += correlations[item, other] * loadings[other]
                squares += loadings[other] ** 2
            size = min(max(abs(cross / squares), _LEAST_CORRELATION), _HIGHEST_CORRELATION)
            loadings[item] = size if cross >= 0 else -size
    return loadings


@kernel
def ordered_start(items: Items, counts: np.ndarray, products: np.ndarray, logits_per_unit: float) -> np.ndarray:
    """(groups, values) for M0.

    `counts` is (groups, items, categories), and `products` has the scores' sums of products within groups.
    """
    n_groups = len(counts)
    n_items = count_items(items)
    values = np.zeros((n_groups, sd_at(items) + 1))
    correlations = _trait_correlations(products)
    answered = np.zeros((n_groups, n_items))
    mean_scores = np.zeros((n_groups, n_items))
    score_sds = np.empty(n_items)
    for item in range(n_items):
        everyone = _NEARLY_ZERO
        for group in range(n_groups):
            for category in range(counts.shape[2]):
                answered[group, item] += counts[group, item, category]
                mean_scores[group, item] += counts[group, item, category] * category
            mean_scores[group, item] /= max(answered[group, item], _NEARLY_ZERO)
            everyone += answered[group, item]
        score_sds[item] = np.sqrt(products[item, item] / everyone) + _NEARLY_ZERO

    # A group's mean is the regression of its standardised differences from the first on the correlations.
    for group in range(n_groups):
        cross = 0.0
        squares = _NEARLY_ZERO
        for item in range(n_items):
            if answered[group, item] and answered[0, item] and products[item, item] > 0:
                cross += correlations[item] * (mean_scores[group, item] - mean_scores[0, item]) / score_sds[item]
                squares += correlations[item] ** 2
        values[group, mean_at(items)] = cross / squares
        values[group, sd_at(items)] = 1.0

    pooled = np.empty(counts.shape[2])
    for item in range(n_items):
        everyone = mean_trait = mean_score = 0.0
        for category in range(len(pooled)):
            pooled[category] = 0.0
            for group in range(n_groups):
                pooled[category] += counts[group, item, category]
                mean_trait += counts[group, item, category] * values[group, mean_at(items)]
            everyone += pooled[category]
            mean_score += pooled[category] * category
        if not (0 < pooled[0] < everyone):  # a constant item has one threshold, which makes its answer certain
            for group in range(n_groups):
                values[group, items.first_thresholds[item]] = CERTAIN if pooled[0] else -CERTAIN
            continue
        mean_trait /= everyone
        mean_score /= everyone

        correlation = correlations[item]
        n_thresholds = count_thresholds(items, item)
        score_sd = max(score_sds[item], _LEAST_CORRELATION)
        if items.curve == PARTIAL_CREDIT:  # the score's slope on the trait, over its variance given the trait
            loading = correlation / (score_sd * (1 - correlation**2))
        else:  # as for a normal ogive
            correlation /= 1 - _COARSENESS / (n_thresholds + 1) ** _COARSENESS_POWER
            correlation = min(max(correlation, -_HIGHEST_CORRELATION), _HIGHEST_CORRELATION)
            loading = _LOGITS_PER_PROBIT * correlation / np.sqrt(1 - correlation**2) / logits_per_unit
        below = 0.0
        for number in range(n_thresholds):
            below += pooled[number]
            if items.curve == PARTIAL_CREDIT:  # the log odds of the step, at the trait of people who are at it
                trait = mean_trait + correlation * (number + 0.5 - mean_score) / score_sd
                threshold = loading * trait + np.log(pooled[number] / pooled[number + 1])
            else:
                log_odds = np.log((below + _HALF_PERSON) / (everyone - below + _HALF_PERSON))
                threshold = loading * mean_trait + log_odds / np.sqrt(1 - correlation**2) / logits_per_unit
            for group in range(n_groups):
                values[group, items.first_thresholds[item] + number] = threshold
                values[group, slope_at(items, item)] = loading
    return values
