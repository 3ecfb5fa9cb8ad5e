"""The first screen of an analysis, its page and its exports."""

import csv
import re
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from support import HERE, PAPER_DATA, scenario

import simmi
from simmi.errors import InputError
from simmi.report.analysis.export import export, write_scores
from simmi.report.analysis.summary import summary
from simmi.report.common.document import to_text
from simmi.report.common.tables import as_text

QUESTIONS = ["Which items, against whom, and how much?", "Does it change any decision?", "Can I believe the model?"]
FORMULA = "=HYPERLINK(1)"


def words(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def two_groups():
    data = simmi.generate(scenario(test__items=10, sample__n=1500, dif__items=[4], dif__threshold=1.2))
    return simmi.analyze(
        data.rename(columns={"y4": FORMULA}), group="group", items=[*data.columns[1:].drop("y4"), FORMULA]
    )


@pytest.fixture(scope="module")
def five_groups():
    """The reference group is the odd one out: the second item is easier there."""
    rng = np.random.default_rng(1)
    groups = np.repeat(["Alpha", "Βήτα", "Гамма", "北京", "東京"], 800)
    predictors = 1.4 * rng.normal(size=(len(groups), 1)) - np.linspace(-1, 1, 10)
    predictors[groups == "Alpha", 1] += 1.5
    return simmi.analyze((rng.random(predictors.shape) < expit(predictors)).astype(int), group=groups)


def test_the_terminal_answers_each_question_on_one_screen(two_groups):
    text = str(two_groups)
    assert text.startswith(f"Verdict: DIF in 1 of 10 items. It is large in {FORMULA}.")
    assert all(question in text for question in QUESTIONS)
    assert re.search(rf"{re.escape(FORMULA)} +large +g2 +g1 ", text)
    assert len(text.splitlines()) <= 30
    assert max(map(len, text.splitlines())) <= 100
    mean = two_groups.latent_means.iloc[0]
    assert f"{-mean['after']:.2f} standard deviations below group g1 (95% interval {-mean['upper']:.2f}" in words(text)


def test_the_scan_is_one_option_away_and_explains_its_p_values(two_groups):
    assert "p_bh" not in str(two_groups)
    text = words(to_text(summary(two_groups, scan=True)))
    assert "Raykov et al. (2018): each parameter released alone" in text
    assert "a flagged row can have a large p-value" in text
    assert "p_bh" in text
    assert "paper" not in text


def test_points_with_two_groups_are_the_expected_score_difference(two_groups):
    points = two_groups.item_by_group.query("differs")["points"]
    assert points.tolist() == pytest.approx(two_groups.effects["expected_score_difference"].tolist())


def test_points_when_the_reference_group_is_the_one_that_differs(five_groups):
    (pair,) = five_groups.item_by_group.query("differs").itertuples()
    trait = norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    final = five_groups.final
    own, others = (expit(final["loadings"][group, 1] * trait - final["thresholds"][group, 1]) for group in (0, 1))
    assert (pair.item, pair.group) == ("y2", "Alpha")
    assert pair.points == pytest.approx((own - others).mean(), abs=1e-3)
    assert re.search(r"y2 +large +the other groups +Alpha ", str(five_groups))


def test_a_bad_fit_is_the_second_thing_said(two_groups):
    misfitting = replace(two_groups, baseline=replace(two_groups.baseline, srmsr=0.09, fits_badly=True))
    assert str(misfitting).split("\n\n")[1].startswith("Warning: the model fits badly")
    assert "Can I believe the model? No" in words(misfitting)
    assert "Can I believe the model? Yes" in words(two_groups)


def test_small_differences_everywhere_are_said_in_the_verdict(two_groups):
    noisy = replace(two_groups, baseline=replace(two_groups.baseline, background_sd=0.15))
    assert "Small differences are everywhere" in noisy.verdict


def test_a_sizeable_difference_is_named_though_it_is_not_flagged(two_groups):
    table = two_groups.item_summary.copy()
    table.loc[table["item"] == "y7", "size"] = "large"
    assert "Though not flagged, y7 shows a moderate or large" in words(replace(two_groups, item_summary=table))
    assert "Though not flagged" not in words(two_groups)


def test_a_small_sample_says_what_it_cannot_rule_out():
    analysis = simmi.analyze(simmi.generate(scenario(sample__n=80)), group="group")
    assert "cannot rule out a large bias in any item" in words(analysis)


def test_rivals_name_only_what_they_disagree_on(two_groups):
    rivals = pd.DataFrame({"freed": [["y9 loading", "y1 threshold"], ["y9 loading", "y2 threshold"]], "group": "g2"})
    close = words(replace(two_groups, rivals=rivals.assign(probability=[0.5, 0.4])))
    assert "bias in y1 threshold (a chance of 0.50), or in y2 threshold (a chance of 0.40)" in close
    assert "With care" in close
    assert "two explanations" not in words(replace(two_groups, rivals=rivals.assign(probability=[0.88, 0.1])))


def test_two_common_items_cannot_be_told_apart():
    text = words(simmi.analyze(HERE / "hard-cases/two-common-items.csv", group="group"))
    assert "cannot tell two explanations apart" in text


def test_the_page_has_every_section_and_draws_names_as_text(five_groups, tmp_path):
    page = five_groups.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"<h2>(.*?)</h2>", page.replace("&#39;", "'"))[:11] == [
        "Every item",
        "Effects against the size classes",
        "Items by groups",
        "The groups' means",
        "The items that matter",
        "The whole test",
        "Reliability",
        "Item fit",
        "Local dependence",
        "Data and methods",
        "References",
    ]
    assert "<th><span>北京</span></th>" in page
    assert page.count('<td class="for-large"') == 1
    assert page.count("<svg") == 10 + 4
    for author in ("Raykov, T., Dimitrov", "Zwick, R.", "Yen, W. M.", "Holland, P. W."):
        assert author in page
    assert "Swaminathan" not in page


def test_columns_line_up_when_characters_are_wide():
    lines = as_text(pd.DataFrame({"group": ["北京", "Oslo"], "n": [1, 2]})).splitlines()
    assert lines[1:] == ["北京   1", "Oslo   2"]


def test_a_workbook_has_every_table_unrounded_and_runs_no_formula(two_groups, tmp_path):
    path = export(two_groups, tmp_path / "tables.xlsx")
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    in_json = {name for name, value in two_groups.record().items() if isinstance(value, pd.DataFrame)}
    assert set(sheets) == in_json | {"summary", "estimates", "single_group_wls"}
    assert sheets["item_summary"]["effect"].tolist() == pytest.approx(two_groups.item_summary["effect"].tolist())
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == FORMULA} == {"s"}


def test_a_folder_gets_csv_files_and_keeps_none_from_an_earlier_export(two_groups, tmp_path):
    folder = export(two_groups, tmp_path / "tables")
    with (folder / "effects.csv").open() as file:
        assert next(csv.DictReader(file))["item"] == f"'{FORMULA}"
    export(replace(two_groups, effects=pd.DataFrame()), folder)
    assert not (folder / "effects.csv").exists()


def test_an_export_replaces_nothing_of_the_users(two_groups, tmp_path):
    (tmp_path / "tests.csv").write_text("mine")
    with pytest.raises(InputError, match=r"tests\.csv"):
        export(two_groups, tmp_path)
    with pytest.raises(InputError, match="or a folder"):
        export(two_groups, tmp_path / "tables.csv")
    with pytest.raises(InputError, match="reads that file"):
        write_scores(two_groups, tmp_path / "tests.csv", inputs=[tmp_path / "tests.csv"])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("tests.csv", "mine")]


def test_the_mantel_haenszel_table_is_the_methods(tmp_path):
    analysis = simmi.analyze(PAPER_DATA, group="group", method="mantel-haenszel", report=tmp_path / "report.html")
    table = analysis.mantel_haenszel
    statistics = analysis.decisions["statistic"].tolist()
    assert table["purified_chi2_uncorrected"].tolist() == pytest.approx(statistics)
    assert table["chi2_uncorrected"].tolist() != pytest.approx(statistics)
    shown = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<h2>Mantel-Haenszel")[2]
    assert all(f"<td>{statistic:.3f}</td>" in shown for statistic in statistics)


def test_the_scores_file(tmp_path):
    analysis = simmi.analyze(PAPER_DATA, group="group")
    written = pd.read_csv(write_scores(analysis, tmp_path / "scores.csv"))
    assert written.columns.tolist() == ["eap", "sd", "eap_m0", "sd_m0"]
    pd.testing.assert_frame_equal(written, analysis.scores)


def test_the_results_page_describes_every_key(two_groups):
    described = set(re.findall(r"`(\w+)`", (HERE.parent / "docs/results.md").read_text(encoding="utf-8")))
    record = two_groups.record()
    columns = {column for table in record.values() if isinstance(table, pd.DataFrame) for column in table}
    columns = {column.removeprefix("purified_") for column in columns}
    assert (set(record) | columns) - described == set()
