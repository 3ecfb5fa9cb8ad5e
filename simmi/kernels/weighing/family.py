"""The posterior of one family of parameters in one group: its thresholds, or its loadings, on one factor.

Member j differs from the other groups by

    difference_j = slope_j * link + bias_j

The link is the error in the group's latent mean (for thresholds) or SD (for loadings), and has a flat
prior. A clean member's bias is the background, N(0, background^2); a biased member adds a draw from the
slab, N(centre, spread^2). A *regime* fixes those three numbers. Given the link and the regime, members are
independent but for the prior on how many are biased, so the sum over all sets of biased members is a
polynomial in that count, which a forward and a backward pass evaluate (Chen, Dempster and Liu, 1994).

Links lie on an even grid, eight to a vector.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, helper, inlined, kernel, signed
from simmi.kernels.vectors.curves import exp, log
from simmi.kernels.vectors.simd import (
    LANES,
    Vector,
    add_to,
    clear,
    keep_rolled,
    largest,
    load,
    splat,
    store,
    total,
    vectors,
)

CLEAN, BIASED = 0, 1
CENTRE, SPREAD, BACKGROUND, WEIGHT = range(4)  # the columns of the regimes
LEAN, SHARE = range(2)  # the columns of the placements

_LINK_STEP = 1.4  # in standard errors of the link; the trapezoid rule then errs by under 1e-4
_LINK_MARGIN = 5.0  # standard errors past the links that any fifth of the members points to
_MOST_TILES = 64  # of links; only samples of millions ask for more
_NEGLIGIBLE = 1e-6  # a share of the posterior that is passed over
_LEAST_DENSITY = 1e-80  # so that a member which nothing explains cannot rule everything out
_LEAST_SHARE = 1e-12  # the same, for either state's share of a member's density
_LANE_NUMBERS = np.arange(float(LANES))

# What is summed over links and regimes, for each member and each of its two states.
_MASS, _BIAS, _BIAS_SQUARED, _EXPECTED_MASS, _EXPECTED, _EXPECTED_SQUARED = range(6)
_N_SUMS = 6


class Observed(NamedTuple):
    """Each member's likelihood for its difference: a mixture of two normal curves."""

    slopes: np.ndarray  # (members,), all positive
    weights: np.ndarray  # (members, 2)
    means: np.ndarray
    variances: np.ndarray


class Prior(NamedTuple):
    regimes: np.ndarray  # a row for each
    placements: np.ndarray  # rows of: the log odds of bias from the flattest member to the steepest, and a share
    suspicions: np.ndarray  # (members,): further odds of being among the biased, around 1
    counts: np.ndarray  # the chance that 0, 1, 2, ... members are biased; more cannot be


class Posterior(NamedTuple):
    evidence: np.ndarray  # (members,): the chance of being biased
    bias: np.ndarray  # its mean
    bias_variance: np.ndarray
    # (members, 2): what the other members alone lead one to expect of a difference, if clean and if biased.
    expected_chances: np.ndarray
    expected_means: np.ndarray
    expected_variances: np.ndarray
    none: float  # the chance that no member is biased
    regimes: np.ndarray  # the chance of each
    link: float
    link_variance: float
    clean_link_variance: float  # what it would be if all were known to be clean
    link_masses: np.ndarray  # (links,)
    biased_masses: np.ndarray  # (members, links): the joint chance of that link and of bias


class _Densities(NamedTuple):
    """Vectors over links, with a row for each pair of a tile and a regime."""

    shares: np.ndarray  # columns (member, state): the state's share of the member's two densities
    pulls: np.ndarray  # the same columns: the derivative of the log density by the difference
    sums: np.ndarray  # columns (member,): the two densities' sum
    log_products: np.ndarray  # one column: the log of the product of those sums


@helper
def _ranks(values: np.ndarray, member: int) -> float:
    """A member's rank, from about -1/2 to 1/2. Equal values share theirs."""
    balance = 0.0
    for other in range(len(values)):
        balance += (values[member] > values[other]) - (values[member] < values[other]) * 1.0
    return balance / (2 * len(values))


@allocating
def _link_grid(observed: Observed, prior: Prior) -> tuple[np.ndarray, float]:
    """Tiles of links, and the link's variance when every member is clean."""
    n_members = len(observed.slopes)
    widest_background = 0.0
    for regime in range(len(prior.regimes)):
        widest_background = max(widest_background, prior.regimes[regime, BACKGROUND])
    precision = 0.0
    least_precision = 0.0
    own_links = np.empty(n_members)
    for member in range(n_members):
        slope = observed.slopes[member]
        precision += slope**2 / observed.variances[member, 0]
        least_precision += slope**2 / (observed.variances[member, 0] + widest_background**2)
        own_links[member] = observed.means[member, 0] / slope
    lowest = 0.0
    highest = 0.0
    for member in range(n_members):
        if abs(_ranks(own_links, member)) < 0.3:
            lowest = min(lowest, own_links[member])
            highest = max(highest, own_links[member])
    span = highest - lowest + 2 * _LINK_MARGIN / np.sqrt(least_precision)
    n_tiles = min(int(span * np.sqrt(precision) / _LINK_STEP / LANES) + 1, _MOST_TILES)
    step = span / (n_tiles * LANES - 1)
    links = vectors(n_tiles, signed(1))
    for tile in range(n_tiles):
        store(links, tile, (lowest + highest - span) / 2 + step * (load(_LANE_NUMBERS, 0) + float(tile * LANES)))
    return links, 1 / precision


@inlined
def _state_prior(regime: np.ndarray, state: int) -> tuple[float, float]:
    """The mean and variance of a member's bias."""
    return state * regime[CENTRE], regime[BACKGROUND] ** 2 + state * regime[SPREAD] ** 2


@inlined
def _density(observed: Observed, member: int, expected: Vector, variance: float) -> tuple[Vector, Vector]:
    """The likelihood of a normal difference, and the derivative of its log by the difference's mean."""
    density = splat(_LEAST_DENSITY)
    derivative = splat(0.0)
    for part in range(2):
        if observed.weights[member, part] > 0:
            precision = 1 / (observed.variances[member, part] + variance)
            residual = observed.means[member, part] - expected
            term = observed.weights[member, part] * np.sqrt(precision) * exp(residual * residual * (-precision / 2))
            density += term
            derivative += term * residual * precision
    return density, derivative / density


@allocating
def _densities(observed: Observed, regimes: np.ndarray, links: np.ndarray) -> _Densities:
    n_members = len(observed.slopes)
    n_rows = len(links) * len(regimes)
    table = _Densities(
        vectors(n_rows, 2 * n_members),
        vectors(n_rows, 2 * n_members),
        vectors(n_rows, n_members),
        vectors(n_rows, signed(1)),
    )
    for row in range(n_rows):
        link = load(links, row // len(regimes))
        regime = regimes[row % len(regimes)]
        centre, biased_variance = _state_prior(regime, signed(BIASED))
        log_product = splat(np.log(regime[WEIGHT]))
        for member in range(n_members):
            linked = observed.slopes[member] * link
            clean, clean_pull = _density(observed, member, linked, regime[BACKGROUND] ** 2)
            biased, biased_pull = _density(observed, member, linked + centre, biased_variance)
            both = clean + biased
            store(table.shares, (row, 2 * member + CLEAN), clean / both + _LEAST_SHARE)
            store(table.shares, (row, 2 * member + BIASED), biased / both + _LEAST_SHARE)
            store(table.pulls, (row, 2 * member + CLEAN), clean_pull)
            store(table.pulls, (row, 2 * member + BIASED), biased_pull)
            store(table.sums, (row, member), both)
            log_product += log(both, 0.0)
        store(table.log_products, row, log_product)
    return table


@allocating
def _set_priors(slopes: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """For each placement, `odds` by member and `scales` by count.

    A set's prior chance is the product of its members' odds, times the scale of its count.
    """
    odds = np.empty((len(prior.placements), len(slopes)))
    scales = np.zeros((len(prior.placements), len(prior.counts)))
    for placement in range(len(prior.placements)):
        lean = prior.placements[placement, LEAN]
        sums = scales[placement]  # of the products of odds, over the sets of each count
        sums[0] = 1.0
        for member in range(len(slopes)):
            # Centred on the upper quartile, the products of up to half of the odds stay within range.
            odds[placement, member] = prior.suspicions[member] * np.exp(lean * _ranks(slopes, member) - abs(lean) / 4)
            for count in range(len(sums) - 1, 0, -1):
                sums[count] += odds[placement, member] * sums[count - 1]
        for count in range(len(sums)):
            scales[placement, count] = prior.placements[placement, SHARE] * prior.counts[count] / sums[count]
    return odds, scales


@helper
def _forward(shares: np.ndarray, odds: np.ndarray, partial: np.ndarray) -> None:
    """`partial[j, c]`: the weight of the first j members, summed over the sets with c of them biased."""
    most = partial.shape[1] - 1
    store(partial, (0, 0), 1.0)
    for member in range(len(odds)):
        clean = load(shares, 2 * member + CLEAN)
        biased = load(shares, 2 * member + BIASED) * odds[member]
        one_fewer = splat(0.0)
        for count in range(min(member + 1, most) + 1):
            as_many = load(partial, (member, count))
            store(partial, (member + 1, count), as_many * clean + one_fewer * biased)
            one_fewer = as_many
            keep_rolled()


@helper
def _backward(shares: np.ndarray, odds: np.ndarray, partial: np.ndarray, later: np.ndarray, others: np.ndarray) -> None:
    """Add to `others[member, state]` the weight of all other members, when that member is in that state.

    `later[c]` starts as the weight of having c biased members in all, with a zero after the last.
    """
    most = partial.shape[1] - 1
    for member in range(len(odds) - 1, -1, -1):
        clean = load(shares, 2 * member + CLEAN)
        biased = load(shares, 2 * member + BIASED) * odds[member]
        if_clean = splat(0.0)
        if_biased = splat(0.0)
        for count in range(min(member, most) + 1):
            earlier = load(partial, (member, count))
            as_many = load(later, count)
            one_more = load(later, count + 1)
            if_clean += earlier * as_many
            if_biased += earlier * one_more
            store(later, count, as_many * clean + one_more * biased)
            keep_rolled()
        add_to(others, (member, CLEAN), if_clean)
        add_to(others, (member, BIASED), if_biased * odds[member])


@helper
def _add_moments(
    observed: Observed,
    regime: np.ndarray,
    link: Vector,
    table: _Densities,
    row: int,
    others: np.ndarray,
    sums: np.ndarray,
) -> None:
    for member in range(len(observed.slopes)):
        for state in range(2):
            column = 2 * member + state
            centre, variance = _state_prior(regime, state)
            mass = load(others, column) * load(table.shares, (row, column))
            bias = centre + variance * load(table.pulls, (row, column))
            doubt = variance * observed.variances[member, 0] / (variance + observed.variances[member, 0])
            add_to(sums, (column, _MASS), mass)
            add_to(sums, (column, _BIAS), mass * bias)
            add_to(sums, (column, _BIAS_SQUARED), mass * (bias * bias + doubt))
            expected_mass = load(others, column) / load(table.sums, (row, member))
            expected = observed.slopes[member] * link + centre
            add_to(sums, (column, _EXPECTED_MASS), expected_mass)
            add_to(sums, (column, _EXPECTED), expected_mass * expected)
            add_to(sums, (column, _EXPECTED_SQUARED), expected_mass * (expected * expected + variance))


@kernel
def weigh_family(observed: Observed, prior: Prior) -> Posterior:
    n_members = len(observed.slopes)
    n_regimes = len(prior.regimes)
    n_counts = len(prior.counts)
    links, clean_link_variance = _link_grid(observed, prior)
    table = _densities(observed, prior.regimes, links)
    odds, scales = _set_priors(observed.slopes, prior)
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
    link_masses = np.zeros(len(links) * LANES)
    biased_masses = np.zeros((n_members, len(links) * LANES))
    regime_masses = np.zeros(n_regimes)
    mass_so_far = 0.0
    none = 0.0
    for turn in range(len(links)):
        # From the middle outwards, so that the light tiles come when they can be seen to be light.
        tile = len(links) // 2 + (turn // 2 if turn % 2 == 0 else -(turn + 1) // 2)
        for regime in range(n_regimes):
            row = tile * n_regimes + regime
            weight = exp(load(table.log_products, row) - highest)
            if total(weight) < _NEGLIGIBLE * mass_so_far:
                continue
            clear(others)
            counted = False
            for placement in range(len(odds)):
                _forward(table.shares[row], odds[placement], partial)
                mass = splat(0.0)
                for count in range(n_counts):
                    store(later, count, weight * scales[placement, count])
                    mass += load(later, count) * load(partial, (n_members, count))
                if total(mass) > _NEGLIGIBLE * mass_so_far:
                    counted = True
                    mass_so_far += total(mass)
                    regime_masses[regime] += total(mass)
                    none += total(load(later, 0) * load(partial, (n_members, 0)))
                    add_to(link_masses, tile, mass)
                    _backward(table.shares[row], odds[placement], partial, later, others)
            if counted:
                _add_moments(observed, prior.regimes[regime], load(links, tile), table, row, others, sums)
                for member in range(n_members):
                    column = 2 * member + BIASED
                    add_to(biased_masses[member], tile, load(others, column) * load(table.shares, (row, column)))

    evidence = np.empty(n_members)
    bias = np.empty(n_members)
    bias_variance = np.empty(n_members)
    chances = np.empty((n_members, 2))
    means = np.empty((n_members, 2))
    variances = np.empty((n_members, 2))
    for member in range(n_members):
        clean, biased = 2 * member + CLEAN, 2 * member + BIASED
        evidence[member] = min(total(load(sums, (biased, _MASS))) / mass_so_far, 1.0)
        bias[member] = total(load(sums, (clean, _BIAS)) + load(sums, (biased, _BIAS))) / mass_so_far
        square = total(load(sums, (clean, _BIAS_SQUARED)) + load(sums, (biased, _BIAS_SQUARED))) / mass_so_far
        bias_variance[member] = max(square - bias[member] ** 2, 0.0)
        either = total(load(sums, (clean, _EXPECTED_MASS)) + load(sums, (biased, _EXPECTED_MASS)))
        for state in range(2):
            column = 2 * member + state
            seen = total(load(sums, (column, _EXPECTED_MASS))) + 1e-300
            chances[member, state] = seen / either
            means[member, state] = total(load(sums, (column, _EXPECTED))) / seen
            square = total(load(sums, (column, _EXPECTED_SQUARED))) / seen
            variances[member, state] = max(square - means[member, state] ** 2, 0.0)
    link = 0.0
    link_square = 0.0
    for tile in range(len(links)):
        link += total(load(link_masses, tile) * load(links, tile)) / mass_so_far
        link_square += total(load(link_masses, tile) * load(links, tile) * load(links, tile)) / mass_so_far
    for regime in range(n_regimes):
        regime_masses[regime] /= mass_so_far
    return Posterior(
        evidence,
        bias,
        bias_variance,
        chances,
        means,
        variances,
        none / mass_so_far,
        regime_masses,
        link,
        max(link_square - link**2, 0.0),
        clean_link_variance,
        link_masses,
        biased_masses,
    )
