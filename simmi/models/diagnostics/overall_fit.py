"""Whether a binary model fits: G² on the table of patterns, and M2 on its one- and two-way margins."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import chdtrc, xlogy

from simmi.data.responses import MISSING
from simmi.errors import NoSolution
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.estimates import jacobian
from simmi.models.categorical.quadrature import rule_for
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.diagnostics.gram import gram
from simmi.models.families.categorical import LINK_CURVES

_MOST_G2_ITEMS = 20
_FEWEST_PER_CELL = 5  # people, on average, for G² to be about chi-square
_MOST_M2_WORK = 6e11  # groups x margins cubed

# Margins are smoother than whole patterns, so they need only a coarse grid.
_LONGEST_STEP = 0.7
_STEP_IN_LOGITS = 1.4  # of the steepest item
_RADIUS = 5.5


class GSquared(NamedTuple):
    g2: float
    df: int
    p: float
    sparse: bool  # too few people for the p-value to be trusted


def g_squared(model: BinaryModel) -> GSquared | None:
    """None with missing answers, or so many items that the table means nothing."""
    answers, counts, _ = model.patterns
    varies = model.usable.any(axis=0)
    n_items = int(varies.sum())
    if n_items > _MOST_G2_ITEMS or (answers[:, varies] == MISSING).any():
        return None
    if (answers == MISSING).any():  # in a constant item alone, which must not split patterns
        counts = replace(model.data, scores=model.data.scores[varies]).patterns.counts
    sizes = model.data.sizes
    saturated_loglik = xlogy(counts, counts).sum() - xlogy(sizes, sizes).sum()
    g2 = max(0.0, 2 * (saturated_loglik - model.m0.loglik))
    df = len(sizes) * (2**n_items - 1) - model.n_parameters
    return GSquared(g2, df, float(chdtrc(df, g2)), bool(sizes.min() < _FEWEST_PER_CELL * 2**n_items))


class _Margins(NamedTuple):
    """The pairs of items, first <= second, that one group answered. An item with itself is a one-way margin."""

    first: np.ndarray
    second: np.ndarray
    observed: np.ndarray  # the share with both right
    overlap: np.ndarray  # n_ab / (n_a n_b) for each two margins, which scales their covariance


def m2(model: BinaryModel) -> dict[str, float]:
    """M2 of Maydeu-Olivares and Joe (2005) for M0, as `chi_square_fit` gives a test.

    With residuals e, their covariance S and derivatives D, it is e'We - e'WD (D'WD)^-1 D'We, where W = S^-1.
    A margin uses everyone who answered its items, which assumes that answers are missing completely at random.
    """
    n_items = model.spec.n_items
    if len(model.data.groups) * (n_items * (n_items + 1) / 2) ** 3 > _MOST_M2_WORK:
        raise NoSolution("there are too many items and groups for it")

    def on_standard_factors(values: np.ndarray) -> np.ndarray:
        """(..., items, 1 + factors): each predictor's intercept and slopes."""
        thresholds, loadings, means, cholesky = model.table.split(values)
        return np.concatenate([loadings @ means[..., None] - thresholds[..., None], loadings @ cholesky], axis=-1)

    coefficients = on_standard_factors(model.m0.values)
    by_parameter = jacobian(on_standard_factors, model.m0.values, model.m0.slots)
    steepest = np.abs(coefficients[..., 1:]).max() * model.integration.scale
    step = min(_LONGEST_STEP, _STEP_IN_LOGITS / steepest)
    weights, nodes = rule_for(model.spec.n_factors, step, _RADIUS).flattened()
    design = np.vstack([np.ones(len(nodes)), nodes.T])

    form = np.zeros((1 + model.n_parameters, 1 + model.n_parameters))  # [e D]' W [e D]
    n_margins = 0
    for group in range(len(model.data.groups)):
        margins = _observed_margins(*model.patterns.of_group(group), model.usable[group])
        expected, by_coefficient, covariance = _implied(margins, coefficients[group], design, weights, model.spec)
        derivatives = np.tensordot(by_coefficient, by_parameter[:, group], ([1, 2], [1, 2]))
        columns = np.column_stack([margins.observed - expected, derivatives])
        try:
            form += columns.T @ cho_solve(cho_factor(covariance, overwrite_a=True), columns)
        except np.linalg.LinAlgError:
            raise NoSolution("the margins' covariance matrix is singular") from None
        n_margins += len(expected)
    statistic = form[0, 0] - form[0, 1:] @ np.linalg.lstsq(form[1:, 1:], form[0, 1:])[0]
    return chi_square_fit(max(float(statistic), 0.0), n_margins - model.n_parameters, model.data.sizes.mean())


def _observed_margins(answers: np.ndarray, counts: np.ndarray, usable: np.ndarray) -> _Margins:
    n_items = len(usable)
    seen = np.ascontiguousarray(answers.T != MISSING) & usable[:, None]
    right_then_seen = np.vstack([answers.T == 1, seen])
    sums = gram(lambda part, _: right_then_seen[:, part] * np.sqrt(counts[part]), len(counts), 2 * n_items)
    both_right = sums[:n_items, :n_items]
    both_seen = sums[n_items:, n_items:]
    first, second = np.triu(both_seen).nonzero()
    people = both_seen[first, second]
    observed = both_right[first, second] / people
    if seen[usable].all():
        return _Margins(first, second, observed, np.array(1 / counts.sum()))

    def saw_the_pair(part: slice, dtype: type) -> np.ndarray:
        return (seen[first, part] & seen[second, part]) * np.sqrt(counts[part]).astype(dtype)

    return _Margins(first, second, observed, gram(saw_the_pair, len(counts), len(first)) / np.outer(people, people))


def _implied(
    margins: _Margins, coefficients: np.ndarray, design: np.ndarray, weights: np.ndarray, spec: Specification
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The model's margins, their derivatives by the (items, 1 + factors) coefficients, and their covariance."""
    first, second = margins.first, margins.second
    predictors = coefficients @ design
    known = LINK_CURVES[spec.link](predictors)  # (items, nodes)
    density = np.exp(-(predictors**2) / 2) / np.sqrt(2 * np.pi) if spec.link == "probit" else known * (1 - known)
    density *= 1 - spec.guessing
    right = spec.guessing + (1 - spec.guessing) * known
    partner = np.where((first != second)[:, None], right[second], 1.0)
    expected = (right[first] * partner) @ weights

    rows = np.arange(len(first))
    derivatives = np.zeros((len(first), *coefficients.shape))
    derivatives[rows, second] = (density[second] * right[first]) @ (design * weights).T
    derivatives[rows, first] = (density[first] * partner) @ (design * weights).T

    # The chance that two margins' items are all right. An item that they share counts once.
    weighted = right[first] * partner * np.sqrt(weights)
    all_right = weighted @ weighted.T
    for item in np.unique(first):
        with_item = np.flatnonzero((first == item) | (second == item))
        others = np.where((first[with_item] == item)[:, None], partner[with_item], right[first[with_item]])
        all_right[np.ix_(with_item, with_item)] = others * (right[item] * weights) @ others.T
    np.fill_diagonal(all_right, expected)
    return expected, derivatives, (all_right - np.outer(expected, expected)) * margins.overlap
