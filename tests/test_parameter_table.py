"""The parameter table, and the patterns of a data set."""

import numpy as np
from support import model_of

from simmi.models.core.parameter_table import FIXED, NONE


def test_every_position_says_what_it_holds():
    table = model_of(test__items=5, test__factors=[[1, 2, 3], [3, 4, 5]]).table
    assert table.kind.tolist() == ["threshold"] * 5 + ["loading"] * 10 + ["mean"] * 2 + ["spread"] * 4
    assert table.item.tolist() == [0, 1, 2, 3, 4] + [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] + [NONE] * 6
    assert table.factor.tolist() == [NONE] * 5 + [0, 1] * 6 + [0, 0, 1, 1]
    assert table.category.tolist() == [1] * 5 + [NONE] * 16
    for part, positions in zip(
        table.split(np.arange(21)), (table.thresholds, table.loadings, table.means, table.spreads)
    ):
        np.testing.assert_array_equal(part, positions)


def test_m0_ties_items_over_groups_and_fixes_the_reference_scale():
    model = model_of(test__items=5, test__factors=[[1, 2, 3], [3, 4, 5]])
    reference, focal = map(model.table.split, model.table.ties)
    assert (reference.thresholds == focal.thresholds).all() and (reference.loadings == focal.loadings).all()
    assert ((reference.loadings != FIXED) == model.spec.loads).all()
    assert (reference.means == FIXED).all() and (reference.spreads != FIXED).tolist() == [[False, False], [True, False]]
    assert model.n_parameters == 5 + 6 + 1 + 2 + 3


def test_the_way_back_from_a_pattern_to_its_people():
    model = model_of(sample__means=[0.0, 0.3, -0.3], missing__rate=0.2)
    data = model.data
    for by_kernel, by_numpy in zip(model.patterns, data.patterns):
        np.testing.assert_array_equal(by_kernel, by_numpy)
    np.testing.assert_array_equal(model.patterns.answers[data.pattern_of_person], data.scores.T)
