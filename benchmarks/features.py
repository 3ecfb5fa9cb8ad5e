"""Every feature, on a small and a large input, through Python and the command line.

    python benchmarks/features.py [replications] [commands] [files] [scale] [million]

With no argument, all but `million`. Kernels are compiled beforehand.
"""

import contextlib
import io
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyreadstat

import simmi
from simmi.cli import main as command_line
from simmi.data.reader import read_responses
from simmi.simulation.running.replicate import Task, chunk_for

BENCH_9 = Path(__file__).with_name("bench-9.toml").resolve()
METHODS = ["stepwise", "anchored", "wald2", "robust", "mantel-haenszel", "logistic"]
VARIANTS = {
    "raykov-bh, 2PL": {},
    "1PL": {"analysis.model": "1pl"},
    "probit": {"test.link": "probit"},
    "15% missing at random": {"missing.rate": 0.15},
    "missing by ability": {"missing.rate": 0.15, "missing.mechanism": "ability"},
    "booklets": {"missing.rate": 0.3, "missing.mechanism": "booklet"},
    "two factors": {"test.factors": 2},
    "three factors": {"test.factors": 3},
    "linear": {"test.indicators": "continuous", "dif.threshold": None, "dif.intercept": 0.2},
    **{name: {"analysis.methods": [name], "analysis.anchors": [1, 4, 8]} for name in METHODS},
    "all methods": {"analysis.methods": ["raykov-bh", "raykov-by", *METHODS], "analysis.anchors": [1, 4, 8]},
    "items drawn afresh": {"test.loadings": {"uniform": [0.8, 2.0]}, "test.thresholds": {"normal": [0, 1]}},
    "guessing and slipping": {"test.guessing": 0.2, "test.slipping": 0.05},
    "skewed trait": {"sample.distribution": "skewed"},
    "heavy-tailed trait": {"sample.distribution": "heavy-tailed"},
    "bimodal trait": {"sample.distribution": "bimodal"},
    "clusters": {"sample.cluster_size": 20, "sample.icc": 0.2},
    "testlets": {"test.testlets": 3, "test.testlet_variance": 0.5},
    "second dimension": {"second_dimension.items": [2, 3], "second_dimension.loading": 0.8},
}
GROWTH = {
    "items, 2 x 1,000 people": [(10, 1000, 2), (100, 1000, 2)],
    "groups, 15 items x 500 people each": [(15, 500, 2), (15, 500, 20)],
    "people, 25 items": [(25, 50_000, 2), (25, 500_000, 2)],
    "tiny samples, 10 items": [(10, 30, 2), (10, 300, 2)],
}


def design(items, n, groups=2):
    sample = {"n": n, "means": np.linspace(0, -0.4, groups)}
    dif = {"items": [3], "threshold": 0.4}
    return {"test": {"items": items}, "sample": sample, "dif": dif, "analysis": {"methods": ["raykov-bh"]}}


def seconds(function):
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        function()
    return time.perf_counter() - started


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def table(*header):
    print()
    row(*header)
    row("---", *["--:"] * (len(header) - 1))


def replication_time(content, changes):
    cell = simmi.Scenario.read(content).cells[0].changed(changes)

    def timed(count):
        return seconds(lambda: chunk_for(Task(cell, cell.methods, np.arange(1, count + 1)))) / count

    timed(1)  # it may compile
    once = timed(1)
    each = once if once > 0.3 else timed(max(2, int(0.4 / once)))
    return f"{each * 1e3:,.0f} ms" if each > 0.1 else f"{each * 1e3:.3g} ms"


def replications():
    table("One replication", "12 items, 2 x 600", "30 items, 2 x 1,500")
    for name, changes in VARIANTS.items():
        row(name, replication_time(design(12, 600), changes), replication_time(design(30, 1500), changes))
    row("four factors", replication_time(design(12, 600), {"test.factors": 4}), "")
    table("Ten times as many", "From, to", "raykov-bh", "stepwise")
    for name, shapes in GROWTH.items():
        sizes = [f"{a:,} to {b:,}" for a, b in zip(*shapes) if a != b]
        times = [
            [replication_time(design(*shape), {"analysis.methods": [m]}) for shape in shapes]
            for m in ("raykov-bh", "stepwise")
        ]
        row(name, *sizes, *(" to ".join(pair) for pair in times))


def watched(command):
    """A whole command's seconds, and the peak megabytes of its largest process."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "simmi", *shlex.split(command)], stdout=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, *(one.memory_info().rss for one in (process, *process.children())))
        with contextlib.suppress(psutil.TimeoutExpired):
            assert process.wait(0.05) == 0, command
            return time.perf_counter() - started, peak / 1e6


def commands():
    linear = {"test": {"items": 8, "indicators": "continuous", "criterion": True}}
    for name, content in {
        "small": design(9, 750),
        "large": design(60, 50_000),
        "few": linear | {"sample": {"n": 500}},
        "many": linear | {"sample": {"n": 500_000}},
        "mid": design(30, 2500),
    }.items():
        simmi.generate(content, out=f"{name}.csv")
    grid = {
        "sample.n": [200, 400, 800],
        "dif.threshold": [0.0, 0.5],
        "test.items": [6, 9],
        "seed": [1, 2],
        "analysis.level": [0.05, 0.1],
    }
    simmi.run(design(9, 300), out="one", replications=200, jobs=1)
    simmi.run(design(9, 300) | {"grid": grid}, out="five", replications=50, jobs=1)
    jobs = {
        "`--help`": "",
        "`analyze`, 9 items x 1,500 people": "analyze small.csv --group group",
        "the same with `--report`": "analyze small.csv --group group --report r.html",
        "`analyze`, 60 items x 100,000 people": "analyze large.csv --group group",
        "`analyze --model linear`, 8 x 1,000": "analyze few.csv --group group --model linear",
        "`prediction`, 8 x 1,000": "prediction few.csv --group group --criterion y",
        "`prediction`, 8 x 1,000,000": "prediction many.csv --group group --criterion y",
        "`selection`, linear, 8 x 1,000": "selection few.csv --group group",
        "`selection`, 30 binary items x 5,000": "selection mid.csv --group group",
        "`samplesize --large-sample`, 9 items": f"samplesize '{BENCH_9}' --large-sample",
        "`samplesize`, 9 items, all cores": f"samplesize '{BENCH_9}'",
        "`samplesize --large-sample`, a 30-item pilot": (
            "samplesize --pilot mid.csv --group group --dif 0.5 --large-sample"
        ),
        "`report`, 1 cell": "report one",
        "`report`, 48 cells by 5 keys": "report five",
    }
    for command in list(jobs.values())[2:5:2]:
        seconds(lambda command=command: command_line(shlex.split(command)))
    table("Job", "In Python, once loaded", "Whole command", "Peak memory")
    for name, command in jobs.items():
        inside, (whole, peak) = seconds(lambda command=command: command_line(shlex.split(command))), watched(command)
        row(name, f"{inside:.2f} s", f"{whole:.2f} s", f"{peak:,.0f} MB")


def files():
    writers = {
        "csv": lambda frame, path: frame.to_csv(path, index=False),
        "parquet": lambda frame, path: frame.to_parquet(path),
        "sav": pyreadstat.write_sav,
        "dta": lambda frame, path: frame.to_stata(path, write_index=False),
        "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    }
    table("Reading 20 items", "2,000 people", "20,000 people")
    for kind, write in writers.items():
        times = []
        for n in (1000, 1000, 10_000):
            write(simmi.generate(design(20, n)), path := f"data.{kind}")
            times.append(f"{seconds(lambda: read_responses(path, group='group')) * 1e3:,.0f} ms")
        row(kind, *times[1:])


def runs(jobs):
    table("`simmi run`", "Whole command", "Peak memory of a process")
    for name, command in jobs.items():
        whole, peak = watched(f"run {command} --quiet")
        row(name, f"{whole:.1f} s", f"{peak:,.0f} MB")


def scale():
    Path("wide.toml").write_text(
        f'replications = 5\n[test]\nitems = 6\n[grid]\n"sample.n" = {list(range(200, 300))}\nseed = {list(range(20))}\n'
    )
    jobs = {
        "bench-9, 10,000 replications, 1 job": f"'{BENCH_9}' --replications 10000 --jobs 1 --out a",
        "400,000, 1 job": f"'{BENCH_9}' --replications 400000 --jobs 1 --out b",
        "400,000, 2 jobs": f"'{BENCH_9}' --replications 400000 --jobs 2 --out c",
        "2,000 cells of 5 replications, `--dry-run`": "wide.toml --dry-run",
        "the run, on all cores": "wide.toml",
        "resuming it when finished": "wide.toml",
    }
    runs(jobs)


def million():
    command = f"'{BENCH_9}' --replications 1000000 --out m"
    runs({"bench-9, a million replications, all cores": command, "resuming it: reading and summarising": command})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (replications, commands, files, scale, million)}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for chosen in sys.argv[1:] or list(parts)[:-1]:
            parts[chosen]()
