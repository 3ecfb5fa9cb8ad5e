"""The best subset of released parameters, found on a quadratic approximation and confirmed by real fits.

A set's score is its likelihood-ratio gain over M0, less the critical values that its members would
have had to pass. A parameter's evidence is the best score, less the best score without it.
"""

from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from simmi.errors import NoSolution
from simmi.kernels.subsets import Quadratic, search
from simmi.methods import raykov
from simmi.methods.adjustment import multipliers
from simmi.methods.verdict import Options, Verdict
from simmi.models.hypotheses import Hypotheses
from simmi.models.model import Model

MARGIN = 1.0  # the evidence that a flag needs
_MOST_ROUNDS = 12

Subset = tuple[int, ...]


@lru_cache(maxsize=64)
def cost_table(tested: Hypotheses, level: float, adjustment: str) -> np.ndarray:
    """[h, r]: the mean of the first r critical values, at hypothesis h's degrees of freedom."""
    tails = np.full(len(tested) + 1, level)
    m = np.count_nonzero(tested.df)
    tails[:m] /= multipliers(adjustment, m)
    df, which = np.unique(np.maximum(tested.df, 1), return_inverse=True)
    means = chdtri(df[:, None], tails).cumsum(axis=1) / np.arange(1, len(tails) + 1)
    return np.pad(means, ((0, 0), (1, 0)))[which]


class _Contest:
    """The sets that have had a real fit."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.tested = model, model.hypotheses(options.joint)
        self.costs = cost_table(self.tested, options.level, options.adjustment)
        scan = model.scan(options.joint)
        singles = (scan.statistic - self.costs[:, 1]).tolist()
        testable = self.tested.df.nonzero()[0].tolist()
        self.scores: dict[Subset, float] = {(): 0.0} | {(h,): singles[h] for h in testable}
        self.values = {(): model.m0.values} | {(h,): scan.releases.values[h] for h in testable}

    def enter(self, sets: list[Subset]) -> None:
        if new := [subset for subset in dict.fromkeys(sets) if subset not in self.scores]:
            fits = self.model.release(*self.tested.extras_of(new))
            fits.require_convergence()
            for subset, values, gain in zip(new, fits.values, (fits.loglik - self.model.m0.loglik).tolist()):
                self.values[subset] = values
                self.scores[subset] = 2 * gain - sum(self.costs.item(h, len(subset)) for h in subset)

    def ranking(self) -> list[tuple[Subset, float]]:
        return sorted(self.scores.items(), key=lambda entry: -entry[1])


def decide(model: Model, options: Options) -> Verdict:
    published = raykov.decide(model, options)
    contest = _Contest(model, options)
    tested = contest.tested
    best: Subset = ()
    for _ in range(_MOST_ROUNDS):
        near = model.curvature(contest.values[best], quick=True) if best else model.m0.nearby
        quadratic = Quadratic(*model.quadratic(near, tested), tested.bounds, tested.family, contest.costs)
        leaders, evidence = search(quadratic, np.array(best, dtype=np.int64))
        challenger, *rivals = [tuple(row.nonzero()[0].tolist()) for row in leaders]
        # The quadratic undervalues a member at a boundary, so the challenger is tried with all kept too.
        contest.enter([challenger, tuple(sorted({*best, *challenger}))])
        if contest.ranking()[0][0] == best:
            contest.enter(rivals + [tuple(h for h in best if h != dropped) for dropped in best])
        previous, best = best, contest.ranking()[0][0]
        if best == previous:
            break
    else:
        raise NoSolution("the search for the best subset did not settle")
    return _verdict(contest, published, evidence)


def _verdict(contest: _Contest, published: Verdict, approximate: np.ndarray) -> Verdict:
    """Real fits give the evidence for the best set's members; the rest keep the approximation."""
    ranking = contest.ranking()
    best, top = ranking[0]
    evidence = np.where(contest.tested.df > 0, np.minimum(approximate, 0.0), np.nan)
    for h in best:
        evidence[h] = top - next(score for subset, score in ranking if h not in subset)
    flagged = evidence > MARGIN
    final = tuple(flagged.nonzero()[0].tolist())
    contest.enter([final])
    mean = contest.model.focal_mean(contest.values[final])
    return published._replace(flagged=flagged, latent_mean=mean, evidence=evidence, rivals=tuple(ranking))
