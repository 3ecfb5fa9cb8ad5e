"""A file of any supported type as named columns of raw cells."""

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from simmi.data.text import read_text, require_file
from simmi.errors import InputError, suggestion

LARGEST_FILE = 1_000_000_000  # bytes
MOST_COLUMNS = 5000
_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN = 60  # lines
_WORD = re.compile(r'"[^"]*"|\S+')

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def normal_name(name: Any) -> str:
    return " ".join(str(name).split()).casefold()


@dataclass(frozen=True, eq=False)
class RawTable:
    names: list[str]
    columns: list[pd.Series]
    rows: np.ndarray  # each row's number as the user sees it
    decimal_comma: bool = False  # whether the separator suggests one

    def position(self, name: str, role: str) -> int:
        """The column of that name; letter case and spacing matter only to tell two apart."""
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if normal_name(own) == normal_name(name)]
        if not found:
            raise InputError(f"there is no column '{name}' for {role}. {suggestion(name, filter(None, self.names))}")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named '{name}'; rename them")
        return found[0]


def read_table(source: Source, keys: Sequence[str], names: Sequence[str] | None = None) -> RawTable:
    """The header is the row that holds one of `keys`, unless `names` are given for a file with none."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    path = Path(source)
    require_file(path, LARGEST_FILE)
    kind = path.suffix.lower()
    if kind not in (".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".sav", ".zsav", ".dta"):
        return _from_text(read_text(path, LARGEST_FILE), keys, names)
    try:
        if kind.startswith(".xls"):
            sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
        else:
            frame = pd.read_parquet(path) if kind.startswith(".p") else _labelled(path, keys)
    except Exception as error:  # each library has errors of its own
        raise InputError(f"it cannot be read as a {kind} file ({str(error)[:100]})") from None
    return _from_sheets(sheets, keys, names) if kind.startswith(".xls") else _from_frame(frame)


def _from_frame(frame: pd.DataFrame) -> RawTable:
    columns = [column for _, column in frame.items()]
    return RawTable([str(name).strip() for name in frame.columns], columns, np.arange(1, len(frame) + 1))


def _labelled(path: Path, keys: Sequence[str]) -> pd.DataFrame:
    """SPSS or Stata: the key column takes its value labels, and the others keep their codes."""
    import pyreadstat

    frame, meta = (pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav)(str(path))
    for name, labels in meta.variable_value_labels.items():
        if normal_name(name) in map(normal_name, keys):
            frame[name] = frame[name].astype(object).replace(labels)
    return frame


def _header_width(cells: Sequence[Any], keys: Sequence[str]) -> int:
    filled = [name for name in map(normal_name, cells) if name]
    return len(filled) if set(filled) & set(map(normal_name, keys)) else 0


def _from_sheets(sheets: dict[str, pd.DataFrame], keys: Sequence[str], names: Sequence[str] | None) -> RawTable:
    filled = {title: sheet for title, sheet in sheets.items() if sheet.size}
    if not filled:
        raise InputError("the workbook is empty")
    widths = {
        title: [_header_width(row, keys) for row in sheet.head(_HEADER_WITHIN).to_numpy()]
        for title, sheet in filled.items()
    }
    widest = max(map(max, widths.values()))
    titles = [title for title in filled if max(widths[title]) == widest]
    if widest and len(titles) > 1:
        raise InputError(f"sheets '{titles[0]}' and '{titles[1]}' both hold data; save one of them on its own")
    sheet = filled[titles[0]]
    if names is None:
        header = widths[titles[0]].index(widest)
        names, sheet = [str(cell).strip() for cell in sheet.iloc[header]], sheet.iloc[header + 1 :]
    _require_width(len(names), sheet.shape[1])
    sheet = sheet[(sheet != "").any(axis=1)]
    return RawTable(list(names), [column for _, column in sheet.items()], sheet.index.to_numpy() + 1)


def _require_width(named: int, found: int) -> None:
    if named != found:
        raise InputError(f"--names gives {named} names, but the rows have {found} values")


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [word.strip('"') for word in _WORD.findall(line)]
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], keys: Sequence[str]) -> tuple[int, str]:
    """The widest line that names a key. Failing that, the first line, so that a message can list its names."""
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1:]):
        options = [(_header_width(_cells(line, s), keys), -i, s) for i, line in enumerate(lines) for s in separators]
        width, minus_index, separator = max(options)
        widths = [len(_cells(line, separator)) for line in lines[-minus_index:][:2]]
        if width > 1 and (separator != " " or len(set(widths)) == 1):
            return -minus_index, separator
    return 0, max(_SEPARATORS, key=lambda separator: len(_cells(lines[0], separator)))


def _from_text(text: str, keys: Sequence[str], names: Sequence[str] | None) -> RawTable:
    lines = text.split("\n")
    rows = np.flatnonzero([bool(line.strip(' \t,;|"\x1a\xa0')) for line in lines]) + 1
    lines = [lines[row - 1] for row in rows]
    if not lines:
        raise InputError("the file is empty")
    if names is None:
        header, separator = _find_header(lines[:_HEADER_WITHIN], keys)
        names = [cell.strip() for cell in _cells(lines[header], separator)]
        lines, rows = lines[header + 1 :], rows[header + 1 :]
        if not _header_width(names, keys):
            if all(re.fullmatch(r"[-+.\d*]*", name) for name in names[1:]):
                raise InputError("the first row holds no column names; give them with --names")
            return RawTable(names, [], rows)
        if not lines:
            raise InputError("the file has a header and no data")
    else:
        count = len(names)
        separator = min(_SEPARATORS, key=lambda separator: abs(len(_cells(lines[0], separator)) - count))
        _require_width(count, len(_cells(lines[0], separator)))
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{len(names):,} columns is past the limit of {MOST_COLUMNS:,}")
    if separator == " ":
        lines, separator = (["\t".join(_WORD.findall(line) if '"' in line else line.split()) for line in lines], "\t")
    return _parse(lines, separator, list(names), rows)


def _parse(lines: list[str], separator: str, names: list[str], rows: np.ndarray) -> RawTable:
    first = _cells(lines[0], separator)
    while len(names) > len(first) and not names[-1]:  # a separator that ends the header alone
        names.pop()
    if not "".join(first[len(names) :]).strip():  # or that ends each row
        names += [""] * (len(first) - len(names))
    numbered, ragged = [str(i) for i in range(len(names))], []

    def note(row: Any) -> str:
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO("\n".join([*lines, ""]).encode()),
            pyarrow.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"it cannot be read as a table ({str(error)[:100]})") from None
        row = ragged[0]
        raise InputError(
            f"row {rows[row.number - 1]} has {row.actual_columns} values, and there are {len(names)} columns: "
            f"'{row.text[:40].splitlines()[0]}'. Complete or remove that row."
        ) from None
    return RawTable(names, [column.to_pandas() for column in table.columns], rows[: len(table)], separator == ";")
