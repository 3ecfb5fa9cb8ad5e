"""How fine the nodes must be for ordered items, and whether nodes chosen for other values still serve.

The limits here are empirical; `benchmarks/accuracy.py` measures the errors that they let through.
"""

import numpy as np

from simmi.kernels.categorical.resolution import NEEDS_CAREFUL_FIT, NEEDS_OWN_NODES, needed_frequency
from simmi.kernels.coding import GRADED_PROBIT, PARTIAL_CREDIT
from simmi.kernels.fitting.climb import CONVERGED
from simmi.kernels.jit import inlined, kernel, signed
from simmi.kernels.ordered.categories import CURVES_PER_CATEGORY, chance, fill_categories, threshold_score
from simmi.kernels.ordered.problem import (
    Items,
    OrderedProblem,
    count_items,
    count_thresholds,
    fold,
    mean_at,
    slope_at,
)
from simmi.kernels.vectors.simd import LANES, Vector, keep_rolled, largest, load, splat, vectors

_PROBES = np.linspace(-2.1, 2.1, LANES)  # traits, in SDs, at which posteriors are judged
_PROBE_SPACING = _PROBES[1] - _PROBES[0]
# A partial-credit item's information can peak sharply. The probes are repeated, with shifts, until the log odds of
# its highest and lowest categories change by no more than this from one to the next.
_MOST_LOGITS_BETWEEN_PROBES = 6.0
_MOST_SHIFTS = 16
_LEAST_SLOPE = 1e-9  # keeps flat items from dividing by zero
_GRADED_INFORMATION = 0.5  # the most that a graded answer tells about its predictor, with the logit link
_PROBIT_INFORMATION = 0.9  # about what any answer does with the probit link

_SMALL_JUMP = 0.8  # in a folded threshold. After this, most of the grid's error cancels against M0's,
_SLACK = 1.1  # so slopes may grow by this factor unchecked, and the step may be this much too long
_MOST_JUMP = 3.0  # for which M0's information is still a guide
_FAR_TRAIT = 2  # SDs from the mean, where a change of slope is counted as a jump


@inlined
def _answer_information(curves: np.ndarray, n_thresholds: int, curve: int) -> Vector:
    """What an answer is expected to tell about its predictor. For partial credit, it is the score's variance."""
    if curve == GRADED_PROBIT:
        return splat(_PROBIT_INFORMATION)
    information = splat(0.0)
    for answer in range(n_thresholds + 1):
        score = splat(0.0)
        for threshold in range(1, n_thresholds + 1):
            score += threshold_score(curves, signed(0), curve, answer, threshold)
            keep_rolled()
        information += chance(curves, signed(0), answer) * score * score
    return information


@kernel
def demand(items: Items, values: np.ndarray, digits: float) -> tuple[float, float]:
    """The grid step that (groups, values) need for a relative error of exp(-digits), and their steepest slope."""
    folded = np.empty(mean_at(items))
    curves = vectors(signed(1), CURVES_PER_CATEGORY * items.first_cells[-1])
    frequency = 0.0
    steepest = _LEAST_SLOPE
    for group in range(len(values)):
        fold(items, values[group], folded)
        n_shifts = 1
        for item in range(count_items(items)):
            slope = abs(folded[slope_at(items, item)])
            steepest = max(steepest, slope)
            if items.curve == PARTIAL_CREDIT:
                logits = slope * count_thresholds(items, item) * _PROBE_SPACING
                n_shifts = max(n_shifts, int(min(1 + logits / _MOST_LOGITS_BETWEEN_PROBES, _MOST_SHIFTS)))

        sharpest = steepest  # the slope of a binary item whose pole is as near the real line
        precision = 1 + steepest**2 * _GRADED_INFORMATION  # the steepest item may peak between the probes
        for shift in range(n_shifts):
            probes = load(_PROBES, 0) + _PROBE_SPACING * shift / n_shifts
            information = splat(1.0)  # about the trait; this much is the prior's
            for item in range(count_items(items)):
                slope = folded[slope_at(items, item)]
                thresholds = folded[items.first_thresholds[item] : items.first_thresholds[item + 1]]
                fill_categories(slope * probes, thresholds, items.curve, curves, signed(0))
                of_item = slope * slope * _answer_information(curves, len(thresholds), items.curve)
                information += of_item
                if items.curve == PARTIAL_CREDIT:  # a binary item's information peaks at slope^2 / 4
                    sharpest = max(sharpest, 2 * np.sqrt(largest(of_item)))
            precision = max(precision, largest(information))
        frequency = max(frequency, needed_frequency(precision, sharpest, items.curve == GRADED_PROBIT, digits))
    return 2 * np.pi / frequency, steepest


@kernel
def doubts(
    problem: OrderedProblem,
    fitted: np.ndarray,
    statuses: np.ndarray,
    centre: np.ndarray,
    logits_per_unit: float,
    digits: float,
    finest: float,
) -> np.ndarray:
    """What each fit from `maximise` still needs, as `categorical.resolution.grid_doubts` gives it."""
    items = problem.items
    levels = np.zeros(len(fitted), np.int64)
    folded = np.empty(mean_at(items))
    at_centre = np.empty(mean_at(items))
    for model in range(len(fitted)):
        jump = 0.0
        has_steepened = False
        is_ordered = True
        for group in range(len(centre)):
            fold(items, centre[group], at_centre)
            is_ordered &= fold(items, fitted[model, group], folded)
            for position in range(len(folded)):
                change = abs(folded[position] - at_centre[position]) * logits_per_unit
                is_slope = position >= slope_at(items, 0)
                jump = max(jump, _FAR_TRAIT * change if is_slope else change)
                has_steepened |= is_slope and abs(folded[position]) > _SLACK * abs(at_centre[position])
                keep_rolled()
        if statuses[model] != CONVERGED or not is_ordered or jump > _MOST_JUMP:
            levels[model] = NEEDS_CAREFUL_FIT
        elif problem.step > finest and (has_steepened or jump > _SMALL_JUMP):
            step, _ = demand(items, fitted[model], digits)
            if problem.step > step * (_SLACK if jump < _SMALL_JUMP else 1.0):
                levels[model] = NEEDS_OWN_NODES
    return levels
