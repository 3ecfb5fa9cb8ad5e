"""The baseline for binary or ordered answers: M0, unless score tests at M0 hint at a departure from it."""

import math
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, ndtr

from simmi.kernels.fitting.constraints import newton_step
from simmi.kernels.widened.tables import N_EFFECTS
from simmi.models.baseline.baseline import Baseline, Nearby, PlainBaseline
from simmi.models.baseline.categorical import CategoricalBaseline
from simmi.models.baseline.dependence import PairVariances, dependent_sets, near_copies, pair_statistics
from simmi.models.baseline.origin import Origin, origin_of
from simmi.models.baseline.terms import terms_for
from simmi.models.baseline.widened import WidenedBaseline
from simmi.models.categorical.quadrature import MOST_GRID_FACTORS, rule_for
from simmi.models.core.orientation import keying_signs
from simmi.models.families.ordered import Graded, OrderedFamily

if TYPE_CHECKING:
    from simmi.models.categorical.model import CategoricalModel

# Widening costs time and a little power, and a departure that is missed raises false alarms. So a hint will do.
_HINT = 0.015
_STARTING_TESTLET_SD = 0.7  # in logits
_VERY_LARGE = 40_000  # people in a group. With so many, this bias in logits bends M0 enough to give a hint:
_TELLING_BIAS = 0.5

# What the checks need.
_FEWEST_ITEMS = 5  # with fewer, the terms can imitate any bias
_FEWEST_FOR_EACH_FACTOR = 6  # thresholds, if there are several factors
_PEOPLE_PER_PARAMETER = 2.5  # with fewer, the squared scores are too noisy to serve as the information
_LARGEST_TABLE = 6_000_000  # thresholds x nodes x values of a testlet's effect

# The observed information is steady with this many items to a factor, if in no direction it is under this share of
# the squared scores.
_ITEMS_FOR_OBSERVED = 8
_LEAST_OBSERVED = 0.3
_RICH_ITEMS = 2  # and always with this many thresholds to an item
_ROUNDING = 1e-3  # an item that a group did not answer has no information of either kind

_RADIUS = {1: 5.5, 2: 5.0, 3: 4.8}  # of the grid, by the number of factors
_COARSENING = 1.2  # of M0's grid, since nothing here must be right to the third decimal


def categorical_baseline(model: "CategoricalModel") -> Baseline:
    """M0, or M0 widened. In a very large sample even a moderate bias would give a hint, so it is moved first.

    If a hint remains, that is undone, since the departure may be what looked like bias.
    """
    origin = origin_of(model)
    group_size = model.data.sizes.mean()
    if group_size > _VERY_LARGE:
        further = origin_of(model, gross=_TELLING_BIAS * math.sqrt(_VERY_LARGE / group_size))
        if np.count_nonzero(further.shifts) > np.count_nonzero(origin.shifts):
            baseline = _baseline_from(further, model, may_widen=False)
            is_cleared = not baseline.unchecked
            if is_cleared:
                return baseline
    return _baseline_from(origin, model, may_widen=True)


def _baseline_from(origin: Origin, model: "CategoricalModel", may_widen: bool) -> Baseline:
    """It is `unchecked` if the checks cannot be made, or if they give a hint that is not followed."""
    spec = model.spec
    family = Graded() if spec.family.is_binary else spec.family  # a graded item with two categories is a binary one
    if not isinstance(family, OrderedFamily):
        return PlainBaseline(model, "there are no checks for this kind of item", origin)
    curve = family.curve(spec.link)
    if spec.n_factors > MOST_GRID_FACTORS:
        return PlainBaseline(model, f"there are more than {MOST_GRID_FACTORS} factors", origin)
    rule = rule_for(spec.n_factors, _COARSENING * origin.near.problem.step, _RADIUS[spec.n_factors])
    nodes = rule.nodes.transpose(1, 0, 2).reshape(spec.n_factors + 1, -1)
    if len(model.table.thresholds) * nodes.shape[1] * N_EFFECTS > _LARGEST_TABLE:
        return PlainBaseline(model, "the model is too large", origin)
    too_few_people = "there are too few people"
    affordable = model.data.scores.shape[1] / _PEOPLE_PER_PARAMETER
    if model.n_parameters > affordable:
        return PlainBaseline(model, too_few_people, origin)

    signs = keying_signs(model.table.split(origin.near.values[0]).loadings)
    reversed_items = () if spec.guessing else tuple(np.flatnonzero(signs < 0).tolist())
    terms = terms_for(model.table, curve, reversed_items, spec.testlets, ())
    plain = CategoricalBaseline(model, origin, terms, nodes)
    widened = WidenedBaseline(model, origin, terms, nodes)
    values = np.zeros(terms.slots.shape)
    values[:, : plain.n_plain] = origin.near.values
    values[:, terms.guessing] = spec.guessing
    pairs = PairVariances(model)
    plain.start = plain.likelihood(values, pairs)
    has_short_scales = spec.n_factors > 1 and len(model.table.thresholds) < _FEWEST_FOR_EACH_FACTOR * spec.n_factors
    if spec.n_items < _FEWEST_ITEMS or has_short_scales:
        return _unwidened(plain, "there are too few items")
    if widened.n_parameters > affordable:
        return _unwidened(plain, too_few_people)

    z = pair_statistics(pairs, plain.start.information, origin.near.information, signs)
    z /= math.sqrt(model.effect_on_checks)
    copies = near_copies(model, z)
    testlets = dependent_sets(z, spec.has_equal_loadings, left_out=chain(copies, *spec.testlets))
    is_dependent = bool(testlets or copies)
    if not is_dependent:
        near = widened.with_prior(plain.start)
        if _smallest_p(widened, near) > _HINT:
            return _unwidened(plain)
    if not may_widen:
        return _unwidened(plain, "the answers hint at some")
    if is_dependent:
        terms = terms_for(model.table, curve, reversed_items, spec.testlets, testlets)
        widened = WidenedBaseline(model, origin, terms, nodes)
        widened.copies = copies
        sd = _STARTING_TESTLET_SD / model.logits_per_unit
        near = widened.at(np.pad(values, ((0, 0), (0, len(testlets))), constant_values=sd))
    fitted = widened.refitted(near)
    if fitted is None:
        return _unwidened(plain, "the fit that allows for them did not converge, though the answers hint at some")
    widened.start = fitted
    return widened


def _unwidened(plain: CategoricalBaseline, unchecked: str = "") -> Baseline:
    """M0 with its observed information where that is steady, since it is less noisy than the squared scores."""
    plain.unchecked = unchecked
    if not _observed_is_steady(plain):
        return plain
    observed = PlainBaseline(plain.model, unchecked, plain.origin)
    observed.steadier = plain
    return observed


def _observed_is_steady(plain: CategoricalBaseline) -> bool:
    model = plain.model
    if len(model.table.thresholds) >= _RICH_ITEMS * model.spec.n_items:
        return True
    if len(model.data.groups) > 2 or model.spec.n_items < _ITEMS_FOR_OBSERVED * model.spec.n_factors:
        return False
    free = np.flatnonzero(model.slots[0, : model.table.means.item(0)] >= 0)  # the items' values come before the means
    items = (slice(None), free[:, None], free)
    excess = plain.origin.near.information[items] - _LEAST_OBSERVED * plain.start.information[items]
    try:
        np.linalg.cholesky(excess + _ROUNDING * np.eye(excess.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _smallest_p(widened: WidenedBaseline, near: Nearby) -> float:
    """Among the score tests for guessing on all items, guessing on any one, slipping, and the traits' shapes."""
    terms = widened.terms
    moved, _, _, covariance, _ = newton_step(
        near.values, near.gradient, near.information, terms.slots, widened.n_parameters
    )
    # The terms' slots follow M0's: guessing, slipping, then the shapes.
    first = widened.model.n_parameters
    guessing = slice(len(terms.guessing))
    slipping = len(terms.guessing)
    shapes = slice(len(terms.bounded), None)
    precision = np.linalg.inv(covariance[first:, first:])  # once M0's parameters are refitted
    step = np.empty(len(precision))
    step[terms.slots[:, widened.n_plain :] - first] = (moved - near.values)[:, widened.n_plain :]
    scores = precision @ step / math.sqrt(widened.model.effect_on_checks)

    z = scores / np.sqrt(precision.diagonal())
    z_of_all = scores[guessing].sum() / np.sqrt(precision[guessing, guessing].sum())
    if widened.model.spec.guessing:  # a fixed asymptote may be too high as well
        z_of_all = abs(z_of_all)
    shape_statistic = scores[shapes] @ np.linalg.solve(precision[shapes, shapes], scores[shapes])
    return min(
        ndtr(-z_of_all),
        ndtr(-z[guessing].max()) * len(terms.guessing),
        ndtr(-z[slipping]),
        chdtrc(len(scores[shapes]), shape_statistic),
    )
