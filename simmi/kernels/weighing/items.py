"""Items as independent measurements of a group's differences. Arrays are (items, places): a place holds
one of an item's tested parameters, or nothing."""

import numpy as np

from simmi.kernels.jit import helper, kernel, signed
from simmi.kernels.vectors.matrices import border, multiply

_LEAST_INFORMATION = 1e-3  # a standard error of 30 logits
_LEAST_OWN_SHARE = 1e-4  # of a parameter's information, that is not shared with the earlier ones
_MATCHING_ROUNDS = 40
_MATCHED = 0.005  # the relative change at which matching stops


@helper
def _invert(matrix: np.ndarray, inverse: np.ndarray) -> None:
    for row in range(len(matrix)):
        border(inverse, signed(row), matrix[row], _LEAST_OWN_SHARE)


@kernel
def independent_errors(information: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Each item's error covariance such that, with the links unknown, it has the given `information`.

    `information` is (items, places, places), and already allows for the links; `slopes` is (items, places,
    links). With X the slopes, the precisions B solve  B_j - B_j X_j inv(X' B X) X_j' B_j = information_j.
    """
    n_items, n_places, n_links = slopes.shape
    covariance = np.empty(information.shape)
    target = information.copy()
    for item in range(n_items):  # inverting twice makes it positive definite
        for place in range(n_places):
            target[item, place, place] = max(abs(target[item, place, place]), _LEAST_INFORMATION)
        _invert(target[item], covariance[item])
        _invert(covariance[item], target[item])
    precision = target.copy()
    weighted = np.empty((n_items, n_places, n_links))
    link_precision = np.empty((n_links, n_links))
    link_covariance = np.empty((n_links, n_links))
    solved = np.empty(n_links)
    for _ in range(_MATCHING_ROUNDS):
        for link in range(n_links):
            for other in range(n_links):
                link_precision[link, other] = 1e-9 * (link == other)
        for item in range(n_items):
            for place in range(n_places):
                for link in range(n_links):
                    entry = 0.0
                    for partner in range(n_places):
                        entry += precision[item, place, partner] * slopes[item, partner, link]
                    weighted[item, place, link] = entry
                    for other in range(n_links):
                        link_precision[link, other] += entry * slopes[item, place, other]
        _invert(link_precision, link_covariance)
        change = 0.0
        for item in range(n_items):
            for place in range(n_places):
                multiply(link_covariance, n_links, weighted[item, place], solved)
                for partner in range(n_places):
                    entry = target[item, place, partner]
                    for link in range(n_links):
                        entry += solved[link] * weighted[item, partner, link]
                    if partner == place:
                        change = max(change, abs(entry / precision[item, place, place] - 1))
                    precision[item, place, partner] = entry
        if change < _MATCHED:
            break
    for item in range(n_items):
        _invert(precision[item], covariance[item])
    return covariance


@kernel
def given_partners(
    members: np.ndarray,
    differences: np.ndarray,
    covariance: np.ndarray,
    chances: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, means and variances of the likelihood of each of `members`, rows of (item, place).

    An item's errors are correlated, so its other parameters tell something of this one's error, and how
    much depends on whether they are clean. The two parts are for all of them clean, and for all biased.
    The last three arguments are (items, places, 2): what is expected of a difference, if clean and if biased.
    """
    n_places = differences.shape[1]
    weights = np.empty((len(members), 2))
    own_means = np.empty((len(members), 2))
    own_variances = np.empty((len(members), 2))
    residuals = np.empty(n_places)
    errors = np.empty((n_places, n_places))
    for member in range(len(members)):
        item = members[member, 0]
        place = members[member, 1]
        all_clean = 1.0
        for partner in range(n_places):
            if partner != place:
                all_clean *= chances[item, partner, 0]
        for state in range(2):
            for row in range(n_places):
                residuals[row] = differences[item, row]
                for column in range(n_places):
                    errors[row, column] = covariance[item, row, column]
            log_weight = np.log((1 - all_clean if state else all_clean) + 1e-300)
            for partner in range(n_places):
                if partner != place:  # condition on it
                    residual = residuals[partner] - means[item, partner, state]
                    variance = errors[partner, partner] + variances[item, partner, state]
                    log_weight -= (np.log(variance) + residual**2 / variance) / 2
                    for row in range(n_places):
                        if row != partner:
                            gain = errors[row, partner] / variance
                            residuals[row] -= gain * residual
                            for column in range(n_places):
                                errors[row, column] -= gain * errors[partner, column]
            weights[member, state] = log_weight
            own_means[member, state] = residuals[place]
            own_variances[member, state] = errors[place, place]
        heavier = max(weights[member, 0], weights[member, 1])
        for state in range(2):
            weights[member, state] = np.exp(weights[member, state] - heavier)
    return weights, own_means, own_variances
