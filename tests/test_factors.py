"""Testlets and several factors, against a likelihood on a plain grid. `test_reference` compares them with R."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from scipy.special import logsumexp
from support import model_of

from simmi.models.categorical.binary import BinaryModel
from simmi.models.factors.common_terms import own_variances, terms_of
from simmi.models.factors.own_axes import OwnAxes
from simmi.models.factors.shared_axes import SharedAxes
from simmi.models.fitting import model_for

TESTLETS = {"test__testlet_variance": 0.6, "analysis__testlets": True}
MIXED = [2, 3, 4, 2, 5, 3, 2, 4]
DESIGNS = {
    "probit testlets with guessing": (
        SharedAxes,
        {"test__testlets": [[1, 2, 5], [3, 4]], "test__link": "probit", "analysis__guessing": 0.1, **TESTLETS},
    ),
    "mixed items on two factors": (OwnAxes, {"test__factors": 2, "test__categories": MIXED}),
    "partial credit with a testlet within a factor": (
        OwnAxes,
        {
            "test__factors": [[1, 3, 5, 7], [2, 4, 6, 8]],
            "test__testlets": [[3, 7]],
            "test__categories": MIXED,
            "test__ordered": "gpcm",
            **TESTLETS,
        },
    ),
    "a testlet across factors": (SharedAxes, {"test__factors": 2, "test__testlets": [[4, 5]], **TESTLETS}),
    "an ordered cross-loading": (
        SharedAxes,
        {"test__factors": [[1, 2, 3, 4, 5], [5, 6, 7, 8]], "test__categories": MIXED},
    ),
    "three factors that need two common terms": (OwnAxes, {"test__items": 9, "test__factors": 3}),
}


def log_integrands(model, values, group):
    """(patterns, nodes) logs of weight times likelihood, and the (nodes, factors) traits."""
    spec = model.spec
    nodes, weights = naive.even_grid(spec.n_factors, 25, radius=6.0)
    effects, effect_weights = naive.even_grid(1, 21, radius=6.0)
    parts = model.table.split(values)
    traits = parts.means + nodes @ np.tril(parts.spreads).T
    predictors = (traits @ parts.loadings.T)[..., None] - model.table.by_item(parts.thresholds, np.inf)
    answers, _ = model.patterns.of_group(group)

    def log_chances(items, shift):
        chances = spec.family.probabilities(predictors[:, items] + shift, spec.link)
        if spec.guessing:
            chances = (1 - spec.guessing) * chances + [0, spec.guessing]
        is_chosen = answers[:, items, None] == np.arange(chances.shape[-1])
        return np.tensordot(is_chosen, np.log(np.maximum(chances, 1e-300)), ([1, 2], [1, 2]))

    logs = np.log(weights) + log_chances([item for item, own in enumerate(spec.item_testlet) if own is None], 0.0)
    for items, sd in zip(spec.testlets, values[model.table.testlet_variances]):
        at_effects = [log_chances(list(items), sd * effect) for effect in effects]
        logs += logsumexp(at_effects, b=effect_weights[:, None, None], axis=0)
    return logs, traits


def pattern_logliks(model, values, group):
    return logsumexp(log_integrands(model, values, group)[0], axis=1)


def loglik(model, values):
    groups = range(len(values))
    return sum(model.patterns.of_group(group)[1] @ pattern_logliks(model, values[group], group) for group in groups)


@pytest.mark.parametrize("design", DESIGNS)
def test_likelihood_and_derivatives_where_groups_differ(design):
    integration, changes = DESIGNS[design]
    model = model_of(**{"test__items": 8, "sample__n": 40, "missing__rate": 0.1, **changes})
    rng = np.random.default_rng(1)
    is_free = model.slots >= 0
    values = model.layout.start + is_free * rng.uniform(-0.1, 0.1, is_free.shape)
    parts = model.table.split(values)
    parts.thresholds[:] += model.table.category[model.table.thresholds] - 1.5
    parts.spreads[:, 2:, 0] *= -1
    direction = is_free * rng.normal(size=is_free.shape)
    nudge = 1e-4 * direction

    near = model.curvature(values)
    assert isinstance(near.problem.point, integration)
    assert near.loglik == pytest.approx(loglik(model, values), abs=1e-3)

    above, below = (pattern_logliks(model, (values + sign * nudge)[1], 1) for sign in (1, -1))
    scores = np.vstack(list(model.pattern_scores(values, 1)))
    np.testing.assert_allclose(scores @ direction[1], (above - below) / 2e-4, atol=2e-3)
    np.testing.assert_allclose(model.patterns.of_group(1)[1] @ scores, near.gradient[1], atol=1e-3)

    fall = (model.curvature(values - nudge).gradient - model.curvature(values + nudge).gradient) / 2e-4
    for information in (near.information, model.curvature(values, quick=True).information):
        np.testing.assert_allclose((information @ direction[..., None])[..., 0][is_free], fall[is_free], atol=0.1)

    logs, traits = log_integrands(model, values[0], 0)
    posteriors = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    traits = traits / np.linalg.norm(parts.spreads[0], axis=1)
    eap = posteriors @ traits
    people = model.data.pattern_of_person[: model.data.sizes[0]]
    found = model.trait_scores(values)
    np.testing.assert_allclose(found.eap[: len(people)], eap[people], atol=1e-3)
    np.testing.assert_allclose(found.sd[: len(people)], np.sqrt(posteriors @ traits**2 - eap**2)[people], atol=1e-3)


@pytest.mark.parametrize("n_factors", range(2, 7))
def test_common_terms_give_back_the_correlations(n_factors):
    rng = np.random.default_rng(n_factors)
    for shared in (0.0, 0.3, 1.0, 3.0):
        correlations = np.corrcoef(rng.normal(size=(n_factors, 20)) + shared * rng.normal(size=20))
        loadings, variances, _ = terms_of(correlations, own_variances(correlations), np.full(n_factors, 5.0))
        assert variances.min() > 0 and loadings.shape[1] < n_factors
        np.testing.assert_allclose(loadings @ loadings.T + np.diag(variances), correlations, atol=1e-7)


@pytest.mark.parametrize("correlation", [-0.4, 0.5, 0.9])
def test_own_axes_agree_with_the_grid_of_cross_loadings(correlation):
    """Also for releases on both factors at once, and where the correlation is too high for own axes."""
    model = model_of(
        test__items=8, test__factors=2, sample__correlation=correlation, dif__items=[1, 7], dif__threshold=0.6
    )
    on_grid = BinaryModel(model.data, model.spec)
    np.testing.assert_allclose(model.scan().statistic, on_grid.scan().statistic, atol=2e-3)
    assert model.partial([0, 6]).loglik == pytest.approx(on_grid.partial([0, 6]).loglik, abs=1e-3)


def test_one_factor_taken_for_two_has_no_solution():
    data = model_of(test__items=8, test__loadings=1.4).data
    spec = model_of(test__items=8, test__factors=2).spec
    assert "perfectly correlated" in model_for(data, spec).m0_attempt.trouble


def test_a_testlet_variance_of_zero_is_the_model_without_that_testlet():
    model = model_of(2, test__items=12, test__testlets=3, sample__n=500, analysis__testlets=True)
    variances = model.quantities(model.m0.values)["testlet_variances"][0]
    assert variances.min() < 1e-5 < variances.max()
    kept = tuple(testlet for testlet, variance in zip(model.spec.testlets, variances) if variance > 1e-5)
    smaller = model_for(model.data, replace(model.spec, testlets=kept))
    assert model.m0.loglik == pytest.approx(smaller.m0.loglik, abs=1e-3)
    assert not model.scan().releases.trouble
    assert (model.scan().statistic > smaller.scan().statistic - 2e-3).all()


def test_a_release_may_raise_a_testlet_variance_from_zero():
    """Bias in opposite directions hides the dependence of two items, until one of them is freed."""
    design = {"test__items": 8, "test__testlets": [[1, 2]], "sample__n": 1000, **TESTLETS}
    model = model_of(dif__items=[1, 2], dif__threshold=[1.5, -1.5], **design | {"test__testlet_variance": 0.3})
    position = model.table.testlet_variances[0]
    released = model.scan().releases.values[0]
    assert abs(model.m0.values[0, position]) < 0.01 and abs(released[0, position]) > 0.2
    gain = loglik(model, released) - loglik(model, model.m0.values)
    assert model.scan().statistic[0] == pytest.approx(2 * gain, abs=2e-3)


def test_five_factors_of_ordered_items_with_an_empty_category():
    model = model_of(test__items=15, test__factors=5, test__categories=4, dif__items=[2], dif__threshold=1.0)
    scores = model.data.scores.copy()
    focal_answers = scores[4, model.data.bounds[1] :]
    focal_answers[focal_answers == 2] = 1
    model = model_for(replace(model.data, scores=scores), model.spec)
    assert set(np.argsort(model.scan().statistic)[-2:]) == {1, 4}
    assert 0 < model.integration_error() < 0.02
