"""The marginal likelihood of complete answers to logistic items on one factor, and its gradient.

With folded intercepts c and slopes a, a pattern y tells of the trait z only through its sum s = a . y
(Birnbaum, 1968):

    log P(y) = c . y + F(s),   F(s) = log of the sum over nodes of weight x P(all wrong | z) x exp(s z).

F is smooth, and its derivative is the posterior mean. So the nodes are visited for two or three dozen *knots*, however
many patterns there are, and `chebyshev` does the rest.
"""

import numpy as np

from simmi.kernels.categorical.folding import FIRST_SLOPE, INTERCEPT, fold, pull_back
from simmi.kernels.categorical.likelihood import binary_in_range
from simmi.kernels.fitting.likelihoods import first_row_of, register
from simmi.kernels.jit import formula, helper, inlined, signed, unsigned
from simmi.kernels.summed.chebyshev import Sizes, fit_series, place_knots, to_knots, to_patterns
from simmi.kernels.summed.nodes import Span, start_group, weigh_nodes
from simmi.kernels.summed.problem import (
    FIRST_BUNDLE,
    MOST_KNOTS,
    N_PATTERNS,
    RUN_GROUP,
    SummedProblem,
    SummedWork,
    bundles_for,
    summed_work,
)
from simmi.kernels.vectors.bundles import WIDTH, add_where, bundle_of, load_bundle, narrowed
from simmi.kernels.vectors.simd import add_to, clear, keep_rolled, load, splat, store, total

# A first guess at the knots needed, for each digit of accuracy and each root of the sums' reach. It is then checked.
_KNOTS_PER_DIGIT = 0.32
_FEWEST_KNOTS = 8
_MORE_KNOTS = 1.3  # times as many, after a failed check


@inlined
def _place_patterns(right: np.ndarray, span: Span, work: SummedWork) -> None:
    for bundle in range(len(right)):
        summed = bundle_of(-span.middle)
        for item in range(unsigned(right.shape[1])):
            summed = add_where(right[bundle, item], summed, work.folded[item, FIRST_SLOPE])
        store(work.places, bundle, summed * (1 / span.reach))


@helper
def sum_over_right(right: np.ndarray, by_pattern: np.ndarray, by_item: np.ndarray) -> None:
    """For each of the first items, as many as `by_item` holds, a column's sum over the patterns that have it right."""
    for item in range(unsigned(len(by_item))):
        summed = bundle_of(0.0)
        for bundle in range(unsigned(len(right))):
            summed = add_where(right[bundle, item], summed, load_bundle(by_pattern, bundle))
        by_item[item] = total(summed)


@formula
def _last_terms(coefficients: np.ndarray, n_terms: int) -> float:
    """Two, since a symmetric function has every other one zero."""
    return abs(coefficients[n_terms - 1]) + abs(coefficients[n_terms - 2])


@inlined
def _integrate(
    counts: np.ndarray, priors: np.ndarray, span: Span, sizes: Sizes, work: SummedWork
) -> tuple[float, float]:
    """The run's sum of F, and its likely error. Fills the knots' columns, and `work.people_by_lane`."""
    place_knots(sizes, work)
    to_knots(counts, sizes, work, work.knot_counts)
    is_exact = sizes.knots == sizes.patterns
    # The error is the first terms left out, each times the people's moment of that degree. The last two stand for them.
    moments = 0.0 if is_exact else _last_terms(work.coefficients, sizes.knots) * sizes.knots / 2
    for knot in range(sizes.knots, WIDTH * bundles_for(sizes.knots)):
        work.knot_counts[knot] = 0.0
        keep_rolled()

    clear(work.people_by_lane)
    summed = bundle_of(0.0)
    for bundle in range(bundles_for(sizes.knots)):
        weigh_nodes(span, bundle, priors, work)
        people = load_bundle(work.knot_counts, bundle)
        summed += people * load_bundle(work.knot_logs, bundle)
        people *= load_bundle(work.knot_scales, bundle)
        for node in range(len(work.coordinates)):
            add_to(work.people_by_lane, node, narrowed(load_bundle(work.posteriors, node) * people))
            keep_rolled()
    if is_exact:
        return total(summed), 0.0
    fit_series(work.knot_logs, sizes.knots, work)
    by_chance = np.sqrt(sizes.patterns)
    return total(summed), max(moments, by_chance) * _last_terms(work.coefficients, sizes.knots) / 2


@formula
def run_of(problem: SummedProblem, run: int) -> tuple[np.ndarray, np.ndarray]:
    """Its part of `right`, and its column of `counts`."""
    first = problem.runs[run, FIRST_BUNDLE]
    stop = first + bundles_for(problem.runs[run, N_PATTERNS])
    return problem.right[first:stop], problem.counts[first * WIDTH : stop * WIDTH]


@inlined
def add_run(problem: SummedProblem, run: int, span: Span, work: SummedWork) -> tuple[float, Sizes]:
    """Add a run's part of the gradient to `work.by_folded`. Returns its sum of F, and the knots that served."""
    right, counts = run_of(problem, run)
    n_patterns = problem.runs[run, N_PATTERNS]
    priors = problem.priors[problem.runs[run, FIRST_BUNDLE] :]
    _place_patterns(right, span, work)

    allowance = problem.allowance / len(problem.runs)
    wanted = _FEWEST_KNOTS + _KNOTS_PER_DIGIT * np.sqrt(span.reach) * max(np.log(np.sqrt(n_patterns) / allowance), 0.0)
    while True:
        is_worth_it = wanted + 2 < min(n_patterns, MOST_KNOTS) and not len(priors)
        sizes = Sizes(n_patterns, 2 * signed(wanted / 2) if is_worth_it else n_patterns)
        loglik, error = _integrate(counts, priors, span, sizes, work)
        if error <= allowance:
            break
        wanted *= _MORE_KNOTS

    # A derivative is what was answered less what is expected: by c, of the people; by a, of their traits.
    to_patterns(work.knot_means, sizes, work, work.by_pattern)
    for bundle in range(len(right)):
        store(work.by_pattern, bundle, load_bundle(work.by_pattern, bundle) * load_bundle(counts, bundle))
        keep_rolled()
    sum_over_right(right, work.by_pattern, work.by_item)
    for node in range(len(work.people)):
        work.people[node] = total(load(work.people_by_lane, node))
        keep_rolled()
    for item in range(len(work.by_item)):
        expected = their_traits = splat(0.0)
        for tile in range(len(problem.nodes)):
            at_nodes = load(work.people, tile) * load(work.chances, (item, tile))
            expected += at_nodes
            their_traits += at_nodes * load(work.coordinates, tile)
            keep_rolled()
        work.by_folded[2 * item + INTERCEPT] -= total(expected)
        work.by_folded[2 * item + FIRST_SLOPE] += work.by_item[item] - total(their_traits)
    return loglik, sizes


@inlined
def folded_loglik(problem: SummedProblem, group: int, work: SummedWork) -> float:
    """One group's log-likelihood at `work.folded`. Fills `work.by_folded`."""
    loglik, span = start_group(problem, group, work)
    run = first_row_of(group, problem.runs, signed(RUN_GROUP))
    while run < len(problem.runs) and problem.runs[run, RUN_GROUP] == group:
        loglik += add_run(problem, run, span, work)[0]
        run += 1
    return loglik


@helper
def summed_loglik(
    problem: SummedProblem, group: int, values: np.ndarray, work: SummedWork, gradient: np.ndarray
) -> float:
    """One group's log-likelihood. Fills its `gradient`."""
    fold(values, work.folded)
    loglik = folded_loglik(problem, group, work)
    pull_back(values, signed(1), work.by_folded, gradient)
    return loglik


register(SummedProblem, summed_work, summed_loglik, binary_in_range)
