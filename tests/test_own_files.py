"""In a folder, simmi replaces only what it wrote, and no summary with one of fewer replications."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from studies import SMALL, skip_drawing, snapshot, stored_counts, summary_of
from support import refusal, scenario, write_toml

import simmi
from simmi.cli import main

MINE = b"my own work\n"
TWO_CELLS = SMALL | {"grid": {"sample.n": [200, [300, 200]]}}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    simmi.run(TWO_CELLS, out=folder, jobs=1)
    return folder


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "finished")


@pytest.fixture
def clone(finished):
    """What git keeps of a study."""
    shutil.rmtree(finished / "chunks")
    return finished


@pytest.fixture(autouse=True)
def blank_figures(monkeypatch):
    skip_drawing(monkeypatch)


def put(path, content=MINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", ["summary.csv", "failures.csv", "power.png", "manifest.json", "simmi-written.txt"])
def test_a_run_keeps_a_strangers_file(name, tmp_path, capsys):
    path = write_toml(tmp_path / "s.toml", SMALL)
    mine = put(tmp_path / "out" / name)
    before = snapshot(tmp_path)
    message = refusal(capsys, "run", path, "--out", mine.parent)
    assert name in message and "--force" in message and "delete" not in message
    assert snapshot(tmp_path) == before
    simmi.run(path, out=mine.parent, force=True)
    assert mine.read_bytes() != MINE
    assert simmi.run(path, out=mine.parent).summary["replications"].tolist() == [10]


@pytest.mark.parametrize("content", [b'{"name": "an app"}', b'{"format": 7, "files": []}', b"[1, 2]"])
def test_another_programs_manifest_is_not_called_damaged(content, tmp_path, capsys):
    put(tmp_path / "out/manifest.json", content)
    path = write_toml(tmp_path / "s.toml", SMALL)
    assert "not written by simmi" in refusal(capsys, "run", path, "--out", tmp_path / "out")
    assert "not written by simmi" in refusal(capsys, "report", tmp_path / "out")


def test_a_damaged_manifest_is_rebuilt(finished):
    manifest = (finished / "manifest.json").read_bytes()
    put(finished / "manifest.json", manifest[:100])
    with pytest.raises(simmi.InputError, match="damaged"):
        simmi.run(TWO_CELLS, out=finished)
    (finished / "manifest.json").unlink()
    simmi.run(TWO_CELLS, out=finished)
    assert (finished / "manifest.json").read_bytes() == manifest


def test_a_run_deletes_only_its_own_abandoned_files(finished):
    mine = [put(finished / name) for name in (".notes.tmp", "chunks/.notes.tmp", "chunks/data.parquet", ".lock")]
    abandoned = put(finished / f"chunks/.simmi-{'0' * 32}.tmp")
    for path in [*mine, abandoned]:
        os.utime(path, (0, 0))
    simmi.run(TWO_CELLS, out=finished)
    assert [path.read_bytes() for path in mine] == [MINE] * 4
    assert not abandoned.exists()


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "tables/results.tex", "figures/power.pdf"])
def test_a_report_keeps_a_strangers_file(name, original, tmp_path, capsys):
    mine = put(tmp_path / name)
    before = snapshot(tmp_path)
    message = refusal(capsys, "report", original, "--out", tmp_path)
    assert name in message and "--force" in message
    assert snapshot(tmp_path) == before
    simmi.open_study(original).report(tmp_path, force=True)
    assert mine.read_bytes() != MINE


def test_the_same_report_again_works_beside_other_files(original, tmp_path):
    mine = [put(tmp_path / name) for name in ("manifest.json", "figures/mine.png")]
    study = simmi.open_study(original)
    assert study.report(tmp_path) == study.report(tmp_path)
    assert [path.read_bytes() for path in mine] == [MINE] * 2


def test_an_edited_summary_is_the_users(finished):
    summary = finished / "summary.csv"
    put(summary, summary.read_bytes().replace(b"raykov-bh", b"Raykov et al."))
    before = snapshot(finished)
    with pytest.raises(simmi.InputError, match=r"did not write summary\.csv.*force="):
        simmi.run(TWO_CELLS, out=finished, replications=20)
    with pytest.raises(simmi.InputError, match=r"did not write summary\.csv"):
        simmi.open_study(finished).report()
    assert snapshot(finished) == before


@pytest.mark.parametrize("name", ["simmi-written.txt", "summary.csv", "failures.csv", "power.png"])
def test_a_run_that_is_stopped_while_it_writes_resumes(name, finished, monkeypatch):
    def replace(self, target):
        if target.name == name:
            raise KeyboardInterrupt
        os.replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        simmi.run(TWO_CELLS, out=finished, replications=12)
    simmi.run(TWO_CELLS, out=finished, replications=14)
    assert stored_counts(finished) == [14, 14]


@pytest.mark.parametrize("smaller", [{"replications": 2}, {"replications": 50, "grid": {"sample.n": [200]}}])
def test_a_smaller_run_keeps_a_summary_whose_chunks_are_elsewhere(smaller, clone):
    before = snapshot(clone)
    with pytest.raises(simmi.InputError, match="covers more replications"):
        simmi.run(TWO_CELLS | smaller, out=clone)
    assert snapshot(clone) == before
    simmi.run(TWO_CELLS | smaller, out=clone, force=True)
    assert stored_counts(clone)[0] == smaller["replications"]


def test_shards_replace_such_a_summary_only_when_they_cover_it(clone, capsys):
    committed = (clone / "summary.csv").read_bytes()
    assert summary_of(TWO_CELLS, clone, shard="1/2", replications=12) == committed
    assert "are kept" in capsys.readouterr().err
    summary_of(TWO_CELLS, clone, shard="2/2", replications=12)
    assert stored_counts(clone) == [12, 12]


def test_cells_are_recognised_after_the_grid_grows(clone):
    grown = SMALL | {"grid": {"dif.threshold": [1, 0.6], "sample.n": [[300, 200], 200]}}
    summary_of(grown, clone)
    assert stored_counts(clone) == [10] * 4


def test_a_report_says_that_replications_have_gone_missing(finished, tmp_path, capsys):
    next(finished.glob("chunks/*.parquet")).unlink()
    before = snapshot(finished)
    assert "10 replications (over cells and methods) that are missing" in refusal(capsys, "report", finished)
    assert main(["report", str(finished), "--out", str(tmp_path / "elsewhere")]) == 0
    assert "Replications are missing" in capsys.readouterr().out
    assert "Replications are missing" in (tmp_path / "elsewhere/report.html").read_text(encoding="utf-8")
    assert snapshot(finished) == before
    (finished / "summary.csv").unlink()
    assert "Replications are missing in 1 cell" in str(simmi.open_study(finished))
    assert "missing" not in str(simmi.run(TWO_CELLS, out=finished))


@pytest.mark.parametrize("where", [{"test": {"file": "failures.csv"}}, {"grid": {"test.file": ["failures.csv"]}}])
def test_the_scenarios_item_file_is_never_replaced(where, tmp_path, capsys):
    items = put(tmp_path / "failures.csv", b"a,b\n1,0\n1,1\n1.5,-1\n")
    path = write_toml(tmp_path / "s.toml", scenario(test={}) | where)
    before = snapshot(tmp_path)
    assert "reads that file" in refusal(capsys, "generate", path, "--out", items)
    with pytest.raises(simmi.InputError, match="reads that file"):
        simmi.run(path, out=tmp_path, force=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_generate_leaves_no_half_file_on_a_full_disk(name, tmp_path):
    resource = pytest.importorskip("resource")
    mine = put(tmp_path / name)
    simmi.generate(SMALL)  # so that no kernel is cached under the limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            simmi.generate(SMALL, out=mine)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot(tmp_path) == {mine: MINE}
    assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(mine))
