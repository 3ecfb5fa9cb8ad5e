"""A scenario file as a list of validated cells."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from simmi.data.toml import known_keys, read_toml, validated
from simmi.errors import InputError, suggestion
from simmi.methods.catalogue import CRITERION_METHODS, DEFAULT_METHODS, Method, method_named
from simmi.simulation.scenarios.checks import check
from simmi.simulation.scenarios.settings import Settings

MOST_CELLS = 50_000
_DATA_KEYS = ("seed", "test", "sample", "dif", "second_dimension", "missing", "custom")
# These say how much to compute or what to call it, and change no replication's result.
EFFORT_KEYS = ("title", "replications", "precision", "analysis.methods")


def digest(content: Any) -> bytes:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()


def flattened(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys. A rule such as { evenly = [...] } stays one value."""
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        flat |= {f"{name}.{key}": inner for key, inner in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def is_effort(key: str) -> bool:
    return key in EFFORT_KEYS or key.startswith("precision.")


@dataclass(frozen=True, eq=False)
class Cell:
    number: int
    grid: dict[str, Any]  # this cell's grid values, as written
    settings: Settings

    @cached_property
    def design(self) -> dict[str, Any]:
        """The dotted keys that decide results. Defaults are left out, so a new key changes no old design."""
        given = flattened(self.settings.model_dump(exclude_defaults=True))
        return {key: value for key, value in given.items() if not is_effort(key) or key in self.grid}

    @cached_property
    def id(self) -> str:
        return digest(self.design).hex()[:16]

    @cached_property
    def stream_key(self) -> bytes:
        """A hash of what generates the data, so that nothing else can change a draw."""
        return digest({key: value for key, value in self.design.items() if key.split(".")[0] in _DATA_KEYS})

    @cached_property
    def methods(self) -> tuple[Method, ...]:
        settings, analysis = self.settings, self.settings.analysis
        criterion, anchors = settings.test.criterion, tuple(j - 1 for j in analysis.anchors)
        scans = () if criterion and settings.test.items < 3 else DEFAULT_METHODS
        names = analysis.methods or (*scans, *(CRITERION_METHODS if criterion else ()))
        try:
            methods = [method_named(name, settings.spec, analysis.level, anchors, criterion) for name in names]
        except InputError as error:
            key = "analysis.anchors" if "anchor" in str(error) else "analysis.methods"
            raise InputError(f"{'test.items' if 'three items' in str(error) else key}: {error}") from None
        return tuple({method.name: method for method in methods}.values())

    def changed(self, values: Mapping[str, Any]) -> "Cell":
        """This cell with other values for some dotted keys. None restores a key's default."""
        return _cell(self.number, self.settings.model_dump(exclude_defaults=True), dict(values), Path())


@dataclass(frozen=True, eq=False)
class Scenario:
    """A validated scenario. Make one with `Scenario.read`."""

    content: dict[str, Any]
    cells: tuple[Cell, ...]
    path: Path | None = None

    @classmethod
    def read(cls, source: "Scenario | Mapping[str, Any] | str | os.PathLike[str]", **changes: Any) -> "Scenario":
        """From a TOML file or a dict of the same shape. `changes` replace top-level keys; None removes one."""
        if isinstance(source, Scenario):
            if not changes:
                return source
            content, path = source.content, source.path
        elif isinstance(source, Mapping):
            content, path = dict(source), None
        else:
            path = Path(source)
            content = read_toml(path)
        return cls.of({key: value for key, value in (content | changes).items() if value is not None}, path)

    @classmethod
    def of(cls, content: dict[str, Any], path: Path | None) -> "Scenario":
        try:
            content = json.loads(json.dumps(content, default=_plain))
            return cls(content, _cells(content, path.parent if path else Path()), path)
        except InputError as error:
            raise InputError(f"{path}: {error}" if path else str(error)) from None

    @property
    def name(self) -> str:
        """The file's, or else one that the same design always gets."""
        fixed = {key: value for key, value in self.cells[0].design.items() if key not in self.grid_keys}
        return self.path.stem if self.path else f"study-{digest(fixed).hex()[:8]}"

    @property
    def title(self) -> str:
        return self.cells[0].settings.title

    @property
    def grid_keys(self) -> list[str]:
        return list(self.cells[0].grid)

    def cell(self, number: int) -> Cell:
        if not 1 <= number <= len(self.cells):
            raise InputError(f"there is no cell {number}; this scenario's are numbered 1 to {len(self.cells)}")
        return self.cells[number - 1]


def _plain(value: Any) -> Any:
    """NumPy values and ranges as lists and numbers; anything else as text, for validation to judge."""
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, range) else str(value)


def _cells(content: dict[str, Any], folder: Path) -> tuple[Cell, ...]:
    base = {key: value for key, value in content.items() if key != "grid"}
    axes = _axes(content.get("grid", {}))
    if (count := math.prod(map(len, axes))) > MOST_CELLS:
        raise InputError(f"grid: {count:,} cells is past the limit of {MOST_CELLS:,}")
    cells: dict[str, Cell] = {}
    read_items.cache_clear()
    for number, choices in enumerate(itertools.product(*axes), 1):
        grid = {key: value for choice in choices for key, value in choice.items()}
        try:
            cell = _cell(number, base, grid, folder)
        except InputError as error:
            where = ", ".join(f"{key} = {json.dumps(value)[:40]}" for key, value in grid.items())
            raise InputError(f"{error} (cell {number}: {where})" if grid else str(error)) from None
        if (twin := cells.setdefault(cell.id, cell)) is not cell:
            keys = [key for key in grid if sum(choice.get(key) == grid[key] for axis in axes for choice in axis) > 1]
            raise InputError(
                f"grid: cells {twin.number} and {number} are the same; a value of {keys or list(grid)} repeats"
            )
    return tuple(cells.values())


def _axes(grid: Any) -> list[list[dict[str, Any]]]:
    """Each axis as its list of choices. Keys joined by commas vary together."""
    if not isinstance(grid, dict):
        raise InputError("grid: it should be a table")
    axes, seen, known = [], set(), known_keys(Settings)
    leaves = [key for key in known if not any(other.startswith(key + ".") for other in known)]
    for written, values in flattened(grid).items():
        keys = [key.strip() for key in written.split(",")]
        for key in keys:
            if key not in leaves and not key.startswith("custom."):
                raise InputError(f"unknown key '{key}' in [grid]. {suggestion(key, leaves)}")
            if key == "replications":
                raise InputError("grid: replications is a column of the summary; for unequal counts use [precision]")
            if key in seen:
                raise InputError(f"grid: {key} is there twice")
            seen.add(key)
        if not isinstance(values, list) or not values:
            raise InputError(f"grid: {written} needs a list of one or more values")
        rows = values if len(keys) > 1 else [[value] for value in values]
        if any(not isinstance(row, list) or len(row) != len(keys) for row in rows):
            raise InputError(f"grid: each entry of '{written}' needs {len(keys)} values, one for each key")
        axes.append([dict(zip(keys, row)) for row in rows])
    return axes


def _cell(number: int, base: dict[str, Any], grid: dict[str, Any], folder: Path) -> Cell:
    content = {key: dict(value) if isinstance(value, dict) else value for key, value in base.items()}
    for key, value in grid.items():
        table, _, name = key.rpartition(".")
        target = content.setdefault(table, {}) if table else content
        if isinstance(target, dict):
            target[name] = value
            if value is None:
                del target[name]
    content.setdefault("sample", {})
    if isinstance(test := content.setdefault("test", {}), dict):
        if isinstance(test.get("file"), str):
            columns = read_items(folder / test.pop("file"))
            if twice := columns.keys() & test.keys():
                raise InputError(f"test.{min(twice)}: test.file gives it too; keep one")
            test |= columns
        for name in ("loadings", "discriminations", "thresholds", "difficulties"):
            if isinstance(test.get(name), list):
                test.setdefault("items", len(test[name]))
    cell = Cell(number, grid, validated(Settings, content))
    check(cell.settings)
    assert cell.methods
    return cell


@cache
def read_items(path: Path) -> dict[str, list[float]]:
    from simmi.data.item_file import read_item_file  # it loads pandas

    try:
        return read_item_file(path)
    except InputError as error:
        raise InputError(f"test.file: {error}") from None
