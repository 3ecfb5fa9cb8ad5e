"""Files as people save them give the clean file's result, or a message that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import HERE, PAPER_DATA, refusal

import simmi
from simmi.data.reader import read_responses

DATA = pd.read_csv(HERE / "reference/sim_missing/data.csv").iloc[::10].reset_index(drop=True)
ITEMS = list(DATA.columns[1:])
CLEAN = read_responses(DATA, group="group").responses


def assert_clean(source, group="group", **options):
    reading = read_responses(source, group=group, **options)
    np.testing.assert_array_equal(reading.responses.scores, CLEAN.scores)
    np.testing.assert_array_equal(reading.responses.bounds, CLEAN.bounds)
    return reading


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "Enquête by group, 2026\n\n"]),
    st.sampled_from([(0, 1), (1, 2), ("FALSE", "True"), (" no", "Yes "), ("0.0", "1.0")]),
    st.sampled_from(["", "NA", "."]),
)
def test_text_files(tmp_path_factory, separator, encoding, line_end, title, coding, blank):
    frame = DATA.astype(object).replace(dict(zip((0.0, 1.0), coding))).rename(columns=str.upper)
    text = title + frame.to_csv(sep=separator, na_rep=blank, lineterminator="\n") + separator * 3 + "\n\n"
    path = tmp_path_factory.mktemp("text") / "data.csv"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    assert_clean(path)


def test_other_file_types(tmp_path):
    DATA.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    DATA.to_parquet(tmp_path / "a.parquet")
    DATA.to_stata(tmp_path / "a.dta", write_index=False)
    coded = DATA.assign(group=DATA["group"].map({"g1": 1, "g2": 2}))
    pyreadstat.write_sav(coded, str(tmp_path / "a.sav"), variable_value_labels={"group": {1: "g1", 2: "g2"}})
    for path in list(tmp_path.iterdir()):
        assert assert_clean(path).responses.groups == ("g1", "g2")
    coded.fillna(-99).to_string(tmp_path / "mplus.dat", header=False, index=False)
    assert_clean(tmp_path / "mplus.dat", names="group y1-y9", missing=-99)
    with pytest.raises(simmi.InputError, match="names="):
        read_responses(tmp_path / "mplus.dat", group="group")


def test_what_is_left_out_is_reported():
    extra = pd.DataFrame({"group": [None, "g1"], "y1": [1, None]})
    reading = assert_clean(pd.concat([DATA, extra]).assign(age=np.arange(len(DATA) + 2) % 40, note="text"))
    assert reading.left_out == ("age", "note")
    assert reading.without_group == 1
    assert reading.without_answers == 1


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        (["NA", "EU"], ("EU", "NA")),
        (["None", "Some"], ("None", "Some")),
        ([10, 2], ("2", "10")),
        (["Male", "female", " MALE", "Male"], ("female", "Male")),
        ([1, 2, "NA"], ("1", "2")),
    ],
)
def test_group_labels(labels, groups, tmp_path):
    DATA.assign(group=np.resize(np.array(labels, object), len(DATA))).to_csv(tmp_path / "a.csv", index=False)
    assert read_responses(tmp_path / "a.csv", group="group").responses.groups == groups


def with_cell(value, rows=7):
    frame = DATA.astype(object)
    frame.loc[rows, "y3"] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (with_cell(-99), [], ["y3", "row 9", "-99", "--missing"]),
        (with_cell(9, slice(7, 100)), [], ["y3", "row 9", "'9'"]),
        (with_cell("l"), [], ["y3", "row 9", "'l'"]),
        (DATA.assign(shift=np.resize([1, 2], len(DATA))), [], ["shift", "--exclude", "--items"]),
        (DATA.iloc[:, :3], [], ["three items"]),
        (DATA.assign(group="all"), [], ["only one group"]),
        (DATA.assign(group=range(len(DATA))), [], ["limit"]),
        (DATA.assign(group=np.resize(["boy", "girl", "NA"], len(DATA))), [], ["'NA'", "--missing"]),
        (DATA.assign(group=["g3", *DATA["group"][1:]]), [], ["g3", "row 2", "too small"]),
        (DATA.rename(columns={"y2": "y1"}), [], ["y1", "rename"]),
        (DATA.rename(columns={"group": "groups"}), [], ["groups"]),
        (DATA.iloc[:0], [], ["no data"]),
        (pd.DataFrame(), [], ["empty"]),
        (pd.concat([DATA["group"], *[DATA[ITEMS].add_suffix(f"_{i}") for i in range(40)]], axis=1), [], ["limit"]),
        (DATA, ["--reference", "G3"], ["G3"]),
        (DATA, ["--items", "y1", "y2", "y33"], ["y33", "y3"]),
        (DATA, ["--items", "y1", "y2", "y2"], ["y2", "twice"]),
        (DATA, ["--items", "y9:y1"], ["y1:y9"]),
        (DATA, ["--exclude", "x*"], ["no column matches 'x*'"]),
        (DATA, ["--factor", "a=y1", "--factor", "b=y2,y3,y4"], ["not identified"]),
        (DATA, ["--factor", "a=y1-y4", "--factor", "b=y1-y4"], ["not identified"]),
        (
            DATA.assign(**{y: DATA[y].where((DATA["group"] == "g1") == (y < "y5")) for y in ITEMS}),
            [],
            ["not identified"],
        ),
    ],
)
def test_bad_files_name_the_cause(frame, options, words, tmp_path, capsys):
    frame.to_csv(tmp_path / "a.csv", index=False)
    message = refusal(capsys, "analyze", tmp_path / "a.csv", "--group", "group", *options)
    assert all(word in message for word in ["a.csv", *words]), message


def test_a_short_row_is_not_read_as_missing_answers(tmp_path):
    (tmp_path / "a.csv").write_text(PAPER_DATA.read_text() + "\ng1,1,0\n")
    with pytest.raises(simmi.InputError, match="row 1518 has 3 values"):
        read_responses(tmp_path / "a.csv", group="group")


def test_continuous_scores_are_read_exactly(tmp_path):
    scores = np.random.default_rng(0).normal(size=(40, 3))
    frame = pd.DataFrame(scores, columns=["a", "b", "c"]).assign(group=[1] * 20 + [2] * 20)
    for options in ({}, {"sep": ";", "decimal": ","}):
        frame.to_csv(tmp_path / "a.csv", **options)
        reading = read_responses(tmp_path / "a.csv", group="group", continuous=True)
        np.testing.assert_array_equal(reading.responses.scores.T, scores)


@given(
    st.text("éüÑ€½§±°µ™“”…x", min_size=1, max_size=6).map("a{}".format),
    st.sampled_from(["cp1252", "utf-8", "utf-16"]),
)
def test_any_label_survives_its_encoding(tmp_path_factory, label, encoding):
    path = tmp_path_factory.mktemp("text") / "data.csv"
    DATA.replace({"group": {"g1": label}}).to_csv(path, index=False, encoding=encoding)
    assert assert_clean(path).responses.groups == (label, "g2")


def test_every_kind_of_data_in_memory():
    columns = {name: DATA[name].tolist() for name in DATA}
    answers = DATA[ITEMS].to_numpy()
    assert_clean(columns)
    assert_clean(pl.from_pandas(DATA))
    assert_clean(DATA.to_records(index=False))
    assert_clean(DATA.to_numpy(), names="group y1-y9")
    assert_clean(DATA, group=DATA["group"], exclude="group")
    assert_clean(np.ma.masked_equal(np.nan_to_num(answers, nan=7).astype(int), 7), group=pl.Series(columns["group"]))
    assert assert_clean(answers, group=columns["group"]).responses.items == tuple(ITEMS)


@pytest.mark.parametrize(
    ("data", "group", "words"),
    [
        (DATA[ITEMS].to_numpy(), ["a", "b"], "each of the 130 rows"),
        (DATA[ITEMS].to_numpy(), "group", "no column 'group'"),
        (DATA["y1"].to_numpy(), DATA["group"], "a column for each item"),
        (DATA[ITEMS], DATA["group"].iloc[::-1], "another order"),
        ({"group": ["a", "b"], "y1": [1]}, "group", "a value for every person"),
        (7, "group", "a data frame"),
        (PAPER_DATA, ["group", "y1"], "must name the column"),
    ],
)
def test_bad_data_in_memory(data, group, words):
    with pytest.raises(simmi.InputError, match=words):
        simmi.analyze(data, group=group)


@pytest.mark.parametrize(
    "options",
    [
        {"items": "y1:y9"},
        {"items": "Y?"},
        {"items": ["y1-y4", "y?"]},
        {"items": "y*", "exclude": "*]"},
        {"exclude": "y?[*"},
        {"exclude": "y1[seen]:y2[seen]"},
    ],
)
def test_ranges_and_patterns(options):
    """The group column stands among the items, and is passed over."""
    frame = DATA[[*ITEMS[:4], "group", *ITEMS[4:]]].assign(**{"y1[seen]": DATA["y2"], "y2[seen]": DATA["y1"]})
    assert assert_clean(frame, **options).left_out == ("y1[seen]", "y2[seen]")
