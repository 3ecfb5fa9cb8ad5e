"""Tetrachoric correlations, with their large-sample covariance matrix (Muthén, 1978).

A correlation uses everyone who answered both of its items.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from simmi.models.diagnostics.bivariate import both_below, density
from simmi.models.diagnostics.gram import gram

_HALVINGS = 45  # of the interval from -1 to 1, which leaves an error under 1e-13
EMPTY_CELL = 0.5  # people. An empty cell would give a correlation of 1 or -1; lavaan fills it in the same way.


class PairCorrelations(NamedTuple):
    """An entry for each pair of items that has a correlation."""

    first: np.ndarray  # the number of the pair's first item
    second: np.ndarray
    correlations: np.ndarray
    covariance: np.ndarray  # (pairs, pairs): the number of people times the correlations' covariance matrix

    def only(self, kept: np.ndarray) -> "PairCorrelations":
        """The pairs that are marked."""
        covariance = self.covariance[np.ix_(kept, kept)]
        return PairCorrelations(self.first[kept], self.second[kept], self.correlations[kept], covariance)

    def matrix(self, n_items: int, absent: float) -> np.ndarray:
        """The (items, items) correlation matrix, with `absent` for a pair that has none."""
        matrix = np.full((n_items, n_items), absent)
        np.fill_diagonal(matrix, 1.0)
        matrix[self.first, self.second] = self.correlations
        matrix[self.second, self.first] = self.correlations
        return matrix


class _PairTables(NamedTuple):
    """The two-by-two table of each pair whose items both vary among the people who answered both."""

    first: np.ndarray
    second: np.ndarray
    people: np.ndarray
    first_right: np.ndarray  # a share of those people, as are the next two
    second_right: np.ndarray
    both_right: np.ndarray


def tetrachorics(right: np.ndarray, answered: np.ndarray, counts: np.ndarray) -> PairCorrelations:
    """`right` and `answered` are (items, patterns) booleans, and `counts` the people with each pattern."""
    tables = _pair_tables(right, answered, counts)
    correlations = _correlations(tables)
    covariance = _covariance(tables, correlations, right, answered, counts)
    return PairCorrelations(tables.first, tables.second, correlations, covariance)


def _pair_tables(right: np.ndarray, answered: np.ndarray, counts: np.ndarray) -> _PairTables:
    n_items, n_patterns = right.shape
    indicators = np.vstack([right & answered, answered])

    def weighted_indicators(patterns: slice, dtype: type) -> np.ndarray:
        return indicators[:, patterns] * np.sqrt(counts[patterns])

    # The people who have both of two indicators, in blocks for (right, answered) by (right, answered).
    together = gram(weighted_indicators, n_patterns, 2 * n_items).round()
    first, second = np.triu_indices(n_items, 1)
    both_right = together[first, second]
    first_right = together[first, n_items + second]
    second_right = together[n_items + first, second]
    people = together[n_items + first, n_items + second]

    # At fixed margins, a cell is empty when `both_right` is at either end of its range.
    fewest = np.maximum(0, first_right + second_right - people)
    most = np.minimum(first_right, second_right)
    both_right = np.clip(both_right, fewest + EMPTY_CELL, most - EMPTY_CELL)

    both_vary = (first_right > 0) & (first_right < people) & (second_right > 0) & (second_right < people)
    people = people[both_vary]
    return _PairTables(
        first[both_vary],
        second[both_vary],
        people,
        first_right[both_vary] / people,
        second_right[both_vary] / people,
        both_right[both_vary] / people,
    )


def _correlations(tables: _PairTables) -> np.ndarray:
    """The correlations at which a bivariate normal distribution reproduces the tables, by bisection."""
    first_quantile = ndtri(tables.first_right)
    second_quantile = ndtri(tables.second_right)
    correlations = np.zeros(len(tables.first))
    for halving in range(1, _HALVINGS + 1):
        too_low = both_below(first_quantile, second_quantile, correlations) < tables.both_right
        correlations += np.where(too_low, 1, -1) / 2**halving
    return correlations


def _covariance(
    tables: _PairTables,
    correlations: np.ndarray,
    right: np.ndarray,
    answered: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """The mean product of people's influences on each two correlations.

    By the delta method, someone who answers y1 and y2 has an influence of

        (y1 y2 - first_slope y1 - second_slope y2 + centring) / density,

    where the slopes and the density are the derivatives of P(both right) by each margin and by the correlation.
    """
    if not len(correlations):
        return np.empty((0, 0))
    first_quantile = ndtri(tables.first_right)
    second_quantile = ndtri(tables.second_right)
    conditional_sd = np.sqrt(1 - correlations**2)
    first_slope = ndtr((second_quantile - correlations * first_quantile) / conditional_sd)
    second_slope = ndtr((first_quantile - correlations * second_quantile) / conditional_sd)
    centring = first_slope * tables.first_right + second_slope * tables.second_right - tables.both_right
    # Each person counts for more in a pair that fewer people answered.
    scale = counts.sum() / tables.people / density(first_quantile, second_quantile, correlations)
    none_missing = answered[answered.any(axis=1)].all()

    def weighted_influences(patterns: slice, dtype: type) -> np.ndarray:
        def column(by_pair: np.ndarray) -> np.ndarray:
            return by_pair[:, None].astype(dtype)

        answers: np.ndarray = right[:, patterns].astype(dtype)
        # In place, since these (pairs, patterns) arrays are large.
        influences = answers[tables.second] - column(first_slope)
        influences *= answers[tables.first]
        influences += column(centring) - column(second_slope) * answers[tables.second]
        influences *= column(scale)
        influences *= np.sqrt(counts[patterns] / counts.sum()).astype(dtype)
        if not none_missing:
            influences *= answered[tables.first, patterns] & answered[tables.second, patterns]
        return influences

    return gram(weighted_influences, len(counts), len(correlations))
