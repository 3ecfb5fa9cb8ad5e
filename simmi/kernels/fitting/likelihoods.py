"""The likelihoods that the optimisers can fit. Each is a sum over groups, with a row of values for each."""

from typing import Any

import numpy as np

from simmi.kernels.jit import allocating, by_class, formula, helper

work_for = by_class(allocating)
group_loglik = by_class(helper)
is_in_range = by_class(helper)


def register(problem_class: type, work: Any, loglik: Any, in_range: Any) -> None:
    """Let the optimisers fit a kind of problem. Call this in the file that defines the likelihood.

    Parameters
    ----------
    problem_class : a NamedTuple of arrays and numbers
    work : an `@allocating` function (problem) -> scratch space
    loglik : a `@helper` (problem, group, values, work, gradient) -> one group's log-likelihood at its own values,
        or minus infinity if they are impossible; it fills the group's gradient
    in_range : a `@helper` (problem, values, work) -> whether the problem still serves at all groups' values
    """
    work_for.versions[problem_class] = work
    group_loglik.versions[problem_class] = loglik
    is_in_range.versions[problem_class] = in_range


@formula
def loglik_of(problem: Any, values: np.ndarray, work: Any, gradient: np.ndarray) -> float:
    """The whole log-likelihood at (groups, values) `values`. Fills `gradient`, of the same shape."""
    loglik = 0.0
    for group in range(len(values)):
        loglik += group_loglik(problem, group, values[group], work, gradient[group])
    return loglik


@helper
def first_row_of(group: int, table: np.ndarray, group_column: int) -> int:
    """Where a group's rows start in a table that is sorted by group; by bisection."""
    low = 0
    high = len(table)
    while low < high:
        middle = (low + high) >> 1
        if table[middle, group_column] < group:
            low = middle + 1
        else:
            high = middle
    return low
