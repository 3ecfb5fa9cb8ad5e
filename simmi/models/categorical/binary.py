"""The multigroup model for binary items, P(y = 1) = F(loading . eta - threshold), on the tuned kernels."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from simmi.data.responses import Patterns, Responses
from simmi.kernels.categorical.information import rough_information
from simmi.kernels.categorical.patterns import marginal_start, tally
from simmi.kernels.classical.keying import lowest_item_rest_product
from simmi.models.categorical.by_sums import BySums, sums_suffice
from simmi.models.categorical.by_tables import ByTables
from simmi.models.categorical.integration import Problem
from simmi.models.categorical.model import CategoricalModel
from simmi.models.core.hypotheses import NO_EXTRAS
from simmi.models.core.model import ONE_MODEL
from simmi.models.core.solutions import UNCONVERGED, Curvature, Solution
from simmi.models.core.specification import Specification

_ROUGH_TOLERANCE = 0.1  # of the fit that finds starting values
_WITHIN_REACH = 0.5  # the log-likelihood that a rough fit may be behind, and still be worth finishing
_COLLAPSED = 0.15  # a loading that falls under this share of its start may have the other sign
_TOO_STEEP = 1.35  # loadings that grow by this factor, on average, have outgrown the rough fit's nodes
_CAUTION = 0.8  # loadings from a principal component start this much smaller than is typical


class BinaryModel(CategoricalModel):
    def __init__(self, data: Responses, spec: Specification, recoded: np.ndarray | None = None) -> None:
        """The fit sees the answers to the `recoded` items in reverse, and `estimates` turns them back.

        The 1PL needs that for reverse-keyed items, since it has only one loading.
        """
        super().__init__(data, spec)
        self.recoded = recoded
        self.fitted_data = data
        if recoded is not None:
            scores = data.reverse_scored(data.scores.T, recoded).T
            self.fitted_data = replace(data, scores=np.ascontiguousarray(scores))
        self.passed, self.answered, usable, radix = tally(self.fitted_data.scores, data.bounds)
        self._arrange(usable)
        self.integration = (BySums if sums_suffice(spec, radix) else ByTables)(self.fitted_data, spec, radix)

    @property
    def patterns(self) -> Patterns:
        return self.integration.patterns

    @cached_property
    def reversed_by_answers(self) -> np.ndarray:
        if self.recoded is not None:
            return self.recoded
        if self.data.weights is None and (
            lowest_item_rest_product(self.data.scores, self.data.bounds, self.passed, self.answered, self.spec.loads)
            >= 0
        ):
            return np.zeros(self.spec.n_items, bool)
        return super().reversed_by_answers

    # Starting values.

    def starting_values(self) -> np.ndarray:
        """Loadings start positive and alike. If that proves wrong, the fit may be lost, so it starts again."""
        template = self.layout.start
        values = self._rough_fit(self._from_margins(template))
        positions = self.table.loadings.ravel()
        loadings = list(zip(values[0].take(positions).tolist(), template[0].take(positions).tolist()))
        if any(fitted < _COLLAPSED * started for fitted, started in loadings):
            template = template.copy()
            template[:, self.table.loadings] *= self._principal_loadings()
            return self._rough_fit(self._rough_fit(self._from_margins(template)))
        if sum(fitted - _TOO_STEEP * started for fitted, started in loadings) > 0:
            return self._rough_fit(values)
        return values

    def _from_margins(self, template: np.ndarray) -> np.ndarray:
        """As `_from_margins_by` does for M0 with every item as a link, but compiled."""
        return marginal_start(template, self.passed, self.answered, self.spec.n_factors, self.integration.scale)

    def _rough_fit(self, values: np.ndarray) -> np.ndarray:
        fitted, _ = self._rough_climb(values, self.slots, self.n_parameters)
        return fitted

    def _scouted(self, start: np.ndarray, to_beat: Solution) -> np.ndarray | None:
        fitted, loglik = self._rough_climb(start, to_beat.slots, int(to_beat.slots.max()) + 1)
        if loglik > to_beat.height or self.thin_link:  # a thin link has too many maxima to judge by a rough fit
            return fitted
        # A lower fit whose steepest item is the same is on its way to the same place.
        is_retracing = to_beat.trouble != UNCONVERGED and self._steepest(fitted) == self._steepest(to_beat.values)
        return fitted if loglik > to_beat.height - _WITHIN_REACH and not is_retracing else None

    def _steepest(self, values: np.ndarray) -> int:
        """The item with the largest slope in any group."""
        parts = self.table.split(values)
        return int(np.abs(parts.loadings @ parts.spreads).max(axis=(0, 2)).argmax())

    def _rough_climb(self, values: np.ndarray, slots: np.ndarray, n_parameters: int) -> tuple[np.ndarray, float]:
        """On coarse nodes, with a loose tolerance: the values and log-likelihood that it reaches."""
        guide = rough_information(values, self.answered, self.spec.n_factors, self.integration.probit)
        problem = self.integration.rough(values)
        fitted, loglik, _ = self._climb(
            problem, values, guide, slots, n_parameters, NO_EXTRAS, ONE_MODEL, _ROUGH_TOLERANCE
        )
        return fitted[0], loglik[0]

    def _principal_loadings(self) -> np.ndarray:
        """(items, factors): each factor's first principal component within groups, with entries near one in size."""
        components = np.ones(self.spec.loads.shape)
        if self.spec.has_equal_loadings:
            return components
        products = self.within_products.copy()
        np.fill_diagonal(products, 0)
        np.fill_diagonal(products, np.abs(products).max(axis=1))  # a guess at each item's common part
        for factor, items in enumerate(self.spec.loads.T):
            component = np.linalg.eigh(products[np.ix_(items, items)])[1][:, -1]
            components[items, factor] = component * math.copysign(items.sum() ** 0.5, component.sum()) * _CAUTION
        return components

    # The likelihood.

    @property
    def node_radius(self) -> float:
        return self.integration.radius

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        return self.integration.curvature(values, quick)

    def _problem_for(self, values: np.ndarray) -> Problem:
        return self.integration.everywhere(values)

    def _narrowed(self, problem: Problem, values: np.ndarray) -> Problem:
        return self.integration.pruned(problem, values)

    def _needs(self, problem: Problem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray) -> np.ndarray:
        needs = self.integration.doubts(problem, fitted, statuses, centre)
        return self._with_strays_doubted(needs, fitted, centre)

    def integration_error(self) -> float | None:
        tested = self.hypotheses()
        problem = self.integration.second_opinion(self.m0.nearby.problem, self.m0.values)
        if problem is None or not len(tested.extras):
            return None
        bounds = np.append(0, tested.bounds)  # M0 first
        _, loglik, _ = self._quick_fits(problem, self.m0.values, tested.extras, bounds, self.tolerance)
        return float(np.nanmax(np.abs(2 * (loglik[1:] - loglik[0]) - self.scan().statistic)))
