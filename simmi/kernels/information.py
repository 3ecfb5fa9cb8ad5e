"""The information matrix of binary items, for each group by its own values."""

import numpy as np

from simmi.kernels.curves import item_curve
from simmi.kernels.folding import fold, pull_back, pull_back_matrix, subtract_bending
from simmi.kernels.jit import helper, kernel
from simmi.kernels.likelihood import BinaryProblem, BinaryWork, binary_work, integrand, predictor, tabulate
from simmi.kernels.matrices import border
from simmi.kernels.simd import LANES, add_to, load, splat, sqrt, store, total, vectors

_CHUNK = 2048  # patterns whose scores are held at once
_BATCH = 16  # rows of a cross-product that stay in the fastest cache


@helper
def _clear(array: np.ndarray) -> None:
    for i in range(array.shape[0]):
        for j in range(array.shape[1]):
            store(array, (i, j), 0.0)


@helper
def _add_cross_products(terms: np.ndarray, products: np.ndarray) -> None:
    """products[i, j] += sum over n of terms[n, i] * terms[n, j], for j <= i, in 2 x 4 register blocks."""
    for i in range(0, terms.shape[1], 2):
        for j in range(0, i + 1, 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(0.0)
            for n in range(len(terms)):
                s, t = load(terms, (n, i)), load(terms, (n, i + 1))
                x0, x1 = load(terms, (n, j)), load(terms, (n, j + 1))
                x2, x3 = load(terms, (n, j + 2)), load(terms, (n, j + 3))
                s0, s1, s2, s3 = s0 + s * x0, s1 + s * x1, s2 + s * x2, s3 + s * x3
                t0, t1, t2, t3 = t0 + t * x0, t1 + t * x1, t2 + t * x2, t3 + t * x3
            add_to(products, (i, j), s0)
            add_to(products, (i, j + 1), s1)
            add_to(products, (i, j + 2), s2)
            add_to(products, (i, j + 3), s3)
            add_to(products, (i + 1, j), t0)
            add_to(products, (i + 1, j + 1), t1)
            add_to(products, (i + 1, j + 2), t2)
            add_to(products, (i + 1, j + 3), t3)


@helper
def _subtract_tile(
    problem: BinaryProblem, work: BinaryWork, t: int, pairs: np.ndarray, singles: np.ndarray, matrix: np.ndarray
) -> None:
    """Take one tile's posterior sum of (second derivative of the integrand) / integrand from `matrix`."""
    k, width = work.folded.shape
    for i in range(k):
        if problem.probit:
            bend = 0.0 - predictor(work.folded, problem.nodes, t, i)
        else:
            bend = load(work.curves, (t, 5 * i)) - load(work.curves, (t, 5 * i + 1))
        store(pairs, (i, i), load(singles, (0, i)) * bend)  # bend = F'' / F'
        for e in range(width):
            left = load(problem.nodes, (t, e)) if e else splat(1.0)
            for f in range(width):
                both = left * load(problem.nodes, (t, f)) if f else left
                for j in range(i + 1):
                    matrix[i * width + e, j * width + f] -= total(load(pairs, (i, j)) * both)


@kernel
def observed_information(
    problem: BinaryProblem, answers: np.ndarray, values: np.ndarray, negligible: float
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood, its gradient, the (groups, D, D) information and each node's posterior count.

    For a pattern with integrand f and posterior expectation E, the information is
    E(f'/f) E(f'/f)' - E(f''/f) (Louis, 1982). `answers` is (patterns, items). Tiles that together
    hold a `negligible` share of a pattern's posterior are passed over.
    """
    work = binary_work(problem)
    (k, width), n_tiles, n_blocks = work.folded.shape, len(problem.nodes), problem.rows.shape[1]
    groups, size, m = values.shape[0], values.shape[1], k * width
    padded_k, padded_m = (k + 3) // 4 * 4, (m + 3) // 4 * 4
    chunk = min(_CHUNK, (len(answers) + LANES - 1) // LANES * LANES)
    masses, likelihoods = np.empty((n_tiles, chunk)), work.likelihoods
    terms, pairs, singles = vectors(np.int64(_BATCH), padded_k), vectors(padded_k, padded_k), vectors(np.int64(1), k)
    scores, outer = vectors(chunk // LANES, padded_m), vectors(padded_m, padded_m)
    half = np.empty((size, m))
    loglik, gradient, information = 0.0, np.empty((groups, size)), np.empty((groups, size, size))
    posterior = np.zeros(n_tiles * LANES)
    _clear(terms)
    for g in range(groups):
        tabulate(problem, values[g], work)
        matrix, by_folded = np.zeros((m, m)), np.zeros(m)
        _clear(outer)
        for first in range(np.int64(problem.bounds[g]), np.int64(problem.bounds[g + 1]), chunk):
            count = min(chunk, np.int64(problem.bounds[g + 1]) - first)
            filled = scores[: (count + LANES - 1) // LANES]
            _clear(filled)
            for p in range(count):
                likelihoods[p] = 0.0
                for t in range(n_tiles):
                    masses[t, p] = total(integrand(problem.rows, n_blocks, work.table, first + p, t))
                    likelihoods[p] += masses[t, p]
                loglik += problem.counts[first + p] * np.log(likelihoods[p])
            for t in range(n_tiles):
                _clear(pairs)
                _clear(singles)
                held = 0
                for p in range(count):
                    if masses[t, p] * n_tiles <= negligible * likelihoods[p]:
                        continue
                    product = integrand(problem.rows, n_blocks, work.table, first + p, t)
                    product *= problem.counts[first + p] / likelihoods[p]
                    add_to(posterior, t, product)
                    root = sqrt(product)
                    for j in range(k):
                        term = root * load(work.curves, (t, 5 * j + 2 + answers[first + p, j]))
                        store(terms, (held, j), term)
                        add_to(singles, (0, j), term * root)
                    # Scores are scaled by the root of the count, ready for their cross-product.
                    weight = root * (1 / np.sqrt(problem.counts[first + p]))
                    for f in range(width):
                        design = weight * load(problem.nodes, (t, f)) if f else weight
                        for j in range(k):
                            scores[p >> 3, j * width + f, p & 7] += total(load(terms, (held, j)) * design)
                    held += 1
                    if held == _BATCH:
                        _add_cross_products(terms[:held], pairs)
                        held = 0
                _add_cross_products(terms[:held], pairs)
                _subtract_tile(problem, work, t, pairs, singles, matrix)
                for j in range(k):
                    for f in range(width):
                        summed = load(singles, (0, j))
                        by_folded[j * width + f] += total(summed * load(problem.nodes, (t, f)) if f else summed)
            for start in range(0, len(filled), _BATCH):
                _add_cross_products(filled[start : start + _BATCH], outer)
        for i in range(m):
            for j in range(i + 1):
                matrix[i, j] += total(load(outer, (i, j)))
                matrix[j, i] = matrix[i, j]
        pull_back(values[g], width - 1, by_folded, gradient[g])
        pull_back_matrix(values[g], width - 1, matrix, half, information[g])
        subtract_bending(width - 1, by_folded, information[g])
    return loglik, gradient, information, posterior


@kernel
def rough_information(values: np.ndarray, answered: np.ndarray, q: int, probit: bool) -> np.ndarray:
    """A cheap, positive stand-in for the information, with which to start a fit.

    It is what the items would tell about their coefficients at known traits, less what estimating
    the traits uses up, averaged over 2q + 1 points. `answered` is (groups, items) counts.
    """
    (groups, k), size, width = answered.shape, values.shape[1], q + 1
    m = k * width
    folded, half, information = np.empty((k, width)), np.empty((size, m)), np.empty((groups, size, size))
    weights, design = np.empty(k), np.empty(width)
    precision, inverse, shared = np.empty((q, q)), np.empty((q, q)), np.empty((q, m))
    for g in range(groups):
        fold(values[g], folded)
        matrix, people = np.zeros((m, m)), 1
        for j in range(k):
            people = max(people, answered[g, j])
        for point in range(2 * q + 1):
            mass = people * (0.5 if point else 2.0) / (q + 2)
            for f in range(width):
                design[f] = (point & 1) * 2.0 - 1.0 if f == (point + 1) // 2 else 0.0
                design[f] *= np.sqrt(q + 2.0)
            design[0] = 1.0
            for j in range(k):
                eta = 0.0
                for f in range(width):
                    eta += folded[j, f] * design[f]
                _, _, by_wrong, by_right = item_curve(splat(eta), probit)
                weights[j] = (0.005 - total(by_wrong * by_right) / LANES) * answered[g, j] / people
                for e in range(width):
                    for f in range(width):
                        matrix[j * width + e, j * width + f] += mass * weights[j] * design[e] * design[f]
                    for f in range(q):
                        shared[f, j * width + e] = weights[j] * design[e] * folded[j, 1 + f]
            for e in range(q):
                for f in range(e + 1):
                    precision[e, f] = e == f
                    for j in range(k):
                        precision[e, f] += weights[j] * folded[j, 1 + e] * folded[j, 1 + f]
                border(inverse, e, precision[e], 0.0)
            for i in range(m):
                for e in range(q):
                    scale = 0.0
                    for f in range(q):
                        scale += mass * inverse[e, f] * shared[f, i]
                    for j in range(m):
                        matrix[i, j] -= scale * shared[e, j]
        pull_back_matrix(values[g], q, matrix, half, information[g])
    return information
