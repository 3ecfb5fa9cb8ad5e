"""Runs lose nothing and mix nothing, however they are split, stopped or extended."""

import ctypes
import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from studies import DESIGN, GRID, SMALL, chunks, environment, snapshot, started, stored_counts, summary_of, wait_for
from support import refusal, scenario, write_toml

import simmi
from simmi.cli import main
from simmi.errors import Terminated
from simmi.simulation.running.workers import workers
from simmi.simulation.storage import store

LONG = DESIGN | {"replications": 1000}
posix_only = pytest.mark.skipif(os.name != "posix", reason="it uses POSIX signals or locks")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The folder of one undisturbed run. Tests that write use `finished`."""
    folder = tmp_path_factory.mktemp("whole")
    simmi.run(DESIGN, out=folder, jobs=1)
    return folder


@pytest.fixture
def whole_summary(whole):
    return (whole / "summary.csv").read_bytes()


@pytest.fixture
def finished(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "finished")


@pytest.fixture(scope="module")
def long_summary(tmp_path_factory):
    return summary_of(LONG, tmp_path_factory.mktemp("long"), jobs=2)


def test_summary_follows_from_the_records(whole):
    summary = simmi.open_study(whole).summary
    row = summary.query("cell == 2 and method == 'raykov-bh'").iloc[0]
    records = simmi.load(whole, cells=[2], methods=["raykov-bh"])
    scored = records.dropna(subset="flagged")
    scored = scored.assign(false=scored["flagged"] & ~scored["truth"], hits=scored["flagged"] & scored["truth"])
    counts = scored.groupby("replication")[["flagged", "false", "hits"]].sum().astype(float)
    false_share = counts["false"] / counts["flagged"].clip(lower=1)
    assert row["fdr"] == pytest.approx(false_share.mean())
    assert row["fdr_mcse"] == pytest.approx(false_share.sem())
    assert row["power"] == pytest.approx(counts["hits"].mean())
    assert row["failed"] == records["failure"].notna().sum() == 120 - len(counts)
    assert summary.query("cell == 1")["power"].isna().all()
    assert (whole / "power.png").exists() and (whole / "fdr.png").exists()


def test_jobs_change_nothing(whole_summary, tmp_path):
    assert summary_of(DESIGN, tmp_path, jobs=2) == whole_summary


def test_top_ups_compute_only_what_is_missing(whole_summary, tmp_path):
    part = DESIGN | {"replications": 50, "grid": GRID | {"sample.n": [400]}, "analysis": {"methods": ["raykov-bh"]}}
    summary_of(part, tmp_path)
    earlier = chunks(tmp_path)
    assert summary_of(DESIGN, tmp_path) == whole_summary
    grown = chunks(tmp_path)
    assert earlier.items() <= grown.items()
    assert sum(len(pd.read_parquet(path)) for path in (tmp_path / "chunks").iterdir()) == 4 * 3 * 120
    assert summary_of(DESIGN, tmp_path) == whole_summary
    assert chunks(tmp_path) == grown


def test_asking_for_less_loses_nothing(finished):
    study = simmi.run(DESIGN | {"grid": GRID | {"sample.n": [400]}}, out=finished, replications=10)
    assert study.summary["sample.n"].tolist() == [400] * 6 + [100] * 6
    assert stored_counts(finished) == [120] * 12


def test_shards_in_one_folder_or_several(whole_summary, tmp_path):
    for number in (1, 2, 3):
        together = summary_of(DESIGN, tmp_path / "one", shard=f"{number}/3")
        assert summary_of(DESIGN, tmp_path / str(number), shard=f"{number}/3") != whole_summary
    assert together == whole_summary
    folders = [str(tmp_path / name) for name in ("1", "2", "3", "one")]
    assert main(["report", *folders, "--out", str(tmp_path / "merged")]) == 0
    assert (tmp_path / "merged/summary.csv").read_bytes() == whole_summary


@pytest.mark.parametrize("changes", [{"seed": 2}, {"test": {"items": 7}}, {"analysis": {"level": 0.1}}])
def test_another_design_is_refused(changes, finished, tmp_path, capsys):
    before = snapshot(finished)
    message = refusal(capsys, "run", write_toml(tmp_path / "s.toml", DESIGN | changes), "--out", finished)
    assert next(iter(changes)) in message and "another --out" in message
    assert snapshot(finished) == before


def test_another_revision_is_refused(finished, monkeypatch):
    monkeypatch.setattr("simmi.methods.catalogue.FITS_REVISION", 0)
    with pytest.raises(simmi.InputError, match="another revision of raykov-bh"):
        simmi.run(DESIGN, out=finished)


def test_a_damaged_chunk_is_named_and_recomputed(whole_summary, finished, capsys):
    victim = next(finished.glob("chunks/*.parquet"))
    content = bytearray(victim.read_bytes())
    content[len(content) // 2] ^= 1
    victim.write_bytes(content)
    with pytest.raises(simmi.InputError, match=victim.name):
        simmi.load(finished)
    assert summary_of(DESIGN, finished) == whole_summary
    assert capsys.readouterr().err.count(victim.name) == 1


def test_a_full_disk_stops_cleanly(whole_summary, tmp_path, monkeypatch, capsys):
    def full(self, chunk):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write_toml(tmp_path / "s.toml", DESIGN)
    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "add", full)
        assert main(["run", str(path), "--out", str(tmp_path / "out"), "--jobs", "2"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert summary_of(DESIGN, tmp_path / "out") == whole_summary


@posix_only
@pytest.mark.parametrize("number", [errno.ENOLCK, 524])
def test_a_file_system_with_no_locks(number, tmp_path, monkeypatch):
    def no_locks(descriptor, operation):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", no_locks)
    for shard in ("1/2", "2/2"):
        simmi.run(SMALL, out=tmp_path, replications=60, shard=shard, jobs=1)
    assert stored_counts(tmp_path) == [60]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop_a_run(number, tmp_path):
    """Signal a run once it has stored something, and give its exit status once its workers have gone."""
    before = len(chunks(tmp_path / "out"))
    run = started(LONG, tmp_path, "--jobs", "2")
    wait_for(lambda: len(chunks(tmp_path / "out")) > before)
    children = psutil.Process(run.pid).children(recursive=True)
    assert children
    run.send_signal(number)
    assert "Traceback" not in run.communicate()[1]
    wait_for(lambda: not any(map(is_alive, children)))
    return run.returncode


@posix_only
def test_signals_leave_no_worker_and_lose_nothing(long_summary, tmp_path):
    assert stop_a_run(signal.SIGKILL, tmp_path) == -signal.SIGKILL
    assert stop_a_run(signal.SIGTERM, tmp_path) == 143
    assert stop_a_run(signal.SIGINT, tmp_path) == 130
    twins = [started(LONG, tmp_path, "--jobs", "1") for _ in range(2)]
    for twin in twins:
        errors = twin.communicate()[1]
        assert twin.returncode == 0, errors
    assert (tmp_path / "out/summary.csv").read_bytes() == long_summary


def signal_that_is_wrapped(model, options):
    """As when it lands in Python code that a kernel has called."""
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt as stop:
        raise SystemError("a kernel returned a result with an exception set") from stop


def signal_that_is_dropped(model, options):
    """As when it lands in a callback of the compiler."""
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()
    raise simmi.errors.NoSolution("the work went on")


@posix_only
@pytest.mark.parametrize("decide", [signal_that_is_wrapped, signal_that_is_dropped])
def test_sigterm_inside_compiled_code_stops_the_run(decide, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("simmi.methods.raykov.decide", decide)
    with pytest.raises(Terminated):
        simmi.run(SMALL, out=tmp_path, jobs=1)
    assert not chunks(tmp_path)
    assert "Traceback" not in capsys.readouterr().err


class ProcessCluster:
    """A Dask scheduler and its workers, on the loopback address only."""

    def __init__(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.folder = folder
        self.address = f"tcp://127.0.0.1:{port}"
        self.processes = []
        self.start("scheduler", "--port", str(port))

    def start(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        process = subprocess.Popen(command, cwd=self.folder, env=environment(), stderr=subprocess.DEVNULL)
        self.processes.append(process)
        return process

    def add_worker(self):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny")


@pytest.fixture
def cluster(tmp_path):
    cluster = ProcessCluster(tmp_path)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def test_a_dask_cluster_that_loses_a_worker_and_gains_one(whole_summary, cluster, tmp_path):
    """The first worker dies in its first task, and only then is the second started."""
    from distributed import Client

    first = cluster.add_worker()
    with Client(cluster.address, timeout=120) as client:
        client.wait_for_workers(1)
        client.run(exec, "import os, simmi.methods.raykov as method; method.decide = lambda *_, **__: os._exit(1)", {})
    run = started(DESIGN, tmp_path, "--scheduler", cluster.address)
    wait_for(lambda: first.poll() is not None or run.poll() is not None)
    assert first.poll() == 1, "the only worker was given no task"
    cluster.add_worker()
    errors = run.communicate(timeout=180)[1]
    assert run.returncode == 0, errors
    assert (tmp_path / "out/summary.csv").read_bytes() == whole_summary


def name_of_worker(task):
    from distributed import get_worker

    time.sleep(0.02)
    return get_worker().name


def test_a_dask_worker_that_joins_late_shares_the_work():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        workers(1, cluster.scheduler_address) as each,
    ):
        results = each(name_of_worker, range(10_000))
        first = next(results)
        cluster.scale(2)
        assert any(name != first for name in results)


def test_precision_in_place_of_a_count(tmp_path):
    design = DESIGN | {"precision": {"mcse": 0.018, "max_replications": 600}}
    first = summary_of(design, tmp_path / "a")
    summary_of(design, tmp_path / "b", shard="1/2")
    assert summary_of(design, tmp_path / "b", jobs=2) == first == summary_of(design, tmp_path / "a")
    summary = pd.read_csv(tmp_path / "a/summary.csv")
    precise = summary[["fdr_mcse", "power_mcse"]].max(axis=1) <= 0.018
    assert (precise | (summary["replications"] == 600)).all()
    assert summary["replications"].min() == 200 and summary["replications"].max() == 600


def test_dry_run_writes_nothing_and_knows_what_is_left(finished, tmp_path):
    fresh = simmi.run(DESIGN, out=tmp_path / "new", dry_run=True).cells
    assert not (tmp_path / "new").exists()
    assert fresh["replications"].tolist() == [120] * 4
    true_bytes = sum(path.stat().st_size for path in finished.glob("chunks/*"))
    assert 0.5 < fresh["bytes"].sum() / true_bytes < 2
    top_up = simmi.run(DESIGN, out=finished, replications=130, dry_run=True).cells
    assert top_up["replications"].tolist() == [10] * 4


@pytest.mark.parametrize(
    "shape",
    [{}, {"missing__rate": 0.5, "test__link": "probit"}, {"test__indicators": "continuous"}],
)
def test_replaying_a_replication_gives_its_statistics(shape, tmp_path):
    design = scenario(
        replications=3,
        test__loadings={"uniform": [0.7, 1.3]},
        sample__means=[0, 0.2, -0.2],
        sample__n=500,
        **shape,
    )
    stored = simmi.run(design, out=tmp_path / "out").load(methods=["stepwise"]).query("replication == 3")
    path = write_toml(tmp_path / "s.toml", design)
    assert main(["generate", str(path), "--replication", "3", "--out", str(tmp_path / "r.csv")]) == 0
    spec = simmi.Scenario.read(design).cells[0].settings.spec
    tests = simmi.analyze(tmp_path / "r.csv", group="group", model=spec.model, link=spec.link).tests
    assert np.array_equal(tests[["statistic", "p", "evidence"]], stored[["statistic", "p", "evidence"]])
