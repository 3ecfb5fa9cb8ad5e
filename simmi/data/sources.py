"""Whatever a user gives as data, as a `RawTable`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simmi.data.formats.delimited import read_delimited
from simmi.data.formats.frames import ArrowFrame, as_frame, table_of_frame
from simmi.data.formats.labelled import read_labelled
from simmi.data.formats.workbooks import read_sheets, table_of_sheets
from simmi.data.tables import RawTable
from simmi.data.text import read_text, require_file
from simmi.errors import InputError, option

LARGEST_FILE = 1_000_000_000  # bytes
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_LABELLED = (".sav", ".zsav", ".dta")

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrowFrame | Mapping[str, Any] | np.ndarray


def path_of(source: object) -> Path | None:
    """None for what is in memory."""
    return Path(source) if isinstance(source, str | os.PathLike) else None


@contextmanager
def naming(source: object) -> Iterator[None]:
    """If the source is a file, put its name before any refusal."""
    try:
        yield
    except InputError as error:
        path = path_of(source)
        if path is None or str(error).startswith(f"{path}:"):
            raise
        raise type(error)(f"{path}: {error}") from None


def read_table(source: Source, keys: Sequence[str], names: Sequence[str] | None = None) -> RawTable:
    """The header is the row that holds one of `keys`, unless `names` are given for data that have none."""
    path = path_of(source)
    if path is None:
        return table_of_frame(as_frame(source, names))

    require_file(path, LARGEST_FILE)
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        with _refusing_damage(suffix):
            sheets = read_sheets(path)
        return table_of_sheets(sheets, keys, names)
    if suffix in _PARQUET + _LABELLED:
        if names is not None:
            raise InputError(f"{option('names')} is for a file with no header; a {suffix} file names its columns")
        with _refusing_damage(suffix):
            return table_of_frame(pd.read_parquet(path)) if suffix in _PARQUET else read_labelled(path)
    return read_delimited(read_text(path, LARGEST_FILE), keys, names)


@contextmanager
def _refusing_damage(suffix: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has errors of its own
        raise InputError(f"it cannot be read as a {suffix} file ({error!s:.100})") from None
