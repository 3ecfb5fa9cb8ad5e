"""What a results folder holds. A study only grows: cells and methods are added, never dropped."""

import json
import os
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import simmi
from simmi.data.toml import validated
from simmi.errors import InputError
from simmi.simulation.scenarios.scenario import Scenario, flattened, is_effort
from simmi.simulation.scenarios.settings import Settings

FORMAT = 1


@dataclass(frozen=True)
class StoredCell:
    id: str
    grid: dict[str, Any]  # as written
    design: dict[str, Any]  # see `Cell.design`
    methods: list[str]

    @cached_property
    def settings(self) -> Settings:
        content: dict[str, Any] = {}
        for key, value in self.design.items():
            table, _, name = key.partition(".")
            if name:
                content.setdefault(table, {})[name] = value
            else:
                content[key] = value
        return validated(Settings, content)

    def value(self, key: str) -> Any:
        """The value of a grid key, which may have joined the grid after this cell was run."""
        return self.grid[key] if key in self.grid else flattened(self.settings.model_dump()).get(key)


@dataclass(frozen=True)
class Manifest:
    format: int
    title: str
    scenario: dict[str, Any]  # the latest, as written
    grid_keys: list[str]
    revisions: dict[str, str]  # of the generator and of each method
    environments: list[dict[str, Any]]  # versions and machines
    cells: list[StoredCell]

    def to_json(self) -> str:
        """One line for each cell."""
        content = asdict(self)
        cells = ",\n  ".join(json.dumps(cell) for cell in content.pop("cells"))
        head = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in content.items())
        return f'{{\n{head} "cells": [\n  {cells}\n ]\n}}\n'

    @classmethod
    def from_json(cls, text: str) -> "Manifest":
        content = json.loads(text)
        if content["format"] > FORMAT:
            raise InputError(f"it is in format {content['format']}, from a later simmi; upgrade to open it")
        return cls(**content | {"cells": [StoredCell(**cell) for cell in content["cells"]]})

    def merged(self, other: "Manifest") -> "Manifest":
        """Both studies, this one's cells first. Refuses another design or other code."""
        grid_keys = _union(self.grid_keys, other.grid_keys)
        if differences := _differences(self.cells[0].design, other.cells[0].design, grid_keys):
            raise InputError(f"it holds a different design ({differences})")
        self.require_revisions(other.revisions)
        cells = {cell.id: cell for cell in self.cells}
        for cell in other.cells:
            own = cells.get(cell.id, cell)
            cells[cell.id] = StoredCell(own.id, own.grid, own.design, _union(own.methods, cell.methods))
        environments = other.environments + [one for one in self.environments if one not in other.environments]
        revisions = other.revisions | self.revisions
        return Manifest(FORMAT, self.title, self.scenario, grid_keys, revisions, environments, list(cells.values()))

    def require_revisions(self, revisions: dict[str, str]) -> None:
        for name, theirs in revisions.items():
            if (ours := self.revisions.get(name, theirs)) != theirs:
                raise InputError(f"its results come from another revision of {name} ({theirs}, not {ours})")


def _union(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))


def _differences(ours: dict[str, Any], theirs: dict[str, Any], grid_keys: list[str]) -> str:
    varied = set(grid_keys)
    if "test.file" in varied:  # the file's columns stand in the design in its place
        varied |= {key for key in ours | theirs if key.startswith("test.")}
    if varied & {"test.loadings", "test.discriminations", "test.thresholds", "test.difficulties"}:
        varied.add("test.items")  # it may follow from their length

    def shown(design: dict[str, Any], key: str) -> str:
        return json.dumps(design[key])[:50] if key in design else "the default"

    keys = [
        key for key in theirs | ours if key not in varied and not is_effort(key) and ours.get(key) != theirs.get(key)
    ]
    return "; ".join(f"{key} is {shown(theirs, key)} there, {shown(ours, key)} here" for key in keys[:4])


def manifest_for(scenario: Scenario, methods: dict[str, list[Any]], generator_revision: str) -> Manifest:
    """`methods` lists each cell's, by cell id."""
    revisions = {"generator": generator_revision} | {one.name: one.revision for own in methods.values() for one in own}
    cells = [
        StoredCell(cell.id, cell.grid, cell.design, [one.name for one in methods[cell.id]]) for cell in scenario.cells
    ]
    return Manifest(FORMAT, scenario.title, scenario.content, scenario.grid_keys, revisions, [_environment()], cells)


def _environment() -> dict[str, Any]:
    versions = {"simmi": simmi.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "numba", "scipy", "pyarrow", "joblib")}
    return {
        "versions": versions,
        "machine": {"system": platform.system(), "cpu": platform.machine(), "cores": os.cpu_count()},
    }
