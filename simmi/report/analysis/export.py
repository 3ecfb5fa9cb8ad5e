"""An analysis's tables, and its people's scores, as files for a spreadsheet."""

import io
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from simmi.analysis.findings import TABLES, Findings
from simmi.errors import InputError, listing
from simmi.files import FilePath, is_one_of, output_path, write_whole
from simmi.report.analysis.methods_paragraph import methods_paragraph
from simmi.report.analysis.model import fit_in_each_group
from simmi.report.analysis.opening import opening
from simmi.report.common.document import Lead, Note, Reply
from simmi.report.common.reading import account
from simmi.report.common.tables import as_csv, plain
from simmi.report.common.wording import printable
from simmi.simulation.storage import own_files

_WORKBOOK = ".xlsx"
_SCORES_SUFFIXES = (".csv", _WORKBOOK)
_MOST_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_COLUMN_WIDTHS = (10, 60)  # least and most, in characters
_FILE_NAMES = [f"{name}.csv" for name in ("summary", *TABLES, "tests", "estimates", "single_group_wls")]


def export_path(path: FilePath, inputs: Iterable[object] = ()) -> Path:
    """A workbook or a folder that may be written, checked before the work starts."""
    target = Path(path)
    if target.suffix.lower() == _WORKBOOK:
        return output_path(target, (_WORKBOOK,), inputs)
    if not target.is_dir() and (target.suffix or target.exists()):
        raise InputError(f"{target}: give a file name that ends in {_WORKBOOK}, or a folder for CSV files")
    if not target.parent.is_dir():
        raise InputError(f"{target}: there is no folder {target.parent}")
    inputs = list(inputs)
    if read := [name for name in _FILE_NAMES if is_one_of(target / name, inputs)]:
        raise InputError(f"{target / read[0]}: this job reads that file, so export to another folder")
    if foreign := own_files.foreign(target, [*_FILE_NAMES, own_files.RECORD]):
        raise InputError(f"{target}: simmi did not write {listing(foreign)} as it is now, so export to another folder")
    if (target / "manifest.json").exists():
        raise InputError(f"{target}: that folder holds a study, so export to another")
    return target


def export(findings: Findings, path: FilePath, inputs: Iterable[object] = ()) -> Path:
    """Every table, unrounded: as the sheets of a workbook, or as CSV files in a folder."""
    target = export_path(path, inputs)
    tables = _tables(findings)
    if target.suffix.lower() == _WORKBOOK:
        write_whole(target, _workbook(tables))
        return target
    files = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    target.mkdir(exist_ok=True)
    own_files.write_own(target, files)
    for left_from_another_analysis in set(_FILE_NAMES) - set(files):
        (target / left_from_another_analysis).unlink(missing_ok=True)
    return target


def scores_path(path: FilePath, inputs: Iterable[object] = ()) -> Path:
    """Checked before the work starts."""
    return output_path(path, _SCORES_SUFFIXES, inputs)


def write_scores(findings: Findings, path: FilePath, inputs: Iterable[object] = ()) -> Path:
    """A row for each row of the input, so that the columns can be pasted beside it."""
    target = scores_path(path, inputs)
    scores = findings.scores
    if target.suffix.lower() != _WORKBOOK:
        write_whole(target, as_csv(scores))
    elif len(scores) <= _MOST_SHEET_ROWS:
        write_whole(target, _workbook({"scores": scores}))
    else:
        raise InputError(f"{target}: Excel cannot hold {len(scores):,} rows, so give a name that ends in .csv")
    return target


def _tables(findings: Findings) -> dict[str, pd.DataFrame]:
    tables = {
        "summary": _summary(findings),
        **{name: getattr(findings, name) for name in TABLES},
        "tests": findings.tests,
        "estimates": findings.estimates,
        "single_group_wls": fit_in_each_group(findings),
    }
    return {name: _flattened(table) for name, table in tables.items() if len(table)}


def _summary(findings: Findings) -> pd.DataFrame:
    """The words that should travel with the numbers."""
    rows = []
    for block in opening(findings, with_checks=True):
        if isinstance(block, Reply):
            rows.append((block.question, block.text))
        elif isinstance(block, Lead):
            rows.append(("Warning" if block.is_warning else "Verdict", block.text))
        elif isinstance(block, Note):
            rows.append(("Note", block.text))
    rows += [("Data", account(findings.reading)), ("Methods", methods_paragraph(findings))]
    return pd.DataFrame(rows, columns=["topic", "text"])


def _flattened(table: pd.DataFrame) -> pd.DataFrame:
    """With one value in each cell. An interval becomes two columns, and any other list becomes text."""
    columns = {}
    for name, column in table.items():
        if name.endswith("ci95"):
            columns[f"{name}_lower"] = column.str[0]
            columns[f"{name}_upper"] = column.str[1]
        else:
            columns[name] = column if pd.api.types.is_numeric_dtype(column) else column.map(_cell)
    return pd.DataFrame(columns)


def _cell(value: object) -> object:
    if isinstance(value, list | tuple):
        return "; ".join(_list_entry(inner) for inner in plain(value))
    return printable(value) if isinstance(value, str) else value


def _list_entry(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_list_entry, value))
    return "" if value is None else printable(str(value))


def _workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def cell(sheet: object, value: object) -> object:
        if isinstance(value, float) and math.isinf(value):  # which Excel has no number for
            value = str(value)
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type = "s"  # or else text that starts with = would be run as a formula
        return text

    workbook = Workbook(write_only=True)
    narrowest, widest = _COLUMN_WIDTHS
    for name, table in tables.items():
        sheet = workbook.create_sheet(name)
        sheet.freeze_panes = "A2"
        for number, (heading, column) in enumerate(table.items(), 1):
            longest = max(len(text) for text in [heading, *column] if isinstance(text, str))
            sheet.column_dimensions[get_column_letter(number)].width = min(max(longest + 2, narrowest), widest)
        for row in [table.columns, *table.itertuples(index=False)]:
            sheet.append([cell(sheet, value) for value in row])
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()
