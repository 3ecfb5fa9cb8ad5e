"""One group's factor model on tetrachoric correlations, by diagonally weighted least squares.

The test is the scaled and shifted one (Asparouhov and Muthen, 2010) that Mplus calls WLSMV.
A correlation uses everyone who answered both items.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from simmi.data.responses import MISSING
from simmi.errors import NoSolution
from simmi.models.diagnostics.bivariate import both_below, density
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.diagnostics.gram import gram

MOST_ITEMS = 100  # the correlations' covariance matrix grows as the fourth power


def fit_wlsmv(answers: np.ndarray, counts: np.ndarray, loads: np.ndarray) -> dict[str, Any]:
    """From (patterns, items) answers. Items that do not vary in this group are left out, as NaN."""
    k, n = answers.shape[1], counts.sum()
    if k > MOST_ITEMS:
        raise NoSolution(f"it is computed for up to {MOST_ITEMS} items")
    right, seen = np.ascontiguousarray(answers.T == 1), np.ascontiguousarray(answers.T != MISSING)
    ones, answered = right @ counts, seen @ counts
    varies = (ones > 0) & (ones < answered)
    i, j, rho, covariance = _tetrachorics(right, seen & varies[:, None], counts)
    loads = loads & varies[:, None]
    df = len(rho) - int(loads.sum()) - loads.shape[1] * (loads.shape[1] - 1) // 2
    if df < 0:
        raise NoSolution("too few items vary in this group")
    weights = 1 / np.sqrt(covariance.diagonal())
    loadings, correlations, residuals, jacobian = _least_squares(i, j, rho, weights, loads)

    # The weighted residuals' covariance gives the statistic's mean and variance.
    basis = np.linalg.qr(jacobian)[0]
    covariance *= weights * weights[:, None]
    along = covariance @ basis
    inner = basis.T @ along
    trace = covariance.trace() - inner.trace()
    square = np.vdot(covariance, covariance) - 2 * np.vdot(along, along) + np.vdot(inner, inner)
    scaling = np.sqrt(square / df) if df else 1.0
    shift, discrepancy = df - trace / scaling if df else 0.0, residuals @ residuals
    tetrachoric = np.where(np.eye(k, dtype=bool), 1.0, np.nan)
    tetrachoric[i, j] = tetrachoric[j, i] = rho
    with np.errstate(invalid="ignore"):
        thresholds = np.where(varies, -ndtri(ones / answered), np.nan)
    return {
        "dwls": chi_square_fit((n - 1) * discrepancy, df, n - 1) | {"p": np.nan},
        "wlsmv": chi_square_fit((n - 1) * discrepancy / scaling + shift, df, n - 1),
        "wlsmv_mimic_mplus": chi_square_fit(n * discrepancy / scaling + shift, df, n - 1),
        "scaling_factor": scaling,
        "shift": shift,
        "loadings": np.where(varies[:, None], loadings, np.nan),
        "factor_correlations": correlations,
        "thresholds": thresholds,
        "tetrachoric": tetrachoric,
        "admissible": bool(
            ((loadings @ correlations * loadings).sum(axis=1) <= 1).all() and np.abs(correlations).max() <= 1
        ),
    }


def _tetrachorics(right: np.ndarray, seen: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pairs that have one, their correlations, and n times those correlations' covariance matrix."""
    k, patterns = right.shape
    both = np.vstack([right & seen, seen])
    sums = gram(lambda part, kind: both[:, part] * np.sqrt(counts[part]), patterns, 2 * k).round()
    i, j = np.triu_indices(k, 1)
    people, first, second, joint = sums[k + i, k + j], sums[i, k + j], sums[k + i, j], sums[i, j]
    usable = (first > 0) & (first < people) & (second > 0) & (second < people)
    i, j, people, first, second, joint = (x[usable] for x in (i, j, people, first, second, joint))
    # An empty cell would give a correlation of 1. As lavaan does, it gets half a person, at fixed margins.
    joint = np.clip(joint, np.maximum(0, first + second - people) + 0.5, np.minimum(first, second) - 0.5)
    first, second, joint = first / people, second / people, joint / people
    h, g, rho = ndtri(first), ndtri(second), np.zeros(len(i))
    for halving in range(1, 46):
        rho += np.where(both_below(h, g, rho) < joint, 1, -1) / 2**halving

    root = np.sqrt(1 - rho**2)
    by_first, by_second = ndtr((g - rho * h) / root), ndtr((h - rho * g) / root)
    scale = counts.sum() / people / density(h, g, rho)
    constant = by_first * first + by_second * second - joint
    complete = seen[seen.any(axis=1)].all()

    def influence(part: slice, kind: type) -> np.ndarray:
        y: np.ndarray = right[:, part].astype(kind)
        a, b, c, d = (x[:, None].astype(kind) for x in (by_first, by_second, constant, scale))
        terms = y[j] - a
        terms *= y[i]
        terms += c - b * y[j]
        terms *= d
        terms *= np.sqrt(counts[part] / counts.sum()).astype(kind)
        return terms if complete else terms * (seen[i, part] & seen[j, part])

    return i, j, rho, gram(influence, patterns, max(len(i), 1)) if len(i) else np.empty((0, 0))


def _least_squares(
    i: np.ndarray, j: np.ndarray, rho: np.ndarray, weights: np.ndarray, loads: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Loadings, factor correlations, and the weighted residuals and Jacobian, by Levenberg-Marquardt."""
    from scipy.optimize import least_squares

    (k, q), (items, factors) = loads.shape, loads.nonzero()
    e, f = np.triu_indices(q, 1)

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loadings, correlations = np.zeros((k, q)), np.eye(q)
        loadings[loads], correlations[e, f], correlations[f, e] = (x[: len(items)], x[len(items) :], x[len(items) :])
        return loadings, correlations

    def residuals(x: np.ndarray) -> np.ndarray:
        loadings, correlations = unpack(x)
        return ((loadings @ correlations @ loadings.T)[i, j] - rho) * weights

    def jacobian(x: np.ndarray) -> np.ndarray:
        loadings, correlations = unpack(x)
        reach = (loadings @ correlations)[:, factors]
        by_loading = (i[:, None] == items) * reach[j] + (j[:, None] == items) * reach[i]
        by_correlation = loadings[i][:, e] * loadings[j][:, f] + loadings[i][:, f] * loadings[j][:, e]
        return np.hstack([by_loading, by_correlation]) * weights[:, None]

    matrix, start = np.eye(k), np.zeros((k, q))
    matrix[i, j] = matrix[j, i] = rho
    for factor, members in enumerate(loads.T):
        if members.sum() < 2:
            raise NoSolution("too few items vary in this group")
        roots, vectors = np.linalg.eigh(matrix[np.ix_(members, members)])
        start[members, factor] = 0.85 * vectors[:, -1] * np.copysign(roots[-1] ** 0.5, vectors[:, -1].sum())
    start /= np.maximum(loads.sum(axis=1), 1)[:, None]
    fit = least_squares(
        residuals, np.append(start[loads], [0.3] * len(e)), jacobian, method="lm", xtol=1e-12, ftol=1e-13
    )
    if not fit.success or np.abs(fit.x).max() > 10:
        raise NoSolution("it did not converge")
    loadings, correlations = unpack(fit.x)
    sign = np.where(loadings.sum(axis=0) < 0, -1, 1)
    return loadings * sign, correlations * sign * sign[:, None], fit.fun, jacobian(fit.x)
