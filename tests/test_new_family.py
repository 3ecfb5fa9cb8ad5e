"""A new kind of item needs one class, and no change anywhere else: here, a graded item with three categories."""

import naive
import numpy as np
import pytest
from scipy import special, stats
from support import cell_of, model_of, scenario

import simmi
from simmi.data.responses import MISSING
from simmi.models.categorical.general import GeneralModel
from simmi.models.families.catalogue import FAMILIES
from simmi.models.families.categorical import LINK_CURVES, CategoricalFamily
from simmi.simulation.generating.generator import Generator


class ThreePoint(CategoricalFamily):
    name = "three-point"
    noun = "three-point items"
    formula = "P(y >= c) = F(loading · trait - threshold c)."
    n_categories = 3
    steps = (-0.8, 0.8)
    models = ("three-point",)

    def probabilities(self, predictors, link):
        at_least = LINK_CURVES[link](predictors)
        return -np.diff(at_least, prepend=1, append=0)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(FAMILIES, ThreePoint.name, ThreePoint())


DESIGN = {"test__indicators": "three-point", "test__items": 4, "dif__items": [2], "dif__threshold": 0.9}


def independent_maximum(data, free_thresholds_of=None, free_loading_of=None):
    """The top log-likelihood, by code that shares nothing with simmi's, not even the order of the values."""
    nodes, weights = naive.even_grid(1, 41, radius=6.0)
    n_items = len(data.items)
    # Each group's values: rows of (loading, lower threshold, upper threshold), then the mean and SD.
    start = np.tile([*[1.0, -1.0, 1.0] * n_items, 0.0, 1.0], (2, 1))
    slots = np.tile(np.arange(start.shape[1]), (2, 1))
    slots[0, -2:] = -1
    freed = [] if free_loading_of is None else [3 * free_loading_of]
    freed += [] if free_thresholds_of is None else [3 * free_thresholds_of + 1, 3 * free_thresholds_of + 2]
    slots[1, freed] = start.shape[1] + np.arange(len(freed))

    def loglik(values):
        total = 0.0
        for group, (*items, mean, sd) in enumerate(values):
            loading, lower, upper = np.reshape(items, (n_items, 3)).T
            slope_part = (mean + sd * nodes) * loading
            past_lower, past_upper = special.expit(slope_part - lower), special.expit(slope_part - upper)
            by_answer = np.stack([1 - past_lower, past_lower - past_upper, past_upper, np.ones_like(past_lower)], -1)
            answers, counts = naive.distinct(data, group)  # a missing answer, -1, picks the ones
            chances = weights @ by_answer[:, np.arange(n_items), answers].prod(axis=-1)
            total += counts @ np.log(np.maximum(chances, 1e-300))
        return total

    return naive.maximum(loglik, start, slots)


def test_the_scan_agrees_with_an_independent_maximiser():
    model = model_of(sample__n=500, missing__rate=0.1, **DESIGN)
    assert set(np.unique(model.data.scores)) == {MISSING, 0, 1, 2}
    scan = model.scan()
    assert scan.df.tolist() == [2] * 4 + [1] * 4  # a threshold hypothesis frees both of an item's
    assert model.scan(per_item=True).df.tolist() == [3] * 4

    m0 = independent_maximum(model.data)
    assert model.m0.loglik == pytest.approx(m0, abs=1e-3)
    assert scan.statistic[1] == pytest.approx(
        2 * (independent_maximum(model.data, free_thresholds_of=1) - m0), abs=2e-3
    )
    assert scan.statistic[6] == pytest.approx(2 * (independent_maximum(model.data, free_loading_of=2) - m0), abs=2e-3)


def test_the_fit_recovers_what_was_generated():
    model = model_of(sample__n=40_000, **DESIGN)
    population = Generator(cell_of(**DESIGN)).population(1)
    estimates = model.quantities(model.partial([1]).values)
    np.testing.assert_allclose(estimates["thresholds"], population.thresholds[..., None] + ThreePoint.steps, atol=0.07)
    np.testing.assert_allclose(estimates["loadings"], population.loadings, atol=0.07)


def test_the_effect_size_uses_the_familys_scores():
    people = 100_000
    data, truth = Generator(cell_of(sample={"n": people}, test__thresholds=0.0, **DESIGN))(1)
    trait = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)[:, None]
    loading = 1.2  # the second of four, evenly from 0.8 to 2
    reference, focal = (special.expit(loading * trait - shift - [-0.8, 0.8]).sum(axis=1) for shift in (0.0, 0.9))
    pooled_sd = (data.scores[1, :people].std() + data.scores[1, people:].std()) / 2
    assert truth.effect_size == pytest.approx(np.sqrt(((focal - reference) ** 2).mean()) / pooled_sd, abs=0.005)


def test_a_simulation(tmp_path):
    design = scenario(replications=4, sample__n=600, analysis__methods=["raykov-bh"], **DESIGN)
    study = simmi.run(design, out=tmp_path, jobs=1)
    assert study.summary[["replications", "failed", "power"]].to_numpy().tolist() == [[4, 0, 1]]
    biased = study.load().query("truth")
    assert set(zip(biased["item"], biased["parameter"], biased["df"])) == {("y2", "threshold", 2)}


def test_what_is_for_binary_items_is_refused():
    with pytest.raises(simmi.InputError, match=r'test\.guessing: it needs test\.indicators = "binary"'):
        cell_of(test__guessing=0.2, **DESIGN)


@pytest.mark.parametrize("design", [{"test__link": "probit", "missing__rate": 0.2}, {"test__factors": 2}])
def test_the_general_likelihood_of_binary_items_is_the_kernels(design):
    tuned = model_of(test__loadings=1.2, sample__n=600, **design)
    general = GeneralModel(tuned.data, tuned.spec)
    expected = tuned.curvature(tuned.m0.values)
    found = general.curvature(tuned.m0.values)
    is_free = tuned.slots >= 0
    assert found.loglik == pytest.approx(expected.loglik, abs=1e-3)
    np.testing.assert_allclose(found.gradient[is_free], expected.gradient[is_free], atol=5e-3)
    among_free = np.ix_(is_free[1], is_free[1])
    np.testing.assert_allclose(found.information[1][among_free], expected.information[1][among_free], atol=0.05)
