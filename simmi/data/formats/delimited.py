"""CSV and its kin: text with a separator between the cells."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from simmi.data.tables import HEADER_WITHIN, MOST_COLUMNS, RawTable, check_names_fit, header_width
from simmi.errors import InputError, option

_MARKS = (",", ";", "\t", "|")
_SPACE = " "  # any run of white space
_SEPARATORS = (*_MARKS, _SPACE)
_FILLERS = ' \t,;|"\x1a\xa0'  # a line of nothing else is empty; \x1a ends old DOS files
_WORD = re.compile(r'"[^"]*"|\S+')
_NUMBER_OR_BLANK = re.compile(r"[-+.\d*]*")
_LONGEST_HEADER = 100_000  # characters; the csv module refuses a cell much longer than this
_BLOCK_BYTES = 1 << 24  # Arrow needs each row to fit in one block


class _Header(NamedTuple):
    line: int
    separator: str


def read_delimited(text: str, keys: Sequence[str], names: Sequence[str] | None) -> RawTable:
    all_lines = text.split("\n")
    row_numbers = np.flatnonzero([bool(line.strip(_FILLERS)) for line in all_lines]) + 1
    lines = [all_lines[number - 1] for number in row_numbers]
    if not lines:
        raise InputError("the file is empty")

    if names is not None:
        separator = _separator_giving(len(names), lines[0])
        check_names_fit(names, len(_cells(lines[0], separator)))
        return _parse(lines, separator, list(names), row_numbers)

    header = _find_header(lines[:HEADER_WITHIN], keys)
    names = [cell.strip() for cell in _cells(lines[header.line], header.separator)]
    body = slice(header.line + 1, None)
    if not header_width(names, keys):
        if all(_NUMBER_OR_BLANK.fullmatch(name) for name in names[1:]):
            raise InputError(f"the first row holds no column names; give them with {option('names')}")
        return RawTable(names, [], row_numbers[body])  # enough for the caller to say which column is lacking
    if not lines[body]:
        raise InputError("the file has a header and no data")
    return _parse(lines[body], header.separator, names, row_numbers[body])


def _cells(line: str, separator: str) -> list[str]:
    if separator == _SPACE:
        return [word.strip('"') for word in _WORD.findall(line)]
    return next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])


def _separator_giving(n_cells: int, line: str) -> str:
    return min(_SEPARATORS, key=lambda separator: abs(len(_cells(line, separator)) - n_cells))


def _find_header(lines: list[str], keys: Sequence[str]) -> _Header:
    """The first of the widest lines that name a key. Failing that, the first line."""

    def width(header: _Header) -> int:
        return header_width(_cells(lines[header.line], header.separator), keys)

    marked = max((_Header(line, mark) for line in range(len(lines)) for mark in _MARKS), key=width)
    if width(marked) > 1:
        return marked

    # Spaces also part the words of a title, so the next line must have as many cells.
    spaced = max((_Header(line, _SPACE) for line in range(len(lines))), key=width)
    lengths = {len(_cells(line, _SPACE)) for line in lines[spaced.line : spaced.line + 2]}
    if width(spaced) > 1 and len(lengths) == 1:
        return spaced
    return _Header(0, max(_SEPARATORS, key=lambda separator: len(_cells(lines[0], separator))))


def _with_tabs(line: str) -> str:
    return "\t".join(_WORD.findall(line) if '"' in line else line.split())


def _matched_to_row(names: list[str], first_row: list[str]) -> list[str]:
    """The names, allowing for a spare separator at the end of the header alone, or of each row."""
    names = names.copy()
    while len(names) > len(first_row) and not names[-1]:
        names.pop()
    spare_cells = first_row[len(names) :]
    if not "".join(spare_cells).strip():
        names += [""] * len(spare_cells)
    return names


def _parse(lines: list[str], separator: str, names: list[str], row_numbers: np.ndarray) -> RawTable:
    """Every cell as text, so that nothing is converted before its column's role is known."""
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{len(names):,} columns is past the limit of {MOST_COLUMNS:,}")
    if separator == _SPACE:
        lines = [_with_tabs(line) for line in lines]
        separator = "\t"
    names = _matched_to_row(names, _cells(lines[0], separator))
    unique_names = [str(position) for position in range(len(names))]
    ragged_rows = []

    def stop_at(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO("\n".join([*lines, ""]).encode()),
            pyarrow.csv.ReadOptions(column_names=unique_names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=stop_at),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(unique_names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged_rows:
            raise InputError(f"it cannot be read as a table ({error!s:.100})") from None
        row = ragged_rows[0]
        raise InputError(
            f"row {row_numbers[row.number - 1]} has {row.actual_columns} values, and there are {len(names)} "
            f"columns: '{row.text.splitlines()[0]:.40}'. Complete or remove that row."
        ) from None
    columns = [column.to_pandas() for column in table.columns]
    return RawTable(names, columns, row_numbers[: len(table)], decimal_comma=separator == ";")
