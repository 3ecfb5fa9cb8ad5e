"""What the default verdict measures bias from: M0, with a further factor for any indicators that hang together.

Such indicators bend M0's loadings. When the groups' means differ, bent loadings then look like biased intercepts.
"""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from simmi.kernels.fitting.constraints import efficient_scores
from simmi.models.baseline.baseline import Allowance, Baseline, Nearby
from simmi.models.baseline.dependence import dependent_sets
from simmi.models.baseline.terms import Testlets
from simmi.models.core.orientation import keying_signs
from simmi.models.core.parameter_table import FIXED, fixed_table
from simmi.models.core.solutions import Curvature
from simmi.models.diagnostics.effects import Curves
from simmi.models.linear.model import LinearModel
from simmi.models.linear.parameters import modelled_positions, split, structure_of

_FEWEST_ITEMS = 5  # with fewer, a further factor can imitate any bias
_NORMAL_PEOPLE = 50  # the variance that normal theory gives a score counts as that of so many people
_RIDGE = 1e-6  # keeps the information of a group's own parameters invertible if some have no scores

# A further factor, in SDs of the indicators. Its weak prior settles what the scores cannot, as with a pair's loadings.
_STARTING_SHARE = 0.2  # of each member's residual variance
_LOADING_PRECISION = 4.0  # round 0
_VARIANCE_PRECISION = 8.0  # round the reference group's 1

_MOST_SEARCHES = 8  # for sets; each costs a fit
_UNTYING_STEPS = 3  # of Newton's method; a search needs no exact fit
_LOOKS_BIASED = 0.01  # a p-value

# It is reported if it is this many standard errors from 0, and large enough to mention.
_CLEAR = 3.0
_LEAST_SD = 0.3  # in logits


class _Squares(NamedTuple):
    """Sums over people."""

    gradients: np.ndarray  # (groups, positions, positions): the products of their gradients
    pairs: np.ndarray  # (items, items): the squared products of their gradients by two intercepts


def linear_baseline(model: LinearModel) -> Baseline:
    m0 = model.m0.nearby
    squares = _squares(model, m0)
    plain = LinearBaseline(model, _variance_ratios(model, m0, squares))
    plain.start = plain.with_variances(m0)
    if model.spec.n_items < _FEWEST_ITEMS:
        plain.unchecked = "there are too few items"
        return plain
    # M0's own residuals are at hand, and spare most data sets the closer look.
    hinted = _hinted_sets(model, m0, squares) and plain.sets_left()
    if not hinted:
        return plain

    # One set at a time is best for a single further factor, and all at once for several that cover the test.
    attempts = [_grown(model, sets) for sets in dict.fromkeys([hinted[:1], hinted])]
    candidates = [attempt for attempt in attempts if attempt]
    if not candidates:
        plain.unchecked = "the fit that allows for them did not converge, though the scores hint at some"
        return plain
    widened = max(candidates, key=_merit)
    widened.take_sandwich_variances()
    return widened


def _merit(widened: "WidenedLinearBaseline") -> float:
    """Minus half of the AIC."""
    return widened.start.loglik - widened.n_parameters


def _grown(model: LinearModel, sets: Testlets) -> "WidenedLinearBaseline | None":
    """Fit these sets, take in the strongest that is left, and so on, while the fit improves.

    A set that is not allowed for makes other indicators seem to hang together too, so each is looked for afresh.
    """
    widened = None
    for _ in range(_MOST_SEARCHES):
        refitted = _fitted(model, sets)
        if refitted is None or (widened and _merit(refitted) <= _merit(widened)):
            break
        new_sets = sorted(set(sets).difference(widened.sets if widened else ()))
        widened = refitted
        for members in new_sets:
            widened = _or_the_rest(widened, members)
        changes = [_joined(widened.sets, members) for members in widened.sets_left()]
        sets = next((changed for changed in changes if changed != widened.sets), ())
        if not sets:
            break
    return widened


def _joined(sets: Testlets, members: tuple[int, ...]) -> Testlets:
    """The sets with these members as a new one, or added to the one that they overlap most, or split from that."""
    newcomers = set(members).difference(*sets)
    if len(newcomers) == len(members):
        return (*sets, members)
    nearest = max(sets, key=lambda items: len(set(items) & set(members)))
    others = tuple(items for items in sets if items != nearest)
    if newcomers:
        return (*others, tuple(sorted(newcomers.union(nearest))))
    remainder = tuple(item for item in nearest if item not in members)
    if set(members) < set(nearest) and len(remainder) > 1:
        return (*others, members, remainder)
    return sets


def _fitted(model: LinearModel, sets: Testlets) -> "WidenedLinearBaseline | None":
    widened = WidenedLinearBaseline(model, sets)
    near = widened.refitted(widened.at(widened.starting_values()))
    if near is None:
        return None
    widened.start = near
    return widened


def _or_the_rest(widened: "WidenedLinearBaseline", members: tuple[int, ...]) -> "WidenedLinearBaseline":
    """The same baseline, or one with this set's further factor on the rest of its trait's indicators.

    Covariances can hardly tell the two apart, but with the wrong one the set's intercepts look biased. The rest is
    taken only if that makes the look of bias go away, since a set that hangs together may well be biased; and
    only if the rest is one set, not several.
    """
    model = widened.model
    loads = model.spec.loads
    taken = {item for items in widened.sets for item in items}
    of_same_traits = np.flatnonzero(loads[:, loads[list(members)].any(axis=0)].any(axis=1)).tolist()
    rest = tuple(item for item in of_same_traits if item not in taken)
    if len(rest) < 2 or widened.p_of_intercepts(members) > _LOOKS_BIASED:
        return widened
    rival = _fitted(model, tuple(rest if items == members else items for items in widened.sets))
    if rival is None or rival.start.loglik < widened.start.loglik or rival.p_of_intercepts(members) < _LOOKS_BIASED:
        return widened
    has_sets_within = any(set(items) <= set(rest) for items in rival.sets_left())
    return widened if has_sets_within else rival


def _squares(model: LinearModel, near: Curvature) -> _Squares:
    n_items = model.spec.n_items
    modelled = slice(modelled_positions(model.spec)[-1] + 1)
    products = np.zeros(near.information.shape)
    pairs = np.zeros((n_items, n_items))
    for group in range(len(products)):
        for run in model.people(near.values, group):
            gradients = run.gradients[modelled]
            of_intercepts = gradients[:n_items] ** 2
            if model.data.weights is not None:
                gradients = gradients * np.sqrt(model.data.weights[run.at])
                of_intercepts *= model.data.weights[run.at]
            products[group, modelled, modelled] += gradients @ gradients.T
            pairs += of_intercepts @ of_intercepts.T
    # Where the model does not fit, the gradients have a mean, which is no part of their variance.
    products -= near.gradient[:, :, None] * (near.gradient / model.sample.sizes[:, None])[:, None, :]
    return _Squares(products, pairs)


def _hinted_sets(model: LinearModel, near: Curvature, squares: _Squares) -> Testlets:
    """The sets that hang together, by the z of the score for each residual covariance, keyed with the traits.

    That score is the sum over people of u_i u_j - P_ij, where u is the gradient by the intercepts and P their
    information.
    """
    intercepts = slice(model.spec.n_items)
    scores = (squares.gradients[:, intercepts, intercepts] - near.information[:, intercepts, intercepts]).sum(axis=0)
    signs = _signs_in_m0(model)
    z = scores * signs * signs[:, None] / np.sqrt(squares.pairs + 1.0)  # a few people with both scores prove nothing
    z /= np.sqrt(model.effect_on_checks)
    np.fill_diagonal(z, -np.inf)
    return dependent_sets(z, equal_loadings=False)


def _signs_in_m0(model: LinearModel) -> np.ndarray:
    return keying_signs(model.table.split(model.m0.values[0]).loadings)


def _variance_ratios(model: LinearModel, near: Curvature, squares: _Squares) -> np.ndarray:
    """(groups, positions): the sandwich variance of each intercept's and loading's score, over normal theory's.

    The group's residual variances and factor moments are projected out first. They take up what a skewed trait or a
    heavy-tailed error does to a score, and leave what matters, such as errors that spread more at one end of the trait.
    """
    table = model.table
    positions = modelled_positions(model.spec)
    tested = positions[positions < table.means[0]]
    own = positions[len(tested) :]
    information = near.information[:, positions[:, None], positions]
    among_own = information[:, len(tested) :, len(tested) :] + _RIDGE * np.eye(len(own))
    moves = np.zeros((len(information), len(positions), len(tested)))
    moves[:, : len(tested)] = np.eye(len(tested))
    moves[:, len(tested) :] = -np.linalg.solve(among_own, information[:, len(tested) :, : len(tested)])

    by_theory = (information @ moves * moves).sum(axis=1)
    by_people = (squares.gradients[:, positions[:, None], positions] @ moves * moves).sum(axis=1)
    people = model.answered[:, table.item[tested]]
    excess = np.where(by_theory > _RIDGE, by_people / np.maximum(by_theory, _RIDGE) - 1, 0.0)
    ratios = np.ones(near.values.shape)
    ratios[:, tested] += excess * people / (people + _NORMAL_PEOPLE)
    return ratios


class LinearBaseline(Baseline):
    """M0, with sandwich variances for its scores."""

    model: LinearModel

    def __init__(self, model: LinearModel, variance_ratios: np.ndarray) -> None:
        super().__init__(model)
        self.slots = model.slots
        self.variance_ratios = variance_ratios

    def with_variances(self, near: Curvature) -> Nearby:
        variances = near.information.diagonal(0, 1, 2) * self.variance_ratios
        return Nearby(near.values, near.loglik, near.gradient, near.information, variances)

    def likelihood(self, values: np.ndarray) -> Nearby:
        return self.with_variances(self.model.curvature(values, quick=True))

    def sets_left(self) -> Testlets:
        """Those that still hang together when each group has its own items, since biased loadings can imitate a set."""
        links = self._links()
        free = np.setdiff1d(np.flatnonzero((self.slots != FIXED).any(axis=0)), links)
        near = self.start
        for _ in range(_UNTYING_STEPS):
            information = near.information[:, free[:, None], free] + _RIDGE * np.eye(len(free))
            values = near.values.copy()
            values[:, free] += np.linalg.solve(information, near.gradient[:, free, None])[..., 0]
            trial = self.likelihood(values)
            if not trial.loglik > near.loglik:
                break
            near = trial
        return _hinted_sets(self.model, *self._summed_at(near.values))

    def _links(self) -> np.ndarray:
        """The positions of the factors' means and variances."""
        return np.append(self.model.table.means, self.model.table.spreads.diagonal())

    def _summed_at(self, values: np.ndarray) -> tuple[Curvature, _Squares]:
        near = self.model.curvature(values, quick=True)
        return near, _squares(self.model, near)

    def reference_sd(self, values: np.ndarray, factor: int) -> float:
        return 1.0

    def implied_covariances(self, values: np.ndarray, group: int) -> np.ndarray:
        return self.model.in_own_units(values).implied_covariances()[group]


class WidenedLinearBaseline(LinearBaseline):
    """Each set has a factor that is unrelated to the others, with mean 0 in every group and the same loadings.

    The values are M0's, then those loadings set by set, then those factors' variances. The likelihood includes
    their prior.
    """

    is_widened = True

    def __init__(self, model: LinearModel, sets: Testlets) -> None:
        spec = model.spec
        self.sets = sets
        self.members = np.concatenate(sets)
        self.set_of_member = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
        n_groups, self.n_plain = model.slots.shape
        self.loadings = self.n_plain + np.arange(len(self.members))
        self.variances = self.loadings[-1] + 1 + np.arange(len(sets))
        super().__init__(model, np.ones((n_groups, self.variances[-1] + 1)))

        # The same scores under a model with all of the factors, and where each value lies in that.
        self.wide = copy.copy(model)
        self.wide.spec = replace(spec, factors=(*(spec.factors or [tuple(range(spec.n_items))]), *sets))
        self.wide.problem = model.problem._replace(structure=structure_of(self.wide.spec))
        self.wide.table = fixed_table(self.wide.spec, n_groups)
        self.in_wide = self._positions_in_wide()

        labels = model.n_parameters + np.arange(self.variance_ratios.size).reshape(n_groups, -1)
        labels[:, : self.n_plain] = model.slots
        labels[:, self.loadings] = labels[0, self.loadings]
        labels[0, self.variances] = FIXED
        self.slots = model.table.tied_by(labels).ties

    def _positions_in_wide(self) -> np.ndarray:
        wide = self.wide.table
        n_traits = self.model.spec.n_factors
        positions = np.empty(self.variances[-1] + 1, int)
        plain = split(self.model.table, positions)
        plain.intercepts[:] = wide.thresholds
        plain.loadings[:] = wide.loadings[:, :n_traits]
        plain.factor_mean[:] = wide.means[:n_traits]
        plain.factor_covariances[:] = wide.spreads[:n_traits, :n_traits]
        plain.residual_variances[:] = wide.further["residual variance"]
        plain.offsets[:] = wide.further["offset"]
        positions[self.loadings] = wide.loadings[self.members, n_traits + self.set_of_member]
        positions[self.variances] = wide.spreads.diagonal()[n_traits:]
        return positions

    def _as_wide(self, values: np.ndarray) -> np.ndarray:
        wide_values = np.zeros(self.wide.slots.shape)
        wide_values[:, self.in_wide] = values
        return wide_values

    def starting_values(self) -> np.ndarray:
        values = np.ones(self.slots.shape)
        values[:, : self.n_plain] = self.model.m0.values
        residual_variances = split(self.model.table, values).residual_variances
        shared = _STARTING_SHARE * residual_variances[:, self.members].min(axis=0)
        values[:, self.loadings] = np.sqrt(shared) * _signs_in_m0(self.model)[self.members]
        return values

    def p_of_intercepts(self, items: tuple[int, ...]) -> float:
        """The score test, at the start, that these items' intercepts are all the same in every group."""
        tested = self.model.hypotheses()
        extras, _ = tested.extras_of([[tested.of_threshold(item) for item in items]])
        if not len(extras):
            return 1.0
        near = self.start
        scores, information = efficient_scores(near.gradient, near.information, self.slots, self.n_parameters, extras)
        step, _, df, _ = np.linalg.lstsq(information, scores, rcond=_RIDGE)
        factors = self.model.scan().factors if self.model.data.is_survey else None
        design_effect = 1.0 if factors is None else np.nanmean(factors[[tested.of_threshold(item) for item in items]])
        return float(chdtrc(df, scores @ step / design_effect))

    def _links(self) -> np.ndarray:
        return np.append(super()._links(), self.variances)

    def _summed_at(self, values: np.ndarray) -> tuple[Curvature, _Squares]:
        """By the positions of the wide model."""
        near = self.wide.curvature(self._as_wide(values), quick=True)
        return near, _squares(self.wide, near)

    def take_sandwich_variances(self) -> None:
        self.variance_ratios = _variance_ratios(self.wide, *self._summed_at(self.start.values))[:, self.in_wide]
        self.start = self.start._replace(score_variances=self.start.score_variances * self.variance_ratios)

    def likelihood(self, values: np.ndarray) -> Nearby:
        wide = self.wide.curvature(self._as_wide(values), quick=True)
        gradient = wide.gradient.take(self.in_wide, axis=1)
        information = wide.information.take(self.in_wide, axis=1).take(self.in_wide, axis=2)
        loglik = wide.loglik
        priors = ((self.loadings, 0.0, _LOADING_PRECISION / len(values)), (self.variances, 1.0, _VARIANCE_PRECISION))
        for positions, centre, precision in priors:
            distances = values[:, positions] - centre
            loglik -= precision * float(np.vdot(distances, distances)) / 2
            gradient[:, positions] -= precision * distances
            information[:, positions, positions] += precision
        return self.with_variances(Curvature(wide.problem, values, loglik, gradient, information))

    def curves(self, values: np.ndarray) -> Curves:
        """A further factor counts as part of its members' errors."""
        plain = values[:, : self.n_plain].copy()
        shared = values[:, self.loadings] ** 2 * values[:, self.variances[self.set_of_member]]
        split(self.model.table, plain).residual_variances[:, self.members] += shared
        return super().curves(plain)

    def implied_covariances(self, values: np.ndarray, group: int) -> np.ndarray:
        standardised = split(self.wide.table, self._as_wide(values)[group]).implied_covariances()
        return standardised * np.outer(self.model.scale, self.model.scale)

    def allowances(self, values: np.ndarray, covariance: np.ndarray) -> list[Allowance]:
        allowances = []
        for number, members in enumerate(self.sets):
            positions = self.loadings[self.set_of_member == number]
            loadings = values[0, positions]
            slots = self.slots[0, positions]
            # The summed covariances between members, which are well determined even if single loadings are not.
            signs = _signs_in_m0(self.model)[list(members)]
            with_others = signs * (signs @ loadings) - loadings
            summed = with_others @ loadings
            error = 2 * np.sqrt(with_others @ covariance[np.ix_(slots, slots)] @ with_others)
            sd = np.sqrt(max(summed, 0.0) / (len(members) * (len(members) - 1))) * self.model.logits_per_unit
            if summed > _CLEAR * error and sd > _LEAST_SD:
                names = tuple(self.model.data.items[item] for item in members)
                allowances.append(Allowance("dependence", names, float(sd)))
        return allowances
