"""The search for the sets that score highest, and the weight of evidence for each hypothesis.

A set weighs exp(score / 2). The search climbs from several starts, then visits unseen neighbours
best first, until what is left weighs next to nothing.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import helper, inlined, kernel, signed
from simmi.kernels.subsets import Quadratic, Scratch, anchored_starts, neighbours, scratch_for

_MOST_VISITS = 300  # after the climbs
_WINDOW = 13.0  # a set that scores this much under the best is not worth a visit
_MOST_WORK = 2e9  # multiplications, for very many groups
_KEYS = np.random.default_rng(0).integers(1, 2**62, 4096)  # a set's hash is the XOR of its members' keys


class _Pool(NamedTuple):
    members: np.ndarray  # (sets, hypotheses)
    scores: np.ndarray
    around: np.ndarray  # (sets, hypotheses): the score with that hypothesis added or dropped
    untried: np.ndarray  # the same, but minus infinity where that set is in the pool
    frontier: np.ndarray  # each set's best untried neighbour
    hashes: np.ndarray
    places: np.ndarray  # a hash table of rows, plus one
    size: np.ndarray  # one number: the sets so far


@inlined
def _highest(scores: np.ndarray, banned: int) -> int:
    choice, highest = 1 if banned == 0 else 0, -np.inf
    for h in range(len(scores)):
        if scores[h] > highest and h != banned:
            choice, highest = h, scores[h]
    return choice


@inlined
def _place(pool: _Pool, code: int) -> int:
    place = code & (len(pool.places) - 1)
    while pool.places[place] and pool.hashes[pool.places[place] - 1] != code:
        place = (place + 1) & (len(pool.places) - 1)
    return place


@helper
def _visit(problem: Quadratic, pool: _Pool, member: np.ndarray, scratch: Scratch) -> int:
    """The set's row in the pool, where it is added if new; -1 if the pool is full."""
    code, row, nobody = signed(0), pool.size[0], signed(-1)
    for h in range(len(member)):
        code ^= _KEYS[h] if member[h] else 0
    place = _place(pool, code)
    if pool.places[place] or row == len(pool.hashes):
        return pool.places[place] - 1
    pool.places[place] = pool.size[0] = row + 1
    pool.hashes[row], pool.scores[row] = code, neighbours(problem, member, pool.around[row], scratch)
    for h in range(len(member)):
        pool.members[row, h] = member[h]
        other = pool.places[_place(pool, code ^ _KEYS[h])] - 1
        pool.untried[row, h] = pool.around[row, h] if other < 0 else -np.inf
        if other >= 0:
            pool.untried[other, h] = -np.inf
            pool.frontier[other] = pool.untried[other, _highest(pool.untried[other], nobody)]
    pool.frontier[row] = pool.untried[row, _highest(pool.untried[row], nobody)]
    return row


@helper
def _explore(
    problem: Quadratic,
    incumbent: np.ndarray,
    starts: np.ndarray,
    lead: float,
    pool: _Pool,
    member: np.ndarray,
    scratch: Scratch,
) -> None:
    count, size, nobody = len(member), len(incumbent), signed(-1)
    # Climb from the incumbent, from it without each member, and from each anchor's set.
    for attempt in range(1 + size + len(starts)):
        for h in range(count):
            member[h] = attempt > size and starts[attempt - size - 1, h]
        for i in range(size if attempt <= size else 0):
            member[incumbent[i]] = i + 1 != attempt
        for _ in range(2 * count):
            row = _visit(problem, pool, member, scratch)
            choice = _highest(pool.around[row], incumbent[attempt - 1] if 0 < attempt <= size else nobody)
            if row < 0 or not pool.around[row, choice] > pool.scores[row] + 1e-9:
                break
            member[choice] = not member[choice]

    top, freed = _highest(pool.scores[: pool.size[0]], nobody), 1.0
    highest = pool.scores[top]
    for h in range(count):
        freed += (problem.bounds[h + 1] - problem.bounds[h]) * pool.members[top, h]
    visits = min(_MOST_VISITS, 8 * count, _MOST_WORK / (freed**2 * len(problem.score)))
    for _ in range(min(int(visits), len(pool.hashes) - pool.size[0])):
        row = _highest(pool.frontier[: pool.size[0]], nobody)
        if highest > pool.scores[0] + lead or not pool.frontier[row] > highest - _WINDOW:
            break
        choice = _highest(pool.untried[row], nobody)
        for h in range(count):
            member[h] = pool.members[row, h] != (h == choice)
        highest = max(highest, pool.scores[_visit(problem, pool, member, scratch)])


@kernel
def search(problem: Quadratic, incumbent: np.ndarray, lead: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of booleans: the best set, then for each member of `incumbent` the best set without it.
    Those sets' scores less the incumbent's. And each hypothesis's log odds of being in the set, which
    are rough if a set is ahead of the incumbent by `lead`, since the search then stops early."""
    count, slots = len(problem.family), 1024
    room = 12 * count + 2 * _MOST_VISITS
    while slots < 2 * room:
        slots *= 2
    pool = _Pool(
        np.empty((room, count), np.bool_),
        np.empty(room),
        np.empty((room, count)),
        np.empty((room, count)),
        np.empty(room),
        np.empty(room, np.int64),
        np.zeros(slots, np.int64),
        np.zeros(1, np.int64),
    )
    member = np.empty(count, np.bool_)
    _explore(problem, incumbent, anchored_starts(problem), lead, pool, member, scratch_for(problem))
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
