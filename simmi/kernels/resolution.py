"""How fine the nodes must be for given values, and which of them each pattern needs."""

import numpy as np

from simmi.kernels.curves import exp, item_curve
from simmi.kernels.folding import fold
from simmi.kernels.jit import kernel
from simmi.kernels.likelihood import BinaryProblem, binary_work, integrand, tabulate
from simmi.kernels.simd import LANES, load, splat, store, total

_PROBES = np.linspace(-2.1, 2.1, LANES)


@kernel
def demands(models: np.ndarray, centre: np.ndarray, k: int, q: int, probit: bool, digits: float) -> np.ndarray:
    """For each of (models, groups, D) values: the grid step that it needs, its steepest slope, and
    how far its item curves have moved from those of `centre`.

    The trapezoid rule with step h errs by about exp(-2 pi y / h) times the integrand's growth at
    y above the real line, exp(precision * y^2 / 2), for any y short of the logistic's pole at
    pi / slope. The step is the widest for which some y brings that down to exp(-digits).
    """
    folded, origin, peaks = np.empty((k, q + 1)), np.empty((k, q + 1)), np.empty(LANES)
    results = np.zeros((len(models), 3))
    for m in range(len(models)):
        frequency = 0.0
        for g in range(models.shape[1]):
            fold(models[m, g], folded)
            fold(centre[g], origin)
            moved = 0.0
            for j in range(k):
                moved += (folded[j, 0] - origin[j, 0]) ** 2
            for f in range(1, q + 1):
                steepest, information = 1e-9, splat(1.0)
                for j in range(k):
                    slope = folded[j, f]
                    steepest = max(steepest, abs(slope))
                    moved += 4 * (slope - origin[j, f]) ** 2
                    eta = folded[j, 0] + slope * load(_PROBES, 0)
                    if probit:
                        information += exp(eta * eta * -0.125) * (0.8 * slope * slope)
                    else:
                        wrong, right, _, _ = item_curve(eta, probit)
                        information += wrong * right * (slope * slope)
                store(peaks, 0, information)
                precision = 1 + steepest**2 * (1.0 if probit else 0.25)
                for lane in range(LANES):
                    precision = max(precision, peaks[lane])
                height = np.sqrt(2 * digits / precision)
                if not probit:
                    height = min(height, 0.95 * np.pi / steepest)
                frequency = max(frequency, digits / height + precision * height / 2)
                results[m, 1] = max(results[m, 1], steepest)
            results[m, 2] = max(results[m, 2], np.sqrt(moved) * (0.85 if probit else 0.5))
        results[m, 0] = 2 * np.pi / frequency
    return results


@kernel
def prune(problem: BinaryProblem, values: np.ndarray, negligible: float) -> BinaryProblem:
    """The problem with, for each pattern, only the tiles that hold over `negligible` of its posterior.

    Patterns are reordered so that neighbours use the same tiles, for the cache and the branch predictor.
    """
    work = binary_work(problem)
    (patterns, n_blocks), n_tiles = problem.rows.shape, len(problem.nodes)
    masses, keys = np.empty(n_tiles), np.empty(patterns, np.int64)
    spans, tiles, used = np.empty((patterns, 2), np.uint32), np.empty(4 * patterns + n_tiles, np.uint16), 0
    starts = np.zeros(len(values) * n_tiles * 4 + 1, np.int64)
    for g in range(len(values)):
        tabulate(problem, values[g], work)
        for p in range(np.int64(problem.bounds[g]), np.int64(problem.bounds[g + 1])):
            if used + n_tiles > len(tiles):
                full, tiles = tiles, np.empty(2 * len(tiles), np.uint16)
                for i in range(used):
                    tiles[i] = full[i]
            likelihood, first = 0.0, used
            for t in range(n_tiles):
                masses[t] = total(integrand(problem.rows, n_blocks, work.table, p, t))
                likelihood += masses[t]
            for t in range(n_tiles):
                tiles[used] = t
                used += not masses[t] < negligible * likelihood
            spans[p, 0], spans[p, 1] = first, used - first
            keys[p] = (g * n_tiles + tiles[first]) * 4 + min(used - first - 1, 3)
            starts[keys[p] + 1] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    rows, sorted_spans = np.empty((patterns, n_blocks), np.uint16), np.empty((patterns, 2), np.uint32)
    counts = np.zeros(len(problem.counts))
    for p in range(patterns):
        place = starts[keys[p]]
        starts[keys[p]] += 1
        counts[place], sorted_spans[place, 0], sorted_spans[place, 1] = problem.counts[p], spans[p, 0], spans[p, 1]
        for b in range(n_blocks):
            rows[place, b] = problem.rows[p, b]
    return BinaryProblem(
        rows, counts, problem.bounds, problem.blocks, problem.radix, problem.probit, problem.nodes,
        problem.step, problem.steepest, sorted_spans, tiles,
    )  # fmt: skip
