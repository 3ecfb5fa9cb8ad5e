"""Whether a categorical model fits: G² on the table of patterns, and M2 on its one- and two-way margins."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, xlogy

from simmi.data.responses import MISSING, MOST_FACTORS
from simmi.errors import NoSolution
from simmi.models.categorical.estimates import jacobian
from simmi.models.categorical.model import CategoricalModel
from simmi.models.categorical.quadrature import rule_for
from simmi.models.core.job import in_parallel
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.diagnostics.gram import fit_in_memory, gram

_MOST_G2_CELLS = 2**20
_FEWEST_PER_CELL = 5  # people, on average, for G² to be about chi-square
_MOST_M2_WORK = 6e11  # groups x margins cubed
_NUDGE = 1e-5  # for the central differences of chances

# Margins are smoother than whole patterns, so they need only a coarse grid.
_LONGEST_STEP = 0.7
_STEP_IN_LOGITS = 1.4  # of the steepest item
_RADIUS = 5.5


class GSquared(NamedTuple):
    g2: float
    df: int
    p: float
    sparse: bool  # too few people for the p-value to be trusted


def g_squared(model: CategoricalModel) -> GSquared | None:
    """None with missing answers, or so many possible patterns that the table means nothing."""
    answers, counts, _ = model.patterns
    varies = model.usable.any(axis=0)
    n_cells = math.prod(np.compress(varies, model.spec.item_categories).tolist())
    if n_cells > _MOST_G2_CELLS or (answers[:, varies] == MISSING).any():
        return None
    if (answers == MISSING).any():  # in a constant item alone, which must not split patterns
        counts = replace(model.data, scores=model.data.scores[varies]).patterns.counts
    sizes = model.answered[:, varies.argmax()]
    saturated_loglik = xlogy(counts, counts).sum() - xlogy(sizes, sizes).sum()
    g2 = max(0.0, 2 * (saturated_loglik - model.m0.loglik))
    df = len(sizes) * (n_cells - 1) - model.n_parameters
    return GSquared(g2, df, float(chdtrc(df, g2)), bool(sizes.min() < _FEWEST_PER_CELL * n_cells))


class _Features(NamedTuple):
    """Functions of one answer: passing each threshold; then each item's score; and last, the constant 1."""

    item: np.ndarray  # the constant counts as the first item's
    by_category: np.ndarray  # (features, most categories)

    @classmethod
    def of(cls, model: CategoricalModel) -> "_Features":
        table = model.table
        n_items = model.spec.n_items
        categories = np.arange(max(model.spec.item_categories))
        passes = categories >= table.category[table.thresholds, None]
        by_category = np.vstack([passes, np.tile(categories, (n_items, 1)), np.ones(len(categories))])
        return cls(np.concatenate([table.threshold_items, np.arange(n_items), [0]]), by_category)

    @property
    def constant(self) -> int:
        return len(self.item) - 1


class _Margins(NamedTuple):
    """Means of products of two features, in one group. The second of a one-way margin is the constant."""

    first: np.ndarray
    second: np.ndarray
    observed: np.ndarray
    overlap: np.ndarray  # n_ab / (n_a n_b) for each two margins, which scales their covariance


def m2(model: CategoricalModel) -> dict[str, float]:
    """M2 of Maydeu-Olivares and Joe (2005) for M0, as `chi_square_fit` gives a test.

    With residuals e, their covariance S and derivatives D, it is e'We - e'WD (D'WD)^-1 D'We, where W = S^-1.
    The margins are the share past each threshold, and the mean product of each two items' scores. For ordered
    items, whose two-way tables are sparse, that is the form called C2. A margin uses everyone who answered its
    items, which assumes that answers are missing completely at random.
    """
    spec = model.spec
    most_margins = sum(spec.threshold_counts) + math.comb(spec.n_items, 2)
    if len(model.data.groups) * most_margins**3 > _MOST_M2_WORK:
        raise NoSolution("there are too many items and groups for it")
    n_axes = spec.n_factors + len(spec.testlets)
    if n_axes > MOST_FACTORS:
        raise NoSolution(f"it is computed for up to {MOST_FACTORS} factors and testlets together")

    coefficients = _on_standard_axes(model, model.m0.values)
    by_parameter = jacobian(lambda values: _on_standard_axes(model, values), model.m0.values, model.m0.slots)
    steepest = np.abs(coefficients[..., -n_axes:]).max() * model.logits_per_unit
    if spec.model == "gpcm":  # a score's curve steepens with its number of steps
        steepest *= math.sqrt(max(spec.threshold_counts))
    weights, nodes = rule_for(n_axes, min(_LONGEST_STEP, _STEP_IN_LOGITS / steepest), _RADIUS).flattened()
    features = _Features.of(model)

    def form_of(group: int) -> tuple[np.ndarray, int]:
        """Its [e D]' W [e D], and its number of margins."""
        margins = _observed_margins(*model.patterns.of_group(group), model.usable[group], features)
        implied = _Implied(model, features, margins, coefficients[group], nodes, weights)
        derivatives = np.tensordot(implied.derivatives(), by_parameter[:, group], ([1, 2], [1, 2]))
        columns = np.column_stack([margins.observed - implied.expected, derivatives])
        try:
            root = np.linalg.cholesky(implied.covariance())  # NumPy's lets other threads run meanwhile
        except np.linalg.LinAlgError:
            raise NoSolution("the margins' covariance matrix is singular") from None
        whitened = solve_triangular(root, columns, lower=True)
        return whitened.T @ whitened, len(columns)

    form = np.zeros((1 + model.n_parameters, 1 + model.n_parameters))
    n_margins = 0
    groups = range(len(model.data.groups))
    for group_form, group_margins in in_parallel(form_of, groups, "Testing the fit by M2", fit_in_memory(most_margins)):
        form += group_form
        n_margins += group_margins
    statistic = form[0, 0] - form[0, 1:] @ np.linalg.lstsq(form[1:, 1:], form[0, 1:])[0]
    return chi_square_fit(max(float(statistic), 0.0), n_margins - model.n_parameters, model.data.sizes.mean())


def _on_standard_axes(model: CategoricalModel, values: np.ndarray) -> np.ndarray:
    """(..., items, most thresholds + axes): each item's intercepts, then its slopes on factors and testlets."""
    table = model.table
    thresholds, loadings, means, cholesky = table.split(values)
    intercepts = loadings @ means[..., None] - table.by_item(thresholds, np.inf)
    in_testlet = np.array(model.spec.item_testlet)[:, None] == np.arange(len(model.spec.testlets))
    on_testlets = in_testlet * values[..., None, table.testlet_variances]
    return np.concatenate([intercepts, loadings @ cholesky, on_testlets], axis=-1)


def _observed_margins(answers: np.ndarray, counts: np.ndarray, usable: np.ndarray, features: _Features) -> _Margins:
    n_features = len(features.item)
    seen_item = np.ascontiguousarray(answers.T != MISSING) & usable[:, None]

    def seen(part: slice) -> np.ndarray:
        by_feature = seen_item[features.item, part]
        by_feature[features.constant] = True
        return by_feature

    def weighted_values(part: slice, dtype: type) -> np.ndarray:
        values = np.take_along_axis(features.by_category, answers[part].T[features.item], axis=1)
        return values * seen(part) * np.sqrt(counts[part])

    sums = gram(weighted_values, len(counts), n_features)
    both_seen = gram(lambda part, _: seen(part) * np.sqrt(counts[part]), len(counts), n_features)
    first_score = features.constant - len(usable)
    is_margin = np.triu(both_seen > 0, 1)
    is_margin[:first_score, : features.constant] = False
    is_margin[first_score:, features.constant] = False
    first, second = is_margin.nonzero()
    people = both_seen[first, second]
    observed = sums[first, second] / people
    if seen_item[usable].all():
        return _Margins(first, second, observed, np.array(1 / counts.sum()))

    def saw_the_pair(part: slice, dtype: type) -> np.ndarray:
        by_feature = seen(part)
        return (by_feature[first] & by_feature[second]) * np.sqrt(counts[part]).astype(dtype)

    return _Margins(first, second, observed, gram(saw_the_pair, len(counts), len(first)) / np.outer(people, people))


class _Implied:
    """The model's margins in one group. Given a node, items are independent."""

    def __init__(
        self,
        model: CategoricalModel,
        features: _Features,
        margins: _Margins,
        coefficients: np.ndarray,
        nodes: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.model = model
        self.features = features
        self.margins = margins
        self.nodes = nodes
        self.weights = weights
        intercepts, slopes = np.hsplit(coefficients, [-nodes.shape[1]])
        self.predictors = (slopes @ nodes.T)[..., None] + intercepts[:, None]  # (items, nodes, thresholds)
        self.chances = model.chances(self.predictors)
        self.means = self._means(features.by_category)
        self.products = self.means[margins.first] * self.means[margins.second]  # (margins, nodes)
        self.expected = self.products @ weights

    def _means(self, by_category: np.ndarray) -> np.ndarray:
        """(features, nodes): the means of functions of each feature's item."""
        return np.array([self.chances[item] @ values for item, values in zip(self.features.item, by_category)])

    def _with_item(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The margins that involve an item, its feature in each by category, and the other feature's means."""
        first, second = self.margins.first, self.margins.second
        is_first = self.features.item[first] == item
        is_second = (self.features.item[second] == item) & (second != self.features.constant)
        rows = np.flatnonzero(is_first | is_second)
        of_item = np.where(is_first, first, second)[rows]
        partner = np.where(is_first, second, first)[rows]
        return rows, self.features.by_category[of_item], self.means[partner]

    def derivatives(self) -> np.ndarray:
        """(margins, items, coefficients)."""
        n_items, _, n_thresholds = self.predictors.shape
        derivatives = np.zeros((len(self.expected), n_items, n_thresholds + self.nodes.shape[1]))
        for item, predictors in enumerate(self.predictors):
            rows, by_category, partner_means = self._with_item(item)
            for threshold, nudge in enumerate(_NUDGE * np.eye(n_thresholds)):
                change = self.model.chances(predictors + nudge) - self.model.chances(predictors - nudge)
                by_node = by_category @ change.T * partner_means * self.weights / (2 * _NUDGE)
                derivatives[rows, item, threshold] = by_node.sum(axis=1)
                derivatives[rows, item, n_thresholds:] += by_node @ self.nodes
        return derivatives

    def covariance(self) -> np.ndarray:
        """From the mean product of each two margins' features. Where they share an item, it has one answer for both."""
        weighted = self.products * np.sqrt(self.weights)
        mean_products = weighted @ weighted.T
        for item, chances in enumerate(self.chances):
            rows, by_category, partner_means = self._with_item(item)
            mean_products[np.ix_(rows, rows)] = sum(
                np.outer(values, values) * (partner_means * (chance * self.weights) @ partner_means.T)
                for values, chance in zip(by_category.T, chances.T)
                if values.any()
            )
        mean_squares = self._means(self.features.by_category**2)
        np.fill_diagonal(
            mean_products, mean_squares[self.margins.first] * mean_squares[self.margins.second] @ self.weights
        )
        return (mean_products - np.outer(self.expected, self.expected)) * self.margins.overlap
