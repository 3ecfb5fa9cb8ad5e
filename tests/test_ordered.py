"""Graded and partial-credit items: the kernels against plain twins, empty categories, and every method."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from scipy import optimize, special, stats
from support import cell_of, model_of, scenario

import simmi
from simmi.data.reader import read_responses
from simmi.kernels.classical.matching import logistic_regression, mantel_haenszel
from simmi.kernels.classical.ordered_matching import mantel, ordinal_regression
from simmi.methods.catalogue import method_named
from simmi.models.categorical.general import GeneralModel
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.overall_fit import m2
from simmi.models.fitting import model_for
from simmi.planning.pilot import with_pilot
from simmi.simulation.generating.generator import Generator

MIXED = {"test__items": 4, "test__categories": [2, 3, 5, 4], "test__thresholds": 0.2}
CURVES = [{"test__ordered": "graded"}, {"test__link": "probit"}, {"test__ordered": "gpcm"}]
ITEM_METHODS = ["raykov-bh", "anchored", "wald2", "robust", "mantel-haenszel", "logistic"]


def with_answers_moved(model, item, groups, source, target):
    scores = model.data.scores.copy()
    for group in groups:
        answers = scores[item, model.data.bounds[group] : model.data.bounds[group + 1]]
        answers[answers == source] = target
    return model_for(replace(model.data, scores=scores), model.spec)


@pytest.mark.parametrize("curve", CURVES, ids=str)
def test_the_kernels_agree_with_the_general_likelihood_away_from_the_maximum(curve):
    tuned = model_of(missing__rate=0.1, **MIXED, **curve)
    values = tuned.m0.values + np.random.default_rng(0).normal(0, 0.05, tuned.m0.values.shape)
    found = tuned.curvature(values, quick=True)
    expected = GeneralModel(tuned.data, tuned.spec).curvature(values)
    assert found.loglik == pytest.approx(expected.loglik, abs=1e-4)
    np.testing.assert_allclose(found.gradient, expected.gradient, atol=1e-3)
    np.testing.assert_allclose(found.information, expected.information, atol=1e-2)


@pytest.mark.parametrize(
    "design",
    [
        {**MIXED, "test__ordered": "gpcm", "missing__rate": 0.1},
        {"analysis__guessing": 0.2, "test__guessing": 0.2, "test__loadings": 1.5},
        {"analysis__model": "1pl", "test__loadings": [1.2, -1.2, 1.2, 1.2, -1.2, 1.2]},
    ],
    ids=["gpcm", "guessing", "reversed 1pl"],
)
def test_pattern_scores_add_up_to_the_gradient(design):
    model = model_of(sample__n=600, **design)
    values = model.m0.values + 0.03
    gradient = model.curvature(values).gradient
    for group in (0, 1):
        _, counts = model.patterns.of_group(group)
        np.testing.assert_allclose(
            counts @ np.vstack(list(model.pattern_scores(values, group))), gradient[group], atol=2e-3
        )


@pytest.mark.parametrize("ordered", ["graded", "gpcm"])
def test_the_fit_recovers_what_was_generated(ordered):
    design = {**MIXED, "test__ordered": ordered, "dif": {"items": [3], "threshold": 0.6}}
    model = model_of(sample__n=40_000, **design)
    truth = Generator(cell_of(**design)).population(1)
    estimates = model.quantities(model.partial([2]).values)
    thresholds = truth.thresholds[..., None] + np.where(np.isfinite(truth.steps), truth.steps, np.nan)
    np.testing.assert_allclose(estimates["thresholds"], thresholds, atol=0.08)
    np.testing.assert_allclose(estimates["loadings"], truth.loadings, atol=0.08)


def naive_maximum_with_free_thresholds(model, item):
    """Each group's thresholds of the item are free. An empty category is left out of that group's chances."""
    nodes, weights = naive.even_grid(1, 41, radius=6.0)
    is_graded = model.spec.model == "graded"
    categories = model.spec.item_categories
    tables = [naive.distinct(model.data, group) for group in (0, 1)]

    def chances(loading, steps, trait, seen):
        """`steps` are free of constraints: the first threshold and the logs of the gaps; or the log odds."""
        by_category = np.zeros((len(trait), 13))
        steps = steps[: len(seen) - 1]
        if is_graded:
            thresholds = np.cumsum([steps[0], *np.exp(steps[1:])])
            by_category[:, seen] = -np.diff(special.expit(loading * trait - thresholds), prepend=1, append=0)
        else:
            by_category[:, seen] = special.softmax(loading * trait * seen + [0, *steps], axis=1)
        return by_category

    def loss(x):
        loadings, steps, (mean, sd) = x[:4], x[4:-2].reshape(5, 4), x[-2:]
        total = 0.0
        for group, (answers, counts) in enumerate(tables):
            trait = mean + sd * nodes if group else nodes
            likelihood = 1.0
            for number in range(4):
                seen = np.unique(answers[:, number]) if number == item else np.arange(categories[number])
                row = 4 if group and number == item else number
                likelihood = likelihood * chances(loadings[number], steps[row], trait, seen)[:, answers[:, number]]
            total += counts @ np.log(weights @ likelihood)
        return -total

    return -optimize.minimize(loss, np.array([1.0] * 4 + [0.0] * 20 + [0.0, 1.0]), method="BFGS").fun


@pytest.mark.parametrize("ordered", ["graded", "gpcm"])
@pytest.mark.parametrize(("group", "source", "target"), [(1, 2, 1), (0, 2, 3), (0, 0, 1), (1, 4, 3)])
def test_a_category_that_is_empty_in_one_group_gets_the_limit(ordered, group, source, target):
    model = with_answers_moved(model_of(test__ordered=ordered, **MIXED), 2, [group], source, target)
    scan = model.scan()
    assert model.empty_categories == [[group, 2, source]]
    assert scan.df[2] == 4 and not scan.releases.trouble
    assert scan.releases.loglik[2] == pytest.approx(naive_maximum_with_free_thresholds(model, 2), abs=1e-3)


@pytest.mark.parametrize("ordered", ["graded", "gpcm"])
@pytest.mark.parametrize("groups", [[0], [1], [0, 1]], ids=str)
def test_no_method_fails_on_an_empty_category(ordered, groups):
    design = {"test__categories": 4, "test__ordered": ordered, "test__thresholds": 0.0, "sample__n": 500}
    model = with_answers_moved(model_of(**design), 2, groups, 1, 0)
    for name in [*ITEM_METHODS, "stepwise"]:
        verdict = method_named(name, model.spec, anchors=(0, 5)).decide(model)
        assert not np.isnan(verdict.statistic[verdict.df > 0]).any(), name
    assert model.scan().df[2] == (2 if len(groups) == 2 else 3)


def test_an_analysis_names_an_empty_category():
    frame = with_answers_moved(model_of(**MIXED), 2, [1], 4, 3).data.to_frame()
    frame[["y3"]] += 1
    analysis = simmi.analyze(frame, group="group", items=["y1", "y2", "y3", "y4"], model="graded")
    assert analysis.m0["empty_categories"] == [{"item": "y3", "category": 5, "group": "g2"}]
    row = analysis.tests.iloc[2]
    assert row["note"] == "boundary: nobody answered 5 in group g2"
    assert np.isnan(row["estimates"]).tolist() == [[False] * 4, [False, False, False, True]]
    assert analysis.failure is None


def test_thresholds_stay_in_order_where_categories_are_rare():
    for replication in range(1, 6):
        model = model_of(replication, test__categories=9, sample__n=60)
        scan = model.scan()
        assert not np.isnan(scan.statistic).any()
        gaps = np.diff(model.quantities(scan.releases.values)["thresholds"])
        assert not (gaps < 0).any()


@pytest.mark.parametrize("ordered", ["graded", "gpcm"])
def test_reversing_an_item_changes_no_test_and_no_score(ordered):
    model = model_of(test__categories=4, test__ordered=ordered, dif={"items": [2], "threshold": 0.7})
    is_reversed = np.isin(np.arange(6), [1, 4])
    scores = np.ascontiguousarray(model.data.reverse_scored(model.data.scores.T, is_reversed).T)
    turned = model_for(replace(model.data, scores=scores), model.spec)
    assert turned.reversed.tolist() == is_reversed.tolist()
    for name in ITEM_METHODS:
        decide = method_named(name, model.spec, anchors=(0, 5)).decide
        np.testing.assert_allclose(decide(turned).statistic, decide(model).statistic, atol=5e-3, err_msg=name)
    np.testing.assert_allclose(turned.trait_scores(turned.m0.values), model.trait_scores(model.m0.values), atol=1e-3)


def test_with_binary_items_the_matched_tests_are_the_binary_ones():
    patterns = model_of(missing__rate=0.1, sample__means=[0.0, 0.3, -0.3]).patterns
    anchors = np.array([True, False, True, True, False, True])
    categories = np.full(6, 2)
    np.testing.assert_allclose(mantel(*patterns, anchors, categories), mantel_haenszel(*patterns, anchors)[:3])
    found = ordinal_regression(*patterns, anchors, categories, 0, 2)
    np.testing.assert_allclose(found, logistic_regression(*patterns, anchors, 0, 2), atol=1e-5)


def test_the_matched_tests_agree_with_their_definitions():
    model = model_of(dif={"items": [3], "threshold": 0.5}, **MIXED)
    frame = model.data.to_frame()
    frame = frame.assign(total=model.data.scores.sum(axis=0), focal=frame["group"] == "g2")
    arguments = (*model.patterns, np.ones(4, bool), np.array(model.spec.item_categories))

    excess = variance = 0.0
    for _, stratum in frame.groupby("total"):
        if len(stratum) > 1:
            excess += (stratum["y3"] - stratum["y3"].mean())[stratum["focal"]].sum()
            variance += stratum["y3"].var() * stratum["focal"].sum() * (~stratum["focal"]).mean()
    assert mantel(*arguments)[0, 2] == pytest.approx(excess**2 / variance)

    def top_loglik(*predictors):
        design = np.column_stack(predictors).astype(float)

        def loss(x):
            cuts = np.cumsum([x[0], *np.exp(x[1:4])])
            chances = -np.diff(special.expit((design @ x[4:])[:, None] - cuts), prepend=1, append=0)
            return -np.log(chances[np.arange(len(frame)), frame["y3"]]).sum()

        return -optimize.minimize(loss, np.zeros(4 + len(predictors))).fun

    score = frame["total"] / 10 - 0.5
    gain = top_loglik(score, frame["focal"], score * frame["focal"]) - top_loglik(score)
    assert ordinal_regression(*arguments, 0, 2)[:2, 2] == pytest.approx([2 * gain, 2], abs=1e-4)


@pytest.mark.parametrize("design", [{"missing__rate": 0.1}, {"test__ordered": "gpcm"}], ids=str)
def test_m2_is_chi_square_when_the_model_holds(design):
    fits = [m2(model_of(replication, sample__n=800, **MIXED, **design)) for replication in range(1, 61)]
    assert {fit["df"] for fit in fits} == {2 * (10 + 6) - 16}
    assert stats.kstest([fit["p"] for fit in fits], "uniform").pvalue > 0.01


def test_m2_sees_a_second_dimension():
    assert m2(model_of(test__categories=4, second_dimension={"items": [1, 2], "loading": 1.5}))["p"] < 1e-6


def test_selection_agrees_with_simulated_people():
    thresholds = [[0.2], [-1.0, 0.5], [-1.5, -0.2, 0.4, 1.6], [-0.5, 0.0, 1.0]]
    shifted = [*thresholds[:3], [0.3, 0.8, 1.8]]
    loadings = [1.0, 1.4, -1.2, 2.0]
    test = {"loadings": loadings, "thresholds": thresholds}
    groups = [{"name": "a"}, {"name": "b", "mean": -0.3, "thresholds": shifted}]
    table = simmi.selection_accuracy({**test, "groups": groups}, cut_score=6).table

    cell = cell_of(test=test, sample__n=200_000, dif={"items": [4], "threshold": 0.8})
    data, _ = Generator(cell)(1)
    totals = data.reverse_scored(data.scores.T, np.array(loadings) < 0).sum(axis=1)
    np.testing.assert_allclose(table["selected"], (totals >= 6).reshape(2, -1).mean(axis=1), atol=0.004)


def test_a_simulation_with_every_method(tmp_path):
    design = scenario(
        replications=6,
        test__categories=[2, 3, 4, 5, 3, 12],
        sample__n=800,
        dif={"items": [4], "threshold": 0.9},
        analysis={"methods": [*ITEM_METHODS, "stepwise"], "anchors": [1, 6]},
    )
    summary = simmi.run(design, out=tmp_path, jobs=1).summary
    assert (summary["failed"] == 0).all() and (summary["item_power"] == 1).all()


def test_a_pilot_gives_the_scenario_its_ordered_items():
    frame = model_of(sample__n=3000, test__loadings=[1.0, -1.4, 1.2, 1.6], **MIXED).data.to_frame()
    reading = read_responses(frame, group="group")
    test = with_pilot({}, reading, Specification(4, "graded"))["test"]
    np.testing.assert_allclose(test["loadings"], [1.0, 1.4, 1.2, 1.6], atol=0.2)
    np.testing.assert_allclose(test["thresholds"][1], [-1.24, 0.84], atol=0.15)  # those of y2, turned round
    assert cell_of(test=test).settings.spec.categories == (2, 3, 5, 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test__categories": 13}, "test.categories"),
        ({"test__categories": [3, 3]}, "test.categories: it has 2 values"),
        ({"test__categories": 3, "test__guessing": 0.2}, "test.guessing: it needs test.categories = 2"),
        ({"test__categories": 3, "analysis__model": "2pl"}, "analysis.model: 2pl does not suit ordered items"),
        ({"test__categories": 3, "test__ordered": "gpcm", "test__link": "probit"}, "test.link"),
        ({"test__categories": 3, "test__indicators": "continuous"}, "test.categories"),
        ({"test__thresholds": [[0.5, -0.5]] * 6}, "test.thresholds: those of a graded item must rise"),
        ({"analysis__testlets": True}, "test.testlets: analysis.testlets needs it"),
        ({"analysis__testlets": True, "test__testlets": [[1, 2], [2, 3]]}, "test.testlets: an item can be in only one"),
    ],
)
def test_a_scenario_that_makes_no_sense_is_refused(changes, message):
    with pytest.raises(simmi.InputError, match=message):
        cell_of(**changes)
