"""The linear model's parameters: where they lie in a fit's values, and how a model ties them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simmi.kernels.linear.problem import Structure
from simmi.models.core.parameter_table import FIXED, ParameterTable, fixed_table, run_of
from simmi.models.core.specification import Specification

ITEM_PARAMETERS = ("intercepts", "loadings", "residual_variances")


class LinearValues(NamedTuple):
    """See `kernels.linear.likelihood`."""

    intercepts: np.ndarray  # (..., items)
    loadings: np.ndarray  # (..., items, factors)
    factor_mean: np.ndarray  # (..., factors)
    factor_covariances: np.ndarray  # (..., factors, factors); a fit's values hold only the lower triangle
    residual_variances: np.ndarray  # (..., items)
    offsets: np.ndarray  # (..., items)

    @property
    def factor_variance(self) -> np.ndarray:
        return self.factor_covariances.diagonal(0, -2, -1)

    def implied_means(self) -> np.ndarray:
        """Of estimates, whose intercepts include the offsets."""
        return self.intercepts + (self.loadings @ self.factor_mean[..., None])[..., 0]

    def implied_covariances(self) -> np.ndarray:
        common = self.loadings @ symmetric(self.factor_covariances) @ self.loadings.swapaxes(-1, -2)
        return common + self.residual_variances[..., None] * np.eye(common.shape[-1])


class Constraints(NamedTuple):
    """Both name attributes of `LinearValues`. Factors covary freely in every group."""

    equal: tuple[str, ...]  # item parameters that are equal across groups
    free: tuple[str, ...]  # factor moments, or the predictors' offsets, that are free outside the reference group


SCALAR = Constraints(("intercepts", "loadings"), ("factor_mean", "factor_variance"))


def split(table: ParameterTable, values: np.ndarray) -> LinearValues:
    """Views of (..., positions) values."""
    residual_variances, offsets = _further_runs(table)
    return LinearValues(*table.split(values)[:4], values[..., residual_variances], values[..., offsets])


@lru_cache(maxsize=256)
def _further_runs(table: ParameterTable) -> list[slice]:
    return [run_of(positions) for positions in table.further.values()]


def symmetric(lower: np.ndarray) -> np.ndarray:
    """(..., factors, factors) matrices, from their lower triangles."""
    if lower.shape[-1] == 1:
        return lower
    return np.where(np.tri(lower.shape[-1], dtype=bool), lower, lower.swapaxes(-1, -2))


@lru_cache(maxsize=256)
def structure_of(spec: Specification) -> Structure:
    _, factors = spec.loads.nonzero()
    return Structure(spec.n_factors, np.append(0, spec.loads.sum(axis=1).cumsum()), factors.copy())


@lru_cache(maxsize=256)
def linear_table(spec: Specification, n_groups: int, constraints: Constraints) -> ParameterTable:
    table = fixed_table(spec, n_groups)
    all_labels = table.ties.copy()
    labels = split(table, all_labels)
    entries = split(table, table.entry_numbers())
    for name in ITEM_PARAMETERS:
        entry = getattr(entries, name)
        getattr(labels, name)[:] = entry[0] if name in constraints.equal else entry
    labels.loadings[:, ~spec.loads] = FIXED

    is_covariance = np.tri(spec.n_factors, k=-1, dtype=bool)
    labels.factor_covariances[:, is_covariance] = entries.factor_covariances[:, is_covariance]
    if "factor_variance" in constraints.free:
        is_variance = np.eye(spec.n_factors, dtype=bool)
        labels.factor_covariances[1:, is_variance] = entries.factor_covariances[1:, is_variance]
    if "factor_mean" in constraints.free:
        labels.factor_mean[1:] = entries.factor_mean[1:]
    if "offsets" in constraints.free:
        labels.offsets[1:, 1:] = entries.offsets[1:, 1:]  # the criterion is unbiased
    return table.tied_by(all_labels)


def without_unseen(table: ParameterTable, usable: np.ndarray) -> ParameterTable:
    """With the parameters fixed that no score bears on. `usable` is (groups, items)."""
    is_informed = np.where(table.item >= 0, usable[:, table.item], True)
    return table.tied_by(np.where(np.isin(table.ties, table.ties[is_informed]), table.ties, FIXED))


@lru_cache(maxsize=256)
def modelled_positions(spec: Specification) -> np.ndarray:
    """Those of the parameters that the factor model has: no offset, absent loading or upper triangle."""
    return np.flatnonzero(linear_table(spec, 2, SCALAR).ties[1] != FIXED)
