"""Groups that share few items: what is testable, and whether a release finds its highest point."""

import naive
import pytest
from support import HERE, scenario

import simmi
from simmi.data.reader import read_responses
from simmi.models.core.model import with_extras
from simmi.models.core.specification import Specification
from simmi.models.fitting import model_for

TWO_COMMON = HERE / "hard-cases/two-common-items.csv"
ONE_COMMON = HERE / "hard-cases/one-common-item.csv"


def given_only(items_by_group, **design):
    """Generated data in which each group answered only its own items, numbered from 1."""
    n_items = max(map(max, items_by_group))
    sample = {"n": 800, "groups": len(items_by_group)}
    data = simmi.generate(scenario(test__items=n_items, test__loadings=1.4, sample=sample, **design))
    for group, items in enumerate(items_by_group, 1):
        for item in set(range(1, n_items + 1)) - set(items):
            data[f"y{item}"] = data[f"y{item}"].mask(data["group"] == f"g{group}")
    return data


@pytest.mark.parametrize("reference", ["A", "B"])
def test_either_of_two_common_thresholds_gives_the_same_maximum(reference):
    """From M0, the way to y1's maximum leads through an infinite focal mean."""
    tests = simmi.analyze(TWO_COMMON, group="group", reference=reference, method="raykov-bh").tests
    thresholds = tests.query("parameter == 'threshold' and df > 0")
    assert thresholds["note"].isna().all()
    first, second = thresholds["statistic"]
    assert first == pytest.approx(second, abs=4e-3) and first == pytest.approx(144.89, abs=0.01)


@pytest.mark.parametrize("shift", [-2.5, 1.5, 3.0])
def test_two_common_thresholds_are_equivalent_whatever_the_bias(shift):
    data = given_only([[1, 2, 3, 4, 5], [1, 2, 6, 7, 8]], dif__items=[1], dif__threshold=shift)
    statistics = simmi.analyze(data, group="group", method="raykov-bh").tests["statistic"]
    assert statistics[0] == pytest.approx(statistics[1], abs=4e-3)


def test_a_loading_release_reaches_the_maximum_where_the_loading_changes_sign():
    """A climb from M0 runs off to a boundary at 17.68. An independent maximiser confirms the higher point."""
    data = read_responses(TWO_COMMON, group="group").responses
    model = model_for(data, Specification(len(data.items)))
    y1_loading = model.spec.parameters.index((0, "loading", 0))
    scan = model.scan()
    grid = naive.even_grid(1, 81, radius=6.0)

    def loglik(values):
        return naive.binary_loglik(data, model.spec, values, *grid)

    slots = with_extras(model.slots, model.hypotheses().extras_of([[y1_loading]])[0])
    expected = 2 * (naive.maximum(loglik, scan.releases.values[y1_loading], slots) - loglik(model.m0.values))
    assert y1_loading not in scan.releases.trouble
    assert scan.statistic[y1_loading] == pytest.approx(expected, abs=2e-3) and expected > 53


@pytest.mark.parametrize(
    "method", ["stepwise", "raykov-bh", "raykov+joint", "anchored", "wald2", "robust", "mantel-haenszel", "logistic"]
)
def test_one_common_item_gives_no_verdict(method):
    found = simmi.analyze(ONE_COMMON, group="group", method=method, anchors=["y1"] if method == "anchored" else None)
    assert found.failure.startswith("nothing is testable: the groups share only y1")
    assert found.tests["statistic"].isna().all() and not found.tests["df"].any()
    assert found.tests.query("item == 'y1'")["note"].str.startswith("untestable: it is needed to link").all()


def test_anchors_that_are_all_the_common_items_leave_nothing_to_test():
    assert "nothing is testable" in simmi.analyze(TWO_COMMON, group="group", anchors=["y1", "y2"]).failure


@pytest.mark.parametrize("reference", ["g1", "g3"])
@pytest.mark.parametrize("model", ["2pl", "1pl"])
def test_a_group_linked_by_one_item_adds_no_degree_of_freedom(model, reference):
    data = given_only([[1, 2, 3, 4], [1, 2, 3, 4], [1, 5, 6, 7]])
    found = simmi.analyze(data, group="group", model=model, reference=reference, method="raykov-bh")
    assert set(found.tests.query("item == 'y1'")["df"]) == {1}
    without_third = simmi.analyze(data.query("group != 'g3'"), group="group", model=model, method="raykov-bh")
    tolerance = 0.1 if model == "1pl" else 4e-3  # the 1PL's loading is shared with the third group's items
    assert found.tests["statistic"][0] == pytest.approx(without_third.tests["statistic"][0], abs=tolerance)


def test_a_factor_linked_by_one_item_is_untestable_and_the_other_is_not():
    data = given_only([[1, 2, 3, 4, 5, 6, 7], [1, 2, 3, 4, 5, 8, 9]], test__factors=[[1, 2, 3, 4], [5, 6, 7, 8, 9]])
    factors = {"a": ["y1", "y2", "y3", "y4"], "b": ["y5", "y6", "y7", "y8", "y9"]}
    tests = simmi.analyze(data, group="group", factor=factors, method="raykov-bh").tests
    assert set(tests.query("df > 0")["item"]) == set(factors["a"])


def test_a_joint_test_of_a_held_item_counts_only_the_parameters_of_the_model():
    """Items that barely vary with the trait leave the focal mean free to run after the constant one."""
    data = simmi.generate(scenario(test__items=4, test__loadings=1.0, sample={"n": 40}, seed=1))
    data.loc[data["group"] == "g2", "y1"] = 0
    found = simmi.analyze(data, group="group", model="1pl", method="raykov+joint")
    assert found.m0["free_in_every_fit"] == ["y1"]
    assert found.decisions["df"].tolist() == [1, 1, 1, 1]
