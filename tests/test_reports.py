import re

import matplotlib.figure
import pandas as pd
import pytest
from support import HERE, PAPER_DATA, ROOT, refusal, scenario

import simmi
from simmi.report.common.figures import rendered
from simmi.report.common.tables import as_latex, as_markdown

HOSTILE = {"y1": "<script>", "y2": "$x_{", "y3": "$a_{$", "y4": "_hidden"}


def new_axes():
    return matplotlib.figure.Figure().subplots()


def test_names_stay_text_in_the_report_and_plots(tmp_path):
    data = pd.read_csv(PAPER_DATA).rename(columns=HOSTILE).replace({"g1": "_<b>$_{$"})
    found = simmi.analyze(data, group="group", report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page and "$x_{" in page
    assert not re.search(r'(src|href)="(?!data:)', page) and page.count("<img") == 2
    ax = found.plot_item("$a_{$", ax=new_axes())
    assert rendered(ax.figure) and ax.get_legend().get_texts()[0].get_text().startswith("_<b>")


def test_the_summary_explains_a_disagreement():
    text = " ".join(str(simmi.analyze(PAPER_DATA, group="group")).split())
    assert text.startswith("Verdict: DIF in 2 of 9 items: y1 threshold") and "can make clean items look biased" in text


def test_effects_add_up():
    found = simmi.analyze(PAPER_DATA, group="group")
    totals = pd.read_csv(PAPER_DATA).groupby("group").mean().sum(axis=1)
    assert found.total_score["gap"][0] == pytest.approx(totals["g2"] - totals["g1"], abs=1e-9)
    assert found.effects["favours"][0] == "g2"
    assert found.total_score["due_to_bias"][0] == pytest.approx(found.effects["expected_score_difference"].sum())
    assert found.latent_means["after"][0] < found.latent_means["before"][0]


def test_the_group_that_stands_apart():
    tests = simmi.analyze(HERE / "reference/sim_three_groups/data.csv", group="group").tests
    assert tests["stands_apart"][1] == "g3"


def test_a_report_never_replaces_the_data(tmp_path, capsys):
    assert ".html" in refusal(capsys, "analyze", PAPER_DATA, "--group", "group", "--report", PAPER_DATA)


def test_study_report(tmp_path):
    grid = {"sample.n": [150, 300], "dif.items": [[], [2]], "test.link": ["logit", "probit"]}
    design = scenario(
        title="<i>$_{$",
        dif__threshold=0.7,
        test__loadings=1.0,
        analysis__methods=["stepwise", "logistic"],
        grid=grid,
        replications=20,
    )
    study = simmi.run(design, out=tmp_path, jobs=1)
    page = study.report().read_text()
    assert "<i>" not in page and all(
        f"<h2>{part}</h2>" in page
        for part in ("Aims", "Data generation", "Methods", "Measures", "Failures", "Versions")
    )
    for name in ("power", "fdr", "fdr-heat-map", "power-nested-loop", "null-qq", "items", "latent_mean_bias"):
        assert (tmp_path / f"figures/{name}.png").exists() and (tmp_path / f"figures/{name}.pdf").exists()
    assert len(pd.read_csv(tmp_path / "tables/results.csv")) == 16
    ax = new_axes()
    assert study.plot("item_power", where={"dif.items": [2], "test.link": "logit"}, ax=ax) is ax


def test_report_with_words_on_the_x_axis(tmp_path):
    design = scenario(
        replications=5, analysis__methods=["stepwise", "logistic"], grid={"test.link": ["logit", "probit"]}
    )
    assert simmi.run(design, out=tmp_path, jobs=1).report().exists()


def test_tables_escape_their_text():
    table = pd.DataFrame({"a_b": ["50% | <x> & $y"]})
    assert r"50\% $|$ $<$x$>$ \& \$y" in as_latex(table) and r"50% \| \<x\> \& \$y" in as_markdown(table)


def test_millsap_plots():
    selection = simmi.selection_accuracy(ROOT / "simmi/examples/millsap.toml")
    assert len(selection.plot_quadrants(0.25, ax=new_axes()).lines) == 4
    assert len(selection.plot_index("ppv", ax=new_axes()).lines) == 4
    prediction = simmi.prediction_bias(HERE / "published/linear/p3_case_one/data.csv", group="group", criterion="y")
    assert len(prediction.plot(ax=new_axes()).lines) == 2 and "<table>" in prediction._repr_html_()
