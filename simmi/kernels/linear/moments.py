"""Sufficient statistics, for runs of people who have the same scores."""

import numpy as np

from simmi.kernels.jit import kernel
from simmi.kernels.vectors.simd import keep_rolled

_SINGULAR = 1e-13  # a share of a variance that is only rounding


@kernel
def run_moments(
    scores: np.ndarray, weights: np.ndarray | None, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of (items, people) scores. Run r has the people from `bounds[r]` to `bounds[r + 1]`.

    Returns
    -------
    sizes : (runs,), the summed weights
    means : (runs, items)
    covariances : (runs, items, items), divided by the size
    """
    n_items = len(scores)
    n_runs = len(bounds) - 1
    sizes = np.empty(n_runs)
    means = np.empty((n_runs, n_items))
    covariances = np.empty((n_runs, n_items, n_items))
    for run in range(n_runs):
        first = bounds[run]
        n_people = bounds[run + 1] - first
        sizes[run] = n_people if weights is None else weights[first : first + n_people].sum()
        for item in range(n_items):
            item_scores = scores[item, first:]
            summed = 0.0
            for person in range(n_people):
                summed += item_scores[person] * (1.0 if weights is None else weights[first + person])
            means[run, item] = summed / sizes[run]
            for other in range(item + 1):
                other_scores = scores[other, first:]
                item_mean = means[run, item]
                other_mean = means[run, other]
                summed = 0.0
                for person in range(n_people):
                    product = (item_scores[person] - item_mean) * (other_scores[person] - other_mean)
                    summed += product * (1.0 if weights is None else weights[first + person])
                covariances[run, item, other] = covariances[run, other, item] = summed / sizes[run]
    return sizes, means, covariances


@kernel
def standardise(sizes: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Put groups' moments in the units that it returns: the first group's means, and the SDs within groups."""
    n_groups, n_items = means.shape
    centre = np.empty(n_items)
    scale = np.empty(n_items)
    for item in range(n_items):
        squares = 0.0
        everyone = 0.0
        for group in range(n_groups):
            squares += sizes[group] * covariances[group, item, item]
            everyone += sizes[group]
            keep_rolled()
        centre[item] = means[0, item]
        scale[item] = np.sqrt(squares / everyone)
    for group in range(n_groups):
        for item in range(n_items):
            means[group, item] = (means[group, item] - centre[item]) / scale[item]
            for other in range(n_items):
                covariances[group, item, other] /= scale[item] * scale[other]
                keep_rolled()
    return centre, scale


@kernel
def moment_rows(sizes: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `scores` and `root_weights` of the rows that stand for each run: its means, then one for each item.

    The latter are the columns of the Cholesky factor of the sums of squares and products, which may be singular.
    """
    n_runs, n_items = means.shape
    scores = np.zeros((n_items, n_runs * (n_items + 1)))
    root_weights = np.zeros(n_runs * (n_items + 1))
    for run in range(n_runs):
        of_means = run * (n_items + 1)
        first = of_means + 1
        root_weights[of_means] = np.sqrt(sizes[run])
        for column in range(n_items):
            scores[column, of_means] = root_weights[of_means] * means[run, column]
            for item in range(column, n_items):
                whole = sizes[run] * covariances[run, item, column]
                left = whole
                for earlier in range(first, first + column):
                    left -= scores[item, earlier] * scores[column, earlier]
                    keep_rolled()
                if item > column:
                    scores[item, first + column] = left / scores[column, first + column]
                elif left > _SINGULAR * whole:
                    scores[item, first + column] = np.sqrt(left)
                else:
                    break
    return scores, root_weights
