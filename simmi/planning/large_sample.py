"""Power and FDR from large-sample theory.

One very large sample stands in for the population. Its log-likelihood, per person, gives the mean and
covariance of the scores at any n, which are about normal. The method is applied to draws of them.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from simmi.errors import InputError, NoSolution
from simmi.models.core.specification import Specification
from simmi.models.fitting import model_for
from simmi.planning.design import MEASURES, Design
from simmi.planning.limits import ScanLimit, VerdictLimit
from simmi.simulation.generating.generator import Generator
from simmi.simulation.generating.population import is_drawn
from simmi.simulation.outcomes import metrics

_POPULATIONS = 12  # where each replication has its own
_SCAN_DRAWS = 1500
_VERDICT_DRAWS = 480  # with two groups; each draw costs more with more
_FEWEST_VERDICT_DRAWS = 48

# The large sample is as large as a second or two of fitting allows.
_MOST_PEOPLE = 1.2e6
_FEWEST_PEOPLE = 2e4
_FEWEST_PER_GROUP = 5e3
_MOST_WORK = 4e8  # people x items squared, with one factor
_FEW_PATTERNS_BELOW = 12  # items; more people then add no work
_COST_OF_A_FACTOR = 10
_COST_OF_NO_GRID = 30  # with more than three factors
_LEAST_NONCENTRALITY = 1e-3


class Rates(NamedTuple):
    power: float
    power_mcse: float
    fdr: float
    fdr_mcse: float
    replications: int
    failed: int = 0


class Theory:
    def __init__(self, design: Design) -> None:
        settings = design.cell.settings
        self.measure = MEASURES[design.measure]
        n_groups = len(settings.sizes)
        n_populations = _POPULATIONS if is_drawn(settings) else 1
        people = max(_affordable_people(settings.spec) / n_populations, _FEWEST_PEOPLE, _FEWEST_PER_GROUP * n_groups)
        self.n = people * settings.sizes[0] / sum(settings.sizes)  # in the reference group
        generator = Generator(design.with_n(self.n))
        self.populations = [
            _Population(design, generator, number, n_populations) for number in range(1, n_populations + 1)
        ]
        # That of a typical biased parameter, at `n`.
        typical = np.median([population.noncentrality for population in self.populations])
        self.noncentrality = max(float(typical), _LEAST_NONCENTRALITY)

    def rates(self, n: float) -> Rates:
        outcomes = Counter(counts for population in self.populations for counts in population.outcomes(n / self.n))

        def estimate(name: str) -> tuple[float, float]:
            measure = metrics.MEASURES[name]
            return metrics.mean_and_error((measure(*counts), times) for counts, times in outcomes.items())

        return Rates(*estimate(self.measure), *estimate("fdr"), outcomes.total())


def _affordable_people(spec: Specification) -> float:
    work = spec.n_items**2
    if spec.n_items >= _FEW_PATTERNS_BELOW:
        work *= _COST_OF_A_FACTOR ** (spec.n_factors - 1)
    if spec.n_factors > 3:
        work *= _COST_OF_NO_GRID
    return min(_MOST_PEOPLE, _MOST_WORK / work)


class _Population:
    """One draw of the test, and the method's flags in it, scored against the truth."""

    def __init__(self, design: Design, generator: Generator, replication: int, n_populations: int) -> None:
        settings = design.cell.settings
        options = design.method.options
        data, truth = generator(replication)
        model = model_for(data.answering(), settings.spec)
        tested = model.hypotheses(options.joint)
        # What is scored, and which of those each hypothesis is about.
        if options.joint or truth.parameters is None:
            self.truth, owners = truth.items, tested.item
        else:
            self.truth, owners = truth.parameters, np.arange(len(tested))
        self.is_about = owners[:, None] == np.arange(len(self.truth))
        is_biased = self.truth[owners] & (tested.df > 0)
        rng = np.random.default_rng([settings.seed, replication])
        self.limit: ScanLimit | VerdictLimit
        try:
            if design.method.is_published_procedure:
                self.limit = ScanLimit(model, options, _SCAN_DRAWS // n_populations, rng)
            else:
                draws = max(_VERDICT_DRAWS // (len(settings.sizes) - 1), _FEWEST_VERDICT_DRAWS)
                self.limit = VerdictLimit(model, options, is_biased, draws // n_populations, rng)
        except NoSolution as failure:
            raise InputError(f"the model cannot be fitted to this population ({failure})") from None
        self.noncentrality = np.median(self.limit.statistics[is_biased]) if is_biased.any() else 0.0

    def outcomes(self, share: float) -> list[tuple[int, int, int, int]]:
        """Each draw's counts, as `metrics.MEASURES` takes them, with that share of the large sample."""
        flags = self.limit.flags(share) @ self.is_about
        found = (flags & self.truth).sum(axis=1).tolist()
        false = (flags & ~self.truth).sum(axis=1).tolist()
        n_biased = int(self.truth.sum())
        return [(right, wrong, n_biased, len(self.truth) - n_biased) for right, wrong in zip(found, false)]
