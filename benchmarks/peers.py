"""One replication's cost in simmi and in its peers, on one core, in one run.

simmi's time is that of `simmi.run` from start to end (generating, fitting, scoring, storing, summarising
and drawing) with kernels loaded, over its replications. A peer's is the fitting alone, of simmi's data.
"""

import os

os.environ["RAYON_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import shutil
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

from mirt.multigroup.dif import multigroup_dif

import simmi

HERE = Path(__file__).parent
# items: (simmi's replications, the peer's data sets, the goal)
SIZES = {9: (20_000, 12, 2000), 20: (4000, 6, 600), 40: (1000, 3, 400)}
ROUNDS = 3  # the two take turns, so that both meet the same state of the machine
R_SCRIPT = """
suppressMessages(library(mirt)); d <- read.csv(commandArgs(TRUE)[1]); k <- ncol(d) - 1
timed <- function(code) system.time(suppressMessages(code))[["elapsed"]]
m0 <- timed(fit <- multipleGroup(d[-1], 1, factor(d$group), verbose = FALSE,
                                 invariance = c(names(d)[-1], "free_means", "free_var")))
three <- timed(for (p in c("a1", "d")) DIF(fit, p, scheme = "drop", items2test = 1:3, verbose = FALSE))
cat(m0 + three * k / 3)
"""


def time_simmi(path, replications):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        study = simmi.run(path, out=folder, jobs=1, replications=replications, quiet=True)
        assert not study.summary["failed"].any()
        return (time.perf_counter() - started) / replications


def time_mirt(path, replication):
    data = simmi.generate(path, replication=replication)
    answers, groups = data.drop(columns="group").to_numpy(int), (data["group"] != "g1").to_numpy(int)
    started = time.perf_counter()
    for family in ("discrimination", "intercepts"):
        multigroup_dif(answers, groups, parameters=(family,))
    return time.perf_counter() - started


def time_r_mirt(path):
    """Scaled up from three items' releases. None without R and its mirt."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        simmi.generate(path, out=Path(folder, "data.csv"))
        done = subprocess.run(["Rscript", "-e", R_SCRIPT, Path(folder, "data.csv")], capture_output=True, text=True)
    return None if done.returncode else float(done.stdout.split()[-1])


def main():
    warnings.simplefilter("ignore")
    print("| Items | simmi | PyPI mirt | Times faster | Goal | R mirt | Times faster |\n|--:|--:|--:|--:|--:|--:|--:|")
    for items, (replications, data_sets, goal) in SIZES.items():
        path = HERE / f"bench-{items}.toml"
        time_simmi(path, 20), time_mirt(path, 1)
        ours, theirs = [], []
        for turn in range(ROUNDS):
            ours.append(time_simmi(path, replications))
            theirs += [time_mirt(path, r) for r in range(1 + turn, 1 + data_sets, ROUNDS)]
        simmi_time, mirt_time, r_time = statistics.mean(ours), statistics.mean(theirs), time_r_mirt(path)
        in_r = f"{r_time:.1f} s | {r_time / simmi_time:,.0f}" if r_time else "not installed | "
        print(
            f"| {items} | {simmi_time * 1e3:.3f} ms | {mirt_time:.2f} s | "
            f"{mirt_time / simmi_time:,.0f} | {goal:,} | {in_r} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
