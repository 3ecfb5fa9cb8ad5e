"""What the kernels know of a binary data set and its nodes, and the scratch space in which they work.

Nodes come in *tiles* of eight, one vector. A shape given in "vectors" has a further, last axis of lanes.
`kernels.coding` names the columns of `blocks` and `segments`.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.coding import FIRST_ITEM, FIRST_ROW
from simmi.kernels.jit import allocating, signed
from simmi.kernels.vectors.simd import vectors

# The vectors of a tile of nodes. Factor f's coordinates are at FIRST_COORDINATE + f, which is also
# where an item's slope on that factor lies among its folded coefficients.
WEIGHT = 0
FIRST_COORDINATE = 1

# The columns of `spans`.
SPAN_START = 0
SPAN_LENGTH = 1

# Each item's vectors in `curves`. A residual is the derivative of log P(answer) by the predictor.
# Any answer's is at RESIDUAL_WRONG + answer, with no test for a missing one.
P_WRONG = 0
P_RIGHT = 1
RESIDUAL_MISSING = 2
RESIDUAL_WRONG = 3
RESIDUAL_RIGHT = 4
CURVES_PER_ITEM = 5


class BinaryProblem(NamedTuple):
    """Patterns of answers, with P(right) = guessing + (1 - guessing) F(predictor), and nodes to integrate on."""

    rows: np.ndarray  # (patterns, blocks): each pattern's rows in the table; see `patterns.collapse`
    counts: np.ndarray  # (patterns,): how many people gave it
    origins: np.ndarray  # (patterns,): its row among the distinct answers, since patterns get reordered
    segments: np.ndarray
    blocks: np.ndarray
    radix: int
    probit: bool  # whether F is normal rather than logistic
    step: float  # between the shared nodes
    steepest: float  # the slope at which a fit should stop for finer nodes
    nodes: np.ndarray  # (tiles, 1 + factors) vectors: the weights, then the coordinates
    own_nodes: np.ndarray  # the same, of the segments that have a tile to themselves
    sentinels: np.ndarray  # a row for each segment; see `sentinels`
    spans: np.ndarray  # (patterns, 2): each one's stretch of `tiles`; empty if all use every tile
    tiles: np.ndarray  # uint32 numbers of shared tiles
    guessing: float = 0.0  # every item's lower asymptote, from 0 up to but not including 1


class BinaryWork(NamedTuple):
    """Scratch space for one group and one set of nodes at a time. `by_x` is a derivative by x."""

    folded: np.ndarray  # (items, 1 + factors): see `folding`
    by_folded: np.ndarray  # the same, flat
    by_lane: np.ndarray  # `by_folded` before its lanes are summed
    curves: np.ndarray  # (tiles, CURVES_PER_ITEM * items) vectors
    table: np.ndarray  # (tiles, table rows) vectors: see `tables`
    posterior_counts: np.ndarray  # the same shape: the people expected in each row at each node
    integrand: np.ndarray  # (1, tiles) vectors, of one pattern
    likelihoods: np.ndarray  # (patterns,), times `tables.HEADROOM`


@allocating
def binary_work(problem: BinaryProblem) -> BinaryWork:
    n_tiles, n_coefficients = problem.nodes.shape[:2]
    n_items = problem.blocks[-1, FIRST_ITEM]
    n_rows = problem.blocks[-1, FIRST_ROW]
    return BinaryWork(
        folded=np.empty((n_items, n_coefficients)),
        by_folded=np.empty(n_items * n_coefficients),
        by_lane=vectors(n_items, n_coefficients),
        curves=vectors(n_tiles, CURVES_PER_ITEM * n_items),
        table=vectors(n_tiles, n_rows),
        posterior_counts=vectors(n_tiles, n_rows),
        integrand=vectors(signed(1), n_tiles),
        likelihoods=np.empty(len(problem.counts)),
    )
