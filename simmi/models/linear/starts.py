"""Starting values for the linear model."""

import math

import numpy as np

_LEAST_COMMON_VARIANCE = 0.05  # summed over a factor's standardised indicators
_LEAST_RESIDUAL_VARIANCE = 0.1  # of a standardised indicator
_LEAST_EIGENVALUE = 0.1  # of the factors' correlations
_ONE_FACTOR = np.ones((1, 1))  # its correlation with itself


def component_loadings(covariance: np.ndarray) -> np.ndarray:
    """One factor's loadings, from the first principal component."""
    roots, vectors = np.linalg.eigh(covariance)
    noise = sum(roots[:-1].tolist()) / max(len(roots) - 1, 1)
    return vectors[:, -1] * math.sqrt(max(roots[-1] - noise, _LEAST_COMMON_VARIANCE))


def starting_loadings(covariance: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """(items, factors), from each factor's own indicators. An indicator of several factors is shared out."""
    if loads.shape[1] == 1:
        return component_loadings(covariance)[:, None]
    loadings = np.zeros(loads.shape)
    for factor, members in enumerate(loads.T):
        loadings[members, factor] = component_loadings(covariance[np.ix_(members, members)])
    return loadings / np.maximum(loads.sum(axis=1, keepdims=True), 1)


def starting_correlations(covariance: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """The lower triangle of the correlations between the factors' composites, kept well inside the possible."""
    if loadings.shape[1] == 1:
        return _ONE_FACTOR
    between = loadings.T @ covariance @ loadings
    sds = np.sqrt(np.maximum(between.diagonal(), np.finfo(float).eps))
    correlations = np.tril(between / np.outer(sds, sds), -1)
    lowest_root = np.linalg.eigvalsh(correlations)[0]
    return np.eye(len(sds)) + correlations / max(1.0, -lowest_root / (1 - _LEAST_EIGENVALUE))


def starting_residual_variances(covariance: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    variances = covariance.diagonal()
    return np.maximum(variances - np.vecdot(loadings, loadings), _LEAST_RESIDUAL_VARIANCE)


def linking_means(means: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """(groups, factors): the least-squares fit to each group's differences from the reference group's means."""
    projections = (means - means[0]) @ loadings
    if loadings.shape[1] == 1:
        return projections / np.vdot(loadings, loadings)
    return np.linalg.lstsq(loadings.T @ loadings, projections.T)[0].T
