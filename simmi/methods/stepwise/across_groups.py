"""With three or more groups: the chance that a parameter is biased in any of them.

Adding up the groups' own chances would not do. Each is small for a clean item, but among many groups they would
come near 1. So a parameter gets one Bayes factor from all groups, and one prior, as it has with two groups.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from simmi.kernels.weighing.problem import BIASED, CLEAN
from simmi.methods.stepwise.group import log_likelihood_ratios, residuals
from simmi.methods.stepwise.sweeps import Swept

# The ways in which a biased parameter may be so: in groups that have other bias too, in some share of all
# groups, or a little in every one.
_WAYS = np.array([0.6, 0.25, 0.15])
_SOME_SHARE = 0.25
_SCATTER_SDS = np.array([0.15, 0.3, 0.6])  # equally likely

_N_SHARES = 24  # in the grid of the share of parameters that are biased somewhere
_MOST_SHARE = 0.5  # more can be flagged, but none merely because most others are
_MOST_LEANING = 1.5  # in log odds: how far bias on other items, such as the steepest, may move an item's prior
_LEAST_ODDS = 1e-12


class Pooled(NamedTuple):
    evidence: np.ndarray  # (items, places)
    none: float  # the chance that nothing is biased


def pooled(swept: Swept) -> Pooled:
    arrangement = swept.arrangement
    log_factors, log_leanings = _log_bayes_factors(swept)
    evidence = np.zeros(log_factors.shape)
    none = 1.0
    beliefs = {family.number: family.beliefs for families in arrangement.families for family in families}
    for number, of_family in beliefs.items():
        members = arrangement.testable.any(axis=0) & (arrangement.own_links == number)
        leanings = (log_leanings[members] - log_leanings[members].mean()).clip(-_MOST_LEANING, _MOST_LEANING)
        prior_none = of_family.none ** (1 / arrangement.n_factors)
        evidence[members], none_in_family = _with_prior(log_factors[members] + leanings, prior_none)
        none *= none_in_family
        if np.count_nonzero(members) == 2:  # either can be the link
            evidence[members] = min(evidence[members].mean(), 0.5)
    return Pooled(evidence, none)


def _log_bayes_factors(swept: Swept) -> tuple[np.ndarray, np.ndarray]:
    """(items, places): for bias in some group, against in none; and the log odds of that, by other items alone."""
    testable = swept.arrangement.testable
    log_ratios = np.zeros(testable.shape)
    odds = np.zeros(testable.shape)  # of bias, by the group's other items alone
    scatter = np.zeros((*testable.shape[1:], len(_SCATTER_SDS)))
    for group, posterior in swept.groups.items():
        for family, weighed in posterior.families.items():
            log_ratios[group][family.at] = log_likelihood_ratios(posterior, family)
            chances = weighed.expected_chances + _LEAST_ODDS
            odds[group][family.at] = chances[:, BIASED] / chances[:, CLEAN] / posterior.priors[family].suspicions
            residual, variance = residuals(posterior, family)
            wider = variance[:, None] + _SCATTER_SDS**2
            gain = residual[:, None] ** 2 * (1 / variance[:, None] - 1 / wider)
            scatter[family.at] += (np.log(variance[:, None] / wider) + gain) / 2
    n_groups = np.maximum(testable.sum(axis=0), 1)[..., None]
    scatter *= (n_groups - 1) / n_groups  # the residuals sum to about 0, so one of them is not free
    ways = [
        _given_any(odds, log_ratios),
        _given_any(testable * _SOME_SHARE / (1 - _SOME_SHARE), log_ratios),
        logsumexp(scatter, axis=-1, b=1 / len(_SCATTER_SDS)),
    ]
    return logsumexp(np.stack(ways, axis=-1), axis=-1, b=_WAYS), np.log(np.log1p(odds).sum(axis=0) + _LEAST_ODDS)


def _given_any(odds: np.ndarray, log_ratios: np.ndarray) -> np.ndarray:
    """The log Bayes factor if groups are biased independently with these odds, given that at least one is."""
    log_odds = np.log(odds + _LEAST_ODDS)

    def log_odds_of_any(by_group: np.ndarray) -> np.ndarray:
        against_none = np.logaddexp(0, by_group).sum(axis=0)
        return against_none + np.log(-np.expm1(-against_none) + 1e-300)

    return log_odds_of_any(log_odds + log_ratios) - log_odds_of_any(log_odds)


def _with_prior(log_factors: np.ndarray, prior_none: float) -> tuple[np.ndarray, float]:
    """One family's evidence, and the chance that it has no bias. Its members share an unknown chance of bias."""
    roots = (np.arange(_N_SHARES) + 0.5) / _N_SHARES  # so that the density falls with the root, as that of a count does
    shares = _MOST_SHARE * roots[:, None] ** 2
    all_clean = (1 - shares[:, 0]) ** len(log_factors)
    weight = (1 - prior_none) / (1 - all_clean).sum()
    log_odds = np.log(shares / (1 - shares)) + log_factors
    against_none = np.logaddexp(0, log_odds).sum(axis=1)
    any_biased = -np.expm1(-against_none) + 1e-300
    log_masses = np.log(weight * any_biased) + len(log_factors) * np.log1p(-shares[:, 0]) + against_none
    chances = softmax(np.append(log_masses, np.log(prior_none)))
    return np.minimum((chances[:-1] / any_biased) @ expit(log_odds), 1.0), float(chances[-1])
