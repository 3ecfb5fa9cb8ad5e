"""Files as other programs export them. Those in user-files/ are simulated."""

import numpy as np
import pandas as pd
import pytest
from support import HERE, refusal

import simmi
from simmi.cli import main
from simmi.cli.parser import build_parser
from simmi.data.reader import read_responses
from simmi.report.common.reading import account

FILES = HERE / "user-files"
PLAIN = pd.read_csv(FILES / "plain.csv")
LONG = pd.read_csv(FILES / "long.csv")
LETTERS = pd.read_csv(FILES / "letters.csv")
ITEMS = list(PLAIN.columns[1:])
KEY = dict(zip(ITEMS, "CBDDBDBB"))
LONG_COLUMNS = ["id", "item", "resp"]


def read(source, **options):
    return read_responses(source, group="group", **options)


def assert_plain(source, **options):
    reading = read(source, **options)
    np.testing.assert_array_equal(reading.responses.scores.T, PLAIN[ITEMS])
    assert reading.responses.sizes.tolist() == [250, 250]
    return reading


def assert_refused(source, words, **options):
    with pytest.raises(simmi.InputError, match=words):
        read(source, **options)


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        "label-rows.csv",
        "footer-row.csv",
        "line-break-in-header.csv",
        "row-names.txt",
        "long.csv --long id item resp",
        "letters.csv --key C B D D B D B B",
        "compressed.csv.gz",
    ],
)
def test_each_export_reads_as_the_plain_file(arguments):
    options = vars(build_parser().parse_args(["analyze", *arguments.split(), "--group", "group"]))
    del options["command"], options["group"]
    assert_plain(FILES / options.pop("source"), **options)


# Rows that are not people


def test_rows_set_aside_are_named_and_still_counted():
    reading = read(FILES / "label-rows.csv")
    assert "not people: 2 ('Where do you live?'), 3 (" in account(reading)
    assert reading.n_rows == 502
    assert reading.responses.rows.tolist() == list(range(2, 502))
    assert read(FILES / "footer-row.csv").to_dict()["left_out"]["rows"] == [502]


@pytest.mark.parametrize(
    "footer",
    [
        ["Durchschnitt" + ",0.4" * 8],
        [",245" * 8],
        ["Mean" + ",0.4" * 8, "Min" + ",0" * 8, "Max" + ",1" * 8],
        ["Total" + ",245" * 8, "", "Exported on 3 May"],
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_footers(footer, suffix, tmp_path):
    path = written(tmp_path / "a.csv", PLAIN.to_csv(index=False) + "\n".join(footer))
    if suffix == ".xlsx":
        pd.read_csv(path).to_excel(path.with_suffix(suffix), index=False)
    assert len(assert_plain(path.with_suffix(suffix)).set_aside) == len(list(filter(None, footer)))


def test_label_rows_above_words_and_in_a_frame():
    assert_plain(pd.read_csv(FILES / "label-rows.csv"))
    questions = pd.DataFrame([{name: f"Question {name}" for name in PLAIN}])
    assert_plain(pd.concat([questions, PLAIN.replace({0: "No", 1: "Yes"})]))


def test_a_person_at_the_edge_is_never_set_aside():
    assert_refused(PLAIN.astype(object).mask((PLAIN.index == 0)[:, None] & (PLAIN.columns != "group"), "x"), "'x'")
    assert_refused(PLAIN.assign(group=[*PLAIN["group"][:-1], "suoth"]), "too small")
    assert not assert_plain(PLAIN.assign(name=["Max", *map("p{}".format, range(499))])).set_aside


def test_rows_of_the_input_are_counted_as_other_programs_count_them(tmp_path):
    frame = PLAIN.assign(comment="two\n\nlines").sample(frac=1, random_state=0, ignore_index=True).astype(object)
    frame.loc[[3, 70]] = None
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    for source in (frame, tmp_path / "a.csv", tmp_path / "a.xlsx"):
        reading = read(source)
        assert reading.n_rows == 500
        np.testing.assert_array_equal(reading.responses.scores.T, frame.loc[reading.responses.rows, ITEMS])


def test_scores_and_tables_are_written_for_every_row(tmp_path, capsys):
    outputs = ["--scores", tmp_path / "scores.csv", "--export", tmp_path / "tables"]
    assert main(list(map(str, ["analyze", FILES / "label-rows.csv", "--group", "group", "--scan", *outputs]))) == 0
    assert "M(16)" in capsys.readouterr().out
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores[:2].isna().all(axis=None)
    np.testing.assert_allclose(scores[2:], simmi.analyze(PLAIN, group="group").scores, atol=1e-6)
    assert len(pd.read_csv(tmp_path / "tables/tests.csv")) == 16


def test_no_output_replaces_the_key_or_another_output(tmp_path):
    key = written(tmp_path / "key.csv", "CBDDBDBB")
    with pytest.raises(simmi.InputError, match="this job reads that file"):
        simmi.analyze(LETTERS, group="group", key=key, scores=key)
    with pytest.raises(simmi.InputError, match="need different files"):
        simmi.analyze(PLAIN, group="group", export=tmp_path / "a.xlsx", scores=tmp_path / "a.xlsx")


# Formats


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names_with_no_header_of_their_own(separator, tmp_path):
    PLAIN.to_csv(tmp_path / "a.txt", sep=separator, index_label=False)
    assert_plain(tmp_path / "a.txt")


def test_a_message_counts_the_lines_of_a_long_header(tmp_path):
    text = (FILES / "line-break-in-header.csv").read_text() + "south,1,0,1,1,0,1,1,x\n"
    assert_refused(written(tmp_path / "a.csv", text), r"'q8 \(1 point\)', row 510")


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zip"])
def test_compressed_text(suffix, tmp_path):
    path = tmp_path / f"a.tsv{suffix}"
    PLAIN.to_csv(path, sep="\t", index=False)
    assert_plain(path)
    path.write_bytes(path.read_bytes()[:-30])
    assert_refused(path, "cannot be read")


def test_numbers_as_mplus_writes_them(tmp_path):
    coded = PLAIN.assign(group=PLAIN["group"].eq("south")).astype(float)
    text = coded.to_string(header=False, index=False, float_format="%10.3f").replace("0.000", " .000")
    reading = assert_plain(written(tmp_path / "a.dat", text), names="group q1-q8")
    assert reading.responses.groups == ("0", "1")


def test_parquet_folders_and_indexes(tmp_path):
    PLAIN.to_parquet(tmp_path / "parts", partition_cols=["group"])
    assert_plain(tmp_path / "parts")
    PLAIN.assign(odd=PLAIN.index % 2).set_index(["odd", "group"]).to_parquet(tmp_path / "a.parquet")
    assert assert_plain(tmp_path / "a.parquet").left_out == ("odd",)
    (tmp_path / "empty").mkdir()
    assert_refused(tmp_path / "empty", "no Parquet files")


def test_a_sheet_by_name_or_number(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as writer:
        PLAIN.iloc[::20].to_excel(writer, sheet_name="Pilot", index=False)
        PLAIN.to_excel(writer, sheet_name="Main", index=False)
    assert_refused(path, "both hold data; choose with sheet=")
    assert "The sheet 'Main' was read" in account(assert_plain(path, sheet="main"))
    assert_plain(path, sheet=2)
    assert_refused(path, "Did you mean 'Main'", sheet="Mian")
    assert_refused(FILES / "plain.csv", "is for a workbook", sheet=1)


# A row for each answer


def test_long_rows_in_any_order_with_some_absent():
    shuffled = LONG.assign(seconds=range(len(LONG))).sample(frac=0.9, random_state=0, ignore_index=True)
    reading = read(shuffled, long=LONG_COLUMNS)
    expected = shuffled.pivot(index="id", columns="item", values="resp").fillna(-1)
    np.testing.assert_array_equal(reading.responses.scores.T, expected.loc[shuffled["id"][reading.responses.rows]])
    assert reading.n_rows == len(shuffled)


def test_long_identifiers_may_start_again_in_each_group():
    assert_plain(LONG.assign(id=LONG["id"] % 250), long=LONG_COLUMNS)


def test_long_with_a_key_and_a_choice_of_items():
    long = LETTERS.assign(q9="A").reset_index(names="id").melt(["id", "group"], var_name="item", value_name="resp")
    assert_plain(long, long=LONG_COLUMNS, key="CBDDBDBB", exclude="q9")


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("item", "q1", "row 601: person '100' answers 'q1' a second time"),
        ("group", "south", "row 601: the same person has another value in row 101"),
        ("id", None, "column 'id', row 601: the cell is blank"),
        ("resp", 7, "column 'q2', row 601: '7'"),
    ],
)
def test_faults_in_a_long_file(column, value, words):
    frame = LONG.astype(object)
    frame.loc[600, column] = value
    assert_refused(frame, words, long=LONG_COLUMNS)


# A key


@pytest.mark.parametrize(
    "text",
    [
        "CBDDBDBB\n",
        "C B D D B D B B",
        "\n".join(KEY.values()),
        "item;key\n" + "\n".join(f"{item};{answer}" for item, answer in reversed(KEY.items())),
        ",".join(KEY) + "\n" + ",".join(KEY.values()),
    ],
)
def test_a_key_in_a_file(text, tmp_path):
    assert_plain(LETTERS, key=str(written(tmp_path / "key.txt", text)))


def test_other_forms_of_a_key(tmp_path):
    assert_plain(LETTERS.assign(form="B", section=np.resize(["A", "B"], 500)), key="c,b,d,d,b,d,b,b")
    assert_plain(LETTERS, key=KEY)
    assert_plain(LETTERS.replace(dict(zip("ABCD", range(1, 5)))).assign(sex=1), key=[3, 2, 4, 4, 2, 4, 2, 2])
    pd.Series(KEY).to_excel(tmp_path / "key.xlsx", header=False)
    assert_plain(LETTERS, key=tmp_path / "key.xlsx")


def test_a_blank_is_missing_and_a_double_mark_is_wrong():
    frame = LETTERS.copy()
    frame.loc[20:22, "q1"] = [None, "9", "BC"]
    assert_refused(frame, "row 22: '9' is not an option", key=KEY)
    assert read(frame, key=KEY, missing=9).responses.scores[0, 20:23].tolist() == [-1, -1, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--key"),
        (["--key", "CBDDBDB"], "7 answers, for 8 items"),
        (["--key", "CBDDBDBE"], "column 'q8': nobody chose the key"),
        (["--key", "absent.txt"], "no such file"),
    ],
)
def test_a_key_that_does_not_fit(options, words, capsys):
    assert words in refusal(capsys, "analyze", FILES / "letters.csv", "--group", "group", *options)
