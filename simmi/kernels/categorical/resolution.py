"""How fine the nodes must be for given values, and whether nodes chosen for other values still serve."""

import numpy as np

from simmi.kernels.categorical.folding import fold
from simmi.kernels.categorical.likelihood import BinaryProblem
from simmi.kernels.categorical.sentinels import MOST_ERROR, binning_error, nudged
from simmi.kernels.fitting.optimiser import CONVERGED
from simmi.kernels.jit import kernel
from simmi.kernels.vectors.curves import exp, item_curve
from simmi.kernels.vectors.simd import LANES, absolute, largest, load, splat, sqrt, store, vectors

_PROBES = np.linspace(-2.1, 2.1, LANES)
STEP, STEEPEST, TILT, JUMP = range(4)
_MOST_TILT = 0.7  # that bins and pruning allow for


@kernel
def demands(models: np.ndarray, centre: np.ndarray, k: int, q: int, probit: bool, digits: float) -> np.ndarray:
    """Four rows, with a column for each of (models, groups, D) values near `centre`.

    STEP is the grid step that they need. The trapezoid rule with step h errs by about
    exp(-2 pi y / h) times the integrand's growth at y above the real line, exp(precision * y^2 / 2),
    for any y short of the logistic's pole at pi / slope; some y must bring that to exp(-digits).
    STEEPEST is their steepest slope. TILT is how far they move people's posteriors from where
    `centre` has them, in posterior SDs. JUMP is the largest change in a folded coefficient.
    """
    folded, origin, weights = np.empty((k, q + 1)), np.empty((k, q + 1)), vectors(q + 1, k)
    results, probes = np.zeros((4, len(models))), load(_PROBES, 0)
    for g in range(len(centre)):
        fold(centre[g], origin)
        for f in range(1, q + 1):
            for j in range(k):
                eta = origin[j, 0] + origin[j, f] * probes
                wrong, right, _, _ = item_curve(eta, False)
                store(weights, (f, j), exp(eta * eta * -0.125) * 0.8 if probit else wrong * right)
        for m in range(len(models)):
            fold(models[m, g], folded)
            for f in range(1, q + 1):
                steepest, jump, information, pull, scatter = 1e-9, 0.0, splat(1.0), splat(0.0), splat(0.0)
                for j in range(k):
                    slope, weight = folded[j, f], load(weights, (f, j))
                    shift, turn = folded[j, 0] - origin[j, 0], slope - origin[j, f]
                    steepest, jump = max(steepest, abs(slope)), max(jump, abs(shift), 2 * abs(turn))
                    change = (shift + turn * probes) * slope
                    information += weight * (slope * slope)
                    pull += weight * change
                    scatter += weight * (turn * turn + change * change * 0.25)
                precision = max(largest(information), 1 + steepest**2 * (1.0 if probit else 0.25))
                height = min(np.sqrt(2 * digits / precision), np.inf if probit else 0.95 * np.pi / steepest)
                tilt = largest((absolute(pull) + sqrt(scatter)) / sqrt(information))
                results[STEP, m] = max(results[STEP, m], digits / height + precision * height / 2)
                results[STEEPEST, m] = max(results[STEEPEST, m], steepest)
                results[TILT, m], results[JUMP, m] = max(results[TILT, m], tilt), max(results[JUMP, m], jump)
    for m in range(len(models)):
        results[STEP, m] = 2 * np.pi / results[STEP, m]
    return results


@kernel
def doubts(
    problem: BinaryProblem,
    answers: np.ndarray,
    fitted: np.ndarray,
    statuses: np.ndarray,
    centre: np.ndarray,
    digits: float,
    finest: float,
) -> np.ndarray:
    """For fits on a problem made around `centre`: 0 if it served, 1 if a problem made around the fit
    would, and 2 if the fit failed or went too far for the information to guide it."""
    needs = demands(fitted, centre, answers.shape[1], problem.nodes.shape[1] - 1, problem.probit, digits)
    levels, in_bins = np.zeros(len(fitted), np.int64), len(problem.own_nodes) > 0
    near_error = binning_error(problem, answers, nudged(centre)) if in_bins else 0.0
    for m in range(len(fitted)):
        jump, tilt = needs[JUMP, m] * (1.7 if problem.probit else 1.0), needs[TILT, m]
        # After a small move, most of the grid's error cancels against M0's.
        too_coarse = finest < problem.step > needs[STEP, m] * (1.15 if jump < 0.8 else 1.0)
        too_far = (in_bins and jump > 1.5) or ((in_bins or len(problem.spans) > 0) and tilt > _MOST_TILT)
        if statuses[m] != CONVERGED or jump > 3:
            levels[m] = 2
        elif too_coarse or too_far:
            levels[m] = 1
        # Measuring costs a tenth of a fit, so it is skipped where the nudge leaves a wide margin.
        elif in_bins and (tilt > 0.25 or near_error * 16 * jump * np.exp(5 * jump) > MOST_ERROR):
            levels[m] = not binning_error(problem, answers, fitted[m]) < MOST_ERROR
    return levels
