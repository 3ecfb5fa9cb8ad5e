"""With several factors, each pattern skips the tiles where it has no mass. That holds only near given values."""

import numpy as np

from simmi.kernels.categorical.folding import fold
from simmi.kernels.categorical.likelihood import BinaryProblem, binary_work, integrand, tabulate
from simmi.kernels.categorical.patterns import order_by, reordered
from simmi.kernels.jit import kernel, unsigned
from simmi.kernels.vectors.simd import total


@kernel
def with_fewer_tiles(
    problem: BinaryProblem, values: np.ndarray, negligible: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows, counts, origins, spans and tiles of a problem in which each pattern has only the tiles
    that hold over `negligible` of its posterior. Neighbours use the same tiles, for the cache."""
    work = binary_work(problem)
    (patterns, n_blocks), n_tiles = problem.rows.shape, len(problem.nodes)
    masses, keys, spans = np.empty(n_tiles), np.empty(patterns, np.uint32), np.empty((patterns, 2), np.uint32)
    tiles, used = np.empty(16 * patterns + n_tiles, np.uint32), 0
    for g in range(len(values)):
        fold(values[g], work.folded)
        tabulate(problem, problem.nodes, work)
        for p in range(unsigned(problem.segments[g, 1]), unsigned(problem.segments[g, 2])):
            if used + n_tiles > len(tiles):
                full, tiles = tiles, np.empty(2 * len(tiles), np.uint32)
                for i in range(used):
                    tiles[i] = full[i]
            likelihood, first, peak = 0.0, used, 0
            for t in range(n_tiles):
                masses[t] = total(integrand(problem.rows, n_blocks, work.table, p, t))
                likelihood += masses[t]
            for t in range(n_tiles):
                tiles[used], peak = t, t if masses[t] > masses[peak] else peak
                used += not masses[t] < negligible * likelihood
            spans[p, 0], spans[p, 1], keys[p] = first, used - first, g * n_tiles + peak
    order, sorted_spans = order_by(keys, len(values) * n_tiles), np.empty((patterns, 2), np.uint32)
    for p in range(patterns):
        sorted_spans[p, 0], sorted_spans[p, 1] = spans[order[p], 0], spans[order[p], 1]
    rows, counts = reordered(problem.rows, problem.counts, order)
    return rows, counts, order, sorted_spans, tiles
