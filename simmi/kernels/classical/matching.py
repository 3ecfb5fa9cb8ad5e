"""Tests that compare groups at equal observed scores: Mantel-Haenszel and logistic regression.

People are matched on the anchor items plus the studied item. With missing answers a stratum is a
score among those who skipped as many of these items.
"""

import numpy as np

from simmi.kernels.classical.testing import chi_square_tail
from simmi.kernels.jit import allocating, helper, kernel, signed, unsigned
from simmi.kernels.vectors.matrices import border, multiply

_MISSING = -1


@allocating
def _strata(answers: np.ndarray, anchors: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's stratum on the anchors, (k + 1) * skipped + score; and room for one item's table."""
    k = answers.shape[1]
    strata, highest = np.empty(len(answers), np.uint32), 0
    for p in range(len(answers)):
        score = skipped = 0
        for j in range(k):
            score += (answers[p, j] > 0) & anchors[j]
            skipped += (answers[p, j] < 0) & anchors[j]
        strata[p] = (k + 1) * skipped + score
        highest = max(highest, strata[p])
    return strata, np.empty((highest + 2, groups, 2))


@helper
def _cross_tabulate(
    answers: np.ndarray,
    counts: np.ndarray,
    segments: np.ndarray,
    strata: np.ndarray,
    is_anchor: bool,
    table: np.ndarray,
) -> None:
    """table[stratum, group, answer] for one item's `answers`."""
    for s in range(len(table)):
        for g in range(len(segments)):
            table[s, g, 0] = table[s, g, 1] = 0.0
    for g in range(len(segments)):
        for p in range(unsigned(segments[g, 1]), unsigned(segments[g, 2])):
            if answers[p] != _MISSING:
                table[strata[p] + (np.int8(0) if is_anchor else answers[p]), g, answers[p]] += counts[p]


@kernel
def mantel_haenszel(answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Rows for each item: the generalised statistic, its df and p; and, for the second group against
    the first, the continuity-corrected statistic, the odds ratio and the standard error of its log
    (Robins, Breslow and Greenland)."""
    k, groups = answers.shape[1], len(segments)
    strata, table = _strata(answers, anchors, groups)
    results, inverse, sizes = np.full((6, k), np.nan), np.empty((groups, groups)), np.empty(groups)
    row, kept = np.empty(groups), np.empty(groups, np.int64)
    for j in range(k):
        _cross_tabulate(answers[:, j], counts, segments, strata, anchors[j], table)
        excess, covariance = np.zeros(groups), np.zeros((groups, groups))
        above = below = above_above = mixed = below_below = 0.0
        for s in range(len(table)):
            people = right = 0.0
            for g in range(groups):
                sizes[g] = table[s, g, 0] + table[s, g, 1]
                people, right = people + sizes[g], right + table[s, g, 1]
            if not 0 < right < people:
                continue
            spread = right * (people - right) / (people * people * (people - 1))
            for g in range(groups):
                excess[g] += table[s, g, 1] - sizes[g] * right / people
                for h in range(groups):
                    covariance[g, h] += spread * sizes[g] * ((people if g == h else 0.0) - sizes[h])
            pair = sizes[0] + sizes[1]
            if pair > 0:
                r, t = table[s, 1, 1] * table[s, 0, 0] / pair, table[s, 1, 0] * table[s, 0, 1] / pair
                share = (table[s, 1, 1] + table[s, 0, 0]) / pair
                above, below = above + r, below + t
                above_above, below_below = above_above + share * r, below_below + (1 - share) * t
                mixed += share * t + (1 - share) * r
        df, first = signed(0), True
        for g in range(groups):
            if covariance[g, g] > 0:
                if not first:
                    kept[df], sizes[df] = g, excess[g]
                    for i in range(df + 1):
                        row[i] = covariance[g, kept[i]]
                    border(inverse, df, row, 1e-10)
                    df += 1
                first = False
        results[1, j] = df
        if df:
            results[0, j] = multiply(inverse, df, sizes, row)
            results[2, j] = chi_square_tail(results[0, j], df)
            gap = abs(excess[1])
            results[3, j] = (gap - 0.5 if gap >= 0.5 else gap) ** 2 / covariance[1, 1]
            results[4, j] = above / below
            results[5, j] = np.sqrt((above_above / above**2 + mixed / (above * below) + below_below / below**2) / 2)
    return results


@allocating
def _logistic_fit(cells: np.ndarray, groups: int, terms: int, coefficients: np.ndarray) -> tuple[float, int]:
    """The top log-likelihood (its limit, under separation) and the number of coefficients that exist.

    Cells are rows of (group, score, zeros, ones). `terms` is 0 for the score alone, 1 to add an
    intercept for each group, 2 to add a slope too. `coefficients` is (2, groups), and is updated.
    """
    intercepts, n = groups if terms else 1, (2, groups + 1, 2 * groups)[terms]
    inverse, step, trial = np.empty((n, n)), np.zeros(n), coefficients.copy()
    best, rank = -np.inf, 0
    for _ in range(200):
        loglik, score, information = 0.0, np.zeros(n), np.zeros((n, n))
        for g in range(groups):
            trial[0, g] = coefficients[0, g] + step[g if terms else 0]
            trial[1, g] = coefficients[1, g] + step[intercepts + (g if terms == 2 else 0)]
        for c in range(len(cells)):
            g, x, people = int(cells[c, 0]), cells[c, 1], cells[c, 2] + cells[c, 3]
            a, b = g if terms else 0, intercepts + (g if terms == 2 else 0)
            eta = trial[0, g] + trial[1, g] * x
            small = np.exp(-abs(eta))
            loglik -= people * np.log(1 + small) + abs(eta) * (cells[c, 2] if eta > 0 else cells[c, 3])
            residual = cells[c, 3] - people * (1 if eta > 0 else small) / (1 + small)
            weight = people * small / (1 + small) ** 2
            score[a] += residual
            score[b] += residual * x
            information[a, a] += weight
            information[b, a] += weight * x
            information[b, b] += weight * x * x
        if loglik < best - 1e-9:
            for i in range(n):
                step[i] /= 2
            continue
        for g in range(groups):
            coefficients[0, g], coefficients[1, g] = trial[0, g], trial[1, g]
        for i in range(n):
            rank += border(inverse, i, information[i], 1e-9) > 1e-9 * information[i, i] and best == -np.inf
        best, decrement = loglik, multiply(inverse, n, score, step)
        if decrement < 1e-7:
            return best + decrement / 2, rank
    return np.nan, rank


@kernel
def logistic_regression(
    answers: np.ndarray, counts: np.ndarray, segments: np.ndarray, anchors: np.ndarray, fewer: int, more: int
) -> np.ndarray:
    """Rows for each item: the likelihood-ratio statistic between two numbers of terms, its df and p.
    A statistic is NaN with df 0 if there is nothing to test, and with df above 0 if a fit failed."""
    k, groups, n_anchors = answers.shape[1], len(segments), 0
    strata, table = _strata(answers, anchors, groups)
    results, cells = np.full((3, k), np.nan), np.empty((len(table) * groups, 4))
    for j in range(k):
        n_anchors += anchors[j]
    for j in range(k):
        _cross_tabulate(answers[:, j], counts, segments, strata, anchors[j], table)
        filled, zeros, ones = 0, 0.0, 0.0
        for s in range(len(table)):
            for g in range(groups):
                if table[s, g, 0] + table[s, g, 1] > 0:
                    share = s % (k + 1) / (n_anchors + (not anchors[j]) - s // (k + 1))
                    cells[filled, 0], cells[filled, 1] = g, share - 0.5
                    cells[filled, 2], cells[filled, 3] = table[s, g, 0], table[s, g, 1]
                    filled, zeros, ones = filled + 1, zeros + table[s, g, 0], ones + table[s, g, 1]
        results[1, j] = 0
        if zeros and ones:
            coefficients = np.full((2, groups), 4.0)
            for g in range(groups):
                coefficients[0, g] = np.log(ones / zeros)
            low, low_rank = _logistic_fit(cells[:filled], groups, fewer, coefficients)
            if abs(coefficients[1, 0]) > 30:  # from separation, the next fit could not tell its rank
                coefficients = np.zeros((2, groups))
            high, high_rank = _logistic_fit(cells[:filled], groups, more, coefficients)
            if high_rank > low_rank:
                results[0, j], results[1, j] = 0.0 if high < low else 2 * (high - low), high_rank - low_rank
                results[2, j] = chi_square_tail(results[0, j], high_rank - low_rank)
    return results
