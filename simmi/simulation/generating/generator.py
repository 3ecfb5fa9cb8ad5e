"""One replication's data, in steps: population, traits, scores, missing answers."""

import hashlib
import math
from functools import cache
from typing import Any

import numpy as np

from simmi.data.responses import MISSING, Responses
from simmi.simulation.generating.population import Population, Truth, is_drawn, population_of
from simmi.simulation.scenarios.scenario import Cell
from simmi.simulation.scenarios.settings import Missing, Sample

REVISION = 1  # raise it when the same scenario would give other data; tests/test_revisions.py notices


@cache
def revision() -> str:
    """Ours, and a digest of NumPy's draws, which NumPy does not promise to keep."""
    rng = np.random.Generator(np.random.SFC64(0))
    draws = [rng.standard_normal(9), rng.random(9), rng.standard_gamma(4, 9), rng.standard_t(5, 9), rng.permutation(9)]
    return f"{REVISION}-{hashlib.sha256(np.round(draws, 6).astype('<f8').tobytes()).hexdigest()[:8]}"


class _Address(np.random.bit_generator.ISeedSequence):
    """A hash as the state. It serves as SeedSequence does, in a tenth of the time."""

    def __init__(self, address: bytes) -> None:
        self.address = address

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        return np.frombuffer(hashlib.sha512(self.address).digest(), dtype, n_words)


def stream(cell: Cell, replication: int) -> np.random.Generator:
    """The replication's own random numbers, from the seed, what generates the data, and its number."""
    address: Any = _Address(cell.stream_key + replication.to_bytes(8, "little"))
    return np.random.Generator(np.random.SFC64(address))


class Generator:
    """Draws the replications of one cell."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self.settings = cell, cell.settings
        self.bounds = np.cumsum([0, *self.settings.sizes])
        self.fixed = None if is_drawn(self.settings) else population_of(self.settings, None)

    def population(self, replication: int) -> Population:
        return self.fixed or population_of(self.settings, stream(self.cell, replication))

    def __call__(self, replication: int) -> tuple[Responses, Truth]:
        rng, settings = stream(self.cell, replication), self.settings
        population = self.fixed or population_of(settings, rng)
        traits = draw_traits(population, self.bounds, rng)
        scores = draw_scores(population, traits, self.bounds, rng)
        if settings.missing.rate:
            skipped = draw_missing(settings.missing, len(scores), traits[0], rng)
            scores |= skipped.view(np.int8) * np.int8(MISSING)  # it has every bit set
        return Responses(scores, self.bounds, settings.item_names, settings.group_names), population.truth


def draw_traits(population: Population, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(factors + nuisances, people)."""
    sample, q = population.settings.sample, population.means.shape[1]
    traits = rng.standard_normal((population.loadings.shape[2], bounds[-1]))
    for g, (start, stop) in enumerate(zip(bounds.tolist(), bounds[1:].tolist())):
        shape = sample.distribution if isinstance(sample.distribution, str) else sample.distribution[g]
        factors = traits[:q, start:stop]
        if shape != "normal":
            factors[:] = _reshaped(factors, shape, sample, rng)
        if sample.icc:
            cluster = np.arange(stop - start) // sample.cluster_size
            factors *= math.sqrt(1 - sample.icc)
            factors += math.sqrt(sample.icc) * rng.standard_normal((q, cluster[-1] + 1))[:, cluster]
        if q > 1:
            factors[:] = population.roots[g] @ factors + population.means[g, :, None]
        else:  # the same, in a third of the time
            factors *= population.roots.item(g)
            factors += population.means.item(g)
    return traits


def _reshaped(normal: np.ndarray, shape: str, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """Draws of another shape, still with mean 0 and variance 1."""
    if shape == "heavy-tailed":
        df = sample.degrees_of_freedom
        return rng.standard_t(df, normal.shape) * math.sqrt((df - 2) / df)
    if shape == "bimodal":
        half = sample.separation / 2
        return (normal + np.where(rng.random(normal.shape) < 0.5, -half, half)) / math.hypot(1, half)
    if abs(sample.skewness) < 1e-6:
        return normal
    gamma_shape = 4 / sample.skewness**2
    return (rng.standard_gamma(gamma_shape, normal.shape) - gamma_shape) * sample.skewness / 2


def draw_scores(population: Population, traits: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    test, people = population.settings.test, traits.shape[1]
    if test.indicators == "continuous":
        scores = rng.standard_normal((test.items, people))
        scores *= np.sqrt(population.residual_variances)[:, None]
        for g, members in enumerate(map(slice, bounds, bounds[1:])):
            scores[:, members] += population.loadings[g].dot(traits[:, members]) - population.thresholds[g, :, None]
        return scores
    from simmi.kernels.categorical.drawing import draw_answers  # a finished run never needs to load Numba

    items = (population.loadings, population.thresholds, population.limits, test.link == "probit")
    return draw_answers(traits, bounds, *items, _random_bits(test.items * people, rng))


def _random_bits(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]


def draw_missing(missing: Missing, k: int, trait: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(items, people): whether the answer is missing."""
    people = len(trait)
    if missing.mechanism == "booklet":
        first_skipped = np.arange(missing.booklets) * k // missing.booklets
        skipped = (np.arange(k)[:, None] - first_skipped) % k < round(missing.rate * k)
        return skipped[:, np.arange(people) % missing.booklets]
    chance: np.ndarray | float = missing.rate
    if missing.mechanism == "ability":
        rank = np.empty(people)
        rank[trait.argsort()] = np.linspace(1, -1, people)
        chance = missing.rate + min(missing.rate, 1 - missing.rate) * rank
    return _random_bits(k * people, rng).reshape(k, people) < (np.asarray(chance) * (2**32 - 1)).astype(np.uint32)
