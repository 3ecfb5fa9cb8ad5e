"""The marginal likelihood of one scale (Bock and Aitkin, 1981), and its gradient."""

import numpy as np

from simmi.kernels.categorical.tables import HEADROOM, HEADROOM_DOUBLINGS
from simmi.kernels.factors.folding import fold, unfold
from simmi.kernels.factors.problem import NO_TESTLET, SD_POSITION, START, STOP, Scale, ScaleProblem, Work, work_for
from simmi.kernels.factors.rows import add_to_rows, multiply_rows
from simmi.kernels.factors.sums import Sums, loglik_by_sums
from simmi.kernels.factors.tables import add_gradient, tabulate
from simmi.kernels.fitting.likelihoods import register
from simmi.kernels.jit import allocating, helper, inlined, kernel, unsigned
from simmi.kernels.vectors.curves import log
from simmi.kernels.vectors.matrices import multiply
from simmi.kernels.vectors.simd import LANES, Vector, if_less, keep_rolled, load_upto, splat, store_upto, total

_LEAST_LIKELIHOOD = 1e-290  # with headroom; below it, digits are lost


@inlined
def true_log(likelihood: Vector) -> Vector:
    """Of likelihoods that have headroom."""
    return if_less(likelihood, _LEAST_LIKELIHOOD, -np.inf, log(likelihood, HEADROOM_DOUBLINGS))


@helper
def _integrate(scale: Scale, start: int, stop: int, work: Work) -> None:
    """Put these patterns' likelihoods, with headroom, in `work.logliks`, and add their posteriors to the rows'.

    They go eight at a time, so that no pattern waits for its own division.
    """
    has_priors = len(scale.priors) > 0
    for first in range(start, stop, LANES):
        batch = range(unsigned(first), unsigned(min(first + LANES, stop)))
        for pattern in batch:
            rows = scale.answers.rows[pattern, scale.first_block : scale.stop_block]
            prior = scale.priors[pattern] if has_priors else work.weights
            integrand = work.integrands[pattern % unsigned(LANES)]
            work.logliks[pattern] = multiply_rows(prior, HEADROOM, work.table, rows, integrand)
        for pattern in batch:
            rows = scale.answers.rows[pattern, scale.first_block : scale.stop_block]
            people_per_unit = scale.answers.counts[pattern] / work.logliks[pattern]
            add_to_rows(work.integrands[pattern % unsigned(LANES)], people_per_unit, work.posterior_counts, rows)


@helper
def _take_logs(likelihoods: np.ndarray, counts: np.ndarray, start: int, stop: int) -> float:
    """Replace a stretch of likelihoods that have headroom by their true logs. Returns the sum over people."""
    summed = splat(0.0)
    for first in range(start, stop, LANES):
        store_upto(likelihoods, first, stop, true_log(load_upto(likelihoods, first, stop)))
        summed += load_upto(likelihoods, first, stop) * load_upto(counts, first, stop)
    return total(summed)


@helper
def _group_loglik(scale: Scale, sums: Sums | None, group: int, folded: np.ndarray, work: Work) -> float:
    """Also fills `work.by_folded`; and by tables, the group's part of `work.logliks`.

    `sums` are the scale's. As an argument they let Numba compile only one of the two ways.
    """
    answers = scale.answers
    for position in range(len(folded)):
        work.by_folded[position] = 0.0
    if sums is not None:
        return loglik_by_sums(sums, group, folded, work.by_folded, work.for_sums)  # type: ignore[arg-type]
    if answers.spans[group, START] == answers.spans[group, STOP]:
        return 0.0
    blocks = range(scale.first_block, scale.stop_block)
    for block in blocks:
        tabulate(scale, group, block, folded, work)

    start = answers.spans[group, START]
    stop = answers.spans[group, STOP]
    _integrate(scale, start, stop, work)
    loglik = _take_logs(work.logliks, answers.counts, start, stop)

    for block in blocks:
        add_gradient(scale, group, block, folded, work)
    return loglik


@kernel
def scale_gradients(scale: Scale, folded: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The gradients at each of (points, groups, positions) folded values; and at the last, each pattern's
    log-likelihood and the whole one. A pattern's is undefined outside the `spans`, or if the scale has sums."""
    work = work_for(scale, folded.shape[2])
    gradients = np.empty(folded.shape)
    loglik = 0.0
    for point in range(folded.shape[0]):
        loglik = 0.0
        for group in range(folded.shape[1]):
            loglik += _group_loglik(scale, scale.sums, group, folded[point, group], work)
            for position in range(folded.shape[2]):
                gradients[point, group, position] = work.by_folded[position]
    return gradients, work.logliks, loglik


# What the optimiser needs.


@allocating
def scale_work(problem: ScaleProblem) -> Work:
    return work_for(problem.scale, problem.centre.shape[1])


@helper
def scale_loglik(problem: ScaleProblem, group: int, values: np.ndarray, work: Work, gradient: np.ndarray) -> float:
    """One group's log-likelihood. Fills its `gradient`."""
    n_positions = len(values)
    fold(problem.scale.items, values, work.folded)
    loglik = _group_loglik(problem.scale, problem.scale.sums, group, work.folded, work)
    if len(problem.centre):
        for position in range(n_positions):
            work.distance[position] = work.folded[position] - problem.centre[group, position]
            keep_rolled()
        loglik += problem.constant / len(problem.centre)
        loglik -= multiply(problem.quadratic[group], n_positions, work.distance, work.pull) / 2
        for position in range(n_positions):
            loglik += problem.linear[group, position] * work.distance[position]
            work.by_folded[position] += problem.linear[group, position] - work.pull[position]
            keep_rolled()
    unfold(problem.scale.items, values, work.by_folded, gradient)
    return loglik


@helper
def scale_in_range(problem: ScaleProblem, values: np.ndarray, work: Work) -> bool:
    """Whether no slope, and no testlet's SD, is past the problem's steepest."""
    items = problem.scale.items
    for group in range(len(values)):
        fold(items, values[group], work.folded)
        for item in range(len(items.members)):
            for position in items.slopes[item]:
                if abs(work.folded[position]) > problem.steepest:
                    return False
        for position in items.blocks[:, SD_POSITION]:
            if position != NO_TESTLET and abs(work.folded[position]) > problem.steepest:
                return False
    return True


register(ScaleProblem, scale_work, scale_loglik, scale_in_range)
