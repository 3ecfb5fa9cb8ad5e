"""Keying some items the other way changes no finding, but for those items' own signs."""

import numpy as np
import pandas as pd
import pytest
from support import HERE, cell_of, scenario

import simmi
from simmi.models.fitting import model_for
from simmi.simulation.generating.generator import Generator

PLAIN = HERE / "user-files/plain.csv"
REVERSE_KEYED = HERE / "user-files/reverse-keyed.csv"
TABLES = ("latent_means", "effects", "total_score", "mantel_haenszel")


def assert_same_findings(keyed, plain):
    assert plain.flagged_items and keyed.flagged_items == plain.flagged_items
    np.testing.assert_allclose(keyed.tests["statistic"], plain.tests["statistic"], atol=4e-3)
    np.testing.assert_allclose(keyed.decisions["statistic"], plain.decisions["statistic"], atol=0.02)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(keyed, name), getattr(plain, name), atol=2e-3, obj=name)
    columns = ["selected", "sensitivity", "specificity"]
    pd.testing.assert_frame_equal(keyed.selection.filter(columns), plain.selection.filter(columns), atol=2e-3)


@pytest.mark.parametrize("model", ["2pl", "1pl"])
@pytest.mark.parametrize("method", ["stepwise", "raykov-bh", "wald2", "robust", "mantel-haenszel", "logistic"])
def test_every_second_item_reversed(method, model):
    keyed, plain = (simmi.analyze(file, group="group", method=method, model=model) for file in (REVERSE_KEYED, PLAIN))
    assert_same_findings(keyed, plain)
    items = list(plain.reading.responses.items)
    assert plain.reversed_items == [] and keyed.reversed_items == keyed.to_dict()["reversed_items"] == items[1::2]
    signs = np.resize([1, -1], len(items))
    for name in ("loadings", "thresholds"):
        np.testing.assert_allclose(keyed.m0[name], signs * plain.m0[name], atol=2e-3)
    for keyed_fit, plain_fit in zip(keyed.single_group_wls, plain.single_group_wls):
        np.testing.assert_allclose(keyed_fit["loadings"], signs * plain_fit["loadings"], atol=1e-5)


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({"missing__rate": 0.2, "sample__means": [0.0, -0.4, 0.3]}, {"method": "mantel-haenszel"}),
        ({"test__factors": [[1, 3, 5, 7, 9], [2, 4, 6, 8]]}, {"factor": ["a=y1,y3,y5,y7,y9", "b=y2,y4,y6,y8"]}),
        ({"test__indicators": "continuous", "dif": {"items": [3], "intercept": 0.6}}, {"model": "linear"}),
    ],
)
def test_a_steep_minority_that_includes_the_first_and_the_biased_item(design, options):
    """The reversed loadings outweigh the rest, so their sum is no guide."""
    loadings = [2.2, 0.9, 2.2, 0.9, 0.9, 0.9, 0.9, 2.5, 0.9]
    biased = {"items": [3], "threshold": 1.5}
    data = simmi.generate(scenario(test={"items": 9, "loadings": loadings}, sample__n=1200, **{"dif": biased} | design))
    reversed_items = ["y1", "y3", "y8"]
    options = {"method": "raykov-by"} | options
    keyed = simmi.analyze(data.assign(**1 - data[reversed_items]), group="group", **options)
    assert keyed.reversed_items == reversed_items
    assert_same_findings(keyed, simmi.analyze(data, group="group", **options))


@pytest.mark.parametrize(
    ("loadings", "sign"),
    [([1, 1, 1, 1, -3, -3], 1), ([3, 3, -1, -1, -1, -1], -1), ([1, -2, 1, -2, 1, -2], 1), ([-1, 2, -1, 2, -1, 2], -1)],
)
def test_the_true_latent_mean_follows_the_same_rule(loadings, sign, tmp_path):
    assert Generator(cell_of(test__loadings=loadings))(1)[1].latent_mean == pytest.approx(-0.3 * sign)
    methods = ["raykov-bh", "wald2", "robust"]
    design = scenario(test__loadings=loadings, sample__n=3000, replications=3, analysis__methods=methods)
    assert simmi.run(design, out=tmp_path, jobs=1).summary["latent_mean_bias"].abs().max() < 0.1


def test_an_item_unrelated_to_the_rest_stays_as_it_is_keyed():
    """Its correlation with them is negative half of the time, and clearly so once in a hundred."""
    generator = Generator(cell_of(test__loadings=[1.5, 1.5, 1.5, 1.5, 1.5, 0.0]))
    models = [model_for(generator(replication)[0], generator.settings.spec) for replication in range(1, 201)]
    assert sum(model.reversed_by_answers[5] for model in models) <= 6
