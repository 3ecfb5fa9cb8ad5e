"""Where each parameter lies in one group's vector of values.

This is the arithmetic behind the parameter table, and the only place that has it. It is plain Python,
so that the table can use it without loading Numba, and kernels compile the same functions.

The order is: thresholds (or intercepts), item by item; loadings, item by item; the factors' means;
their spread (a Cholesky factor row by row, or the linear model's variance); then any further kinds of
item parameter, such as residual variances, with one entry for each item; and last, an entry for each testlet.
"""


def loading_position(n_thresholds: int, n_factors: int, item: int, factor: int) -> int:
    return n_thresholds + item * n_factors + factor


def mean_position(n_thresholds: int, n_items: int, n_factors: int, factor: int) -> int:
    return n_thresholds + n_items * n_factors + factor


def spread_position(n_thresholds: int, n_items: int, n_factors: int, row: int, column: int) -> int:
    return n_thresholds + (n_items + 1 + row) * n_factors + column


def further_position(n_thresholds: int, n_items: int, n_factors: int, kind: int, item: int) -> int:
    """`kind` counts the further kinds from 0."""
    return n_thresholds + (n_items + 1 + n_factors) * n_factors + kind * n_items + item


def testlet_position(n_thresholds: int, n_items: int, n_factors: int, n_further_kinds: int, testlet: int) -> int:
    return n_thresholds + (n_items + 1 + n_factors) * n_factors + n_further_kinds * n_items + testlet
