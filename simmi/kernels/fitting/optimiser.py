"""Maximum likelihood for many related models in one call, for binary and linear problems alike.

Every fit starts from the same point with the inverse information there, bordered with the
parameters that it releases. Its first step is thus a Newton step, and BFGS does the rest.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from simmi.kernels.categorical.likelihood import BinaryProblem, binary_fitting_work, binary_in_range, binary_loglik
from simmi.kernels.fitting.constraints import extra_row, gather, invert, longest_move, move
from simmi.kernels.jit import helper, kernel
from simmi.kernels.linear.likelihood import LinearProblem, linear_in_range, linear_loglik, linear_work
from simmi.kernels.vectors.matrices import add_outer, border, multiply
from simmi.kernels.vectors.simd import LANES, keep_rolled, load_upto, store_upto

CONVERGED, OUT_OF_RANGE, STALLED = 0, 1, 2
_MOST_EVALUATIONS = 1000


def _by_problem(binary: Any, linear: Any) -> Any:
    """One compiled name for both. (A kernel that takes a function as an argument misses the cache.)"""

    def generic(problem: Any, *args: Any) -> Any:
        raise TypeError("only kernels call this")

    options = {name: value for name, value in binary.targetoptions.items() if name != "nopython"}

    @overload(generic, strict=False, jit_options=options)
    def choose(problem: Any, *args: Any) -> Any:
        return {BinaryProblem: binary, LinearProblem: linear}[problem.instance_class].py_func

    return generic


_work = _by_problem(binary_fitting_work, linear_work)
_loglik = _by_problem(binary_loglik, linear_loglik)
_in_range = _by_problem(binary_in_range, linear_in_range)


@helper
def _update_inverse(inverse: np.ndarray, n: int, step: np.ndarray, fall: np.ndarray, solved: np.ndarray) -> None:
    """BFGS, for a `step` over which the gradient fell by `fall`."""
    curvature = 0.0
    for i in range(n):
        curvature += step[i] * fall[i]
    if curvature > 1e-14:
        stretch = 1 + multiply(inverse, n, fall, solved) / curvature
        add_outer(inverse, n, -1 / curvature, step, solved)
        for i in range(n):
            solved[i] -= stretch * step[i]
        add_outer(inverse, n, -1 / curvature, solved, step)
    else:  # not concave along this step: go further next time
        for i in range(n):
            for j in range(n):
                inverse[i, j] *= 2.0


@helper
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(source.shape[0]):
        for j in range(0, source.shape[1], LANES):
            store_upto(target[i], j, source.shape[1], load_upto(source[i], j, source.shape[1]))
            keep_rolled()


@kernel
def maximise(
    problem: Any,
    start: np.ndarray,
    information: np.ndarray,
    slots: np.ndarray,
    p: int,
    extras: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, log-likelihood and status of each model.

    Model m has the p parameters of `slots`, and `extras[bounds[m] : bounds[m + 1]]`. A fit ends by
    taking its next step on trust and adding the predicted gain. It does so once the likely error
    of that prediction, in twice the log-likelihood, is under `tolerance`: the Newton decrement,
    scaled down only as far as the last step showed the quadratic to be right.
    """
    work = _work(problem)
    models, most = len(bounds) - 1, p
    for m in range(models):
        most = max(most, p + bounds[m + 1] - bounds[m])
    fitted, logliks = np.empty((models, start.shape[0], start.shape[1])), np.empty(models)
    statuses = np.empty(models, np.int64)
    start_gradient, gradient, trial = np.empty(start.shape), np.empty(start.shape), np.empty(start.shape)
    score, step, fall, spare = np.empty(most), np.empty(most), np.empty(most), np.empty(most)
    inverse = np.empty((most, most))
    start_inverse, weak = invert(information, slots, p, 1e-4)
    start_loglik = _loglik(problem, start, work, start_gradient)

    for m in range(models):
        own, values, loglik = extras[bounds[m] : bounds[m + 1]], fitted[m], start_loglik
        n = p + len(own)
        _copy(start, values)
        _copy(start_inverse, inverse)
        well_curved = weak < 0  # if not, a small decrement proves little
        for i in range(len(own)):
            extra_row(information, slots, p, own, i, spare)
            well_curved &= border(inverse, p + i, spare, 0.01) > max(0.01 * abs(spare[p + i]), 1.0)
        gather(start_gradient, slots, p, own, score)
        status, evaluations, last_decrement, length = STALLED, 0, 0.0, 1.0
        while evaluations < _MOST_EVALUATIONS and length > 1e-9 and loglik > -np.inf:
            decrement = multiply(inverse, n, score, step)
            move(values, step, slots, p, own, trial)
            longest = longest_move(values, trial)
            if decrement >= 0 and longest < 1 and evaluations:
                # A slow fall, or a third step, means that the information was a poor guide.
                fall_rate = np.sqrt(decrement / last_decrement)
                doubt = 3 * fall_rate + 200 * fall_rate**3 + 4 * longest + (30 if evaluations > 2 else 0)
                if decrement * (doubt if well_curved else 1e5) < tolerance or decrement < 1e-12:
                    _copy(trial, values)
                    loglik, status = loglik + decrement / 2, CONVERGED
                    break
            length = min(length, 1 / max(longest, 1.0))
            for i in range(n):
                step[i] *= length
            move(values, step, slots, p, own, trial)
            reached = _loglik(problem, trial, work, gradient)
            evaluations += 1
            if not reached >= loglik + 1e-4 * length * decrement - 1e-13 * abs(loglik):
                length *= 0.3
                continue
            gather(gradient, slots, p, own, spare)
            for i in range(n):
                fall[i], score[i] = score[i] - spare[i], spare[i]
            _update_inverse(inverse, n, step, fall, spare)
            _copy(trial, values)
            loglik, last_decrement, length = reached, decrement, 1.0
            if not _in_range(problem, values, work):
                status = OUT_OF_RANGE
                break
        logliks[m], statuses[m] = loglik, status
    return fitted, logliks, statuses
