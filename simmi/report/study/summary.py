"""A study's summary, arranged for showing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from simmi.errors import InputError, suggestion
from simmi.report.common.document import Block, Lead
from simmi.report.common.progress import duration
from simmi.report.common.wording import count_of
from simmi.simulation.outcomes.summary import in_a_table
from simmi.simulation.storage.manifest import Manifest

MEASURE_NAMES = {
    "fdr": "false discovery rate",
    "fwer": "familywise error rate",
    "false_positive_rate": "false positive rate",
    "power": "power",
    "any_power": "power to find any",
    "all_power": "power to find all",
    "rejection_rate": "rejection rate",
    "latent_mean_bias": "bias of the focal latent mean",
    "latent_mean_rmse": "RMSE of the focal latent mean",
    "latent_mean_coverage": "coverage of the focal latent mean",
}
# What a terminal shows; the files have all.
_MOST_ROWS = 90
_MOST_REASONS = 6
_MEGABYTE = 1e6


def measure_name(column: str) -> str:
    name = MEASURE_NAMES[column.removeprefix("item_")]
    return f"{name} (items)" if column.startswith("item_") else name


def value_text(value: Any) -> str:
    """A grid value as it was written."""
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _estimate_text(value: float, error: float) -> str:
    if pd.isna(value):
        return ""
    if pd.isna(error):
        return f"{value:z.3f}"
    return f"{value:z.3f} ({error:.3f})"


@dataclass(frozen=True, eq=False, repr=False)
class StudyTables:
    manifest: Manifest
    summary: pd.DataFrame
    failures: pd.DataFrame
    lost: int  # replications, over cells and methods, that an earlier summary covers and no chunk holds

    @cached_property
    def varied(self) -> list[str]:
        """The grid keys that tell cells apart, sample.n first. One that only follows an earlier key is left out."""
        cells = self.summary.drop_duplicates("cell")
        keys: list[str] = []
        told_apart = 1
        for key in sorted(self.manifest.grid_keys, key=lambda key: key != "sample.n"):
            with_this_key = len(cells[[*keys, key]].drop_duplicates())
            if with_this_key > told_apart:
                keys.append(key)
                told_apart = with_this_key
        return keys

    @property
    def methods(self) -> list[str]:
        return list(self.summary["method"].unique())

    @cached_property
    def level(self) -> float | None:
        """The nominal level; None if the grid varies it."""
        levels = {cell.value("analysis.level") for cell in self.manifest.cells}
        return levels.pop() if len(levels) == 1 else None

    def rows_where(self, values: Mapping[str, Any]) -> pd.DataFrame:
        """The summary's rows that have these values of grid keys."""
        rows = self.summary
        for key, value in values.items():
            if key not in self.manifest.grid_keys:
                raise InputError(f"'{key}' is not a key of the grid. {suggestion(key, self.manifest.grid_keys)}")
            rows = rows[rows[key] == in_a_table(value)]
            if rows.empty:
                raise InputError(f"no cell has {key} = {value}")
        return rows

    def has(self, column: str) -> bool:
        """Whether any cell and method has a value of the measure."""
        return column in self.summary and bool(self.summary[column].notna().any())

    def _has_without(self, present: str, absent: str) -> bool:
        return bool((self.summary[present].notna() & self.summary[absent].isna()).any())

    def column_for(self, measure: str) -> str:
        """The item-level measure, if that is the only one on which all methods can be compared."""
        by_item = f"item_{measure}"
        return by_item if by_item in self.summary and self._has_without(by_item, measure) else measure

    @property
    def headline_columns(self) -> list[str]:
        columns = [column for column in map(self.column_for, ("fdr", "power")) if self.has(column)]
        if self._has_without("rejection_rate", "item_fdr"):  # a test of a whole model has no other rate
            columns.append("rejection_rate")
        return columns

    def readable(self, columns: list[str]) -> pd.DataFrame:
        """Each measure with its Monte Carlo error in brackets."""
        table = self.summary[["cell", *self.manifest.grid_keys, "method", "replications", "failed"]].copy()
        for key in self.manifest.grid_keys:
            table[key] = table[key].map(value_text)
        for name in columns:
            table[name] = list(map(_estimate_text, self.summary[name], self.summary[f"{name}_mcse"]))
        return table if table["failed"].any() else table.drop(columns="failed")


def shortfall_blocks(study: StudyTables) -> list[Block]:
    """A warning if the tables rest on fewer replications than there were, or than were asked for."""
    if study.lost:
        return [
            f"Replications are missing: the folder's summary.csv covered {study.lost:,} more, counted over cells and "
            "methods, than are stored. The results here rest on those that are stored."
        ]
    asked_for = study.manifest.replications_asked_for or 0
    short = study.summary[study.summary["replications"] < asked_for]
    if short.empty:
        return []
    return [
        f"Replications are missing in {count_of(short['cell'].nunique(), 'cell')}: the latest run asked for "
        f"{asked_for:,}, and as few as {short['replications'].min():,} are stored. A run or a shard is unfinished, "
        "chunks have been lost, or that run left out the cell or method."
    ]


def failure_blocks(study: StudyTables, most_reasons: int) -> list[Block]:
    if study.failures.empty:
        return []
    reasons = study.failures.groupby(["method", "reason"], as_index=False)["count"].sum()
    reasons = reasons.sort_values("count", ascending=False, kind="stable")
    failed = count_of(int(reasons["count"].sum()), "verdict")
    text = f"{failed} failed. They are counted, left out of the rates, and never redrawn."
    if len(reasons) > most_reasons:
        text += f" The commonest {most_reasons} reasons follow; failures.csv has all, by cell."
    return [text, reasons.head(most_reasons)]


def summary_blocks(study: StudyTables) -> list[Block]:
    table = study.readable(study.headline_columns)
    note = "Monte Carlo errors are in brackets."
    if len(table) > _MOST_ROWS:
        note += f" These are the first {_MOST_ROWS} of {len(table):,} rows."
    title: list[Block] = [Lead(study.manifest.title)] if study.manifest.title else []
    return [*title, table.head(_MOST_ROWS), note, *shortfall_blocks(study), *failure_blocks(study, _MOST_REASONS)]


def forecast_blocks(cells: pd.DataFrame, jobs: int) -> list[Block]:
    megabytes = cells["bytes"] / _MEGABYTE
    table = cells.drop(columns=["seconds", "bytes"]).map(value_text)
    table = table.assign(core_seconds=cells["seconds"], megabytes=megabytes)
    lead = (
        f"{count_of(len(cells), 'cell')}, with up to {cells['replications'].sum():,} replications left to do: "
        f"about {duration(cells['seconds'].sum() / jobs)} on {count_of(jobs, 'core')}, "
        f"and {megabytes.sum():,.1f} MB of disk. Nothing was written."
    )
    return [table, Lead(lead)]
