"""What a results folder holds. A study only grows: cells and methods are added, never dropped.

Nothing here is validated against today's scenarios or methods, so a store opens whatever has become of them.
"""

import json
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any, Protocol

import simmi
from simmi.errors import InputError
from simmi.simulation.scenarios.cell import KEYS_THAT_COUNT_ITEMS, is_effort
from simmi.simulation.scenarios.scenario import Scenario
from simmi.simulation.scenarios.settings import Settings

FORMAT = 2
_LIBRARIES = ("numpy", "numba", "scipy", "pyarrow", "joblib")  # those whose versions are recorded
# So that a message stays on a line or two:
_MOST_DIFFERENCES_SHOWN = 4
_LONGEST_VALUE_SHOWN = 50


class Revised(Protocol):
    """A method, as far as a manifest knows it."""

    @property
    def name(self) -> str: ...
    @property
    def revision(self) -> str: ...


def default_of(key: str) -> Any:
    """The default of a scenario's dotted key; None if it has none."""
    table, _, name = key.rpartition(".")
    schema: Any = Settings
    if table:
        schema = getattr(Settings.model_fields.get(table), "annotation", None)
    field = getattr(schema, "model_fields", {}).get(name)
    if field is None or field.is_required():
        return None
    return field.get_default(call_default_factory=True)


@dataclass(frozen=True)
class StoredCell:
    id: str
    grid: dict[str, Any]  # as written
    design: dict[str, Any]  # see `Cell.design`
    methods: list[str]

    def value(self, key: str) -> Any:
        """The value of a dotted key, which may have joined the grid after this cell was run."""
        if key in self.grid:
            return self.grid[key]
        if key in self.design:
            return self.design[key]
        return default_of(key)


@dataclass(frozen=True)
class Manifest:
    format: int
    title: str
    scenario: dict[str, Any]  # the latest, as written
    grid_keys: list[str]
    revisions: dict[str, str]  # of the generator and of each method
    environments: list[dict[str, Any]]  # versions and machines
    cells: list[StoredCell]

    @property
    def replications_asked_for(self) -> int | None:
        """In each cell, by the latest run. None under a precision target, which fixes no count."""
        if "precision" in self.scenario or any(key.startswith("precision.") for key in self.grid_keys):
            return None
        return self.scenario.get("replications", default_of("replications"))

    def to_json(self) -> str:
        """One line for each cell."""
        content = asdict(self)
        cells = ",\n  ".join(json.dumps(cell) for cell in content.pop("cells"))
        head = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in content.items())
        return f'{{\n{head} "cells": [\n  {cells}\n ]\n}}\n'

    @classmethod
    def from_json(cls, text: bytes) -> "Manifest":
        content = json.loads(text)
        if content["format"] > FORMAT:
            raise InputError(f"it is in format {content['format']}, from a later simmi; upgrade to open it")
        content["cells"] = [StoredCell(**cell) for cell in content["cells"]]
        return cls(**content)

    def merged(self, other: "Manifest") -> "Manifest":
        """Both studies, this one's cells first. Refuses another design or other code."""
        grid_keys = _union(self.grid_keys, other.grid_keys)
        differences = _differences(self.cells[0].design, other.cells[0].design, grid_keys)
        if differences:
            raise InputError(f"it holds a different design ({differences})")
        self.require_revisions(other.revisions)
        cells = {cell.id: cell for cell in self.cells}
        for theirs in other.cells:
            ours = cells.get(theirs.id, theirs)
            cells[theirs.id] = replace(ours, methods=_union(ours.methods, theirs.methods))
        new_environments = [environment for environment in self.environments if environment not in other.environments]
        return replace(
            self,
            format=max(self.format, other.format),
            grid_keys=grid_keys,
            revisions=other.revisions | self.revisions,
            environments=other.environments + new_environments,
            cells=list(cells.values()),
        )

    def require_revisions(self, revisions: dict[str, str]) -> None:
        for name, theirs in revisions.items():
            ours = self.revisions.get(name, theirs)
            if ours != theirs:
                raise InputError(f"its results come from another revision of {name} ({theirs}, not {ours})")


def _union(first: Iterable[str], second: Iterable[str]) -> list[str]:
    """In the order of first appearance."""
    return list(dict.fromkeys([*first, *second]))


def _differences(ours: dict[str, Any], theirs: dict[str, Any], grid_keys: list[str]) -> str:
    """In words, where two designs differ in keys that the grid does not vary. Empty if they do not."""
    keys = _union(theirs, ours)
    varied = set(grid_keys)
    if "test.file" in varied:  # the file's columns stand in the design in its place
        varied |= {key for key in keys if key.startswith("test.")}
    if any(f"test.{name}" in varied for name in KEYS_THAT_COUNT_ITEMS):
        varied.add("test.items")

    def shown(design: dict[str, Any], key: str) -> str:
        return json.dumps(design[key])[:_LONGEST_VALUE_SHOWN] if key in design else "the default"

    fixed = [key for key in keys if key not in varied and not is_effort(key)]
    differing = [key for key in fixed if ours.get(key) != theirs.get(key)][:_MOST_DIFFERENCES_SHOWN]
    return "; ".join(f"{key} is {shown(theirs, key)} there, {shown(ours, key)} here" for key in differing)


def manifest_for(scenario: Scenario, methods: Mapping[str, Sequence[Revised]], generator_revision: str) -> Manifest:
    """`methods` lists each cell's, by cell id."""
    revisions = {"generator": generator_revision}
    cells = []
    for cell in scenario.cells:
        revisions |= {method.name: method.revision for method in methods[cell.id]}
        cells.append(StoredCell(cell.id, cell.grid, cell.design, [method.name for method in methods[cell.id]]))
    return Manifest(FORMAT, scenario.title, scenario.content, scenario.grid_keys, revisions, [_environment()], cells)


def _environment() -> dict[str, Any]:
    versions = {"simmi": simmi.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    machine = {"system": platform.system(), "cpu": platform.machine(), "cores": os.cpu_count()}
    return {"versions": versions, "machine": machine}
