"""The probability of every combination of answers to each block of items, at each node.

A pattern's integrand, weight x P(pattern | node), is then a product of one table row for each
block: no exp or log for each pattern and node.
"""

import numpy as np

from simmi.kernels.categorical.folding import INTERCEPT
from simmi.kernels.categorical.problem import (
    CURVES_PER_ITEM,
    FIRST_COORDINATE,
    P_RIGHT,
    P_WRONG,
    RESIDUAL_MISSING,
    RESIDUAL_RIGHT,
    RESIDUAL_WRONG,
    WEIGHT,
    BinaryProblem,
    BinaryWork,
)
from simmi.kernels.coding import FIRST_ITEM, FIRST_ROW, MISSING_DIGIT, RADIX_WITH_MISSING
from simmi.kernels.jit import helper, inlined
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.simd import Vector, keep_rolled, load, splat, store, unchanging

# Integrands are scaled up by this, since an odd pattern of 300 answers can be less likely than the
# smallest double. A power of two changes no digit, and this one leaves a factor of 1e37 before overflow.
HEADROOM_DOUBLINGS = 900.0
HEADROOM = 2.0**HEADROOM_DOUBLINGS


@inlined
def predictor(folded: np.ndarray, nodes: np.ndarray, tile: int, item: int) -> Vector:
    """The item's intercept + slopes . coordinates, at a tile's nodes."""
    summed = folded[item, INTERCEPT] + folded[item, FIRST_COORDINATE] * load(nodes, (tile, FIRST_COORDINATE))
    for axis in range(FIRST_COORDINATE + 1, folded.shape[1]):
        summed += folded[item, axis] * load(nodes, (tile, axis))
    return summed


@helper
def fill_curves(folded: np.ndarray, nodes: np.ndarray, probit: bool, guessing: float, curves: np.ndarray) -> None:
    """Each item's probabilities and residuals at each node.

    Guessing, c, makes P(right) = c + (1 - c) F (Birnbaum, 1968). That leaves a wrong answer's
    residual as it is, and shrinks a right one's by the chance that it was no guess.
    """
    for tile in range(len(nodes)):
        for item in range(len(folded)):
            wrong, right, residual_wrong, residual_right = item_curve(predictor(folded, nodes, tile, item), probit)
            first = CURVES_PER_ITEM * item
            store(curves, (tile, first + P_WRONG), wrong)
            store(curves, (tile, first + P_RIGHT), right)
            store(curves, (tile, first + RESIDUAL_MISSING), 0.0)
            store(curves, (tile, first + RESIDUAL_WRONG), residual_wrong)
            store(curves, (tile, first + RESIDUAL_RIGHT), residual_right)
    if guessing > 0:
        for first in range(0, len(nodes) * len(folded) * CURVES_PER_ITEM, CURVES_PER_ITEM):
            known = (1 - guessing) * load(curves, first + P_RIGHT)
            right = guessing + known
            store(curves, first + P_WRONG, (1 - guessing) * load(curves, first + P_WRONG))
            store(curves, first + P_RIGHT, right)
            store(curves, first + RESIDUAL_RIGHT, load(curves, first + RESIDUAL_RIGHT) * (known / right))
            keep_rolled()


@helper
def fill_table(blocks: np.ndarray, radix: int, nodes: np.ndarray, curves: np.ndarray, table: np.ndarray) -> None:
    """Build each block's rows item by item: every row so far splits into one for each answer.

    The first block carries the nodes' weights and `HEADROOM`.
    """
    for tile in range(len(nodes)):
        for block in range(len(blocks) - 1):
            first_row = blocks[block, FIRST_ROW]
            store(table, (tile, first_row), load(nodes, (tile, WEIGHT)) * HEADROOM if block == 0 else splat(1.0))
            n_filled = 1
            for item in range(blocks[block, FIRST_ITEM], blocks[block + 1, FIRST_ITEM]):
                wrong = load(curves, (tile, CURVES_PER_ITEM * item + P_WRONG))
                right = load(curves, (tile, CURVES_PER_ITEM * item + P_RIGHT))
                for row in range(first_row, first_row + n_filled):
                    earlier = load(table, (tile, row))
                    store(table, (tile, row), earlier * wrong)
                    store(table, (tile, row + n_filled), earlier * right)
                    if radix == RADIX_WITH_MISSING:
                        store(table, (tile, row + MISSING_DIGIT * n_filled), earlier)
                    keep_rolled()
                n_filled *= radix


@inlined
def tabulate(problem: BinaryProblem, nodes: np.ndarray, work: BinaryWork) -> None:
    """Fill `work.curves` and `work.table` from `work.folded`."""
    fill_curves(work.folded, nodes, problem.probit, problem.guessing, work.curves)
    fill_table(problem.blocks, problem.radix, nodes, work.curves, work.table)


@inlined
def integrand(rows: np.ndarray, n_blocks: int, table: np.ndarray, pattern: int, tile: int) -> Vector:
    """HEADROOM x weight x P(pattern | node), at a tile's nodes."""
    product = load(table, (tile, unchanging(rows, pattern, 0)))
    for block in range(1, n_blocks):
        product *= load(table, (tile, unchanging(rows, pattern, block)))
        keep_rolled()
    return product
