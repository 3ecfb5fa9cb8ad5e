"""What all models for categorical items share, however they compute the likelihood."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from simmi.data.responses import MISSING, Patterns, Responses
from simmi.kernels.coding import CERTAIN
from simmi.kernels.fitting.straying import have_strayed
from simmi.kernels.ordered.margins import count_categories
from simmi.models.baseline.baseline import Baseline
from simmi.models.baseline.choice import categorical_baseline
from simmi.models.categorical.empty_categories import at_limits, without_unused_categories
from simmi.models.categorical.estimates import Estimates, factor_units, standardised
from simmi.models.categorical.layout import Layout, layout_for
from simmi.models.categorical.posteriors import Posteriors, ample_rule
from simmi.models.categorical.quadrature import steepest_allowed
from simmi.models.core.hypotheses import Hypotheses
from simmi.models.core.model import SOLVE, Model, with_extras
from simmi.models.core.orientation import reversed_by_covariances
from simmi.models.core.parameter_table import FIXED
from simmi.models.core.solutions import Releases, Solution, TraitScores
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves
from simmi.models.families.categorical import LOGITS_PER_UNIT, CategoricalFamily

_FLATTENING = 1.3  # a typical trait's spread makes marginal log odds this much smaller than conditional ones
_STEEP = 4  # times a typical loading
_NARROW = 0.3  # a starting SD, for a maximum at which a group barely varies
_PATTERNS_AT_A_TIME = 10_000

# Boundaries.
_NO_SPREAD = 0.05  # a group's latent SD, as a share of the largest, that counts as zero
_NOTHING_OF_ITS_OWN = 0.02  # the share of a factor's SD, left by earlier factors, that counts as none
_VARIANCE_TO_BLAME = 1 / 4  # a steep slope is the variance's doing if its SD has grown by this share of the limit


class CategoricalModel(Model):
    """An item's answers depend on `loadings . eta - threshold`, with eta multivariate normal in each group."""

    tolerance = 1.8e-3
    settled_decrement = 1e-2
    settled_move = 0.03

    passed: np.ndarray  # (groups, thresholds): how many answers lie above each threshold
    layout: Layout
    recoded: np.ndarray | None = None  # items whose answers the fit sees in reverse; see `BinaryModel`

    def __init__(self, data: Responses, spec: Specification) -> None:
        """Use `self.data` and `self.spec` after this: an ordered item keeps only the categories that somebody chose."""
        assert isinstance(spec.family, CategoricalFamily)
        self.family = spec.family
        self.given_data = data
        if not self.family.is_binary:
            data = without_unused_categories(data)
            if spec.categories != data.categories:
                spec = replace(spec, categories=data.categories)
        super().__init__(data, spec)

    def _count_and_arrange(self) -> None:
        """Count the answers in `patterns`, and set up M0 for the items that vary."""
        counts = self.category_counts
        at_most = counts.cumsum(axis=-1)
        self.answered = at_most[..., -1].copy()
        varies = (counts.sum(axis=0) > 0).sum(axis=-1) > 1
        self._arrange((self.answered > 0) & varies)
        self.passed = self.table.from_items(self.answered[..., None] - at_most)

    def _arrange(self, usable: np.ndarray) -> None:
        """Set up M0 for these (groups, items)."""
        self.usable = usable
        self.logits_per_unit = LOGITS_PER_UNIT[self.spec.link]
        self.layout = layout_for(self.spec, usable)
        self.table = self.layout.table
        self.thin_link = self.layout.thin_link

    def hypotheses(self, per_item: bool = False) -> Hypotheses:
        return self.layout.hypotheses(per_item)

    def baseline(self) -> Baseline:
        return categorical_baseline(self)

    def why_untestable(self, item: int) -> str:
        groups = np.flatnonzero(self.usable[:, item])
        if len(groups) > 1:
            return super().why_untestable(item)
        if item in self.held_items:
            return "the item is constant in a group"
        if len(groups):
            return f"answered only in group {self.data.groups[groups[0]]}"
        if not self.answered[:, item].any():
            return "nobody answered it"
        return f"constant, every answer is {self._constant_answer(item)}"

    def _constant_answer(self, item: int) -> object:
        category = int(self.data.scores[item].max())
        return category if self.family.is_binary else self.data.code_of(item, category)

    # The answers.

    def patterns_with(self, reversed_items: np.ndarray) -> Patterns:
        """The data's patterns, with the answers to the marked items reversed."""
        to_flip = reversed_items if self.recoded is None else reversed_items ^ self.recoded
        if not np.count_nonzero(to_flip):
            return self.patterns
        return self.patterns._replace(answers=self.data.reverse_scored(self.patterns.answers, to_flip))

    @cached_property
    def category_counts(self) -> np.ndarray:
        """(groups, items, most categories): how many people gave each answer, as the fit sees it."""
        return count_categories(*self.patterns, max(self.spec.item_categories))

    @cached_property
    def empty_categories(self) -> list[list[int]]:
        """Rows of (group, item, category) that nobody in the group chose, though others did.

        There are none among binary items, for which `one_sided` has rules of its own.
        """
        if self.family.is_binary:
            return []
        counts = self.category_counts
        return np.argwhere((counts == 0) & counts.any(axis=0) & self.usable[..., None]).tolist()

    @cached_property
    def _means_as_fitted(self) -> np.ndarray:
        """(groups, items), with 0 where there are no answers. A score is the number of thresholds passed."""
        if self.data.weights is not None:  # a binary model's `passed` counts people
            counts = self.category_counts
            return counts @ np.arange(counts.shape[-1]) / np.maximum(counts.sum(axis=-1), np.finfo(float).tiny)
        owners = self.table.threshold_items
        return self.passed @ (owners[:, None] == np.arange(self.spec.n_items)) / np.maximum(self.answered, 1)

    def item_means(self) -> np.ndarray:
        means = np.where(self.answered, self._means_as_fitted, np.nan)
        return (
            means if self.recoded is None else np.where(self.recoded, np.array(self.data.categories) - 1 - means, means)
        )

    @cached_property
    def within_products(self) -> np.ndarray:
        """(items, items): sums of products about the groups' means. A missing answer counts as the mean."""
        products = np.zeros((self.spec.n_items, self.spec.n_items))
        for group, means in enumerate(self._means_as_fitted):
            answers, counts = self.patterns.of_group(group)
            for start in range(0, len(counts), _PATTERNS_AT_A_TIME):
                part = slice(start, start + _PATTERNS_AT_A_TIME)
                centred = answers[part] - means
                centred *= np.sqrt(counts[part, None])
                if answers[part].min() == MISSING:
                    centred[answers[part] == MISSING] = 0.0
                products += centred.T @ centred
        return products

    @cached_property
    def reversed_by_answers(self) -> np.ndarray:
        return reversed_by_covariances(self.within_products, self.spec.loads, self.data.scores.shape[1])

    # Fits in which a group has thresholds of its own for an empty category; see `empty_categories`.

    def solve(self, values: np.ndarray, slots: np.ndarray, is_m0: bool = False) -> Solution:
        if self.empty_categories and not is_m0:
            values, slots = at_limits(values, slots, self.table, self.family, self.category_counts)
        return super().solve(values, slots, is_m0)

    def release(self, extras: np.ndarray, bounds: np.ndarray, tolerance: float | None = None) -> Releases:
        if not self.empty_categories:
            return super().release(extras, bounds, tolerance)
        positions = np.concatenate([self.table.thresholds_of(item) for _, item, _ in self.empty_categories])
        freed = [extras[start:stop] for start, stop in pairwise(bounds)]
        may_reach_limit = [np.isin(rows[:, 1], positions).any() for rows in freed]
        quick = [rows[:0] if is_careful else rows for rows, is_careful in zip(freed, may_reach_limit)]
        releases = super().release(np.concatenate(quick), np.cumsum([0, *map(len, quick)]), tolerance)
        for model in np.flatnonzero(may_reach_limit).tolist():
            solution = self._highest(self.m0.values, freed[model])
            releases.values[model] = solution.values
            releases.loglik[model] = solution.loglik
            if solution.trouble:
                releases.trouble[model] = solution.trouble
        return releases

    # Estimates.

    def estimates(self, values: np.ndarray) -> Estimates:
        """(..., groups, positions) values on the reporting scale, for the answers as they are in the data."""
        return standardised(self._as_in_data(values), self.table)

    def _as_in_data(self, values: np.ndarray) -> np.ndarray:
        if self.recoded is None:
            return values
        return np.where(np.isin(self.table.item, np.flatnonzero(self.recoded)), -values, values)

    def chances(self, predictors: np.ndarray) -> np.ndarray:
        """(..., categories) from (..., thresholds) predictors, with any guessing."""
        chances = self.family.probabilities(predictors, self.spec.link)
        guessing = self.spec.guessing
        return (1 - guessing) * chances + [0.0, guessing] if guessing else chances

    def integration_error(self) -> float | None:
        """Where the nodes are not known to be fine enough, the most that other nodes change a statistic."""
        return None

    def trait_scores(self, values: np.ndarray) -> TraitScores:
        rule = ample_rule(self, values)
        means, sds = zip(*(Posteriors(self, rule, group, row).trait_moments() for group, row in enumerate(values)))
        units = factor_units(self._as_in_data(values), self.table)
        people = self.data.pattern_of_person
        return TraitScores(np.vstack(means)[people] / units, np.vstack(sds)[people] / np.abs(units))

    def pattern_scores(self, values: np.ndarray, group: int) -> Iterator[np.ndarray]:
        posteriors = Posteriors(self, ample_rule(self, values), group, values[group])
        return map(posteriors.scores, posteriors.runs())

    def quantities(self, values: np.ndarray) -> dict[str, np.ndarray]:
        estimates = self.estimates(values)
        discriminations = estimates.discriminations
        with np.errstate(divide="ignore", invalid="ignore"):
            difficulties = estimates.thresholds / discriminations[..., self.table.threshold_items]
        testlets = {"testlet_variances": values[..., self.table.testlet_variances] ** 2} if self.spec.testlets else {}
        return {
            "loadings": estimates.loadings,
            "thresholds": self._by_item(estimates.thresholds),
            "discriminations": discriminations,
            "difficulties": self._by_item(difficulties),
            **testlets,
            "latent_means": estimates.means,
            "latent_covariances": estimates.covariances,
        }

    def _by_item(self, thresholds: np.ndarray) -> np.ndarray:
        """(..., items) for the binary models, and otherwise (..., items, most thresholds)."""
        return thresholds if self.family.is_binary else self.table.by_item(thresholds)

    def curves(self, values: np.ndarray) -> Curves:
        estimates = self.estimates(values)
        thresholds = self.table.by_item(estimates.thresholds, np.inf)
        centres = thresholds.mean(axis=-1, where=np.isfinite(thresholds))
        return Curves(
            centres,
            estimates.loadings,
            estimates.means,
            estimates.covariances,
            self.spec.link,
            limits=np.full((self.spec.n_items, 2), (self.spec.guessing, 1.0)) if self.spec.guessing else None,
            nuisance=self._testlet_sds(values[0]),
            steps=thresholds - centres[..., None],
            item_family=self.spec.family,
        )

    def _testlet_sds(self, values: np.ndarray) -> np.ndarray | None:
        """(items,): that of each item's testlet in one group's values, or 0."""
        if not self.spec.testlets:
            return None
        sds = np.abs(values[self.table.testlet_variances])
        return np.array([0.0 if testlet is None else sds[testlet] for testlet in self.spec.item_testlet])

    # Starting values.

    def other_starts(self, extras: np.ndarray) -> Iterator[np.ndarray]:
        """From the margins, each aimed at a kind of maximum that a climb from M0 can miss."""
        slots = with_extras(self.slots, extras)
        items = np.arange(self.spec.n_items)
        is_tied = ~np.isin(items, self.table.item[extras[:, 1]])
        template = self._keyed_template()

        # The groups are linked by the items that are not freed.
        plain = self._from_margins_by(is_tied, template, slots)
        yield plain

        groups, positions = extras[self.table.kind[extras[:, 1]] == "loading"].T
        if len(groups):
            # A freed loading has the other sign.
            opposite = template.copy()
            opposite[groups, positions] *= -1
            yield self._from_margins_by(is_tied, opposite, slots)
            # The reference group's is so steep that the tied threshold barely matters there.
            steep = plain.copy()
            steep[:, positions] *= _STEEP
            steep[groups, positions] = plain[groups, positions]
            yield steep

        # M0 follows one item of a thin link.
        if not len(extras):
            for item in self.thin_link:
                yield self._from_margins_by(items == item, template, slots)

        # The latent means alone explain the groups' differences.
        if len(self.data.groups) > 1 and not self.spec.has_equal_loadings:
            yield self._from_margins_by(is_tied, self._differences_template(), slots)

    def _keyed_template(self) -> np.ndarray:
        """The layout's starting values, with negative loadings for the items that seem reversed."""
        template = self.layout.start.copy()
        if not self.spec.has_equal_loadings:
            template[:, self.table.loadings[self.reversed_by_answers]] *= -1
        return template

    def _differences_template(self) -> np.ndarray:
        """Loadings in proportion to the last group's differences from the reference, and narrow focal groups."""
        template = self.layout.start.copy()
        parts = self.table.split(template)
        differences = self._means_as_fitted[-1] - self._means_as_fitted[0]
        is_compared = self.usable[-1] & self.usable[0] & (differences != 0)
        if is_compared.any():
            parts.loadings[:, is_compared] *= differences[is_compared, None] / np.abs(differences[is_compared]).max()
        parts.spreads[1:] *= _NARROW
        return template

    def _from_margins_by(self, links: np.ndarray, template: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """`template` with latent means from the margins of the items marked in `links`, and thresholds to match.

        The marginal log odds of passing a threshold are about (loading * mean - threshold) / `_FLATTENING`.
        """
        values = template.copy()
        parts = self.table.split(values)
        owners = self.table.threshold_items
        answered = self.answered[:, owners]
        log_odds = np.log((self.passed + 0.5) / (answered - self.passed + 0.5))
        predictors = log_odds * _FLATTENING / LOGITS_PER_UNIT[self.spec.link]
        slopes = parts.loadings.sum(axis=-1)[:, owners]

        # Least squares through the origin, of each group's differences from the reference on the slopes.
        linking_slopes = slopes * (links & self.usable & self.usable[0])[:, owners]
        squares = (linking_slopes**2).sum(axis=1)
        means = (linking_slopes * (predictors - predictors[0])).sum(axis=1) / np.where(squares, squares, 1)
        parts.means[:] = means[:, None]

        # A tied threshold is the weighted mean of those that would suit each group. A fixed one is at its limit.
        ties = self.table.split(slots).thresholds
        is_free = ties != FIXED
        suited = self._starting_thresholds(slopes * means[:, None] - predictors)
        sums = np.bincount(ties[is_free], (suited * answered)[is_free])
        people = np.bincount(ties[is_free], answered[is_free])
        parts.thresholds[:] = np.where(self.passed.any(axis=0), -CERTAIN, CERTAIN)
        parts.thresholds[is_free] = (sums / np.maximum(people, 1))[ties[is_free]]
        return values

    def _starting_thresholds(self, cumulative: np.ndarray) -> np.ndarray:
        """The family's (groups, thresholds) values, from those of a model for passing each threshold."""
        return self.table.from_items(self.family.starting_thresholds(self.table.by_item(cumulative)))

    # Boundaries.

    def _steepest_allowed(self, is_m0: bool) -> float:
        """The slope per SD past which a loading counts as diverging."""
        return steepest_allowed(self.spec, is_m0)

    def _boundary(self, values: np.ndarray, is_m0: bool) -> str:
        limit = self._steepest_allowed(is_m0)
        if self.spec.n_factors == 1 and self._is_plainly_inside(values, limit):
            return ""
        parts = self.table.split(values)
        slopes = np.abs(parts.loadings @ parts.spreads)
        sds = np.linalg.norm(parts.spreads, axis=2)
        if slopes.max() > limit:
            group, item, _ = np.unravel_index(slopes.argmax(), slopes.shape)
            if (sds[group] / sds[0]).max() > _VARIANCE_TO_BLAME * limit:
                return f"the latent variance of group {self.data.groups[group]} diverges"
            return f"the loading of {self.data.items[item]} diverges"
        if is_m0:
            for label, group_sds, cholesky in zip(self.data.groups, sds, parts.spreads):
                if (group_sds <= _NO_SPREAD * sds.max(axis=0)).any():
                    return f"the latent variance of group {label} is zero"
                if (np.abs(cholesky.diagonal()) < _NOTHING_OF_ITS_OWN * group_sds).any():
                    return f"the factors are perfectly correlated in group {label}"
        return ""

    def _with_strays_doubted(self, needs: np.ndarray, fitted: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """`needs`, with a careful fit for each quick one whose trait has strayed from `centre`."""
        needs[have_strayed(fitted, centre, len(self.table.thresholds), self.spec.n_items, self.spec.n_factors)] = SOLVE
        return needs

    def _is_plainly_inside(self, values: np.ndarray, limit: float) -> bool:
        """The usual case with one factor. Plain floats are faster than arrays this small."""
        sds = list(map(abs, values[:, self.table.spreads.item()].tolist()))
        largest_loading = max(map(abs, values.take(self.table.loadings, axis=1).ravel().tolist()))
        return min(sds) > _NO_SPREAD * max(sds) and largest_loading * max(sds) <= limit

    def _name(self, group: int, position: int, shared: bool) -> str:
        kind = self.table.kind[position]
        label = self.data.groups[group]
        if kind == "mean":
            return f"the latent mean of group {label}"
        if kind == "spread":
            return f"the latent (co)variance of group {label}"
        if kind == "testlet":
            return f"the variance of testlet {position - self.table.testlet_variances[0] + 1}"
        name = f"the {kind} of {self.data.items[self.table.item[position]]}"
        return name if shared else f"{name} in group {label}"
