"""What the models of all item families share: M0, releases from it, and the scan of single releases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from simmi.data.responses import Patterns, Responses
from simmi.errors import NoSolution, listing
from simmi.kernels.categorical.resolution import NEEDS_CAREFUL_FIT, NEEDS_OWN_NODES, SERVED
from simmi.kernels.classical.testing import likelihood_ratio_tests
from simmi.kernels.fitting.climb import CONVERGED
from simmi.kernels.fitting.constraints import newton_step
from simmi.kernels.fitting.dense import MOST_VARIANCE_OF_SLOT
from simmi.kernels.fitting.optimiser import Climbs
from simmi.models.baseline.baseline import Baseline, PlainBaseline
from simmi.models.core.hypotheses import NO_EXTRAS, Hypotheses
from simmi.models.core.job import in_parallel, in_turn, is_in_job
from simmi.models.core.many_groups import is_stretched, optimiser_for, stretched_releases
from simmi.models.core.orientation import direction, signs_to_follow
from simmi.models.core.parameter_table import ParameterTable
from simmi.models.core.solutions import UNCONVERGED, Curvature, Releases, Scan, Solution, TraitScores
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves

if TYPE_CHECKING:
    from simmi.models.survey.design import Design
    from simmi.models.survey.scores import Scatter

ONE_MODEL = np.zeros(2, np.int64)  # the bounds of one model with no extras

# What a quick fit still needs: nothing, another on a problem made around it, or the careful `solve`.
ACCEPT = SERVED
REFIT = NEEDS_OWN_NODES
SOLVE = NEEDS_CAREFUL_FIT

_RELEASES_IN_A_BATCH = 8  # each batch costs a third of a release more, to set up
_MOST_REFITS = 3
_MOST_CLIMBS = 20  # in one `solve`
_QUICK_CLIMBS = 2  # M0 is usually confirmed within these, which may use a quick curvature
_RIDGE_SHARE = 0.1  # of the move that counts as settled, on a ridge
# Shares of a model's tolerance. A fit that needed a second look is taken well past the usual stop.
_REFIT_SHARE = 1 / 50
_CLIMB_SHARE = 1 / 200
_NO_PROGRESS_SHARE = 1 / 60


def with_extras(slots: np.ndarray, extras: np.ndarray) -> np.ndarray:
    """The slots of the model in which each of `extras` is a parameter of its own."""
    slots = slots.copy()
    slots[extras[:, 0], extras[:, 1]] = slots.max() + 1 + np.arange(len(extras))
    return slots


class Model(ABC):
    """One specification on one data set. Fits are made when first asked for, and shared by all methods."""

    tolerance: float  # the error allowed in a test statistic, from stopping early
    settled_decrement: float  # a point is a maximum if its Newton decrement is under this,
    settled_move: float  # and its Newton step moves no value by more than this share

    logits_per_unit: float  # a difference of 1 in a threshold or intercept matters about as much as this many logits

    table: ParameterTable  # with M0's ties
    answered: np.ndarray  # (groups, items): how many answers there are
    usable: np.ndarray  # (groups, items): whether the group's answers bear on the item's parameters
    held_items: Sequence[int] = ()  # those whose thresholds are free in every fit; see `one_sided`
    has_own_optimiser = False  # whether it replaces `_climb`
    thin_link: Sequence[int] = ()  # items that are among very few to join a group to the others

    def __init__(self, data: Responses, spec: Specification) -> None:
        self.data = data
        self.spec = spec
        self._scans: dict[bool, Scan] = {}

    # What each family's model gives.

    @abstractmethod
    def hypotheses(self, per_item: bool = False) -> Hypotheses: ...

    @abstractmethod
    def starting_values(self) -> np.ndarray:
        """Values near M0's solution."""

    @abstractmethod
    def other_starts(self, extras: np.ndarray) -> Iterator[np.ndarray]:
        """Values for M0 plus `extras` that owe nothing to M0's solution, and so may lead to another maximum."""

    @abstractmethod
    def curvature(self, values: np.ndarray, quick: bool = False) -> Curvature:
        """If `quick`, it need only be right to the tolerance of a test, and its problem only near `values`."""

    @abstractmethod
    def quantities(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Each reported quantity of (..., groups, positions) values, by its name in the output.

        Those of items are (..., groups, items, ...), with NaN after an item's last threshold. The others are
        `testlet_variances` and, last, `latent_means` and `latent_covariances`.
        """

    @abstractmethod
    def curves(self, values: np.ndarray) -> Curves:
        """The expected scores that these values imply, for the answers as they are in the data."""

    @abstractmethod
    def trait_scores(self, values: np.ndarray) -> TraitScores:
        """In the order of `data`'s people and on the reporting scale, with each one's own group as the prior."""

    @abstractmethod
    def pattern_scores(self, values: np.ndarray, group: int) -> Iterator[np.ndarray]:
        """The gradient of each of a group's patterns' log-likelihoods by that group's values, for one person.

        They come in runs of (patterns, positions), in the order of `patterns`. A linear model's are of people.
        """

    @abstractmethod
    def item_means(self) -> np.ndarray:
        """(groups, items): the observed mean scores, with NaN where there are no answers."""

    @property
    @abstractmethod
    def reversed_by_answers(self) -> np.ndarray:
        """Whether each item points against its trait, judged by covariances alone. It needs no fit."""

    @abstractmethod
    def _boundary(self, values: np.ndarray, is_m0: bool) -> str:
        """Why these values are at a boundary, or the empty string."""

    @abstractmethod
    def _name(self, group: int, position: int, shared: bool) -> str:
        """A value in words. It is `shared` if other values are tied to it."""

    @abstractmethod
    def _problem_for(self, values: np.ndarray) -> Any:
        """What `_climb` needs for a fit from these values."""

    # What it may replace.

    @property
    def patterns(self) -> Patterns:
        """The distinct answers, as the fit sees them."""
        return self.data.patterns

    @property
    def loglik_offset(self) -> float:
        """What to add to a log-likelihood to put it in the data's own units."""
        return 0.0

    @property
    def node_radius(self) -> float:
        """How far the nodes reach, where there are any. A careful fit may widen them for all later fits."""
        return 0.0

    def baseline(self) -> Baseline:
        """What the default verdict measures bias from."""
        return PlainBaseline(self)

    def why_untestable(self, item: int) -> str:
        """The reason why a parameter of this item has no test, given that it has none."""
        return "it is needed to link the groups, so a difference in it cannot be told from one in the trait"

    def _climb(
        self,
        problem: Any,
        start: np.ndarray,
        information: np.ndarray,
        slots: np.ndarray,
        n_parameters: int,
        extras: np.ndarray,
        bounds: np.ndarray,
        tolerance: float,
    ) -> Climbs:
        """As `kernels.fitting.optimiser.maximise`."""
        return optimiser_for(self.table)(problem, start, information, slots, n_parameters, extras, bounds, tolerance)

    def _narrowed(self, problem: Any, values: np.ndarray) -> Any:
        """The problem made faster, for fits that stay near these values."""
        return problem

    def _scouted(self, start: np.ndarray, to_beat: Solution) -> np.ndarray | None:
        """Where a cheap climb from `start` ends; or None if it shows no sign of beating that fit of the same model."""
        return start

    def _needs(self, problem: Any, fitted: np.ndarray, statuses: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """`ACCEPT`, `REFIT` or `SOLVE` for each of several quick fits, on a problem made around `centre`."""
        return np.where(statuses == CONVERGED, ACCEPT, SOLVE)

    # The design.

    @property
    def slots(self) -> np.ndarray:
        """M0's ties."""
        return self.table.ties

    @property
    def n_parameters(self) -> int:
        return self.table.n_parameters

    def unlinked(self, items: np.ndarray) -> str:
        """Why these items, as booleans, do not put all groups on one scale; or the empty string."""
        for factor, loads in enumerate(self.spec.loads.T):
            linked = _linked_to_reference(self.usable[:, loads & items])
            if not linked.all():
                on_factor = f" on factor {factor + 1}" if self.spec.n_factors > 1 else ""
                group = self.data.groups[linked.argmin()]
                return f"none that varies{on_factor} is shared by group '{group}' and the reference"
        return ""

    def require_a_test(self) -> None:
        """Raise `NoSolution` if no parameter can be tested, since no flag would then read as a clean verdict."""
        if len(self.hypotheses().extras):
            return
        shared = [self.data.items[item] for item in np.flatnonzero(self.usable.sum(axis=0) > 1)]
        if not shared:
            raise NoSolution("nothing is testable: the groups share no item that varies")
        raise NoSolution(
            f"nothing is testable: the groups share only {listing(shared)}, which the link between them needs, "
            "so bias cannot be told from a difference in the trait"
        )

    # Weights and clusters. Their code is loaded only for data that have them.

    @cached_property
    def design(self) -> "Design":
        from simmi.models.survey.design import Design

        return Design(self.data)

    @cached_property
    def scatter_at_m0(self) -> "Scatter":
        from simmi.models.survey.scores import scatter_at

        return scatter_at(self, self.m0.nearby.values)

    @cached_property
    def effect_on_checks(self) -> float:
        """How many times as much a check of fit varies as it would among independent people of equal weight."""
        if not self.data.is_survey:
            return 1.0
        from simmi.models.survey.scaling import effect_on_checks

        return effect_on_checks(self)

    # The trait's direction.

    def focal_mean(self, values: np.ndarray) -> float:
        """The last group's mean on the first factor."""
        reference_loadings = values[0].take(self.table.loadings[:, 0]).tolist()
        return values.item(-1, self.table.means.item(0)) * direction(reference_loadings)

    @cached_property
    def reversed(self) -> np.ndarray:
        """Whether each item points against its trait.

        The answers decide, since bias can bend M0's loadings. But where a weak item tips a tied vote
        the other way in M0, they follow M0's trait.
        """
        by_answers = self.reversed_by_answers
        if self.m0_attempt.trouble:
            return by_answers
        loadings = self.curves(self.m0.values).loadings[0]
        is_opposed = signs_to_follow(by_answers, loadings) < 0
        return by_answers ^ (is_opposed[np.abs(loadings).argmax(axis=1)] & loadings.any(axis=1))

    # Careful fits.

    def solve(self, values: np.ndarray, slots: np.ndarray, is_m0: bool = False) -> Solution:
        """The careful way to a maximum: it is accepted only when the information there confirms it."""
        n_parameters = self.n_parameters if slots is self.slots else int(slots.max()) + 1
        earlier_logliks: list[float] = []
        no_progress = _NO_PROGRESS_SHARE * self.tolerance
        for climb in range(_MOST_CLIMBS):
            near = self.curvature(values, quick=is_m0 and climb < _QUICK_CLIMBS)
            if not np.isfinite(near.loglik):
                break
            stepped, decrement, move, inverse, flat_slot = newton_step(
                values, near.gradient, near.information, slots, n_parameters
            )
            boundary = self._boundary(values, is_m0)
            is_level = decrement < self.settled_decrement
            if self._confirms_maximum(decrement, move, inverse, flat_slot):
                return Solution(stepped, near.loglik + decrement / 2, slots, near, boundary)
            if boundary:
                return Solution(values, near.loglik + _gain_to_limit(decrement, move), slots, near, boundary)
            # On a flat ridge, climbs may go back and forth as the nodes change.
            if is_level and any(abs(near.loglik - earlier) < no_progress for earlier in earlier_logliks):
                drift = slots == flat_slot if flat_slot >= 0 else np.abs(stepped - values)
                return Solution(values, near.loglik, slots, near, self._unbounded(drift, slots))
            earlier_logliks.append(near.loglik)
            problem = self._problem_for(values)
            tolerance = _CLIMB_SHARE * self.tolerance
            fitted, _, _ = self._climb(
                problem, values, near.information, slots, n_parameters, NO_EXTRAS, ONE_MODEL, tolerance
            )
            values = fitted[0]
        return Solution(values, np.nan, slots, near, UNCONVERGED)

    def _confirms_maximum(self, decrement: float, move: float, inverse: np.ndarray, flat_slot: int) -> bool:
        """From the results of `newton_step`. On a ridge, which may be curved, a short step shows little."""
        is_on_ridge = inverse.diagonal().max() > MOST_VARIANCE_OF_SLOT
        longest_move = self.settled_move * (_RIDGE_SHARE if is_on_ridge else 1.0)
        return decrement < self.settled_decrement and move < longest_move and flat_slot < 0

    def _unbounded(self, drift: np.ndarray, slots: np.ndarray) -> str:
        """The trouble of a fit that is level but still moves, naming the value that drifts most."""
        group, position = map(int, np.unravel_index(drift.argmax(), drift.shape))
        shared = bool(np.count_nonzero(slots == slots[group, position]) > 1)
        return f"the data do not bound {self._name(group, position, shared)}"

    def _highest(self, start: np.ndarray, extras: np.ndarray, is_m0: bool = False) -> Solution:
        """The fit of M0 plus `extras` from `start`, or a higher one from another start.

        Others are tried where one path proves little: if it ended at a boundary, since the way to the
        maximum may lead through infinity; and if it moves a thin link, which can have several maxima.
        """
        slots = with_extras(self.slots, extras) if len(extras) else self.slots
        best = self.solve(start, slots, is_m0)
        if best.trouble or (self.thin_link and (is_m0 or self._frees_thin_link(extras))):
            for other_start in self.other_starts(extras):
                scouted = self._scouted(other_start, best)
                if scouted is None:
                    continue
                rival = self.solve(scouted, slots, is_m0)
                if rival.improves_on(best, self.tolerance):
                    best = rival
        return best

    def _frees_thin_link(self, extras: np.ndarray) -> bool:
        return bool(np.isin(self.table.item[extras[:, 1]], self.thin_link).any())

    @cached_property
    def m0_attempt(self) -> Solution:
        return self._highest(self.starting_values(), NO_EXTRAS, is_m0=True)

    @property
    def m0(self) -> Solution:
        """The fully invariant model. Raises `NoSolution` unless it has an interior maximum."""
        if self.m0_attempt.trouble:
            raise NoSolution(f"M0 has no solution: {self.m0_attempt.trouble}")
        return self.m0_attempt

    # Releases from M0.

    def release(self, extras: np.ndarray, bounds: np.ndarray, tolerance: float | None = None) -> Releases:
        """Maximum-likelihood fits of M0 plus each run of `extras`, which `bounds` divide."""
        fitted, loglik, needs = self._quick_releases(extras, bounds, tolerance or self.tolerance)
        if self.thin_link:
            needs[[self._frees_thin_link(extras[start:stop]) for start, stop in pairwise(bounds)]] = SOLVE
        trouble: dict[int, str] = {}
        unfinished = needs.nonzero()[0].tolist()
        if not unfinished:
            return Releases(fitted, loglik, trouble)

        def refitted(model: int) -> tuple[np.ndarray, float, int]:
            return self._refits(fitted[model], extras[bounds[model] : bounds[model + 1]])

        # Refits can share the cores. They are done ahead, and stand unless a careful fit widens the nodes meanwhile.
        ahead = [model for model in unfinished if needs[model] == REFIT] if is_in_job() else []
        refits = dict(zip(ahead, in_parallel(refitted, ahead, "Refining releases"), strict=True))
        radius = self.node_radius
        for model in in_turn(unfinished, "Confirming releases"):
            freed = extras[bounds[model] : bounds[model + 1]]
            need = needs[model]
            if need == REFIT:
                is_done = model in refits and self.node_radius == radius
                fitted[model], loglik[model], need = refits[model] if is_done else refitted(model)
            if need != ACCEPT:
                solution = self._highest(fitted[model], freed)
                fitted[model] = solution.values
                loglik[model] = solution.loglik
                if solution.trouble:
                    trouble[model] = solution.trouble
        return Releases(fitted, loglik, trouble)

    @cached_property
    def _release_problem(self) -> Any:
        return self._narrowed(self.m0.nearby.problem, self.m0.nearby.values)

    def _quick_releases(
        self, extras: np.ndarray, bounds: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`_quick_fits` from M0. Each is independent of the others, so a job's cores share them in batches."""
        problem = self._release_problem
        start = self.m0.nearby.values
        n_models = len(bounds) - 1
        if n_models <= _RELEASES_IN_A_BATCH or not is_in_job():
            return self._quick_fits(problem, start, extras, bounds, tolerance)

        def fit(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """`batch` is a run of `bounds`."""
            return self._quick_fits(problem, start, extras[batch[0] : batch[-1]], batch - batch[0], tolerance)

        first = fit(bounds[:2])  # alone, since it may fill caches that the others read
        batches = [bounds[at : at + _RELEASES_IN_A_BATCH + 1] for at in range(1, n_models, _RELEASES_IN_A_BATCH)]
        fitted, loglik, needs = map(np.concatenate, zip(first, *in_parallel(fit, batches, "Fitting releases")))
        return fitted, loglik, needs

    def _quick_fits(
        self, problem: Any, start: np.ndarray, extras: np.ndarray, bounds: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values and log-likelihoods of fits that M0's information guides, and what each still needs."""
        near = self.m0.nearby
        if not self.has_own_optimiser and is_stretched(self.table):
            fitted, loglik, statuses = stretched_releases(self.table, near, problem, start, extras, bounds, tolerance)
        else:
            fitted, loglik, statuses = self._climb(
                problem, start, near.information, self.slots, self.n_parameters, extras, bounds, tolerance
            )
        return fitted, loglik, self._needs(problem, fitted, statuses, start)

    def _refits(self, values: np.ndarray, extras: np.ndarray) -> tuple[np.ndarray, float, int]:
        """One quick fit again, on a problem made around where it ended, until that serves or it has had its turns."""
        bounds = np.array([0, len(extras)])
        for _ in range(_MOST_REFITS):
            problem = self._narrowed(self._problem_for(values), values)
            fitted, loglik, needs = self._quick_fits(problem, values, extras, bounds, _REFIT_SHARE * self.tolerance)
            values = fitted[0]
            if needs[0] != REFIT:
                break
        return values, loglik[0], needs[0]

    def partial(self, released: Sequence[int], per_item: bool = False) -> Solution:
        """The partial-invariance model that frees the given hypotheses."""
        if not len(released):
            return self.m0
        extras, bounds = self.hypotheses(per_item).extras_of([released])
        return self.solve(self.release(extras, bounds).values[0], with_extras(self.slots, extras))

    def scan(self, per_item: bool = False) -> Scan:
        if per_item not in self._scans:
            scan = self._scanned(per_item)
            if self.data.is_survey:
                from simmi.models.survey.scaling import scaled_scan

                scan = scaled_scan(self, scan, per_item)
            self._scans[per_item] = scan
        return self._scans[per_item]

    def _scanned(self, per_item: bool) -> Scan:
        tested = self.hypotheses(per_item)
        releases = self.release(tested.extras, tested.bounds)
        statistic, p = likelihood_ratio_tests(releases.loglik - self.m0.loglik, tested.df)
        return Scan(statistic, tested.df, p, releases)


def _gain_to_limit(decrement: float, move: float) -> float:
    """The log-likelihood still to come on the way to a boundary, from a Newton step there.

    If what is left falls as a power of the value, the step's relative move shows which power.
    """
    return decrement / (1 - min(move, 1.0) / 2) if 0 < decrement < 1 else 0.0


def _linked_to_reference(answered: np.ndarray) -> np.ndarray:
    """Which groups a chain of shared items joins to the first. `answered` is (groups, items)."""
    share_an_item = answered @ answered.T | np.eye(len(answered), dtype=bool)
    return np.linalg.matrix_power(share_an_item, len(answered))[0]
