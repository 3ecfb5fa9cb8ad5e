"""The information matrix of binary items, for each group by its own values."""

import numpy as np

from simmi.kernels.categorical.folding import fold, pull_back, pull_back_matrix, subtract_bending
from simmi.kernels.categorical.likelihood import (
    BinaryProblem,
    BinaryWork,
    binary_work,
    integrand,
    predictor,
    tabulate,
    weighted_logs,
)
from simmi.kernels.jit import helper, kernel, signed, unsigned
from simmi.kernels.vectors.curves import item_curve
from simmi.kernels.vectors.matrices import add_outer, border
from simmi.kernels.vectors.simd import LANES, add_to, clear, keep_rolled, load, splat, sqrt, store, total, vectors

_CHUNK = 2048  # patterns whose scores are held at once
_NEGLIGIBLE = 2e-6  # the share of a posterior that may be passed over
_BATCH = 16  # rows of a cross-product that stay in the fastest cache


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
                keep_rolled()
            add_to(products, (i, j), s0)
            add_to(products, (i, j + 1), s1)
            add_to(products, (i, j + 2), s2)
            add_to(products, (i, j + 3), s3)
            add_to(products, (i + 1, j), t0)
            add_to(products, (i + 1, j + 1), t1)
            add_to(products, (i + 1, j + 2), t2)
            add_to(products, (i + 1, j + 3), t3)


@helper
def _add_tile(
    work: BinaryWork, probit: bool, nodes: np.ndarray, t: int, pairs: np.ndarray, singles: np.ndarray, outer: np.ndarray
) -> None:
    """Add one tile's share of the gradient to `work.by_lane`, and take its E(f''/f) from `outer`."""
    k, width = work.folded.shape
    for i in range(k):
        if probit:
            bend = 0.0 - predictor(work.folded, nodes, t, i)
        else:
            bend = load(work.curves, (t, 5 * i)) - load(work.curves, (t, 5 * i + 1))
        store(pairs, (i, i), load(singles, (0, i)) * bend)  # bend = F'' / F'
        for e in range(width):
            left = load(nodes, (t, e)) if e else splat(1.0)
            add_to(work.by_lane, (i, e), load(singles, (0, i)) * left)
            for f in range(width):
                both = 0.0 - (left * load(nodes, (t, f)) if f else left)
                for j in range(i + 1):
                    add_to(outer, (i * width + e, j * width + f), load(pairs, (i, j)) * both)
                    keep_rolled()


@kernel
def observed_information(
    problem: BinaryProblem, answers: np.ndarray, values: np.ndarray, beyond: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, float]:
    """The log-likelihood, its gradient, the (groups, D, D) information, and the posterior count
    `beyond` the shared nodes.

    For a pattern with integrand f and posterior expectation E, the information is
    E(f'/f) E(f'/f)' - E(f''/f) (Louis, 1982).
    """
    work = binary_work(problem)
    (k, width), n_blocks, likelihoods = work.folded.shape, problem.rows.shape[1], work.likelihoods
    groups, size, m = values.shape[0], values.shape[1], k * width
    padded_k, padded_m = (k + 3) // 4 * 4, (m + 3) // 4 * 4
    chunk = min(_CHUNK, (len(answers) + LANES - 1) // LANES * LANES)
    terms, pairs, singles = (vectors(signed(_BATCH), padded_k), vectors(padded_k, padded_k), vectors(signed(1), k))
    scores, outer = vectors(chunk // LANES, padded_m), vectors(padded_m, padded_m)
    masses, matrix, half = np.empty((len(problem.nodes), chunk)), np.empty((m, m)), np.empty((size, m))
    gradient, information = np.empty((groups, size)), np.empty((groups, size, size))
    outside, segment = 0.0, signed(0)
    clear(terms)
    for g in range(groups):
        fold(values[g], work.folded)
        clear(outer)
        clear(work.by_lane)
        while segment < len(problem.segments) and problem.segments[segment, 0] == g:
            _, start, stop, own = problem.segments[segment]
            nodes = problem.nodes if own < 0 else problem.own_nodes[own : own + 1]
            segment += 1
            tabulate(problem, nodes, work)
            for first in range(start, stop, chunk):
                count = min(chunk, stop - first)
                filled = scores[: (count + LANES - 1) // LANES]
                clear(filled)
                for i in range(count):
                    p = unsigned(first + i)
                    likelihoods[p] = 0.0
                    for t in range(len(nodes)):
                        masses[t, i] = total(integrand(problem.rows, n_blocks, work.table, p, t))
                        likelihoods[p] += masses[t, i]
                        keep_rolled()
                for t in range(len(nodes)):
                    clear(pairs)
                    clear(singles)
                    held = 0
                    for i in range(count):
                        p = unsigned(first + i)
                        if masses[t, i] * len(nodes) <= _NEGLIGIBLE * likelihoods[p]:
                            continue
                        posterior = integrand(problem.rows, n_blocks, work.table, p, t) * (1 / likelihoods[p])
                        if own < 0:
                            outside += problem.counts[p] * total(posterior * load(beyond, t))
                        # Terms and scores are scaled by the root of the count, for their cross-products.
                        weight, given = sqrt(posterior), answers[problem.origins[p]]
                        root = weight * np.sqrt(problem.counts[p])
                        first_design, own_scores = weight * load(nodes, (t, 1)), scores[i >> 3, :, i & 7]
                        for j in range(k):
                            term = root * load(work.curves, (t, 5 * j + 3 + given[j]))
                            store(terms, (held, j), term)
                            add_to(singles, (0, j), term * root)
                            own_scores[unsigned(j * width)] += total(term * weight)
                            own_scores[unsigned(j * width + 1)] += total(term * first_design)
                            keep_rolled()
                        for f in range(2, width):
                            design = weight * load(nodes, (t, f))
                            for j in range(k):
                                own_scores[unsigned(j * width + f)] += total(load(terms, (held, j)) * design)
                                keep_rolled()
                        held += 1
                        if held == _BATCH:
                            _add_cross_products(terms[:held], pairs)
                            held = 0
                    _add_cross_products(terms[:held], pairs)
                    _add_tile(work, problem.probit, nodes, t, pairs, singles, outer)
                for batch in range(0, len(filled), _BATCH):
                    _add_cross_products(filled[batch : batch + _BATCH], outer)
        for i in range(m):
            work.by_folded[i] = total(load(work.by_lane, i))
            for j in range(i + 1):
                matrix[i, j] = matrix[j, i] = total(load(outer, (i, j)))
        pull_back(values[g], width - 1, work.by_folded, gradient[g])
        pull_back_matrix(values[g], width - 1, matrix, half, information[g])
        subtract_bending(width - 1, work.by_folded, information[g])
    return weighted_logs(problem.counts, likelihoods), gradient, information, outside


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
            for e in range(q):
                for f in range(q):
                    add_outer(matrix, m, -mass * inverse[e, f], shared[e], shared[f])
        pull_back_matrix(values[g], q, matrix, half, information[g])
    return information
