"""A baseline for binary and ordered items, on the likelihood of `kernels.widened`.

Its information is the covariance of the people's scores. Unlike the observed information, that is positive wherever
it is taken, which matters in short tests, in small groups and far from a good fit. But a run of rare answers, or of
none, would set an item's own standard error. So a binary item's variances are also given as they are expected from
each person's other answers.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simmi.data.responses import MISSING
from simmi.kernels.widened.person_scores import person_scores
from simmi.kernels.widened.tables import EFFECT_WEIGHTS, NO_TESTLET, tabulate
from simmi.models.baseline import booklets
from simmi.models.baseline.baseline import Baseline, Nearby
from simmi.models.baseline.dependence import PairVariances
from simmi.models.baseline.origin import Origin
from simmi.models.baseline.terms import Terms
from simmi.models.core.job import in_parallel
from simmi.models.diagnostics.effects import Curves

if TYPE_CHECKING:
    from simmi.models.categorical.model import CategoricalModel

_PATTERNS_AT_A_TIME = 8192
# In a small group, scores have longer tails than the normal. Its variances are raised by this over its size.
_SMALL_GROUP = 8


class _Shared(NamedTuple):
    """What each run of a group's patterns adds to the sums over all groups."""

    logliks: list[float]
    pair_variances: list[np.ndarray]


class CategoricalBaseline(Baseline):
    """M0, with the widening terms held where they are. Their scores are still computed, for the checks."""

    model: "CategoricalModel"

    def __init__(self, model: "CategoricalModel", origin: Origin, terms: Terms, nodes: np.ndarray) -> None:
        """`nodes` has a row of weights, then one for each factor."""
        super().__init__(model, origin)
        self.terms = terms
        self.nodes = nodes
        self.slots = terms.plain_slots
        self.has_unusable = not model.usable.all()
        self.n_plain = model.slots.shape[1]  # positions, before those of the terms

    def likelihood(self, values: np.ndarray, pairs: PairVariances | None = None) -> Nearby:
        """The people are also added to `pairs`, if it is given."""
        loglik = 0.0
        gradient = np.zeros(values.shape)
        information = np.zeros(values.shape + values.shape[1:])
        expected_squares = np.zeros(values.shape)
        sizes = self.model.data.sizes

        def add_group(group: int) -> _Shared:
            """It fills in the group's own rows of the arrays above."""
            shared = _Shared([], [])
            answers, counts, in_booklets = self._patterns_of(group)
            tables = tabulate(values[group], self.terms.layout, self.nodes[1:])
            run_length = booklets.PATTERNS_AT_A_TIME if in_booklets else _PATTERNS_AT_A_TIME
            for start in range(0, len(counts), run_length):
                run = slice(start, start + run_length)
                part, scores = person_scores(
                    answers[run], counts[run], self.terms.layout, tables, self.nodes[0], expected_squares[group]
                )
                roots = np.sqrt(counts[run])
                shared.logliks.append(part)
                gradient[group] += roots @ scores
                if in_booklets:
                    booklets.add_sparse_products(scores, information[group])
                else:
                    information[group] += scores.T @ scores
                if pairs:
                    shared.pair_variances.append(pairs.of_patterns(scores, roots))
            # Where the model does not fit, the scores have a mean, which is no part of their variance.
            information[group] -= np.outer(gradient[group], gradient[group] / sizes.item(group))
            return shared

        for shared in in_parallel(add_group, range(len(sizes))):
            for part in shared.logliks:
                loglik += part
            if pairs:
                pairs.variances = sum(shared.pair_variances, pairs.variances)
        if len(sizes) > 2:
            self._steady_shapes(information, sizes)
        if not self.model.family.is_binary:
            expected_squares = np.where(expected_squares, expected_squares, information.diagonal(0, 1, 2))
        # As in regression, each fitted parameter takes one person's worth from what is left of a variance.
        everyone = self.model.data.scores.shape[1]
        variances = expected_squares * (everyone / (everyone - self.n_parameters))
        variances *= 1 + _SMALL_GROUP / sizes[:, None]
        return Nearby(values, loglik, gradient, information, variances)

    def _patterns_of(self, group: int) -> tuple[np.ndarray, np.ndarray, bool]:
        """The answers that count, how many people gave them, and whether they are sorted into booklets."""
        answers, counts = self.model.patterns.of_group(group)
        if self.copies or self.has_unusable:
            answers = np.where(self.model.usable[group], answers, np.int8(MISSING))
            answers[:, list(self.copies)] = MISSING
        order = booklets.booklet_order(answers)
        return (answers, counts, False) if order is None else (answers[order], counts[order], True)

    def _steady_shapes(self, information: np.ndarray, sizes: np.ndarray) -> None:
        """The scores for a trait's shape come from its few outliers, and among many groups some have none.

        So each group's information about its shape is raised to its share of everyone's.
        """
        shapes = np.append(self.terms.skew, self.terms.tails)
        own = information[:, shapes, shapes]
        information[:, shapes, shapes] = np.maximum(own, np.outer(sizes / sizes.sum(), own.sum(axis=0)))

    def curves(self, values: np.ndarray) -> Curves:
        return super().curves(values[:, : self.n_plain])

    def implied_covariances(self, values: np.ndarray, group: int) -> np.ndarray:
        layout = self.terms.layout
        n_items = len(layout.sets)
        chances = tabulate(values[group], layout, self.nodes[1:]).chances
        scores = (np.arange(chances.shape[1]) @ chances).reshape(n_items, -1, self.nodes.shape[1])  # by effect and node
        at_node = scores[:, 0].copy()
        testlets = [np.flatnonzero(layout.sets == number) for number in range(NO_TESTLET + 1, layout.n_sets)]
        for members in testlets:
            at_node[members] = EFFECT_WEIGHTS @ scores[members]
        products = at_node * self.nodes[0] @ at_node.T
        for members in testlets:
            weighted = scores[members] * EFFECT_WEIGHTS[:, None] * self.nodes[0]
            products[np.ix_(members, members)] = np.tensordot(weighted, scores[members], ([1, 2], [1, 2]))
        means = at_node @ self.nodes[0]
        signs = np.ones(n_items) if self.model.recoded is None else np.where(self.model.recoded, -1.0, 1.0)
        signs[list(self.copies)] = np.nan
        return (products - np.outer(means, means)) * np.outer(signs, signs)
