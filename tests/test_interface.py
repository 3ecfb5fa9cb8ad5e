"""The public functions and the command line: their refusals and the files that they write."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from support import HERE, PAPER_DATA, ROOT, refusal

import simmi
from simmi.cli import main

SCORES = HERE / "published/linear/p3_case_one/data.csv"
PLAN = {"test": {"items": 6}, "dif": {"items": [2], "threshold": 0.8}}


def test_a_mistyped_keyword_is_refused():
    with pytest.raises(TypeError, match="powr"):
        simmi.sample_size(PLAN, powr=0.9)
    with pytest.raises(TypeError, match="ratios"):
        simmi.selection_accuracy(ROOT / "simmi/examples/millsap.toml", ratios=[0.1])


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(capsys):
    with pytest.raises(simmi.InputError, match=r"^level= must"):
        simmi.analyze(PAPER_DATA, group="group", level=5)
    assert "--level must" in refusal(capsys, "analyze", PAPER_DATA, "--group", "group", "--level", 5)


def test_every_function_takes_data_in_memory():
    frame = pd.read_csv(SCORES).iloc[::5]
    scores = frame.drop(columns="group")
    for outcome in (
        lambda data, **options: simmi.analyze(data, model="linear", **options).estimates,
        lambda data, **options: simmi.prediction_bias(data, criterion="y", **options).regressions,
        lambda data, **options: simmi.selection_accuracy(data, ratio=0.2, **options).table,
        lambda data, **options: (
            simmi.sample_size(pilot=data, dif=0.3, method="raykov-bh", large_sample=True, **options).curve
        ),
    ):
        expected = outcome(pl.from_pandas(frame), group="group")
        assert outcome(frame.to_dict("list"), group="group").equals(expected)
        assert outcome(scores.to_numpy(), group=frame["group"].to_numpy(), names=list(scores)).equals(expected)


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze", PAPER_DATA, "--group", "group", "--level", ".05", "--level", ".01"],
        ["prediction", SCORES, "--group", "group", "--criterion", "y", "--criterion", "z1"],
        ["run", "absent.toml", "--out", "a", "--out=b"],
    ],
)
def test_an_option_with_one_value_is_given_once(arguments, capsys):
    assert "is given twice" in refusal(capsys, *arguments)


def test_a_name_in_a_file_cannot_steer_the_terminal(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("group,\x1b[2Jq1\na,1\nb,0\n")
    assert r"(\x1b[2Jq1)" in refusal(capsys, "analyze", tmp_path / "a.csv", "--group", "group")


# Files that are written

WRITERS = [
    ("a.html", ["analyze", "{data}", "--group", "group", "--model", "linear", "--report"]),
    ("a.svg", ["prediction", "{data}", "--group", "group", "--criterion", "y", "--plot"]),
    ("a.svg", ["selection", "{data}", "--group", "group", "--plot"]),
    ("a.svg", ["samplesize", "--pilot", "{data}", "--group", "group", "--dif", ".3", "--large-sample", "--plot"]),
]


@pytest.mark.parametrize(("name", "command"), WRITERS)
def test_an_output_never_replaces_the_input(name, command, tmp_path, capsys):
    data = shutil.copy(SCORES, tmp_path / name)
    assert "reads that file" in refusal(capsys, *(word.format(data=data) for word in command), data)
    assert data.read_bytes() == SCORES.read_bytes()


def test_a_later_report_never_replaces_the_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SCORES, "a.html")
    analysis = simmi.analyze("a.html", group="group", model="linear")
    monkeypatch.chdir(ROOT)
    with pytest.raises(simmi.InputError, match="reads that file"):
        analysis.report(tmp_path / "a.html")


@pytest.mark.parametrize(("name", "command"), WRITERS[:2])
def test_an_output_arrives_by_renaming(name, command, tmp_path):
    """Writing in place would change the file's other name too."""
    output = tmp_path / name
    output.write_text("old")
    (tmp_path / "other").hardlink_to(output)
    assert main([*(word.format(data=SCORES) for word in command), str(output)]) == 0
    assert output.stat().st_size > 1000
    assert (tmp_path / "other").read_text() == "old"


# Stopping


def test_a_dead_worker_is_one_line(monkeypatch, capsys):
    def run(scenario, force):
        raise ChildProcessError("a worker died")

    monkeypatch.setitem(vars(simmi), "run", run)
    assert main(["run", "a.toml", "--force"]) == 1
    assert capsys.readouterr().err == "simmi: a worker died. Finished work is kept, and the same command resumes.\n"


PROGRAM = """
import runpy, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # even if the tests run in the background

def press():
    signal.raise_signal(signal.SIGINT)

def press_and_wrap():
    try:
        press()
    except KeyboardInterrupt as error:
        raise SystemError("returned a result with an exception set") from error

class PressOnImport:
    def __init__(self, module):
        self.module = module
    def find_spec(self, name, *rest):
        if name == self.module:
            press_and_wrap()

class PressInCallback:
    def __del__(self):
        press()

def lose_a_press_and_work(*data, **options):
    PressInCallback()
    for _ in range(2000):
        time.sleep(0.01)
    print("it ran to the end")

import simmi
{setup}
sys.argv = ["simmi", "analyze", "a.csv", "--group", "group"]
runpy.run_module("simmi", run_name="__main__")
"""


@pytest.mark.parametrize(
    "setup",
    [
        "sys.meta_path.insert(0, PressOnImport('argparse'))",
        "sys.meta_path.insert(0, PressOnImport('numpy'))",
        "simmi.analyze = lambda *data, **options: press_and_wrap()",
        "simmi.analyze = lose_a_press_and_work",
    ],
    ids=["at start", "in an import", "as another error's cause", "lost in a callback"],
)
def test_ctrl_c_is_one_line(setup):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(setup=setup)], capture_output=True, text=True)
    assert done.stderr == "simmi: stopped.\n"
    assert done.stdout == ""
    assert done.returncode == 128 + signal.SIGINT


def test_the_package_says_that_it_is_typed():
    assert Path(simmi.__file__).with_name("py.typed").exists()
