"""In a booklet design most of a pattern's blocks have no answer, and the likelihood need not visit them."""

import numpy as np

from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.coding import FIRST_ROW, RADIX_WITH_MISSING

_FEWEST_ENTRIES = 100_000  # patterns x blocks; with fewer, filling the tables takes most of the time


def without_blank_blocks(problem: BinaryProblem) -> BinaryProblem:
    """With only as many `rows` for each pattern as the fullest needs. It serves fits, and changes no bit of them.

    A block with no answer uses its last table row, which is exactly 1 and adds nothing to the gradient.
    """
    if problem.radix != RADIX_WITH_MISSING or problem.rows.size < _FEWEST_ENTRIES:
        return problem
    is_blank = problem.rows == problem.blocks[1:, FIRST_ROW] - 1
    is_blank[:, 0] = False  # the first block also carries the nodes' weights
    most_answered = int((~is_blank).sum(axis=1).max())
    if most_answered == problem.rows.shape[1]:
        return problem
    blank_last = is_blank.argsort(axis=1, kind="stable")
    rows = np.take_along_axis(problem.rows, blank_last[:, :most_answered], axis=1)
    return problem._replace(rows=np.ascontiguousarray(rows))
