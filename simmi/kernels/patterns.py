"""People collapsed to distinct answer patterns, each coded as one table row per block of items."""

import numpy as np

from simmi.kernels.jit import kernel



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
                right = np.int32(right + (column[i] & 1))
                missing = np.int32(missing + (column[i] >> 1))
            ones[g, j], answered[g, j] = right, len(column) - missing
            all_ones += right
            all_answered += answered[g, j]
            if missing:
                radix = 3
        for g in range(len(bounds) - 1):
            usable[g, j] = answered[g, j] > 0 and 0 < all_ones < all_answered
    return ones, answered, usable, radix


@kernel
def marginal_start(template: np.ndarray, ones: np.ndarray, answered: np.ndarray, scale: float) -> np.ndarray:
    """`template` with thresholds from the share of ones. A constant item gets one that makes it certain."""
    values = template.copy()
    for j in range(ones.shape[1]):
        right = wrong = 0
        for g in range(len(ones)):
            right += ones[g, j]
            wrong += answered[g, j] - ones[g, j]
        threshold = 1.3 * np.log(wrong / right) if right and wrong else 40.0 * (1 if wrong else -1)
        for g in range(len(ones)):
            values[g, j] = threshold / scale
    return values


@kernel
def collapse(
    answers: np.ndarray, bounds: np.ndarray, blocks: np.ndarray, radix: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each pattern's table rows, its count and its answers; and the groups' bounds.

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
                codes[b, i] += place * np.uint16(answers[j, i])
            place = np.uint16(place * radix)
        for i in range(people):
            hashes[i] = (hashes[i] + codes[b, i]) * np.uint64(0x9E3779B97F4A7C15)

    rows = np.empty((people, n_blocks), np.uint16)
    counts = np.zeros(people)
    examples = np.empty(people, np.int64)
    pattern_bounds = np.zeros(len(bounds), np.uint32)
    bits = 2
    while 1 << bits < 4 * people:
        bits += 1
    holders = np.zeros(1 << bits, np.uint32)  # open addressing; a pattern's number plus one
    found = 0
    for g in range(len(bounds) - 1):
        for i in range(bounds[g], bounds[g + 1]):
            slot = np.int64(hashes[i] >> np.uint64(64 - bits))
            while True:
                pattern = np.int64(holders[slot]) - 1
                if pattern < pattern_bounds[g]:  # empty, or left by an earlier group
                    pattern, examples[found] = found, i
                    found += 1
                    holders[slot] = found
                    for b in range(n_blocks):
                        rows[pattern, b] = codes[b, i]
                    break
                differences = 0
                for b in range(n_blocks):
                    differences += rows[pattern, b] != codes[b, i]
                if differences == 0:
                    break
                slot = (slot + 1) & (len(holders) - 1)
            counts[pattern] += 1.0
        pattern_bounds[g + 1] = found
    patterns = np.empty((found, len(answers)), np.uint8)
    for pattern in range(found):
        person = np.uint64(examples[pattern])
        for j in range(len(answers)):
            patterns[pattern, j] = answers[j, person]
    return rows[:found], counts[:found], patterns, pattern_bounds
