"""Tests that compare groups at equal sum scores, for ordered items: Mantel's test and ordinal logistic regression.

They take what those of `matching` take, and each item's number of `categories`. With binary items they are the
same tests. With missing answers a stratum is a score among those whose answered items allow the same top score.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.classical.matching import DF, P_VALUE, STATISTIC, TEST_ROWS, add_covariance, record_test
from simmi.kernels.classical.ordinal_fit import Cells, ordinal_fit
from simmi.kernels.classical.testing import chi_square_tail
from simmi.kernels.coding import FIRST_PATTERN, MISSING, STOP_PATTERN
from simmi.kernels.jit import allocating, helper, kernel, signed, unsigned
from simmi.kernels.vectors.simd import keep_rolled

_NO_VARIANCE = 1e-9  # what rounding leaves


class _Strata(NamedTuple):
    """Each top score that occurs on the anchors has a run of strata, one for each score."""

    of_pattern: np.ndarray  # on the anchors alone
    score: np.ndarray  # of each stratum
    top_score: np.ndarray  # on the anchors


@allocating
def _strata(answers: np.ndarray, anchors: np.ndarray, categories: np.ndarray) -> _Strata:
    n_patterns, n_items = answers.shape
    highest = most_categories = 0
    for item in range(n_items):
        highest += categories[item] - 1
        most_categories = max(most_categories, categories[item])
    first_stratum = np.full(highest + 1, -1)  # by top score
    of_pattern = np.empty(n_patterns, np.uint32)
    n_strata = 0
    for pattern in range(n_patterns):
        score = top_score = 0
        for item in range(n_items):
            if anchors[item] and answers[pattern, item] != MISSING:
                score += answers[pattern, item]
                top_score += categories[item] - 1
        if first_stratum[top_score] < 0:
            first_stratum[top_score] = n_strata
            n_strata += top_score + most_categories  # with room for the studied item's points
        of_pattern[pattern] = first_stratum[top_score] + score

    strata = _Strata(of_pattern, np.empty(n_strata), np.empty(n_strata))
    for top_score in range(highest + 1):
        for score in range(top_score + most_categories if first_stratum[top_score] >= 0 else 0):
            strata.score[first_stratum[top_score] + score] = score
            strata.top_score[first_stratum[top_score] + score] = top_score
    return strata


@allocating
def _cross_tabulated(
    answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, strata: _Strata, is_anchor: bool, n_categories: int
) -> np.ndarray:
    """(strata, groups, categories) people, for one item's `answers`."""
    table = np.zeros((len(strata.score), len(segments), n_categories))
    for group in range(len(segments)):
        for pattern in range(unsigned(segments[group, FIRST_PATTERN]), unsigned(segments[group, STOP_PATTERN])):
            if answers[pattern] != MISSING:
                answer = np.uint8(answers[pattern])
                own_points = np.uint8(0) if is_anchor else answer  # an anchor's are in the stratum already
                table[strata.of_pattern[pattern] + own_points, group, answer] += counts[pattern]
    return table


@helper
def _add_excess(table: np.ndarray, sizes: np.ndarray, excess: np.ndarray, covariance: np.ndarray) -> None:
    """Sum over strata each group's points less their expectation, and the covariance of those. `sizes` is scratch."""
    n_strata, n_groups, n_categories = table.shape
    for stratum in range(n_strata):
        n_people = points = squares = 0.0
        for group in range(n_groups):
            sizes[group] = 0.0
            for category in range(n_categories):
                people = table[stratum, group, category]
                sizes[group] += people
                points += people * category
                squares += people * category**2
                keep_rolled()
            n_people += sizes[group]
        if n_people <= 1 or squares - points**2 / n_people < _NO_VARIANCE * n_people:
            continue
        spread = (squares - points**2 / n_people) / (n_people * (n_people - 1))
        for group in range(n_groups):
            for category in range(n_categories):
                excess[group] += table[stratum, group, category] * (category - points / n_people)
                keep_rolled()
        add_covariance(sizes, n_people, spread, covariance)


@kernel
def mantel(
    answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, anchors: np.ndarray, categories: np.ndarray
) -> np.ndarray:
    """Mantel's (1963) test of mean scores, for any number of groups: the rows STATISTIC, DF and P_VALUE."""
    n_groups = len(segments)
    strata = _strata(answers, anchors, categories)
    results = np.full((TEST_ROWS, len(categories)), np.nan)
    sizes = np.empty(n_groups)
    for item in range(len(categories)):
        table = _cross_tabulated(answers[:, item], counts, segments, strata, anchors[item], categories[item])
        excess = np.zeros(n_groups)
        covariance = np.zeros((n_groups, n_groups))
        _add_excess(table, sizes, excess, covariance)
        record_test(excess, covariance, item, results)
    return results


@allocating
def _cells(table: np.ndarray, strata: _Strata, own_top_score: int) -> Cells:
    """The table's entries that hold anybody. The score is the share of the top score, less a half."""
    n_strata, n_groups, n_categories = table.shape
    group_of = np.empty(table.size, np.int64)
    level_of = np.empty(table.size, np.int64)
    score_of = np.empty(table.size)
    people_of = np.empty(table.size)
    n_cells = n_levels = signed(0)
    for category in range(n_categories):
        n_earlier = n_cells
        for stratum in range(n_strata):
            for group in range(n_groups):
                if table[stratum, group, category] > 0:
                    group_of[n_cells] = group
                    level_of[n_cells] = n_levels
                    score_of[n_cells] = strata.score[stratum] / (strata.top_score[stratum] + own_top_score) - 0.5
                    people_of[n_cells] = table[stratum, group, category]
                    n_cells += 1
        n_levels += n_cells > n_earlier
    return Cells(group_of[:n_cells], level_of[:n_cells], score_of[:n_cells], people_of[:n_cells], n_groups, n_levels)


@kernel
def ordinal_regression(
    answers: np.ndarray,
    counts: np.ndarray,
    segments: np.ndarray,
    anchors: np.ndarray,
    categories: np.ndarray,
    fewer: int,
    more: int,
) -> np.ndarray:
    """Likelihood-ratio tests between two `terms` of `ordinal_fit`, as `matching.logistic_regression` gives them."""
    strata = _strata(answers, anchors, categories)
    results = np.full((TEST_ROWS, len(categories)), np.nan)
    for item in range(len(categories)):
        table = _cross_tabulated(answers[:, item], counts, segments, strata, anchors[item], categories[item])
        cells = _cells(table, strata, 0 if anchors[item] else categories[item] - 1)
        results[DF, item] = 0
        if cells.n_levels < 2:
            continue
        smaller_loglik, smaller_rank = ordinal_fit(cells, fewer)
        larger_loglik, larger_rank = ordinal_fit(cells, more)
        df = larger_rank - smaller_rank
        if df > 0:
            gain = larger_loglik - smaller_loglik
            results[STATISTIC, item] = 0.0 if gain < 0 else 2 * gain
            results[DF, item] = df
            results[P_VALUE, item] = chi_square_tail(results[STATISTIC, item], df)
    return results
