"""TOML files checked against a schema, with messages that name the key."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from simmi.data.text import read_text
from simmi.errors import InputError, suggestion

LARGEST_FILE = 10_000_000  # bytes


class Table(BaseModel):
    """The base of every schema: no unknown keys, no conversions, and only finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


Schema = TypeVar("Schema", bound=Table)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, LARGEST_FILE)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}, at: {_line_at_fault(text, error):.80}") from None


def _line_at_fault(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line that the error names; the last, if it is at the end of the document."""
    place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.strip().split("\n")[-1]
    return line.strip()


def known_keys(schema: type[Table]) -> list[str]:
    """Every key, with those of inner tables dotted."""
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Table):
                keys += [f"{name}.{inner}" for inner in kind.model_fields]
    return keys


def validated(schema: type[Schema], content: Mapping[str, Any]) -> Schema:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(_explain(error.errors(), known_keys(schema))) from None


def _explain(errors: list[ErrorDetails], keys: list[str]) -> str:
    """One message for all of pydantic's errors. An unknown key comes first, since a typo causes the others."""
    for error in errors:
        if error["type"] == "extra_forbidden":
            return _unknown_key([str(part) for part in error["loc"]], keys)

    place = errors[0]["loc"]
    depth = 2 if ".".join(map(str, place[:2])) in keys else 1
    key = ".".join(map(str, place[:depth]))
    if errors[0]["type"] == "missing":
        return f"{key} is missing"
    return _wrong_value(key, [error for error in errors if error["loc"][:depth] == place[:depth]])


def _unknown_key(place: list[str], keys: list[str]) -> str:
    typed = ".".join(place)
    in_other_tables = [key for key in keys if key.rpartition(".")[2] == place[-1].lower()]
    return f"unknown key '{typed}'. {suggestion(in_other_tables[0] if in_other_tables else typed, keys)}"


def _wrong_value(key: str, errors: list[ErrorDetails]) -> str:
    """A key that takes several shapes has an error for each. One about the range says more than those of type."""
    of_range = [error for error in errors if not error["type"].endswith("_type")]
    error = of_range[0] if of_range else max(errors, key=lambda error: len(error["loc"]))
    if error["type"] == "model_type":
        requirement = "should be a table"
    else:
        requirement = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{key}: {error['input']!r:.60} {requirement}"
