"""One data set, ready to fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

MISSING = -1  # the code of a missing answer; categories count from 0
CONTINUOUS = 0  # the number of categories of an indicator that has none

# Stated limits, set above what users bring. Time and memory are measured up to them.
MOST_ITEMS = 300
MOST_GROUPS = 100
MOST_FACTORS = 6
MOST_CATEGORIES = 12
MOST_ANSWERS = 200_000_000  # people x items
FEWEST_CLUSTERS = 4  # in each group; with fewer, no correction makes a variance between clusters worth having


class Patterns(NamedTuple):
    """Each group's distinct rows of answers, in the order in which they first occur."""

    answers: np.ndarray  # (patterns, items)
    counts: np.ndarray  # how many people gave each, as floats; or the sum of their weights
    segments: np.ndarray  # a row for each group: its number, its first pattern, its end, and -1 (for kernels)

    def of_group(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """One group's answers and counts."""
        _, first, end, _ = self.segments[group]
        return self.answers[first:end], self.counts[first:end]


@dataclass(frozen=True, eq=False)
class Responses:
    """Scores as an (items, people) array, with people sorted by group and the reference group first.

    Categorical answers are int8: a category from 0, or `MISSING`. Continuous scores are float64, with NaN if missing.
    """

    scores: np.ndarray
    bounds: np.ndarray  # group g is people bounds[g] to bounds[g + 1]
    items: tuple[str, ...]
    groups: tuple[str, ...]
    categories: tuple[int, ...] = ()  # each item's number; if left out, integer scores are binary
    rows: np.ndarray | None = None  # each person's row of the input, from 0
    codes: tuple[tuple[object, ...], ...] = ()  # each item's categories, as the user wrote them
    weights: np.ndarray | None = None  # each person's sampling weight, with a mean of 1 in each group
    clusters: np.ndarray | None = None  # each person's, numbered from 0

    def __post_init__(self) -> None:
        if not self.categories:
            each = 2 if self.scores.dtype == np.int8 else CONTINUOUS
            object.__setattr__(self, "categories", (each,) * len(self.items))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def is_survey(self) -> bool:
        """Whether people are weighted or clustered."""
        return self.weights is not None or self.clusters is not None

    def weights_of(self, people: slice) -> np.ndarray:
        return np.ones(people.stop - people.start) if self.weights is None else self.weights[people]

    @property
    def n_missing(self) -> int:
        return int(np.count_nonzero(self.is_missing))

    @property
    def is_missing(self) -> np.ndarray:
        """(items, people). A continuous score of -1 is a score."""
        return np.isnan(self.scores) if CONTINUOUS in self.categories else self.scores == MISSING

    def code_of(self, item: int, category: int) -> object:
        """A category as the user wrote it."""
        return self.codes[item][category] if self.codes and category < len(self.codes[item]) else category

    @cached_property
    def pattern_of_person(self) -> np.ndarray:
        """Each person's row in `patterns`, and so the way back from a pattern to its people."""
        numbers = np.empty(self.scores.shape[1], np.int64)
        n_earlier = 0
        for start, stop in pairwise(self.bounds):
            rows = np.ascontiguousarray(self.scores[:, start:stop].T)
            as_bytes = rows.view(f"V{rows.shape[1] * rows.itemsize}")  # one value for each row, which sorts faster
            _, first_seen, sorted_number = np.unique(as_bytes, return_index=True, return_inverse=True)
            order_of_appearance = first_seen.argsort().argsort()
            numbers[start:stop] = n_earlier + order_of_appearance[sorted_number.ravel()]
            n_earlier += len(first_seen)
        return numbers

    @cached_property
    def patterns(self) -> Patterns:
        """For any kind of item. The binary model's kernel finds the same, faster."""
        _, examples, counts = np.unique(self.pattern_of_person, return_index=True, return_counts=True)
        edges = np.searchsorted(examples, self.bounds)
        segments = np.array([[group, *edge, -1] for group, edge in enumerate(pairwise(edges))])
        return Patterns(np.ascontiguousarray(self.scores[:, examples].T), self.weighted(counts), segments)

    def weighted(self, counts: np.ndarray) -> np.ndarray:
        """The patterns' counts of people as floats, or in their place the people's summed weights."""
        if self.weights is None:
            return counts.astype(float, copy=False)
        return np.bincount(self.pattern_of_person, self.weights)

    def of_group(self, group: int) -> "Responses":
        start, stop = self.bounds[group : group + 2]
        return replace(self._of_people(slice(start, stop), np.array([0, stop - start])), groups=(self.groups[group],))

    def _of_people(self, people: slice | np.ndarray, bounds: np.ndarray) -> "Responses":
        rows, weights, clusters = (
            None if by_person is None else by_person[people] for by_person in (self.rows, self.weights, self.clusters)
        )
        scores = np.ascontiguousarray(self.scores[:, people])
        return replace(self, scores=scores, bounds=bounds, rows=rows, weights=weights, clusters=clusters)

    def answering(self) -> "Responses":
        """Without the people who answered nothing."""
        answered = np.asarray(~self.is_missing.all(axis=0))
        if answered.all():
            return self
        return self._of_people(answered, np.append(0, answered.cumsum())[self.bounds])

    def reverse_scored(self, answers: np.ndarray, items: np.ndarray) -> np.ndarray:
        """(rows, items) categorical `answers`, with the categories of the marked items in the opposite order."""
        highest = np.array(self.categories, answers.dtype) - 1
        return np.where(items & (answers != MISSING), highest - answers, answers)

    def to_frame(self) -> "pd.DataFrame":
        """A `group` column, a `cluster` column if there are clusters, and the items."""
        import pandas as pd

        frame = pd.DataFrame(self.scores.T, columns=list(self.items))
        if CONTINUOUS not in self.categories and self.n_missing:
            frame = frame.astype("Int8").mask(frame == MISSING)
        frame.insert(0, "group", np.repeat(self.groups, self.sizes))
        if self.clusters is not None:  # as text, so that no reader takes a few clusters' numbers for answers
            frame.insert(1, "cluster", np.char.add("c", (self.clusters + 1).astype(str)))
        return frame
