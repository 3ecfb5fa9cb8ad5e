"""Chi-square tests and adjustments for multiplicity. NaN marks a hypothesis that was not tested."""

import math

import numpy as np

from simmi.kernels.jit import helper, kernel, signed
from simmi.kernels.vectors.matrices import border, multiply


@helper
def chi_square_tail(statistic: float, df: int) -> float:
    """The upper tail for a whole number of degrees of freedom, by its finite series."""
    half = statistic / 2
    if not half > 0:
        return 1.0 if half == 0 else np.nan
    tail = math.erfc(math.sqrt(half)) if df % 2 else 0.0
    for twice in range(df % 2, df - 1, 2):
        tail += math.exp(twice / 2 * math.log(half) - half - math.lgamma(twice / 2 + 1))
    return min(tail, 1.0)


@kernel
def likelihood_ratio_tests(gains: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Statistics and p-values from gains in log-likelihood. Rounding never makes one negative."""
    statistic, p = np.empty(len(df)), np.empty(len(df))
    for h in range(len(df)):
        statistic[h] = np.nan if df[h] == 0 else 0.0 if gains[h] < 0 else 2 * gains[h]
        p[h] = chi_square_tail(statistic[h], df[h])
    return statistic, p


@kernel
def wald_tests(
    differences: np.ndarray, covariance: np.ndarray, rows: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Statistics, df and p-values of `differences[rows[bounds[h] : bounds[h + 1]]] = 0`, less any NaN."""
    tests, most = len(bounds) - 1, 1
    for h in range(tests):
        most = max(most, bounds[h + 1] - bounds[h])
    statistic, df, p = np.empty(tests), np.empty(tests, np.int64), np.empty(tests)
    inverse, kept, row, vector = (np.empty((most, most)), np.empty(most, np.int64), np.empty(most), np.empty(most))
    for h in range(tests):
        n = signed(0)
        for i in rows[bounds[h] : bounds[h + 1]]:
            if not np.isnan(differences[i]) and covariance[i, i] > 1e-12:
                kept[n], vector[n] = i, differences[i]
                for j in range(n + 1):
                    row[j] = covariance[i, kept[j]]
                border(inverse, n, row, 1e-10)
                n += 1
        statistic[h], df[h] = multiply(inverse, n, vector, row) if n else np.nan, n
        p[h] = chi_square_tail(statistic[h], n)
    return statistic, df, p


@kernel
def adjust(p: np.ndarray, multipliers: np.ndarray, step_up: bool) -> np.ndarray:
    """Adjusted p-values: the i-th smallest times `multipliers[i]`, made monotone."""
    order, m = np.empty(len(p), np.int64), 0
    for h in range(len(p)):
        if not np.isnan(p[h]):
            place = m
            while place and p[order[place - 1]] > p[h]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = h
            m += 1
    adjusted, running = p.copy(), 1.0 if step_up else 0.0
    for step in range(m):
        i = m - 1 - step if step_up else step
        scaled = min(p[order[i]] * multipliers[i], 1.0)
        running = min(running, scaled) if step_up else max(running, scaled)
        adjusted[order[i]] = running
    return adjusted
