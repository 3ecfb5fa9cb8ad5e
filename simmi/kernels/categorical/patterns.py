"""People collapsed to distinct answer patterns, each coded as one table row per block of items."""

import numpy as np

from simmi.kernels.jit import allocating, kernel, signed, unsigned
from simmi.kernels.vectors.simd import keep_rolled


@kernel
def tally(answers: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """From (items, people) answers: (groups, items) ones, answers, and whether the group answered an
    item that is not constant; and the radix, 3 if any answer is missing and else 2."""
    shape = (len(bounds) - 1, len(answers))
    ones, answered, usable = np.empty(shape, np.int64), np.empty(shape, np.int64), np.empty(shape, np.bool_)
    radix = 2
    for j in range(len(answers)):
        all_ones = all_answered = 0
        for g in range(len(bounds) - 1):
            column = answers[j, bounds[g] : bounds[g + 1]]
            right = missing = np.int32(0)
            for i in range(len(column)):
                right = np.int32(right + (column[i] > 0))
                missing = np.int32(missing + (column[i] < 0))
            ones[g, j], answered[g, j] = right, len(column) - missing
            all_ones += int(right)
            all_answered += answered[g, j]
            if missing:
                radix = 3
        for g in range(len(bounds) - 1):
            usable[g, j] = answered[g, j] > 0 and 0 < all_ones < all_answered
    return ones, answered, usable, radix


@kernel
def marginal_start(template: np.ndarray, ones: np.ndarray, answered: np.ndarray, q: int, scale: float) -> np.ndarray:
    """`template` with means and thresholds from the shares of ones.

    A constant item gets a threshold that makes its answer certain.
    """
    values, (groups, k) = template.copy(), ones.shape
    log_odds, shifts = np.empty((groups, k)), np.zeros(groups)
    slopes = np.zeros(k)  # of the log odds, which the spread of the trait flattens
    for i in range(k * q):
        slopes[i // q] += template[0, k + i] * scale / 1.3
    for g in range(groups):
        squares = 1e-9
        for j in range(k):
            log_odds[g, j] = np.log((ones[g, j] + 0.5) / (answered[g, j] - ones[g, j] + 0.5))
            if answered[g, j] and answered[0, j]:
                shifts[g] += slopes[j] * (log_odds[g, j] - log_odds[0, j])
                squares += slopes[j] ** 2
        shifts[g] /= squares
        for f in range(q):
            values[g, k + k * q + f] = shifts[g]
    for j in range(k):
        right = people = summed = 0.0
        for g in range(groups):
            right, people = right + ones[g, j], people + answered[g, j]
            summed += answered[g, j] * (slopes[j] * shifts[g] - log_odds[g, j])
        threshold = 1.3 * summed / people if 0 < right < people else -40.0 if right else 40.0
        for g in range(groups):
            values[g, j] = threshold / scale
    return values


@kernel
def collapse(
    answers: np.ndarray, bounds: np.ndarray, blocks: np.ndarray, radix: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The patterns' table rows, counts, origins (their rows in the answers), segments and answers.

    A segment is a row of: group, first pattern, end, and its own tile or -1. Here each group is one.

    Block b holds the items from `blocks[b, 0]` and the table rows from `blocks[b, 1]`. Within it, the
    answers are the digits of the row, first item lowest, in base `radix` (3 if any is missing).
    """
    people, n_blocks = answers.shape[1], len(blocks) - 1
    codes = np.empty((n_blocks, people), np.uint16)
    hashes = np.zeros(people, np.uint64)
    for b in range(n_blocks):
        for i in range(people):
            codes[b, i] = blocks[b, 1]
        place = np.uint16(1)
        for j in range(blocks[b, 0], blocks[b + 1, 0]):
            for i in range(people):
                codes[b, i] += place * np.uint16(min(np.uint8(answers[j, i]), np.uint8(2)))
            place = np.uint16(place * radix)
        for i in range(people):
            hashes[i] = (hashes[i] + codes[b, i]) * unsigned(0x9E3779B97F4A7C15)

    rows = np.empty((people, n_blocks), np.uint16)
    counts = np.zeros(people)
    examples, segments = np.empty(people, np.uint32), np.empty((len(bounds) - 1, 4), np.int64)
    bits = 2
    while 1 << bits < 4 * people:
        bits += 1
    holders = np.zeros(1 << bits, np.uint32)  # open addressing; a pattern's number plus one
    found = 0
    for g in range(len(bounds) - 1):
        opened = found
        for i in range(unsigned(bounds[g]), unsigned(bounds[g + 1])):
            slot = signed(hashes[i] >> unsigned(64 - bits))
            while True:
                pattern = signed(holders[slot]) - 1
                if pattern < opened:  # empty, or left by an earlier group
                    pattern, examples[found] = found, i
                    found += 1
                    holders[slot] = found
                    for b in range(n_blocks):
                        rows[pattern, b] = codes[b, i]
                        keep_rolled()
                    break
                differences = 0
                for b in range(n_blocks):
                    differences += rows[pattern, b] != codes[b, i]
                    keep_rolled()
                if differences == 0:
                    break
                slot = (slot + 1) & (len(holders) - 1)
            counts[pattern] += 1.0
        segments[g, 0], segments[g, 1], segments[g, 2], segments[g, 3] = g, opened, found, -1
    patterns = np.empty((found, len(answers)), np.int8)
    for pattern in range(found):
        person, examples[pattern] = examples[pattern], pattern
        for j in range(len(answers)):
            patterns[pattern, j] = answers[j, person]
            keep_rolled()
    return rows[:found], counts[:found], examples[:found], segments, patterns


@allocating
def order_by(keys: np.ndarray, n_keys: int) -> np.ndarray:
    starts, order = np.zeros(n_keys + 1, np.int64), np.empty(len(keys), np.uint32)
    for key in keys:
        starts[key + 1] += 1
    for key in range(n_keys):
        starts[key + 1] += starts[key]
    for i in range(len(keys)):
        order[starts[keys[i]]] = i
        starts[keys[i]] += 1
    return order


@allocating
def reordered(old_rows: np.ndarray, old_counts: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, counts = np.empty(old_rows.shape, np.uint16), np.empty(len(order))
    for p in range(len(order)):
        counts[p] = old_counts[order[p]]
        for b in range(old_rows.shape[1]):
            rows[p, b] = old_rows[order[p], b]
            keep_rolled()
    return rows, counts
