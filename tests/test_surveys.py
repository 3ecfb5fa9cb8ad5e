"""Analyses that allow for sampling weights and clusters."""

import numpy as np
import pandas as pd
import pytest
from support import HERE, cli_json, model_of, refusal, scenario

import simmi
from simmi.methods import stepwise

SURVEY = HERE / "reference/sim_survey/data.csv"
DESIGN = ["--group", "group", "--weights", "weight", "--cluster", "cluster"]
CLUSTERED = {"sample__n": 1000, "sample__cluster_size": 25, "sample__item_cluster_sd": 0.4, "sample__icc": 0.2}
MODELS = {
    "binary": ({}, {}),
    "ordered": ({"test__categories": 3, "missing__rate": 0.1}, {}),
    "testlet": ({"test__testlets": [[1, 2]], "test__testlet_variance": 1.0}, {"testlet": ["y1,y2"]}),
    "two factors": ({"test__factors": 2}, {"factor": ["a=y1:y3", "b=y4:y6"]}),
    "linear": ({"test__indicators": "continuous"}, {"model": "linear"}),
}


def simulated(kind):
    changes, options = MODELS[kind]
    return simmi.generate(scenario(sample__n=600, **changes)), {"group": "group", **options}


@pytest.mark.parametrize("kind", MODELS)
def test_whole_weights_give_the_estimates_of_repeated_rows(kind):
    frame, options = simulated(kind)
    times = np.tile([1, 2, 3], len(frame) // 3)
    weighted = simmi.analyze(frame, weights=times, **options)
    repeated = simmi.analyze(frame.loc[frame.index.repeat(times)].reset_index(drop=True), **options)
    assert weighted.m0["loglik"] == pytest.approx(repeated.m0["loglik"] / 2, abs=0.01)
    np.testing.assert_allclose(weighted.m0["loadings"], repeated.m0["loadings"], atol=5e-3)
    np.testing.assert_allclose(weighted.tests["statistic_unscaled"], repeated.tests["statistic"] / 2, atol=0.01)
    np.testing.assert_allclose(weighted.total_score["gap"], repeated.total_score["gap"])
    np.testing.assert_allclose(weighted.item_fit[["mean", "sd"]], repeated.item_fit[["mean", "sd"]])


@pytest.mark.parametrize("kind", MODELS)
def test_copies_of_a_person_in_one_cluster_add_no_information(kind):
    frame, options = simulated(kind)
    frame["person"] = frame.index
    once = simmi.analyze(frame, cluster="person", **options)
    four_times = simmi.analyze(pd.concat([frame] * 4, ignore_index=True), cluster="person", **options)
    np.testing.assert_allclose(four_times.m0["se"]["loadings"], once.m0["se"]["loadings"], rtol=0.01)
    np.testing.assert_allclose(four_times.m0["se_model"]["loadings"], once.m0["se_model"]["loadings"] / 2, rtol=0.01)
    for column in ("statistic", "wald_robust"):
        np.testing.assert_allclose(four_times.tests[column], once.tests[column], rtol=0.02, atol=0.01)
    assert once.tests["scaling_factor"].median() == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(four_times.latent_means["after_se"], once.latent_means["after_se"], rtol=0.15)
    assert four_times.flagged_items == once.flagged_items


def test_an_effect_that_both_groups_share_in_a_cluster_cancels():
    """The second half of each of the generator's clusters is made another group."""
    frame = simmi.generate(scenario(**CLUSTERED | {"sample__item_cluster_sd": 0.6}, sample__means=0.0))
    within = simmi.analyze(frame, group="group", cluster="cluster")
    frame["group"] = frame.index % 2
    across = simmi.analyze(frame, group="group", cluster="cluster", clusters_cross=True)
    is_threshold = within.tests["parameter"] == "threshold"
    assert within.tests.loc[is_threshold, "scaling_factor"].mean() > 2
    assert across.tests.loc[is_threshold, "scaling_factor"].mean() == pytest.approx(1, abs=0.25)
    assert across.latent_means["after_se"].item() < 0.6 * within.latent_means["after_se"].item()


def test_clusters_raise_false_alarms_only_if_they_are_ignored():
    def alarms(cluster):
        design = CLUSTERED | {"sample__item_cluster_sd": 0.8, "sample__cluster_size": 50, "analysis__cluster": cluster}
        models = [model_of(number, **design) for number in range(1, 101)]
        by_scan = np.mean([model.scan().p.min() < 0.05 / 12 for model in models])
        return by_scan, np.mean([stepwise.weigh(model).some_bias > 0.9 for model in models])

    assert min(alarms(False)) > 0.2
    assert max(alarms(True)) <= 0.1


@pytest.mark.parametrize("options", [[], ["--anchors", "y1", "y2", "y6", "y8"]])
def test_the_biased_item_of_the_reference_case_is_found(options, capsys):
    found = cli_json(capsys, "analyze", SURVEY, *DESIGN, *options)
    assert found["flagged_items"] == ["y3"]
    assert found["latent_means"][0]["lower"] < 0.3 < found["latent_means"][0]["upper"]


def test_what_cannot_allow_for_the_design_is_refused_or_named(capsys, tmp_path):
    assert "cannot be used with --weights" in refusal(capsys, "analyze", SURVEY, *DESIGN, "--method", "wald2")
    analysis = simmi.analyze(SURVEY, group="group", weights="weight", report=tmp_path / "report.html")
    assert analysis.mantel_haenszel.empty
    assert (analysis.single_group_wls, analysis.m0["fit"], analysis.m0["m2"]) == (None, None, None)
    assert "Not computed with weights: G², M2" in " ".join(str(analysis).split())
    assert "sandwich" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_selection_uses_the_design():
    with_design = simmi.selection_accuracy(SURVEY, group="group", weights="weight", cluster="cluster", ratio=0.25)
    analysis = simmi.analyze(SURVEY, group="group", weights="weight", cluster="cluster")
    as_fitted = analysis.selection.query("test == 'as fitted'")
    np.testing.assert_allclose(with_design.table["selected"], as_fitted["selected"])


def test_a_clustered_sample_is_planned_by_simulation_only():
    design = scenario(**CLUSTERED, analysis__cluster=True, dif__items=[3], dif__threshold=1.0)
    with pytest.raises(simmi.InputError, match="clusters must be simulated"):
        simmi.sample_size(design, large_sample=True)


def test_too_few_clusters_are_refused():
    frame = pd.read_csv(SURVEY)
    with pytest.raises(simmi.InputError, match="in 3 clusters, and each group needs 4"):
        simmi.analyze(frame.assign(cluster=frame.index % 3), group="group", cluster=["group", "cluster"])


def test_a_weight_that_swamps_its_group_is_refused():
    frame = pd.read_csv(SURVEY)
    frame.loc[5, "weight"] = 1e7
    with pytest.raises(simmi.InputError, match=r"'weight'.*count as 1\. Correct or trim"):
        simmi.analyze(frame, group="group", weights="weight")


def test_a_weight_that_is_not_named_is_pointed_out():
    assert "weights='weight' uses it" in " ".join(str(simmi.analyze(SURVEY, group="group")).split())


def test_generated_clusters_have_effects_of_the_given_size():
    changes = {"test__indicators": "continuous", "test__loadings": 0.01, "test__residual_variances": 0.01}
    frame = simmi.generate(scenario(**CLUSTERED, **changes))
    assert frame.groupby("cluster")["group"].agg(["size", "nunique"]).eq([25, 1]).all(axis=None)
    effects = frame.drop(columns="group").groupby("cluster").mean()
    assert effects.std().mean() == pytest.approx(0.4, abs=0.04)
    pd.testing.assert_frame_equal(frame, simmi.generate(scenario(**CLUSTERED, **changes, analysis__cluster=True)))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sample__item_cluster_sd": 0.4}, "sample.cluster_size: sample.item_cluster_sd needs"),
        ({"analysis__cluster": True}, "sample.cluster_size: analysis.cluster needs"),
        ({"analysis__cluster": True, "sample__cluster_size": 100}, "sample.n: .* one has 3"),
        ({**CLUSTERED, "analysis__cluster": True, "analysis__methods": ["logistic"]}, "analysis.methods: logistic"),
    ],
)
def test_scenarios_that_misuse_clusters_are_refused(changes, words):
    with pytest.raises(simmi.InputError, match=words):
        simmi.generate(scenario(**changes))
