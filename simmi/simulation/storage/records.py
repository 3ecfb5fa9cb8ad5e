"""Verdicts scored against the truth, as the rows of a chunk. docs/store.md describes the columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from simmi.methods.verdict import Verdict
from simmi.models.core.specification import Specification
from simmi.simulation.generating.population import Truth

COUNTS = ("true_positives", "false_positives", "positives", "negatives")
COUNT_COLUMNS = (*COUNTS, *(f"item_{name}" for name in COUNTS))
SCHEMA = pa.schema(
    [
        ("replication", pa.int32()),
        ("method", pa.string()),
        ("failure", pa.string()),
        ("unit", pa.string()),
        ("statistic", pa.list_(pa.float64())),
        ("df", pa.list_(pa.int16())),
        ("p", pa.list_(pa.float64())),
        ("flagged", pa.list_(pa.bool_())),
        ("boundary", pa.list_(pa.bool_())),
        ("evidence", pa.list_(pa.float64())),
        ("truth", pa.list_(pa.bool_())),
        ("item_truth", pa.list_(pa.bool_())),
        ("latent_mean", pa.float64()),
        ("true_latent_mean", pa.float64()),
        ("effect_size", pa.float64()),
        ("rejected", pa.bool_()),
        ("at_boundary", pa.bool_()),
        *[(name, pa.int16()) for name in COUNT_COLUMNS],
    ]
)

# A replication, its truth (None if the generator failed), and a verdict or the reason for having none.
Outcome = tuple[int, Truth | None, Verdict | str]


def records(method: str, outcomes: Sequence[Outcome], spec: Specification) -> list[pa.RecordBatch]:
    alike: dict[tuple[Any, ...], list[Outcome]] = {}
    for outcome in outcomes:
        _, truth, verdict = outcome
        shape = (truth is None, truth is None or truth.parameters is None, getattr(verdict, "unit", None))
        alike.setdefault(shape, []).append(outcome)
    return [_batch(method, group, spec) for group in alike.values()]


def _batch(method: str, outcomes: Sequence[Any], spec: Specification) -> pa.RecordBatch:
    replications, truths, verdicts = zip(*outcomes)
    rows = len(replications)
    columns: dict[str, Any] = {"replication": np.array(replications), "method": [method] * rows}
    if truths[0] is not None:
        items, parameters, columns["true_latent_mean"], columns["effect_size"] = map(np.array, zip(*truths))
        columns["item_truth"] = items
        if truths[0].parameters is not None:
            columns["truth"] = parameters
    if isinstance(verdicts[0], str):
        columns["failure"] = verdicts
    else:
        columns |= _verdict_columns(verdicts)
        columns |= _scores(verdicts[0].unit, columns, spec)
    return pa.record_batch([_array(columns.get(field.name), field.type, rows) for field in SCHEMA], schema=SCHEMA)


def _verdict_columns(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    fields = dict(zip(Verdict._fields, zip(*verdicts)))
    columns: dict[str, Any] = {
        name: np.array(fields[name]) for name in ("statistic", "df", "p", "flagged", "latent_mean")
    }
    columns["unit"], columns["boundary"] = fields["unit"], np.zeros_like(columns["flagged"])
    for row, entries in enumerate(fields["boundary"]):
        if entries:
            columns["boundary"][row, list(entries)] = True
    if verdicts[0].evidence is not None:
        columns["evidence"] = np.array(fields["evidence"])
    return columns | {"rejected": columns["flagged"].any(axis=1), "at_boundary": columns["boundary"].any(axis=1)}


def by_item(entries: np.ndarray, spec: Specification) -> np.ndarray:
    """(rows, items): whether any of the item's parameters is true in (rows, parameters) `entries`."""
    owners = np.array([item for item, _, _ in spec.parameters])
    items = entries[:, : spec.n_items].copy()
    np.logical_or.at(items.T, owners[spec.n_items :], entries.T[spec.n_items :])
    return items


def _scores(unit: str, columns: dict[str, Any], spec: Specification) -> dict[str, np.ndarray]:
    flagged, tested = columns["flagged"], columns["df"] > 0
    scores: dict[str, np.ndarray] = {}
    if unit == "parameter":
        if "truth" in columns:
            scores |= zip(COUNTS, _counts(flagged, tested, columns["truth"]))
        flagged, tested = by_item(flagged, spec), by_item(tested, spec)
    if unit != "model":
        scores |= zip(COUNT_COLUMNS[4:], _counts(flagged, tested, columns["item_truth"]))
    return scores


def _counts(flagged: np.ndarray, tested: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    return [entries.sum(axis=1) for entries in (flagged & truth, flagged & ~truth, truth, tested & ~truth)]


def _array(values: Any, kind: pa.DataType, rows: int) -> pa.Array:
    if values is None:
        return pa.nulls(rows, kind)
    if pa.types.is_list(kind):
        offsets = np.arange(rows + 1, dtype=np.int32) * values.shape[1]
        return pa.ListArray.from_arrays(offsets, pa.array(values.ravel(), kind.value_type))
    return pa.array(values, kind)
