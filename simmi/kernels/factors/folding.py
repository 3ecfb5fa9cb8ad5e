"""A group's means and covariances folded into its items, so that the nodes can be those of standard factors.

Folded values lie at the positions of the values. A threshold's place has the intercept, loadings . means -
threshold. With the Cholesky factor L, the loadings' places have slopes:

- on shared axes, loadings @ L, for independent standard normal coordinates;
- on the factors' own axes, each loading times its factor's SD. The correlations then lie where L does,
  below its diagonal.

A testlet's SD stays as it is.
"""

import numpy as np

from simmi.kernels.factors.problem import Items
from simmi.kernels.jit import helper, kernel
from simmi.kernels.vectors.simd import keep_rolled


@helper
def _covariance(items: Items, values: np.ndarray, first: int, second: int) -> float:
    covariance = 0.0
    for axis in range(min(first, second) + 1):
        covariance += values[items.spreads[first, axis]] * values[items.spreads[second, axis]]
        keep_rolled()
    return covariance


@helper
def fold(items: Items, values: np.ndarray, folded: np.ndarray) -> None:
    for position in range(len(values)):
        folded[position] = -values[position] if position < items.first_thresholds[-1] else values[position]
        keep_rolled()
    for factor in range(len(items.means)):
        sd = np.sqrt(_covariance(items, values, factor, factor))
        for item in range(len(items.members)):
            position = items.loadings[item, factor]
            for threshold in range(items.first_thresholds[item], items.first_thresholds[item + 1]):
                folded[threshold] += values[position] * values[items.means[factor]]
                keep_rolled()
            if items.own_axes:
                folded[position] = values[position] * sd
            else:
                folded[position] = 0.0
                for axis in range(factor + 1):
                    folded[items.loadings[item, axis]] += values[position] * values[items.spreads[factor, axis]]
                    keep_rolled()
        for earlier in range(factor):
            sds = sd * np.sqrt(_covariance(items, values, earlier, earlier))
            folded[items.spreads[factor, earlier]] = _covariance(items, values, factor, earlier) / sds


@helper
def unfold(items: Items, values: np.ndarray, by_folded: np.ndarray, by_values: np.ndarray) -> None:
    """The chain rule: turn a derivative by the folded values into one by the values."""
    for position in range(len(values)):
        by_values[position] = -by_folded[position] if position < items.first_thresholds[-1] else by_folded[position]
        keep_rolled()
    for factor in range(len(items.means)):
        mean = items.means[factor]
        spreads = items.spreads[factor]
        variance = _covariance(items, values, factor, factor)
        sd = np.sqrt(variance)
        by_values[mean] = 0.0
        for position in spreads:
            by_values[position] = 0.0
            keep_rolled()
        by_sd = 0.0
        for item in range(len(items.members)):
            position = items.loadings[item, factor]
            by_intercepts = 0.0
            for threshold in range(items.first_thresholds[item], items.first_thresholds[item + 1]):
                by_intercepts += by_folded[threshold]
                keep_rolled()
            by_values[mean] += by_intercepts * values[position]
            by_values[position] = by_intercepts * values[items.means[factor]]
            if items.own_axes:
                by_values[position] += by_folded[position] * sd
                by_sd += by_folded[position] * values[position]
            else:
                for axis in range(factor + 1):
                    by_slope = by_folded[items.loadings[item, axis]]
                    by_values[position] += by_slope * values[spreads[axis]]
                    by_values[spreads[axis]] += by_slope * values[position]
                    keep_rolled()
        if not items.own_axes:
            continue
        for other in range(len(items.means)):
            if other != factor:
                by_correlation = by_folded[items.spreads[max(factor, other), min(factor, other)]]
                by_covariance = by_correlation / (sd * np.sqrt(_covariance(items, values, other, other)))
                by_sd -= by_covariance * _covariance(items, values, factor, other) / sd
                for axis in range(min(factor, other) + 1):
                    by_values[spreads[axis]] += by_covariance * values[items.spreads[other, axis]]
                    keep_rolled()
        for axis in range(factor + 1):
            by_values[spreads[axis]] += by_sd * values[spreads[axis]] / sd
            keep_rolled()


@kernel
def folded_rows(items: Items, values: np.ndarray) -> np.ndarray:
    """Each row of values, folded."""
    folded = np.empty(values.shape)
    for row in range(len(values)):
        fold(items, values[row], folded[row])
    return folded


@kernel
def unfolded_rows(items: Items, values: np.ndarray, by_folded: np.ndarray) -> np.ndarray:
    """Each row of derivatives, unfolded at the same row of values."""
    by_values = np.empty(values.shape)
    for row in range(len(values)):
        unfold(items, values[row], by_folded[row], by_values[row])
    return by_values
