"""A study's summary, arranged for showing."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from simmi.errors import InputError, suggestion
from simmi.report.common.document import Block, Lead, count_of
from simmi.report.common.progress import duration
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
}


def value_text(value: Any) -> str:
    """A grid value as it was written."""
    return (
        f"{value:.10g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )


@dataclass(frozen=True, eq=False, repr=False)
class StudyTables:
    manifest: Manifest
    summary: pd.DataFrame
    failures: pd.DataFrame

    @cached_property
    def varied(self) -> list[str]:
        """The grid keys that tell cells apart. One that only follows an earlier key is left out."""
        cells = self.summary.drop_duplicates("cell")
        keys: list[str] = []
        for key in sorted(self.manifest.grid_keys, key=lambda key: key != "sample.n"):
            before = len(cells[keys].drop_duplicates()) if keys else 1
            if len(cells[[*keys, key]].drop_duplicates()) > before:
                keys.append(key)
        return keys

    @property
    def methods(self) -> list[str]:
        return list(self.summary["method"].unique())

    @cached_property
    def level(self) -> float | None:
        levels = {cell.design.get("analysis.level", 0.05) for cell in self.manifest.cells}
        return levels.pop() if len(levels) == 1 else None

    def rows_where(self, values: Mapping[str, Any]) -> pd.DataFrame:
        rows = self.summary
        for key, value in values.items():
            if key not in self.manifest.grid_keys:
                raise InputError(f"'{key}' is not a key of the grid. {suggestion(key, self.manifest.grid_keys)}")
            rows = rows[rows[key] == (json.dumps(value) if isinstance(value, list | dict) else value)]
            if rows.empty:
                raise InputError(f"no cell has {key} = {value}")
        return rows

    def column_for(self, measure: str) -> str:
        """The item-level measure, if that is the only one on which all methods can be compared."""
        by_item = f"item_{measure}"
        lacking = by_item in self.summary and (self.summary[measure].isna() & self.summary[by_item].notna()).any()
        return by_item if lacking else measure

    @property
    def headline_columns(self) -> list[str]:
        columns = [self.column_for("fdr"), self.column_for("power")]
        unscored = self.summary["item_fdr"].isna() & self.summary["rejection_rate"].notna()
        return [name for name in columns if self.summary[name].notna().any()] + ["rejection_rate"] * int(unscored.any())

    def readable(self, columns: list[str]) -> pd.DataFrame:
        """Each measure with its Monte Carlo error in brackets."""
        table = self.summary[["cell", *self.manifest.grid_keys, "method", "replications", "failed"]].copy()
        for key in self.manifest.grid_keys:
            table[key] = table[key].map(value_text)
        for name in columns:
            pairs = zip(self.summary[name], self.summary[f"{name}_mcse"])
            table[name] = [
                "" if pd.isna(mean) else f"{mean:z.3f}" + ("" if pd.isna(error) else f" ({error:.3f})")
                for mean, error in pairs
            ]
        return table if table["failed"].any() else table.drop(columns="failed")


def measure_name(column: str) -> str:
    name = MEASURE_NAMES[column.removeprefix("item_")]
    return f"{name} (items)" if column.startswith("item_") else name


def failure_blocks(study: StudyTables, most: int) -> list[Block]:
    if not len(study.failures):
        return []
    reasons = (
        study.failures.groupby(["method", "reason"], as_index=False)["count"]
        .sum()
        .sort_values("count", ascending=False, kind="stable")
    )
    more = f" The commonest {most} reasons follow; failures.csv has all, by cell." if len(reasons) > most else ""
    text = (
        f"{count_of(int(reasons['count'].sum()), 'verdict')} failed. They are counted, "
        f"left out of the rates, and never redrawn.{more}"
    )
    return [text, reasons.head(most)]


def summary(study: StudyTables, most_rows: int = 90) -> list[Block]:
    table = study.readable(study.headline_columns)
    blocks: list[Block] = [Lead(study.manifest.title)] if study.manifest.title else []
    more = f" These are the first {most_rows} of {len(table):,} rows." if len(table) > most_rows else ""
    return [*blocks, table.head(most_rows), f"Monte Carlo errors are in brackets.{more}", *failure_blocks(study, 6)]


def forecast(cells: pd.DataFrame, jobs: int) -> list[Block]:
    seconds, table = cells["seconds"].sum(), cells.drop(columns=["seconds", "bytes"]).map(value_text)
    lead = (
        f"{count_of(len(cells), 'cell')}, with up to {cells['replications'].sum():,} replications left to do: about "
        f"{duration(seconds / jobs)} on {count_of(jobs, 'core')}, and "
        f"{cells['bytes'].sum() / 1e6:,.1f} MB of disk. Nothing was written."
    )
    return [table.assign(core_seconds=cells["seconds"], megabytes=cells["bytes"] / 1e6), Lead(lead)]
