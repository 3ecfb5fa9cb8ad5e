"""Whether a binary model fits: G² on the table of patterns, and M2 on its one- and two-way margins."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import chdtrc, expit, ndtr, xlogy

from simmi.data.responses import MISSING
from simmi.errors import NoSolution
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.binary_layout import split
from simmi.models.categorical.estimates import jacobian
from simmi.models.categorical.quadrature import rule_for
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.diagnostics.gram import gram

_MOST_G2_ITEMS = 20
_MOST_M2_WORK = 6e11  # groups x margins cubed


def g_squared(model: BinaryModel) -> dict[str, float] | None:
    """None with missing answers, or so many items that the table means nothing."""
    answers, counts, _ = model.patterns
    k, sizes = int(model.usable.any(axis=0).sum()), model.data.sizes
    if k > _MOST_G2_ITEMS or (answers[:, model.usable.any(axis=0)] == MISSING).any():
        return None
    if (answers == MISSING).any():  # in a constant item alone, which must not split patterns
        groups = np.repeat(np.arange(len(sizes)), np.diff(model.patterns[2][:, 1:3]).ravel())
        keys = np.column_stack([groups, answers[:, model.usable.any(axis=0)]])
        counts = np.bincount(np.unique(keys, axis=0, return_inverse=True)[1].ravel(), counts)
    g2 = max(0.0, 2 * (xlogy(counts, counts).sum() - xlogy(sizes, sizes).sum() - model.m0.loglik))
    df = len(sizes) * (2**k - 1) - model.n_parameters
    return {"g2": g2, "df": df, "p": float(chdtrc(df, g2)), "sparse": bool(sizes.min() < 5 * 2**k)}


def m2(model: BinaryModel) -> dict[str, float]:
    """M2 of Maydeu-Olivares and Joe (2005) for M0. A margin uses everyone who answered its items,
    which assumes that answers are missing completely at random."""
    k, q, groups, m0 = model.k, model.q, len(model.data.groups), model.m0
    if groups * (k * (k + 1) / 2) ** 3 > _MOST_M2_WORK:
        raise NoSolution("there are too many items and groups for it")

    def fold(values: np.ndarray) -> np.ndarray:
        thresholds, loadings, means, factor = split(values, k, q)
        return np.concatenate([loadings @ means[..., None] - thresholds[..., None], loadings @ factor], axis=-1)

    folded, by_parameter = fold(m0.values), jacobian(fold, m0.values, m0.slots)
    steepest = np.abs(folded[..., 1:]).max() * model.integration.scale
    nodes = rule_for(q, min(0.7, 1.4 / steepest), 5.5).nodes.transpose(1, 0, 2).reshape(q + 1, -1)
    weights, design = nodes[0], np.vstack([np.ones(nodes.shape[1]), nodes[1:]])
    answers, counts, segments = model.patterns
    form, margins = np.zeros((1 + model.n_parameters,) * 2), 0
    for g, first, stop, _ in segments:
        eta = folded[g] @ design
        right = ndtr(eta) if model.spec.link == "probit" else expit(eta)
        slope = np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi) if model.spec.link == "probit" else right * (1 - right)
        i, j, observed, overlap = _observed_margins(answers[first:stop], counts[first:stop], model.usable[g])
        partner = np.where((i != j)[:, None], right[j], 1.0)
        expected = (right[i] * partner) @ weights
        derivatives = np.zeros((len(i), k, q + 1))
        derivatives[np.arange(len(i)), j] = (slope[j] * right[i]) @ (design * weights).T
        derivatives[np.arange(len(i)), i] = (slope[i] * partner) @ (design * weights).T
        columns = np.column_stack(
            [observed - expected, np.tensordot(derivatives, by_parameter[:, g], ([1, 2], [1, 2]))]
        )
        covariance = (_products(i, j, right, partner, weights, expected) - np.outer(expected, expected)) * overlap
        try:
            form += columns.T @ cho_solve(cho_factor(covariance, overwrite_a=True), columns)
        except np.linalg.LinAlgError:
            raise NoSolution("the margins' covariance matrix is singular") from None
        margins += len(i)
    statistic = form[0, 0] - form[0, 1:] @ np.linalg.lstsq(form[1:, 1:], form[0, 1:])[0]
    return chi_square_fit(max(float(statistic), 0.0), margins - model.n_parameters, model.data.sizes.mean())


def _observed_margins(answers: np.ndarray, counts: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pairs i <= j that were answered, the share with both right, and n_ab / (n_a n_b) for each two pairs."""
    k, seen = len(usable), np.ascontiguousarray(answers.T != MISSING) & usable[:, None]
    both = np.vstack([answers.T == 1, seen])
    sums = gram(lambda part, kind: both[:, part] * np.sqrt(counts[part]), len(counts), 2 * k)
    i, j = np.triu(sums[k:, k:]).nonzero()
    people = sums[k + i, k + j]
    if seen[usable].all():
        return i, j, sums[i, j] / people, np.array(1 / counts.sum())

    def answered(part: slice, kind: type) -> np.ndarray:
        return (seen[i, part] & seen[j, part]) * np.sqrt(counts[part]).astype(kind)

    return i, j, sums[i, j] / people, gram(answered, len(counts), len(i)) / np.outer(people, people)


def _products(
    i: np.ndarray, j: np.ndarray, right: np.ndarray, partner: np.ndarray, weights: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """The chance that two margins' items are all right. An item that they share counts once."""
    scaled = right[i] * partner * np.sqrt(weights)
    products = scaled @ scaled.T
    for item in np.unique(i):
        own = np.flatnonzero((i == item) | (j == item))
        others = np.where((i[own] == item)[:, None], partner[own], right[i[own]])
        products[np.ix_(own, own)] = others * (right[item] * weights) @ others.T
    np.fill_diagonal(products, expected)
    return products
