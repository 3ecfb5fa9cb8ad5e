"""Error rates, power and the accuracy of the latent mean, with their Monte Carlo errors.

Tallies are whole numbers, so a summary is the same to the last bit in whatever order chunks arrive.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simmi.simulation.storage.records import ITEM_COUNTS, PARAMETER_COUNTS

# The stored columns that a tally reads.
COLUMNS = (
    "replication",
    "method",
    "failure",
    "latent_mean",
    "latent_mean_lower",
    "latent_mean_upper",
    "true_latent_mean",
    "effect_size",
    "rejected",
    "at_boundary",
    *PARAMETER_COUNTS,
    *ITEM_COUNTS,
)
# Each takes a replication's counts: hits (true positives), false alarms, and the truly biased and the clean entries.
# None means that the replication has no say. The FDR is that of Benjamini and Hochberg (1995).
MEASURES: dict[str, Callable[[int, int, int, int], float | None]] = {
    "fdr": lambda hits, false_alarms, biased, clean: false_alarms / (hits + false_alarms) if false_alarms else 0.0,
    "fwer": lambda hits, false_alarms, biased, clean: float(false_alarms > 0),
    "false_positive_rate": lambda hits, false_alarms, biased, clean: false_alarms / clean if clean else None,
    "power": lambda hits, false_alarms, biased, clean: hits / biased if biased else None,
    "any_power": lambda hits, false_alarms, biased, clean: float(hits > 0) if biased else None,
    "all_power": lambda hits, false_alarms, biased, clean: float(hits == biased) if biased else None,
}
_UNIT = 1e-6  # real numbers are summed as whole multiples of this, far below any Monte Carlo error


class Estimate(NamedTuple):
    value: float
    mcse: float  # its Monte Carlo standard error


def mean_and_error(weighted: Iterable[tuple[float | None, int]]) -> Estimate:
    """The mean of values that each occur so many times, and their SD over the root of the count."""
    pairs = [(value, count) for value, count in weighted if value is not None and count]
    n = sum(count for _, count in pairs)
    if not n:
        return Estimate(math.nan, math.nan)
    mean = math.fsum(value * count for value, count in pairs) / n
    squares = math.fsum((value - mean) ** 2 * count for value, count in pairs)
    return Estimate(mean, math.sqrt(squares / (n - 1) / n) if n > 1 else math.nan)


def _share(count: int, out_of: int) -> Estimate:
    return mean_and_error([(1.0, count), (0.0, out_of - count)])


def _mean_from_sums(n: int, total: int, squares: int) -> Estimate:
    """As `mean_and_error`, from the sum of n whole numbers and the sum of their squares."""
    mean = total / n if n else math.nan
    error = math.sqrt((n * squares - total**2) / (n * n * (n - 1))) if n > 1 else math.nan
    return Estimate(mean, error)


@dataclass
class _ExactSums:
    """Sums of powers of real numbers, in multiples of `_UNIT`. Python's integers neither round nor overflow."""

    n: int = 0
    total: int = 0
    squares: int = 0
    fourth_powers: int = 0

    def add(self, values: np.ndarray) -> None:
        """NaN is passed over."""
        multiples = np.rint(values[np.isfinite(values)] / _UNIT).astype(np.int64).tolist()
        squares = [multiple * multiple for multiple in multiples]
        self.n += len(multiples)
        self.total += sum(multiples)
        self.squares += sum(squares)
        self.fourth_powers += sum([square * square for square in squares])

    def mean(self) -> Estimate:
        mean = _mean_from_sums(self.n, self.total, self.squares)
        return Estimate(mean.value * _UNIT, mean.mcse * _UNIT)

    def root_mean_square(self) -> Estimate:
        """By the delta method, the error of a root is the mean square's error over twice the root."""
        mean_square = _mean_from_sums(self.n, self.squares, self.fourth_powers)
        root = math.sqrt(mean_square.value)
        error = mean_square.mcse / (2 * root) if root else mean_square.mcse
        return Estimate(root * _UNIT, error * _UNIT)


@dataclass
class Tally:
    """Everything that the summary needs from one cell and method."""

    replications: int = 0
    rejected: int = 0
    at_boundary: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # by reason
    # How many replications had each set of counts, as `MEASURES` take them.
    parameter_counts: Counter[tuple[int, ...]] = field(default_factory=Counter)
    item_counts: Counter[tuple[int, ...]] = field(default_factory=Counter)
    latent_mean_errors: _ExactSums = field(default_factory=_ExactSums)
    intervals: int = 0  # for the latent mean, where the true one is known
    covering_intervals: int = 0
    effect_sizes: _ExactSums = field(default_factory=_ExactSums)

    def add(self, records: pa.Table) -> None:
        self.replications += len(records)
        self.rejected += _count_true(records["rejected"])
        self.at_boundary += _count_true(records["at_boundary"])
        self.failures.update(_without_nulls(records["failure"]).to_pylist())
        self.parameter_counts.update(_scored_rows(records, PARAMETER_COUNTS))
        self.item_counts.update(_scored_rows(records, ITEM_COUNTS))
        self.effect_sizes.add(records["effect_size"].to_numpy())
        self._add_latent_means(records)

    def _add_latent_means(self, records: pa.Table) -> None:
        true_mean = records["true_latent_mean"].to_numpy()
        lower = records["latent_mean_lower"].to_numpy()
        upper = records["latent_mean_upper"].to_numpy()
        self.latent_mean_errors.add(records["latent_mean"].to_numpy() - true_mean)
        unknown = np.isnan(lower) | np.isnan(upper) | np.isnan(true_mean)
        self.intervals += int(np.count_nonzero(~unknown))
        self.covering_intervals += int(np.count_nonzero((lower <= true_mean) & (true_mean <= upper)))

    def estimates(self) -> dict[str, Estimate]:
        """By their columns in the summary."""
        estimates = {}
        for prefix, counter in (("", self.parameter_counts), ("item_", self.item_counts)):
            for name, measure in MEASURES.items():
                values = [(measure(*counts), times) for counts, times in counter.items()]
                estimates[prefix + name] = mean_and_error(values)
        estimates["rejection_rate"] = _share(self.rejected, out_of=self.replications - self.failures.total())
        estimates["latent_mean_bias"] = self.latent_mean_errors.mean()
        estimates["latent_mean_rmse"] = self.latent_mean_errors.root_mean_square()
        estimates["latent_mean_coverage"] = _share(self.covering_intervals, out_of=self.intervals)
        return estimates

    def row(self) -> dict[str, float]:
        """Its row of the summary."""
        row: dict[str, float] = {"replications": self.replications, "failed": self.failures.total()}
        for name, estimate in self.estimates().items():
            row[name] = estimate.value
            row[f"{name}_mcse"] = estimate.mcse
        row["effect_size"] = self.effect_sizes.mean().value
        row["at_boundary"] = self.at_boundary
        return row


def _count_true(column: pa.ChunkedArray) -> int:
    return sum(piece.true_count for piece in column.chunks)


def _without_nulls(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`drop_null` is slow enough to be worth avoiding in the two common cases."""
    if column.null_count == 0:
        return column
    if column.null_count == len(column):
        return column.slice(0, 0)
    return column.drop_null()


def _scored_rows(records: pa.Table, columns: Sequence[str]) -> Iterable[tuple[int, ...]]:
    """The rows of these columns, which are null together where a replication is not scored."""
    return zip(*(_without_nulls(records[name]).to_numpy().tolist() for name in columns))
