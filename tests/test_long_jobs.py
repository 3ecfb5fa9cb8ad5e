"""Cores, progress and Ctrl-C in `analyze`, and the shortcuts for large data."""

import _thread
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import HERE, model_of

import simmi
from simmi.api import patience
from simmi.data.responses import MISSING
from simmi.models.baseline import booklets
from simmi.models.categorical import blank_blocks, pieces
from simmi.models.core import job
from simmi.models.core.job import Job, Status, in_parallel
from simmi.models.fitting import model_for
from simmi.report.common import progress

PATIENCE = 60  # seconds; only a broken test waits so long


@pytest.fixture(autouse=True)
def threads_from_the_start(monkeypatch):
    monkeypatch.setattr(job, "_SECONDS_ON_ONE_CORE", 0.0)


def on_three_cores(work):
    return Job(lambda: 3).run(work)


def test_pieces_run_together_and_come_back_in_order():
    all_begun = threading.Barrier(3)

    def square(number):
        all_begun.wait(PATIENCE)
        return number**2

    assert on_three_cores(lambda: list(in_parallel(square, range(6)))) == [0, 1, 4, 9, 16, 25]


def test_outside_a_job_there_is_one_thread():
    assert set(in_parallel(lambda _: threading.get_ident(), range(5))) == {threading.get_ident()}


def test_an_error_in_a_piece_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        on_three_cores(lambda: list(in_parallel(lambda number: 1 / number, [2, 1, 0, 3])))


@pytest.fixture
def ctrl_c_is_heard():
    """Even if the tests run in the background, where the shell has it ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_waits_for_no_piece_and_the_rest_are_never_begun(ctrl_c_is_heard):
    may_end = threading.Event()
    has_ended = threading.Event()
    begun = []

    def piece(number):
        begun.append(number)
        if number == 0:
            _thread.interrupt_main()
        may_end.wait(PATIENCE)

    def work():
        try:
            list(in_parallel(piece, range(100)))
        finally:
            has_ended.set()

    with pytest.raises(KeyboardInterrupt):
        on_three_cores(work)
    assert not has_ended.is_set()
    may_end.set()
    assert has_ended.wait(PATIENCE)
    assert len(begun) <= 3


@pytest.mark.parametrize("case", ["sim_three_groups", "sim_graded"])
def test_the_number_of_cores_changes_no_bit(case):
    data = HERE / "reference" / case / "data.csv"
    on_one, on_three = (simmi.analyze(data, group="group", jobs=jobs, quiet=True).to_json() for jobs in (1, 3))
    assert on_one == on_three


@pytest.mark.parametrize("people", [60, 1000], ids=["with refits and careful fits", "with quick fits"])
def test_a_scan_in_batches_is_a_simulations_scan(people):
    changes = {"test": {"items": 12}, "sample": {"n": people}, "dif": {"items": [2], "threshold": 2.0}}
    in_a_worker = model_of(**changes).scan().releases
    in_batches = on_three_cores(model_of(**changes).scan).releases
    np.testing.assert_array_equal(in_batches.values, in_a_worker.values)
    np.testing.assert_array_equal(in_batches.loglik, in_a_worker.loglik)


@pytest.mark.parametrize("quick", [False, True], ids=["on the grid", "in bins"])
def test_the_information_is_the_sum_of_its_pieces(monkeypatch, quick):
    model = model_of(test={"items": 20}, sample={"n": 1000})
    whole = model.curvature(model.m0.values, quick)
    monkeypatch.setattr(pieces, "_LARGE", 0)
    monkeypatch.setattr(pieces, "_PATTERNS_IN_A_PIECE", 300)
    summed = model.curvature(model.m0.values, quick)
    assert summed.loglik == pytest.approx(whole.loglik, abs=1e-8)
    np.testing.assert_allclose(summed.gradient, whole.gradient, atol=1e-8)
    np.testing.assert_allclose(summed.information, whole.information, atol=1e-8)


def test_sorting_into_booklets_changes_no_evidence(monkeypatch):
    data = simmi.generate({"test": {"items": 12}, "sample": {"n": 1500}, "dif": {"items": [2], "threshold": 0.5}})
    booklet = np.arange(len(data)) % 3
    answers = data.drop(columns="group")
    data = pd.concat([data["group"], answers.mask(booklet[:, None] == np.arange(12) // 4)], axis=1)
    unsorted = simmi.analyze(data, group="group", quiet=True)
    monkeypatch.setattr(booklets, "_FEWEST_ITEMS", 0)
    monkeypatch.setattr(booklets, "_FEWEST_PATTERNS", 0)
    monkeypatch.setattr(booklets, "_LEAST_MISSING", 0)
    monkeypatch.setattr(booklets, "PATTERNS_AT_A_TIME", 50)
    in_booklets = simmi.analyze(data, group="group", quiet=True)
    np.testing.assert_allclose(in_booklets.tests["evidence"], unsorted.tests["evidence"], atol=1e-8)


def test_passing_over_blank_blocks_changes_no_bit(monkeypatch):
    complete = model_of(test={"items": 40}, sample={"n": 600})
    booklet = np.arange(complete.data.scores.shape[1]) % 4
    quarter = np.arange(40)[:, None] // 10
    is_given = (quarter == booklet) | (quarter == (booklet + 1) % 4)
    data = replace(complete.data, scores=np.where(is_given, complete.data.scores, np.int8(MISSING)))
    with_all = model_for(data, complete.spec).scan().releases
    monkeypatch.setattr(blank_blocks, "_FEWEST_ENTRIES", 0)
    model = model_for(data, complete.spec)
    assert model._release_problem.rows.shape[1] < model.m0.nearby.problem.rows.shape[1]
    np.testing.assert_array_equal(model.scan().releases.values, with_all.values)
    np.testing.assert_array_equal(model.scan().releases.loglik, with_all.loglik)


def test_booklets_come_together():
    booklet = np.arange(2000) % 4
    answers = np.where(booklet[:, None] == np.arange(80) // 20, 1, MISSING)
    assert np.count_nonzero(np.diff(booklet[booklets.booklet_order(answers)])) == 3


def test_a_log_names_the_stage_and_its_share(capsys):
    with progress.stage_bar(started=progress.time.monotonic()) as show:
        show(Status("Fitting releases", 1, 4))
    printed = capsys.readouterr()
    assert printed.err.startswith("Fitting releases: 25% done, ")
    assert printed.out == ""


def test_a_long_job_shows_its_stage(monkeypatch):
    was_shown = threading.Event()
    monkeypatch.setattr(patience, "_SECONDS_BEFORE_PROGRESS", 0.0)
    monkeypatch.setattr(progress._StageLog, "show", lambda _, status: status.stage == "Waiting" and was_shown.set())
    with patience.watched_job(jobs=None, quiet=False) as watched:
        watched.run(lambda: job.stage("Waiting"))
        assert was_shown.wait(PATIENCE)


def test_no_cores_is_refused():
    with pytest.raises(simmi.InputError, match="jobs= must be at least 1"):
        simmi.analyze("unread.csv", group="group", jobs=0)
