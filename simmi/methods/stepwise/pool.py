"""What three or more groups tell of each other. Each group's prior takes in what was found in the others."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from simmi.kernels.weighing.problem import WEIGHT, Prior
from simmi.methods.stepwise.arrangement import Arrangement, Family
from simmi.methods.stepwise.group import GroupPosterior
from simmi.methods.stepwise.priors import background_rarity

_BELIEF_IN_GROUPS = 4  # the first belief that a group has bias counts for as much as this many other groups
_BASE_SUSPICION = 0.3  # an item's odds grow with this plus the number of other groups that it is biased in
_LEAST_RATIO = 1e-6  # no one group counts against a background by more than this
# Until the groups have agreed on which items are biased, their biases would pass for a shared background.
_MOST_SWEEPS_TO_AGREE = 3
_AGREED = 0.2  # they have, if a sweep changes no evidence by more than this


@dataclass
class _Findings:
    """About one family, in the groups that have been weighed."""

    some_bias: dict[int, float] = field(default_factory=dict)  # by group
    background_logliks: dict[int, np.ndarray] = field(default_factory=dict)
    summed_logliks: np.ndarray | float = 0.0


class Pool:
    def __init__(self, arrangement: Arrangement) -> None:
        self.n_groups = len(arrangement.groups)
        self.n_factors = arrangement.n_factors
        self.n_sweeps = 0
        self.shares_background = False
        self.evidence = np.zeros(arrangement.testable.shape)
        self.earlier_evidence = self.evidence.copy()
        self.suspicions = np.full(self.evidence.shape, _BASE_SUSPICION)  # from the other groups' earlier evidence
        self.findings: dict[int, _Findings] = defaultdict(_Findings)  # by family number

    def prior(self, family: Family, group: int) -> Prior:
        beliefs = family.beliefs
        found = self.findings[family.number]
        some_bias = 1 - beliefs.none ** (1 / self.n_groups / self.n_factors)
        shares = _background_shares(beliefs.background_shares, background_rarity(len(family.members), self.n_factors))
        suspicions = self.suspicions[group][family.at]
        suspicions *= len(suspicions) / suspicions.sum()
        n_others = len(found.some_bias) - (group in found.some_bias)
        if n_others:
            weight = min(self.n_groups, _BELIEF_IN_GROUPS)
            in_others = sum(found.some_bias.values()) - found.some_bias.get(group, 0.0)
            some_bias = (weight * some_bias + in_others) / (weight + n_others)
        if n_others and self.shares_background:
            logliks = found.summed_logliks - found.background_logliks[group]
            shares = shares * np.maximum(np.exp(logliks - logliks.max()), _LEAST_RATIO**2)
            shares /= shares.sum()
        return beliefs.prior(1 - some_bias, shares, suspicions)

    def add(self, group: int, posterior: GroupPosterior) -> None:
        self.evidence[group] = posterior.evidence
        for family, weighed in posterior.families.items():
            found = self.findings[family.number]
            found.some_bias[group] = 1 - weighed.none
            backgrounds = family.beliefs.background_of_regime
            before = np.bincount(backgrounds, posterior.priors[family].regimes[:, WEIGHT])
            ratios = np.bincount(backgrounds, weighed.by_count.sum(axis=1)) / before
            logliks = np.log(np.maximum(ratios / ratios.max(), _LEAST_RATIO))
            found.summed_logliks += logliks - found.background_logliks.get(group, 0.0)
            found.background_logliks[group] = logliks

    def end_sweep(self) -> None:
        """Suspicions change only between sweeps. Otherwise the first group's choice of items would lead the rest."""
        self.n_sweeps += 1
        has_agreed = np.abs(self.evidence - self.earlier_evidence).max() < _AGREED
        self.shares_background |= bool(has_agreed) or self.n_sweeps >= _MOST_SWEEPS_TO_AGREE
        self.earlier_evidence = self.evidence.copy()
        self.suspicions = _BASE_SUSPICION + self.evidence.sum(axis=0) - self.evidence


@cache
def _background_shares(usual: tuple[float, ...], rarity: int) -> np.ndarray:
    shares = np.array(usual) / rarity
    shares[0] += 1 - 1 / rarity  # that of no background
    return shares
