"""The multigroup one-factor model for continuous indicators: x = intercept + loading * eta + error."""

import math
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.linear.likelihood import LARGEST_VALUE, LinearProblem, expected_information, group_moments
from simmi.models.core.hypotheses import Hypotheses, build_hypotheses
from simmi.models.core.model import Curvature, Model
from simmi.models.core.specification import Specification


class LinearValues(NamedTuple):
    """Views of (..., D) values; see `kernels.linear`."""

    intercepts: np.ndarray
    loadings: np.ndarray
    factor_mean: np.ndarray
    factor_variance: np.ndarray
    residual_variances: np.ndarray
    offsets: np.ndarray


def split(values: np.ndarray) -> LinearValues:
    k = values.shape[-1] // 4
    cuts = (0, k, 2 * k, 2 * k + 1, 2 * k + 2, 3 * k + 2, None)
    return LinearValues(*(values[..., start:stop] for start, stop in pairwise(cuts)))


@lru_cache(maxsize=256)
def linear_slots(groups: int, k: int, equal: tuple[str, ...], free: tuple[str, ...]) -> np.ndarray:
    """Slots with the `equal` item parameters tied over groups, and the `free` factor moments or
    predictors' offsets free outside the reference group."""
    own = np.arange(groups * (4 * k + 2)).reshape(groups, -1)
    labels = np.full(own.shape, -1)
    for name, label, position in zip(LinearValues._fields, split(labels), split(own)):
        if name in ("intercepts", "loadings", "residual_variances"):
            label[:] = position[0] if name in equal else position
        elif name in free:
            label[1:] = position[1:]
    split(labels).offsets[:, 0] = -1  # the criterion is unbiased
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape) - 1


@lru_cache(maxsize=256)
def _hypotheses(spec: Specification, groups: int, per_item: bool) -> Hypotheses:
    return build_hypotheses(spec, np.ones((groups, spec.n_items), bool), per_item)


class LinearModel(Model):
    """Fits work on standardised indicators, so that no test depends on their units."""

    tolerance = 1e-6
    settled = (1e-7, 1e-3)

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self.k = spec.n_items
        self.centre, self.scale, means, covariances = group_moments(data.scores, data.bounds)
        self.usable = np.ones(means.shape, bool)
        self.problem = LinearProblem(data.sizes.astype(float), means, covariances, False)
        self.slots = linear_slots(len(means), self.k, ("intercepts", "loadings"), ("factor_mean", "factor_variance"))

    @property
    def loglik_offset(self) -> float:
        return -float(self.problem.sizes.sum() * np.log(self.scale).sum())

    @cached_property
    def pooled_covariance(self) -> np.ndarray:
        sizes = self.problem.sizes
        return (sizes / sizes.sum() @ self.problem.covariances.reshape(len(sizes), -1)).reshape(self.k, self.k)

    def hypotheses(self, per_item: bool = False) -> Hypotheses:
        return _hypotheses(self.spec, len(self.slots), per_item)

    def focal_mean(self, values: np.ndarray) -> float:
        return float(values[-1, 2 * self.k]) * math.copysign(1, values[0, self.k : 2 * self.k].sum())

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        return Curvature(self.problem, values, *expected_information(self.problem, values))

    def _problem_for(self, values: np.ndarray) -> LinearProblem:
        return self.problem

    def in_own_units(self, values: np.ndarray) -> LinearValues:
        """Estimates from (..., groups, D) values, with offsets added in and loadings that sum positive."""
        parts = split(values)
        mean = parts.factor_mean
        if self.problem.equal_regressions:
            mean = (parts.loadings * parts.offsets / parts.residual_variances).sum(axis=-1, keepdims=True)
        sign = np.where(parts.loadings.real.sum(axis=-1, keepdims=True) < 0, -1, 1)
        if (split(self.slots).loadings == split(self.slots).loadings[0]).all():
            sign = sign[..., :1, :]
        return LinearValues(
            self.centre + self.scale * (parts.intercepts + parts.offsets),
            self.scale * parts.loadings * sign,
            mean * sign,
            parts.factor_variance,
            self.scale**2 * parts.residual_variances,
            self.scale * parts.offsets,
        )

    def starting_values(self) -> np.ndarray:
        """Loadings from the first principal component; factor means by least squares."""
        pooled, means = self.pooled_covariance, self.problem.means
        roots, vectors = np.linalg.eigh(pooled)
        loadings = vectors[:, -1] * math.sqrt(max(roots[-1] - roots[:-1].mean(), 0.05))
        values = np.zeros(self.slots.shape)
        parts = split(values)
        parts.intercepts[:], parts.loadings[:], parts.factor_variance[:] = means[0], loadings, 1.0
        parts.residual_variances[:] = np.maximum(pooled.diagonal() - loadings**2, 0.1 * pooled.diagonal())
        if self.slots[-1, 2 * self.k] >= 0:
            parts.factor_mean[:, 0] = (means - means[0]) @ loadings / (loadings @ loadings)
        return values

    def _runaway(self, values: np.ndarray, is_m0: bool) -> str:
        variances = values[:, 2 * self.k + 1 : 3 * self.k + 2]
        if variances.min() >= (0 if is_m0 else -LARGEST_VALUE):
            return ""
        g, d = np.unravel_index(variances.argmin(), variances.shape)
        name = self._name(int(g), 2 * self.k + 1 + int(d), shared=False)
        return f"{name} is negative (an inadmissible solution)"

    def _name(self, group: int, position: int, shared: bool) -> str:
        items = self.data.items
        names = [f"the {kind} of {item}" for kind in ("intercept", "loading") for item in items]
        names += ["the factor mean", "the factor variance"]
        names += [f"the {kind} of {item}" for kind in ("residual variance", "intercept") for item in items]
        return names[position] + ("" if shared else f" in group {self.data.groups[group]}")
