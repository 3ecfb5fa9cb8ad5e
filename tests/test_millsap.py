"""`simmi prediction` and `simmi selection`, against Millsap (2007) and against brute force."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import HERE, ROOT, assert_agrees, cli_json, refusal, scenario, shared

import simmi

EXAMPLE = ROOT / "simmi/examples/millsap.toml"
LINEAR = HERE / "published/linear"


@pytest.fixture
def paper():
    return json.loads(shared("published/millsap2007.json").read_text())


@pytest.fixture
def equations(paper):
    return {name: entry["recomputed"] for name, entry in paper["equations"].items()}


def prediction(data):
    return simmi.prediction_bias(data, group="group", criterion="y")


def exact_sample(focal_intercept):
    """50 people a group, whose moments are exactly those of the paper's model with this intercept of Z in g2."""
    people = 50
    loadings = np.array([0.4, 0.6])
    covariance = np.outer(loadings, loadings) + np.diag([0.24, 0.22])
    noise = np.random.default_rng(0).normal(size=(people, 2))
    uncorrelated = np.linalg.qr(noise - noise.mean(axis=0)).Q * np.sqrt(people)
    deviations = uncorrelated @ np.linalg.cholesky(covariance).T
    means = {"g1": 0.5 + loadings, "g2": np.array([0.5, focal_intercept])}
    groups = [pd.DataFrame(deviations + mean, columns=["y", "z"]).assign(group=name) for name, mean in means.items()]
    return pd.concat(groups, ignore_index=True)


def test_tables_1_and_2(paper, capsys):
    result = cli_json(capsys, "selection", EXAMPLE, "--ratio", 0.05, 0.1, 0.15, 0.25)
    for table, case in {"selection": "case_two", "without_bias": "case_one"}.items():
        rows = [row | {"percent_g2": 100 * row["share_of_selected"][1]} for row in result[table]]
        assert_agrees(rows, paper["selection"][case], lambda path: {"abs": 1e-6})


@pytest.mark.parametrize(("equation", "focal_intercept"), [("eq15", 0.5), ("eq18", 0.124)])
def test_the_regressions_of_equations_15_and_18(equations, equation, focal_intercept):
    result = prediction(exact_sample(focal_intercept))
    reference = equations[f"{equation}_intercept_g1"]
    focal = equations[f"{equation}_intercept_g2"]
    assert result.regressions["intercept"].tolist() == pytest.approx([reference, focal], abs=1e-6)
    assert result.regressions["slope z"].tolist() == pytest.approx([equations["slope"]] * 2, abs=1e-6)
    assert result.implied["intercept_difference"].tolist() == pytest.approx([focal - reference] * 2, abs=1e-6)


def test_the_moments_of_equations_16_and_19(equations):
    by_group = exact_sample(0.124).groupby("group")
    means = by_group.mean()
    covariance = by_group.get_group("g1")[["y", "z"]].cov(ddof=0)
    moments = {
        "eq16_19_mean_y_g1": means.at["g1", "y"],
        "eq16_19_mean_z_g1": means.at["g1", "z"],
        "eq16_19_mean_y_g2": means.at["g2", "y"],
        "eq19_mean_z_g2": means.at["g2", "z"],
        "eq16_19_var_y": covariance.at["y", "y"],
        "eq16_19_cov_yz": covariance.at["y", "z"],
        "eq16_19_var_z": covariance.at["z", "z"],
    }
    assert moments == pytest.approx({name: equations[name] for name in moments}, abs=1e-6)


def test_equation_17_equates_the_regressions(equations):
    reference, focal = prediction(exact_sample(equations["eq17_tau_z2"])).regressions["intercept"]
    assert focal == pytest.approx(reference, abs=1e-6)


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
    result = prediction(LINEAR / case / "data.csv")
    assert result.predictive_invariance is predictive
    assert result.measurement_invariance is measurement
    assert words in result.verdict


def test_an_inadmissible_solution_says_so():
    result = prediction(exact_sample(-0.1))
    case_one = result.models.set_index("model").loc["case_one"]
    assert case_one["chisq"] == pytest.approx(0, abs=1e-6)
    assert not case_one["admissible"]
    assert "inadmissible" in str(result)


def test_rescaling_changes_no_test():
    data = pd.read_csv(LINEAR / "k6_partial/data.csv")
    rescaled = data.assign(z2=data["z2"] * 1000 + 1e6, y=data["y"] / 1000)

    def statistics(frame):
        result = prediction(frame)
        scan = simmi.analyze(frame, group="group", model="linear").tests
        return [*result.models["chisq"], *result.regression_tests["statistic"], *scan["statistic"], *scan["evidence"]]

    np.testing.assert_allclose(statistics(rescaled), statistics(data), atol=1e-6)


def test_missing_values_and_text_columns_are_left_out_and_reported():
    data = pd.read_csv(LINEAR / "p3_case_one/data.csv")
    result = prediction(data.assign(z1=data["z1"].mask(data.index < 3), name="x"))
    assert "3 people with a missing value" in " ".join(str(result).split())
    assert result.reading.left_out == ("name",)


@pytest.mark.parametrize(
    ("words", "spoil"),
    [
        ("constant", lambda data: data.assign(z4=1.0)),
        ("collinear", lambda data: data.assign(z4=data["z1"] - data["z2"])),
        ("too small", lambda data: data.groupby("group").head(5)),
    ],
)
def test_singular_data_are_refused(words, spoil, tmp_path, capsys):
    path = tmp_path / "data.csv"
    spoil(pd.read_csv(LINEAR / "p3_case_one/data.csv")).to_csv(path, index=False)
    assert words in refusal(capsys, "prediction", path, "--group", "group", "--criterion", "y")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--ratio", 0], "between 0 and 1"),
        (["--ratio", 1], "between 0 and 1"),
        (["--ratio", 25], "between 0 and 1"),
        (["--cut-score", 100], "selects nobody"),
        (["--group-weights", 1], "--group-weights takes 2 positive numbers"),
        (["--item-weights", 0], "--item-weights takes a number for each item"),
    ],
)
def test_refusals_of_selection(options, words, capsys):
    assert words in refusal(capsys, "selection", EXAMPLE, *options)


def test_binary_selection_against_ten_million_people():
    loadings = np.linspace(0.8, 2, 5).tolist()
    thresholds = [-1, -0.5, 0, 0.5, 1]
    item_weights = [1, 1, 2, 1, 0.5]
    groups = [
        {"weight": 0.6, "mean": 0.0, "variance": 1.0, "thresholds": thresholds},
        {"weight": 0.3, "mean": -0.5, "variance": 1.44, "thresholds": [-1, -0.5, 0.6, 0.5, 1]},
        {"weight": 0.1, "mean": 0.3, "variance": 1.0, "thresholds": thresholds},
    ]
    model = {"loadings": loadings, "item_weights": item_weights, "groups": groups}
    table = simmi.selection_accuracy(model, ratio=0.2).table

    rng = np.random.default_rng(0)
    lot = 0.01  # the width of a jitter that breaks ties
    traits = [rng.normal(group["mean"], group["variance"] ** 0.5, int(group["weight"] * 1e7)) for group in groups]
    scores = []
    for group, trait in zip(groups, traits):
        score = np.zeros(len(trait))
        for weight, loading, threshold in zip(item_weights, loadings, group["thresholds"]):
            score += weight * (rng.random(len(trait)) < expit(loading * trait - threshold))
        scores.append(score + lot * rng.random(len(trait)))
    score_cut = np.quantile(np.concatenate(scores), 0.8)
    trait_cut = np.quantile(np.concatenate(traits), 0.8)

    assert table["cut_z"][0] + lot * (1 - table["share_at_cut"][0]) == pytest.approx(score_cut, abs=1e-4)
    for row, score, trait in zip(table.to_dict("records"), scores, traits):
        selected = score > score_cut
        qualified = trait > trait_cut
        counted = {
            "selected": selected.mean(),
            "true_positive": (selected & qualified).mean(),
            "sensitivity": selected[qualified].mean(),
            "specificity": 1 - selected[~qualified].mean(),
            "ppv": qualified[selected].mean(),
        }
        assert {name: row[name] for name in counted} == pytest.approx(counted, abs=2e-3)


def test_a_cut_score_and_its_ratio_agree():
    by_ratio = simmi.selection_accuracy(EXAMPLE, ratio=0.3).table
    by_score = simmi.selection_accuracy(tomllib.loads(EXAMPLE.read_text()), cut_score=by_ratio["cut_z"][0]).table
    pd.testing.assert_frame_equal(by_ratio, by_score)


@pytest.mark.parametrize(
    ("path", "biased_item"), [(HERE / "reference/sim_1pl/data.csv", "y3"), (LINEAR / "p3_case_two/data.csv", "z1")]
)
def test_selection_fitted_from_data(path, biased_item):
    result = simmi.selection_accuracy(path, group="group", ratio=0.25)
    table = result.table
    assert table["ppv"].between(table["ppv_lower"], table["ppv_upper"], inclusive="neither").all()

    as_fitted = table["adverse_impact"][1]
    without_bias = result.without_bias["adverse_impact"][1]
    without_item = result.item_dropped.set_index(["dropped", "group"])["adverse_impact"][biased_item, "g2"]
    assert abs(without_item - without_bias) < abs(as_fitted - without_bias)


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
        grid={"dif.intercept": [0, -0.3667]},  # the second makes the regressions equal
    )
    rejections = simmi.run(design, out=tmp_path, jobs=1).summary.set_index(["cell", "method"])["rejection_rate"]
    fair = rejections[1]
    biased = rejections[2]
    assert fair["regression-intercepts"] > 0.9
    assert fair["case-one"] < 0.1
    assert biased["regression-intercepts"] < 0.1
    assert biased["case-one"] > 0.9
    assert biased["case-two"] < 0.1
