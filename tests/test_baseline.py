"""What the default verdict measures bias from: its likelihood, and the departures from M0 that it finds."""

import numpy as np
import pytest
from support import finite_differences, model_of

from simmi.analysis.adequacy import adequacy
from simmi.kernels.coding import GRADED_LOGIT, GRADED_PROBIT, PARTIAL_CREDIT
from simmi.methods import stepwise
from simmi.methods.options import Options
from simmi.models.baseline.origin import Origin
from simmi.models.baseline.terms import terms_for
from simmi.models.baseline.widened import WidenedBaseline
from simmi.models.categorical.quadrature import rule_for

KINDS = {
    "logit": ({}, GRADED_LOGIT),
    "probit": ({"test__link": "probit", "test__loadings": 0.8}, GRADED_PROBIT),
    "graded": ({"test__categories": [2, 3, 5, 4, 2, 3]}, GRADED_LOGIT),
    "gpcm": ({"test__categories": [2, 3, 4, 4, 2, 3], "test__ordered": "gpcm"}, PARTIAL_CREDIT),
}


def widened(kind, testlets=()):
    """A baseline, and its values at M0."""
    changes, curve = KINDS[kind]
    model = model_of(missing__rate=0.1, **changes)
    nodes = rule_for(1, 0.2, 6.0).nodes.transpose(1, 0, 2).reshape(2, -1)
    terms = terms_for(model.table, curve, (), (), testlets)
    baseline = WidenedBaseline(model, Origin.at_m0(model), terms, nodes)
    values = np.zeros(terms.slots.shape)
    values[:, : baseline.n_plain] = model.m0.values
    return baseline, values


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_terms_the_likelihood_is_m0s(kind):
    baseline, values = widened(kind)
    assert baseline.likelihood(values).loglik == pytest.approx(baseline.model.m0.loglik, abs=0.002)


@pytest.mark.parametrize("kind", KINDS)
def test_the_scores_are_the_derivatives(kind):
    baseline, values = widened(kind, testlets=((0, 2, 3),))
    terms = baseline.terms
    values[:, terms.guessing] = 0.1
    values[:, terms.slipping] = 0.05
    values[:, terms.skew] = [[0.1], [-0.05]]
    values[:, terms.tails] = 0.02
    values[:, terms.testlet_sds] = 0.8
    expected = finite_differences(lambda moved: baseline.likelihood(moved).loglik, values)
    near = baseline.likelihood(values)
    # Nodes with a negligible share of a posterior are passed over, which may cost a hundredth of a standard error.
    assert (np.abs(near.gradient - expected) <= 0.01 * np.sqrt(near.information.diagonal(0, 1, 2))).all()


LARGE = {"test__items": 10, "sample__n": 6000, "sample__means": [0.0, -1.0]}
TESTLET = {"test__testlets": [[2, 3, 4]], "test__testlet_variance": 1.5}
DEPARTURES = {
    "guessing": ({"test__guessing": 0.2, "sample__n": 20_000}, "guessing", ()),
    "skew": ({"sample__distribution": ["normal", "skewed"], "sample__skewness": 1.5}, "non-normal trait", ("1",)),
    "testlet": (TESTLET, "dependence", ("y2", "y3", "y4")),
    "testlet of graded items": (TESTLET | {"test__categories": 4}, "dependence", ("y2", "y3", "y4")),
}


@pytest.mark.parametrize("name", DEPARTURES)
def test_a_departure_is_named_and_not_taken_for_bias(name):
    changes, kind, names = DEPARTURES[name]
    model = model_of(**LARGE | changes)
    weighing = stepwise.weigh(model)
    found = {allowance.kind: allowance.names for allowance in adequacy(weighing).found}
    assert found[kind] == (model.data.groups[1:] if name == "skew" else names)
    assert weighing.evidence.max() < 0.5
    assert not adequacy(weighing).fits_badly


def test_bias_is_still_found_beside_guessing():
    model = model_of(**LARGE, test__guessing=0.2, dif__items=[5], dif__threshold=0.7)
    assert np.flatnonzero(stepwise.weigh(model).evidence > 0.5).tolist() == [4]


HUGE = {"test__items": 10, "sample__n": 300_000, "sample__means": [0.0, -1.0]}


def test_moderate_bias_in_a_huge_sample_is_not_taken_for_a_departure():
    weighing = stepwise.weigh(model_of(**HUGE, dif__items=[1, 2, 3], dif__threshold=0.4))
    assert not weighing.swept.baseline.is_widened
    assert np.flatnonzero(weighing.evidence > 0.5).tolist() == [0, 1, 2]


def test_guessing_in_a_huge_sample_is_not_taken_for_moderate_bias():
    weighing = stepwise.weigh(model_of(**HUGE, test__guessing=0.2))
    assert weighing.swept.baseline.is_widened
    assert weighing.evidence.max() < 0.5


def test_a_model_that_fits_needs_no_allowance():
    checked = adequacy(stepwise.weigh(model_of(**LARGE)))
    assert (checked.found, checked.unchecked, checked.fits_badly) == ([], None, False)


@pytest.mark.parametrize(
    "bias",
    [
        {"dif__threshold": 8.0},  # hardly anyone gets it right
        {"dif__threshold": 8.0, "sample__means": [0.0] * 4},
        {"dif__loading": -3.0},  # keyed the wrong way
        {"dif__threshold": 4.0, "test__categories": 4},
    ],
)
def test_a_gross_bias_spills_onto_nothing_else(bias):
    model = model_of(test__items=9, sample__n=600, dif__items=[3], **bias)
    expected = 9 + 2 if "dif__loading" in bias else 2
    assert np.flatnonzero(stepwise.weigh(model).evidence > 0.9).tolist() == [expected]


@pytest.mark.parametrize("threshold", [-12.0, 12.0])
def test_an_item_constant_in_one_group_leaves_the_fdr_as_it_is(threshold):
    false_shares = []
    for replication in range(1, 61):
        model = model_of(replication, test__items=9, sample__n=750, dif__items=[5], dif__threshold=threshold)
        flagged = stepwise.decide(model, Options()).flagged
        assert flagged[4]
        false_shares.append(1 - 1 / flagged.sum())
    assert np.mean(false_shares) <= 0.05


@pytest.mark.parametrize("replication", [83, 123, 469, 637])
def test_a_biased_threshold_in_a_small_group_does_not_convict_its_loading(replication):
    """In the first three, the item's observed information is nearly singular."""
    design = {
        "seed": 12,
        "test": {"items": 8, "loadings": {"lognormal": [0.2, 0.3]}, "thresholds": {"normal": [0.0, 1.0]}},
        "sample": {"n": [1500, 300], "means": [0.0, 0.6], "variances": [1.0, 0.8]},
        "dif": {"count": 1, "placement": "random", "direction": "same", "threshold": -0.8, "loading": 0.0},
    }
    model = model_of(replication, **design)
    assert model.scan().statistic[:8].max() > 7
    assert stepwise.weigh(model).evidence[8:].max() < 0.99
