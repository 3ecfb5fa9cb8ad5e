"""The grid of links, eight to a vector, and each member's likelihood at each link and regime."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, inlined, signed
from simmi.kernels.vectors.curves import exp, log
from simmi.kernels.vectors.simd import LANES, Vector, load, splat, store, vectors
from simmi.kernels.weighing.problem import BACKGROUND, BIASED, CENTRE, CLEAN, SPREAD, WEIGHT, Observed, Prior
from simmi.kernels.weighing.sets import centred_rank

_LINK_STEP = 1.4  # in standard errors of the link; the trapezoid rule then errs by under 1e-4
_MIDDLE = 0.3  # the grid spans the links that the members ranked this near the middle point to,
_LINK_MARGIN = 5.0  # and this many standard errors more
_MOST_TILES = 64  # of links; only samples of millions ask for more
_LEAST_DENSITY = 1e-80  # so that a member which nothing explains cannot rule everything out
_LEAST_SHARE = 1e-12  # the same, for either state's share of a member's density
_MEMBERS_TO_A_LOG = 3  # the product of so many densities cannot underflow
_DENSITY, _DERIVATIVE = range(2)
_LANE_NUMBERS = np.arange(float(LANES))


class Densities(NamedTuple):
    """Vectors over links, with a row for each pair of a tile and a regime."""

    shares: np.ndarray  # columns (member, state): the state's share of the member's two densities
    derivatives: np.ndarray  # the same columns: that of the density by the difference, over the two densities' sum
    reciprocals: np.ndarray  # columns (member,): of that sum
    log_products: np.ndarray  # one column: the log of the product of those sums


@allocating
def link_grid(observed: Observed, prior: Prior) -> tuple[np.ndarray, float]:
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
        if abs(centred_rank(own_links, member)) < _MIDDLE:
            lowest = min(lowest, own_links[member])
            highest = max(highest, own_links[member])
    span = highest - lowest + 2 * _LINK_MARGIN / np.sqrt(least_precision)
    wanted_tiles = span * np.sqrt(precision) / _LINK_STEP / LANES
    n_tiles = int(wanted_tiles) + 1 if wanted_tiles < _MOST_TILES else _MOST_TILES  # NaN takes the second
    step = span / (n_tiles * LANES - 1)
    links = vectors(n_tiles, signed(1))
    for tile in range(n_tiles):
        store(links, tile, (lowest + highest - span) / 2 + step * (load(_LANE_NUMBERS, 0) + float(tile * LANES)))
    return links, 1 / precision


@inlined
def state_prior(regime: np.ndarray, state: int) -> tuple[float, float]:
    """The mean and variance of a member's bias."""
    return state * regime[CENTRE], regime[BACKGROUND] ** 2 + state * regime[SPREAD] ** 2


@inlined
def _density(observed: Observed, member: int, expected: Vector, variance: float) -> tuple[Vector, Vector]:
    """The likelihood of a normal difference, and its derivative by the difference's mean."""
    density = splat(_LEAST_DENSITY)
    derivative = splat(0.0)
    for part in range(2):
        if observed.weights[member, part] > 0:
            precision = 1 / (observed.variances[member, part] + variance)
            residual = observed.means[member, part] - expected
            term = observed.weights[member, part] * np.sqrt(precision) * exp(residual * residual * (-precision / 2))
            density += term
            derivative += term * residual * precision
    return density, derivative


@allocating
def densities(observed: Observed, regimes: np.ndarray, links: np.ndarray) -> Densities:
    n_members = len(observed.slopes)
    n_rows = len(links) * len(regimes)
    table = Densities(
        vectors(n_rows, 2 * n_members),
        vectors(n_rows, 2 * n_members),
        vectors(n_rows, n_members),
        vectors(n_rows, signed(1)),
    )
    if_clean = vectors(n_members, signed(2))  # the same for all regimes of one background
    for tile in range(len(links)):
        link = load(links, tile)
        for number in range(len(regimes)):
            regime = regimes[number]
            if number == 0 or regime[BACKGROUND] != regimes[number - 1, BACKGROUND]:
                for member in range(n_members):
                    clean, derivative = _density(
                        observed, member, observed.slopes[member] * link, regime[BACKGROUND] ** 2
                    )
                    store(if_clean, (member, _DENSITY), clean)
                    store(if_clean, (member, _DERIVATIVE), derivative)

            row = tile * len(regimes) + number
            centre, biased_variance = state_prior(regime, signed(BIASED))
            log_product = splat(np.log(regime[WEIGHT]))
            product = splat(1.0)  # of the members since the last log
            for member in range(n_members):
                clean = load(if_clean, (member, _DENSITY))
                biased, derivative = _density(
                    observed, member, observed.slopes[member] * link + centre, biased_variance
                )
                both = clean + biased
                reciprocal = 1.0 / both
                store(table.shares, (row, 2 * member + CLEAN), clean * reciprocal + _LEAST_SHARE)
                store(table.shares, (row, 2 * member + BIASED), biased * reciprocal + _LEAST_SHARE)
                store(table.derivatives, (row, 2 * member + CLEAN), load(if_clean, (member, _DERIVATIVE)) * reciprocal)
                store(table.derivatives, (row, 2 * member + BIASED), derivative * reciprocal)
                store(table.reciprocals, (row, member), reciprocal)
                product *= both
                if (n_members - 1 - member) % _MEMBERS_TO_A_LOG == 0:
                    log_product += log(product, 0.0)
                    product = splat(1.0)
            store(table.log_products, row, log_product)
    return table
