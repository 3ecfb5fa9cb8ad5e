"""Each kernel against a plain NumPy or SciPy oracle, and its derivatives against finite differences."""

import itertools
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import naive
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from statsmodels.stats.multitest import multipletests
from support import ROOT, finite_differences, model_of

from simmi.kernels.categorical.drawing import draw_answers
from simmi.kernels.categorical.information import observed_information, rough_information
from simmi.kernels.categorical.likelihood import binary_fitting_work, binary_loglik
from simmi.kernels.classical.linking import bisquare_residuals
from simmi.kernels.classical.testing import likelihood_ratio_tests, wald_tests
from simmi.kernels.fitting.constraints import efficient_scores
from simmi.kernels.linear.likelihood import expected_information, group_moments
from simmi.kernels.search import search
from simmi.kernels.subsets import Quadratic
from simmi.kernels.vectors import curves
from simmi.kernels.vectors.simd import load, store
from simmi.methods.adjustment import adjusted
from simmi.methods.stepwise import price_list
from simmi.models.categorical.binary_layout import split

SHAPES = [
    {},
    {"test__link": "probit", "missing__rate": 0.2},
    {"test__items": 13, "sample__means": [0.0, 0.5, -0.5]},
    {"test__factors": [[1, 2, 3, 4], [4, 5, 6]], "missing__rate": 0.1},
]


@numba.njit
def loglik_and_gradient(problem, values):
    gradient = np.empty(values.shape)
    return binary_loglik(problem, values, binary_fitting_work(problem), gradient), gradient


@numba.njit
def on_vectors(x):
    out = np.empty((6, 8))
    store(out, 0, curves.exp(load(x, 0)))
    store(out, 1, curves.log(load(out, 0)))
    for i in range(2):
        wrong, right, _, _ = curves.item_curve(load(x, 0), i == 1)
        store(out, 2 + 2 * i, wrong)
        store(out, 3 + 2 * i, right)
    return out


@given(st.lists(st.floats(-25, 25), min_size=8, max_size=8))
def test_vector_functions(x):
    x = np.array(x)
    expected = [np.exp(x), x, special.expit(-x), special.expit(x), special.ndtr(-x), special.ndtr(x)]
    found = on_vectors(x)
    np.testing.assert_allclose(found[1], x, atol=1e-13)
    np.testing.assert_allclose(np.delete(found, 1, 0), np.delete(expected, 1, 0), rtol=2e-11)


def some_values(model):
    values = model.layout.start + np.random.default_rng(0).normal(0, 0.25, model.slots.shape)
    factor = split(values, model.k, model.q)[3]
    factor[:] = np.tril(factor)
    return values


@pytest.mark.parametrize("shape", SHAPES)
def test_likelihood_gradient_and_information(shape):
    model = model_of(**shape)
    values = some_values(model)
    problem = model.integration.everywhere(values)
    rule = problem.nodes.transpose(0, 2, 1).reshape(-1, model.q + 1)
    moving = np.ones(values.shape, bool)
    split(moving, model.k, model.q)[3][:] = np.tri(model.q, dtype=bool)

    def oracle(at):
        return naive.binary_loglik(model.data, model.spec, at, rule[:, 1:], rule[:, 0])

    loglik, gradient = loglik_and_gradient(problem, values)
    assert loglik == pytest.approx(oracle(values), abs=1e-8)
    np.testing.assert_allclose(gradient[moving], finite_differences(oracle, values)[moving], atol=1e-5)
    again, score, information, _ = observed_information(problem, model.patterns[0], values, np.zeros(len(rule)))
    assert again == pytest.approx(loglik, abs=1e-8)
    np.testing.assert_allclose(score, gradient, atol=5e-3)  # it passes over 2e-6 of each posterior
    hessian = finite_differences(lambda at: loglik_and_gradient(problem, at)[1], values)
    for g, own in enumerate(moving):
        np.testing.assert_allclose(information[g][own][:, own], -hessian[g, :, g][own][:, own], atol=2e-2)


@pytest.mark.parametrize("shape", [{"test__items": 20}, {"test__items": 12, "missing__rate": 0.2}, SHAPES[3]])
def test_binned_and_pruned_problems_keep_the_likelihood(shape):
    model = model_of(sample__n=800, **shape)
    values, narrow = model.m0.nearby.values, model._release_problem
    assert len(narrow.own_nodes) or len(narrow.spans)
    expected = loglik_and_gradient(model.integration.everywhere(values), values)
    found = loglik_and_gradient(narrow, values)
    assert found[0] == pytest.approx(expected[0], abs=3e-4)
    np.testing.assert_allclose(found[1], expected[1], atol=0.02)


def test_rough_information_is_near_the_real_one():
    model = model_of(test__items=12, sample__n=5000)
    rough = rough_information(model.m0.values, model.answered, 1, False)
    ratios = np.linalg.eigvals(np.linalg.solve(rough[0, :24, :24], model.m0.nearby.information[0, :24, :24]))
    assert ratios.real.min() > 0.4 and ratios.real.max() < 2


@given(st.integers(1, 10**6), st.integers(3, 45), st.sampled_from([0.0, 0.3]))
def test_collapsing_keeps_every_person(replication, k, rate):
    model = model_of(replication, test__items=k, sample__n=60, missing__rate=rate)
    answers, counts, segments = model.patterns
    for g, first, stop, _ in segments:
        scores = model.data.of_group(g).scores
        assert dict(zip(map(bytes, answers[first:stop]), counts[first:stop])) == Counter(map(bytes, scores.T))
        assert (model.ones[g] == (scores == 1).sum(axis=1)).all()
        assert (model.answered[g] == (scores >= 0).sum(axis=1)).all()


def test_efficient_scores_are_a_schur_complement():
    model = model_of(sample__means=[0.0, 0.3, -0.3])
    near, tested, p = model.m0.nearby, model.hypotheses(), model.n_parameters
    design = np.zeros((*model.slots.shape, p + len(tested.extras)))
    design[..., :p] = model.slots[..., None] == np.arange(p)
    design[(*tested.extras.T, p + np.arange(len(tested.extras)))] = 1
    full = np.einsum("gdi,gde,gej->ij", design, near.information, design)
    score, solved = np.einsum("gdi,gd->i", design, near.gradient), np.linalg.solve(full[:p, :p], full[:p, p:])
    found = efficient_scores(near.gradient, near.information, model.slots, p, tested.extras)
    np.testing.assert_allclose(found[0], score[p:] - score[:p] @ solved, atol=1e-9)
    np.testing.assert_allclose(found[1], full[p:, p:] - full[p:, :p] @ solved, atol=1e-9)


@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize("replication", [1, 2, 3])
def test_search_against_every_subset(groups, replication):
    dif = {"dif__items": [2, 5], "dif__threshold": 0.3, "sample__means": [0.0] * groups}
    model = model_of(replication, sample__n=4000, **dif)
    tested = model.hypotheses()
    problem = Quadratic(
        *model.quadratic(model.m0.nearby, tested), tested.bounds, tested.family, *price_list(tested, 0.05, "bh")
    )
    subsets = [s for size in range(6) for s in itertools.combinations(range(12), size)]
    scores = np.array([naive.subset_score(problem, s) for s in subsets])
    weights = np.exp((scores - scores.max()) / 2)
    evidence = weights @ [[h in s for h in range(12)] for s in subsets] / weights.sum()
    leaders, _, log_odds = search(problem, np.zeros(0, np.int64), np.inf)
    assert tuple(leaders[0].nonzero()[0]) == subsets[scores.argmax()]
    np.testing.assert_allclose(special.expit(log_odds), evidence, atol=0.05)


def test_linear_kernels():
    model = model_of(test__indicators="continuous", test__items=4)
    centre, scale, means, covariances = group_moments(model.data.scores, model.data.bounds)
    standard = replace(model.data, scores=(model.data.scores - centre[:, None]) / scale[:, None])
    np.testing.assert_allclose(means[1], standard.of_group(1).scores.mean(axis=1))
    np.testing.assert_allclose(covariances[1], np.cov(standard.of_group(1).scores, bias=True))
    values = model.m0.values + np.random.default_rng(0).normal(0, 0.05, model.slots.shape)
    loglik, gradient, _ = expected_information(model.problem, values)
    assert loglik == pytest.approx(naive.linear_loglik(standard, values))
    np.testing.assert_allclose(
        gradient, finite_differences(lambda at: naive.linear_loglik(standard, at), values), atol=1e-5
    )
    tied = model.problem._replace(equal_regressions=True)
    by_differences = finite_differences(lambda at: expected_information(tied, at)[0], values)
    np.testing.assert_allclose(expected_information(tied, values)[1], by_differences, atol=1e-5)
    # Where the model fits exactly, the expected information is the observed one.
    own = values[0]
    exact = np.outer(own[4:8], own[4:8]) * own[9] + np.diag(own[10:14])
    fitted = model.problem._replace(
        means=np.tile(own[:4] + own[14:] + own[4:8] * own[8], (2, 1)), covariances=np.array([exact] * 2)
    )
    hessian = finite_differences(lambda at: expected_information(fitted, at)[1], values)
    np.testing.assert_allclose(expected_information(fitted, values)[2][0], -hessian[0, :, 0], atol=1e-3)


@given(st.floats(-1, 600), st.integers(1, 99))
def test_chi_square_tails(gain, df):
    statistic, p = likelihood_ratio_tests(np.array([gain]), np.array([df]))
    assert statistic[0] == max(0, 2 * gain)
    assert p[0] == pytest.approx(stats.chi2.sf(statistic[0], df), rel=1e-9)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_adjustments(p):
    for ours, theirs in {"bh": "fdr_bh", "by": "fdr_by", "holm": "holm"}.items():
        found = adjusted(np.array([np.nan, *p]), ours)
        assert np.isnan(found[0])
        np.testing.assert_allclose(found[1:], multipletests(p, method=theirs)[1], atol=1e-12)


def test_wald_tests():
    rng = np.random.default_rng(0)
    differences, covariance = np.append(rng.normal(size=3), np.nan), np.cov(rng.normal(size=(4, 20)))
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
    traits, loadings, thresholds = (rng.normal(size=(2, 1203)), rng.normal(size=(2, 3, 2)), rng.normal(size=(2, 3)))
    limits, bits = (np.array([[0, 1], [0.2, 1], [0.1, 0.9]]), rng.integers(2**32, size=3 * 1203, dtype=np.uint32))
    group = (np.arange(1203) >= 600).astype(int)
    eta = np.einsum("ijf,fi->ji", loadings[group], traits) - thresholds[group].T
    chance = limits[:, :1] + np.diff(limits) * (special.ndtr if probit else special.expit)(eta)
    found = draw_answers(traits, np.array([0, 600, 1203]), loadings, thresholds, limits, probit, bits)
    assert (found == (bits.reshape(3, -1) / 2**32 < chance)).all()


def test_editing_a_callee_leaves_no_stale_code(tmp_path):
    shutil.copytree(ROOT / "simmi", tmp_path / "simmi", ignore=shutil.ignore_patterns("__pycache__"))
    call = "import numpy as np; from simmi.kernels.classical.testing import wald_tests as w; "
    call += "print(w(np.array([3.0]), np.eye(1), np.array([0]), np.array([0, 1]))[0][0])"

    def run():
        return subprocess.run(
            [sys.executable, "-B", "-c", call], cwd=tmp_path, capture_output=True, text=True, check=True
        )

    first, cached = run(), run()
    assert float(first.stdout) == float(cached.stdout) == 9
    assert "Compiling" in first.stderr and "Compiling" not in cached.stderr
    callee = tmp_path / "simmi/kernels/vectors/matrices.py"
    source, line = callee.read_text(), "return total(form)"
    assert line in source
    callee.write_text(source.replace(line, line + " * 2"))
    assert float(run().stdout) == 18
