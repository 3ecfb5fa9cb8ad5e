"""The optimisers against each other, on many groups; and quick fits that must not pass for maxima."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import model_of

from simmi.kernels.fitting.climb import CONVERGED
from simmi.kernels.fitting.optimiser import maximise, maximise_in_many_groups
from simmi.models.core.hypotheses import NO_EXTRAS
from simmi.models.core.many_groups import is_stretched
from simmi.models.core.model import ONE_MODEL, with_extras

TIGHT = 1e-9
EIGHT_GROUPS = {"sample__means": np.linspace(0, -0.8, 8).tolist(), "sample__variances": [1.0, 1.4] * 4}
BIASED = {"dif__items": [2], "dif__threshold": 0.6}
KINDS = {
    "2pl": BIASED | {"dif__loading": -0.4},
    "1pl": BIASED | {"analysis__model": "1pl"},
    "reversed and weak items": BIASED | {"test__loadings": [1.2, -1.5, 0.1, -1.3, 1.6, 1.1]},
    "missing answers": BIASED | {"missing__rate": 0.2},
    "graded": BIASED | {"test__categories": [2, 3, 4, 4, 3, 2]},
    "linear": {"test__indicators": "continuous", "dif__items": [2], "dif__intercept": 0.3},
}


def careful_loglik(model, values, extras):
    """The usual optimiser's, from these values, with their own information and nodes."""
    near = model.curvature(values)
    slots = with_extras(model.slots, extras)
    _, loglik, _ = maximise(near.problem, values, near.information, slots, slots.max() + 1, NO_EXTRAS, ONE_MODEL, TIGHT)
    return loglik[0]


def errors_of_scan(model, per_item=False):
    """Those of the statistics that are given as interior maxima."""
    scan = model.scan(per_item)
    tested = model.hypotheses(per_item)
    at_m0 = careful_loglik(model, model.m0.values, NO_EXTRAS)
    errors = []
    for hypothesis in set(range(len(tested))) - set(scan.releases.trouble):
        extras, _ = tested.extras_of([[hypothesis]])
        gain = careful_loglik(model, scan.releases.values[hypothesis], extras) - at_m0
        errors.append(abs(scan.statistic[hypothesis] - 2 * gain))
    return errors


@pytest.mark.parametrize("per_item", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_scan_of_many_groups_finds_the_maxima(kind, per_item):
    model = model_of(**EIGHT_GROUPS, **KINDS[kind], sample__n=500)
    assert is_stretched(model.table) == (kind != "linear")
    errors = errors_of_scan(model, per_item)
    assert len(errors) >= len(model.hypotheses(per_item)) - 1
    assert max(errors) < 2e-3


def test_the_values_of_many_groups_have_the_likelihood_that_is_given():
    model = model_of(**EIGHT_GROUPS, **KINDS["2pl"])
    releases = model.scan().releases
    grid = naive.even_grid(1, 121)
    exact = [naive.binary_loglik(model.data, model.spec, values, *grid) for values in releases.values]
    np.testing.assert_allclose(releases.loglik, exact, atol=2e-3, rtol=0)
    np.testing.assert_allclose(releases.values[:, 0, -2:] - [0, 1], 0, atol=1e-9)  # the reference's mean and SD


@given(st.integers(1, 10**6), st.sampled_from(["2pl", "1pl", "linear"]), st.booleans())
def test_the_sparse_guide_takes_the_steps_of_the_dense_one(replication, kind, per_item):
    """With so loose a tolerance, each stops after one evaluation and one step of BFGS, wherever that leads."""
    model = model_of(replication, **EIGHT_GROUPS, **KINDS[kind], sample__n=1000)
    near = model.m0.nearby
    tested = model.hypotheses(per_item)
    models = (model.slots, model.n_parameters, tested.extras, tested.bounds)
    dense, sparse = (
        optimiser(near.problem, near.values, near.information, *models, np.inf)
        for optimiser in (maximise, maximise_in_many_groups)
    )
    assert (dense[2] == CONVERGED).any()
    for of_dense, of_sparse in zip(dense, sparse):
        np.testing.assert_allclose(of_sparse, of_dense, atol=1e-6, rtol=0)


HARDLY_A_FACTOR = {
    "test__items": 9,
    "test__loadings": 0.15,
    "sample__n": 2000,
    "sample__means": [0.0, -0.5],
    "dif__items": [1, 2],
    "dif__threshold": 1.0,
}


@pytest.mark.parametrize("replication", [59, 103, 317, 339])
def test_a_release_on_a_ridge_or_a_saddle_is_not_taken_for_a_maximum(replication):
    assert max(errors_of_scan(model_of(replication, **HARDLY_A_FACTOR))) < 2e-3


def test_m0_is_followed_along_a_ridge_to_its_boundary():
    assert model_of(197, **HARDLY_A_FACTOR).m0_attempt.trouble == "the latent variance of group g1 is zero"
