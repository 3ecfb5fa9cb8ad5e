"""Keying items the other way changes nothing in selection, prediction, planning or WLSMV but their signs."""

import numpy as np
import pandas as pd
import pytest
from support import HERE, PAPER_DATA

import simmi

LOADINGS = np.array([1.0, 1.5, 0.8, 2.0])
LOCATIONS = np.array([-1.0, 0.2, 0.5, 1.0])
BIAS = np.array([0, 0.5, 0, 0])
PLAIN = np.ones(4)
SECOND_AND_FOURTH = np.array([1, -1, 1, -1])


def selection_model(signs, locations):
    """`locations` is "thresholds" for binary items, or "intercepts" for continuous ones."""
    focal = {"mean": -0.5, locations: (signs * (LOCATIONS + BIAS)).tolist()}
    model = {"loadings": (signs * LOADINGS).tolist(), locations: (signs * LOCATIONS).tolist(), "groups": [{}, focal]}
    return model | {"residual_variances": [0.5] * 4} if locations == "intercepts" else model


@pytest.mark.parametrize("item_weights", [None, [1, 2, 1, 0.5]])
@pytest.mark.parametrize("locations", ["thresholds", "intercepts"])
def test_selection_counts_a_negative_loading_in_reverse(locations, item_weights):
    options = {"ratio": 0.25, "cut_score": 2, "item_weights": item_weights}
    plain = simmi.selection_accuracy(selection_model(PLAIN, locations), **options)
    keyed = simmi.selection_accuracy(selection_model(SECOND_AND_FOURTH, locations), **options)
    for table in ("table", "without_bias", "item_dropped"):
        pd.testing.assert_frame_equal(getattr(keyed, table), getattr(plain, table))
    assert keyed.to_dict()["reversed_items"] == ["item2", "item4"]
    assert "count item2 and item4 in reverse" in " ".join(str(keyed).split())
    assert "reverse" not in str(plain)


def test_a_negative_weight_is_not_turned_round_again():
    plain = simmi.selection_accuracy(selection_model(PLAIN, "thresholds"), ratio=0.25)
    keyed = simmi.selection_accuracy(
        selection_model(SECOND_AND_FOURTH, "thresholds"), ratio=0.25, item_weights=SECOND_AND_FOURTH.tolist()
    )
    pd.testing.assert_frame_equal(keyed.table.drop(columns="cut_z"), plain.table.drop(columns="cut_z"))


@pytest.mark.parametrize("negated", [["z1"], ["z2", "z3"]])
@pytest.mark.parametrize("case", ["p3_case_one", "p3_case_two"])
def test_negating_predictors_changes_no_test_of_prediction(case, negated):
    data = pd.read_csv(HERE / "published/linear" / case / "data.csv")
    plain = simmi.prediction_bias(data, group="group", criterion="y")
    keyed = simmi.prediction_bias(data.assign(**-data[negated]), group="group", criterion="y")
    assert keyed.verdict == plain.verdict
    for table in ("regression_tests", "models", "lr_tests", "implied"):
        pd.testing.assert_frame_equal(getattr(keyed, table), getattr(plain, table), atol=1e-4)


def test_the_summary_of_an_analysis_names_the_reversed_items():
    data = pd.read_csv(PAPER_DATA)
    keyed = simmi.analyze(data.assign(**1 - data[["y2", "y5"]]), group="group", method="raykov-bh")
    assert "Total scores count y2 and y5 in reverse, since they point against the trait." in str(keyed)
    assert "in reverse" not in str(simmi.analyze(data, group="group", method="raykov-bh"))


def test_a_reverse_keyed_pilot_gives_the_same_plan():
    data = pd.read_csv(PAPER_DATA)
    options = {"group": "group", "dif": 0.5, "method": "raykov-bh", "large_sample": True}
    plain = simmi.sample_size(pilot=data, **options)
    keyed = simmi.sample_size(pilot=data.assign(**1 - data[["y2", "y5"]]), **options)
    assert keyed.n == pytest.approx(plain.n, rel=0.01)


def wlsmv_fits(data, reversed_items, **options):
    keyed = data.assign(**1 - data[reversed_items])
    return simmi.analyze(keyed, group="group", method="raykov-bh", **options).to_dict()["single_group_wls"]


@pytest.mark.parametrize(
    ("n_items", "steep_items"),
    [(9, ["y1", "y4", "y6", "y8"]), (8, ["y3", "y4", "y6", "y8"])],
    ids=["a majority against the first", "a tie"],
)
def test_wlsmv_points_the_way_of_most_items_or_else_the_first(n_items, steep_items):
    """Steep items are reversed, so the loadings' sum is no guide."""
    items = [f"y{number}" for number in range(1, n_items + 1)]
    data = pd.read_csv(PAPER_DATA)[["group", *items]]
    plain = wlsmv_fits(data, [])[0]
    loadings = pd.Series(plain["loadings"], items)
    expected = loadings.mask(loadings.index.isin(steep_items), -loadings)
    assert expected.sum() < 0

    keyed = wlsmv_fits(data, steep_items)[0]
    assert keyed["loadings"] == pytest.approx(expected.tolist(), abs=1e-5)
    assert keyed["wlsmv"] == pytest.approx(plain["wlsmv"], abs=1e-4)


def test_wlsmv_with_a_whole_factor_reversed():
    data = pd.read_csv(HERE / "reference/sim_two_factors/data.csv")
    factors = {"a": ["y1", "y2", "y3", "y4"], "b": ["y5", "y6", "y7", "y8"]}
    for plain, keyed in zip(wlsmv_fits(data, [], factor=factors), wlsmv_fits(data, factors["b"], factor=factors)):
        assert keyed["loadings"] == pytest.approx(plain["loadings"], abs=1e-5)
        assert keyed["factor_correlations"][0][1] == pytest.approx(-plain["factor_correlations"][0][1], abs=1e-5)
