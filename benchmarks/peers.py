"""One replication's cost in simmi and in its peers, on one core, in one run.

simmi's time is that of `simmi.run` from start to end (generating, fitting, scoring, storing, summarising
and drawing) with kernels loaded, over its replications. A peer's is the fitting alone, of simmi's data.
"""

import os

# The libraries read these when they are imported.
os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import shutil
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

from mirt.multigroup.dif import multigroup_dif

import simmi


class Benchmark(NamedTuple):
    name: str  # of its scenario: the number of binary items, or "graded"
    replications: int  # for simmi, in each round
    data_sets: int  # for the peer, over all rounds
    goal: int  # times faster
    mirt_model: str = "2PL"

    @property
    def scenario(self) -> Path:
        return Path(__file__).with_name(f"bench-{self.name}.toml")


BENCHMARKS = [
    Benchmark("9", replications=20_000, data_sets=12, goal=3000),
    Benchmark("20", replications=4000, data_sets=6, goal=1500),
    Benchmark("40", replications=1000, data_sets=3, goal=800),
    Benchmark("graded", replications=2000, data_sets=3, goal=3000, mirt_model="GRM"),
]
ROUNDS = 3  # the two take turns, so that both meet the same state of the machine
# It prints the seconds for M0 and every release, scaled up from three items' releases.
R_SCRIPT = """
suppressMessages(library(mirt))
data <- read.csv(commandArgs(TRUE)[1])
items <- data[-1]
timed <- function(code) system.time(suppressMessages(code))[["elapsed"]]
m0 <- timed(fit <- multipleGroup(items, 1, factor(data$group), verbose = FALSE,
                                 invariance = c(names(items), "free_means", "free_var")))
intercepts <- grep("^d", colnames(coef(fit)[[1]][[1]]), value = TRUE)
three <- timed(for (p in list("a1", intercepts)) DIF(fit, p, scheme = "drop", items2test = 1:3, verbose = FALSE))
cat(m0 + three * ncol(items) / 3)
"""


def time_simmi(scenario: Path, replications: int) -> float:
    """Seconds for a replication, as are the next two."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        study = simmi.run(scenario, out=folder, jobs=1, replications=replications, quiet=True)
        assert not study.summary["failed"].any()
        return (time.perf_counter() - started) / replications


def time_mirt(benchmark: Benchmark, replication: int) -> float:
    data = simmi.generate(benchmark.scenario, replication=replication)
    answers = data.drop(columns="group").to_numpy(int)
    groups = (data["group"] != "g1").to_numpy(int)
    started = time.perf_counter()
    for family in ("discrimination", "intercepts"):
        multigroup_dif(answers, groups, model=benchmark.mirt_model, parameters=(family,))
    return time.perf_counter() - started


def time_r_mirt(scenario: Path) -> float | None:
    """None without R and its mirt."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        data_file = Path(folder, "data.csv")
        simmi.generate(scenario, out=data_file)
        process = subprocess.run(["Rscript", "-e", R_SCRIPT, data_file], capture_output=True, text=True)
    return None if process.returncode else float(process.stdout.split()[-1])


def measured_row(benchmark: Benchmark) -> list[str]:
    scenario = benchmark.scenario
    # Neither is timed on its first use.
    time_simmi(scenario, replications=20)
    time_mirt(benchmark, replication=1)

    simmi_times = []
    mirt_times = []
    data_sets = range(1, benchmark.data_sets + 1)
    for turn in range(ROUNDS):
        simmi_times.append(time_simmi(scenario, benchmark.replications))
        mirt_times += [time_mirt(benchmark, replication) for replication in data_sets[turn::ROUNDS]]
    simmi_time = statistics.mean(simmi_times)
    mirt_time = statistics.mean(mirt_times)
    r_time = time_r_mirt(scenario)
    return [
        benchmark.name,
        f"{simmi_time * 1e3:.3f} ms",
        f"{mirt_time:.2f} s",
        f"{mirt_time / simmi_time:,.0f}",
        f"{benchmark.goal:,}",
        f"{r_time:.1f} s" if r_time else "not installed",
        f"{r_time / simmi_time:,.0f}" if r_time else "",
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Items | simmi | PyPI mirt | Times faster | Goal | R mirt | Times faster |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for benchmark in BENCHMARKS:
        print(f"| {' | '.join(measured_row(benchmark))} |", flush=True)


if __name__ == "__main__":
    main()
