"""The multigroup factor model for continuous indicators: x = intercept + loadings . eta + error."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.fitting.constraints import efficient_scores
from simmi.kernels.linear.information import expected_information, observed_information
from simmi.kernels.linear.likelihood import LARGEST_VALUE
from simmi.kernels.linear.people import by_person
from simmi.kernels.linear.problem import LinearProblem
from simmi.models.baseline.baseline import Baseline
from simmi.models.core.hypotheses import Hypotheses, build_hypotheses
from simmi.models.core.model import Model
from simmi.models.core.orientation import directions, reversed_by_covariances
from simmi.models.core.parameter_table import FIXED, NONE, ParameterTable, fixed_table
from simmi.models.core.solutions import Curvature, TraitScores
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves
from simmi.models.linear import starts
from simmi.models.linear.parameters import (
    SCALAR,
    Constraints,
    LinearValues,
    linear_table,
    modelled_positions,
    split,
    structure_of,
    symmetric,
    without_unseen,
)
from simmi.models.linear.sample import people_as_rows, sample_of
from simmi.models.linear.saturated import Unstructured, saturated_fit

_NAMES = {"mean": "factor mean", "spread": "factor variance", "offset": "intercept"}
_GRADIENTS_AT_A_TIME = 100_000  # people x positions; few enough to stay in the processor's cache
_FEWEST_PEOPLE_AT_A_TIME = 512
_LEAST_OWN_SHARE = 1e-6  # of a released value's information, for it to add anything to the model


class People(NamedTuple):
    """A run of one group's people."""

    at: slice  # in `Responses`
    gradients: np.ndarray  # (positions, people)
    trait_means: np.ndarray  # (factors, people): of the posterior, before the factors are oriented
    trait_variances: np.ndarray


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
        self.sample = sample_of(data)
        self.centre = self.sample.centre
        self.scale = self.sample.scale
        self.answered = self.sample.answered
        self.usable = self.answered > 0
        self.problem = LinearProblem(self.sample.rows, structure_of(spec), False)
        self._all_usable = self.sample.is_complete or bool(self.usable.all())
        self._own_hypotheses: dict[bool, Hypotheses] = {}
        self.table = self.table_for(SCALAR)

    def table_for(self, constraints: Constraints) -> ParameterTable:
        table = linear_table(self.spec, len(self.data.groups), constraints)
        return table if self._all_usable else without_unseen(table, self.usable)

    def hypotheses(self, per_item: bool = False) -> Hypotheses:
        if self._all_usable:
            return _hypotheses(self.spec, len(self.data.groups), per_item)
        if per_item not in self._own_hypotheses:
            self._own_hypotheses[per_item] = build_hypotheses(
                self.spec, self.table, self.usable, per_item, self._adds_something
            )
        return self._own_hypotheses[per_item]

    @cached_property
    def _near_start(self) -> Curvature:
        return self.curvature(self.starting_values(), quick=True)

    def _adds_something(self, extras: np.ndarray) -> np.ndarray:
        """Whether each extra has information that M0's parameters and the earlier extras do not share."""
        near = self._near_start
        _, information = efficient_scores(near.gradient, near.information, self.slots, self.n_parameters, extras)
        adds = np.zeros(len(extras), bool)
        for extra, (group, position) in enumerate(extras):
            pivot = information[extra, extra]
            adds[extra] = pivot > _LEAST_OWN_SHARE * near.information[group, position, position]
            if adds[extra]:
                information = information - np.outer(information[extra], information[extra]) / pivot
        return adds

    def baseline(self) -> Baseline:
        from simmi.models.linear.baseline import linear_baseline  # which builds on this class

        return linear_baseline(self)

    # The scores.

    @cached_property
    def pooled_covariance(self) -> np.ndarray:
        """Of the standardised indicators, within groups."""
        sizes, covariances = self.sample.sizes, self.sample.covariances
        if self._all_usable:
            return (sizes / sizes.sum() @ covariances.reshape(len(sizes), -1)).reshape(covariances.shape[1:])
        pair_sizes = sizes[:, None, None] * (self.usable[:, :, None] & self.usable[:, None, :])
        return (pair_sizes * covariances).sum(axis=0) / np.maximum(pair_sizes.sum(axis=0), np.finfo(float).tiny)

    @cached_property
    def saturated(self) -> Unstructured:
        return saturated_fit(self.sample)

    def item_means(self) -> np.ndarray:
        return np.where(self.usable, self.centre + self.scale * self.sample.means, np.nan)

    @cached_property
    def reversed_by_answers(self) -> np.ndarray:
        return reversed_by_covariances(self.pooled_covariance, self.spec.loads, self.data.scores.shape[1])

    # Each person.

    def people(self, values: np.ndarray, group: int) -> Iterator[People]:
        first, end = self.data.bounds[group : group + 2].tolist()
        run_length = max(_GRADIENTS_AT_A_TIME // values.shape[1], _FEWEST_PEOPLE_AT_A_TIME)
        for start in range(first, end, run_length):
            at = slice(start, min(start + run_length, end))
            rows = people_as_rows(self.data.scores[:, at], self.centre, self.scale)
            yield People(at, *by_person(self.problem._replace(rows=rows), values[group]))

    def pattern_scores(self, values: np.ndarray, group: int) -> Iterator[np.ndarray]:
        """Each person is a pattern. The gradients are not weighted: times the weights, they add up to the group's."""
        for run in self.people(values, group):
            yield run.gradients.T

    def trait_scores(self, values: np.ndarray) -> TraitScores:
        """The posterior is normal, and its means are the regression factor scores."""
        eap = np.empty((self.data.scores.shape[1], self.spec.n_factors))
        variances = np.empty(eap.shape)
        for group, signs in enumerate(self._signs(split(self.table, values).loadings)):
            for run in self.people(values, group):
                eap[run.at] = run.trait_means.T * signs
                variances[run.at] = run.trait_variances.T
        return TraitScores(eap, np.sqrt(np.where(variances >= 0, variances, np.nan)))

    # Estimates.

    def in_own_units(self, values: np.ndarray) -> LinearValues:
        """Estimates from (..., groups, positions) values, with offsets added in and the factors oriented."""
        parts = split(self.table, values)
        means = parts.factor_mean
        if self.problem.equal_regressions:
            means = (parts.loadings * (parts.offsets / parts.residual_variances)[..., None]).sum(axis=-2)
        signs = self._signs(parts.loadings)
        return LinearValues(
            self.centre + self.scale * (parts.intercepts + parts.offsets),
            self.scale[:, None] * parts.loadings * signs[..., None, :],
            means * signs,
            symmetric(parts.factor_covariances) * signs[..., None] * signs[..., None, :],
            self.scale**2 * parts.residual_variances,
            self.scale * parts.offsets,
        )

    def _signs(self, loadings: np.ndarray) -> np.ndarray:
        """(..., groups, factors). If loadings are tied, all groups follow the reference."""
        signs = directions(loadings)
        ties = split(self.table, self.slots).loadings
        if (ties == ties[0]).all():
            signs[..., 1:, :] = signs[..., :1, :]
        return signs

    def quantities(self, values: np.ndarray) -> dict[str, np.ndarray]:
        estimates = self.in_own_units(values)
        return {
            "loadings": estimates.loadings,
            "intercepts": estimates.intercepts,
            "residual_variances": estimates.residual_variances,
            "latent_means": estimates.factor_mean,
            "latent_covariances": estimates.factor_covariances,
        }

    def curves(self, values: np.ndarray) -> Curves:
        estimates = self.in_own_units(values)
        return Curves(
            -estimates.intercepts,
            estimates.loadings,
            estimates.factor_mean,
            estimates.factor_covariances,
            "identity",
            noise=estimates.residual_variances,
            item_family=self.spec.family,
        )

    # Fitting.

    @property
    def loglik_offset(self) -> float:
        return -float(self.answered.sum(axis=0) @ np.log(self.scale))

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        """With the expected information; but with missing scores, unless `quick`, with the observed.

        The expected one takes the gaps to be missing completely at random, which standard errors should not.
        """
        loglik, gradient, information = expected_information(self.problem, values)
        if self.problem.equal_regressions:
            information = self._through_equating_mean(values, information)
        elif not quick and not self.sample.is_complete:
            observed = self.observed_information(values)
            if np.isfinite(observed).all():
                information = observed
        return Curvature(self.problem, values, loglik, gradient, information)

    def observed_information(self, values: np.ndarray) -> np.ndarray:
        """(groups, positions, positions), with nothing for the offsets."""
        positions = modelled_positions(self.spec)
        among = observed_information(self.problem, values, positions)[:, :, positions]
        information = np.zeros(values.shape + values.shape[1:])
        information[:, positions[:, None], positions] = (among + among.swapaxes(1, 2)) / 2
        return information

    def _through_equating_mean(self, values: np.ndarray, information: np.ndarray) -> np.ndarray:
        """The information when the factor's mean is sum(loading * offset / residual variance), by the chain rule."""
        parts = split(self.table, values)
        loadings = parts.loadings[..., 0]
        jacobian = np.tile(np.eye(values.shape[1]), (len(values), 1, 1))
        of_mean = split(self.table, jacobian[:, self.table.means.item()])
        of_mean.factor_mean[:] = 0.0
        of_mean.loadings[..., 0] = parts.offsets / parts.residual_variances
        of_mean.offsets[:] = loadings / parts.residual_variances
        of_mean.residual_variances[:] = -loadings * parts.offsets / parts.residual_variances**2
        return jacobian.swapaxes(1, 2) @ information @ jacobian

    def _problem_for(self, values: np.ndarray) -> LinearProblem:
        return self.problem

    def starting_values(self) -> np.ndarray:
        covariance = self.pooled_covariance
        loadings = starts.starting_loadings(covariance, self.spec.loads)
        values = np.zeros(self.slots.shape)
        parts = split(self.table, values)
        parts.intercepts[:] = self.sample.means[0]
        parts.loadings[:] = loadings
        parts.factor_covariances[:] = starts.starting_correlations(covariance, loadings)
        parts.residual_variances[:] = starts.starting_residual_variances(covariance, loadings)
        if self.slots[-1, self.table.means[0]] != FIXED:
            parts.factor_mean[:] = starts.linking_means(self.sample.means, loadings)
        return values

    def other_starts(self, extras: np.ndarray) -> Iterator[np.ndarray]:
        """With the groups linked by the indicators that are not freed, and freed intercepts that fit the means."""
        values = self.starting_values()
        parts = split(self.table, values)
        linking = parts.loadings[0].copy()
        linking[self.table.item[extras[:, 1]]] = 0
        if not len(extras) or not linking.any():
            return
        means = self.sample.means
        parts.factor_mean[:] = starts.linking_means(means, linking)
        suited = values.copy()
        split(self.table, suited).intercepts[:] = means - parts.factor_mean @ parts.loadings[0].T
        groups, positions = extras.T
        values[groups, positions] = suited[groups, positions]
        yield values

    def _boundary(self, values: np.ndarray, is_m0: bool) -> str:
        """A release may pass through negative variances, so only one that runs away is at a boundary."""
        fault = self.inadmissible(values, below=0 if is_m0 else -LARGEST_VALUE)
        return fault and f"{fault} (an inadmissible solution)"

    def inadmissible(self, values: np.ndarray, below: float = 0) -> str:
        """Which variance is below this, that of a sum of factors included; or the empty string."""
        positions = _variance_positions(self.table)
        variances = values.take(positions, axis=1)
        if not variances.min() >= below:
            group, which = np.unravel_index(variances.argmin(), variances.shape)
            return f"{self._name(int(group), positions[which], shared=False)} is negative"
        if self.spec.n_factors > 1 and np.isfinite(values).all():
            lowest_roots = np.linalg.eigvalsh(split(self.table, values).factor_covariances)[:, 0]
            if lowest_roots.min() < below:
                label = self.data.groups[lowest_roots.argmin()]
                return f"the factors are more than perfectly correlated in group {label}"
        return ""

    def _name(self, group: int, position: int, shared: bool) -> str:
        kind = self.table.kind[position]
        item = self.table.item[position]
        name = f"the {_NAMES.get(kind, kind)}"
        if item != NONE:
            name += f" of {self.data.items[item]}"
        elif self.spec.n_factors > 1:
            name = self._name_of_moment(position)
        return name if shared else f"{name} in group {self.data.groups[group]}"

    def _name_of_moment(self, position: int) -> str:
        if self.table.kind[position] == "mean":
            return f"the mean of factor {self.table.factor[position] + 1}"
        ((row, column),) = np.argwhere(self.table.spreads == position) + 1
        return f"the variance of factor {row}" if row == column else f"the covariance of factors {column} and {row}"


@lru_cache(maxsize=256)
def _variance_positions(table: ParameterTable) -> np.ndarray:
    return np.append(table.spreads.diagonal(), table.further["residual variance"])
