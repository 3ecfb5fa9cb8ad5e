"""Verdicts scored against the truth, as the rows of a chunk. docs/store.md describes the columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from simmi.methods.verdict import Verdict
from simmi.models.core.specification import Specification
from simmi.simulation.generating.population import Truth
from simmi.simulation.storage.labels import Labels, labels_for, labels_to_json

PARAMETER_COUNTS = ("true_positives", "false_positives", "positives", "negatives")
ITEM_COUNTS = tuple(f"item_{name}" for name in PARAMETER_COUNTS)
SCHEMA = pa.schema(
    [
        ("replication", pa.int32()),
        ("method", pa.string()),
        ("failure", pa.string()),
        ("unit", pa.string()),
        ("labelling", pa.int16()),
        ("statistic", pa.list_(pa.float64())),
        ("df", pa.list_(pa.int16())),
        ("p", pa.list_(pa.float64())),
        ("flagged", pa.list_(pa.bool_())),
        ("boundary", pa.list_(pa.bool_())),
        ("evidence", pa.list_(pa.float64())),
        ("truth", pa.list_(pa.bool_())),
        ("item_truth", pa.list_(pa.bool_())),
        ("latent_mean", pa.float64()),
        ("latent_mean_lower", pa.float64()),
        ("latent_mean_upper", pa.float64()),
        ("true_latent_mean", pa.float64()),
        ("effect_size", pa.float64()),
        ("rejected", pa.bool_()),
        ("at_boundary", pa.bool_()),
        *[(name, pa.int16()) for name in PARAMETER_COUNTS + ITEM_COUNTS],
    ]
)

Columns = dict[str, Any]  # by name: an array or a list, with a row for each outcome. One that is left out is null.


class Outcome(NamedTuple):
    """What one method made of one replication."""

    replication: int
    items: tuple[str, ...]  # the data set's names for them
    truth: Truth | None  # None if the generator failed
    verdict: Verdict | str  # or the reason for having none


class _Shape(NamedTuple):
    """Outcomes of one shape fill the same columns, with lists of one length."""

    items: tuple[str, ...]
    has_truth: bool
    has_parameter_truth: bool
    unit: str | None  # None for a failure


def records(outcomes: Mapping[str, Sequence[Outcome]], spec: Specification) -> pa.Table:
    """The rows for each method's outcomes. The table's metadata lists the labels that `labelling` points to."""
    labellings: list[Labels] = []
    positions: dict[tuple[str, ...], int] = {}
    batches = []
    for method, methods_outcomes in outcomes.items():
        for shape, alike in _by_shape(methods_outcomes).items():
            if shape.items not in positions:
                positions[shape.items] = len(labellings)
                labellings.append(labels_for(shape.items, spec))
            position = positions[shape.items]
            columns = _columns(shape, alike, labellings[position])
            columns["method"] = [method] * len(alike)
            columns["labelling"] = np.full(len(alike), position, np.int16)
            arrays = [_array(columns.get(field.name), field.type, len(alike)) for field in SCHEMA]
            batches.append(pa.record_batch(arrays, schema=SCHEMA))
    return pa.Table.from_batches(batches, SCHEMA).replace_schema_metadata({"labels": labels_to_json(labellings)})


def _by_shape(outcomes: Sequence[Outcome]) -> dict[_Shape, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        has_parameter_truth = outcome.truth is not None and outcome.truth.parameters is not None
        unit = None if isinstance(outcome.verdict, str) else outcome.verdict.unit
        # A plain tuple, since this runs for every replication.
        groups[outcome.items, outcome.truth is not None, has_parameter_truth, unit].append(outcome)
    return {_Shape(*shape): alike for shape, alike in groups.items()}


def _columns(shape: _Shape, outcomes: Sequence[Outcome], labels: Labels) -> Columns:
    truths: list[Any] = [outcome.truth for outcome in outcomes]
    verdicts: list[Any] = [outcome.verdict for outcome in outcomes]
    columns: Columns = {"replication": np.array([outcome.replication for outcome in outcomes])}
    if shape.has_truth:
        columns["item_truth"] = np.array([truth.items for truth in truths])
        columns["true_latent_mean"] = np.array([truth.latent_mean for truth in truths])
        columns["effect_size"] = np.array([truth.effect_size for truth in truths])
    if shape.has_parameter_truth:
        columns["truth"] = np.array([truth.parameters for truth in truths])
    if shape.unit is None:
        columns["failure"] = verdicts
    else:
        columns |= _verdict_columns(verdicts)
        columns |= _scores(shape.unit, columns, labels)
    return columns


def _verdict_columns(verdicts: Sequence[Verdict]) -> Columns:
    flagged = np.array([verdict.flagged for verdict in verdicts])
    boundary = np.zeros_like(flagged)
    for row, verdict in enumerate(verdicts):
        if verdict.boundary:
            boundary[row, list(verdict.boundary)] = True
    columns = {
        "unit": [verdict.unit for verdict in verdicts],
        "statistic": np.array([verdict.statistic for verdict in verdicts]),
        "df": np.array([verdict.df for verdict in verdicts]),
        "p": np.array([verdict.p for verdict in verdicts]),
        "flagged": flagged,
        "boundary": boundary,
        "latent_mean": np.array([verdict.latent_mean for verdict in verdicts]),
        "latent_mean_lower": _null_for_nan([verdict.latent_mean_lower for verdict in verdicts]),
        "latent_mean_upper": _null_for_nan([verdict.latent_mean_upper for verdict in verdicts]),
        "rejected": flagged.any(axis=1),
        "at_boundary": boundary.any(axis=1),
    }
    evidence = [verdict.evidence for verdict in verdicts]
    if any(entries is not None for entries in evidence):
        no_evidence = np.full(flagged.shape[1], np.nan)
        columns["evidence"] = np.array([no_evidence if entries is None else entries for entries in evidence])
    return columns


def _null_for_nan(values: list[float]) -> pa.Array:
    return pa.array(values, pa.float64(), from_pandas=True)


def _scores(unit: str, columns: Columns, labels: Labels) -> Columns:
    """The counts of right and wrong flags, at each level at which the verdicts can be held against the truth."""
    flagged = columns["flagged"]
    tested = columns["df"] > 0
    scores: Columns = {}
    if unit == "parameter":
        if "truth" in columns:
            scores.update(zip(PARAMETER_COUNTS, _counts(flagged, tested, columns["truth"])))
        flagged = labels.by_item(flagged)
        tested = labels.by_item(tested)
    if unit != "model":
        scores.update(zip(ITEM_COUNTS, _counts(flagged, tested, columns["item_truth"])))
    return scores


def _counts(flagged: np.ndarray, tested: np.ndarray, biased: np.ndarray) -> list[np.ndarray]:
    """For each row, in the order of `PARAMETER_COUNTS`."""
    true_positives = flagged & biased
    false_positives = flagged & ~biased
    negatives = tested & ~biased
    return [entries.sum(axis=1) for entries in (true_positives, false_positives, biased, negatives)]


def _array(values: Any, kind: pa.DataType, rows: int) -> pa.Array:
    if values is None:
        return pa.nulls(rows, kind)
    if pa.types.is_list(kind):
        offsets = np.arange(rows + 1, dtype=np.int32) * values.shape[1]
        return pa.ListArray.from_arrays(offsets, pa.array(values.ravel(), kind.value_type))
    return pa.array(values, kind)
