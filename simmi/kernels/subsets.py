"""The search for the best set of released hypotheses, on a quadratic approximation.

Freeing the set S gains U_S' inv(V_SS) U_S in chi-square, and costs `costs[h, len(S)]` for each member h.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.matrices import border, multiply

_MOST_ANCHORS = 12  # starts for each family of parameters
_LARGEST_START = 120  # in degrees of freedom
_LEAST_PIVOT = 0.02  # a parameter that the freed ones explain this nearly cannot join them


class Quadratic(NamedTuple):
    score: np.ndarray  # U
    information: np.ndarray  # V
    bounds: np.ndarray  # hypothesis h is the entries from bounds[h] to bounds[h + 1]
    family: np.ndarray
    costs: np.ndarray


@helper
def _block_form(block: np.ndarray, n: int, vector: np.ndarray, inverse: np.ndarray) -> float:
    """vector' inv(block) vector, or NaN unless the block is positive definite."""
    if n == 1:
        return vector[0] ** 2 / block[0, 0] if block[0, 0] > 0 else np.nan
    for i in range(n):
        if not border(inverse, i, block[i], 1e-10) > 0:
            return np.nan
    return multiply(inverse, n, vector, block[0])


@allocating
def _neighbours(problem: Quadratic, member: np.ndarray, scores: np.ndarray) -> float:
    """The score of a set. `scores[h]` becomes that of the set with h added or dropped."""
    u, v, bounds, costs = problem.score, problem.information, problem.bounds, problem.costs
    rows, tied = np.empty(len(u), np.int64), np.zeros(len(member), np.int64)
    n, size, widest = np.int64(0), 0, 1
    for h in range(len(member)):
        size += member[h]
        widest = max(widest, bounds[h + 1] - bounds[h])
        tied[problem.family[h]] += not member[h] and bounds[h + 1] > bounds[h]
        for i in range(bounds[h], bounds[h + 1] if member[h] else 0):
            rows[n] = i
            n += 1
    inverse, solved, column, estimate = np.empty((n, n)), np.empty((widest, n)), np.empty(n), np.empty(n)
    block, block_inverse, vector = np.empty((widest, widest)), np.empty((widest, widest)), np.empty(widest)
    for i in range(n):
        for j in range(i + 1):
            column[j] = v[rows[i], rows[j]]
        border(inverse, i, column, _LEAST_PIVOT / 10)
    for i in range(n):
        column[i] = u[rows[i]]
    gain = multiply(inverse, n, column, estimate)
    smaller = same = larger = 0.0
    for h in range(len(member)):
        if member[h]:
            smaller, same, larger = smaller + costs[h, size - 1], same + costs[h, size], larger + costs[h, size + 1]
    place = 0
    for h in range(len(member)):
        first, df = bounds[h], bounds[h + 1] - bounds[h]
        scores[h] = np.nan
        if member[h]:
            for a in range(df):
                vector[a] = estimate[place + a]
                for b in range(df):
                    block[a, b] = inverse[place + a, place + b]
            place += df
            scores[h] = gain - _block_form(block, df, vector, block_inverse) - smaller + costs[h, size - 1]
        elif df and tied[problem.family[h]] > 1:  # one of each family must stay tied
            distinct = True
            for a in range(df):
                vector[a] = u[first + a]
                for i in range(n):
                    column[i] = v[first + a, rows[i]]
                    vector[a] -= column[i] * estimate[i]
                multiply(inverse, n, column, solved[a])
                for b in range(a + 1):
                    block[a, b] = v[first + a, first + b]
                    for i in range(n):
                        block[a, b] -= column[i] * solved[b, i]
                distinct &= block[a, a] > _LEAST_PIVOT * v[first + a, first + a]
            if distinct:
                scores[h] = gain + _block_form(block, df, vector, block_inverse) - larger - costs[h, size + 1]
    return gain - same


@allocating
def _climb(problem: Quadratic, member: np.ndarray, banned: int, best_with: np.ndarray) -> float:
    """Add and drop until no single change helps. `best_with[h]` keeps the top score seen with h in."""
    scores, current = np.empty(len(member)), 0.0
    for _ in range(2 * len(member)):
        current = _neighbours(problem, member, scores)
        choice, highest = -1, current + 1e-9
        for h in range(len(member)):
            if (current if member[h] else scores[h]) > best_with[h]:
                best_with[h] = current if member[h] else scores[h]
            if h != banned and scores[h] > highest:
                choice, highest = h, scores[h]
        if choice < 0:
            break
        member[choice] = not member[choice]
    return current


@allocating
def _anchored_starts(problem: Quadratic) -> np.ndarray:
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
            if distance[farthest] < problem.costs[farthest, size + 1] / 2:
                break
            starts[found, farthest], distance[farthest] = True, 0.0
            size += 1
        found += size > 1
        for h in range(count if size == 1 else 0):
            starts[found, h] = False
    return starts[:found]


@kernel
def search(problem: Quadratic, incumbent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sets worth a real fit, as rows of booleans: the best found, then for each member of `incumbent`
    the best without it. Also, for each hypothesis, the top score with it less the top score."""
    count, size = len(problem.family), len(incumbent)
    starts = _anchored_starts(problem)
    leaders, top = np.zeros((1 + size, count), np.bool_), np.full(1 + size, -np.inf)
    best_with, member = np.full(count, -np.inf), np.empty(count, np.bool_)
    for attempt in range(1 + size + len(starts)):
        for h in range(count):
            member[h] = attempt > size and starts[attempt - size - 1, h]
        for i in range(size if attempt <= size else 0):
            member[incumbent[i]] = i + 1 != attempt
        score = _climb(problem, member, incumbent[attempt - 1] if 0 < attempt <= size else -1, best_with)
        for i in range(1 + size):
            if score > top[i] + 1e-9 and (i == 0 or not member[incumbent[i - 1]]):
                top[i] = score
                for h in range(count):
                    leaders[i, h] = member[h]
    for h in range(count):
        best_with[h] -= top[0]
    return leaders, best_with
