"""Helpers that several test files share."""

import json
from pathlib import Path

import numpy as np
import pytest

from simmi.cli import main
from simmi.models.fitting import model_for
from simmi.simulation.generating.generator import Generator
from simmi.simulation.scenarios.scenario import Scenario

HERE = Path(__file__).parent
ROOT = HERE.parent
SHARED = ROOT.parent / "shared"
PAPER_DATA = HERE / "reference/sim_paper_shape/data.csv"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is third-party data, read only from ../shared")
    return SHARED / name


def scenario(**changes):
    """A small scenario; `dif__items=[1]` sets dif.items."""
    content = {"replications": 40, "test": {"items": 6}, "sample": {"n": 300, "means": [0.0, -0.3]}}
    for key, value in changes.items():
        table, _, name = key.partition("__")
        if name:
            content.setdefault(table, {})[name] = value
        else:
            content[key] = value
    return content


def cell_of(**changes):
    return Scenario.read(scenario(**changes)).cells[0]


def model_of(replication=1, **changes):
    cell = cell_of(**changes)
    return model_for(Generator(cell)(replication)[0].answering(), cell.settings.spec)


def write_toml(path, content):
    def text(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {text(inner)}" for key, inner in value.items()) + "}"
        return f"[{', '.join(map(text, value))}]" if isinstance(value, list) else json.dumps(value)

    path.write_text("".join(f"{key} = {text(value)}\n" for key, value in content.items()))
    return path


def cli_json(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *arguments):
    """The message of a command that must exit with status 2."""
    assert main(list(map(str, arguments))) == 2
    printed = capsys.readouterr()
    lines = [
        line for line in printed.err.splitlines() if not line.startswith("Compiling") and not line.endswith(" gone")
    ]
    assert printed.out == "" and len(lines) == 1
    return lines[0]


def assert_agrees(found, expected, tolerance, path=""):
    """Every value that `expected` holds. `tolerance` maps a path to keyword arguments for `approx`."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if value is not None:
                assert_agrees(found[key], value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for mine, theirs in zip(found, expected):
            assert_agrees(mine, theirs, tolerance, path)
    elif isinstance(expected, bool | str | None):
        assert found == expected, path
    else:
        assert found == pytest.approx(expected, **tolerance(path)), path


def finite_differences(function, x, step=1e-5):
    columns = []
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        columns.append((np.asarray(function(x + nudge)) - function(x - nudge)) / (2 * step))
    return np.reshape(columns, x.shape + np.shape(columns[0]))
