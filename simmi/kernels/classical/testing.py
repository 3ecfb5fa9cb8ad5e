"""Chi-square tests and adjustments for multiplicity. NaN marks a hypothesis that was not tested."""

import math

import numpy as np

from simmi.kernels.jit import helper, kernel, signed
from simmi.kernels.vectors.matrices import border, multiply

SINGULAR_SHARE = 1e-10  # a variable with less than this share of its variance to itself depends on the others
_NO_VARIANCE = 1e-12  # a difference with less is fixed by the model, and cannot be tested


@helper
def chi_square_tail(statistic: float, df: int) -> float:
    """The upper tail for a whole number of degrees of freedom, by its finite series.

    With h = statistic / 2, it is the sum of h^a exp(-h) / Gamma(a + 1) over a = df / 2 - 1, df / 2 - 2, ...
    down to 0 or 1/2, plus erfc(sqrt(h)) if df is odd (Abramowitz and Stegun, 26.4.4 and 26.4.5).
    """
    half = statistic / 2
    if not half > 0:
        return 1.0 if half == 0 else np.nan
    tail = math.erfc(math.sqrt(half)) if df % 2 else 0.0
    for twice_power in range(df % 2, df - 1, 2):
        power = twice_power / 2
        tail += math.exp(power * math.log(half) - half - math.lgamma(power + 1))
    return min(tail, 1.0)


@kernel
def likelihood_ratio_tests(gains: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Statistics and p-values from gains in log-likelihood."""
    statistics = np.empty(len(df))
    p_values = np.empty(len(df))
    for test in range(len(df)):
        if df[test] == 0:
            statistics[test] = np.nan
        elif gains[test] < 0:  # by rounding
            statistics[test] = 0.0
        else:
            statistics[test] = 2 * gains[test]
        p_values[test] = chi_square_tail(statistics[test], df[test])
    return statistics, p_values


@kernel
def wald_tests(
    differences: np.ndarray, covariance: np.ndarray, rows: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The statistics d' inv(V) d, their df and their p-values.

    Test t's d is `differences[rows[bounds[t] : bounds[t + 1]]]`, less any that are NaN or have no variance.
    """
    n_tests = len(bounds) - 1
    most_df = 1
    for test in range(n_tests):
        most_df = max(most_df, bounds[test + 1] - bounds[test])
    statistics = np.empty(n_tests)
    df = np.empty(n_tests, np.int64)
    p_values = np.empty(n_tests)
    inverse = np.empty((most_df, most_df))
    kept_rows = np.empty(most_df, np.int64)
    kept_differences = np.empty(most_df)
    scratch = np.empty(most_df)
    for test in range(n_tests):
        n_kept = signed(0)
        for row in rows[bounds[test] : bounds[test + 1]]:
            if not np.isnan(differences[row]) and covariance[row, row] > _NO_VARIANCE:
                kept_rows[n_kept] = row
                kept_differences[n_kept] = differences[row]
                for i in range(n_kept + 1):
                    scratch[i] = covariance[row, kept_rows[i]]
                border(inverse, n_kept, scratch, SINGULAR_SHARE)
                n_kept += 1
        statistics[test] = multiply(inverse, n_kept, kept_differences, scratch) if n_kept else np.nan
        df[test] = n_kept
        p_values[test] = chi_square_tail(statistics[test], n_kept)
    return statistics, df, p_values


@kernel
def adjust(p_values: np.ndarray, multipliers: np.ndarray, step_up: bool) -> np.ndarray:
    """Adjusted p-values: the i-th smallest times `multipliers[i]`, made monotone (Wright, 1992).

    A step-up procedure, such as Benjamini and Hochberg's, takes the running minimum from the largest.
    A step-down one, such as Holm's, takes the running maximum from the smallest.
    """
    # An insertion sort of those tested, since `np.argsort` compiles slowly.
    order = np.empty(len(p_values), np.int64)
    n_tested = 0
    for test in range(len(p_values)):
        if not np.isnan(p_values[test]):
            place = n_tested
            while place and p_values[order[place - 1]] > p_values[test]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = test
            n_tested += 1

    adjusted = p_values.copy()
    running = 1.0 if step_up else 0.0
    for step in range(n_tested):
        rank = n_tested - 1 - step if step_up else step
        scaled = min(p_values[order[rank]] * multipliers[rank], 1.0)
        running = min(running, scaled) if step_up else max(running, scaled)
        adjusted[order[rank]] = running
    return adjusted
