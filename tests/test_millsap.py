import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import HERE, ROOT, assert_agrees, cli_json, refusal, scenario, shared

import simmi
from simmi.data.responses import Responses
from simmi.models.core.specification import Specification
from simmi.models.linear.ladder import rung
from simmi.models.linear.model import LinearModel

EXAMPLE = ROOT / "simmi/examples/millsap.toml"
LINEAR = HERE / "published/linear"


@pytest.fixture
def paper():
    return json.loads(shared("published/millsap2007.json").read_text())


def test_tables_1_and_2(paper, capsys):
    found = cli_json(capsys, "selection", EXAMPLE, "--ratio", 0.05, 0.1, 0.15, 0.25)
    for ours, theirs in {"selection": "case_two", "without_bias": "case_one"}.items():
        rows = [row | {"percent_g2": 100 * row["share_of_selected"][1]} for row in found[ours]]
        assert_agrees(rows, paper["selection"][theirs], lambda path: {"abs": 1e-6})


def exact_sample(intercept):
    """Data whose moments are exactly those of the paper's model."""
    noise = np.random.default_rng(0).normal(size=(50, 2))
    noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(50)
    loadings = np.array([0.4, 0.6])
    scores = noise @ np.linalg.cholesky(np.outer(loadings, loadings) + np.diag([0.24, 0.22])).T
    frame = pd.DataFrame(np.vstack([scores + 0.5 + loadings, scores + np.array([0.5, intercept])]), columns=["y", "z"])
    return frame.assign(group=np.repeat(["g1", "g2"], 50))


def test_equations_15_to_19(paper):
    expected = {name: entry["recomputed"] for name, entry in paper["equations"].items()}
    for equation, intercept in (("eq15", 0.5), ("eq18", 0.124)):
        data = exact_sample(intercept)
        found = simmi.prediction_bias(data, group="group", criterion="y")
        intercepts = [expected[f"{equation}_intercept_{group}"] for group in ("g1", "g2")]
        assert found.regressions["intercept"].tolist() == pytest.approx(intercepts, abs=1e-6)
        assert found.regressions["slope z"].tolist() == pytest.approx([expected["slope"]] * 2, abs=1e-6)
        assert found.implied["intercept_difference"].tolist() == pytest.approx(
            [intercepts[1] - intercepts[0]] * 2, abs=1e-6
        )
    moments = [
        *data.groupby("group").mean().to_numpy().ravel(),
        *np.cov(data.iloc[:50, :2].T, bias=True)[np.triu_indices(2)],
    ]
    names = [
        "eq16_19_mean_y_g1",
        "eq16_19_mean_z_g1",
        "eq16_19_mean_y_g2",
        "eq19_mean_z_g2",
        "eq16_19_var_y",
        "eq16_19_cov_yz",
        "eq16_19_var_z",
    ]
    assert moments == pytest.approx([expected[name] for name in names], abs=1e-6)
    equal = simmi.prediction_bias(exact_sample(expected["eq17_tau_z2"]), group="group", criterion="y")
    assert equal.regressions["intercept"].diff()[1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("case", "predictive", "measurement", "words"),
    [
        ("p1_case_one", False, None, "cannot tell them apart"),
        ("p1_case_two", True, None, "cannot tell them apart"),
        ("p3_case_one", False, True, "Case One"),
        ("p3_case_two", True, False, "Case Two"),
    ],
)
def test_verdicts(case, predictive, measurement, words):
    found = simmi.prediction_bias(LINEAR / case / "data.csv", group="group", criterion="y")
    assert (found.predictive_invariance, found.measurement_invariance) == (predictive, measurement)
    assert words in found.verdict


def test_an_inadmissible_solution_says_so():
    data = exact_sample(-0.1)
    assert "inadmissible" in str(simmi.prediction_bias(data, group="group", criterion="y"))
    model = LinearModel(
        Responses(np.ascontiguousarray(data[["y", "z"]].T), np.array([0, 50, 100]), ("y", "z"), ("a", "b")),
        Specification(2, "linear"),
    )
    assert not rung(model, "case_one").admissible and rung(model, "case_one").chisq == pytest.approx(0, abs=1e-6)


def test_rescaling_changes_no_test():
    data = pd.read_csv(LINEAR / "k6_partial/data.csv")
    scaled = data.assign(z2=data["z2"] * 1000 + 1e6, y=data["y"] / 1000)
    first, second = (simmi.prediction_bias(one, group="group", criterion="y") for one in (data, scaled))
    np.testing.assert_allclose(first.models["chisq"], second.models["chisq"], atol=1e-6)
    np.testing.assert_allclose(first.regression_tests["statistic"], second.regression_tests["statistic"], atol=1e-6)
    first, second = (simmi.analyze(one, group="group", model="linear").tests for one in (data, scaled))
    np.testing.assert_allclose(first[["statistic", "evidence"]], second[["statistic", "evidence"]], atol=1e-6)


def test_awkward_continuous_data(tmp_path, capsys):
    data = pd.read_csv(LINEAR / "p3_case_one/data.csv")
    found = simmi.prediction_bias(
        data.assign(z1=data["z1"].mask(data.index < 3), name="x"), group="group", criterion="y"
    )
    assert "3 people with a missing value" in " ".join(str(found).split()) and found.reading.left_out == ("name",)
    awkward = {
        "constant": data.assign(z4=1.0),
        "collinear": data.assign(z4=data["z1"] - data["z2"]),
        "too small": data.groupby("group").head(5),
    }
    for words, frame in awkward.items():
        frame.to_csv(tmp_path / "a.csv", index=False)
        assert words in refusal(capsys, "prediction", tmp_path / "a.csv", "--group", "group", "--criterion", "y")
    for ratio in (0, 1, 25):
        assert "between 0 and 1" in refusal(capsys, "selection", EXAMPLE, "--ratio", ratio)


def test_binary_selection_against_ten_million_people():
    loadings, thresholds, weights = np.linspace(0.8, 2, 5), np.linspace(-1, 1, 5), [1, 1, 2, 1, 0.5]
    groups = [
        {"weight": 0.6},
        {
            "weight": 0.3,
            "mean": -0.5,
            "variance": 1.44,
            "thresholds": (thresholds + 0.6 * (np.arange(5) == 2)).tolist(),
        },
        {"weight": 0.1, "mean": 0.3},
    ]
    model = {
        "loadings": loadings.tolist(),
        "thresholds": thresholds.tolist(),
        "item_weights": weights,
        "groups": groups,
    }
    found, rng = simmi.selection_accuracy(model, ratio=0.2).table, np.random.default_rng(0)
    traits = [rng.normal(g.get("mean", 0), g.get("variance", 1) ** 0.5, int(g["weight"] * 1e7)) for g in groups]
    scores = [
        sum(
            w * (rng.random(len(t)) < special.expit(a * t - b))
            for w, a, b in zip(weights, loadings, g.get("thresholds", thresholds))
        )
        + 0.01 * rng.random(len(t))
        for g, t in zip(groups, traits)
    ]  # the jitter breaks ties by lot
    cut_z, cut_w = (np.quantile(np.concatenate(values), 0.8) for values in (scores, traits))
    for row, score, trait in zip(found.itertuples(), scores, traits):
        taken, able = score > cut_z, trait > cut_w
        expected = [taken.mean(), (taken & able).mean(), taken[able].mean(), (~taken[~able]).mean(), able[taken].mean()]
        assert [row.selected, row.true_positive, row.sensitivity, row.specificity, row.ppv] == pytest.approx(
            expected, abs=2e-3
        )
    assert found["cut_z"][0] + 0.01 * (1 - found["share_at_cut"][0]) == pytest.approx(cut_z, abs=1e-4)


def test_a_cut_score_and_its_ratio_agree():
    by_ratio = simmi.selection_accuracy(EXAMPLE, ratio=0.3).table
    by_score = simmi.selection_accuracy(tomllib.loads(EXAMPLE.read_text()), cut_score=by_ratio["cut_z"][0]).table
    pd.testing.assert_frame_equal(by_ratio, by_score)


@pytest.mark.parametrize(
    ("path", "biased"), [(HERE / "reference/sim_1pl/data.csv", "y3"), (LINEAR / "p3_case_two/data.csv", "z1")]
)
def test_selection_fitted_from_data(path, biased):
    found = simmi.selection_accuracy(path, group="group", ratio=0.25)
    table, dropped = found.table, found.item_dropped.set_index(["dropped", "group"])["adverse_impact"]
    assert ((table["ppv_lower"] < table["ppv"]) & (table["ppv"] < table["ppv_upper"])).all()
    fair = found.without_bias["adverse_impact"][1]
    assert abs(dropped[biased, "g2"] - fair) < abs(table["adverse_impact"][1] - fair)


def test_criterion_scenarios(tmp_path):
    test = {
        "indicators": "continuous",
        "criterion": True,
        "loadings": [0.4, 0.6, 0.6],
        "residual_variances": [0.24, 0.22, 0.22],
    }
    design = scenario(
        test=test,
        sample={"n": 1000, "means": [0, -1]},
        dif__items=[2],
        replications=200,
        grid={"dif.intercept": [0, -0.3667]},
    )
    rates = simmi.run(design, out=tmp_path, jobs=1).summary.set_index(["cell", "method"])["rejection_rate"]
    assert rates[1, "regression-intercepts"] > 0.9 and rates[1, "case-one"] < 0.1  # a fair test is accused
    assert rates[2, "regression-intercepts"] < 0.1 and rates[2, "case-one"] > 0.9  # a biased one is cleared
    assert rates[2, "case-two"] < 0.1
