"""A user's own method or generator, as a plain function."""

import functools
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np

from simmi.data.responses import Responses
from simmi.errors import InputError, NoSolution
from simmi.methods.verdict import Options, Verdict
from simmi.simulation.generating.generator import stream
from simmi.simulation.generating.population import Truth
from simmi.simulation.scenarios.scenario import Cell

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def revision_of(function: Callable[..., Any]) -> str:
    """Its `revision` attribute, or else a hash of its code and of the user's code and data that it uses."""
    return "custom-" + str(getattr(function, "revision", None) or joblib.hash(_contents(function, set()))[:12])


def _contents(value: Any, seen: set[int], names: tuple[str, ...] = ()) -> Any:
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, [_contents(constant, seen) for constant in value.co_consts]
    if isinstance(value, types.ModuleType | types.FunctionType | type):
        if id(value) in seen or _is_installed(value):
            return getattr(value, "__qualname__", value.__name__)
        seen.add(id(value))
        if isinstance(value, types.FunctionType):
            names = _names_in(value.__code__)
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            used += [cell.cell_contents for cell in value.__closure__ or ()]
            return _contents([value.__code__, value.__defaults__, value.__kwdefaults__, used], seen, names)
        members = {name: member for name, member in vars(value).items() if name in names or callable(member)}
        return _contents(members, seen, names)
    if isinstance(value, functools.partial):
        return _contents([value.func, value.args, value.keywords], seen)
    if isinstance(value, types.MethodType):
        return _contents([value.__func__, value.__self__], seen)
    if hasattr(value, "__wrapped__"):
        return _contents(value.__wrapped__, seen)
    if isinstance(value, list | tuple | dict):
        return [_contents(part, seen, names) for part in (value.items() if isinstance(value, dict) else value)]
    if hasattr(value, "__dict__") and not _is_installed(type(value)) and id(value) not in seen:
        seen.add(id(value))
        return _contents([type(value), vars(value)], seen, names)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    try:
        return joblib.hash(value)
    except Exception:  # it cannot be pickled, like an open file
        return type(value).__name__


def _names_in(code: types.CodeType) -> tuple[str, ...]:
    inner = [name for part in code.co_consts if isinstance(part, types.CodeType) for name in _names_in(part)]
    return (*code.co_names, *inner)


def _is_installed(value: Any) -> bool:
    name = value.__name__ if isinstance(value, types.ModuleType) else value.__module__ or "__main__"
    module = sys.modules.get(name)
    if module is None or name == "__main__":
        return False
    return name.split(".")[0] == "simmi" or (getattr(module, "__file__", None) or _INSTALLED[0]).startswith(_INSTALLED)


@contextmanager
def _counted_as_failure(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NoSolution(f"{prefix}{type(error).__name__}: {error}"[:300]) from error


@dataclass(frozen=True)
class CustomMethod:
    name: str
    function: Callable[..., Any]
    revision: str
    options: Options = field(default_factory=Options)

    @_counted_as_failure()
    def decide(self, model: Any) -> Verdict:
        """Call the function on a DataFrame. It returns flags or p-values, for items or for parameters."""
        from simmi.methods.adjustment import rejected

        items, answer = model.data.items, self.function(model.data.to_frame())
        if hasattr(answer, "keys") and set(answer.keys()) == set(items):
            answer = [answer[item] for item in items]
        values = np.asarray(answer)
        units = {len(model.spec.parameters): "parameter", len(items): "item"}
        if values.ndim != 1 or len(values) not in units or values.dtype.kind not in "bf":
            raise TypeError("return booleans or p-values, one for each item or one for each parameter")
        blank = np.full(len(values), np.nan)
        if values.dtype == bool:
            return Verdict(units[len(values)], blank, np.ones(len(values), int), blank, values)
        if (values < 0).any() or (values > 1).any():
            raise ValueError("a p-value is outside 0 to 1")
        p = values.astype(float)
        return Verdict(units[len(p)], blank, (p >= 0).astype(int), p, rejected(p, self.options))


def custom_methods(given: Any) -> list[CustomMethod]:
    """From a dict of names and functions, or a list of named functions."""
    pairs = given.items() if isinstance(given, Mapping) else [(getattr(f, "__name__", ""), f) for f in given]
    methods = {}
    for name, function in pairs:
        if not callable(function):
            raise InputError("methods takes your own functions; name simmi's in the scenario's analysis.methods")
        if name in ("", "<lambda>") or name in methods:
            raise InputError('each method needs a name of its own: pass methods={"name": function}')
        methods[name] = CustomMethod(name, function, revision_of(function))
    return list(methods.values())


@dataclass(frozen=True)
class CustomGenerator:
    cell: Cell
    function: Callable[..., Any]

    @_counted_as_failure("the generator failed: ")
    def __call__(self, replication: int) -> tuple[Responses, Truth]:
        """Call the function with a random generator and the cell's settings. It returns a DataFrame, and
        what is biased: item names, or (item, "threshold" | "intercept" | "loading") pairs."""
        from simmi.data.reader import read_responses

        spec = self.cell.settings.spec
        rng = np.random.default_rng(stream(self.cell, replication).integers(2**63, size=4))  # one that can spawn
        frame, biased = self.function(rng, self.cell.settings)
        items = [str(column) for column in frame.columns if column != "group"]
        data = read_responses(frame, group="group", items=items, continuous=spec.model == "linear").responses
        if len(items) != spec.n_items:
            raise ValueError(f"the generator made {len(items)} items, but test.items is {spec.n_items}")
        biased = [entry if isinstance(entry, str) else tuple(entry) for entry in biased]
        pairs = [(items[j], kind) for j, kind, _ in spec.parameters]
        named = {entry if isinstance(entry, str) else entry[0] for entry in biased}
        if unknown := named - set(items):
            raise ValueError(f"the generator calls {min(unknown)} biased, but made no such item")
        parameters = np.array([pair in biased for pair in pairs]) if set(biased) <= set(pairs) else None
        return data, Truth(np.array([item in named for item in items]), parameters)
