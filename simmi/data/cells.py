"""What the raw cells of one column mean."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simmi.data.tables import RawTable
from simmi.errors import InputError

BLANKS = frozenset({"", ".", "*", "na", "n/a", "#n/a", "nan", "<na>", "null", "#null!"})
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?")
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"


def spelling(cell: Any) -> str:
    if isinstance(cell, float | np.floating) and cell.is_integer():
        cell = int(cell)
    return " ".join(str(cell).split()).strip('"').replace("−", "-")


def token(cell: Any) -> str:
    """One text for all spellings of a value: ' Yes' and 'yes', '1.0' and 1."""
    text = unicodedata.normalize("NFKC", spelling(cell)).casefold()
    if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer() and abs(number) < 1e15:
        return str(int(number))
    return text


@dataclass(frozen=True, eq=False)
class Column:
    """A column as its distinct cells."""

    name: str
    codes: np.ndarray  # each row's place in the lists below
    spellings: list[str]
    tokens: list[str]
    counts: np.ndarray

    def first_row(self, tokens: Collection[str], rows: np.ndarray) -> tuple[int, str]:
        """The first row that has one of these tokens, and how it is written there."""
        index = np.array([one in tokens for one in self.tokens])[self.codes].argmax()
        return int(rows[index]), self.spellings[self.codes[index]][:40]


def distinct(table: RawTable, position: int, most: int) -> Column | None:
    """None if the column has over `most` distinct cells."""
    try:
        codes, cells = pd.factorize(table.columns[position])
    except TypeError:  # lists or the like
        return None
    if len(cells) > most:
        return None
    codes = np.where(codes < 0, len(cells), codes).astype(np.int16)
    spellings = [*map(spelling, cells), ""]
    counts = np.bincount(codes, minlength=len(spellings))
    return Column(table.names[position], codes, spellings, list(map(token, spellings)), counts)


def numbers(table: RawTable, position: int, missing: Collection[str], required: bool) -> np.ndarray | None:
    """The column as floats, NaN where missing. None if it is mostly not numbers, unless `required`."""
    column, name = table.columns[position], table.names[position]
    if (values := _as_they_stand(column)) is not None:
        unreadable = np.isinf(values)
    else:
        text = column.astype("string").fillna("").str.strip().str.strip('"').str.replace("−", "-")
        blank = text.str.lower().isin([*BLANKS, *missing]).to_numpy()
        commas = text[text.str.contains(",", regex=False) & ~blank]
        if len(commas) and not text[~blank].str.contains(".", regex=False).any():
            if not table.decimal_comma and commas.str.fullmatch(_THOUSANDS).all():
                raise InputError(f"column '{name}': '{commas.iloc[0]}' may be thousands or a decimal; use no commas")
            text = text.str.replace(",", ".")
        values = _floats(text.mask(blank))
        unreadable = ~np.isfinite(values) & ~blank
    if not required and unreadable.sum() >= np.isfinite(values).sum():
        return None
    if unreadable.any():
        index = unreadable.argmax()
        raise InputError(
            f"column '{name}', row {table.rows[index]}: '{spelling(column.iloc[index])[:40]}' is not a number. "
            "Correct it, or name it with --missing."
        )
    values[np.isin(values, _floats(pd.Series([*missing, None], dtype="string").str.replace(",", ".")))] = np.nan
    return values


def _as_they_stand(column: pd.Series) -> np.ndarray | None:
    """A column of numbers, or of nothing but plainly written ones."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if not isinstance(column.dtype, pd.StringDtype):
        return None
    try:
        return pa.array(column.mask(column.isin(("", "NA", ".")))).cast(pa.float64()).to_numpy(False).copy()
    except pa.ArrowInvalid:
        return None


def _floats(text: pd.Series) -> np.ndarray:
    """NaN where the text is no number. pandas' own conversion is off in the last digit."""
    valid = text.str.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?").fillna(False)
    return text.where(valid).astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan, copy=True)
