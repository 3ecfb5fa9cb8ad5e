import naive
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg, optimize
from support import PAPER_DATA, cell_of, finite_differences, model_of, scenario

import simmi
from simmi.methods.catalogue import method_named
from simmi.models.categorical.estimates import parameter_covariance
from simmi.models.core.model import with_extras

ALL = ["raykov-bh", "stepwise", "anchored", "wald2", "robust", "mantel-haenszel", "logistic"]


def verdict(name, model, anchors=(0, 5)):
    return method_named(name, model.spec, anchors=anchors).decide(model)


@pytest.mark.parametrize("groups", [2, 3])
def test_logistic_regression_against_statsmodels(groups):
    model = model_of(sample__means=[0.0, -0.5, 0.2][:groups], dif__items=[2], dif__loading=0.8)
    scores, dummies = model.data.scores, np.repeat(np.eye(groups)[:, 1:], model.data.sizes, axis=0)
    total = scores.sum(axis=0)[:, None]
    designs = [np.hstack([total**0, total, *extra]) for extra in ([], [dummies], [dummies, dummies * total])]
    logliks = np.array([[sm.Logit(y, x).fit(disp=0).llf for y in scores] for x in designs])
    for option, (fewer, more) in {"": (0, 2), "+uniform": (0, 1), "+nonuniform": (1, 2)}.items():
        found = verdict(f"logistic+unpurified{option}", model)
        np.testing.assert_allclose(found.statistic, 2 * (logliks[more] - logliks[fewer]), atol=1e-6)
        assert (found.df == (more - fewer) * (groups - 1)).all()


def test_purified_mantel_haenszel_against_statsmodels():
    model = model_of(sample__n=3000, dif__items=[2], dif__threshold=1.5, test__items=8, test__loadings=1.3)
    found, scores = verdict("mantel-haenszel+none", model), model.data.scores
    assert found.flagged[1] and found.flagged.sum() < verdict("mantel-haenszel+none+unpurified", model).flagged.sum()
    for j, y in enumerate(scores):
        total = scores[~found.flagged | (np.arange(8) == j)].sum(axis=0)
        cells = np.zeros((9, 2, 2))
        np.add.at(cells, (total, np.repeat([0, 1], 3000), y), 1)
        test = sm.stats.StratifiedTable([table for table in cells if table.sum() > 1]).test_null_odds()
        assert found.statistic[j] == pytest.approx(test.statistic)


def test_wald2_is_the_fit_with_the_latent_moments_fixed():
    model = model_of(sample__n=1500, dif__items=[2], dif__threshold=0.6)
    slots = np.full(model.slots.shape, -1)
    slots[:, :12] = np.arange(24).reshape(2, 12)
    values = model.solve(model.m0.values, slots).values
    covariance = parameter_covariance(model.curvature(values), slots).diagonal()
    expected = (values[1, :12] - values[0, :12]) ** 2 / (covariance[:12] + covariance[12:])
    np.testing.assert_allclose(verdict("wald2", model).statistic, expected, rtol=0.01, atol=0.005)


def test_robust_against_an_independent_link_on_the_clean_parameters():
    """Here the link is solved exactly, as a nonlinear problem, and its errors come by numerical derivatives.

    simmi's link is a linear step, so the two agree only in large samples.
    """
    sample = {"n": 100_000, "means": [0.0, -0.5], "variances": [1.0, 1.5]}
    model = model_of(sample=sample, dif__items=[2], dif__threshold=0.9)
    (reference, reference_covariance), (focal, focal_covariance) = (naive.one_group_fit(model.data, g) for g in (0, 1))
    estimates = np.append(reference, focal)
    covariance = linalg.block_diag(reference_covariance, focal_covariance)
    is_clean = np.arange(12) != 1

    def differences(estimates, link):
        mean, sd = link
        thresholds, loadings = np.split(estimates[12:], 2)
        return np.append(thresholds + loadings * mean / sd, loadings / sd) - estimates[:12]

    def variances(function):
        derivatives = finite_differences(function, estimates, step=1e-4)
        return (derivatives.T @ covariance @ derivatives).diagonal()

    def link_of(estimates, errors):
        def residuals(link):
            return (differences(estimates, link) / errors)[is_clean]

        return optimize.least_squares(residuals, [0.0, 1.0], xtol=1e-13, ftol=1e-13, gtol=1e-13).x

    errors = np.sqrt(variances(lambda at: differences(at, link_of(estimates, 1.0))))
    link = link_of(estimates, errors)
    expected = differences(estimates, link) ** 2 / variances(lambda at: differences(at, link_of(at, errors)))
    found = verdict("robust", model)
    np.testing.assert_allclose(found.statistic, expected, rtol=0.03, atol=0.03)
    assert found.latent_mean == pytest.approx(link[0], abs=2e-3)
    assert np.flatnonzero(found.flagged).tolist() == [1]


def test_anchored_against_an_independent_maximiser():
    model = model_of(test__items=4, sample__n=1500, dif__items=[2], dif__threshold=0.6)
    found, grid = verdict("anchored", model, anchors=(0, 3)), naive.even_grid(1, 61)

    def top(free):
        slots = with_extras(model.slots, model.hypotheses().extras_of([free])[0])
        return naive.maximum(lambda at: naive.binary_loglik(model.data, model.spec, at, *grid), model.m0.values, slots)

    assert found.df.tolist() == [0, 1, 1, 0] * 2
    assert found.statistic[1] == pytest.approx(2 * (top([1, 2, 5, 6]) - top([2, 5, 6])), abs=2e-3)


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"sample__means": [0.0, 0.4, -0.4]},
        {"test__factors": 2},
        {"analysis__model": "1pl", "test__loadings": 1.3},
        {"missing__rate": 0.2},
    ],
)
def test_every_method_finds_a_large_bias(shape):
    model = model_of(test__items=10, sample__n=2500, dif__items=[3], dif__threshold=1.2, **shape)
    for name in [*ALL, "raykov+joint+holm", "stepwise+joint", "wald2+joint", "robust+joint+by", "anchored+joint"]:
        found = verdict(name, model, anchors=(0, 1, 8, 9))
        assert found.flagged[2] and np.nanargmin(found.p) == 2, name


def test_stepwise_and_robust_clear_what_the_published_procedure_accuses(tmp_path):
    design = scenario(
        test__items=9,
        sample__n=4000,
        dif__items=[7, 8, 9],
        dif__threshold=0.6,
        analysis__methods=["raykov-bh", "stepwise", "robust"],
        replications=150,
    )
    summary = simmi.run(design, out=tmp_path, jobs=1).summary.set_index("method")
    assert summary.at["raykov-bh", "fdr"] > 0.5
    assert summary.at["stepwise", "fdr"] < 0.05 and summary.at["stepwise", "power"] > 0.95
    assert abs(summary.at["stepwise", "latent_mean_bias"]) < 0.02 < abs(summary.at["raykov-bh", "latent_mean_bias"])
    assert summary.at["robust", "fdr"] < summary.at["raykov-bh", "fdr"] / 2


@pytest.mark.parametrize("name", ALL)
def test_each_method_reports_beside_the_papers_table(name):
    found = simmi.analyze(
        PAPER_DATA, group="group", method=name, anchors=["y2", "y3", "y6", "y7", "y9"] if name == "anchored" else None
    )
    assert "y1" in found.flagged_items and str(found).startswith("Verdict: DIF")
    assert found.tests["statistic"][0] == pytest.approx(16.061, abs=2e-3)
    assert found.methods_paragraph.count("y1") == 1


@pytest.mark.parametrize("name", ["stepwize", "wald2+purified", "logistic+bh+holm", "anchored", "case-one"])
def test_unsuitable_methods_are_refused(name):
    with pytest.raises(simmi.InputError, match=r"analysis\.(methods|anchors)"):
        cell_of(analysis__methods=[name])


@pytest.mark.parametrize("name", ["mantel-haenszel", "logistic"])
def test_matching_uses_the_items_that_all_groups_had(name):
    data = simmi.generate(
        scenario(test__items=8, test__loadings=1.2, sample={"n": 2000}, dif__items=[3], dif__threshold=0.8)
    )
    first = data["group"] == "g1"
    found = simmi.analyze(
        data.assign(y1=data["y1"].mask(first), y4=data["y4"].mask(~first)), group="group", method=name
    )
    assert found.flagged_items == ["y3"]
    assert found.mantel_haenszel["ets_class"].dropna().tolist().count("A") == 5


def test_anchors_must_link_the_groups():
    with pytest.raises(simmi.InputError, match="of the anchors"):
        simmi.analyze(simmi.generate(scenario()).assign(y6=1), group="group", anchors=["y6"])
