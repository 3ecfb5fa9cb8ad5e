"""How fine the nodes must be for given values, and whether nodes chosen for other values still serve.

The limits here are empirical; `benchmarks/accuracy.py` measures the errors that they let through.
"""

import numpy as np

from simmi.kernels.categorical.folding import FIRST_SLOPE, INTERCEPT, fold
from simmi.kernels.categorical.problem import BinaryProblem
from simmi.kernels.categorical.sentinels import MOST_ERROR, binning_error, nudged
from simmi.kernels.fitting.climb import CONVERGED
from simmi.kernels.jit import formula, kernel
from simmi.kernels.vectors.curves import exp, item_curve
from simmi.kernels.vectors.simd import LANES, absolute, largest, load, splat, sqrt, store, vectors

# The rows of `demands`.
STEP = 0  # the grid step that the values need
STEEPEST = 1  # their steepest slope
TILT = 2  # how far they move people's posteriors from where the centre has them, in posterior SDs
JUMP = 3  # the largest change from the centre in an item's predictor
_N_DEMANDS = 4

# The levels of doubt about a fit.
SERVED = 0
NEEDS_OWN_NODES = 1  # a problem made around the fit would serve
NEEDS_CAREFUL_FIT = 2  # the fit failed, or went too far for the information to guide it

_PROBES = np.linspace(-2.1, 2.1, LANES)  # traits, in SDs, at which posteriors are judged
_FAR_TRAIT = 2  # SDs from the mean, where a change of slope is counted as a jump
_LEAST_SLOPE = 1e-9  # keeps flat items from dividing by zero
_NEAR_POLE = 0.95  # how much of the way to the logistic's pole the error bound may go
_LOGISTIC_INFORMATION = 0.25  # the most that an answer tells about its predictor
_PROBIT_INFORMATION = 1.0  # the same, reached by a surprising answer
# A probit item's usual information is taken as the wide bell _BELL_HEIGHT exp(-_BELL_DECAY predictor^2).
_BELL_HEIGHT = 0.8
_BELL_DECAY = 0.125
_CHANGE_SCATTER = 0.25  # how much of a squared change in the predictor shows as scatter between people

_LOGITS_PER_PROBIT = 1.7  # the limits on jumps are in logits
_SMALL_JUMP = 0.8  # after this, most of the grid's error cancels against M0's,
_SMALL_JUMP_SLACK = 1.15  # so the step may be this much too long
_MOST_JUMP_IN_BINS = 1.5
_MOST_JUMP = 3  # for which M0's information is still a guide
_MOST_TILT = 0.7  # that bins and pruning allow for
_SMALL_TILT = 0.25  # under this, the bins' error is foreseen from their error after a nudge:
_ERROR_PER_JUMP = 16  # it is at most that error x _ERROR_PER_JUMP x jump x exp(_ERROR_GROWTH x jump)
_ERROR_GROWTH = 5


@formula
def needed_frequency(precision: float, steepest: float, probit: bool, digits: float) -> float:
    """2 pi / step, for the longest step that integrates a posterior to a relative error of exp(-digits).

    The trapezoid rule with step h errs by about exp(-2 pi y / h) times the integrand's growth at a
    height y above the real line, exp(precision y^2 / 2), for any y short of the logistic's pole at
    pi / slope (Trefethen and Weideman, 2014, SIAM Review 56). This takes the best such y.
    """
    highest = np.inf if probit else _NEAR_POLE * np.pi / steepest
    height = min(np.sqrt(2 * digits / precision), highest)
    return digits / height + precision * height / 2


@kernel
def demands(
    models: np.ndarray, centre: np.ndarray, n_items: int, n_factors: int, probit: bool, digits: float
) -> np.ndarray:
    """The rows STEP, STEEPEST, TILT and JUMP, with a column for each model: the worst over groups and axes.

    `models` is (models, groups, values), all near `centre`, which is (groups, values).
    """
    folded = np.empty((n_items, n_factors + 1))
    at_centre = np.empty((n_items, n_factors + 1))
    answer_information = vectors(n_factors + 1, n_items)  # about the predictor, at the probes along each axis
    results = np.zeros((_N_DEMANDS, len(models)))
    probes = load(_PROBES, 0)
    most_information = _PROBIT_INFORMATION if probit else _LOGISTIC_INFORMATION
    for group in range(len(centre)):
        fold(centre[group], at_centre)
        for axis in range(FIRST_SLOPE, n_factors + 1):
            for item in range(n_items):
                predictor = at_centre[item, INTERCEPT] + at_centre[item, axis] * probes
                if probit:
                    store(answer_information, (axis, item), exp(predictor * predictor * -_BELL_DECAY) * _BELL_HEIGHT)
                else:
                    wrong, right, _, _ = item_curve(predictor, False)
                    store(answer_information, (axis, item), wrong * right)

        for model in range(len(models)):
            fold(models[model, group], folded)
            for axis in range(FIRST_SLOPE, n_factors + 1):
                steepest = _LEAST_SLOPE
                jump = 0.0
                information = splat(1.0)  # about the trait; this much is the prior's
                pull = scatter = splat(0.0)  # the mean and variance of the change in a person's score function
                for item in range(n_items):
                    slope = folded[item, axis]
                    shift = folded[item, INTERCEPT] - at_centre[item, INTERCEPT]
                    turn = slope - at_centre[item, axis]
                    steepest = max(steepest, abs(slope))
                    jump = max(jump, abs(shift), _FAR_TRAIT * abs(turn))
                    weight = load(answer_information, (axis, item))
                    change = (shift + turn * probes) * slope
                    information += weight * (slope * slope)
                    pull += weight * change
                    scatter += weight * (turn * turn + change * change * _CHANGE_SCATTER)
                # The steepest item may peak between the probes.
                precision = max(largest(information), 1 + steepest**2 * most_information)
                frequency = needed_frequency(precision, steepest, probit, digits)
                tilt = largest((absolute(pull) + sqrt(scatter)) / sqrt(information))
                results[STEP, model] = max(results[STEP, model], frequency)  # made a step below
                results[STEEPEST, model] = max(results[STEEPEST, model], steepest)
                results[TILT, model] = max(results[TILT, model], tilt)
                results[JUMP, model] = max(results[JUMP, model], jump)
    for model in range(len(models)):
        results[STEP, model] = 2 * np.pi / results[STEP, model]
    return results


@formula
def _jump_in_logits(needs: np.ndarray, model: int, probit: bool) -> float:
    return needs[JUMP, model] * (_LOGITS_PER_PROBIT if probit else 1.0)


@kernel
def grid_doubts(needs: np.ndarray, statuses: np.ndarray, probit: bool, step: float, finest: float) -> np.ndarray:
    """SERVED, NEEDS_OWN_NODES or NEEDS_CAREFUL_FIT, for each fit on a grid with this step.

    `needs` comes from `demands`, and `statuses` from `maximise`. A grid whose step is `finest` cannot be improved on.
    """
    levels = np.empty(len(statuses), np.int64)
    for model in range(len(levels)):
        jump = _jump_in_logits(needs, model, probit)
        longest_step = needs[STEP, model] * (_SMALL_JUMP_SLACK if jump < _SMALL_JUMP else 1.0)
        if statuses[model] != CONVERGED or jump > _MOST_JUMP:
            levels[model] = NEEDS_CAREFUL_FIT
        elif step > finest and step > longest_step:
            levels[model] = NEEDS_OWN_NODES
        else:
            levels[model] = SERVED
    return levels


@kernel
def add_short_cut_doubts(
    problem: BinaryProblem,
    answers: np.ndarray,
    fitted: np.ndarray,
    centre: np.ndarray,
    needs: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Raise the `levels` of the fits that went too far for the bins, or the pruning, that were made around `centre`."""
    has_bins = len(problem.own_nodes) > 0
    nudge_error = binning_error(problem, answers, nudged(centre, answers.shape[1])) if has_bins else 0.0
    for model in range(len(fitted)):
        if levels[model] != SERVED:
            continue
        jump = _jump_in_logits(needs, model, problem.probit)
        tilt = needs[TILT, model]
        if tilt > _MOST_TILT or (has_bins and jump > _MOST_JUMP_IN_BINS):
            levels[model] = NEEDS_OWN_NODES
        elif has_bins:
            # Measuring costs a tenth of a fit, so it is skipped where the nudge leaves a wide margin.
            foreseen_error = nudge_error * _ERROR_PER_JUMP * jump * np.exp(_ERROR_GROWTH * jump)
            must_measure = tilt > _SMALL_TILT or foreseen_error > MOST_ERROR
            if must_measure and not binning_error(problem, answers, fitted[model]) < MOST_ERROR:
                levels[model] = NEEDS_OWN_NODES
