"""BFGS with backtracking (Nocedal and Wright, 2006, Numerical Optimization, chapters 3 and 6), for many models.

A *guide* stands for each model's inverse information. It starts from the information at one point, so that the first
step is about Newton's, and learns from the later ones. `dense` and `sparse` have the kinds of guide.

The *decrement*, score' inv(information) score, is twice the gain that the next step promises.
"""

from typing import Any

import numpy as np

from simmi.kernels.fitting.constraints import gather, longest_move, move
from simmi.kernels.fitting.likelihoods import is_in_range, loglik_of, work_for
from simmi.kernels.jit import by_class, formula, helper, signed
from simmi.kernels.vectors.matrices import copy_into

# How a fit ended.
CONVERGED = 0
OUT_OF_RANGE = 1  # it left the values that the problem can evaluate
STALLED = 2

# The line search.
_MOST_EVALUATIONS = 1000
_LONGEST_MOVE = 1.0  # in one step, as `longest_move` measures it
_SUFFICIENT_GAIN = 1e-4  # Armijo's share of the gain that the slope promises
_ROUNDING = 1e-13  # the relative error of a log-likelihood
_BACKTRACK = 0.3  # shortens a step that gained too little
_SHORTEST_STEP = 1e-9  # as a share of the full one
_LEAST_CURVATURE = 1e-14  # along a step, for BFGS to divide by

# The likely error of a promised gain, as a multiple of it. These are empirical: `benchmarks/accuracy.py`
# measures the errors that they let through.
_DOUBT_PER_RATE = 3
_DOUBT_PER_CUBED_RATE = 200
_DOUBT_PER_MOVE = 4
_USUAL_EVALUATIONS = 2
_MOST_ROUTINE_EVALUATIONS = 5  # of a release among many groups; more may mean a drift to a boundary
_DOUBT_IF_SLOW = 30
_DOUBT_IF_ILL_CURVED = 1e5
FULL_CAUTION = 1.0  # see `_likely_error`
_NO_GAIN = 1e-12  # a decrement that is lost in rounding

# What a guide does, where H is its inverse information for `size` parameters.
# begin(guide, size, model, extras, step) sets H up for a model. It returns whether H is well curved, and 0; or, if the
# model starts away from the others, the decrement of the `step` that leads there.
begin = by_class(helper)
times = by_class(helper)  # times(guide, size, vector, product) sets product = H vector, and returns vector' H vector
add_pair = by_class(helper)  # add_pair(guide, size, left, right): H += left right' + right left'
double = by_class(helper)  # double(guide, size): H *= 2


@formula
def _likely_error(decrement: float, last_decrement: float, longest: float, evaluations: int, caution: float) -> float:
    """How wrong the decrement may be. It is trusted as far as the last step showed the quadratic to be right.

    A slow fall in the decrement, a long move or a third step means that the information was a poor guide. The
    decrement may then be small by luck, and `caution` weighs that risk.
    """
    rate = np.sqrt(decrement / last_decrement)
    by_luck = _DOUBT_PER_CUBED_RATE * rate**3 + (_DOUBT_IF_SLOW if evaluations > _USUAL_EVALUATIONS else 0)
    return decrement * (_DOUBT_PER_RATE * rate + _DOUBT_PER_MOVE * longest + caution * by_luck)


@helper
def _learn(guide: Any, size: int, step: np.ndarray, fall: np.ndarray, scratch: np.ndarray) -> None:
    """The BFGS update of the guide H, for a step s over which the score fell by y:

    H += ((1 + y'Hy / s'y) s s' - s y'H - H y s') / s'y.
    """
    curvature = 0.0
    for i in range(size):
        curvature += step[i] * fall[i]
    if curvature > _LEAST_CURVATURE:
        stretch = 1 + times(guide, size, fall, scratch) / curvature
        for i in range(size):
            scratch[i] = (stretch / 2 * step[i] - scratch[i]) / curvature
        add_pair(guide, size, step, scratch)
    else:  # not concave along this step: go twice as far next time
        double(guide, size)


@formula
def most_parameters(n_slots: int, bounds: np.ndarray) -> int:
    """Those of the model with the most extras."""
    most = n_slots
    for model in range(len(bounds) - 1):
        most = max(most, n_slots + bounds[model + 1] - bounds[model])
    return most


@formula  # since each level of callers would compile the likelihood again
def climb_each(
    problem: Any,
    start: np.ndarray,
    guide: Any,
    slots: np.ndarray,
    n_slots: int,
    extras: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
    routine_caution: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """See `optimiser.maximise`. A fit ends by taking its next step on trust and adding the promised gain."""
    work = work_for(problem)
    n_models = len(bounds) - 1
    longest_vector = most_parameters(n_slots, bounds)
    fitted = np.empty((n_models, start.shape[0], start.shape[1]))
    logliks = np.empty(n_models)
    statuses = np.empty(n_models, np.int64)
    trial = np.empty(start.shape)
    gradient = np.empty(start.shape)
    score = np.empty(longest_vector)
    step = np.empty(longest_vector)
    fall = np.empty(longest_vector)
    scratch = np.empty(longest_vector)
    start_gradient = np.empty(start.shape)
    start_loglik = loglik_of(problem, start, work, start_gradient)

    for model in range(n_models):
        released = extras[bounds[model] : bounds[model + 1]]
        size = n_slots + len(released)
        values = fitted[model]
        well_curved, last_decrement = begin(guide, size, model, released, step)
        starts_with_step = last_decrement > 0
        if starts_with_step:
            move(start, step, slots, n_slots, released, values)
            loglik = loglik_of(problem, values, work, gradient) if is_in_range(problem, values, work) else -np.inf
            gather(gradient, slots, n_slots, released, score)
        else:
            copy_into(start, values)
            loglik = start_loglik
            gather(start_gradient, slots, n_slots, released, score)
        evaluations = signed(starts_with_step)
        status = STALLED
        length = 1.0  # the share of the full step to try
        while evaluations < _MOST_EVALUATIONS and length > _SHORTEST_STEP and loglik > -np.inf:
            # Stop if the full step can be taken on trust.
            decrement = times(guide, size, score, step)
            move(values, step, slots, n_slots, released, trial)
            longest = longest_move(values, trial)
            if decrement >= 0 and longest < _LONGEST_MOVE and evaluations > 0:
                error = decrement * _DOUBT_IF_ILL_CURVED
                if well_curved:
                    is_routine = len(released) > 0 and evaluations <= _MOST_ROUTINE_EVALUATIONS
                    caution = routine_caution if is_routine else FULL_CAUTION
                    error = _likely_error(decrement, last_decrement, longest, evaluations, caution)
                if error < tolerance or decrement < _NO_GAIN:
                    copy_into(trial, values)
                    loglik += decrement / 2
                    # A start that is level but ill curved may be a saddle.
                    status = CONVERGED if well_curved or evaluations > 1 else STALLED
                    break

            # Try it, or part of it.
            length = min(length, _LONGEST_MOVE / max(longest, _LONGEST_MOVE))
            if length < 1:
                for i in range(size):
                    step[i] *= length
                move(values, step, slots, n_slots, released, trial)
            reached = loglik_of(problem, trial, work, gradient)
            evaluations += 1
            if not reached >= loglik + _SUFFICIENT_GAIN * length * decrement - _ROUNDING * abs(loglik):
                length *= _BACKTRACK
                continue

            # Accept it, and learn from how the score changed.
            gather(gradient, slots, n_slots, released, scratch)
            for i in range(size):
                fall[i] = score[i] - scratch[i]
                score[i] = scratch[i]
            _learn(guide, size, step, fall, scratch)
            copy_into(trial, values)
            loglik = reached
            last_decrement = decrement
            length = 1.0
            if not is_in_range(problem, values, work):
                status = OUT_OF_RANGE
                break
        logliks[model] = loglik
        statuses[model] = status
    return fitted, logliks, statuses
