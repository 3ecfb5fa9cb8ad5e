"""One group's factor model on tetrachoric or polychoric correlations, by diagonally weighted least squares.

The test is the scaled and shifted one (Asparouhov and Muthén, 2010) that Mplus calls WLSMV.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from simmi.data.responses import MISSING
from simmi.errors import NoSolution
from simmi.models.core.orientation import directions
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.diagnostics.polychoric import polychorics, shares_below
from simmi.models.diagnostics.tetrachoric import PairCorrelations, tetrachorics

MOST_ITEMS = 100  # the correlations' covariance matrix grows as the fourth power

_COMPONENT_TO_FACTOR = 0.85  # a principal component's loadings overstate a factor's
_STARTING_CORRELATION = 0.3
_RUNAWAY = 10  # loadings and correlations lie within 1, so a fit that ends beyond this has no minimum

_MINPACK = threading.Lock()  # not every version of SciPy lets two threads into it


class _Factors(NamedTuple):
    loadings: np.ndarray  # (items, factors), standardised
    correlations: np.ndarray

    @property
    def admissible(self) -> bool:
        communalities = (self.loadings @ self.correlations * self.loadings).sum(axis=1)
        return bool((communalities <= 1).all() and np.abs(self.correlations).max() <= 1)

    def oriented(self) -> "_Factors":
        """Each factor pointing the way of most of its items, or in a tie the way of its first."""
        signs = directions(self.loadings)
        return _Factors(self.loadings * signs, self.correlations * np.outer(signs, signs))


class _Fit(NamedTuple):
    factors: _Factors
    residuals: np.ndarray  # weighted, for each pair of items
    jacobian: np.ndarray  # of those, by each parameter


def fit_wlsmv(answers: np.ndarray, counts: np.ndarray, spec: Specification) -> dict[str, Any]:
    """The fit as JSON holds it, from (patterns, items) answers and the people with each pattern.

    Items that do not vary in this group are left out, as NaN. Pairs within a testlet may correlate freely.
    """
    n_items, n_factors = spec.loads.shape
    if n_items > MOST_ITEMS:
        raise NoSolution(f"it is computed for up to {MOST_ITEMS} items")
    below = shares_below(answers, counts, max(spec.item_categories))
    varies = ((below > 0) & (below < 1)).sum(axis=1) > 0
    loads = spec.loads & varies[:, None]
    if below.shape[1] == 1:
        right = np.ascontiguousarray(answers.T == 1)
        answered = np.ascontiguousarray(answers.T != MISSING)
        all_pairs = tetrachorics(right, answered & varies[:, None], counts)
    else:
        all_pairs = polychorics(answers, counts, below)
    pairs = _outside_testlets(all_pairs, spec)
    df = len(pairs.correlations) - int(loads.sum()) - n_factors * (n_factors - 1) // 2
    if df < 0 or (loads.sum(axis=0) < 2).any():
        raise NoSolution("too few items vary in this group")
    weights = 1 / np.sqrt(pairs.covariance.diagonal())
    fit = _Problem(pairs, weights, loads).solve()
    factors = fit.factors.oriented()
    scaling, shift = _scaling_and_shift(pairs.covariance, weights, fit.jacobian, df)

    people = counts.sum()
    discrepancy = fit.residuals @ fit.residuals
    return {
        # The unadjusted statistic is not distributed as chi-square, so it has no p-value.
        "dwls": chi_square_fit((people - 1) * discrepancy, df, people - 1) | {"p": np.nan},
        "wlsmv": chi_square_fit((people - 1) * discrepancy / scaling + shift, df, people - 1),
        "wlsmv_mimic_mplus": chi_square_fit(people * discrepancy / scaling + shift, df, people - 1),
        "scaling_factor": scaling,
        "shift": shift,
        "loadings": np.where(varies[:, None], factors.loadings, np.nan),
        "factor_correlations": factors.correlations,
        "thresholds": _thresholds(below, spec),
        "tetrachoric" if spec.family.is_binary else "polychoric": all_pairs.matrix(n_items, absent=np.nan),
        "admissible": factors.admissible,
    }


def _thresholds(below: np.ndarray, spec: Specification) -> np.ndarray | list[list[float]]:
    """One for each binary item, or a list for each ordered one. NaN where everybody is on one side."""
    thresholds = np.where((below > 0) & (below < 1), ndtri(below), np.nan)
    if spec.family.is_binary:
        return thresholds[:, 0]
    return [row[:count].tolist() for row, count in zip(thresholds, spec.threshold_counts)]


def _outside_testlets(pairs: PairCorrelations, spec: Specification) -> PairCorrelations:
    if not spec.testlets:
        return pairs
    testlet = np.array(spec.item_testlet, float)  # NaN, which equals nothing, for an item in none
    return pairs.only(testlet[pairs.first] != testlet[pairs.second])


def _scaling_and_shift(
    covariance: np.ndarray,
    weights: np.ndarray,
    jacobian: np.ndarray,
    df: int,
) -> tuple[float, float]:
    """What gives statistic / scaling + shift the mean and variance of a chi-square. It overwrites `covariance`.

    With C the weighted correlations' covariance matrix, and U the projection off the Jacobian's columns, the
    statistic has mean tr(UC) and variance 2 tr(UCUC). U = I - QQ' is too large to be worth forming.
    """
    if not df:
        return 1.0, 0.0
    covariance *= np.outer(weights, weights)
    basis = np.linalg.qr(jacobian).Q
    one_sided = covariance @ basis  # CQ
    two_sided = basis.T @ one_sided  # Q'CQ
    mean = covariance.trace() - two_sided.trace()
    half_variance = np.vdot(covariance, covariance) - 2 * np.vdot(one_sided, one_sided) + np.vdot(two_sided, two_sided)
    scaling = np.sqrt(half_variance / df)
    return scaling, df - mean / scaling


class _Problem:
    """Weighted least squares over a vector of the free loadings and then the factors' correlations."""

    def __init__(self, pairs: PairCorrelations, weights: np.ndarray, loads: np.ndarray) -> None:
        self.pairs = pairs
        self.weights = weights
        self.loads = loads
        self.n_factors = loads.shape[1]
        self.factor_pairs = np.triu_indices(self.n_factors, 1)

    def solve(self) -> _Fit:
        """By Levenberg-Marquardt."""
        from scipy.optimize import least_squares

        with _MINPACK:
            result = least_squares(self.residuals, self.start(), self.jacobian, method="lm", xtol=1e-12, ftol=1e-13)
        if not result.success or np.abs(result.x).max() > _RUNAWAY:
            raise NoSolution("it did not converge")
        return _Fit(self.unpack(result.x), result.fun, self.jacobian(result.x))

    def start(self) -> np.ndarray:
        """Each factor from the first principal component of its items, with a shared item's loading shared out."""
        observed = self.pairs.matrix(len(self.loads), absent=0.0)
        loadings = np.zeros(self.loads.shape)
        for factor, members in enumerate(self.loads.T):
            eigenvalues, eigenvectors = np.linalg.eigh(observed[np.ix_(members, members)])
            component = eigenvectors[:, -1]
            length = np.copysign(eigenvalues[-1] ** 0.5, component.sum())
            loadings[members, factor] = _COMPONENT_TO_FACTOR * component * length
        loadings /= np.maximum(self.loads.sum(axis=1), 1)[:, None]
        correlations = np.full(len(self.factor_pairs[0]), _STARTING_CORRELATION)
        return np.append(loadings[self.loads], correlations)

    def unpack(self, parameters: np.ndarray) -> _Factors:
        n_loadings = self.loads.sum()
        loadings = np.zeros(self.loads.shape)
        loadings[self.loads] = parameters[:n_loadings]
        above_diagonal = np.zeros((self.n_factors, self.n_factors))
        above_diagonal[self.factor_pairs] = parameters[n_loadings:]
        return _Factors(loadings, np.eye(self.n_factors) + above_diagonal + above_diagonal.T)

    def residuals(self, parameters: np.ndarray) -> np.ndarray:
        loadings, correlations = self.unpack(parameters)
        implied = loadings @ correlations @ loadings.T
        return (implied[self.pairs.first, self.pairs.second] - self.pairs.correlations) * self.weights

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        loadings, correlations = self.unpack(parameters)
        first = self.pairs.first
        second = self.pairs.second

        # A loading of one item of a pair moves their correlation by the other's correlation with that factor.
        item_of_loading, factor_of_loading = self.loads.nonzero()
        with_factor = (loadings @ correlations)[:, factor_of_loading]
        by_loading = (first[:, None] == item_of_loading) * with_factor[second]
        by_loading += (second[:, None] == item_of_loading) * with_factor[first]

        one, other = self.factor_pairs
        by_correlation = loadings[first][:, one] * loadings[second][:, other]
        by_correlation += loadings[first][:, other] * loadings[second][:, one]
        return np.hstack([by_loading, by_correlation]) * self.weights[:, None]
