"""With several factors, each pattern skips the tiles where it has no mass. That holds only near given values."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.categorical.folding import fold
from simmi.kernels.categorical.patterns import order_by, reordered
from simmi.kernels.categorical.problem import SPAN_LENGTH, SPAN_START, BinaryProblem, binary_work
from simmi.kernels.categorical.tables import integrand, tabulate
from simmi.kernels.coding import FIRST_PATTERN, STOP_PATTERN
from simmi.kernels.jit import kernel, unsigned
from simmi.kernels.vectors.simd import total

# The list of all patterns' tiles stops growing here, at 4 GB, well before the 32 bits of `spans` overflow.
LONGEST_LIST = 2**30
_USUAL_TILES = 16  # for each pattern; a first guess at the room needed


class Pruned(NamedTuple):
    """The fields of a `BinaryProblem` that pruning replaces."""

    rows: np.ndarray
    counts: np.ndarray
    origins: np.ndarray
    spans: np.ndarray
    tiles: np.ndarray


def with_fewer_tiles(problem: BinaryProblem, values: np.ndarray, negligible: float) -> Pruned:
    """Keep for each pattern only the tiles that hold at least `negligible` of its posterior at `values`.

    `problem` has one segment for each group, as `collapse` made it. Patterns are sorted by their
    heaviest tile, so that neighbours use the same part of the processor's cache.
    """
    return Pruned(*_prune(problem, values, negligible, LONGEST_LIST))


@kernel
def _prune(
    problem: BinaryProblem, values: np.ndarray, negligible: float, longest_list: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    work = binary_work(problem)
    n_patterns, n_blocks = problem.rows.shape
    n_tiles = len(problem.nodes)
    masses = np.empty(n_tiles)
    sort_keys = np.empty(n_patterns, np.uint32)
    spans = np.empty((n_patterns, 2), np.uint32)

    # The list opens with every tile, for the patterns that come after it is full.
    tiles = np.empty(min(_USUAL_TILES * n_patterns, longest_list) + 2 * n_tiles, np.uint32)
    for tile in range(n_tiles):
        tiles[tile] = tile
    n_listed = n_tiles

    for group in range(len(values)):
        fold(values[group], work.folded)
        tabulate(problem, problem.nodes, work)
        segment = problem.segments[group]
        for pattern in range(unsigned(segment[FIRST_PATTERN]), unsigned(segment[STOP_PATTERN])):
            if n_listed + n_tiles > longest_list:
                spans[pattern, SPAN_START] = 0
                spans[pattern, SPAN_LENGTH] = n_tiles
                sort_keys[pattern] = group * n_tiles
                continue
            if n_listed + n_tiles > len(tiles):
                longer = np.empty(min(2 * len(tiles), longest_list), np.uint32)
                for i in range(n_listed):
                    longer[i] = tiles[i]
                tiles = longer
            likelihood = 0.0
            for tile in range(n_tiles):
                masses[tile] = total(integrand(problem.rows, n_blocks, work.table, pattern, tile))
                likelihood += masses[tile]
            start = n_listed
            heaviest = 0
            for tile in range(n_tiles):
                heaviest = tile if masses[tile] > masses[heaviest] else heaviest
                # Every tile is written, but the next overwrites a negligible one. That needs no branch.
                tiles[n_listed] = tile
                n_listed += not masses[tile] < negligible * likelihood
            spans[pattern, SPAN_START] = start
            spans[pattern, SPAN_LENGTH] = n_listed - start
            sort_keys[pattern] = group * n_tiles + heaviest

    order = order_by(sort_keys, len(values) * n_tiles)
    sorted_spans = np.empty((n_patterns, 2), np.uint32)
    for pattern in range(n_patterns):
        sorted_spans[pattern, SPAN_START] = spans[order[pattern], SPAN_START]
        sorted_spans[pattern, SPAN_LENGTH] = spans[order[pattern], SPAN_LENGTH]
    rows, counts = reordered(problem.rows, problem.counts, order)
    return rows, counts, order, sorted_spans, tiles
