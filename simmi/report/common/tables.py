"""Tables and records as text, in the formats that people paste into other things."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}


def plain(value: Any) -> Any:
    """Only what JSON holds. NaN and infinities become None."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return None if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)) else value


def cell_text(value: Any, column: str = "") -> str:
    if isinstance(value, list | tuple):
        return ", ".join(cell_text(inner, column) or "-" for inner in value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        if re.fullmatch(r"p|pvalue|p_\w+", column) and value < 0.001:
            return "<.001"
        return f"{value:.0f}" if column.endswith("df") else f"{value:.3g}" if abs(value) >= 1e7 else f"{value:z.3f}"
    return " ".join(str(value).split())


def texts(table: pd.DataFrame) -> list[list[str]]:
    """The header, then each row."""
    header = [str(name) for name in table.columns]
    return [
        header,
        *([cell_text(value, name) for value, name in zip(row, header)] for row in table.itertuples(index=False)),
    ]


def is_wordy(column: list[str]) -> bool:
    """Whether a column, without its header, reads better aligned left."""
    return any(re.search(r"[^\W\de_]", text) for text in column)


def as_text(table: pd.DataFrame) -> str:
    columns = [
        [(text.ljust if is_wordy(list(column[1:])) else text.rjust)(max(map(len, column))) for text in column]
        for column in zip(*texts(table))
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns))


def as_markdown(table: pd.DataFrame) -> str:
    rows = [[re.sub(r"([\\|`*<>$&]|\](?=[(\[])|(?<!\w)_)", r"\\\1", text) for text in row] for row in texts(table)]
    rule = ["---" if is_wordy(list(column[1:])) else "--:" for column in zip(*rows)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], rule, *rows[1:]])


def as_latex(table: pd.DataFrame) -> str:
    """It needs the booktabs and longtable packages."""
    raw = texts(table)
    rows = [[re.sub(r"[\\~^<>|&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), text) for text in row] for row in raw]
    alignment = "".join("l" if is_wordy(list(column[1:])) else "r" for column in zip(*raw))
    header, *body = ("{}" * row[0].startswith("[") + " & ".join(row) + r" \\" for row in rows)
    lines = [
        rf"\begin{{longtable}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        r"\endhead",
        *body,
        r"\bottomrule",
    ]
    return "\n".join([*lines, r"\end{longtable}", ""])


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        return "'" + value if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    wordy = {name: table[name].map(inert) for name in table if not pd.api.types.is_numeric_dtype(table[name])}
    return table.assign(**wordy).to_csv(index=False, float_format="%.10g", lineterminator="\n").encode()
