"""A name that holds a terminal's control codes is shown as text, and is never obeyed."""

import unicodedata
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import HERE, PAPER_DATA, scenario

import simmi

CLEAR_SCREEN = "\x1b[2J"
SHOWN_AS = r"\x1b[2J"
LINEAR_DATA = HERE / "published/linear/p3_case_one/data.csv"


def assert_harmless(result):
    text = str(result)
    controls = {character for character in text if unicodedata.category(character) in ("Cc", "Cf")}
    assert controls == {"\n"}
    assert SHOWN_AS in text


def two_groups_named(name):
    return {"items": [name, "b"], "loadings": [1, 1], "thresholds": [0, 0], "groups": [{}, {"name": name}]}


def test_items_and_groups_of_an_analysis():
    data = pd.read_csv(PAPER_DATA).rename(columns={"y1": f"y{CLEAR_SCREEN}1"}).replace({"g2": "g\x07\x9b2"})
    assert_harmless(simmi.analyze(data, group="group", method="raykov-bh"))


def test_a_name_in_the_header_of_a_table():
    data = pd.read_csv(LINEAR_DATA).rename(columns={"z1": f"z{CLEAR_SCREEN}1"})
    assert_harmless(simmi.prediction_bias(data, group="group", criterion="y"))


@pytest.mark.parametrize("control", ["\x00", "\x08", "\r", "\x7f", "\x9b", "\u202e"])
def test_names_in_a_selection_model(control):
    assert_harmless(simmi.selection_accuracy(two_groups_named(f"a{control}b{CLEAR_SCREEN}")))


def test_the_title_of_a_study(tmp_path):
    design = scenario(title=f"A{CLEAR_SCREEN}study", replications=2, analysis__methods=["raykov-bh"])
    assert_harmless(simmi.run(design, out=tmp_path, jobs=1))


def test_a_figure_with_such_a_name_is_valid_svg(tmp_path):
    data = pd.read_csv(LINEAR_DATA).replace({"g2": f"g{CLEAR_SCREEN}2"})
    simmi.prediction_bias(data, group="group", criterion="y", plot=tmp_path / "plot.svg")
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")
