"""Runs lose nothing and mix nothing, however they are split, stopped or extended."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from support import HERE, refusal, scenario, write_toml

import simmi
from simmi.cli import main
from simmi.simulation.storage import store

GRID = {"sample.n": [100, 400], "dif.items": [[], [2]]}
DESIGN = scenario(replications=120, dif__threshold=0.6, grid=GRID)
LONG = DESIGN | {"replications": 2500}


def summary_of(design, folder, **options):
    simmi.run(design, out=folder, **{"jobs": 1} | options)
    return (folder / "summary.csv").read_bytes()


def chunks(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("chunks/*.parquet")}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return folder, summary_of(DESIGN, folder)


@pytest.fixture(scope="module")
def long_summary(tmp_path_factory):
    return summary_of(LONG, tmp_path_factory.mktemp("long"), jobs=2)


@pytest.fixture
def finished(whole, tmp_path):
    return shutil.copytree(whole[0], tmp_path / "finished")


def test_summary_follows_from_the_records(whole):
    study, rows = simmi.open_study(whole[0]), simmi.load(whole[0], cells=[2], methods=["raykov-bh"])
    scored = rows.dropna(subset="flagged").assign(
        false=lambda r: r["flagged"] & ~r["truth"], found=lambda r: r["flagged"] & r["truth"]
    )
    counts = scored.groupby("replication")[["flagged", "false", "found"]].sum().astype(float)
    share, row = (
        counts["false"] / counts["flagged"].clip(lower=1),
        study.summary.query("cell == 2 and method == 'raykov-bh'").iloc[0],
    )
    assert (row["fdr"], row["fdr_mcse"], row["power"]) == pytest.approx(
        (share.mean(), share.sem(), counts["found"].mean())
    )
    assert row["failed"] == rows["failure"].notna().sum() == 120 - len(counts)
    assert study.summary.query("cell == 1")["power"].isna().all()
    assert (whole[0] / "power.png").exists() and (whole[0] / "fdr.png").exists()


def test_jobs_and_top_ups_change_nothing(whole, tmp_path):
    assert summary_of(DESIGN, tmp_path / "two", jobs=2) == whole[1]
    part = DESIGN | {"replications": 50, "grid": GRID | {"sample.n": [400]}, "analysis": {"methods": ["raykov-bh"]}}
    summary_of(part, tmp_path / "grown")
    earlier = chunks(tmp_path / "grown")
    assert summary_of(DESIGN, tmp_path / "grown") == whole[1]
    assert earlier.items() <= (grown := chunks(tmp_path / "grown")).items()
    assert sum(len(pd.read_parquet(path)) for path in (tmp_path / "grown/chunks").iterdir()) == 4 * 3 * 120
    assert summary_of(DESIGN, tmp_path / "grown") == whole[1] and chunks(tmp_path / "grown") == grown


def test_asking_for_less_loses_nothing(finished):
    study = simmi.run(DESIGN | {"grid": GRID | {"sample.n": [400]}}, out=finished, replications=10)
    assert study.summary["sample.n"].tolist() == [400] * 6 + [100] * 6 and set(study.summary["replications"]) == {120}


def test_shards_in_one_folder_or_several(whole, tmp_path):
    for i in (1, 2, 3):
        together = summary_of(DESIGN, tmp_path / "one", shard=f"{i}/3")
        assert summary_of(DESIGN, tmp_path / str(i), shard=f"{i}/3") != whole[1]
    assert together == whole[1]
    assert (
        main(["report", *(str(tmp_path / name) for name in ("1", "2", "3", "one")), "--out", str(tmp_path / "merged")])
        == 0
    )
    assert (tmp_path / "merged/summary.csv").read_bytes() == whole[1]


@pytest.mark.parametrize("changes", [{"seed": 2}, {"test": {"items": 7}}, {"analysis": {"level": 0.1}}])
def test_another_design_is_refused(changes, whole, finished, tmp_path, capsys):
    before = (finished / "manifest.json").read_bytes()
    message = refusal(capsys, "run", write_toml(tmp_path / "s.toml", DESIGN | changes), "--out", finished)
    assert next(iter(changes)) in message and "another --out" in message
    assert (finished / "manifest.json").read_bytes() == before and (finished / "summary.csv").read_bytes() == whole[1]


def test_another_revision_is_refused(finished, monkeypatch):
    monkeypatch.setattr("simmi.methods.catalogue.FITS_REVISION", 0)
    with pytest.raises(simmi.InputError, match="another revision of raykov-bh"):
        simmi.run(DESIGN, out=finished)


def test_a_damaged_chunk_is_named_and_recomputed(whole, finished, capsys):
    victim = next(finished.glob("chunks/*.parquet"))
    content = bytearray(victim.read_bytes())
    content[len(content) // 2] ^= 1
    victim.write_bytes(content)
    with pytest.raises(simmi.InputError, match=victim.name):
        simmi.load(finished)
    assert summary_of(DESIGN, finished) == whole[1] and victim.name in capsys.readouterr().err


def test_a_full_disk_stops_cleanly(whole, tmp_path, monkeypatch, capsys):
    def full(self, chunk):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "add", full)
        assert (
            main(["run", str(write_toml(tmp_path / "s.toml", DESIGN)), "--out", str(tmp_path / "out"), "--jobs", "2"])
            == 1
        )
    assert "No space left" in capsys.readouterr().err
    assert summary_of(DESIGN, tmp_path / "out") == whole[1]


def started(tmp_path, *options):
    command = [
        sys.executable,
        "-m",
        "simmi",
        "run",
        write_toml(tmp_path / "s.toml", LONG),
        "--out",
        tmp_path / "out",
        *options,
    ]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
def test_signals_leave_no_worker_and_lose_nothing(long_summary, tmp_path):
    for number, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)):
        before, run = len(chunks(tmp_path / "out")), started(tmp_path, "--jobs", "2")
        wait_for(lambda before=before: len(chunks(tmp_path / "out")) > before)
        workers = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)
        assert "Traceback" not in run.communicate()[1] and run.returncode == status
        assert workers
        wait_for(lambda workers=workers: not any(map(is_alive, workers)))
    twins = [started(tmp_path, "--jobs", "1") for _ in range(2)]
    assert [(twin.communicate(), twin.returncode)[1] for twin in twins] == [0, 0]
    assert (tmp_path / "out/summary.csv").read_bytes() == long_summary


def test_a_dask_cluster_that_loses_a_worker(long_summary, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", Path(sys.executable).with_name("dask")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port)]] + [["worker", address, "--nthreads", "1", "--no-nanny"]] * 2
    cluster = [
        subprocess.Popen([dask, *command, *local], cwd=tmp_path, stderr=subprocess.DEVNULL) for command in commands
    ]
    try:
        run = started(tmp_path, "--scheduler", address)
        wait_for(lambda: len(chunks(tmp_path / "out")) > 2 or run.poll() is not None)
        cluster[-1].kill()
        assert (run.communicate(timeout=120), run.returncode)[1] == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert (tmp_path / "out/summary.csv").read_bytes() == long_summary


def test_precision_in_place_of_a_count(tmp_path):
    design = DESIGN | {"precision": {"mcse": 0.018, "max_replications": 600}}
    first = summary_of(design, tmp_path / "a")
    summary_of(design, tmp_path / "b", shard="1/2")
    assert summary_of(design, tmp_path / "b", jobs=2) == first == summary_of(design, tmp_path / "a")
    summary = pd.read_csv(tmp_path / "a/summary.csv")
    assert (summary[["fdr_mcse", "power_mcse"]].max(axis=1).le(0.018) | (summary["replications"] == 600)).all()
    assert summary["replications"].min() == 200 and summary["replications"].max() == 600


def test_dry_run_writes_nothing_and_knows_what_is_left(whole, finished, tmp_path):
    fresh = simmi.run(DESIGN, out=tmp_path / "new", dry_run=True).cells
    assert not (tmp_path / "new").exists() and fresh["replications"].tolist() == [120] * 4
    assert 0.5 < fresh["bytes"].sum() / sum(path.stat().st_size for path in whole[0].glob("chunks/*")) < 2
    assert simmi.run(DESIGN, out=finished, replications=130, dry_run=True).cells["replications"].tolist() == [10] * 4


@pytest.mark.parametrize(
    "shape", [{}, {"missing__rate": 0.5, "test__link": "probit"}, {"test__indicators": "continuous"}]
)
def test_replaying_a_replication_gives_its_statistics(shape, tmp_path):
    design = scenario(
        replications=3, test__loadings={"uniform": [0.7, 1.3]}, sample__means=[0, 0.2, -0.2], sample__n=500, **shape
    )
    stored = simmi.run(design, out=tmp_path / "out").load(methods=["stepwise"]).query("replication == 3")
    assert (
        main(
            [
                "generate",
                str(write_toml(tmp_path / "s.toml", design)),
                "--replication",
                "3",
                "--out",
                str(tmp_path / "r.csv"),
            ]
        )
        == 0
    )
    spec = simmi.Scenario.read(design).cells[0].settings.spec
    tests = simmi.analyze(tmp_path / "r.csv", group="group", model=spec.model, link=spec.link).tests
    assert np.array_equal(tests[["statistic", "p", "evidence"]], stored[["statistic", "p", "evidence"]])


def test_format_1_opens_whole():
    folder = HERE / "stores/format-1"
    expected = pd.read_csv(folder / "summary.csv")
    opened = simmi.open_study(folder).summary[expected.columns].astype({"sample.n": str})  # lists, as a CSV holds them
    pd.testing.assert_frame_equal(opened, expected, check_dtype=False)
    rows = simmi.load(folder)
    assert len(rows.drop_duplicates(["cell", "method", "replication"])) == expected["replications"].sum()
    assert rows["failure"].notna().sum() == expected["failed"].sum() > 0
