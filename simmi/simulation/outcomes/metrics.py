"""Error rates and power with their Monte Carlo errors.

Tallies are whole numbers, so a summary is the same to the last bit in whatever order chunks arrive.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from simmi.simulation.storage.records import COUNT_COLUMNS

COLUMNS = (
    "replication", "method", "failure", "latent_mean", "true_latent_mean", "effect_size", "rejected", "at_boundary",
    *COUNT_COLUMNS,
)  # fmt: skip
# From a replication's true positives, false positives, positives and negatives. None: it has no say.
MEASURES: dict[str, Callable[[int, int, int, int], float | None]] = {
    "fdr": lambda found, false, real, null: false / (found + false) if false else 0.0,
    "fwer": lambda found, false, real, null: float(false > 0),
    "false_positive_rate": lambda found, false, real, null: false / null if null else None,
    "power": lambda found, false, real, null: found / real if real else None,
    "any_power": lambda found, false, real, null: float(found > 0) if real else None,
    "all_power": lambda found, false, real, null: float(found == real) if real else None,
}
_UNIT = 1e-6  # real numbers are summed as whole multiples of this


def mean_and_error(weighted: Iterable[tuple[float | None, int]]) -> tuple[float, float]:
    """The mean of values that each occur so many times, and their SD over the root of the count."""
    pairs = [(value, count) for value, count in weighted if value is not None and count]
    n = sum(count for _, count in pairs)
    if not n:
        return math.nan, math.nan
    mean = math.fsum(value * count for value, count in pairs) / n
    squares = math.fsum((value - mean) ** 2 * count for value, count in pairs)
    return mean, math.sqrt(squares / (n - 1) / n) if n > 1 else math.nan


@dataclass
class _Sums:
    n: int = 0
    total: int = 0
    squares: int = 0

    def add(self, values: np.ndarray) -> None:
        whole = np.rint(values[np.isfinite(values)] / _UNIT).astype(np.int64).tolist()
        self.n, self.total = self.n + len(whole), self.total + sum(whole)
        self.squares += sum([value * value for value in whole])

    def mean_and_error(self) -> tuple[float, float]:
        n = self.n
        error = math.sqrt((n * self.squares - self.total**2) / (n * n * (n - 1))) if n > 1 else math.nan
        return (self.total / n if n else math.nan) * _UNIT, error * _UNIT


@dataclass
class Tally:
    """Everything that the summary needs from one cell and method."""

    replications: int = 0
    rejected: int = 0
    at_boundary: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    counts: dict[str, Counter[tuple[int, ...]]] = field(default_factory=lambda: {"": Counter(), "item_": Counter()})
    bias: _Sums = field(default_factory=_Sums)
    effect_size: _Sums = field(default_factory=_Sums)

    def add(self, records: pa.Table) -> None:
        self.replications += len(records)
        if records["failure"].null_count < len(records):
            self.failures.update(records["failure"].drop_null().to_pylist())
        self.rejected += records["rejected"].to_pylist().count(True)
        self.at_boundary += records["at_boundary"].to_pylist().count(True)
        for counter, names in zip(self.counts.values(), (COUNT_COLUMNS[:4], COUNT_COLUMNS[4:])):
            scored = [records[name].drop_null() if records[name].null_count else records[name] for name in names]
            counter.update(zip(*(column.to_numpy().tolist() for column in scored)))
        self.bias.add(records["latent_mean"].to_numpy() - records["true_latent_mean"].to_numpy())
        self.effect_size.add(records["effect_size"].to_numpy())

    def row(self) -> dict[str, float]:
        failed = self.failures.total()
        estimates = {
            level + name: mean_and_error((measure(*counts), times) for counts, times in counter.items())
            for level, counter in self.counts.items()
            for name, measure in MEASURES.items()
        }
        accepted = self.replications - failed - self.rejected
        estimates["rejection_rate"] = mean_and_error([(1.0, self.rejected), (0.0, accepted)])
        estimates["latent_mean_bias"] = self.bias.mean_and_error()
        row: dict[str, float] = {"replications": self.replications, "failed": failed}
        for name, (mean, error) in estimates.items():
            row[name], row[f"{name}_mcse"] = mean, error
        return row | {"effect_size": self.effect_size.mean_and_error()[0], "at_boundary": self.at_boundary}
