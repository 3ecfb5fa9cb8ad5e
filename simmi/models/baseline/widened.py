"""M0 with guessing, slipping, each group's shape of trait and any testlets estimated."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from simmi.kernels.fitting.constraints import newton_step
from simmi.kernels.widened.tables import TESTLET_SD
from simmi.models.baseline.baseline import Allowance, Nearby, Step
from simmi.models.baseline.categorical import CategoricalBaseline
from simmi.models.baseline.dependence import PairVariances
from simmi.models.baseline.origin import Origin
from simmi.models.baseline.terms import Terms
from simmi.models.diagnostics.effects import Curves

if TYPE_CHECKING:
    from simmi.models.categorical.model import CategoricalModel

_MOST_PINNING_ROUNDS = 20
_NOT_PINNED = -1.0
_HARD_PRESSURE = 2.0
_HELD_PRECISION = 1e8

# A term is reported if it is this many standard errors from 0, and large enough to mention.
_CLEAR = 3.0
_LEAST_ASYMPTOTE = 0.02
_LEAST_SKEW = 0.04  # a skewness of about 0.25
_LEAST_TAILS = 0.02  # an excess kurtosis of about 0.5
_LEAST_TESTLET_SD = 0.3  # in logits


class WidenedBaseline(CategoricalBaseline):
    """Its likelihood includes the terms' prior."""

    is_widened = True

    def __init__(self, model: "CategoricalModel", origin: Origin, terms: Terms, nodes: np.ndarray) -> None:
        super().__init__(model, origin, terms, nodes)
        self.slots = terms.slots

    def likelihood(self, values: np.ndarray, pairs: PairVariances | None = None) -> Nearby:
        return self._add_prior(super().likelihood(values, pairs))

    def with_prior(self, near: Nearby) -> Nearby:
        return self._add_prior(near._replace(gradient=near.gradient.copy(), information=near.information.copy()))

    def _add_prior(self, near: Nearby) -> Nearby:
        """It changes the arrays, which can be large."""
        added = slice(self.n_plain, None)
        pull = (self.terms.prior_precision @ near.values[:, added, None])[..., 0]
        near.gradient[:, added] -= pull
        near.information[:, added, added] += self.terms.prior_precision
        loglik = near.loglik - np.vdot(pull, near.values[:, added]) / 2
        return near._replace(loglik=float(loglik))

    def _within_bounds(self, values: np.ndarray) -> np.ndarray:
        terms = self.terms
        values = values.copy()
        values[:, terms.bounded] = values[0, terms.bounded].clip(terms.lowest, terms.highest)
        return values

    def step(self, near: Nearby) -> Step:
        return self._bounded_step(near)[0]

    def pinned(self, near: Nearby) -> Nearby:
        """A term that merely rests on its bound stays free, so that its error still counts."""
        held = self.terms.bounded[self._bounded_step(near)[1] > _HARD_PRESSURE]
        if not len(held):
            return near
        gradient = near.gradient.copy()
        information = near.information.copy()
        gradient[:, held] = 0.0
        information[:, held, :] = 0.0
        information[:, :, held] = 0.0
        information[:, held, held] = _HELD_PRECISION
        return near._replace(gradient=gradient, information=information)

    def _bounded_step(self, near: Nearby) -> tuple[Step, np.ndarray]:
        """Newton's step within the bounds, by an active set; and each term's pressure on its bound, as a z."""
        terms = self.terms
        free_values, gain, _, covariance, _ = newton_step(
            near.values, near.gradient, near.information, self.slots, self.n_parameters
        )
        bounded_slots = self.slots[0, terms.bounded]
        with_bounded = covariance[:, bounded_slots]
        among_bounded = with_bounded[bounded_slots]
        unbounded = free_values[0, terms.bounded]
        forces = np.zeros(len(unbounded))  # the Lagrange multipliers
        targets = np.full(len(unbounded), np.nan)  # the bound that each is pinned to
        for _ in range(_MOST_PINNING_ROUNDS):
            # Where each term would go if its own force alone were lifted.
            wanted = unbounded + among_bounded @ forces - among_bounded.diagonal() * forces
            within = wanted.clip(terms.lowest, terms.highest)
            is_pinned = within != wanted
            earlier_targets = targets
            targets = np.where(is_pinned, within, _NOT_PINNED)
            if (targets == earlier_targets).all():
                break
            forces[:] = 0.0
            forces[is_pinned] = np.linalg.solve(among_bounded[is_pinned][:, is_pinned], (within - unbounded)[is_pinned])
        correction = np.append(with_bounded @ forces, 0.0)  # the last entry serves the fixed values
        step = Step(self._within_bounds(free_values + correction[self.slots]), gain - forces @ among_bounded @ forces)
        return step, np.abs(forces) * np.sqrt(among_bounded.diagonal())

    def reference_sd(self, values: np.ndarray, factor: int) -> float:
        """The Hermite polynomials of degree 2 and 3 have variances 2 and 6."""
        reference = values[0]
        variances = 1 + 2 * reference[self.terms.skew] ** 2 + 6 * reference[self.terms.tails] ** 2
        return math.sqrt(reference[self.model.table.spreads[factor]] ** 2 @ variances)

    def curves(self, values: np.ndarray) -> Curves:
        """With the asymptotes and testlets, but as if the traits were normal."""
        terms = self.terms
        shared = values[0]
        limits = np.column_stack(np.broadcast_arrays(shared[terms.guessing], 1 - shared[terms.slipping]))
        testlet_sds = np.where(terms.layout.sets, np.abs(shared[terms.layout.positions[:, TESTLET_SD]]), 0.0)
        return super().curves(values)._replace(limits=limits, nuisance=testlet_sds)

    def allowances(self, values: np.ndarray, covariance: np.ndarray) -> list[Allowance]:
        z = values / np.sqrt(covariance.diagonal()[self.slots] + np.finfo(float).tiny)
        return [
            *self._asymptotes(values[0], z[0], covariance),
            *self._shapes(values, z),
            *self._testlets(values[0], z[0]),
        ]

    def _asymptotes(self, values: np.ndarray, z: np.ndarray, covariance: np.ndarray) -> Iterator[Allowance]:
        guessing = values[self.terms.guessing]
        slots = self.slots[0, self.terms.guessing]
        weights = np.linalg.solve(covariance[np.ix_(slots, slots)], np.ones(len(slots)))
        common = weights @ guessing / weights.sum()  # the generalised least squares mean
        is_clear = (z[self.terms.guessing] > _CLEAR) & (guessing > _LEAST_ASYMPTOTE)
        if common > max(_LEAST_ASYMPTOTE, _CLEAR / math.sqrt(weights.sum())):
            yield Allowance("guessing", (), float(np.median(guessing[self.terms.layout.n_thresholds == 1])))
        elif is_clear.any():
            items = tuple(self.model.data.items[item] for item in np.flatnonzero(is_clear))
            yield Allowance("guessing", items, float(np.median(guessing[is_clear])))
        (slipping,) = self.terms.slipping
        if z[slipping] > _CLEAR and values[slipping] > _LEAST_ASYMPTOTE:
            yield Allowance("slipping", (), float(values[slipping]))

    def _shapes(self, values: np.ndarray, z: np.ndarray) -> Iterator[Allowance]:
        is_unusual = np.zeros(len(values), bool)
        for positions, least in ((self.terms.skew, _LEAST_SKEW), (self.terms.tails, _LEAST_TAILS)):
            is_unusual |= ((np.abs(z[:, positions]) > _CLEAR) & (np.abs(values[:, positions]) > least)).any(axis=1)
        if is_unusual.any():
            groups = tuple(self.model.data.groups[group] for group in np.flatnonzero(is_unusual))
            yield Allowance("non-normal trait", groups, None)

    def _testlets(self, values: np.ndarray, z: np.ndarray) -> Iterator[Allowance]:
        for members, position in zip(self.terms.testlets, self.terms.testlet_sds):
            sd = float(values[position]) * self.model.logits_per_unit
            z_of_variance = z[position] / 2
            if z_of_variance > _CLEAR and sd > _LEAST_TESTLET_SD:
                yield Allowance("dependence", tuple(self.model.data.items[item] for item in members), sd)
