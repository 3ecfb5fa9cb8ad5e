"""Polychoric correlations in two steps (Olsson, 1979), with their large-sample covariance matrix (Muthén, 1984).

Thresholds come from each item's margin. A correlation maximises the likelihood of its pair's table at those
thresholds, among everyone who answered both items.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from simmi.data.responses import MISSING
from simmi.errors import NoSolution
from simmi.models.diagnostics.bivariate import both_below, density
from simmi.models.diagnostics.gram import gram
from simmi.models.diagnostics.tetrachoric import EMPTY_CELL, PairCorrelations

_FAR = 9.0  # in SDs: it stands for an infinite threshold
_LEAST_CHANCE = 1e-15  # of a cell; less is lost in rounding
_HIGHEST_CORRELATION = 0.999
_MOST_STEPS = 200
_SETTLED = 1e-9


class _Pairs(NamedTuple):
    """Those whose items both vary among the people who answered both."""

    first: np.ndarray
    second: np.ndarray
    tables: np.ndarray  # (pairs, categories, categories) people
    row_edges: np.ndarray  # (pairs, categories + 1, 1): the first item's thresholds, between -_FAR and _FAR
    column_edges: np.ndarray  # (pairs, 1, categories + 1)


def shares_below(answers: np.ndarray, counts: np.ndarray, n_categories: int) -> np.ndarray:
    """(items, categories - 1): the share of each item's answers under each threshold; NaN if it has none."""
    at_most = np.array([counts @ (answers == category) for category in range(n_categories)]).cumsum(axis=0)
    with np.errstate(invalid="ignore"):
        return (at_most[:-1] / at_most[-1]).T


def polychorics(answers: np.ndarray, counts: np.ndarray, below: np.ndarray) -> PairCorrelations:
    """From (patterns, items) answers, the people with each pattern, and `shares_below`."""
    below = np.nan_to_num(below)
    pairs = _pairs(answers, counts, below)
    correlations = _correlations(pairs)
    influences = _influences(pairs, correlations, answers, counts, below)

    def weighted_influences(patterns: slice, dtype: type) -> np.ndarray:
        given = answers[patterns].T  # a missing answer, -1, picks the last row or column
        of_patterns = influences[np.arange(len(influences))[:, None], given[pairs.first], given[pairs.second]]
        return (of_patterns * np.sqrt(counts[patterns] * counts.sum())).astype(dtype)

    covariance = gram(weighted_influences, len(counts), len(correlations)) if len(correlations) else np.empty((0, 0))
    return PairCorrelations(pairs.first, pairs.second, correlations, covariance)


def _pairs(answers: np.ndarray, counts: np.ndarray, below: np.ndarray) -> _Pairs:
    n_items = len(below)
    n_categories = below.shape[1] + 1

    def weighted_indicators(patterns: slice, dtype: type) -> np.ndarray:
        chosen = answers[patterns].T[:, None] == np.arange(n_categories)[:, None]
        return chosen.reshape(n_items * n_categories, -1) * np.sqrt(counts[patterns])

    together = gram(weighted_indicators, len(counts), n_items * n_categories)
    first, second = np.triu_indices(n_items, 1)
    tables = together.reshape(n_items, n_categories, n_items, n_categories)[first, :, second]
    rows_seen = tables.sum(axis=2) > 0
    columns_seen = tables.sum(axis=1) > 0
    for pair in np.flatnonzero((rows_seen.sum(axis=1) == 2) & (columns_seen.sum(axis=1) == 2)):
        cells = np.ix_(rows_seen[pair], columns_seen[pair])
        tables[pair][cells] = _without_empty_cell(tables[pair][cells])

    both_vary = (rows_seen.sum(axis=1) > 1) & (columns_seen.sum(axis=1) > 1)
    first = first[both_vary]
    second = second[both_vary]
    edges = ndtri(np.pad(below, ((0, 0), (1, 1)), constant_values=(0, 1))).clip(-_FAR, _FAR)
    return _Pairs(first, second, tables[both_vary], edges[first, :, None], edges[second, None])


def _without_empty_cell(table: np.ndarray) -> np.ndarray:
    """A two-by-two table with the same margins, as for a tetrachoric correlation."""
    towards_diagonal = EMPTY_CELL * np.array([[1, -1], [-1, 1]])
    if not table.diagonal().all():
        return table + towards_diagonal
    return table if table.all() else table - towards_diagonal


def _by_cell(at_corners: np.ndarray) -> np.ndarray:
    return np.diff(np.diff(at_corners, axis=1), axis=2)


def _chances_and_scores(pairs: _Pairs, correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's chance, and the derivative of its log by the correlation."""
    corners = (pairs.row_edges, pairs.column_edges, correlations[:, None, None])
    chances = np.maximum(_by_cell(both_below(*corners)), _LEAST_CHANCE)
    return chances, _by_cell(density(*corners)) / chances


def _correlations(pairs: _Pairs) -> np.ndarray:
    """By scoring. A step that would leave the interval known to hold the maximum halves that interval instead."""
    correlations = np.zeros(len(pairs.first))
    lowest = np.full(len(correlations), -_HIGHEST_CORRELATION)
    highest = -lowest
    moving = np.arange(len(correlations))
    for _ in range(_MOST_STEPS):
        if not len(moving):
            return correlations
        current = correlations[moving]
        unsettled = _Pairs(*(part[moving] for part in pairs))
        _, scores = _chances_and_scores(unsettled, current)
        slope = (unsettled.tables * scores).sum(axis=(1, 2))
        lowest[moving] = np.where(slope > 0, current, lowest[moving])
        highest[moving] = np.where(slope > 0, highest[moving], current)
        with np.errstate(invalid="ignore"):
            stepped = current + slope / (unsettled.tables * scores**2).sum(axis=(1, 2))
        halfway = (lowest[moving] + highest[moving]) / 2
        is_short = np.abs(stepped - current) <= np.abs(halfway - current)
        correlations[moving] = np.where(is_short, stepped, halfway)
        moving = moving[np.abs(correlations[moving] - current) > _SETTLED]
    raise NoSolution("a polychoric correlation did not converge")


def _influences(
    pairs: _Pairs, correlations: np.ndarray, answers: np.ndarray, counts: np.ndarray, below: np.ndarray
) -> np.ndarray:
    """(pairs, categories + 1, categories + 1): how far one person in each cell moves the pair's correlation.

    The last row and column are for a missing answer. A person moves it through its own score, and through the
    thresholds. Cross-products of scores stand for the information, as in lavaan.
    """
    chances, scores = _chances_and_scores(pairs, correlations)
    influences = np.pad(scores, ((0, 0), (0, 1), (0, 1)))
    people = np.maximum(counts @ (answers != MISSING), 1)
    weighted = pairs.tables * scores / chances
    by_row = _through_thresholds(pairs.row_edges, pairs.column_edges, weighted, correlations, below[pairs.first])
    rows, columns, turned = (part.swapaxes(1, 2) for part in (pairs.column_edges, pairs.row_edges, weighted))
    by_column = _through_thresholds(rows, columns, turned, correlations, below[pairs.second])
    influences[:, :-1] -= (by_row / people[pairs.first, None])[:, :, None]
    influences[:, :, :-1] -= (by_column / people[pairs.second, None])[:, None]
    return influences / (pairs.tables * scores**2).sum(axis=(1, 2), keepdims=True)


def _through_thresholds(
    row_edges: np.ndarray, column_edges: np.ndarray, weighted: np.ndarray, correlations: np.ndarray, below: np.ndarray
) -> np.ndarray:
    """(pairs, categories): what an answer to the rows' item takes from the score, times those who answered it.

    Raising a threshold moves chance between two rows, in proportion to the normal density there. An answer raises
    it by (whether it is below - the share below) / that density, so the density cancels.
    """
    rho = correlations[:, None, None]
    column_given_threshold = np.diff(ndtr((column_edges - rho * row_edges[:, 1:-1]) / np.sqrt(1 - rho**2)), axis=2)
    with_threshold = (column_given_threshold * -np.diff(weighted, axis=1)).sum(axis=2)
    n_thresholds = below.shape[1]
    is_below = np.arange(n_thresholds + 1)[:, None] <= np.arange(n_thresholds)
    return with_threshold @ is_below.T - (with_threshold * below).sum(axis=1, keepdims=True)
