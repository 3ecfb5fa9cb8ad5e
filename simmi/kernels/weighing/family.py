"""The posterior of one family of parameters in one group; `problem` has the model."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, helper, inlined, kernel, signed
from simmi.kernels.vectors.curves import exp
from simmi.kernels.vectors.simd import LANES, Vector, add_to, clear, largest, load, splat, store, total, vectors
from simmi.kernels.weighing.densities import Densities, densities, link_grid, state_prior
from simmi.kernels.weighing.problem import BIASED, CLEAN, Observed, Prior
from simmi.kernels.weighing.sets import backward, forward, set_priors

_NEGLIGIBLE = 1e-6  # a share of the posterior that is passed over
_NO_MASS = 1e-300

# What is summed over links and regimes, for each member and each of its two states.
_MASS, _BIAS, _BIAS_SQUARED, _EXPECTED_MASS, _EXPECTED, _EXPECTED_SQUARED = range(6)
_N_SUMS = 6


class Posterior(NamedTuple):
    evidence: np.ndarray  # (members,): the chance of being biased
    bias: np.ndarray  # its mean
    bias_variance: np.ndarray
    # (members, 2): what the other members alone lead one to expect of a difference, if clean and if biased.
    expected_chances: np.ndarray
    expected_means: np.ndarray
    expected_variances: np.ndarray
    none: float  # the chance that no member is biased; NaN if no set of up to half can explain the differences
    by_count: np.ndarray  # (regimes, counts): the joint chance of each
    links: np.ndarray  # the grid
    chances: np.ndarray  # (regimes, links): the joint chance of each
    biased_chances: np.ndarray  # (members, links): the joint chance of bias and that link
    clean_link_variance: float  # the link's, if all members were known to be clean


class _Masses(NamedTuple):
    """The posterior before it is scaled to sum to 1."""

    whole: float
    by_count: np.ndarray  # as `Posterior.by_count`
    by_link: np.ndarray  # as `Posterior.chances`
    biased: np.ndarray  # as `Posterior.biased_chances`
    sums: np.ndarray  # vectors, with a row for each (member, state)


@helper
def _add_moments(
    observed: Observed,
    regime: np.ndarray,
    link: Vector,
    table: Densities,
    row: int,
    others: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add one tile of links under one regime to `sums`. `others` is what `backward` left."""
    for member in range(len(observed.slopes)):
        for state in range(2):
            column = 2 * member + state
            centre, variance = state_prior(regime, state)
            share = load(table.shares, (row, column))
            mass = load(others, column) * share
            bias = centre + variance * load(table.derivatives, (row, column)) / share
            doubt = variance * observed.variances[member, 0] / (variance + observed.variances[member, 0])
            add_to(sums, (column, _MASS), mass)
            add_to(sums, (column, _BIAS), mass * bias)
            add_to(sums, (column, _BIAS_SQUARED), mass * (bias * bias + doubt))
            expected_mass = load(others, column) * load(table.reciprocals, (row, member))
            expected = observed.slopes[member] * link + centre
            add_to(sums, (column, _EXPECTED_MASS), expected_mass)
            add_to(sums, (column, _EXPECTED), expected_mass * expected)
            add_to(sums, (column, _EXPECTED_SQUARED), expected_mass * (expected * expected + variance))


@allocating
def _integrate(observed: Observed, prior: Prior, links: np.ndarray) -> _Masses:
    """Sum over links, regimes and placements."""
    n_members = len(observed.slopes)
    n_regimes = len(prior.regimes)
    n_counts = prior.counts.shape[1]
    table = densities(observed, prior.regimes, links)
    odds, scales = set_priors(observed.slopes, prior)
    highest = -np.inf
    for row in range(len(table.log_products)):
        highest = max(highest, largest(load(table.log_products, row)))

    partial = vectors(n_members + 1, n_counts)
    later = vectors(signed(1), n_counts + 1)
    others = vectors(n_members, signed(2))
    sums = vectors(2 * n_members, signed(_N_SUMS))
    clear(partial)
    clear(later)
    clear(sums)
    by_link = np.zeros((n_regimes, len(links) * LANES))
    biased = np.zeros((n_members, len(links) * LANES))
    whole = 0.0
    by_count = np.zeros((n_regimes, n_counts))
    for turn in range(len(links)):
        # From the middle outwards, so that the light tiles come when they can be seen to be light.
        tile = len(links) // 2 + (turn // 2 if turn % 2 == 0 else -(turn + 1) // 2)
        for regime in range(n_regimes):
            row = tile * n_regimes + regime
            weight = exp(load(table.log_products, row) - highest)
            if total(weight) < _NEGLIGIBLE * whole:
                continue
            clear(others)
            before = whole
            for placement in range(len(odds)):
                forward(table.shares[row], odds[placement], partial)
                mass = splat(0.0)
                for count in range(n_counts):
                    store(later, count, weight * (scales[placement, count] * prior.counts[regime, count]))
                    mass += load(later, count) * load(partial, (n_members, count))
                if total(mass) > _NEGLIGIBLE * whole:
                    whole += total(mass)
                    for count in range(n_counts):
                        by_count[regime, count] += total(load(later, count) * load(partial, (n_members, count)))
                    add_to(by_link[regime], tile, mass)
                    backward(table.shares[row], odds[placement], partial, later, others)
            if whole > before:
                _add_moments(observed, prior.regimes[regime], load(links, tile), table, row, others, sums)
                for member in range(n_members):
                    column = 2 * member + BIASED
                    add_to(biased[member], tile, load(others, column) * load(table.shares, (row, column)))
    return _Masses(whole, by_count, by_link, biased, sums)


@inlined
def _summed(sums: np.ndarray, member: int, state: int, which: int) -> float:
    return total(load(sums, (2 * member + state, which)))


@inlined
def _over_states(sums: np.ndarray, member: int, which: int) -> float:
    return total(load(sums, (2 * member + CLEAN, which)) + load(sums, (2 * member + BIASED, which)))


@helper
def _divide(matrix: np.ndarray, divisor: float) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] /= divisor


@kernel
def weigh_family(observed: Observed, prior: Prior) -> Posterior:
    n_members = len(observed.slopes)
    links, clean_link_variance = link_grid(observed, prior)
    whole, by_count, by_link, biased, sums = _integrate(observed, prior, links)
    _divide(by_count, whole)
    _divide(by_link, whole)
    none = 0.0
    for regime in range(len(by_count)):
        none += by_count[regime, 0]
    _divide(biased, whole)
    evidence = np.empty(n_members)
    bias = np.empty(n_members)
    bias_variance = np.empty(n_members)
    chances = np.empty((n_members, 2))
    means = np.empty((n_members, 2))
    variances = np.empty((n_members, 2))
    for member in range(n_members):
        evidence[member] = min(_summed(sums, member, signed(BIASED), signed(_MASS)) / whole, 1.0)
        bias[member] = _over_states(sums, member, signed(_BIAS)) / whole
        square = _over_states(sums, member, signed(_BIAS_SQUARED)) / whole
        bias_variance[member] = max(square - bias[member] ** 2, 0.0)
        for state in range(2):
            mass = _summed(sums, member, state, signed(_EXPECTED_MASS)) + _NO_MASS
            chances[member, state] = mass / _over_states(sums, member, signed(_EXPECTED_MASS))
            means[member, state] = _summed(sums, member, state, signed(_EXPECTED)) / mass
            square = _summed(sums, member, state, signed(_EXPECTED_SQUARED)) / mass
            variances[member, state] = max(square - means[member, state] ** 2, 0.0)
    grid = links.reshape(len(links) * LANES)
    return Posterior(
        evidence,
        bias,
        bias_variance,
        chances,
        means,
        variances,
        none,
        by_count,
        grid,
        by_link,
        biased,
        clean_link_variance,
    )
