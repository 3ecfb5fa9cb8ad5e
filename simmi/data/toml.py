"""TOML files checked against a schema, with messages that name the key."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from simmi.data.text import read_text
from simmi.errors import InputError, suggestion

LARGEST_FILE = 10_000_000  # bytes


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


T = TypeVar("T", bound=Table)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, LARGEST_FILE)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = str(error).rpartition("line ")[2].partition(",")[0]
        lines = text.strip().split("\n") if not number.isdigit() else text.split("\n")[: int(number)]
        raise InputError(f"{path}: this is not valid TOML: {error}, at: {lines[-1].strip()[:80]}") from None


def known_keys(schema: type[Table]) -> list[str]:
    """Every dotted key."""
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Table):
                keys += [f"{name}.{inner}" for inner in kind.model_fields]
    return keys


def validated(schema: type[T], content: Mapping[str, Any]) -> T:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(_explain(schema, error.errors())) from None


def _explain(schema: type[Table], errors: list[Any]) -> str:
    keys = known_keys(schema)
    first = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    place = [str(part) for part in first["loc"]]
    key = ".".join(place[:2]) if ".".join(place[:2]) in keys else place[0]
    if first["type"] == "extra_forbidden":
        misplaced = [known for known in keys if known.rpartition(".")[2] == place[-1].lower()]
        return f"unknown key '{'.'.join(place)}'. {suggestion(misplaced[0] if misplaced else '.'.join(place), keys)}"
    if first["type"] == "missing":
        return f"{key} is missing"
    # A value of the right shape but out of range explains itself better than the shapes that it is not.
    own = [error for error in errors if error["loc"][: key.count(".") + 1] == first["loc"][: key.count(".") + 1]]
    telling = next((error for error in own if not error["type"].endswith("_type")), None)
    chosen = telling or max(own, key=lambda error: len(error["loc"]))
    wanted = chosen["msg"].removeprefix("Input ").removeprefix("Value error, ")
    if chosen["type"] == "model_type":
        wanted = "should be a table"
    return f"{key}: {repr(chosen['input'])[:60]} {wanted}"
