"""The smaller kernels against plain NumPy or SciPy, and their derivatives against finite differences."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from statsmodels.stats.multitest import multipletests

from simmi.kernels.categorical.drawing import draw_answers
from simmi.kernels.classical.linking import bisquare_residuals
from simmi.kernels.classical.testing import likelihood_ratio_tests, wald_tests
from simmi.kernels.fitting.constraints import efficient_scores
from simmi.kernels.vectors import curves
from simmi.kernels.vectors.simd import load, store
from simmi.methods.adjustment import adjusted


@numba.njit
def on_vectors(x):
    """Rows of exp(x), its log, and P(wrong) and P(right) for the logistic and then the normal curve."""
    results = np.empty((6, 8))
    store(results, 0, curves.exp(load(x, 0)))
    store(results, 1, curves.log(load(results, 0), 0.0))
    for link in range(2):
        wrong, right, _, _ = curves.item_curve(load(x, 0), link == 1)
        store(results, 2 + 2 * link, wrong)
        store(results, 3 + 2 * link, right)
    return results


@given(st.lists(st.floats(-25, 25), min_size=8, max_size=8))
def test_vector_functions(x):
    x = np.array(x)
    exp, log_of_exp, *probabilities = on_vectors(x)
    np.testing.assert_allclose(exp, np.exp(x), rtol=2e-11)
    np.testing.assert_allclose(log_of_exp, x, atol=1e-13)
    expected = [special.expit(-x), special.expit(x), special.ndtr(-x), special.ndtr(x)]
    np.testing.assert_allclose(probabilities, expected, rtol=2e-11)


def test_efficient_scores_are_a_schur_complement():
    rng = np.random.default_rng(0)
    slots = np.array([[0, 1, 2, -1], [0, 1, 2, 3], [0, 1, 2, 4]])
    n_slots = 5
    extras = np.array([[1, 0], [1, 2], [2, 0]])
    gradient = rng.normal(size=slots.shape)
    information = np.array([np.cov(rng.normal(size=(4, 20))) for _ in slots])
    # Each value's derivative by each parameter.
    design = np.zeros((*slots.shape, n_slots + len(extras)))
    design[..., :n_slots] = slots[..., None] == np.arange(n_slots)
    design[(*extras.T, n_slots + np.arange(len(extras)))] = 1
    full = np.einsum("gdi,gde,gej->ij", design, information, design)
    score = np.einsum("gdi,gd->i", design, gradient)
    old, new = slice(n_slots), slice(n_slots, None)
    regression = np.linalg.solve(full[old, old], full[old, new])

    efficient_score, efficient_information = efficient_scores(gradient, information, slots, n_slots, extras)
    np.testing.assert_allclose(efficient_score, score[new] - score[old] @ regression, atol=1e-9)
    np.testing.assert_allclose(efficient_information, full[new, new] - full[new, old] @ regression, atol=1e-9)


@given(st.floats(-1, 600), st.integers(1, 99))
def test_chi_square_tails(gain, df):
    statistic, p = likelihood_ratio_tests(np.array([gain]), np.array([df]))
    assert statistic[0] == max(0, 2 * gain)
    assert p[0] == pytest.approx(stats.chi2.sf(statistic[0], df), rel=1e-9)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_adjustments(p):
    for ours, theirs in {"bh": "fdr_bh", "by": "fdr_by", "holm": "holm"}.items():
        results = adjusted(np.array([np.nan, *p]), ours)
        assert np.isnan(results[0])
        np.testing.assert_allclose(results[1:], multipletests(p, method=theirs)[1], atol=1e-12)


def test_wald_tests():
    rng = np.random.default_rng(0)
    differences = np.append(rng.normal(size=3), np.nan)
    covariance = np.cov(rng.normal(size=(4, 20)))
    statistic, df, _ = wald_tests(differences, covariance, np.arange(4), np.array([0, 1, 4]))
    assert df.tolist() == [1, 2]
    assert statistic[1] == pytest.approx(differences[1:3] @ np.linalg.solve(covariance[1:3, 1:3], differences[1:3]))


def test_bisquare_finds_the_global_minimum():
    rng = np.random.default_rng(1)
    x = rng.uniform(3, 9, 12)
    y = 0.4 * x + rng.normal(size=12) + 8 * (x > np.sort(x)[7])
    best = optimize.brute(lambda b: -((1 - ((y - b * x) / 3) ** 2).clip(0) ** 3).sum(), [(-3, 3)], Ns=2000)
    np.testing.assert_allclose(bisquare_residuals(x[None], y), y - best * x, atol=0.01)


@pytest.mark.parametrize("probit", [False, True])
def test_drawing(probit):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(2, 1203))
    loadings = rng.normal(size=(2, 3, 2))
    thresholds = rng.normal(size=(2, 3))
    limits = np.array([[0, 1], [0.2, 1], [0.1, 0.9]])
    bits = rng.integers(2**32, size=3 * 1203, dtype=np.uint32)
    group = (np.arange(1203) >= 600).astype(int)
    eta = np.einsum("ijf,fi->ji", loadings[group], traits) - thresholds[group].T
    chance = limits[:, :1] + np.diff(limits) * (special.ndtr if probit else special.expit)(eta)
    answers = draw_answers(traits, np.array([0, 600, 1203]), loadings, thresholds, limits, probit, bits)
    assert (answers == (bits.reshape(3, -1) / 2**32 < chance)).all()
