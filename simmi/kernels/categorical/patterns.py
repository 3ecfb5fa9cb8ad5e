"""Counting answers: each item's margins, and people collapsed to distinct patterns.

Here `answers` is (items, people), and group g holds the people from `bounds[g]` to `bounds[g + 1]`.
"""

from functools import lru_cache

import numpy as np

from simmi.kernels.coding import (
    CERTAIN,
    FIRST_ITEM,
    FIRST_PATTERN,
    FIRST_ROW,
    GROUP,
    OWN_TILE,
    RADIX_COMPLETE,
    RADIX_WITH_MISSING,
    SEGMENT_COLUMNS,
    SHARED_NODES,
    STOP_PATTERN,
    WRONG,
)
from simmi.kernels.compiled_positions import loading_position, mean_position
from simmi.kernels.jit import allocating, kernel, signed, unsigned
from simmi.kernels.vectors.simd import keep_rolled

_FLATTENING = 1.3  # about how much the spread of the trait shrinks an item's log odds
_HALF_PERSON = 0.5  # added to both counts, to keep log odds finite
_NEARLY_ZERO = 1e-9  # keeps a group that shares no item with the first from dividing by zero
_GOLDEN_MULTIPLIER = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, for Knuth's multiplicative hash
_HASH_BITS = 64
_BUCKETS_PER_PERSON = 4  # a hash table so empty has few collisions


@kernel
def tally(answers: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each group's margins.

    Returns
    -------
    ones, answered : (groups, items) counts of right answers, and of all answers
    usable : (groups, items), whether the group answered the item, and the item is not constant
    radix : 3 if any answer is missing, else 2
    """
    n_groups = len(bounds) - 1
    n_items = len(answers)
    ones = np.empty((n_groups, n_items), np.int64)
    answered = np.empty((n_groups, n_items), np.int64)
    usable = np.empty((n_groups, n_items), np.bool_)
    radix = RADIX_COMPLETE
    for item in range(n_items):
        all_ones = all_answered = 0
        for group in range(n_groups):
            given = answers[item, bounds[group] : bounds[group + 1]]
            n_right = n_missing = np.int32(0)  # 32 bits fit more people in a vector
            for person in range(len(given)):
                n_right = np.int32(n_right + (given[person] > WRONG))
                n_missing = np.int32(n_missing + (given[person] < WRONG))
            ones[group, item] = n_right
            answered[group, item] = len(given) - n_missing
            all_ones += ones[group, item]
            all_answered += answered[group, item]
            if n_missing:
                radix = RADIX_WITH_MISSING
        for group in range(n_groups):
            usable[group, item] = answered[group, item] > 0 and 0 < all_ones < all_answered
    return ones, answered, usable, radix


@kernel
def marginal_start(
    template: np.ndarray, ones: np.ndarray, answered: np.ndarray, n_factors: int, scale: float
) -> np.ndarray:
    """Starting values: `template`, a row for each group, with means and thresholds from `tally`'s margins.

    An item's log odds are about (loading x mean - threshold) / _FLATTENING. A group's mean comes from
    regressing its differences from the first group on the loadings, and thresholds are then pooled.
    A constant item gets a threshold that makes its answer certain. `scale` is the link's unit in logits.
    """
    n_groups, n_items = ones.shape
    values = template.copy()
    log_odds = np.empty((n_groups, n_items))
    means = np.zeros(n_groups)
    slopes = np.zeros(n_items)  # of the log odds, on the mean
    for item in range(n_items):
        for factor in range(n_factors):
            slopes[item] += template[0, loading_position(n_items, n_factors, item, factor)] * scale / _FLATTENING
            keep_rolled()

    for group in range(n_groups):
        squared_slopes = _NEARLY_ZERO
        for item in range(n_items):
            zeros = answered[group, item] - ones[group, item]
            log_odds[group, item] = np.log((ones[group, item] + _HALF_PERSON) / (zeros + _HALF_PERSON))
            if answered[group, item] and answered[0, item]:
                means[group] += slopes[item] * (log_odds[group, item] - log_odds[0, item])
                squared_slopes += slopes[item] ** 2
        means[group] /= squared_slopes
        for factor in range(n_factors):
            values[group, mean_position(n_items, n_items, n_factors, factor)] = means[group]

    for item in range(n_items):
        all_ones = all_answered = pooled = 0.0
        for group in range(n_groups):
            all_ones += ones[group, item]
            all_answered += answered[group, item]
            pooled += answered[group, item] * (slopes[item] * means[group] - log_odds[group, item])
        if all_ones == 0:
            threshold = CERTAIN
        elif all_ones == all_answered:
            threshold = -CERTAIN
        else:
            threshold = _FLATTENING * pooled / all_answered
        for group in range(n_groups):
            values[group, item] = threshold / scale
    return values


@allocating
def _encode(answers: np.ndarray, blocks: np.ndarray, radices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's table rows, (blocks, people), and a hash of them.

    16 bits are enough: 300 items in the largest blocks, of 3^5 rows, make 14,580 rows, and 300 ordered ones 32,400.
    """
    n_people = answers.shape[1]
    n_blocks = len(blocks) - 1
    rows = np.empty((n_blocks, n_people), np.uint16)
    hashes = np.zeros(n_people, np.uint64)
    for block in range(n_blocks):
        for person in range(n_people):
            rows[block, person] = blocks[block, FIRST_ROW]
        place_value = np.uint16(1)
        for item in range(blocks[block, FIRST_ITEM], blocks[block + 1, FIRST_ITEM]):
            last_digit = np.uint8(radices[item] - 1)
            for person in range(n_people):
                digit = min(np.uint8(answers[item, person]), last_digit)  # MISSING wraps to 255
                rows[block, person] += place_value * np.uint16(digit)
            place_value = np.uint16(place_value * radices[item])
        for person in range(n_people):
            hashes[person] = (hashes[person] + rows[block, person]) * unsigned(_GOLDEN_MULTIPLIER)
    return rows, hashes


def collapse(
    answers: np.ndarray, bounds: np.ndarray, blocks: np.ndarray, radix: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`collapse_by_item` for items that all have one radix."""
    return collapse_by_item(answers, bounds, blocks, _same_radices(len(answers), radix))


@lru_cache(maxsize=64)
def _same_radices(n_items: int, radix: int) -> np.ndarray:
    return np.full(n_items, radix)


@kernel
def collapse_by_item(
    answers: np.ndarray, bounds: np.ndarray, blocks: np.ndarray, radices: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each group's distinct patterns, in order of first appearance.

    A pattern has one table row for each block of items. Counted from the block's first row, its
    digits are the answers, first item lowest. Each item has its own radix, and a missing answer is its last digit.

    Returns
    -------
    rows : (patterns, blocks)
    counts : (patterns,) people
    origins : (patterns,), each one's row in `distinct`; as yet 0, 1, 2, ...
    segments : one for each group, on the shared nodes
    distinct : (patterns, items) answers
    """
    n_items, n_people = answers.shape
    n_blocks = len(blocks) - 1
    person_rows, hashes = _encode(answers, blocks, radices)
    rows = np.empty((n_people, n_blocks), np.uint16)
    counts = np.zeros(n_people)
    first_givers = np.empty(n_people, np.uint32)
    segments = np.empty((len(bounds) - 1, SEGMENT_COLUMNS), np.int64)

    # A hash table with linear probing. A bucket holds a pattern's number plus one, or 0 if it is empty.
    bucket_bits = 2
    while 1 << bucket_bits < _BUCKETS_PER_PERSON * n_people:
        bucket_bits += 1
    buckets = np.zeros(1 << bucket_bits, np.uint32)

    n_patterns = 0
    for group in range(len(bounds) - 1):
        first_pattern = n_patterns
        for person in range(unsigned(bounds[group]), unsigned(bounds[group + 1])):
            bucket = signed(hashes[person] >> unsigned(_HASH_BITS - bucket_bits))
            while True:
                pattern = signed(buckets[bucket]) - 1
                if pattern < first_pattern:  # empty, or left by an earlier group: a new pattern
                    pattern = n_patterns
                    n_patterns += 1
                    first_givers[pattern] = person
                    buckets[bucket] = pattern + 1
                    for block in range(n_blocks):
                        rows[pattern, block] = person_rows[block, person]
                        keep_rolled()
                    break
                n_differences = 0
                for block in range(n_blocks):
                    n_differences += rows[pattern, block] != person_rows[block, person]
                    keep_rolled()
                if n_differences == 0:
                    break
                bucket = (bucket + 1) & (len(buckets) - 1)
            counts[pattern] += 1.0
        segments[group, GROUP] = group
        segments[group, FIRST_PATTERN] = first_pattern
        segments[group, STOP_PATTERN] = n_patterns
        segments[group, OWN_TILE] = SHARED_NODES

    distinct = np.empty((n_patterns, n_items), np.int8)
    origins = np.empty(n_patterns, np.uint32)
    for pattern in range(n_patterns):
        origins[pattern] = pattern
        giver = first_givers[pattern]
        for item in range(n_items):
            distinct[pattern, item] = answers[item, giver]
            keep_rolled()
    return rows[:n_patterns], counts[:n_patterns], origins, segments, distinct


@allocating
def order_by(keys: np.ndarray, n_keys: int) -> np.ndarray:
    """The stable order of whole numbers below `n_keys`, by a counting sort."""
    next_place = np.zeros(n_keys + 1, np.int64)
    order = np.empty(len(keys), np.uint32)
    for key in keys:
        next_place[key + 1] += 1
    for key in range(n_keys):
        next_place[key + 1] += next_place[key]
    for i in range(len(keys)):
        order[next_place[keys[i]]] = i
        next_place[keys[i]] += 1
    return order


@allocating
def reordered(rows: np.ndarray, counts: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`rows[order]` and `counts[order]`."""
    new_rows = np.empty(rows.shape, np.uint16)
    new_counts = np.empty(len(order))
    for pattern in range(len(order)):
        new_counts[pattern] = counts[order[pattern]]
        for block in range(rows.shape[1]):
            new_rows[pattern, block] = rows[order[pattern], block]
            keep_rolled()
    return new_rows, new_counts
