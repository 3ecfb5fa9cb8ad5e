"""The best subset of released parameters, and the evidence for each.

A set's score is its likelihood-ratio gain over M0, less its cost. Sets are searched on a quadratic
approximation, which is renewed at the best set until real fits agree that it is the best. A member
is flagged if the sets that have it outweigh those that do not, by enough. docs/methods.md has the formulas.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit

from simmi.errors import NoSolution
from simmi.kernels.search import search
from simmi.kernels.subsets import Quadratic
from simmi.methods import raykov
from simmi.methods.adjustment import multipliers
from simmi.methods.verdict import Options, Verdict
from simmi.models.core.hypotheses import Hypotheses
from simmi.models.core.model import Model

_CLUSTERING = 0.4  # the smaller, the likelier a second biased parameter of a kind, given a first
# A flag needs these odds for each parameter that seems biased, up to the cap: the more of them there
# are, the easier it is to mistake which.
_ODDS_EACH, _MOST_ODDS = 1.15, 19.0
_DECISIVE = 30.0  # a rival this far behind on the quadratic needs no real fit
_FAR = 4.0  # a group difference past which the quadratic means nothing
_REFUTED = 3.0  # how far a real fit may fall short of the quadratic
_CAUTIONS = (0.0, 0.1, 0.2, 0.5)
_MOST_ROUNDS = 20

Subset = tuple[int, ...]


@lru_cache(maxsize=64)
def price_list(tested: Hypotheses, level: float, adjustment: str) -> tuple[np.ndarray, np.ndarray]:
    """The prices and discounts of `kernels.subsets`. Discounts follow a beta-binomial prior on a family's
    count. They stop at half of the family, since most items are assumed clean."""
    prices = chdtri(np.maximum(tested.df, 1), level / multipliers(adjustment, np.count_nonzero(tested.df))[0])
    sizes = np.bincount(tested.family, tested.df > 0)[:, None]
    freed = np.arange(len(tested) + 1)
    odds = (1 + freed / _CLUSTERING) * sizes / np.maximum(sizes - freed, 1)
    each = 2 * np.log(np.where((freed < sizes // 2) & (adjustment in ("bh", "by")), odds, 1.0))
    return prices, np.pad(np.minimum(each, max(prices.min() - 1, 0)).cumsum(axis=1), ((0, 0), (1, 0)))


class Proposal(NamedTuple):
    """The results of `kernels.search`."""

    challenger: Subset
    lead: float
    rivals: list[Subset]
    rival_leads: list[float]
    log_odds: np.ndarray


def propose(
    tested: Hypotheses,
    options: Options,
    quadratic: tuple[np.ndarray, np.ndarray],
    best: Subset = (),
    held: Subset = (),
    early_lead: float = np.inf,
) -> Proposal:
    """The members of `held` are kept in."""
    prices, discounts = price_list(tested, options.level, options.adjustment)
    if held:
        prices = np.where(np.isin(np.arange(len(prices)), held), -1e3, prices)
    problem = Quadratic(*quadratic, tested.bounds, tested.family, prices, discounts)
    leaders, leads, log_odds = search(problem, np.array(best, dtype=np.int64), early_lead)
    challenger, *rivals = (tuple(row.nonzero()[0].tolist()) for row in leaders)
    return Proposal(challenger, leads.item(0), rivals, leads[1:].tolist(), log_odds)


def flags(log_odds: np.ndarray, best: Subset) -> np.ndarray:
    evidence, flagged = expit(log_odds), np.zeros(len(log_odds), bool)
    expected = evidence.sum()
    for h in best:
        needed = min(_ODDS_EACH * (1 + expected - evidence[h]), _MOST_ODDS)
        flagged[h] = evidence[h] > needed / (1 + needed)
    return flagged


class _Contest:
    """The sets that have had a real fit."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.tested = model, model.hypotheses(options.joint)
        self.prices, self.discounts = price_list(self.tested, options.level, options.adjustment)
        scan, testable = model.scan(options.joint), self.tested.df.nonzero()[0].tolist()
        singles = (2 * (scan.releases.loglik - model.m0.loglik) - self.prices).tolist()
        self.scores: dict[Subset, float] = {(): 0.0} | {(h,): singles[h] for h in testable}
        self.values: dict[Subset, np.ndarray] = {(h,): scan.releases.values[h] for h in testable}
        self.values[()] = model.m0.values

    def enter(self, sets: list[Subset]) -> None:
        if new := [subset for subset in dict.fromkeys(sets) if subset not in self.scores]:
            fits = self.model.release(*self.tested.extras_of(new))
            fits.require_convergence()
            for subset, values, gain in zip(new, fits.values, (fits.loglik - self.model.m0.loglik).tolist()):
                families = [self.tested.family.item(h) for h in subset]
                discount = sum(self.discounts.item(f, families.count(f)) for f in set(families))
                self.values[subset] = values
                self.scores[subset] = 2 * gain - sum(self.prices.item(h) for h in subset) + discount

    def best(self) -> Subset:
        return max(self.scores, key=self.scores.__getitem__)

    def lead(self, subset: Subset, over: Subset) -> float:
        return self.scores[subset] - self.scores[over]

    def far_members(self, subset: Subset) -> Subset:
        if not subset:
            return ()
        sizes, bounds = np.abs(self.tested.differences(self.values[subset])), self.tested.bounds
        return tuple(h for h in subset if sizes[bounds[h] : bounds[h + 1]].max() > _FAR) if sizes.max() > _FAR else ()


def _challenge(contest: _Contest, options: Options, best: Subset, held: Subset) -> Proposal:
    """Search around the best set so far, and give the challenger a real fit."""
    model, tested = contest.model, contest.tested
    near = model.curvature(contest.values[best], quick=True) if best else model.m0.nearby
    score, information = model.quadratic(near, tested)
    for caution in _CAUTIONS:
        if caution:  # a real fit refuted the quadratic, so it is made steeper away from its centre
            ridge = caution * np.abs(information.diagonal())
            score, information = score + ridge * tested.differences(near.values), information + np.diag(ridge)
        early_lead = np.inf if caution == _CAUTIONS[-1] else _REFUTED
        proposal = propose(tested, options, (score, information), best, held, early_lead)
        contest.enter([proposal.challenger])
        if contest.best() != best or proposal.lead - contest.lead(proposal.challenger, best) < _REFUTED:
            break
    return proposal


def _settle(contest: _Contest, options: Options) -> tuple[Subset, np.ndarray]:
    """The best set, and each hypothesis's log odds."""
    best: Subset = ()
    for _ in range(_MOST_ROUNDS):
        held = contest.far_members(best)
        _, _, rivals, leads, log_odds = _challenge(contest, options, best, held)
        close = [(h, rival, lead) for h, rival, lead in zip(best, rivals, leads) if lead > -_DECISIVE or h in held]
        if contest.best() == best:
            contest.enter([rival for _, rival, _ in close])
        if contest.best() == best:
            # A member's odds rest mostly on its best rival, so that one's real fit corrects them.
            for h, rival, lead in close:
                real = contest.lead(rival, best)
                log_odds[h] = -real / 2 if h in held else log_odds[h] + (lead - real) / 2
            return best, log_odds
        best = contest.best()
    raise NoSolution("the search for the best subset did not settle")


def decide(model: Model, options: Options) -> Verdict:
    published, contest = raykov.decide(model, options), _Contest(model, options)
    best, log_odds = _settle(contest, options)
    flagged = flags(log_odds, best)
    final = tuple(flagged.nonzero()[0].tolist())
    contest.enter([final])
    evidence = np.where(contest.tested.df > 0, expit(log_odds), np.nan)
    for h in map(contest.tested.of_threshold, model.held_items):  # free in every set, so judged by its own test
        evidence[h] = expit((published.statistic[h] - contest.prices[h]) / 2)
        flagged[h] = evidence[h] > 0.5
    mean = model.focal_mean(contest.values[final])
    return published._replace(flagged=flagged, latent_mean=mean, evidence=evidence, rivals=contest.scores)
