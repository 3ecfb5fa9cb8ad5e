"""A guess at how long a task takes, to cut it into pieces and to weigh progress. No result depends on it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simmi.simulation.running.replicate import Task

_PIECE_SECONDS = 0.5  # what a kill can lose, against the fixed cost of a file
_LARGEST_PIECE = 2000  # replications
_LARGEST_CUSTOM_PIECE = 25  # a user's function may be slow

# Rough timings on one core, in seconds.
_LINEAR_FIT = 2e-4  # for each method
_CONTINUOUS_SCORE = 1e-8  # to draw one
_CATEGORICAL_ANSWER = 3e-9  # to draw one
_CATEGORICAL_FIT_OVERHEAD = 1.5e-4
_PATTERN_AND_ITEM_PAIR = 1e-9  # the information matrix has a term for each
_COST_OF_ORDERED_ITEMS = 2.5
_COST_OF_A_FACTOR = 5  # each further factor multiplies a fit's time by about this...
_MOST_COSTLY_FACTORS = 3  # ...until the number of nodes stops growing


def rough_seconds(task: Task) -> float:
    """For one replication."""
    settings = task.cell.settings
    n_items = settings.test.items
    n_thresholds = sum(settings.spec.threshold_counts)
    people = sum(settings.sizes)
    if settings.family.is_continuous:
        return _LINEAR_FIT * len(task.methods) + _CONTINUOUS_SCORE * people * n_items
    patterns = min(people, len(settings.sizes) * math.prod(settings.categories))
    fit = _CATEGORICAL_FIT_OVERHEAD + _PATTERN_AND_ITEM_PAIR * patterns * n_items * n_thresholds
    if n_thresholds > n_items:
        fit *= _COST_OF_ORDERED_ITEMS
    fit *= _COST_OF_A_FACTOR ** min(settings.spec.n_factors - 1, _MOST_COSTLY_FACTORS)
    fits = (1 + len(task.methods)) / 2  # methods share about half of their work
    return fit * fits + _CATEGORICAL_ANSWER * people * n_items


def cost(task: Task) -> float:
    """For all of its replications."""
    return len(task.replications) * rough_seconds(task)


def pieces(task: Task, seconds: float = _PIECE_SECONDS) -> Iterator[Task]:
    """The task, cut into tasks of about that length."""
    largest = _LARGEST_CUSTOM_PIECE if task.is_custom else _LARGEST_PIECE
    size = min(largest, math.ceil(seconds / rough_seconds(task)))
    for replications in np.array_split(task.replications, math.ceil(len(task.replications) / size)):
        yield replace(task, replications=replications)
