"""Counting the answers in each category."""

import numpy as np

from simmi.kernels.coding import FIRST_PATTERN, MISSING, STOP_PATTERN
from simmi.kernels.jit import kernel, unsigned


@kernel
def count_seen(answers: np.ndarray) -> np.ndarray:
    """How many different categories each item has among (items, people) answers."""
    n_seen = np.zeros(len(answers), np.int64)
    for item in range(len(answers)):
        seen = np.int32(0)  # a bit for a missing answer, then one for each category
        for person in range(answers.shape[1]):
            seen = np.int32(seen | np.int32(1) << np.int32(answers[item, person] - MISSING))
        while seen > 1:
            seen = np.int32(seen >> 1)
            n_seen[item] += seen & 1
    return n_seen


@kernel
def count_categories(answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, most: int) -> np.ndarray:
    """(groups, items, `most` categories) people, from each group's patterns."""
    n_items = answers.shape[1]
    people = np.zeros((len(segments), n_items, most))
    for group in range(len(segments)):
        for pattern in range(unsigned(segments[group, FIRST_PATTERN]), unsigned(segments[group, STOP_PATTERN])):
            for item in range(n_items):
                if answers[pattern, item] != MISSING:
                    people[group, item, unsigned(answers[pattern, item])] += counts[pattern]
    return people
