"""The multigroup model for binary items: P(y = 1) = F(loading . eta - threshold)."""

import math

import numpy as np

from simmi.data.responses import MISSING, Responses
from simmi.kernels.categorical.information import rough_information
from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.categorical.patterns import marginal_start, tally
from simmi.kernels.fitting.optimiser import maximise
from simmi.models.categorical.binary_layout import layout_for, split
from simmi.models.categorical.integration import Integration
from simmi.models.core.hypotheses import Hypotheses
from simmi.models.core.model import NO_EXTRAS, ONE_MODEL, Curvature, Model
from simmi.models.core.specification import Specification

_ROUGHLY = 0.1  # the tolerance of the fit that finds starting values


class BinaryModel(Model):
    tolerance = 1.8e-3
    settled = (1e-2, 0.03)

    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self.k, self.q = spec.n_items, spec.n_factors
        # (groups, items): ones, answers, and whether those bear on an item that varies at all.
        self.ones, self.answered, self.usable, radix = tally(data.scores, data.bounds)
        self.layout = layout_for(spec, self.usable.tobytes())
        self.slots = self.layout.slots
        self.integration = Integration(data, spec, radix)

    @property
    def patterns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct answers, their counts, and each group's segment of them."""
        return self.integration.answers, self.integration.counts, self.integration.segments

    @property
    def n_parameters(self) -> int:
        return self.layout.n_parameters

    def hypotheses(self, per_item: bool = False) -> Hypotheses:
        return self.layout.hypotheses[per_item]

    def focal_mean(self, values: np.ndarray) -> float:
        means = self.k + self.k * self.q
        return float(values[-1, means]) * math.copysign(1, sum(values[0, self.k : means : self.q].tolist()))

    def starting_values(self) -> np.ndarray:
        """Loadings start positive and alike. If that proves wrong, the fit may be lost, so it starts again."""
        template, loadings = self.layout.start, slice(self.k, self.k + self.k * self.q)
        values = self._rough_fit(self._from_margins(template))
        pairs = list(zip(values[0, loadings].tolist(), template[0, loadings].tolist()))
        if any(fitted < 0.15 * started for fitted, started in pairs):
            template = template.copy()
            template[:, loadings] *= self._principal_loadings().ravel()
            return self._rough_fit(self._rough_fit(self._from_margins(template)))
        if sum(fitted - 1.35 * started for fitted, started in pairs) > 0:  # too steep for those nodes
            return self._rough_fit(values)
        return values

    def _from_margins(self, template: np.ndarray) -> np.ndarray:
        return marginal_start(template, self.ones, self.answered, self.q, self.integration.scale)

    def _rough_fit(self, values: np.ndarray) -> np.ndarray:
        guide = rough_information(values, self.answered, self.q, self.spec.link == "probit")
        problem = self.integration.rough(values)
        return maximise(problem, values, guide, self.slots, self.n_parameters, NO_EXTRAS, ONE_MODEL, _ROUGHLY)[0][0]

    def _principal_loadings(self) -> np.ndarray:
        """(items, factors): each factor's first principal component within groups, with entries near one in size."""
        answers, counts, segments = self.patterns
        shares = self.ones / np.maximum(self.answered, 1)
        covariance = np.zeros((self.k, self.k))
        for g, first, stop, _ in segments:
            for part in (slice(start, min(start + 10_000, stop)) for start in range(first, stop, 10_000)):
                centred = np.where(answers[part] == MISSING, 0.0, answers[part] - shares[g])
                covariance += centred.T * counts[part] @ centred
        np.fill_diagonal(covariance, np.abs(covariance - np.diag(covariance.diagonal())).max(axis=1))
        components = np.ones((self.k, self.q))
        for f, items in enumerate(self.spec.loads.T if self.spec.model == "2pl" else []):
            component = np.linalg.eigh(covariance[np.ix_(items, items)])[1][:, -1]
            components[items, f] = component * math.copysign(items.sum() ** 0.5, component.sum()) * 0.8
        return components

    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        return self.integration.curvature(values, quick)

    def _problem_for(self, values: np.ndarray) -> BinaryProblem:
        return self.integration.everywhere(values)

    def _narrowed(self, problem: BinaryProblem, values: np.ndarray) -> BinaryProblem:
        return self.integration.pruned(problem, values)

    def _doubts(
        self, problem: BinaryProblem, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        return self.integration.doubts(problem, fitted, statuses, centre)

    def _runaway(self, values: np.ndarray, is_m0: bool) -> str:
        k, q = self.k, self.q
        limit = self.integration.steepest_allowed(is_m0)
        if q == 1:  # the usual case, quickly
            spreads = [abs(spread) for spread in values[:, -1].tolist()]
            if min(spreads) > 0.05 * max(spreads) and np.abs(values[:, k : 2 * k]).max() * max(spreads) <= limit:
                return ""
        _, loadings, _, factor = split(values, k, q)
        slopes = np.abs(loadings @ factor)
        spread = np.linalg.norm(factor, axis=2)
        if slopes.max() > limit:
            g, j, _ = np.unravel_index(slopes.argmax(), slopes.shape)
            if (spread[g] / spread[0]).max() > limit / 4:
                return f"the latent variance of group {self.data.groups[g]} diverges"
            return f"the loading of {self.data.items[j]} diverges"
        if is_m0:
            for g, label in enumerate(self.data.groups):
                if (spread[g] <= 0.05 * spread.max(axis=0)).any():
                    return f"the latent variance of group {label} is zero"
                if (np.abs(factor[g].diagonal()) < 0.02 * spread[g]).any():
                    return f"the factors are perfectly correlated in group {label}"
        return ""

    def _name(self, group: int, position: int, shared: bool) -> str:
        k, q, label = self.k, self.q, self.data.groups[group]
        where = "" if shared else f" in group {label}"
        if position < k:
            return f"the threshold of {self.data.items[position]}{where}"
        if position < k + k * q:
            return f"the loading of {self.data.items[(position - k) // q]}{where}"
        return f"the latent {'mean' if position < k + k * q + q else '(co)variance'} of group {label}"

    def integration_error(self) -> float | None:
        """Where the nodes are not known to be fine enough, the most that other nodes change a statistic."""
        m0, tested = self.m0, self.hypotheses()
        if (problem := self.integration.second_opinion(m0.nearby.problem, m0.values)) is None:
            return None
        bounds = np.append(0, tested.bounds)  # M0 first
        _, loglik, _ = self._maximise(problem, m0.values, tested.extras, bounds, self.tolerance)
        return float(np.nanmax(np.abs(2 * (loglik[1:] - loglik[0]) - self.scan().statistic)))
