"""The binary likelihood against a naive one, its derivatives against finite differences, and its short cuts."""

from collections import Counter

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_problems import Sample, draw, even_points, fit, loglik_and_gradient, naive_loglik, problem_on
from support import finite_differences, model_of

from simmi.data import responses
from simmi.kernels import coding
from simmi.kernels.categorical import pruning
from simmi.kernels.categorical.binning import binned
from simmi.kernels.categorical.information import observed_information, rough_information
from simmi.kernels.categorical.patterns import tally
from simmi.kernels.categorical.problem import SPAN_LENGTH
from simmi.kernels.categorical.sentinels import binning_error
from simmi.kernels.fitting.climb import CONVERGED
from simmi.kernels.vectors.simd import LANES
from simmi.models.categorical.quadrature import rule_for
from simmi.models.fitting import model_for


@numba.njit
def sentinels_error(problem, distinct, values):
    return binning_error(problem, distinct, values)


def information_at(problem, distinct, values):
    no_edge = np.zeros(len(problem.nodes) * LANES)
    return observed_information(problem, distinct, values, no_edge)[:3]


def in_bins(problem, distinct, values):
    no_edge = np.zeros(len(problem.nodes) * LANES)
    *fields, _ = binned(problem, distinct, values, no_edge, 2.0, 1e-3 / len(problem.counts))
    return problem._replace(**dict(zip(["rows", "counts", "origins", "segments", "own_nodes", "sentinels"], fields)))


def pruned(problem, values):
    return problem._replace(**pruning.with_fewer_tiles(problem, values, 1e-6 / len(problem.nodes))._asdict())


def test_kernels_and_data_agree_on_the_missing_code():
    assert coding.MISSING == responses.MISSING


@given(st.integers(1, 10**6), st.integers(3, 45), st.sampled_from([0.0, 0.3]))
def test_collapsing_keeps_every_person(seed, n_items, missing):
    sample = draw(n_items, n_people=60, missing=missing, seed=seed)
    problem, distinct = problem_on(sample, even_points(1, 8))
    ones, answered, _, radix = tally(sample.answers, sample.bounds)
    assert radix == problem.radix
    for (group, first, stop, _), answers in zip(problem.segments, sample.groups(), strict=True):
        counted = dict(zip(map(bytes, distinct[first:stop]), problem.counts[first:stop]))
        assert counted == Counter(map(bytes, answers.T))
        assert (ones[group] == (answers == 1).sum(axis=1)).all()
        assert (answered[group] == (answers >= 0).sum(axis=1)).all()


@pytest.mark.parametrize("guessing", [0.0, 0.2])
@pytest.mark.parametrize(
    ("shape", "per_axis"),
    [
        ({}, 24),
        ({"probit": True, "missing": 0.2}, 32),
        ({"n_items": 13, "n_groups": 3, "n_people": 150}, 40),
        ({"n_factors": 2, "missing": 0.1, "n_people": 100}, 12),
    ],
)
def test_likelihood_gradient_and_information(shape, per_axis, guessing):
    sample = draw(guessing=guessing, **shape)
    values = sample.values
    free = sample.free()
    points = even_points(sample.n_factors, per_axis)
    problem, distinct = problem_on(sample, points)

    loglik, gradient = loglik_and_gradient(problem, values)
    assert loglik == pytest.approx(naive_loglik(sample, values, points), abs=1e-8)
    by_differences = finite_differences(lambda at: naive_loglik(sample, at, points), values)
    np.testing.assert_allclose(gradient[:, free], by_differences[:, free], atol=1e-5)

    loglik_again, gradient_again, information = information_at(problem, distinct, values)
    assert loglik_again == pytest.approx(loglik, abs=1e-8)
    np.testing.assert_allclose(gradient_again, gradient, atol=5e-3)  # it passes over 2e-6 of each posterior
    hessian = finite_differences(lambda at: loglik_and_gradient(problem, at)[1], values)
    both_free = np.ix_(free, free)
    for group in range(len(values)):
        np.testing.assert_allclose(information[group][both_free], -hessian[group, :, group][both_free], atol=2e-2)


def test_rough_information_is_near_the_real_one():
    sample = draw(n_items=12, n_people=5000)
    _, _, information = information_at(*problem_on(sample, even_points(1, 40)), sample.values)
    rough = rough_information(sample.values, np.full((2, 12), 5000), 1, False)
    ratios = np.linalg.eigvals(np.linalg.solve(rough[0, :24, :24], information[0, :24, :24])).real
    assert ratios.min() > 0.4 and ratios.max() < 2


@pytest.mark.parametrize("guessing", [0.0, 0.2])
@pytest.mark.parametrize("shape", [{"n_items": 20}, {"n_items": 12, "missing": 0.2}, {"n_items": 40, "probit": True}])
def test_bins_keep_the_likelihood_and_sentinels_see_their_error(shape, guessing):
    sample = draw(n_people=800, guessing=guessing, **shape)
    on_grid, distinct = problem_on(sample, even_points(1, 80))
    problem = in_bins(on_grid, distinct, sample.values)
    sizes = problem.segments[:, coding.STOP_PATTERN] - problem.segments[:, coding.FIRST_PATTERN]
    assert sizes[problem.segments[:, coding.OWN_TILE] != coding.SHARED_NODES].sum() > 100

    expected = information_at(on_grid, distinct, sample.values)
    loglik, gradient = loglik_and_gradient(problem, sample.values)
    assert loglik == pytest.approx(expected[0], abs=3e-4)
    np.testing.assert_allclose(gradient, expected[1], atol=0.02)
    np.testing.assert_allclose(information_at(problem, distinct, sample.values)[2], expected[2], rtol=1e-3, atol=0.1)

    far = sample.values.copy()
    far[:, -2:] += [0.6, 0.5]  # the means and SDs
    error = abs(loglik_and_gradient(problem, far)[0] - loglik_and_gradient(on_grid, far)[0])
    assert (
        sentinels_error(problem, distinct, sample.values) < 3e-4 < error < 2 * sentinels_error(problem, distinct, far)
    )


@pytest.mark.parametrize("guessing", [0.0, 0.2])
def test_pruning_keeps_the_likelihood(guessing):
    sample = draw(n_people=800, n_factors=2, missing=0.1, guessing=guessing)
    whole, _ = problem_on(sample, even_points(2, 32))
    problem = pruned(whole, sample.values)
    assert problem.spans[:, SPAN_LENGTH].max() < len(whole.nodes)
    loglik, gradient = loglik_and_gradient(problem, sample.values)
    expected_loglik, expected_gradient = loglik_and_gradient(whole, sample.values)
    assert loglik == pytest.approx(expected_loglik, abs=3e-4)
    np.testing.assert_allclose(gradient, expected_gradient, atol=0.02)


def test_patterns_past_a_full_list_of_tiles_use_them_all(monkeypatch):
    assert np.iinfo(np.uint32).max > pruning.LONGEST_LIST
    monkeypatch.setattr(pruning, "LONGEST_LIST", 3000)
    sample = draw(n_factors=2)
    whole, _ = problem_on(sample, even_points(2, 32))
    problem = pruned(whole, sample.values)
    assert len(problem.tiles) <= 3000
    assert 0 < (problem.spans[:, SPAN_LENGTH] == len(whole.nodes)).mean() < 1
    expected = loglik_and_gradient(whole, sample.values)[0]
    assert loglik_and_gradient(problem, sample.values)[0] == pytest.approx(expected, abs=3e-4)


def test_three_factors_on_more_tiles_than_16_bits_can_number():
    sample = draw(n_items=3, n_people=50, n_groups=1, n_factors=3)
    points = even_points(3, 82)
    outermost_first = np.argsort(-(points**2).sum(axis=1))  # so that the highest numbers carry the mass
    problem, _ = problem_on(sample, points[outermost_first], block_size=1)
    assert len(problem.nodes) > 2**16
    # Tiles are numbered with the integers that the models' own rules use.
    problem = problem._replace(tiles=problem.tiles.astype(rule_for(3, 1.0, 4.0).tiles.dtype))
    expected = pytest.approx(naive_loglik(sample, sample.values, even_points(3, 24)), abs=1e-3)
    assert loglik_and_gradient(problem, sample.values)[0] == expected
    assert loglik_and_gradient(pruned(problem, sample.values), sample.values)[0] == expected


@pytest.mark.parametrize("n_people", [3, 40])  # fewer patterns than a vector holds, and more
def test_a_pattern_less_likely_than_the_smallest_double(n_people):
    """One person gets the 150 easy items wrong and the 150 hard ones right."""
    is_hard = np.arange(300) % 2 == 1
    values = np.concatenate([np.where(is_hard, 3.0, -3.0), np.full(300, 0.5), [0.0, 1.0]])[None]
    answers = np.random.default_rng(0).random((300, n_people)) < np.where(is_hard, 0.05, 0.95)[:, None]
    answers[:, 0] = is_hard
    sample = Sample(answers.astype(np.int8), np.array([0, n_people]), values)
    points = even_points(1, 96)
    assert naive_loglik(sample._replace(answers=sample.answers[:, :1]), values, points) < np.log(5e-324)

    problem, distinct = problem_on(sample, points)
    expected = pytest.approx(naive_loglik(sample, values, points), abs=1e-3)
    loglik, gradient = loglik_and_gradient(problem, values)
    loglik_again, gradient_again, information = information_at(problem, distinct, values)
    assert loglik == expected and loglik_again == expected
    assert loglik_and_gradient(in_bins(problem, distinct, values), values)[0] == expected
    assert np.isfinite(information).all()
    np.testing.assert_allclose(gradient_again, gradient, atol=5e-3, equal_nan=False)


def test_a_fit_with_guessing_recovers_the_values():
    sample = draw(n_items=10, n_people=40_000, n_groups=1, guessing=0.25)
    problem, distinct = problem_on(sample, even_points(1, 40))
    start = sample.values.copy()
    start[0, :20] = np.repeat([0.0, 1.3], 10)
    slots = np.array([[*range(20), -1, -1]])
    guide = rough_information(start, np.full((1, 10), 40_000), 1, False)
    fitted, _, status = fit(problem, start, guide, slots)
    _, gradient, information = information_at(problem, distinct, fitted)
    errors = np.sqrt(np.linalg.inv(information[0, :20, :20]).diagonal())
    assert status == CONVERGED
    assert np.abs(gradient[0, :20] * errors).max() < 0.01
    assert (np.abs(fitted - sample.values)[0, :20] < 3.5 * errors).all()


def test_one_person_who_answers_300_items_in_reverse_does_not_stop_the_fit():
    model = model_of(test__items=300, test__thresholds=[-3.0, 3.0] * 150, test__loadings=0.7, sample__n=600)
    model.data.scores[:, 0] = np.arange(300) % 2
    m0 = model_for(model.data, model.spec).m0
    sample = Sample(model.data.scores, model.data.bounds, m0.values)
    assert m0.loglik == pytest.approx(naive_loglik(sample, m0.values, even_points(1, 200, radius=8.0)), abs=0.01)
