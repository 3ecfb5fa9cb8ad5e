"""Helpers for the tests of runs and their folders."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
from support import ROOT, scenario, write_toml

import simmi

GRID = {"sample.n": [100, 400], "dif.items": [[], [2]]}
DESIGN = scenario(replications=120, dif__threshold=0.6, grid=GRID)
SMALL = scenario(replications=10, analysis__methods=["raykov-bh"], dif__items=[2], dif__threshold=0.6)


def summary_of(design, folder, jobs=1, **options):
    """Run it, and give the bytes of summary.csv."""
    simmi.run(design, out=folder, jobs=jobs, **options)
    return (folder / "summary.csv").read_bytes()


def stored_counts(folder):
    return pd.read_csv(folder / "summary.csv")["replications"].tolist()


def chunks(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("chunks/*.parquet")}


def snapshot(folder):
    """Everything in the folder, to show that nothing changed."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def started(design, tmp_path, *options):
    """`simmi run` into tmp_path/out, as a process that heeds Ctrl-C even if the suite runs in the background."""
    path = tmp_path / "s.toml"
    if not path.exists():
        write_toml(path, design)
    command = [sys.executable, "-m", "simmi", "run", path, "--out", tmp_path / "out", *options]
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child inherits only an ignored signal
    try:
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment()
        )
    finally:
        signal.signal(signal.SIGINT, earlier)


def environment():
    """For a child process, so that it runs this checkout."""
    return os.environ | {"PYTHONPATH": str(ROOT)}


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def skip_drawing(monkeypatch):
    """Rendering figures would take most of a test's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, file, **options: file.write(b"a figure"))
