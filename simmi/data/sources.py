"""Whatever a user gives as data, as a `RawTable`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simmi.data.formats import compressed
from simmi.data.formats.delimited import read_delimited, rows_of_text
from simmi.data.formats.frames import ArrowFrame, as_frame, table_of_frame
from simmi.data.formats.labelled import read_labelled
from simmi.data.formats.workbooks import read_workbook, rows_of_first_sheet
from simmi.data.tables import RawTable, column_name
from simmi.data.text import as_text, read_text, require_file
from simmi.errors import InputError, listing, option

LARGEST_FILE = 1_000_000_000  # bytes
_LARGEST_SMALL_FILE = 1_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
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


def read_table(
    source: Source, keys: Sequence[str], names: Sequence[str] | None = None, sheet: str | int | None = None
) -> RawTable:
    """The header is the row that holds one of `keys`, unless `names` are given for data that have none."""
    path = path_of(source)
    suffix = path.suffix.lower() if path else ""
    if sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"{option('sheet')} is for a workbook ({listing(_WORKBOOKS)})")
    if path is None:
        return table_of_frame(as_frame(source, names))

    if path.is_dir():
        _require_parquet_folder(path)
        suffix = _PARQUET[0]
    else:
        require_file(path, LARGEST_FILE)
    if suffix in _WORKBOOKS:
        with _refusing_damage(suffix):
            return read_workbook(path, keys, names, sheet)
    if suffix in _PARQUET + _LABELLED:
        if names is not None:
            raise InputError(f"{option('names')} is for a file with no header; a {suffix} file names its columns")
        with _refusing_damage(suffix):
            return table_of_frame(pd.read_parquet(path)) if suffix in _PARQUET else read_labelled(path)
    if suffix in compressed.SUFFIXES:
        with _refusing_damage(suffix):
            content = compressed.unpacked(path, LARGEST_FILE)
        return read_delimited(as_text(content, path), keys, names)
    return read_delimited(read_text(path, LARGEST_FILE), keys, names)


def read_small_table(path: Path) -> list[list[str]]:
    """The filled cells of each row, in a text file or workbook that need have no header."""
    require_file(path, _LARGEST_SMALL_FILE)
    if path.suffix.lower() in _WORKBOOKS:
        with _refusing_damage(path.suffix):
            rows = rows_of_first_sheet(path)
    else:
        rows = rows_of_text(read_text(path, _LARGEST_SMALL_FILE))
    filled = [list(filter(None, map(column_name, row))) for row in rows]
    return list(filter(None, filled))


def _require_parquet_folder(folder: Path) -> None:
    """One table in several files, as Spark, Dask and R's arrow write it."""
    parts = [part for suffix in _PARQUET for part in folder.rglob(f"*{suffix}") if part.is_file()]
    if not parts:
        raise InputError("this is a folder with no Parquet files; name a file")
    if sum(part.stat().st_size for part in parts) > LARGEST_FILE:
        raise InputError(f"the folder is past the limit of {LARGEST_FILE / 1e6:,.0f} MB")


@contextmanager
def _refusing_damage(suffix: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own
        raise InputError(f"it cannot be read as a {suffix} file ({error!s:.100})") from None
