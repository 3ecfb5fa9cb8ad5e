"""Starting values for the factors' correlations."""

import numpy as np

from simmi.models.core.parameter_table import ParameterTable

_LEAST_ROOT = 0.1  # of the starting correlation matrix, which is shrunk until it has none smaller


def with_correlations(values: np.ndarray, table: ParameterTable, products: np.ndarray) -> np.ndarray:
    """`values` with the correlations that the items' `products` suggest, if each item has one factor.

    The mean covariance of two factors' items is about their correlation, times the roots of each one's
    mean covariance among its own items.
    """
    values = values.copy()
    parts = table.split(values)
    keys = np.sign(parts.loadings[0])
    is_pair = 1 - np.eye(len(products))
    n_pairs = np.abs(keys.T) @ is_pair @ np.abs(keys)
    covariances = keys.T @ (products * is_pair) @ keys / np.maximum(n_pairs, 1)
    if not (covariances.diagonal() > 0).all():
        return values
    roots = np.sqrt(covariances.diagonal())
    correlations = covariances / np.outer(roots, roots)
    shortfall = max(_LEAST_ROOT - np.linalg.eigvalsh(correlations)[0], 0.0)
    cholesky = np.linalg.cholesky(correlations + shortfall * np.eye(len(roots)))

    # The reference group's Cholesky factor has a unit diagonal, which sets each factor's unit.
    parts.spreads[:] = cholesky / cholesky.diagonal()[:, None]
    sds = np.linalg.norm(parts.spreads[0], axis=1)
    parts.loadings[:] /= sds
    parts.means[:] *= sds
    return values
