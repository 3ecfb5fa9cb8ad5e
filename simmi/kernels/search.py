"""The search for the sets that score highest, and the weight of evidence for each hypothesis.

A set weighs exp(score / 2). The search climbs from several starts, then visits unseen neighbours
best first, until what is left weighs next to nothing.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import allocating, helper, kernel
from simmi.kernels.subsets import Quadratic, anchored_starts, neighbours

_MOST_VISITS = 300  # after the climbs
_WINDOW = 13.0  # a set that scores this much under the best is not worth a visit
_MOST_WORK = 2e9  # multiplications, for very many groups


class _Pool(NamedTuple):
    members: np.ndarray  # (sets, hypotheses)
    scores: np.ndarray
    around: np.ndarray  # (sets, hypotheses): the score with that hypothesis added or dropped
    hashes: np.ndarray
    size: np.ndarray  # one number: the sets so far


@allocating
def _visit(problem: Quadratic, pool: _Pool, member: np.ndarray) -> int:
    """The set's row in the pool, where it is added if new; -1 if the pool is full."""
    code, size = np.uint64(0), pool.size[0]
    for h in range(len(member)):
        if member[h]:
            code = (code ^ (code >> np.uint64(29)) ^ np.uint64(h + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for row in range(size):
        if pool.hashes[row] == code:
            return row
    if size == len(pool.hashes):
        return -1
    for h in range(len(member)):
        pool.members[size, h] = member[h]
    pool.hashes[size], pool.scores[size], pool.size[0] = (
        code,
        neighbours(problem, member, pool.around[size]),
        size + 1,
    )
    return size


@helper
def _highest(scores: np.ndarray, banned: int) -> int:
    choice = 1 if banned == 0 else 0
    for h in range(len(scores)):
        if scores[h] > scores[choice] and h != banned:
            choice = h
    return choice


@allocating
def _explore(problem: Quadratic, incumbent: np.ndarray) -> _Pool:
    count, size, nobody = len(problem.family), len(incumbent), np.int64(-1)
    room = 12 * count + 2 * _MOST_VISITS
    pool = _Pool(
        np.empty((room, count), np.bool_), np.empty(room), np.empty((room, count)), np.empty(room, np.uint64),
        np.zeros(1, np.int64),
    )  # fmt: skip
    starts, member = anchored_starts(problem), np.empty(count, np.bool_)
    # Climb from the incumbent, from it without each member, and from each anchor's set.
    for attempt in range(1 + size + len(starts)):
        for h in range(count):
            member[h] = attempt > size and starts[attempt - size - 1, h]
        for i in range(size if attempt <= size else 0):
            member[incumbent[i]] = i + 1 != attempt
        for _ in range(2 * count):
            row = _visit(problem, pool, member)
            choice = _highest(pool.around[row], incumbent[attempt - 1] if 0 < attempt <= size else nobody)
            if row < 0 or not pool.around[row, choice] > pool.scores[row] + 1e-9:
                break
            member[choice] = not member[choice]

    untried, frontier, listed = np.empty((room, count)), np.empty(room), 0
    top = _highest(pool.scores[: pool.size[0]], nobody)
    freed = 1.0
    for h in range(count):
        freed += (problem.bounds[h + 1] - problem.bounds[h]) * pool.members[top, h]
    last = min(
        room, pool.size[0] + int(min(_MOST_VISITS, 8 * count, _MOST_WORK / (freed**2 * len(problem.score))))
    )
    while pool.size[0] < last:
        for row in range(listed, pool.size[0]):
            for h in range(count):
                untried[row, h] = pool.around[row, h]
            frontier[row] = untried[row, _highest(untried[row], nobody)]
            top = row if pool.scores[row] > pool.scores[top] else top
        listed = pool.size[0]
        row = _highest(frontier[:listed], nobody)
        if not frontier[row] > pool.scores[top] - _WINDOW:
            break
        choice = _highest(untried[row], nobody)
        untried[row, choice] = -np.inf
        frontier[row] = untried[row, _highest(untried[row], nobody)]
        for h in range(count):
            member[h] = pool.members[row, h] != (h == choice)
        _visit(problem, pool, member)
    return pool


@kernel
def search(problem: Quadratic, incumbent: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of booleans: the best set, then for each member of `incumbent` the best set without it.
    Those sets' scores less the incumbent's. And each hypothesis's log odds of being in the set."""
    pool, count = _explore(problem, incumbent), len(problem.family)
    leaders, scores = np.zeros((1 + len(incumbent), count), np.bool_), np.full(1 + len(incumbent), -np.inf)
    for row in range(pool.size[0]):
        for i in range(len(scores)):
            dropped = incumbent[i - 1] if i and pool.members[row, incumbent[i - 1]] else -1
            score = (pool.scores[row] if dropped < 0 else pool.around[row, dropped]) - pool.scores[0]
            if score > scores[i] + 1e-9:
                scores[i] = score
                for h in range(count):
                    leaders[i, h] = pool.members[row, h] and h != dropped
    # Each set shares its weight between having h and not, as it and its neighbour weigh (Rao-Blackwell).
    with_it, without = np.full(count, 1e-300), np.full(count, 1e-300)
    for row in range(pool.size[0]):
        weight = np.exp((pool.scores[row] - pool.scores[0] - scores[0]) / 2)
        for h in range(count if weight > 1e-12 else 0):
            ratio = np.exp((pool.around[row, h] - pool.scores[row]) / 2)
            stays = weight / (1 + ratio)
            with_it[h] += stays if pool.members[row, h] else stays * ratio
            without[h] += stays * ratio if pool.members[row, h] else stays
    for h in range(count):
        with_it[h] = np.log(with_it[h] / without[h])
    return leaders, scores, with_it
