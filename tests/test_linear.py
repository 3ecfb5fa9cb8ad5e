"""The linear model with several factors and missing scores, against lavaan and against a person-by-person twin."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import HERE, assert_agrees, finite_differences, shared

from simmi.analysis.linear_tables import linear_tables
from simmi.data.responses import Responses
from simmi.methods import stepwise
from simmi.models.core.specification import Specification
from simmi.models.linear import robust
from simmi.models.linear.ladder import rung
from simmi.models.linear.model import LinearModel
from simmi.models.linear.parameters import modelled_positions, split

CROSSED = Specification(6, "linear", factors=((0, 1, 2, 3), (3, 4, 5)))


def responses(*groups):
    """From each group's (people, items) scores."""
    scores = np.ascontiguousarray(np.vstack(groups).T)
    items = tuple(f"x{number + 1}" for number in range(len(scores)))
    names = tuple(f"g{number + 1}" for number in range(len(groups)))
    return Responses(scores, np.cumsum([0, *map(len, groups)]), items, names)


def crossed_scores(people, seed, missing=0.0):
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], people)
    scores = 3 + traits @ (0.7 * CROSSED.loads.T) + 0.6 * rng.normal(size=(people, 6))
    return np.where(rng.random(scores.shape) < missing, np.nan, scores)


def crossed_model(missing, people=40):
    return LinearModel(responses(crossed_scores(people, 1, missing), crossed_scores(people + 3, 2, missing)), CROSSED)


def somewhere(model):
    """Values that fit nothing, and differ between the groups."""
    values = model.starting_values()
    positions = modelled_positions(model.spec)
    values[:, positions] += np.random.default_rng(0).uniform(0, 0.1, (len(values), len(positions)))
    return values


def naive_logliks(model, values, group):
    """Of each of a group's people, in the scores' own units."""
    estimates = model.in_own_units(values)
    means = estimates.implied_means()[group]
    covariances = estimates.implied_covariances()[group]
    logliks = []
    for scores in model.data.of_group(group).scores.T:
        seen = ~np.isnan(scores)
        deviations = (scores - means)[seen]
        block = covariances[np.ix_(seen, seen)]
        logliks.append(-(np.linalg.slogdet(2 * np.pi * block)[1] + deviations @ np.linalg.solve(block, deviations)) / 2)
    return np.array(logliks)


@pytest.mark.parametrize("missing", [0.0, 0.15])
def test_the_likelihood_and_each_persons_gradient(missing):
    model = crossed_model(missing)
    values = somewhere(model)
    near = model.curvature(values, quick=True)
    by_hand = sum(naive_logliks(model, values, group).sum() for group in range(2))
    assert near.loglik + model.loglik_offset == pytest.approx(by_hand)

    gradients = np.vstack(list(model.pattern_scores(values, 1)))
    by_differences = finite_differences(lambda own: naive_logliks(model, np.array([values[0], own]), 1), values[1])
    positions = modelled_positions(CROSSED)
    np.testing.assert_allclose(gradients[:, positions], by_differences.T[:, positions], atol=1e-6)
    np.testing.assert_allclose(gradients.sum(axis=0), near.gradient[1], atol=1e-9)


def test_the_expected_information_with_missing_scores():
    model = crossed_model(0.15)
    values = somewhere(model)
    positions = modelled_positions(CROSSED)
    d_means = finite_differences(lambda own: split(model.table, own).implied_means(), values[1])[positions]
    d_sigmas = finite_differences(lambda own: split(model.table, own).implied_covariances(), values[1])[positions]
    sigma = split(model.table, values[1]).implied_covariances()
    by_hand = 0.0
    for seen in ~np.isnan(model.data.of_group(1).scores.T):
        precision = np.linalg.inv(sigma[np.ix_(seen, seen)])
        solved = precision @ d_sigmas[:, seen][:, :, seen]
        by_hand += d_means[:, seen] @ precision @ d_means[:, seen].T + np.einsum("aij,bji->ab", solved, solved) / 2
    information = model.curvature(values, quick=True).information[1]
    np.testing.assert_allclose(information[np.ix_(positions, positions)], by_hand, atol=1e-6)


@pytest.mark.parametrize(("variance", "is_possible"), [(1e-6, True), (0.0, True), (-0.02, True), (-0.5, False)])
def test_a_residual_variance_may_pass_zero_while_the_covariances_are_possible(variance, is_possible):
    model = crossed_model(0.0)
    values = somewhere(model)
    split(model.table, values).residual_variances[1, 0] = variance
    lowest_root = np.linalg.eigvalsh(split(model.table, values[1]).implied_covariances())[0]
    assert (lowest_root > 0) == is_possible
    by_hand = sum(naive_logliks(model, values, group).sum() for group in range(2)) if is_possible else -np.inf
    assert model.curvature(values).loglik + model.loglik_offset == pytest.approx(by_hand, abs=1e-4)


def test_the_gradient_with_equal_regressions():
    base = LinearModel(crossed_model(0.0).data, Specification(6, "linear"))
    model = rung(base, "case_two_constrained").model
    values = somewhere(model)
    split(model.table, values).offsets[:] = 0.1
    by_differences = finite_differences(lambda at: model.curvature(at).loglik, values)
    np.testing.assert_allclose(model.curvature(values).gradient, by_differences, atol=1e-5)


def test_trait_scores_are_the_regression_on_the_scores_that_a_person_has():
    first = -crossed_scores(200, 1, 0.2)
    first[0] = np.nan
    model = LinearModel(responses(first, 0.3 - crossed_scores(200, 2, 0.2)), CROSSED)
    estimates = model.in_own_units(model.m0.values)
    eap, sd = model.trait_scores(model.m0.values)
    for person in (0, 1, 2, 398, 399):
        group = person // 200
        seen = ~np.isnan(model.data.scores[:, person])
        with_traits = (estimates.loadings[group] @ estimates.factor_covariances[group])[seen]
        slopes = np.linalg.solve(estimates.implied_covariances()[group][np.ix_(seen, seen)], with_traits)
        deviations = (model.data.scores[:, person] - estimates.implied_means()[group])[seen]
        assert eap[person] == pytest.approx(estimates.factor_mean[group] + deviations @ slopes)
        assert sd[person] ** 2 == pytest.approx(
            (estimates.factor_covariances[group] - slopes.T @ with_traits).diagonal()
        )


@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_a_weight_counts_as_so_many_people(missing):
    data = crossed_model(missing, people=150).data
    weights = np.random.default_rng(0).integers(0, 4, data.scores.shape[1])
    copies = replace(
        data, scores=data.scores.repeat(weights, axis=1), bounds=np.append(0, weights.cumsum())[data.bounds]
    )
    weighted = LinearModel(replace(data, weights=weights.astype(float)), CROSSED)
    copied = LinearModel(copies, CROSSED)
    assert rung(weighted, "scalar").chisq == pytest.approx(rung(copied, "scalar").chisq, abs=1e-5)
    np.testing.assert_allclose(weighted.scan().unscaled, copied.scan().statistic, atol=1e-5)


def test_an_indicator_that_one_group_lacks():
    groups = [crossed_scores(300, seed) for seed in range(3)]
    groups[2][:, 0] = np.nan
    model = LinearModel(responses(*groups), CROSSED)
    assert model.scan().df[:2].tolist() == [1, 2]
    assert np.isfinite(stepwise.weigh(model).evidence).all()

    # With nothing tied, that group has a model of its other five indicators.
    smaller = Specification(5, "linear", factors=((0, 1, 2), (2, 3, 4)))
    apart = [LinearModel(responses(*groups[:2]), CROSSED), LinearModel(responses(groups[2][:, 1:]), smaller)]
    tables = linear_tables(model)
    assert tables.rungs["configural"].chisq == pytest.approx(sum(rung(part, "configural").chisq for part in apart))
    assert tables.rungs["configural"].df == sum(rung(part, "configural").df for part in apart)
    assert tables.mlr["scalar"].scaling_factor == pytest.approx(1, abs=0.15)


def test_a_lone_shared_indicator_has_no_test():
    first, second = (crossed_scores(300, seed) for seed in range(2))
    first[:, 4:] = np.nan
    second[:, :3] = np.nan
    assert not LinearModel(responses(first, second), Specification(6, "linear")).scan().df.any()


def lavaan_case(folder):
    expected = json.loads((folder / "expected.json").read_text())
    frame = pd.read_csv(folder / "data.csv")
    groups = [frame.loc[frame["group"] == group, expected["items"]].to_numpy() for group in expected["groups"]]
    data = replace(responses(*groups), items=tuple(expected["items"]), groups=tuple(expected["groups"]))
    item_factor = np.array(expected["model"]["item_factor"])
    factors = tuple(tuple(np.flatnonzero(item_factor == factor).tolist()) for factor in np.unique(item_factor))
    return LinearModel(data, Specification(len(item_factor), "linear", factors=factors)), expected


@pytest.mark.parametrize("case", ["k6_missing", "holzinger_three_factors"])
def test_against_lavaan(case):
    folder = HERE / "linear_cases" / case if case == "k6_missing" else shared(f"published/linear/{case}")
    model, expected = lavaan_case(folder)
    record = linear_tables(model).record(level=0.05)
    assert_agrees(record, {key: expected[key] for key in record}, lambda path: {"abs": 1e-3})


def test_the_scaled_scan_holds_its_level_when_the_errors_spread_with_the_trait():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(2, 40, 1500, 1))
    scores = 0.7 * traits + 0.5 * np.abs(traits) * rng.normal(size=(2, 40, 1500, 8))
    models = [LinearModel(responses(*groups), Specification(8, "linear")) for groups in scores.swapaxes(0, 1)]
    plain = np.mean([model.scan().statistic[8:] for model in models])
    scaled = np.mean([[test.chisq for test in robust.scaled_scan(model)[8:]] for model in models])
    assert plain > 2
    assert scaled == pytest.approx(stats.chi2.mean(1), abs=0.25)
    assert np.mean([stepwise.weigh(model).evidence.max() > 0.5 for model in models]) <= 0.1


def test_indicators_that_hang_together_do_not_pass_for_bias():
    rng = np.random.default_rng(0)
    groups = []
    for mean in (0.0, -1.0):
        scores = 0.7 * rng.normal(mean, size=(4000, 1)) + 0.7 * rng.normal(size=(4000, 10))
        scores[:, :4] += rng.normal(size=(4000, 1)) * [0.4, 0.5, 0.6, 0.7]
        groups.append(scores * np.where(np.arange(10) == 1, -1, 1))
    groups[1][:, 9] += 0.2
    model = LinearModel(responses(*groups), Specification(10, "linear"))
    assert (model.scan().p[:4] < 1e-3).any()

    weighing = stepwise.weigh(model)
    assert np.flatnonzero(weighing.evidence > 0.5).tolist() == [9]
    assert weighing.latent_mean(1, 0).value == pytest.approx(-1, abs=0.06)
    swept = weighing.swept
    (allowance,) = swept.baseline.allowances(swept.values, swept.quadratic.covariance)
    assert allowance.names == ("x1", "x2", "x3", "x4")


@pytest.mark.parametrize(("bias", "flagged"), [(0.0, []), (0.6, [7, 8, 9])])
def test_a_further_factor_on_most_indicators_is_not_put_on_the_rest(bias, flagged):
    rng = np.random.default_rng(0)
    groups = []
    for mean in (0.0, -1.0):
        scores = 0.7 * rng.normal(mean, size=(4000, 1)) + 0.7 * rng.normal(size=(4000, 10))
        scores[:, :7] += 0.5 * rng.normal(size=(4000, 1))
        groups.append(scores)
    groups[1][:, 7:] += bias
    weighing = stepwise.weigh(LinearModel(responses(*groups), Specification(10, "linear")))
    assert np.flatnonzero(weighing.evidence[:10] > 0.5).tolist() == flagged


def test_biased_loadings_do_not_pass_for_indicators_that_hang_together():
    rng = np.random.default_rng(0)
    loadings = np.full((2, 10), 0.7)
    loadings[1, :3] = 1.3
    groups = [own * rng.normal(size=(4000, 1)) + 0.7 * rng.normal(size=(4000, 10)) for own in loadings * [[1], [0.6]]]
    weighing = stepwise.weigh(LinearModel(responses(*groups), Specification(10, "linear")))
    assert not weighing.swept.baseline.is_widened
    assert np.flatnonzero(weighing.evidence > 0.5).tolist() == [10, 11, 12]
