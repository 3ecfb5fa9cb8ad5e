"""No column or person is taken in or left out silently. The files in user-files/ are simulated."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from support import HERE, cli_json, refusal, scenario, shared

import simmi
from simmi.data.reader import read_responses

FILES = HERE / "user-files"
PLAIN = pd.read_csv(FILES / "plain.csv")
ITEMS = list(PLAIN.columns[1:])
IN_WORDS = dict(zip(ITEMS, ["ratio", "area", "angle", "mean", "root", "power", "limit", "slope"]))
COIN = np.random.default_rng(1).integers(2, size=len(PLAIN))
SCORES = pd.read_csv(HERE / "published/linear/p3_case_one/data.csv").iloc[::5].reset_index(drop=True)


def people(source, **options):
    """Everyone's group and answers, in an order that does not depend on the file's."""
    frame = read_responses(source, group="group", **options).responses.to_frame()
    return frame.sort_values(list(frame), ignore_index=True)


def assert_same_people(source, twin=PLAIN, **options):
    expected = people(twin, continuous=options.get("continuous", False))
    pd.testing.assert_frame_equal(people(source, **options), expected)


def assert_refused(source, words, **options):
    with pytest.raises(simmi.InputError, match=words):
        simmi.analyze(source, group="group", **options)


@pytest.mark.parametrize(
    ("name", "options", "twin"),
    [
        ("yes-is-1.sav", [], "plain.csv"),
        ("labelled-missing-group.sav", ["--missing", "9"], "plain.csv"),
        ("labelled-missing-group.sav", ["--missing", "refused"], "plain.csv"),
        ("missing-code-is-a-group.csv", ["--missing", "q1:q8=9"], "missing-code-is-a-group.twin.csv"),
        ("two-marks.csv", [], "plain.csv"),
        ("pattern-counts.csv", ["--frequency", "count"], "plain.csv"),
        ("covariate.csv", ["--exclude", "has_laptop"], "plain.csv"),
        ("excluded.csv", ["--exclude", "*_seen"], "plain.csv"),
        ("column-range.csv", ["--items", "m_score:c_score"], "plain.csv"),
    ],
)
def test_a_file_gives_its_twins_result(name, options, twin, capsys):
    def outcome(file, *options):
        result = cli_json(capsys, "analyze", FILES / file, "--group", "group", "--method", "raykov-bh", *options)
        statistics = [test["statistic"] for test in result["tests"]]
        return [*result["n"], *statistics, *np.ravel(result["m0"]["latent_means"])]

    assert outcome(name, *options) == pytest.approx(outcome(twin), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "cure"),
    [
        ("missing-code-is-a-group.csv", ["--missing", "9"], "--missing q1:q8=9"),
        ("pattern-counts.csv", [], "--frequency count"),
        ("pattern-counts.csv", ["--items", "q1-q8"], "--frequency count"),
        ("covariate.csv", [], "--exclude has_laptop"),
        ("excluded.csv", [], "--exclude q1_seen"),
        ("column-range.csv", [], "--exclude passed"),
        ("covariate.csv", ["--group", "has_laptop"], "--group takes one value"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cure(name, options, cure, capsys):
    assert cure in refusal(capsys, "analyze", FILES / name, "--group", "group", *options)


# Value labels


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta], ids=["sav", "dta"])
@pytest.mark.parametrize(
    ("one", "zero", "labels"),
    [
        (1, 2, {1: "Correct", 2: "Incorrect", 9: "Not reached"}),
        (0, 1, {0: "TRUE", 1: "FALSE"}),
        (1, 5, {1: "1. Yes, often", 5: "5. No, never", 8: "No answer"}),
        (1, 2, {1: "Selected", 2: "Not selected"}),
        (1, 2, {1: "I agree", 2: "I do not agree"}),
        (1, 2, {1: "Ja", 2: "Nein"}),
        (2, 1, {1: "No", 2: "Yes"}),
        (2, 1, {1: "Low", 2: "High"}),
    ],
)
def test_labels_decide_which_answer_is_scored_one(write, one, zero, labels, tmp_path):
    path = tmp_path / f"a.{write.__name__[-3:]}"
    write(PLAIN.replace({1: one, 0: zero}), str(path), variable_value_labels=dict.fromkeys(ITEMS, labels))
    assert_same_people(path)


def test_labels_may_differ_between_items(tmp_path):
    labels = {item: {0: "No", 1: "Yes"} for item in ITEMS} | {"q2": {1: "Yes", 2: "No"}}
    pyreadstat.write_sav(PLAIN.replace({"q2": {0: 2}}), str(tmp_path / "a.sav"), variable_value_labels=labels)
    assert_same_people(tmp_path / "a.sav")


def test_a_labelled_group_may_be_named_by_its_code():
    reading = read_responses(FILES / "labelled-missing-group.sav", group="group", missing=9, reference=2)
    assert reading.responses.groups == ("south", "north")
    assert reading.without_group == 60


# Missing codes


def with_code(code, groups, n_with_code):
    """`code` is one missing answer, and the group of the first people."""
    frame = PLAIN.assign(group=np.resize(groups, len(PLAIN))).astype(object)
    frame.loc[: n_with_code - 1, "group"] = code
    frame.loc[499, "q1"] = code
    return frame


@pytest.mark.parametrize(
    ("code", "groups", "n_with_code"),
    [(9, [1, 2], 20), (-99, [1, 2], 200), (9, ["north", "south"], 200), ("?", ["F", "M"], 200)],
)
def test_a_code_unlike_the_groups_is_missing(code, groups, n_with_code):
    reading = read_responses(with_code(code, groups, n_with_code), group="group", missing=code)
    assert reading.without_group == n_with_code


@pytest.mark.parametrize(
    ("code", "groups", "n_with_code"),
    [(9, [1, 2], 200), (9, [7, 8], 20), (9, [1, 20], 20), ("M", ["F", "X"], 200)],
)
def test_a_code_that_may_be_a_group_is_asked_about(code, groups, n_with_code):
    frame = with_code(code, groups, n_with_code)
    assert_refused(frame, f"is also the group of {n_with_code} people", missing=code)
    assert read_responses(frame, group="group", missing={"q*": code}).without_group == 0
    assert read_responses(frame, group="group", missing=code, reference=code).without_group == 0
    assert read_responses(frame, group="group", missing=[code, f"group={code}"]).without_group == n_with_code


@pytest.mark.parametrize(("code", "dtype"), [(-9.9, "float32"), (99999999, "float32"), (np.inf, float), (np.inf, str)])
@pytest.mark.parametrize("clean", [PLAIN, SCORES], ids=["binary", "continuous"])
def test_a_code_matches_however_it_is_stored(code, dtype, clean):
    name = clean.columns[1]
    column = clean[name].astype("float32").astype(float)
    coded = clean.assign(**{name: column.mask(clean.index < 9, code).astype(dtype)})
    blank = clean.assign(**{name: column.mask(clean.index < 9)})
    assert_same_people(coded, blank, missing=code, continuous=clean is SCORES)


# Marks


@pytest.mark.parametrize("marks", [[2] * 8, [1, 1, 3, 0.5, 1, 5, 1, 2.5]])
def test_items_worth_other_marks(marks):
    frame = PLAIN.assign(**(PLAIN[ITEMS] * marks))
    assert_same_people(frame)
    assert_same_people(frame.rename(columns=IN_WORDS), PLAIN.rename(columns=IN_WORDS))


@pytest.mark.parametrize("answers", [(-1, 1), (3, 4), ("A", "B"), (0, 9)])
def test_an_item_in_an_unknown_coding_is_not_left_out(answers):
    assert_refused(PLAIN.replace({"q3": dict(enumerate(answers))}), "column 'q3'")


# Frequencies

PATTERNS = pd.read_csv(FILES / "pattern-counts.csv")


def test_counts_are_noticed_whatever_their_name():
    assert_refused(PATTERNS.rename(columns={"count": "Anzahl"}), "frequency='Anzahl'")


def test_whole_numbers_beside_people_are_not_counts():
    assert_same_people(PLAIN.assign(siblings=np.arange(len(PLAIN)) % 5, id=range(len(PLAIN))))
    assert_same_people(PLAIN.assign(count=PLAIN[ITEMS].sum(axis=1)), exclude="count")


def test_a_count_is_no_missing_code_and_an_empty_row_is_nobody():
    nobody = PATTERNS.iloc[:1].assign(group="west", q1=7, count=0)
    assert_same_people(pd.concat([nobody, PATTERNS]), frequency="count", missing=50)


@pytest.mark.parametrize("count", [-1, 1.5, None, "many", np.inf, 1e8, 1e30])
def test_bad_counts_are_refused(count):
    frame = PATTERNS.astype({"count": object})
    frame.loc[3, "count"] = count
    assert_refused(frame, "row 4|past the limit", frequency="count")


def test_every_command_takes_frequencies():
    counted = SCORES.assign(freq=np.resize([1, 1, 3], len(SCORES)))
    expanded = SCORES.loc[SCORES.index.repeat(counted["freq"])]
    for outcome in (
        lambda data, **options: simmi.prediction_bias(data, criterion="y", **options).regressions,
        lambda data, **options: simmi.selection_accuracy(data, ratio=0.2, **options).table,
        lambda data, **options: simmi.sample_size(pilot=data, dif=0.3, large_sample=True, **options).curve,
    ):
        with pytest.raises(simmi.InputError, match="frequency='freq'"):
            outcome(counted, group="group")
        assert outcome(counted, group="group", frequency="freq").equals(outcome(expanded, group="group"))


# Covariates


@pytest.mark.parametrize(
    "frame",
    [
        PLAIN.rename(columns=IN_WORDS).assign(extra=COIN),
        PLAIN.assign(extra=COIN * 2),
        PLAIN.assign(extra=PLAIN["group"].eq("south").astype(int)),
        PLAIN.assign(extra=np.where(PLAIN["group"] == "south", COIN | np.roll(COIN, 1), COIN)),
        PLAIN.assign(extra1=COIN, extra2=np.roll(COIN, 7)),
        PLAIN.assign(extra=COIN, **(1 - PLAIN[ITEMS[::2]])),
    ],
    ids=["items in words", "0 or 2", "the group again", "differs by group", "two", "reverse-keyed items"],
)
def test_a_covariate_is_not_taken_for_an_item(frame):
    assert_refused(frame, "exclude=.*extra")
    assert len(read_responses(frame, group="group", items="*").responses.items) == frame.shape[1] - 1


def test_weak_or_oddly_named_items_are_still_items():
    assert people(PLAIN.assign(q9=COIN)).shape[1] == 10
    assert people(PLAIN.rename(columns={"q4": "bonus"})).shape[1] == 9
    assert people(PLAIN.assign(**(1 - PLAIN[ITEMS[::2]])).rename(columns=IN_WORDS)).shape[1] == 9


@pytest.mark.parametrize("test", [{}, {"indicators": "continuous", "criterion": True}])
def test_generated_data_are_always_read_whole(test):
    design = scenario(sample__n=15) | {"test": test | {"loadings": [0.01, -1.0, 1.5, 0.01, 1.0, 2.0]}}
    for replication in range(1, 11):
        frame = simmi.generate(design, replication=replication)
        assert people(frame, continuous=bool(test)).shape == frame.shape


@pytest.mark.parametrize("case", ["math_exam", "spisa_economy", "msatb", "fims_4groups", "verbal_aggression"])
def test_real_tests_are_read_whole(case):
    frame = pd.read_csv(shared(f"reference/{case}/data.csv"))
    assert people(frame).shape == frame.shape


def test_an_identifier_is_no_indicator():
    numbers = np.random.default_rng(2).permutation(len(SCORES))
    frame = SCORES.assign(row=SCORES.groupby("group").cumcount() + 1, StudentID=numbers)
    assert simmi.prediction_bias(frame, group="group", criterion="y").reading.left_out == ("row", "StudentID")


@pytest.mark.parametrize("extra", [np.random.default_rng(2).permutation(len(SCORES)), (SCORES["z1"] > 1).astype(int)])
def test_a_covariate_is_no_indicator(extra):
    assert_refused(SCORES.assign(extra=extra), "exclude='extra'", model="linear")


@pytest.mark.parametrize("pattern", ["({:.2f})", "{:.2f}-", "{:.1%}", "$1,20{:.2f}"])
def test_scores_that_cannot_be_read_are_not_left_out(pattern):
    assert_refused(SCORES.assign(y=SCORES["y"].abs().map(pattern.format)), "column 'y'.*not a number", model="linear")


def test_scores_that_are_mostly_an_unknown_code_are_not_left_out():
    frame = SCORES.assign(z2=SCORES["z2"].astype(object).where(SCORES.index % 3 == 0, "?"))
    assert_refused(frame, "column 'z2'.*not a number", model="linear")


def test_dates_and_names_beside_scores_are_left_out():
    frame = SCORES.assign(born="01.02.2010", tested="2026-05-06", name="Ann")
    assert_same_people(frame, SCORES, continuous=True)


# Workbooks

SMALL = PLAIN.groupby("group").head(20)


def workbook(path, **cells):
    """SMALL as a workbook, with some cells replaced."""
    SMALL.to_excel(path, index=False, sheet_name="data")
    book = openpyxl.load_workbook(path)
    for address, value in cells.items():
        book["data"][address] = value
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"C5": "#DIV/0!"}, "column 'q2', row 5: .*#DIV/0!"),
        ({"A5": "#N/A"}, "column 'group', row 5: .*#N/A"),
        ({"C5": "=B5"}, "column 'q2', row 5: the formula =B5"),
        ({f"C{row}": f"=B{row}" for row in range(2, 42)}, "column 'q2', row 2: the formula"),
    ],
)
def test_a_cell_with_no_value_is_not_a_missing_answer(cells, words, tmp_path):
    assert_refused(workbook(tmp_path / "a.xlsx", **cells), words)


def test_errors_that_do_no_harm(tmp_path):
    path = workbook(tmp_path / "a.xlsx", C5="#N/A", J1="note", J2="late", J3="#REF!")
    assert read_responses(path, group="group", missing="#N/A").n_missing == 1


def test_a_formula_whose_stored_value_is_blank_is_a_missing_answer(tmp_path):
    unsaved = workbook(tmp_path / "a.xlsx", C5='=""')
    with zipfile.ZipFile(unsaved) as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as saved:
        for name in source.namelist():  # as Excel saves it
            saved.writestr(name, source.read(name).replace(b'<c r="C5">', b'<c r="C5" t="str">'))
    assert read_responses(tmp_path / "b.xlsx", group="group").n_missing == 1


def test_a_hidden_sheet_is_never_read(tmp_path):
    def with_hidden_copy(visible):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
            visible.to_excel(writer, sheet_name="new", index=False)
            SMALL.assign(q9=SMALL["q1"]).to_excel(writer, sheet_name="old", index=False)
            writer.book["old"].sheet_state = "hidden"
        return tmp_path / "a.xlsx"

    assert_same_people(with_hidden_copy(SMALL), SMALL)
    assert_refused(with_hidden_copy(pd.DataFrame({"notes": ["none"]})), "hidden sheet 'old'")
