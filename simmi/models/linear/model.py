"""The multigroup one-factor model for continuous indicators: x = intercept + loading * eta + error."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.linear.likelihood import LARGEST_VALUE, LinearProblem, expected_information, group_moments
from simmi.models.core.hypotheses import Hypotheses, build_hypotheses
from simmi.models.core.model import Model
from simmi.models.core.orientation import directions, reversed_by_covariances
from simmi.models.core.parameter_table import FIXED, NONE, ParameterTable, fixed_table, run_of
from simmi.models.core.solutions import Curvature
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves

ITEM_PARAMETERS = ("intercepts", "loadings", "residual_variances")
_LEAST_COMMON_VARIANCE = 0.05  # at the start, summed over the standardised indicators
_LEAST_RESIDUAL_SHARE = 0.1  # of an indicator's variance, at the start
_NAMES = {"mean": "factor mean", "spread": "factor variance", "offset": "intercept"}


class LinearValues(NamedTuple):
    """Views of (..., positions) values; see `kernels.linear.likelihood`."""

    intercepts: np.ndarray
    loadings: np.ndarray
    factor_mean: np.ndarray
    factor_variance: np.ndarray
    residual_variances: np.ndarray
    offsets: np.ndarray


def split(table: ParameterTable, values: np.ndarray) -> LinearValues:
    return LinearValues(*[values[..., run] for run in _runs(table)])


@lru_cache(maxsize=256)
def _runs(table: ParameterTable) -> list[slice]:
    """Where the fields of `LinearValues` lie."""
    parts = (table.thresholds, table.loadings, table.means, table.spreads, *table.further.values())
    return [run_of(positions) for positions in parts]


@lru_cache(maxsize=256)
def linear_table(spec: Specification, n_groups: int, equal: tuple[str, ...], free: tuple[str, ...]) -> ParameterTable:
    """With the `equal` item parameters tied over groups, and the `free` factor moments or predictors'
    offsets free outside the reference group. Both name fields of `LinearValues`."""
    table = fixed_table(spec, n_groups)
    labels = table.ties.copy()
    for name, label, entry in zip(LinearValues._fields, split(table, labels), split(table, table.entry_numbers())):
        if name in ITEM_PARAMETERS:
            label[:] = entry[0] if name in equal else entry
        elif name in free:
            label[1:] = entry[1:]
    split(table, labels).offsets[:, 0] = FIXED  # the criterion is unbiased
    return table.tied_by(labels)


@lru_cache(maxsize=256)
def _hypotheses(spec: Specification, n_groups: int, per_item: bool) -> Hypotheses:
    return build_hypotheses(spec, fixed_table(spec, n_groups), np.ones((n_groups, spec.n_items), bool), per_item)


class LinearModel(Model):
    """Fits work on standardised indicators, so that no test depends on their units."""

    tolerance = 1e-6
    logits_per_unit = 2.0  # a logit moves a typical binary item's mean by about half of its SD
    settled_decrement = 1e-7
    settled_move = 1e-3

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self.centre, self.scale, means, covariances = group_moments(data.scores, data.bounds)
        sizes = data.sizes
        self.answered = sizes[:, None].repeat(spec.n_items, axis=1)
        self.usable = np.ones(means.shape, bool)
        self.problem = LinearProblem(sizes.astype(float), means, covariances, False)
        self.table = linear_table(spec, len(sizes), ("intercepts", "loadings"), ("factor_mean", "factor_variance"))

    def hypotheses(self, per_item: bool = False) -> Hypotheses:
        return _hypotheses(self.spec, len(self.data.groups), per_item)

    # The scores.

    @cached_property
    def pooled_covariance(self) -> np.ndarray:
        """Of the standardised indicators, within groups."""
        sizes, covariances = self.problem.sizes, self.problem.covariances
        return (sizes / sizes.sum() @ covariances.reshape(len(sizes), -1)).reshape(covariances.shape[1:])

    def item_means(self) -> np.ndarray:
        return self.centre + self.scale * self.problem.means

    @cached_property
    def reversed_by_answers(self) -> np.ndarray:
        return reversed_by_covariances(self.pooled_covariance, self.spec.loads, self.data.scores.shape[1])

    # Estimates.

    def in_own_units(self, values: np.ndarray) -> LinearValues:
        """Estimates from (..., groups, positions) values, with offsets added in and the factor oriented."""
        parts = split(self.table, values)
        mean = parts.factor_mean
        if self.problem.equal_regressions:
            mean = (parts.loadings * parts.offsets / parts.residual_variances).sum(axis=-1, keepdims=True)
        signs = self._signs(parts.loadings)
        return LinearValues(
            self.centre + self.scale * (parts.intercepts + parts.offsets),
            self.scale * parts.loadings * signs,
            mean * signs,
            parts.factor_variance,
            self.scale**2 * parts.residual_variances,
            self.scale * parts.offsets,
        )

    def _signs(self, loadings: np.ndarray) -> np.ndarray:
        """(..., groups, 1). If loadings are tied, all groups follow the reference."""
        signs = directions(loadings[..., None])
        ties = split(self.table, self.slots).loadings
        return signs[..., :1, :] if (ties == ties[0]).all() else signs

    def quantities(self, values: np.ndarray) -> dict[str, np.ndarray]:
        estimates = self.in_own_units(values)
        return {
            "loadings": estimates.loadings[..., None],
            "intercepts": estimates.intercepts,
            "residual_variances": estimates.residual_variances,
            "latent_means": estimates.factor_mean,
            "latent_covariances": estimates.factor_variance[..., None],
        }

    def curves(self, values: np.ndarray) -> Curves:
        estimates = self.in_own_units(values)
        return Curves(
            -estimates.intercepts,
            estimates.loadings[..., None],
            estimates.factor_mean,
            estimates.factor_variance[..., None],
            "identity",
            noise=estimates.residual_variances,
            item_family=self.spec.family,
        )

    # Fitting.

    @property
    def loglik_offset(self) -> float:
        return -float(self.problem.sizes.sum() * np.log(self.scale).sum())

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        return Curvature(self.problem, values, *expected_information(self.problem, values))

    def _problem_for(self, values: np.ndarray) -> LinearProblem:
        return self.problem

    def starting_values(self) -> np.ndarray:
        """Loadings from the first principal component; factor means by least squares."""
        variances = self.pooled_covariance.diagonal()
        means = self.problem.means
        roots, vectors = np.linalg.eigh(self.pooled_covariance)
        loadings = vectors[:, -1] * math.sqrt(max(roots[-1] - roots[:-1].mean(), _LEAST_COMMON_VARIANCE))
        values = np.zeros(self.slots.shape)
        parts = split(self.table, values)
        parts.intercepts[:] = means[0]
        parts.loadings[:] = loadings
        parts.factor_variance[:] = 1.0
        parts.residual_variances[:] = np.maximum(variances - loadings**2, _LEAST_RESIDUAL_SHARE * variances)
        if self.slots[-1, self.table.means[0]] != FIXED:
            parts.factor_mean[:, 0] = (means - means[0]) @ loadings / (loadings @ loadings)
        return values

    def other_starts(self, extras: np.ndarray) -> Iterator[np.ndarray]:
        """With the groups linked by the indicators that are not freed, and freed intercepts that fit the means."""
        values = self.starting_values()
        parts = split(self.table, values)
        linking = parts.loadings[0].copy()
        linking[self.table.item[extras[:, 1]]] = 0
        if not len(extras) or not linking.any():
            return
        means = self.problem.means
        parts.factor_mean[:, 0] = (means - means[0]) @ linking / (linking @ linking)
        suited = values.copy()
        split(self.table, suited).intercepts[:] = means - parts.loadings * parts.factor_mean
        groups, positions = extras.T
        values[groups, positions] = suited[groups, positions]
        yield values

    def _boundary(self, values: np.ndarray, is_m0: bool) -> str:
        """A release may pass through negative variances, so only one that runs away is at a boundary."""
        positions = _variance_positions(self.table)
        variances = values.take(positions, axis=1)
        if variances.min() >= (0 if is_m0 else -LARGEST_VALUE):
            return ""
        group, which = np.unravel_index(variances.argmin(), variances.shape)
        return f"{self._name(int(group), positions[which], shared=False)} is negative (an inadmissible solution)"

    def _name(self, group: int, position: int, shared: bool) -> str:
        kind = self.table.kind[position]
        item = self.table.item[position]
        name = f"the {_NAMES.get(kind, kind)}"
        if item != NONE:
            name += f" of {self.data.items[item]}"
        return name if shared else f"{name} in group {self.data.groups[group]}"


@lru_cache(maxsize=256)
def _variance_positions(table: ParameterTable) -> np.ndarray:
    return np.append(table.spreads, table.further["residual variance"])
