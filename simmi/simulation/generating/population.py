"""The true model of a cell: item parameters by group, and which of them really differ."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simmi.models.diagnostics.effects import Curves, discriminations, item_effect
from simmi.simulation.generating.item_values import is_random, item_values
from simmi.simulation.scenarios.settings import Settings, item_sets

DEFAULT_LOADINGS = {"binary": {"evenly": [0.8, 2.0]}, "continuous": 0.7}
DEFAULT_THRESHOLDS = {"scattered": [-1.5, 1.5]}
DIF_SIZES = ("threshold", "loading", "difficulty", "discrimination_ratio", "intercept")


class Truth(NamedTuple):
    items: np.ndarray  # whether each item is biased
    parameters: np.ndarray | None  # the same for each tested parameter; None where they do not correspond
    latent_mean: float = math.nan  # of the last group on the first factor, in reference units
    effect_size: float = math.nan  # the mean dMACS of the biased items; 0 if there are none


@dataclass(frozen=True, eq=False)
class Population:
    """An item's predictor is `loadings . (factors, nuisances) - threshold`.

    The nuisances (a second dimension's own part, testlet effects) are independent standard normals.
    For a continuous indicator the threshold is minus its intercept.
    """

    settings: Settings
    thresholds: np.ndarray  # (groups, items)
    loadings: np.ndarray  # (groups, items, factors + nuisances)
    limits: np.ndarray  # (items, 2): the lowest and highest probability
    residual_variances: np.ndarray
    means: np.ndarray  # (groups, factors)
    covariances: np.ndarray

    @cached_property
    def roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def truth(self) -> Truth:
        spec, q = self.settings.spec, self.means.shape[1]
        loadings = self.loadings[..., :q]
        # A fitted threshold is the one at the reference group's mean.
        thresholds = self.thresholds - loadings @ self.means[0]
        differs = {
            "threshold": (np.abs(thresholds - thresholds[0]) > 1e-12).any(axis=0)[:, None],
            "loading": (np.abs(loadings - loadings[0]) > 1e-12).any(axis=0),
        }
        differs["intercept"] = differs["threshold"]
        items = differs["threshold"][:, 0] | differs["loading"].any(axis=1)
        second = self.settings.second_dimension
        unmodelled = bool(second.items) and np.any(second.loading) and np.ptp(second.means) > 0
        corresponds = not unmodelled and not (spec.model == "1pl" and differs["loading"].any())
        parameters = np.array([differs[kind][j, f] for j, kind, f in spec.parameters]) if corresponds else None
        mean = (self.means[-1, 0] - self.means[0, 0]) / math.sqrt(self.covariances[0, 0, 0])
        direction = math.copysign(1, loadings[0, :, 0].sum())
        return Truth(items, parameters, direction * mean, self._effect_size(items))

    @cached_property
    def curves(self) -> Curves:
        q, test = self.means.shape[1], self.settings.test
        nuisance = np.linalg.norm(self.loadings[0, :, q:], axis=1)
        link = "identity" if test.indicators == "continuous" else test.link
        noise = np.broadcast_to(self.residual_variances + nuisance**2, self.thresholds.shape)
        parameters = (self.thresholds, self.loadings[..., :q], self.means, self.covariances)
        return Curves(*parameters, link, noise, self.limits, nuisance)

    def _effect_size(self, biased: np.ndarray) -> float:
        sizes, groups = self.settings.sizes, range(1, len(self.means))
        largest = [
            max(item_effect(self.curves, sizes, j, g).dmacs for g in groups) for j in np.flatnonzero(biased).tolist()
        ]
        return sum(largest) / max(len(largest), 1)


def is_drawn(settings: Settings) -> bool:
    """Whether each replication has a population of its own."""
    return settings.dif.placement == "random" or any(is_random(value) for _, value in settings.test)


def biased_count(settings: Settings) -> int:
    dif = settings.dif
    if dif.share is not None:
        return math.floor(dif.share * settings.test.items + 0.5)
    return dif.count or len(dif.items or [])


def correlations(settings: Settings) -> np.ndarray:
    given, q = np.array(settings.sample.correlation), settings.spec.n_factors
    if given.ndim < 2:
        given = np.where(np.eye(q, dtype=bool), 1.0, given.reshape(-1, 1, 1))
    return np.broadcast_to(given, (len(settings.sizes), q, q))


def population_of(settings: Settings, rng: np.random.Generator | None) -> Population:
    """`rng` is needed only if `is_drawn`."""
    test, groups = settings.test, len(settings.sizes)
    thresholds, loadings = _items(settings, rng)
    thresholds, loadings = _with_dif(settings, thresholds, loadings, rng)
    thresholds, loadings = _with_nuisances(settings, thresholds, loadings)
    guessing, slipping, residuals = (
        item_values(given, test.items, rng) for given in (test.guessing, test.slipping, test.residual_variances)
    )
    means = _by_group(settings.sample.means, groups, settings.spec.n_factors)
    sds = np.sqrt(_by_group(settings.sample.variances, groups, settings.spec.n_factors))
    covariances = correlations(settings) * sds[:, :, None] * sds[:, None, :]
    limits = np.column_stack([guessing, 1 - slipping])
    return Population(settings, thresholds, loadings, limits, residuals, means, covariances)


def _by_group(given: Any, groups: int, columns: int) -> np.ndarray:
    array = np.array(given, dtype=float)
    return np.broadcast_to(array if array.ndim == 2 else array.reshape(-1, 1), (groups, columns))


def _items(settings: Settings, rng: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
    test, k = settings.test, settings.test.items
    continuous = test.indicators == "continuous"
    given = next(
        value for value in (test.loadings, test.discriminations, DEFAULT_LOADINGS[test.indicators]) if value is not None
    )
    loadings = item_values(given, k, rng).reshape(k, -1) * settings.spec.loads
    if continuous:
        return -item_values(test.intercepts, k, rng), loadings
    if test.difficulties is not None:
        return item_values(test.difficulties, k, rng) * discriminations(loadings), loadings
    return item_values(DEFAULT_THRESHOLDS if test.thresholds is None else test.thresholds, k, rng), loadings


def _biased_items(settings: Settings, loadings: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    dif, k, count = settings.dif, settings.test.items, biased_count(settings)
    if dif.items is not None:
        return np.array(dif.items, dtype=int) - 1
    if dif.placement == "evenly":
        return (2 * np.arange(count) + 1) * k // max(2 * count, 1)
    if dif.placement == "random" and rng is not None:
        return rng.permutation(k)[:count]
    steepness = np.linalg.norm(loadings, axis=1)
    order = {"first": np.arange(k), "last": -np.arange(k), "flattest": steepness, "steepest": -steepness}
    return np.sort(np.argsort(order[dif.placement], kind="stable")[:count])


def _with_dif(
    settings: Settings, thresholds: np.ndarray, loadings: np.ndarray, rng: np.random.Generator | None
) -> tuple[np.ndarray, np.ndarray]:
    dif, groups = settings.dif, len(settings.sizes)
    items = _biased_items(settings, loadings, rng)
    thresholds, loadings = np.tile(thresholds, (groups, 1)), np.tile(loadings, (groups, 1, 1))
    if len(items):
        cells = np.ix_(np.array([groups] if dif.groups is None else dif.groups, dtype=int) - 1, items)
        sign = (-1.0) ** np.arange(len(items)) if dif.direction == "alternating" else np.ones(len(items))
        ratio = np.array(dif.discrimination_ratio) ** sign
        loadings[cells] *= ratio[..., None]
        loadings[cells] += (sign * dif.loading)[..., None] * settings.spec.loads[items]
        thresholds[cells] *= ratio
        shift = np.subtract(dif.threshold, dif.intercept) + dif.difficulty * discriminations(loadings[cells])
        thresholds[cells] += sign * shift
    return thresholds, loadings


def _with_nuisances(settings: Settings, thresholds: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The second dimension is its group's mean + correlation * first factor + a part of its own."""
    test, second, (groups, k) = settings.test, settings.second_dimension, thresholds.shape
    columns: list[np.ndarray] = []
    if second.items:
        weights = np.zeros(k)
        weights[np.array(second.items) - 1] = second.loading
        thresholds = thresholds - _by_group(second.means, groups, 1) * weights
        loadings[:, :, 0] += second.correlation * weights
        columns.append(math.sqrt(1 - second.correlation**2) * weights)
    for items in item_sets(test.testlets, k) if test.testlet_variance else ():
        columns.append(math.sqrt(test.testlet_variance) * np.isin(np.arange(k), items))
    nuisances = np.broadcast_to(np.reshape(columns, (len(columns), k)).T, (groups, k, len(columns)))
    return thresholds, np.concatenate([loadings, nuisances], axis=2)
