"""Pairs of items that go together more than the trait explains, by Yen's Q3."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from simmi.analysis.observed import answers_of, runs_of_people
from simmi.data.responses import Responses
from simmi.models.diagnostics.effects import Curves

DEPENDENT = 0.2  # the usual limit for Q3 above its mean

_MOST_PAIRS = 10  # that are listed although they are under the limit
_FEWEST_PEOPLE = 20  # for a correlation to count
_MARGIN = 3.0  # standard errors above 0, since the largest of very many pairs are picked
_NO_VARIANCE = 1e-12


def local_dependence(
    data: Responses,
    curves: Curves,
    traits: np.ndarray,
    allowed_sets: Iterable[Sequence[str]],
    design_effect: float = 1.0,
) -> pd.DataFrame:
    """Every dependent pair, or at least the highest few. `traits` is (people, factors).

    Q3 is the correlation of two items' residuals, within groups, from their curves at each person's trait score.
    Estimating the trait pushes all of them below 0, so `excess` is Q3 less its mean over the pairs.
    """
    people, q3 = _residual_correlations(data, curves, traits)
    first, second = np.nonzero(np.triu((people >= _FEWEST_PEOPLE) & ~np.isnan(q3), 1))
    items = np.array(data.items, object)
    pairs = pd.DataFrame({"item": items[first], "other_item": items[second]})
    pairs["n"] = people[first, second].astype(int)
    pairs["q3"] = q3[first, second]
    pairs["excess"] = pairs["q3"] - pairs["q3"].mean()
    pairs["dependent"] = pairs["excess"] > np.maximum(DEPENDENT, _MARGIN * np.sqrt(design_effect / pairs["n"]))
    pairs["allowed_for"] = False
    for names in allowed_sets:
        pairs["allowed_for"] |= pairs["item"].isin(names) & pairs["other_item"].isin(names)
    pairs = pairs.sort_values(["dependent", "excess"], ascending=False, ignore_index=True)
    return pairs.head(max(_MOST_PAIRS, pairs["dependent"].sum()))


def _residual_correlations(data: Responses, curves: Curves, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(items, items): how many people answered both, and the correlation among them."""
    n_items = len(data.items)
    people = np.zeros((n_items, n_items))
    products = np.zeros((n_items, n_items))  # these two are about each group's own means
    squares = np.zeros((n_items, n_items))  # of the row's item
    for group in range(len(data.groups)):
        in_group = np.zeros((n_items, n_items))
        sums = np.zeros((n_items, n_items))
        for run in runs_of_people(data, group, n_items):
            predictors = curves.loadings[group] @ traits[run].T - curves.thresholds[group, :, None]
            expected = [curves.expected(item, predictor, group) for item, predictor in enumerate(predictors)]
            residuals = answers_of(data, run) - expected
            seen = np.isfinite(residuals).astype(float)
            residuals = np.where(seen, residuals, 0.0)
            both_seen = seen @ seen.T
            people += both_seen
            weights = data.weights_of(run)
            weighted = residuals * weights
            in_group += both_seen if data.weights is None else seen * weights @ seen.T
            sums += weighted @ seen.T
            products += residuals @ residuals.T if data.weights is None else weighted @ residuals.T
            squares += weighted * residuals @ seen.T
        means = sums / np.where(in_group > 0, in_group, 1)
        products -= means * sums.T
        squares -= means * sums
    squares[squares < _NO_VARIANCE] = np.nan
    return people, products / np.sqrt(squares * squares.T)
