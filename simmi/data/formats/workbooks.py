"""Workbooks of Excel and LibreOffice. A cell that holds an error, or a formula with no value, is not a blank."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from simmi.data.tables import HEADER_WITHIN, Fault, RawTable, check_names_fit, column_name, header_width, normal_name
from simmi.errors import InputError, option, suggestion

# In a sheet's XML: the end of a formula, where no value follows.
_FORMULA_WITHOUT_VALUE = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\b[^>]*/>)(?!\s*<(?:\w+:)?v\b[^>/]*>[^<])")


@dataclass(frozen=True, eq=False)
class _Sheet:
    title: str
    visible: bool
    content: CalamineSheet

    def header_widths(self, keys: Sequence[str]) -> list[int]:
        rows = self.content.to_python(skip_empty_area=False, nrows=HEADER_WITHIN)
        return [header_width(row, keys) for row in rows]


def read_workbook(path: Path, keys: Sequence[str], names: Sequence[str] | None, wanted: str | int | None) -> RawTable:
    sheets = _sheets(path)
    sheet = _data_sheet(sheets, keys) if wanted is None else _sheet_named(sheets, str(wanted))
    cells, faults = _cells(path, sheet)
    filled = cells.notna() & (cells != "")
    for row, position in faults:
        filled.iat[row, position] = True
    if not filled.any(axis=None):
        raise InputError(f"sheet '{sheet.title}' is empty")
    last_column = filled.any(axis=0).to_numpy().nonzero()[0].max()
    cells = cells.loc[filled.any(axis=1), :last_column].fillna("")

    first_row = cells.index[0]
    if names is None:
        widths = sheet.header_widths(keys)
        header = widths.index(max(widths)) if any(widths) else first_row
        names = [column_name(cell) for cell in cells.loc[header]]
        first_row = header + 1
    check_names_fit(names, cells.shape[1])
    cells = cells.loc[first_row:]

    faults_by_column: dict[int, list[Fault]] = {}
    for (row, position), text in sorted(faults.items()):
        if row >= first_row:
            faults_by_column.setdefault(position, []).append(Fault(row + 1, text))
    rows = cells.index.to_numpy()
    return RawTable(
        list(names),
        [column for _, column in cells.items()],
        row_numbers=rows + 1,
        input_rows=rows - first_row,
        faults=faults_by_column,
        sheet=sheet.title if len(sheets) > 1 else None,
    )


def rows_of_first_sheet(path: Path) -> list[list[Any]]:
    return _data_sheet(_sheets(path), keys=()).content.to_python()


def _sheets(path: Path) -> list[_Sheet]:
    # From a stream the content tells the format, and programs save one under another's suffix.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        return [
            _Sheet(
                sheet.name,
                visible=sheet.visible == SheetVisibleEnum.Visible,
                content=book.get_sheet_by_name(sheet.name, load_merged_cells=False),
            )
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        ]


def _sheet_named(sheets: list[_Sheet], wanted: str) -> _Sheet:
    """By its name, or else by its place among the visible ones, from 1."""
    by_name = {str(number): sheet for number, sheet in enumerate(filter(lambda sheet: sheet.visible, sheets), 1)}
    by_name |= {normal_name(sheet.title): sheet for sheet in sheets}
    if normal_name(wanted) not in by_name:
        raise InputError(f"there is no sheet '{wanted}'. {suggestion(wanted, (sheet.title for sheet in sheets))}")
    return by_name[normal_name(wanted)]


def _data_sheet(sheets: list[_Sheet], keys: Sequence[str]) -> _Sheet:
    """The visible sheet with the widest header. A hidden one is often an old copy, and is read only by name."""
    widths = {sheet: max(sheet.header_widths(keys), default=0) for sheet in sheets if sheet.content.start}
    if not widths:
        raise InputError("the workbook is empty")
    visible = [sheet for sheet in widths if sheet.visible]
    widest = max((widths[sheet] for sheet in visible), default=0)
    if not visible or (not widest and any(widths.values())):
        hidden = max(widths, key=widths.__getitem__).title
        raise InputError(
            f"the data are only in the hidden sheet '{hidden}'; to read it, give {option('sheet', hidden)}"
        )
    best, *rivals = (sheet for sheet in visible if widths[sheet] == widest)
    if widest and rivals:
        raise InputError(f"sheets '{best.title}' and '{rivals[0].title}' both hold data; choose with {option('sheet')}")
    return best


def _cells(path: Path, sheet: _Sheet) -> tuple[pd.DataFrame, dict[tuple[int, int], str]]:
    """The values, with None where there is none; and the text of each fault, by its row and column from 0."""
    rows = sheet.content.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    cells = pd.DataFrame(rows, dtype=object)
    faults = {}
    for row, position in np.argwhere(cells.map(type).to_numpy() == CellError).tolist():
        faults[row, position] = cells.iat[row, position].value
        cells.iat[row, position] = None
    formulas = _formulas(path, sheet.title) if _may_lack_values(path) else {}
    if formulas:
        n_rows, n_columns = np.maximum(np.max(list(formulas), axis=0) + 1, cells.shape)
        cells = cells.reindex(index=range(n_rows), columns=range(n_columns)).astype(object)
        is_empty = cells.isna().to_numpy()  # a formula whose stored value is "" is a true blank
        faults = {place: text for place, text in formulas.items() if is_empty[place]} | faults
    return cells, faults


def _may_lack_values(path: Path) -> bool:
    """Programs that write .xlsx without calculating leave such formulas. Calamine shows them as empty cells."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        parts = [name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name)]
        return any(_FORMULA_WITHOUT_VALUE.search(archive.read(name)) for name in parts)


def _formulas(path: Path, title: str) -> dict[tuple[int, int], str]:
    """By row and column, from 0. This is ten times as slow as reading the values."""
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions that it passes over
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True)) as book,
    ):
        sheet = book[title]
        sheet.reset_dimensions()  # some programs store wrong ones
        return {
            (cell.row - 1, cell.column - 1): str(getattr(cell.value, "text", cell.value))  # an array formula has text
            for cells in sheet.iter_rows()
            for cell in cells
            if cell.data_type == "f"
        }
