"""The search over subsets against trying every subset."""

import itertools

import naive
import numpy as np
import pytest
from scipy import special
from support import model_of

from simmi.kernels.search import search
from simmi.kernels.subsets import Quadratic
from simmi.methods.stepwise import price_list


@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize("replication", [1, 2, 3])
def test_search_against_every_subset(groups, replication):
    dif = {"dif__items": [2, 5], "dif__threshold": 0.3, "sample__means": [0.0] * groups}
    model = model_of(replication, sample__n=4000, **dif)
    tested = model.hypotheses()
    problem = Quadratic(
        *model.quadratic(model.m0.nearby, tested), tested.bounds, tested.family, *price_list(tested, 0.05, "bh")
    )
    subsets = [s for size in range(6) for s in itertools.combinations(range(12), size)]
    scores = np.array([naive.subset_score(problem, s) for s in subsets])
    weights = np.exp((scores - scores.max()) / 2)
    evidence = weights @ [[h in s for h in range(12)] for s in subsets] / weights.sum()
    leaders, _, log_odds = search(problem, np.zeros(0, np.int64), np.inf)
    assert tuple(leaders[0].nonzero()[0]) == subsets[scores.argmax()]
    np.testing.assert_allclose(special.expit(log_odds), evidence, atol=0.05)
