"""Tests that compare groups at equal observed scores: Mantel-Haenszel and logistic regression.

People are matched on the anchor items plus the studied item. With missing answers a stratum is a
score among those who skipped as many of these items.

Both kernels take the (patterns, items) `answers`, their `counts` and one segment for each group, as
`patterns.collapse` gives them, and a boolean for each item that says whether it is an anchor.
"""

import numpy as np

from simmi.kernels.classical.logistic_fit import (
    CELL_COLUMNS,
    CELL_GROUP,
    CELL_RIGHT,
    CELL_SCORE,
    CELL_WRONG,
    INTERCEPTS,
    SLOPES,
    logistic_fit,
)
from simmi.kernels.classical.testing import SINGULAR_SHARE, chi_square_tail
from simmi.kernels.coding import FIRST_PATTERN, MISSING, RIGHT, STOP_PATTERN, WRONG
from simmi.kernels.jit import allocating, helper, inlined, kernel, signed, unsigned
from simmi.kernels.vectors.matrices import border, multiply
from simmi.kernels.vectors.simd import keep_rolled

# The rows of both kernels' results,
STATISTIC = 0
DF = 1
P_VALUE = 2
TEST_ROWS = 3
# and Mantel-Haenszel's further rows, for the second group against the first.
CORRECTED_STATISTIC = 3
ODDS_RATIO = 4
LOG_ODDS_RATIO_ERROR = 5
_MANTEL_HAENSZEL_ROWS = 6

_REFERENCE = 0
_FOCAL = 1
_CONTINUITY = 0.5  # Yates's correction, in people
_USUAL_SLOPE = 4.0  # of the logit on the share of right answers; a starting value
_SEPARATED_SLOPE = 30  # a slope beyond this is on its way to infinity


@allocating
def _strata(answers: np.ndarray, anchors: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's stratum on the anchors, (items + 1) x skipped + score; and room for one item's table."""
    n_items = answers.shape[1]
    strata = np.empty(len(answers), np.uint32)
    highest = 0
    for pattern in range(len(answers)):
        score = skipped = 0
        for item in range(n_items):
            score += (answers[pattern, item] == RIGHT) & anchors[item]
            skipped += (answers[pattern, item] == MISSING) & anchors[item]
        strata[pattern] = (n_items + 1) * skipped + score
        highest = max(highest, strata[pattern])
    n_strata = highest + 2  # they count from 0, and the studied item can add a point
    return strata, np.empty((n_strata, n_groups, 2))


@helper
def _cross_tabulate(
    answers: np.ndarray,
    counts: np.ndarray,
    segments: np.ndarray,
    strata: np.ndarray,
    is_anchor: bool,
    table: np.ndarray,
) -> None:
    """Count people in table[stratum, group, answer], for one item's `answers`."""
    for stratum in range(len(table)):
        for group in range(len(segments)):
            table[stratum, group, WRONG] = table[stratum, group, RIGHT] = 0.0
    for group in range(len(segments)):
        for pattern in range(unsigned(segments[group, FIRST_PATTERN]), unsigned(segments[group, STOP_PATTERN])):
            if answers[pattern] != MISSING:
                answer = np.uint8(answers[pattern])
                own_point = np.uint8(0) if is_anchor else answer  # an anchor's is in the stratum already
                table[strata[pattern] + own_point, group, answer] += counts[pattern]


@inlined
def add_covariance(sizes: np.ndarray, n_people: float, spread: float, covariance: np.ndarray) -> None:
    """Add one stratum's covariance of the groups' points. `spread` is an answer's variance over n_people - 1."""
    for group in range(len(sizes)):
        for other in range(len(sizes)):
            on_diagonal = n_people if group == other else 0.0
            covariance[group, other] += spread * sizes[group] * (on_diagonal - sizes[other])
            keep_rolled()


@helper
def _add_excess(table: np.ndarray, sizes: np.ndarray, excess: np.ndarray, covariance: np.ndarray) -> None:
    """Sum over strata each group's right answers less their expectation, and the covariance of those.

    Given a stratum's margins, the counts are multivariate hypergeometric. `sizes` is scratch.
    """
    n_groups = len(sizes)
    for stratum in range(len(table)):
        n_people = n_right = 0.0
        for group in range(n_groups):
            sizes[group] = table[stratum, group, WRONG] + table[stratum, group, RIGHT]
            n_people += sizes[group]
            n_right += table[stratum, group, RIGHT]
            keep_rolled()
        if not 0 < n_right < n_people:
            continue
        spread = n_right * (n_people - n_right) / (n_people * n_people * (n_people - 1))
        for group in range(n_groups):
            excess[group] += table[stratum, group, RIGHT] - sizes[group] * n_right / n_people
        add_covariance(sizes, n_people, spread, covariance)


@allocating
def _generalised_statistic(excess: np.ndarray, covariance: np.ndarray) -> tuple[float, int]:
    """excess' inv(covariance) excess, and the covariance's rank (Landis, Heyman and Koch, 1978).

    A group is left out if its excess follows from those of the groups before it. That is so for the last,
    since the excesses sum to zero; for one that does not vary; and for the last of any set of groups
    that shares no stratum with the rest.
    """
    n_groups = len(excess)
    inverse = np.empty((n_groups, n_groups))
    kept_groups = np.empty(n_groups, np.int64)
    kept_excess = np.empty(n_groups)
    row = np.empty(n_groups)
    scratch = np.empty(n_groups)
    n_kept = signed(0)
    for group in range(n_groups - 1):
        kept_groups[n_kept] = group
        kept_excess[n_kept] = excess[group]
        for i in range(n_kept + 1):
            row[i] = covariance[group, kept_groups[i]]
            keep_rolled()
        variance = covariance[group, group]
        explained = multiply(inverse, n_kept, row, scratch)
        if variance - explained > SINGULAR_SHARE * variance:
            border(inverse, n_kept, row, SINGULAR_SHARE)
            n_kept += 1
    return multiply(inverse, n_kept, kept_excess, scratch), n_kept


@allocating
def record_test(excess: np.ndarray, covariance: np.ndarray, item: int, results: np.ndarray) -> None:
    """Fill in an item's DF and, if there is anything to test, its STATISTIC and P_VALUE."""
    statistic, df = _generalised_statistic(excess, covariance)
    results[DF, item] = df
    if df:
        results[STATISTIC, item] = statistic
        results[P_VALUE, item] = chi_square_tail(statistic, df)


@helper
def _common_odds_ratio(table: np.ndarray) -> tuple[float, float]:
    """The focal group's odds ratio, sum(R) / sum(S) (Mantel and Haenszel, 1959), and its log's standard error.

    The letters are those of Robins, Breslow and Greenland (1986, Biometrics 42).
    """
    sum_r = sum_s = sum_pr = sum_ps_qr = sum_qs = 0.0
    for stratum in range(len(table)):
        reference_wrong = table[stratum, _REFERENCE, WRONG]
        reference_right = table[stratum, _REFERENCE, RIGHT]
        focal_wrong = table[stratum, _FOCAL, WRONG]
        focal_right = table[stratum, _FOCAL, RIGHT]
        n_people = reference_wrong + reference_right + focal_wrong + focal_right
        if n_people > 0:
            r = focal_right * reference_wrong / n_people
            s = focal_wrong * reference_right / n_people
            p = (focal_right + reference_wrong) / n_people
            q = 1 - p
            sum_r += r
            sum_s += s
            sum_pr += p * r
            sum_qs += q * s
            sum_ps_qr += p * s + q * r
        keep_rolled()
    variance = (sum_pr / sum_r**2 + sum_ps_qr / (sum_r * sum_s) + sum_qs / sum_s**2) / 2
    return sum_r / sum_s, np.sqrt(variance)


@kernel
def mantel_haenszel(answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The six rows named above, with a column for each item. An item with nothing to test has df 0, and NaNs."""
    n_items = answers.shape[1]
    n_groups = len(segments)
    strata, table = _strata(answers, anchors, n_groups)
    results = np.full((_MANTEL_HAENSZEL_ROWS, n_items), np.nan)
    sizes = np.empty(n_groups)
    for item in range(n_items):
        _cross_tabulate(answers[:, item], counts, segments, strata, anchors[item], table)
        excess = np.zeros(n_groups)
        covariance = np.zeros((n_groups, n_groups))
        _add_excess(table, sizes, excess, covariance)
        record_test(excess, covariance, item, results)
        if results[DF, item]:
            gap = abs(excess[_FOCAL])
            corrected_gap = gap - _CONTINUITY if gap >= _CONTINUITY else gap
            results[CORRECTED_STATISTIC, item] = corrected_gap**2 / covariance[_FOCAL, _FOCAL]
            results[ODDS_RATIO, item], results[LOG_ODDS_RATIO_ERROR, item] = _common_odds_ratio(table)
    return results


@helper
def _list_cells(table: np.ndarray, n_items: int, n_matching: int, cells: np.ndarray) -> tuple[int, float, float]:
    """Fill `cells` from one item's table. Returns how many there are, and the wrong and right answers in all.

    The score is the share right, less a half, of those among the `n_matching` items that were answered.
    """
    n_cells = 0
    all_wrong = all_right = 0.0
    for stratum in range(len(table)):
        for group in range(table.shape[1]):
            n_wrong = table[stratum, group, WRONG]
            n_right = table[stratum, group, RIGHT]
            if n_wrong + n_right > 0:
                skipped, score = divmod(stratum, n_items + 1)
                cells[n_cells, CELL_GROUP] = group
                cells[n_cells, CELL_SCORE] = score / (n_matching - skipped) - 0.5
                cells[n_cells, CELL_WRONG] = n_wrong
                cells[n_cells, CELL_RIGHT] = n_right
                n_cells += 1
                all_wrong += n_wrong
                all_right += n_right
    return n_cells, all_wrong, all_right


@kernel
def logistic_regression(
    answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, anchors: np.ndarray, fewer: int, more: int
) -> np.ndarray:
    """Likelihood-ratio tests between two `terms` of `logistic_fit` (Swaminathan and Rogers, 1990).

    Returns the rows STATISTIC, DF and P_VALUE, with a column for each item. A statistic is NaN with
    df 0 if there is nothing to test, and with df above 0 if a fit failed.
    """
    n_items = answers.shape[1]
    n_groups = len(segments)
    strata, table = _strata(answers, anchors, n_groups)
    results = np.full((TEST_ROWS, n_items), np.nan)
    cells = np.empty((len(table) * n_groups, CELL_COLUMNS))
    n_anchors = signed(0)
    for item in range(n_items):
        n_anchors += anchors[item]
    for item in range(n_items):
        _cross_tabulate(answers[:, item], counts, segments, strata, anchors[item], table)
        n_matching = n_anchors if anchors[item] else n_anchors + 1
        n_cells, all_wrong, all_right = _list_cells(table, n_items, n_matching, cells)
        results[DF, item] = 0
        if not (all_wrong and all_right):
            continue
        coefficients = np.full((2, n_groups), _USUAL_SLOPE)
        for group in range(n_groups):
            coefficients[INTERCEPTS, group] = np.log(all_right / all_wrong)
        smaller_loglik, smaller_rank = logistic_fit(cells[:n_cells], n_groups, fewer, coefficients)
        if abs(coefficients[SLOPES, _REFERENCE]) > _SEPARATED_SLOPE:  # from there, the next fit could not tell its rank
            coefficients = np.zeros((2, n_groups))
        larger_loglik, larger_rank = logistic_fit(cells[:n_cells], n_groups, more, coefficients)
        df = larger_rank - smaller_rank
        if df > 0:
            gain = larger_loglik - smaller_loglik
            results[STATISTIC, item] = 0.0 if gain < 0 else 2 * gain
            results[DF, item] = df
            results[P_VALUE, item] = chi_square_tail(results[STATISTIC, item], df)
    return results
