"""Each generator option against what it must produce in a large sample."""

import numpy as np
import pytest
from scipy import special, stats
from support import cell_of, scenario

import simmi
from simmi.simulation.generating.generator import Generator, draw_scores, draw_traits

N = 200_000


def drawn(**changes):
    """The population, and the focal group's traits and scores."""
    generator, rng = Generator(cell_of(sample__n=N, **changes)), np.random.default_rng(0)
    population = generator.population(1)
    traits = draw_traits(population, generator.bounds, rng)
    return population, traits[:, N:], draw_scores(population, traits, generator.bounds, rng)[:, N:]


def population(replication=1, **changes):
    return Generator(cell_of(**changes)).population(replication)


@pytest.mark.parametrize(
    ("options", "skewness", "kurtosis"),
    [
        ({}, 0, 0),
        ({"sample__distribution": "skewed", "sample__skewness": -1.2}, -1.2, 1.5 * 1.2**2),
        ({"sample__distribution": ["normal", "heavy-tailed"], "sample__degrees_of_freedom": 16}, 0, 0.5),
        ({"sample__distribution": "bimodal", "sample__separation": 4}, 0, -2 * 0.8**2),
    ],
)
def test_trait_moments(options, skewness, kurtosis):
    _, (trait,), _ = drawn(sample__variances=[1, 1.44], **options)
    assert (trait.mean(), trait.var()) == pytest.approx((-0.3, 1.44), abs=0.02)
    assert (stats.skew(trait), stats.kurtosis(trait)) == pytest.approx((skewness, kurtosis), abs=0.12)


def test_correlated_factors():
    _, traits, _ = drawn(
        test__factors=2,
        sample__correlation=[0.2, 0.7],
        sample__means=[[0, 0], [1, -1]],
        sample__variances=[[1, 1], [4, 1]],
    )
    np.testing.assert_allclose(traits.mean(axis=1), [1, -1], atol=0.02)
    np.testing.assert_allclose(np.cov(traits), [[4, 1.4], [1.4, 1]], atol=0.04)


def test_clusters_have_their_icc():
    _, (trait,), _ = drawn(sample__cluster_size=20, sample__icc=0.25)
    within = trait.reshape(-1, 20).var(axis=1, ddof=1).mean()
    assert (trait.var(), 1 - within / trait.var()) == pytest.approx((1, 0.25), abs=0.015)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_item_curves_with_guessing_slipping_and_dif(link):
    items = {"test__discriminations": 1.5, "test__difficulties": 0.5, "test__guessing": 0.2, "test__slipping": 0.1}
    _, (trait,), scores = drawn(
        test__link=link, dif__items=[2], dif__difficulty=0.4, dif__discrimination_ratio=0.5, **items
    )
    curve, bins = (special.expit if link == "logit" else special.ndtr, np.digitize(trait, np.linspace(-2, 1.5, 8)))
    for j, eta in enumerate([1.5 * (trait - 0.5), 0.75 * (trait - 0.9)]):
        assert np.abs(np.bincount(bins, scores[j] - 0.2 - 0.7 * curve(eta)) / np.bincount(bins)).max() < 0.018


def test_testlets_and_second_dimension_add_their_covariance():
    second = {"items": [1, 6], "loading": 0.6, "means": [0, 1], "correlation": 0.5}
    _, _, scores = drawn(
        test__indicators="continuous",
        test__loadings=1,
        test__testlets=2,
        test__testlet_variance=0.3,
        second_dimension=second,
    )
    weights = np.array([0.6, 0, 0, 0, 0, 0.6])
    expected = np.outer(1 + 0.5 * weights, 1 + 0.5 * weights) + 0.75 * np.outer(weights, weights)
    np.testing.assert_allclose(
        np.cov(scores), expected + np.kron(np.eye(2), np.full((3, 3), 0.3)) + 0.5 * np.eye(6), atol=0.03
    )
    np.testing.assert_allclose(scores.mean(axis=1), -0.3 * (1 + 0.5 * weights) + weights, atol=0.015)


@pytest.mark.parametrize("mechanism", ["random", "ability", "booklet"])
def test_missing_answers(mechanism):
    frame = simmi.generate(scenario(sample__n=30_000, missing__rate=1 / 3, missing__mechanism=mechanism)).drop(
        columns="group"
    )
    np.testing.assert_allclose(frame.isna().mean(), 1 / 3, atol=0.01)
    correlation = frame.isna().iloc[:, :3].sum(axis=1).corr(frame["y6"].astype(float))
    assert correlation < -0.2 if mechanism == "ability" else abs(correlation) < 0.02
    assert len(frame.isna().drop_duplicates()) == (3 if mechanism == "booklet" else 64)


@pytest.mark.parametrize(
    ("dif", "items"),
    [
        ({"count": 2}, [2, 5]),
        ({"share": 0.5, "placement": "first"}, [1, 2, 3]),
        ({"count": 1, "placement": "last"}, [6]),
        ({"count": 2, "placement": "steepest"}, [1, 4]),
        ({"count": 1, "placement": "flattest"}, [3]),
        ({"items": []}, []),
    ],
)
def test_placement(dif, items):
    truth = population(dif=dif | {"threshold": 0.5}, test__loadings=[2, 1, 0.5, 3, 1, 1]).truth
    assert (np.flatnonzero(truth.items) + 1).tolist() == (np.flatnonzero(truth.parameters) + 1).tolist() == items


def test_sizes_by_item_group_and_direction():
    dif = {"items": [1, 3], "groups": [2, 3], "threshold": [[0.1, 0.2], [0.3, 0.4]], "direction": "alternating"}
    thresholds = population(sample__means=[0, 0, 0], dif=dif).thresholds
    np.testing.assert_allclose((thresholds - thresholds[0])[:, [0, 2]], [[0, 0], [0.1, -0.2], [0.3, -0.4]])


def test_truth_comes_from_the_generating_model():
    ratio = population(test__difficulties=[1, 0, 1, 1, 1, 1], dif__items=[1, 2], dif__discrimination_ratio=1.5).truth
    assert np.flatnonzero(ratio.parameters).tolist() == [0, 6, 7]
    assert population(dif__items=[1], dif__loading=0.5, analysis__model="1pl").truth.parameters is None
    second = {"items": [2], "loading": 1.0, "correlation": 0.4}
    assert not population(second_dimension=second).truth.items.any()
    shifted = population(second_dimension=second | {"means": [0, 0.5]}).truth
    assert shifted.parameters is None and np.flatnonzero(shifted.items).tolist() == [1]


def test_effect_size_against_simulation():
    own, (trait,), scores = drawn(
        test__loadings=1.2, test__thresholds=0.3, dif__items=[1], dif__threshold=0.6, dif__loading=0.5
    )
    gap = special.expit(1.7 * trait - 0.9) - special.expit(1.2 * trait - 0.3)
    reference = special.expit(1.2 * (trait + 0.3) - 0.3).mean()
    pooled = (scores[0].std() + np.sqrt(reference * (1 - reference))) / 2
    assert own.truth.effect_size == pytest.approx(np.sqrt((gap**2).mean()) / pooled, abs=0.002)


def test_distributions_are_drawn_afresh():
    loadings = np.array([population(r, test__loadings={"lognormal": [0.2, 0.3]}).loadings[0] for r in range(1, 400)])
    assert (np.log(loadings).mean(), np.log(loadings).std()) == pytest.approx((0.2, 0.3), abs=0.02)
    assert len(np.unique(loadings)) == loadings.size


def test_only_what_generates_the_data_changes_a_draw():
    first = simmi.generate(scenario())
    assert first.equals(
        simmi.generate(
            scenario(title="x", analysis={"model": "1pl", "level": 0.1}, grid={"sample.n": [100, 300]}), cell=2
        )
    )
    assert not first.equals(simmi.generate(scenario(seed=2))) and not first.equals(
        simmi.generate(scenario(), replication=2)
    )


def test_labels_sort_in_the_scenarios_order():
    frame = simmi.generate(scenario(sample={"n": 5, "groups": 12}))
    assert list(frame.columns) == ["group", "y1", "y2", "y3", "y4", "y5", "y6"]
    assert frame["group"].is_monotonic_increasing and frame["group"].nunique() == 12
