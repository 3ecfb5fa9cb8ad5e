"""Agreement with R, through the command line, and with the papers' printed figures."""

import json

import numpy as np
import pandas as pd
import pytest
from support import HERE, PAPER_DATA, assert_agrees, cli_json, shared

import simmi
from simmi.kernels.classical.testing import likelihood_ratio_tests
from simmi.methods.adjustment import adjusted

SIMULATED = sorted(path.name for path in (HERE / "reference").glob("sim_*"))
REAL = ["bfi_neuroticism", "fims_4groups", "math_exam", "msatb", "spisa_economy", "verbal_aggression"]
LINEAR = sorted((HERE / "published/linear").iterdir())


def tolerance(path):
    """Ten or more times the disagreement between two independent fits in R."""
    if ".se." in path or ".se_model." in path:
        return {"rel": 5e-3}
    if "mantel" in path:
        return {"abs": 1e-6}
    return {"abs": 5e-3 if path == ".tests.estimates" else 2e-3}


@pytest.mark.parametrize("case", SIMULATED + REAL)
def test_reference_case(case, capsys, tmp_path):
    folder = HERE / "reference" / case if case in SIMULATED else shared(f"reference/{case}")
    expected = json.loads((folder / "expected.json").read_text())
    model = expected["model"]
    options = ["--reference", expected["groups"][0], "--model", model["type"], "--link", model["link"]]
    for f in range(model["n_factors"]) if model["n_factors"] > 1 else ():
        members = [item for item, own in zip(expected["items"], model["item_factor"]) if own == f]
        options += ["--factor", f"f{f}={','.join(members)}"]
    if model.get("guessing"):
        options += ["--guessing", model["guessing"]]
    if model.get("weights"):
        options += ["--weights", model["weights"], "--cluster", model["cluster"]]
    for testlet in sorted(set(model.get("item_testlet") or ())):
        members = [item for item, own in zip(expected["items"], model["item_testlet"]) if own == testlet]
        options += ["--testlet", ",".join(members)]
    scores = expected.pop("scores", None)
    if scores:
        options += ["--scores", tmp_path / "scores.csv"]
    # simmi sorts the focal groups, so their labels are made to sort in the case's order.
    labels = {group: f"{g}-{group}" if g else group for g, group in enumerate(expected["groups"])}
    source = folder / "data.csv"
    if expected["groups"][1:] != sorted(expected["groups"][1:]):
        pd.read_csv(source).replace({"group": labels}).to_csv(source := tmp_path / "data.csv", index=False)
        expected["groups"] = list(labels.values())
    found = cli_json(capsys, "analyze", source, "--group", "group", *options)
    about_the_case = ("case", "description", "source", "licence", "software", "generating", "numerics")
    assert_agrees(found, {key: value for key, value in expected.items() if key not in about_the_case}, tolerance)
    if scores:
        written = pd.read_csv(tmp_path / "scores.csv")
        for name, values in scores.items():
            under_m0 = written.filter(regex=f"^{name}_m0").head(len(values)).squeeze()
            np.testing.assert_allclose(under_m0, values, atol=2e-3)


def test_order_of_rows_and_columns_changes_nothing():
    data = pd.read_csv(HERE / "reference/sim_three_groups/data.csv")
    shuffled = data.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    first, second = (
        simmi.analyze(one, group="group").tests.set_index(["item", "parameter"]).sort_index()
        for one in (data, shuffled)
    )
    np.testing.assert_allclose(first["statistic"], second["statistic"], atol=1e-6)
    assert first["flagged"].equals(second["flagged"])


def test_another_reference_changes_only_the_loading_tests():
    first, second = (simmi.analyze(PAPER_DATA, group="group", reference=label) for label in ("g1", "g2"))
    assert second.reference == "g2"
    assert first.m0["loglik"] == pytest.approx(second.m0["loglik"], abs=2e-4)
    np.testing.assert_allclose(first.tests["statistic"][:9], second.tests["statistic"][:9], atol=1e-3)
    assert first.m0["fit"]["df"] == 1002


def test_the_papers_statistics_give_three_rejections_or_one():
    paper = json.loads(shared("published/raykov2018.json").read_text())
    gains = np.array([row["delta"]["recomputed"] for row in paper["table1"]]) / 2
    _, p = likelihood_ratio_tests(gains, np.ones(18, np.int64))
    assert np.flatnonzero(adjusted(p, "by") <= 0.05).tolist() == [0]
    assert np.flatnonzero(adjusted(p, "bh") <= 0.05).tolist() == [0, 12, 13]


@pytest.mark.parametrize("folder", LINEAR, ids=lambda folder: folder.name)
def test_prediction_case(folder, capsys):
    expected = json.loads((folder / "expected.json").read_text())
    found = cli_json(capsys, "prediction", folder / "data.csv", "--group", "group", "--criterion", "y")
    for model in expected["models"].values():
        if model.pop("fixed_for_identification", None):  # not identified, so only its fit can agree
            del model["estimates"]
    keys = (
        "groups",
        "criterion",
        "predictors",
        "saturated_loglik",
        "equal_covariances",
        "models",
        "lr_tests",
        "regression",
    )
    assert_agrees(found, {key: expected[key] for key in keys}, lambda path: {"abs": 1e-3})


def test_linear_scan(capsys):
    folder = HERE / "published/linear/k6_partial"
    scan = json.loads((folder / "expected.json").read_text())["scan"]
    found = cli_json(capsys, "analyze", folder / "data.csv", "--group", "group", "--model", "linear")
    renamed = {"item": "indicator", "statistic": "chisq", "p": "pvalue", "chi2": "model_chisq"}
    same = ("parameter", "df", "loglik", "p_bh", "p_by", "model_df")
    expected = [
        {ours: test[theirs] for ours, theirs in renamed.items()}
        | {key: test[key] for key in same}
        | {"estimates": list(test["released"].values())}
        for test in scan["tests"]
    ]
    assert_agrees(found["tests"], expected, lambda path: {"abs": 1e-3})
    assert found["flagged_items"] == ["z2", "z4"]
