"""Scores of sets of released hypotheses, on a quadratic approximation.

Freeing the set S gains U_S' inv(V_SS) U_S in chi-square. Each member costs its price, less a discount
that grows with the number of its family that are in the set.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, helper, inlined, kernel, signed
from simmi.kernels.vectors.matrices import border, multiply
from simmi.kernels.vectors.simd import keep_rolled

_MOST_ANCHORS = 12  # starts for each family of parameters
_LARGEST_START = 120  # in degrees of freedom
_LEAST_PIVOT = 0.05  # a parameter that the freed ones explain this nearly cannot join them


class Quadratic(NamedTuple):
    score: np.ndarray  # U
    information: np.ndarray  # V
    bounds: np.ndarray  # hypothesis h is the entries from bounds[h] to bounds[h + 1]
    family: np.ndarray
    prices: np.ndarray
    discounts: np.ndarray  # [family, r]: in all, for r of its members


@inlined
def _block_form(block: np.ndarray, n: int, vector: np.ndarray, inverse: np.ndarray) -> float:
    """vector' inv(block) vector, or 0 unless the block is positive definite."""
    if n == 1:
        return vector[0] ** 2 / block[0, 0] if block[0, 0] > 0 else 0.0
    for i in range(n):
        if not border(inverse, i, block[i], 1e-10) > 0:
            return 0.0
    return multiply(inverse, n, vector, block[0])


class Scratch(NamedTuple):
    rows: np.ndarray
    counts: np.ndarray  # of each family: freed, and tied
    inverse: np.ndarray
    blocks: np.ndarray


@allocating
def scratch_for(problem: Quadratic) -> Scratch:
    n, widest = len(problem.score), 3
    for h in range(len(problem.family)):
        widest = max(widest, problem.bounds[h + 1] - problem.bounds[h])
    counts = np.empty((2, len(problem.discounts)), np.int64)
    return Scratch(np.empty(n, np.int64), counts, np.empty((n, n)), np.empty((4, widest, n)))


@helper
def neighbours(problem: Quadratic, member: np.ndarray, scores: np.ndarray, scratch: Scratch) -> float:
    """The score of a set. `scores[h]` becomes that of the set with h added or dropped."""
    u, v, bounds, discounts = problem.score, problem.information, problem.bounds, problem.discounts
    rows, freed, tied, inverse = scratch.rows, scratch.counts[0], scratch.counts[1], scratch.inverse
    solved, block, block_inverse = scratch.blocks[0], scratch.blocks[1], scratch.blocks[2]
    column, estimate, vector = scratch.blocks[3, 0], scratch.blocks[3, 1], scratch.blocks[3, 2]
    n, cost = signed(0), 0.0
    for f in range(len(freed)):
        freed[f] = tied[f] = 0
    for h in range(len(member)):
        freed[problem.family[h]] += member[h]
        cost += problem.prices[h] if member[h] else 0.0
        tied[problem.family[h]] += not member[h] and bounds[h + 1] > bounds[h]
        for i in range(bounds[h], bounds[h + 1] if member[h] else 0):
            rows[n] = i
            n += 1
    for i in range(n):
        for j in range(i + 1):
            column[j] = v[rows[i], rows[j]]
        border(inverse, i, column, _LEAST_PIVOT / 10)
    for i in range(n):
        column[i] = u[rows[i]]
    for f in range(len(freed)):
        cost -= discounts[f, freed[f]]
    score = multiply(inverse, n, column, estimate) - cost
    place = 0
    for h in range(len(member)):
        first, df, f = bounds[h], bounds[h + 1] - bounds[h], problem.family[h]
        scores[h] = -np.inf
        if member[h]:
            for a in range(df):
                vector[a] = estimate[place + a]
                for b in range(df):
                    block[a, b] = inverse[place + a, place + b]
            place += df
            saved = problem.prices[h] - discounts[f, freed[f]] + discounts[f, freed[f] - 1]
            scores[h] = score - _block_form(block, df, vector, block_inverse) + saved
        elif df and tied[f] > 1:  # one of each family must stay tied
            distinct = True
            for a in range(df):
                vector[a] = u[first + a]
                for i in range(n):
                    column[i] = v[first + a, rows[i]]
                    vector[a] -= column[i] * estimate[i]
                    keep_rolled()
                multiply(inverse, n, column, solved[a])
                for b in range(a + 1):
                    block[a, b] = v[first + a, first + b]
                    for i in range(n):
                        block[a, b] -= column[i] * solved[b, i]
                        keep_rolled()
                distinct &= block[a, a] > _LEAST_PIVOT * v[first + a, first + a]
            if distinct:
                paid = problem.prices[h] - discounts[f, freed[f] + 1] + discounts[f, freed[f]]
                scores[h] = score + _block_form(block, df, vector, block_inverse) - paid
    return score


@allocating
def anchored_starts(problem: Quadratic) -> np.ndarray:
    """For a spread of anchors in each family, the set whose own estimates are far from the anchor's."""
    u, v, bounds, family = problem.score, problem.information, problem.bounds, problem.family
    count = len(family)
    alone, distance = np.empty(len(u)), np.empty(count)
    for i in range(len(u)):
        alone[i] = u[i] / v[i, i] if v[i, i] > 0 else 0.0
    starts, found = np.zeros((count, count), np.bool_), 0
    for anchor in range(count):
        df, rank, relatives = bounds[anchor + 1] - bounds[anchor], 0, 0
        for h in range(count):
            distance[h] = 0.0
            if df and family[h] == family[anchor] and bounds[h + 1] - bounds[h] == df:
                relatives += 1
                rank += alone[bounds[h]] < alone[bounds[anchor]]
                for a in range(df):
                    i = bounds[h] + a
                    distance[h] += (alone[i] - alone[bounds[anchor] + a]) ** 2 * v[i, i]
        if not df or rank % (1 + (relatives - 1) // _MOST_ANCHORS):
            continue
        size = 0
        while size < min(relatives // 2, _LARGEST_START // df):
            farthest = anchor
            for h in range(count):
                if distance[h] > distance[farthest]:
                    farthest = h
            if distance[farthest] < problem.prices[farthest] / 3:
                break
            starts[found, farthest], distance[farthest] = True, 0.0
            size += 1
        found += size > 1
        for h in range(count if size == 1 else 0):
            starts[found, h] = False
    return starts[:found]


@kernel
def fix_scale(
    score: np.ndarray,
    information: np.ndarray,
    values: np.ndarray,
    extras: np.ndarray,
    baselines: np.ndarray,
    k: int,
    q: int,
) -> None:
    """Project U and V, in place, off the directions in which nothing can be learnt.

    Moving all of a group's thresholds, or stretching all of its loadings, only changes the scale of a
    factor. Sampling noise gives V a slope along those directions, often a negative one, and then
    large sets seem to gain without bound. Projected, the quadratic is close to real fits.
    """
    n = len(score)
    directions, weighted, pulled = np.zeros((2 * q * len(values), n)), np.empty(n), np.empty(n)
    for i in range(n):
        g, position = extras[i, 0], extras[i, 1]
        for f in range(q):
            if position < k or (position - k) % q == f:
                loading = values[g, k + position * q + f] if position < k else values[g, position]
                kind = f if position < k else q + f
                directions[2 * q * g + kind, i], directions[2 * q * baselines[i] + kind, i] = (loading, -loading)
    for d in range(2 * q, len(directions)):
        direction, norm, along = directions[d], 0.0, 0.0
        for i in range(n):
            weighted[i] = abs(information[i, i]) * direction[i]
            norm, along = norm + weighted[i] * direction[i], along + score[i] * direction[i]
        if norm > 1e-9:
            bend = multiply(information, signed(n), direction, pulled) / norm
            for i in range(n):
                score[i] -= weighted[i] * along / norm
                for j in range(n):
                    information[i, j] -= (
                        weighted[i] * (pulled[j] - bend * weighted[j]) + pulled[i] * weighted[j]
                    ) / norm
            for later in directions[d + 1 :]:
                overlap = 0.0
                for i in range(n):
                    overlap += later[i] * weighted[i] / norm
                for i in range(n):
                    later[i] -= overlap * direction[i]
