"""Factors that share no item, each on an axis of its own and joined by common terms.

`kernels.factors.common` gives the likelihood. It also gives each pattern's prior for one factor, given its
answers to the others. With that, a change in one factor's items costs only what a one-factor model's does.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from simmi.kernels.factors.between import score_covariances
from simmi.kernels.factors.common import Common, common_loglik
from simmi.kernels.factors.likelihood import scale_gradients
from simmi.kernels.factors.problem import FIRST_COORDINATE, WEIGHT, Answers, Scale, ScaleProblem
from simmi.kernels.factors.sums import Sums, bundled_priors
from simmi.kernels.summed.problem import SummedProblem
from simmi.kernels.vectors.simd import LANES
from simmi.models.core.parameter_table import NONE
from simmi.models.factors.common_terms import Terms, even_axis, nodes_for_terms, own_variances, rounded_up, terms_of
from simmi.models.factors.point import (
    CENTRAL_NUDGE,
    NO_PRIORS,
    STEP_SLACK,
    Point,
    Setting,
    Sharpness,
    fold,
    group_logliks,
    needed_frequency,
    sharpness_of,
    span_of,
)
from simmi.models.factors.shared_axes import SharedAxes
from simmi.models.factors.structure import Structure

# The least root of the correlation matrix, under which shared axes serve better. They are cheap for two
# factors, dear for three, and beyond that only rough.
_LEAST_ROOT = {2: 0.08, 3: 0.01}
_LEAST_ROOT_OF_MANY = 1e-4

# Nodes multiply with each common term, so many terms get less accuracy. Only four or more factors have so many.
_MANY_TERMS = 3
_DIGITS_FOR_MANY_TERMS = 0.7  # as a share of the usual
_RADIUS_FOR_MANY_TERMS = 1.75  # times the root of those digits

_DIGITS_FROM_AVERAGING = 1.5  # an axis errs with either sign as the common terms vary, which gains about this many
_STRENGTH_SLACK = 1.2  # a common term may be this much stronger than its nodes are meant for
_LEAST_INFORMATION = 0.1  # assumed about a factor
# By `quick`. The information between factors is a small part of all, so its nodes may be coarse and narrow.
_BETWEEN_DIGITS = {True: 6.0, False: 9.0}
_BETWEEN_RADIUS = {True: 0.75, False: 1.0}  # as a share of the usual
_NO_PRIORS_WANTED = np.empty((0, 0, 0))


def point_at(setting: Setting, values: np.ndarray, like: Point | None = None) -> Point:
    """On the factors' own axes, unless the test or nearly perfect correlations forbid it."""
    structure = setting.structure
    if structure.is_separable:
        folded = fold(structure.on_own_axes, values)
        correlations = _correlations(folded, structure)
        if _roots_exceed(correlations, _LEAST_ROOT.get(structure.spec.n_factors, _LEAST_ROOT_OF_MANY)):
            return OwnAxes(setting, values, folded, correlations, like)
    return SharedAxes(setting, values, like)


def _correlations(folded: np.ndarray, structure: Structure) -> np.ndarray:
    """(..., factors, factors) matrices."""
    positions, is_diagonal = structure.correlation_matrix
    return np.where(is_diagonal, 1.0, folded.take(positions, axis=-1))


def _roots_exceed(correlations: np.ndarray, least: float) -> bool:
    """Gershgorin's bound usually saves finding them."""
    most_shared = np.abs(correlations).sum(axis=-1).max() - 1
    return bool(
        1 - most_shared > least or (np.isfinite(most_shared) and np.linalg.eigvalsh(correlations).min() > least)
    )


@lru_cache(maxsize=64)
def _axis(n_tiles: int, radius: float) -> np.ndarray:
    """As a scale's nodes."""
    columns = np.array(even_axis(n_tiles * LANES, radius))
    return np.ascontiguousarray(columns.reshape(2, n_tiles, LANES).transpose(1, 0, 2))


class OwnAxes(Point):
    def __init__(
        self,
        setting: Setting,
        values: np.ndarray,
        folded: np.ndarray,
        correlations: np.ndarray,
        like: Point | None = None,
    ) -> None:
        self.items = setting.structure.on_own_axes
        self.coefficients = setting.structure.own_coefficients
        super().__init__(setting, values, folded, like)
        self.correlations = correlations
        like_terms = like.terms if isinstance(like, OwnAxes) else [None] * len(values)
        self.variances: np.ndarray = np.array(list(map(own_variances, correlations, like_terms)))

        # The information of the normal posterior that needs as fine a step, which allows for steep items.
        frequency = needed_frequency(1 + self.sharpness.information, self.sharpness.steepest, setting)
        self.information = np.maximum(
            frequency[:, : self.n_factors] ** 2 / (2 * setting.digits) - 1, _LEAST_INFORMATION
        )
        self.terms: list[Terms] = list(map(terms_of, correlations, self.variances, self.information))

        n_tiles = self._tiles_needed(self.sharpness).item()
        self.nodes: np.ndarray = _axis(math.ceil(n_tiles), setting.radius(1))
        self.strengths: list[tuple[float, ...]] = [rounded_up(terms.strengths) for terms in self.terms]
        if isinstance(like, OwnAxes):
            if len(like.nodes) / 2 < n_tiles <= STEP_SLACK * len(like.nodes):
                self.nodes = like.nodes
            self.strengths = [
                kept if _serves(kept, terms.strengths) else fresh
                for kept, terms, fresh in zip(like.strengths, self.terms, self.strengths)
            ]
        first_blocks = self.structure.first_blocks
        self.whole = Scale(self.items, setting.answers, 0, int(first_blocks[-1]), self.nodes, self.effects, NO_PRIORS)

    def _tiles_needed(self, sharp: Sharpness) -> np.ndarray:
        """For each of (..., groups, dimensions). Given the common terms, a factor's prior has the variance D."""
        factors = slice(self.n_factors)
        precision = 1 / self.variances + sharp.information[..., factors]
        setting = self.setting.to_digits(self.setting.digits - _DIGITS_FROM_AVERAGING)
        frequency = needed_frequency(precision, sharp.steepest[..., factors], setting).max(axis=(-2, -1))
        return self.setting.radius(1) * frequency / np.pi / LANES

    def serves(self, models: np.ndarray) -> np.ndarray:
        """Whether the axes are fine enough for the items of each of (models, groups, positions) values."""
        sharp = sharpness_of(self.items, fold(self.items, models), self.coefficients)
        is_fine = self._tiles_needed(sharp) <= STEP_SLACK * len(self.nodes)
        if self.structure.spec.testlets:
            is_fine &= self.n_effects_needed(sharp) <= STEP_SLACK * len(self.effects)
        return is_fine

    # The likelihood.

    def _common(self, group: int, terms: Terms) -> Common:
        strengths = self.strengths[group]
        digits = self.setting.digits
        radius = self.setting.radius(len(strengths))
        if len(strengths) >= _MANY_TERMS:
            digits = max(_DIGITS_FOR_MANY_TERMS * digits, _BETWEEN_DIGITS[True])
            radius = min(_RADIUS_FOR_MANY_TERMS * math.sqrt(digits), radius)
        weights, coordinates = nodes_for_terms(strengths, digits, radius)
        loadings = terms.loadings[:, : len(strengths)]
        centres = loadings @ coordinates[: loadings.shape[1]]
        return Common(weights, centres, terms.variances, self.structure.first_blocks)

    def _evaluate(self, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logliks = np.empty(len(self.setting.answers.counts))
        gradients, at_ends = zip(
            *(
                common_loglik(self.whole, self._common(group, terms), group, self.folded[group], logliks, priors)
                for group, terms in enumerate(self.terms)
            )
        )
        self._people_at_ends = np.sum(at_ends, axis=0)  # by factor
        return np.array(gradients), logliks

    @cached_property
    def _evaluated(self) -> tuple[np.ndarray, np.ndarray]:
        return self._evaluate(_NO_PRIORS_WANTED)

    @cached_property
    def scales(self) -> list[Scale]:
        """Each factor's, with every pattern's prior given its other answers."""
        priors = np.empty((self.n_factors, len(self.setting.answers.counts), len(self.nodes) * LANES))
        self._evaluated = self._evaluate(priors)
        first_blocks = self.structure.first_blocks.tolist()
        return [
            self.whole._replace(first_block=first, stop_block=stop, priors=of_factor)
            for first, stop, of_factor in zip(first_blocks, first_blocks[1:], priors)
        ]

    @cached_property
    def _quick_scales(self) -> list[Scale]:
        """The same, by weighted sums if they suffice."""
        if not self.setting.bundles:
            return self.scales
        nodes = self.nodes.copy()
        nodes[:, WEIGHT] = 1.0  # the priors have all the weight
        step = 2 * self.setting.radius(1) / (len(nodes) * LANES)
        scales = []
        for scale, bundles, loads in zip(self.scales, self.setting.bundles, self.structure.spec.loads.T):
            priors = bundled_priors(scale.priors, bundles.runs, len(bundles.right))
            problem = SummedProblem(*bundles, nodes, step, steepest=math.inf, allowance=1.0, priors=priors)
            positions = np.column_stack([self.structure.table.thresholds[loads], self.items.slopes[loads, 0]])
            scales.append(scale._replace(sums=Sums(problem, positions)))
        return scales

    def _recorrelated(self, answers: Answers, group: int, folded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One group's gradient and patterns' log-likelihoods at slightly other correlations, on the same nodes."""
        correlations = _correlations(folded[group], self.structure)
        terms = terms_of(correlations, own_variances(correlations, self.terms[group]), self.information[group])
        logliks = np.empty(len(answers.counts))
        scale = self.whole._replace(answers=answers)
        gradient, _ = common_loglik(scale, self._common(group, terms), group, folded[group], logliks, _NO_PRIORS_WANTED)
        return gradient, logliks[span_of(answers, group)]

    def problem(self, factor: int, steepest: float, folded_information: np.ndarray) -> ScaleProblem:
        """The likelihood near here: exact in one factor's items, and a quadratic in all else."""
        own = self.structure.own_positions[factor]
        linear = self.by_folded.copy()
        linear[:, own] = 0.0
        quadratic = folded_information.copy()
        quadratic[:, own[:, None], own] = 0.0
        scale = self._quick_scales[factor]
        _, _, of_scale = scale_gradients(scale, self.folded[None])
        return ScaleProblem(scale, steepest, self.loglik - of_scale, self.folded, linear, quadratic)

    # The information.

    def folded_information(self, quick: bool) -> np.ndarray:
        information = self.scale_information(self._quick_scales, self.structure.own_positions, quick)
        widening = _BETWEEN_RADIUS[quick] * self.setting.widening
        setting = replace(self.setting, digits=_BETWEEN_DIGITS[quick], widening=widening)
        coarse = OwnAxes(setting, self.values, self.folded, self.correlations)
        for group, matrix in enumerate(information):
            coarse._fill_between_factors(group, matrix)
            has_many_terms = len(self.strengths[group]) >= _MANY_TERMS
            (coarse if has_many_terms else self)._fill_correlations(group, matrix, quick or has_many_terms)
        return information

    def _fill_between_factors(self, group: int, information: np.ndarray) -> None:
        columns = self.structure.columns
        common = self._common(group, self.terms[group])
        covariances = score_covariances(self.whole, common, group, self.folded[group], *columns)
        is_used = columns.positions != NONE
        positions = columns.positions[is_used]
        information[positions[:, None], positions] -= (covariances + covariances.T)[is_used][:, is_used]

    def _fill_correlations(self, group: int, information: np.ndarray, quick: bool) -> None:
        """Their rows and columns, from differences of the gradient."""
        for position in self.structure.correlations:
            nudge = CENTRAL_NUDGE * self.variances[group].min() * (np.arange(len(information)) == position)
            above, _ = self._recorrelated(self.setting.answers, group, self.folded + nudge)
            if quick:
                fall = self.by_folded[group] - above
            else:
                below, _ = self._recorrelated(self.setting.answers, group, self.folded - nudge)
                fall = (below - above) / 2
            information[position] = information[:, position] = fall / nudge[position]

    # Each pattern's own.

    def folded_scores(self, answers: Answers, group: int) -> np.ndarray:
        scores = np.zeros((len(answers.counts[span_of(answers, group)]), self.values.shape[1]))
        for scale, positions in zip(self.scales, self.structure.own_positions):
            self.fill_scores(partial(group_logliks, scale._replace(answers=answers), group), positions, scores)
        correlations = self.structure.correlations
        self.fill_scores(lambda folded: self._recorrelated(answers, group, folded)[1], correlations, scores)
        return scores

    def posterior_means(self, group: int, factor: int, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        scale = self.scales[factor]
        span = span_of(scale.answers, group)
        priors = np.empty(scale.priors.shape)
        priors[span] = scale.priors[span] * function(self.nodes[:, FIRST_COORDINATE].ravel())
        logliks = group_logliks(scale._replace(priors=priors), group, self.folded)
        return np.exp(logliks - group_logliks(scale, group, self.folded))

    def people_outside(self) -> float:
        """Past the edge, the normal density falls by exp(-radius * step) each step: a geometric series."""
        radius = self.setting.radius(1)
        step = 2 * radius / (len(self.nodes) * LANES)
        _ = self.scales  # the evaluation that gives them also counts the people
        return float(self._people_at_ends.max()) / math.expm1(radius * step)


def _serves(meant_for: tuple[float, ...], strengths: tuple[float, ...]) -> bool:
    if len(strengths) != len(meant_for):
        return False
    return all(strength <= _STRENGTH_SLACK * meant for strength, meant in zip(strengths, meant_for))
