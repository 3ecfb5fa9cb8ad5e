"""CSV and its kin: text with a separator between the cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from simmi.data.tables import (
    HEADER_WITHIN,
    MOST_COLUMNS,
    AsideRow,
    RawTable,
    check_names_fit,
    column_name,
    header_width,
)
from simmi.errors import InputError, option

_MARKS = (",", ";", "\t", "|")
_SPACE = " "  # any run of white space
_SEPARATORS = (*_MARKS, _SPACE)
_FILLERS = ' \t,;|"\x1a\xa0'  # a line of nothing else is empty; \x1a ends old DOS files
_WORD = re.compile(r'"[^"]*"|\S+')
_NUMBER_OR_BLANK = re.compile(r"[-+.\d*]*")
_BLOCK_BYTES = 1 << 24  # Arrow needs each row to fit in one block
_FIRST_ROWS = 200  # which show whether every row has a cell more than the header
_MOST_NOTES = 10  # lines under the table


class _Record(NamedTuple):
    """A row of cells. A quoted cell may hold line breaks, so it can take several lines."""

    cells: list[str]
    end: int  # the line after it


class _Header(NamedTuple):
    line: int
    separator: str


@dataclass(frozen=True, eq=False)
class _Lines:
    """The lines of a file that hold something."""

    texts: list[str]
    numbers: np.ndarray  # in the file, from 1
    bare_numbers: np.ndarray  # of the lines of nothing but separators, which other programs count as rows

    @classmethod
    def of(cls, text: str) -> "_Lines":
        texts, numbers, bare_numbers = [], [], []
        for number, line in enumerate(text.split("\n"), 1):
            closes_a_quote = '"' in line and line.count('"') % 2
            if line.strip(_FILLERS) or closes_a_quote:
                texts.append(line)
                numbers.append(number)
            elif line.strip(" "):
                bare_numbers.append(number)
        return cls(texts, np.array(numbers), np.array(bare_numbers, int))

    def between(self, start: int, stop: int | None = None) -> "_Lines":
        return replace(self, texts=self.texts[start:stop], numbers=self.numbers[start:stop])

    def records(self, start: int, separator: str) -> Iterator[_Record]:
        lines = (self.texts[line] for line in range(start, len(self.texts)))
        if separator == _SPACE:
            for end, line in enumerate(lines, start + 1):
                yield _Record([word.strip('"') for word in _WORD.findall(line)], end)
            return
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield _Record(cells, start + reader.line_num)
        except csv.Error:  # a quote that is never closed, with this separator
            return

    def record(self, start: int, separator: str) -> _Record:
        return next(self.records(start, separator), _Record([], start + 1))


def read_delimited(text: str, keys: Sequence[str], names: Sequence[str] | None) -> RawTable:
    lines = _Lines.of(text)
    if not lines.texts:
        raise InputError("the file is empty")

    if names is not None:
        n_names = len(names)
        separator = min(_SEPARATORS, key=lambda separator: abs(len(lines.record(0, separator).cells) - n_names))
        check_names_fit(names, len(lines.record(0, separator).cells))
        return _parse(lines, separator, list(names), header_number=0)

    header = _find_header(lines, keys)
    record = lines.record(*header)
    names = list(map(column_name, record.cells))
    body = lines.between(record.end)
    if not header_width(names, keys):
        if all(_NUMBER_OR_BLANK.fullmatch(name) for name in names[1:]):
            raise InputError(f"the first row holds no column names; give them with {option('names')}")
        return RawTable(names, [], body.numbers, body.numbers)  # enough for the caller to say which column is lacking
    if not body.texts:
        raise InputError("the file has a header and no data")
    return _parse(body, header.separator, names, header_number=lines.numbers[record.end - 1])


def rows_of_text(text: str) -> list[list[str]]:
    """The cells of a small file that need have no header."""
    lines = _Lines.of(text)
    separator = next((mark for mark in _MARKS if mark in text), _SPACE)
    return [record.cells for record in lines.records(0, separator)]


def _find_header(lines: _Lines, keys: Sequence[str]) -> _Header:
    """The first of the widest rows that name a key. Failing that, the first row."""

    def width(header: _Header) -> int:
        return header_width(lines.record(*header).cells, keys)

    starts = range(min(HEADER_WITHIN, len(lines.texts)))
    marked = max((_Header(line, mark) for line in starts for mark in _MARKS), key=width)
    if width(marked) > 1:
        return marked

    # Spaces also part the words of a title, so the next line must have as many cells, or a row name too.
    spaced = max((_Header(line, _SPACE) for line in starts), key=width)
    lengths = [len(record.cells) for record in islice(lines.records(*spaced), 2)]
    if width(spaced) > 1 and lengths[-1] - lengths[0] in (0, 1):
        return spaced
    return _Header(0, max(_SEPARATORS, key=lambda separator: len(lines.record(0, separator).cells)))


def _matched_to_rows(names: list[str], rows: list[list[str]]) -> list[str]:
    """The names, allowing for a spare separator at the end of the header or of each row, and for R's row names."""
    names = names.copy()
    n_cells = len(rows[0]) if rows else len(names)
    while len(names) > n_cells and not names[-1]:
        names.pop()
    spare_cells = [cell for row in rows if len(row) == n_cells for cell in row[len(names) :]]
    if not "".join(spare_cells).strip():
        return names + [""] * (n_cells - len(names))
    are_one_longer = sum(len(row) == len(names) + 1 for row in rows) > len(rows) / 2
    has_row_names = are_one_longer and len({row[0] for row in rows}) == len(rows)
    return ["", *names] if has_row_names else names


def _end_of_table(lines: _Lines, separator: str, n_columns: int) -> int:
    """The line at which notes under the table begin. A note is one cell, or too few words for a row."""
    end = len(lines.texts)
    while end > max(1, len(lines.texts) - _MOST_NOTES) and n_columns > 2:
        last = lines.texts[end - 1]
        cells = lines.record(end - 1, separator).cells
        if separator == _SPACE:
            is_note = len(cells) != n_columns and not _NUMBER_OR_BLANK.fullmatch(cells[-1])
        else:
            is_note = len(cells) == 1 and last.count('"') % 2 == 0
        if not is_note:
            break
        end -= 1
    return end


def _parse(lines: _Lines, separator: str, names: list[str], header_number: int) -> RawTable:
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{len(names):,} columns is past the limit of {MOST_COLUMNS:,}")
    names = _matched_to_rows(names, [record.cells for record in islice(lines.records(0, separator), _FIRST_ROWS)])
    end = _end_of_table(lines, separator, len(names))
    notes = tuple(AsideRow(int(number), text) for number, text in zip(lines.numbers[end:], lines.texts[end:]))
    lines = lines.between(0, end)

    table = _as_text_columns(lines, separator, len(names))
    row_numbers = lines.numbers if len(table) == len(lines.texts) else _record_numbers(lines, separator, len(table))
    n_bare_before = np.searchsorted(lines.bare_numbers[lines.bare_numbers > header_number], row_numbers)
    return RawTable(
        names,
        [column.to_pandas() for column in table.columns],
        row_numbers,
        input_rows=np.arange(len(table)) + n_bare_before,
        decimal_comma=separator == ";",
        set_aside=notes,
    )


def _record_numbers(lines: _Lines, separator: str, n_records: int) -> np.ndarray:
    """The line of the file on which each of the first records starts."""
    starts = [0, *(record.end for record in islice(lines.records(0, separator), n_records - 1))]
    is_complete = len(starts) == n_records and starts[-1] < len(lines.texts)
    return lines.numbers[starts] if is_complete else lines.numbers[:n_records]


def _with_tabs(line: str) -> str:
    return "\t".join(_WORD.findall(line) if '"' in line else line.split())


def _as_text_columns(lines: _Lines, separator: str, n_columns: int) -> pa.Table:
    """Every cell as text, so that nothing is converted before its column's role is known."""
    texts = map(_with_tabs, lines.texts) if separator == _SPACE else lines.texts
    delimiter = "\t" if separator == _SPACE else separator
    unique_names = [str(position) for position in range(n_columns)]
    ragged_rows = []

    def stop_at(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows.append(row)
        return "error"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader("\n".join([*texts, ""]).encode()),
            pyarrow.csv.ReadOptions(column_names=unique_names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=stop_at),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(unique_names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged_rows:
            raise InputError(f"it cannot be read as a table ({error!s:.100})") from None
        row = ragged_rows[0]
        raise InputError(
            f"row {_record_numbers(lines, separator, row.number)[-1]} has {row.actual_columns} values, and there are "
            f"{n_columns} columns: '{row.text.splitlines()[0]:.40}'. Complete or remove that row."
        ) from None
