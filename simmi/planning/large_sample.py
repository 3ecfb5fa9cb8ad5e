"""Power and FDR from large-sample theory.

One very large sample stands in for the population. Its efficient scores, per person, give the mean
and covariance of the scores at any n, which are about normal. The method is applied to draws of them.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from simmi.errors import InputError, NoSolution
from simmi.methods import stepwise
from simmi.methods.adjustment import rejected
from simmi.models.fitting import model_for
from simmi.planning.design import MEASURES, Design
from simmi.simulation.generating.generator import Generator
from simmi.simulation.generating.population import is_drawn
from simmi.simulation.outcomes import metrics

_DRAWS = {True: 1500, False: 360}  # for the published procedure, and for the dearer stepwise
_POPULATIONS = 12  # where each replication has its own


class Rates(NamedTuple):
    power: float
    power_mcse: float
    fdr: float
    fdr_mcse: float
    replications: int
    failed: int = 0


class Theory:
    def __init__(self, design: Design) -> None:
        settings, self.measure = design.cell.settings, MEASURES[design.measure]
        k, q = settings.test.items, settings.spec.n_factors
        people = min(1.2e6, 4e8 / k**2 / (1 if k < 12 else 10 ** (q - 1)) / (30 if q > 3 else 1))
        populations = _POPULATIONS if is_drawn(settings) else 1
        self.n = max(people / populations, 2e4) * settings.sizes[0] / sum(settings.sizes)
        draws, generator = _DRAWS[design.method.is_published_procedure] // populations, Generator(design.with_n(self.n))
        self.limits = [_Limit(design, generator, number, draws) for number in range(1, populations + 1)]
        self.noncentrality = max(float(np.median([limit.noncentrality for limit in self.limits])), 1e-3)

    def rates(self, n: float) -> Rates:
        outcomes = Counter(counts for limit in self.limits for counts in limit.outcomes(n / self.n))

        def estimate(name: str) -> tuple[float, float]:
            return metrics.mean_and_error(
                (metrics.MEASURES[name](*counts), times) for counts, times in outcomes.items()
            )

        return Rates(*estimate(self.measure), *estimate("fdr"), outcomes.total())


class _Limit:
    """The scores' distribution in one population."""

    def __init__(self, design: Design, generator: Generator, replication: int, draws: int) -> None:
        settings, (data, truth) = design.cell.settings, generator(replication)
        model, self.options = model_for(data, settings.spec), design.method.options
        self.published = design.method.is_published_procedure
        by_item = self.options.joint or truth.parameters is None
        self.tested = tested = model.hypotheses(self.options.joint)
        self.truth = truth.items if by_item or truth.parameters is None else truth.parameters
        self.owners = tested.item if by_item else np.arange(len(tested))
        try:
            # The published procedure works at M0; stepwise ends near the true model.
            centre = [] if self.published else np.flatnonzero(self.truth[self.owners] & (tested.df > 0)).tolist()
            centre = centre if len(centre) < len(tested) / 2 else []
            fit = model.partial(centre, self.options.joint)
            self.score, self.information = model.quadratic(model.curvature(fit.values, quick=True), tested)
        except NoSolution as failure:
            raise InputError(f"the model cannot be fitted to this population ({failure})") from None
        biased = self.truth[self.owners] & (tested.df > 0)
        self.noncentrality = np.median(self._statistics(self.score[None])[0, biased]) if biased.any() else 0.0
        roots, vectors = np.linalg.eigh(self.information)
        normal = np.random.default_rng([settings.seed, replication]).standard_normal((draws // 2, len(roots)))
        self.noise = np.vstack([normal, -normal]) @ (vectors * np.sqrt(roots.clip(0))).T
        if self.published:  # the score statistic only approximates the likelihood ratio
            ratio = model.scan(self.options.joint).statistic / np.maximum(self._statistics(self.score[None])[0], 1e-9)
            self.score = self.score * np.sqrt(np.nan_to_num(ratio).clip(0.25, 4)).repeat(tested.df)

    def _statistics(self, scores: np.ndarray) -> np.ndarray:
        statistics = np.full((len(scores), len(self.tested)), np.nan)
        for h in np.flatnonzero(self.tested.df):
            own = slice(*self.tested.bounds[h : h + 2])
            statistics[:, h] = (scores[:, own] @ np.linalg.inv(self.information[own, own]) * scores[:, own]).sum(axis=1)
        return statistics

    def _stepwise(self, score: np.ndarray) -> np.ndarray:
        proposal = stepwise.propose(self.tested, self.options, (score, self.information))
        return stepwise.flags(proposal.log_odds, proposal.challenger)

    def outcomes(self, share: float) -> list[tuple[int, int, int, int]]:
        """Each draw's counts, as `metrics.MEASURES` takes them, with that share of the large sample."""
        scores = self.noise + self.score * np.sqrt(share)
        if self.published:
            flags = np.array([rejected(p, self.options) for p in chdtrc(self.tested.df, self._statistics(scores))])
        else:
            flags = np.array([self._stepwise(score) for score in scores])
        flags = flags @ (self.owners[:, None] == np.arange(len(self.truth)))
        found, false = ((flags & wanted).sum(axis=1).tolist() for wanted in (self.truth, ~self.truth))
        real = int(self.truth.sum())
        return [(right, wrong, real, len(self.truth) - real) for right, wrong in zip(found, false)]
