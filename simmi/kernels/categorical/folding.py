"""Between a group's parameters and its items' curves on standard normal nodes.

A group's `values` are k thresholds, k x q loadings, q means and a q x q Cholesky factor L.
With eta = mean + L z, item j has the intercept `loading . mean - threshold` and the slopes
`L' loading`. These (k, 1 + q) folded coefficients are all that the likelihood needs to know.
"""

import numpy as np

from simmi.kernels.jit import helper
from simmi.kernels.vectors.simd import keep_rolled


@helper
def fold(values: np.ndarray, folded: np.ndarray) -> None:
    k, q = folded.shape[0], folded.shape[1] - 1
    means, factor = k + k * q, k + k * q + q
    for j in range(k):
        folded[j, 0] = -values[j]
        keep_rolled()
    for e in range(q):
        for j in range(k):
            folded[j, 0] += values[k + j * q + e] * values[means + e]
            folded[j, 1 + e] = 0.0
            keep_rolled()
        for f in range(e + 1):
            for j in range(k):
                folded[j, 1 + f] += values[k + j * q + e] * values[factor + e * q + f]
                keep_rolled()


@helper
def pull_back(values: np.ndarray, q: int, by_folded: np.ndarray, by_values: np.ndarray) -> None:
    """The chain rule: a (flat) derivative by the folded coefficients, as one by the values."""
    k = len(by_folded) // (q + 1)
    means, factor = k + k * q, k + k * q + q
    for j in range(k):
        by_values[j] = -by_folded[j * (q + 1)]
        keep_rolled()
    for e in range(q):
        by_mean = 0.0
        for j in range(k):
            by_values[k + j * q + e] = by_folded[j * (q + 1)] * values[means + e]
            by_mean += by_folded[j * (q + 1)] * values[k + j * q + e]
            keep_rolled()
        by_values[means + e] = by_mean
        for f in range(q):
            by_factor = 0.0
            for j in range(k):
                by_slope = by_folded[j * (q + 1) + 1 + f]
                by_values[k + j * q + e] += by_slope * values[factor + e * q + f]
                by_factor += by_slope * values[k + j * q + e]
                keep_rolled()
            by_values[factor + e * q + f] = by_factor


@helper
def pull_back_matrix(
    values: np.ndarray, q: int, by_folded: np.ndarray, half: np.ndarray, by_values: np.ndarray
) -> None:
    """J' M J for a symmetric M. `half` is scratch with a row for each value and M's columns."""
    for i in range(len(by_folded)):
        pull_back(values, q, by_folded[i], by_values[0])
        for d in range(len(values)):
            half[d, i] = by_values[0, d]
    for d in range(len(values)):
        pull_back(values, q, half[d], by_values[d])


@helper
def subtract_bending(q: int, gradient: np.ndarray, information: np.ndarray) -> None:
    """The chain rule's second term: the folded coefficients are products of values."""
    k = len(gradient) // (q + 1)
    means, factor = k + k * q, k + k * q + q
    for j in range(k):
        for e in range(q):
            for r in range(q + 1):
                partner = means + e if r == 0 else factor + e * q + r - 1
                information[k + j * q + e, partner] -= gradient[j * (q + 1) + r]
                information[partner, k + j * q + e] -= gradient[j * (q + 1) + r]
