"""Each item's observed mean score along the trait, and how far that is from its fitted curve.

Nobody's trait is known, so each person is spread over a grid by their posterior. If the model is right, the mean
answer of the people at a node is then the curve's height there. Means within bins of trait scores would not be.
With several factors, each is taken alone, with the items that load on no other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from simmi.data.responses import CONTINUOUS, MISSING, Responses
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves, normal_rule

POOR_FIT = 0.2  # an RMSD, in SDs of the item; that is 0.1 for a binary item which half pass

_N_NODES = 81
_RADIUS = 4.5  # of the grid round every group's mean, in its SDs
_TESTLET_NODES, _TESTLET_WEIGHTS = normal_rule(15)
_CELLS_AT_ONCE = 4_000_000  # people x items, or people x nodes
_TINY = 1e-300  # keeps a logarithm or a quotient finite


class Observed(NamedTuple):
    """An item that loads on several factors has no people at any node."""

    traits: np.ndarray  # (factors, nodes)
    people: np.ndarray  # (groups, factors, nodes): how many are at each node
    factor_of: np.ndarray  # (items,): the factor whose nodes the next four are at
    expected: np.ndarray  # (groups, items, nodes): the fitted curves
    answered: np.ndarray  # (groups, items, nodes): how many of those people answered the item
    misses: np.ndarray  # (groups, items, nodes): the sum of their answers' distances above the curve
    sampling: np.ndarray  # (groups, items, nodes): the sampling variance of that sum

    def means(self, item: int, groups: list[int]) -> np.ndarray:
        """The mean answer at each node, over these groups."""
        answered = self.answered[groups, item]
        totals = self.expected[groups, item] * answered + self.misses[groups, item]
        return totals.sum(axis=0) / np.maximum(answered.sum(axis=0), _TINY)

    def totals(self, factor: int, is_reversed: np.ndarray, categories: tuple[int, ...]) -> np.ndarray:
        """(groups, nodes): the expected sum of the factor's items. A reversed continuous score changes sign."""
        highest = np.maximum(np.array(categories) - 1, 0)
        keyed = np.where(is_reversed[:, None], highest[:, None] - self.expected, self.expected)
        return np.nansum(keyed[:, self.factor_of == factor], axis=1)


def answers_of(data: Responses, people: slice) -> np.ndarray:
    """(items, people) floats, with NaN for a missing answer."""
    scores = data.scores[:, people].astype(float)
    return scores if CONTINUOUS in data.categories else np.where(scores == MISSING, np.nan, scores)


def runs_of_people(data: Responses, group: int, width: int) -> Iterator[slice]:
    """A group's people, in runs for which an array with `width` numbers a person stays small."""
    start, stop = data.bounds[group : group + 2].tolist()
    length = max(_CELLS_AT_ONCE // width, 1)
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))


def observed_curves(data: Responses, spec: Specification, curves: Curves) -> Observed:
    n_groups = len(data.groups)
    sds = np.sqrt(curves.covariances.diagonal(0, 1, 2))
    lowest = (curves.means - _RADIUS * sds).min(axis=0)
    highest = (curves.means + _RADIUS * sds).max(axis=0)
    by_item = (n_groups, spec.n_items, _N_NODES)
    observed = Observed(
        traits=np.linspace(lowest, highest, _N_NODES).T,
        people=np.zeros((n_groups, spec.n_factors, _N_NODES)),
        factor_of=(np.abs(curves.loadings[0]) + spec.loads).argmax(axis=1),
        expected=np.zeros(by_item),
        answered=np.zeros(by_item),
        misses=np.zeros(by_item),
        sampling=np.zeros(by_item),
    )
    for group in range(n_groups):
        for item, factor in enumerate(observed.factor_of):
            traits = np.tile(curves.means[group], (_N_NODES, 1))  # any other factor is held at the group's mean
            traits[:, factor] = observed.traits[factor]
            predictor = traits @ curves.loadings[group, item] - curves.thresholds[group, item]
            observed.expected[group, item] = curves.expected(item, predictor, group)
        for factor in range(spec.n_factors):
            _add_people(observed, data, spec, curves, group, factor)
    return observed


def _add_people(
    observed: Observed, data: Responses, spec: Specification, curves: Curves, group: int, factor: int
) -> None:
    items = np.flatnonzero(spec.loads[:, factor] & (spec.loads.sum(axis=1) == 1))
    nodes = observed.traits[factor]
    expected = observed.expected[group, items]
    log_prior = -((nodes - curves.means[group, factor]) ** 2) / (2 * curves.covariances[group, factor, factor] + _TINY)
    in_testlets = {item for testlet in spec.testlets for item in testlet}
    alone = [item for item in items.tolist() if item not in in_testlets]
    testlets = [np.intersect1d(testlet, items).tolist() for testlet in spec.testlets]

    for people in runs_of_people(data, group, max(spec.n_items, _N_NODES * len(_TESTLET_NODES))):
        answers = answers_of(data, people)
        loglik = _log_likelihood(answers, curves, group, factor, alone, nodes, np.zeros(1))[..., 0]
        for testlet in filter(None, testlets):
            given_term = _log_likelihood(answers, curves, group, factor, testlet, nodes, _TESTLET_NODES)
            loglik += logsumexp(given_term, b=_TESTLET_WEIGHTS, axis=-1)
        posterior = softmax(loglik + log_prior, axis=1)  # (people, nodes)
        posterior *= data.weights_of(people)[:, None]

        seen = ~np.isnan(answers[items])
        scores = np.nan_to_num(answers[items])
        answered = seen @ posterior
        squared = posterior**2
        observed.people[group, factor] += posterior.sum(axis=0)
        observed.answered[group, items] += answered
        observed.misses[group, items] += scores @ posterior - expected * answered
        # The sum over people of (posterior x (answer - curve))^2, multiplied out.
        observed.sampling[group, items] += (
            scores**2 @ squared - 2 * expected * (scores @ squared) + expected**2 * (seen @ squared)
        )


def _log_likelihood(
    answers: np.ndarray,
    curves: Curves,
    group: int,
    factor: int,
    items: list[int],
    nodes: np.ndarray,
    terms: np.ndarray,
) -> np.ndarray:
    """(people, nodes, terms), of the answers to these items. `terms` are values of their testlet's term, in its SDs.

    It is a sum of products of a fact about the person and a function of the trait, so it is one matrix product.
    """
    facts = [np.zeros(answers.shape[1])]
    functions = [np.zeros((len(nodes), len(terms)))]
    for item in items:
        seen = ~np.isnan(answers[item])
        if not seen.any():
            continue
        term_sd = 0.0 if curves.nuisance is None else curves.nuisance[item]
        predictor = curves.loadings[group, item, factor] * nodes[:, None] - curves.thresholds[group, item]
        predictor = predictor + term_sd * terms
        if curves.noise is not None:  # the normal density, without what does not depend on the trait
            centre = np.nanmean(answers[item])
            variance = abs(curves.noise[group, item])
            facts += [np.nan_to_num(answers[item] - centre), seen]
            functions += [(predictor - centre) / variance, -((predictor - centre) ** 2) / (2 * variance)]
        else:
            chances = np.moveaxis(curves._replace(nuisance=None).chances(item, predictor, group), -1, 0)
            facts += [answers[item] == category for category in range(len(chances))]
            functions += list(np.log(np.fmax(chances, _TINY)))
    return np.tensordot(np.array(facts, float), np.array(functions), (0, 0))


def item_fit(data: Responses, observed: Observed) -> pd.DataFrame:
    """The root mean square distance (RMSD) between each item's observed means and its curves, over all its people.

    What sampling alone would give is taken out, so that a small group does not look like a poor fit.
    """
    excess = (observed.misses**2 - observed.sampling) / np.maximum(observed.answered, _TINY)
    people = observed.answered.sum(axis=(0, 2))
    rmsd = np.sqrt(excess.sum(axis=(0, 2)).clip(0) / np.where(people > 0, people, np.nan))
    table = _item_moments(data)
    table["rmsd"] = rmsd / table["sd"].where(table["sd"] > 0)
    table["fits_poorly"] = table["rmsd"] > POOR_FIT
    return table


def _item_moments(data: Responses) -> pd.DataFrame:
    rows = []
    for name, scores, n_categories in zip(data.items, data.scores, data.categories):
        seen = ~np.isnan(scores) if n_categories == CONTINUOUS else scores != MISSING
        if not seen.any():
            rows.append((name, 0, np.nan, np.nan))
            continue
        weights = None if data.weights is None else data.weights[seen]
        mean = np.average(scores[seen], weights=weights)
        rows.append((name, int(seen.sum()), mean, np.sqrt(np.average((scores[seen] - mean) ** 2, weights=weights))))
    return pd.DataFrame(rows, columns=["item", "n", "mean", "sd"])
