"""Excel workbooks. They are read cell by cell, since pandas would turn errors into missing values."""

import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from simmi.data.tables import HEADER_WITHIN, Fault, RawTable, check_names_fit, header_width
from simmi.errors import InputError


@dataclass(frozen=True, eq=False)
class Sheet:
    title: str
    visible: bool
    rows: list[list[object]]  # an empty cell is "", and one with no value is a `Fault`

    def is_empty(self) -> bool:
        return all(cell == "" for row in self.rows for cell in row)

    def header_widths(self, keys: Sequence[str]) -> list[int]:
        return [header_width(row, keys) for row in self.rows[:HEADER_WITHIN]]


def read_sheets(path: Path) -> list[Sheet]:
    # The content tells the format, since programs save either under the other's suffix.
    return _read_xlsx(path) if zipfile.is_zipfile(path) else _read_xls(path)


def _read_xlsx(path: Path) -> list[Sheet]:
    import openpyxl

    # openpyxl gives either the stored values or the formulas, so the file is opened twice.
    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions that it passes over
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as values,
        closing(openpyxl.load_workbook(file, read_only=True)) as formulas,
    ):
        return [
            Sheet(sheet.title, sheet.sheet_state == "visible", _xlsx_rows(sheet, formulas[sheet.title]))
            for sheet in values.worksheets
        ]


def _xlsx_rows(values: Any, formulas: Any) -> list[list[object]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    values.reset_dimensions()  # some programs store wrong ones
    formulas.reset_dimensions()
    rows: list[list[object]] = []
    valueless = set()  # (row, column) of the cells that are in the file and have no value, from 1
    for cells in values.iter_rows():
        row: list[object] = []
        for cell in cells:
            if cell.data_type == "e":
                row.append(Fault(cell.row, str(cell.value)))
            else:
                row.append("" if cell.value is None else cell.value)
            # The type "str" marks a formula whose stored result is the empty text: a true blank.
            if cell.value is None and cell is not EMPTY_CELL and cell.data_type != "str":
                valueless.add((cell.row, cell.column))
        rows.append(row)

    if valueless:
        for cells in formulas.iter_rows():
            for cell in cells:
                if cell.data_type == "f" and (cell.row, cell.column) in valueless:
                    formula = getattr(cell.value, "text", cell.value)  # an array formula is an object
                    rows[cell.row - 1][cell.column - 1] = Fault(cell.row, str(formula))
    return rows


def _read_xls(path: Path) -> list[Sheet]:
    import xlrd

    def content(cell: xlrd.sheet.Cell, row_number: int) -> object:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return Fault(row_number, xlrd.error_text_from_code[cell.value])
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        return cell.value

    sheets = []
    with xlrd.open_workbook(path) as book:
        for sheet in book.sheets():
            rows = [[content(cell, number) for cell in cells] for number, cells in enumerate(sheet.get_rows(), 1)]
            sheets.append(Sheet(sheet.name, visible=sheet.visibility == 0, rows=rows))
    return sheets


def table_of_sheets(sheets: list[Sheet], keys: Sequence[str], names: Sequence[str] | None) -> RawTable:
    sheet = _data_sheet(sheets, keys)
    width = max(map(len, sheet.rows))
    cells = pd.DataFrame([row + [""] * (width - len(row)) for row in sheet.rows], dtype=object)
    filled = cells != ""
    last_column = filled.any(axis=0).to_numpy().nonzero()[0].max()
    cells = cells.loc[filled.any(axis=1), :last_column]

    if names is None:
        widths = sheet.header_widths(keys)
        header = widths.index(max(widths)) if any(widths) else cells.index[0]
        names = [str(cell).strip() for cell in cells.loc[header]]
        cells = cells.loc[header + 1 :]
    check_names_fit(names, cells.shape[1])

    columns = []
    faults = {}
    for position, column in cells.items():
        faulty = column.map(lambda cell: isinstance(cell, Fault)).astype(bool)
        columns.append(column.mask(faulty, ""))
        if faulty.any():
            faults[position] = column[faulty].tolist()
    return RawTable(list(names), columns, cells.index.to_numpy() + 1, faults=faults)


def _data_sheet(sheets: list[Sheet], keys: Sequence[str]) -> Sheet:
    """The visible sheet with the widest header. A hidden one is often an old copy, and is never read."""
    widths = {sheet: max(sheet.header_widths(keys)) for sheet in sheets if not sheet.is_empty()}
    if not widths:
        raise InputError("the workbook is empty")
    visible = [sheet for sheet in widths if sheet.visible]
    widest = max((widths[sheet] for sheet in visible), default=0)
    if not visible or (not widest and any(widths.values())):
        hidden = max(widths, key=widths.__getitem__)
        raise InputError(f"the data are only in the hidden sheet '{hidden.title}'; unhide it if it is the one to read")
    best, *rivals = (sheet for sheet in visible if widths[sheet] == widest)
    if widest and rivals:
        raise InputError(f"sheets '{best.title}' and '{rivals[0].title}' both hold data; save one of them on its own")
    return best
