"""Recognising the tables, figures and page of format 1, which kept no record of the files that it wrote.

Each is known by what only simmi would have put in it. These rules are frozen.
"""

import base64
import csv
import struct
from pathlib import Path

_RATES = ("fdr", "fwer", "false_positive_rate", "power", "any_power", "all_power")
_ESTIMATES = (*_RATES, *(f"item_{rate}" for rate in _RATES), "rejection_rate", "latent_mean_bias")
_SUMMARY_COLUMNS = [
    "cell",
    "method",
    "replications",
    "failed",
    *(column for name in _ESTIMATES for column in (name, f"{name}_mcse")),
    "effect_size",
    "at_boundary",
]
_FAILURES_COLUMNS = ["cell", "method", "reason", "count"]
_QUICK_FIGURES = ("fdr.png", "power.png", "rejection_rate.png")
# The PNG header of 110 dots to the inch, or 4,331 to the metre: a resolution that few would choose.
_QUICK_RESOLUTION = b"pHYs" + struct.pack(">II", 4331, 4331)
_PAGE_MARK = b"Store format 1; generator revision"
_TABLE_STARTS = {".csv": b"", ".md": b"| ", ".tex": rb"\begin{longtable}"}


def has_format_1_summary(folder: Path) -> bool:
    return _is_table(_content(folder / "summary.csv"), _SUMMARY_COLUMNS)


def recognised_outputs(folder: Path) -> dict[str, bytes]:
    """The contents of the files that format 1 wrote, by their names within the folder."""
    paths = _outputs_of_a_run(folder) + _outputs_of_a_report(folder)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _is_table(content: bytes, last_columns: list[str]) -> bool:
    """Whether these columns follow the grid's, and every row is complete and ends in a count."""
    try:
        header, *rows = csv.reader(content.decode().splitlines(keepends=True))
    except (ValueError, csv.Error):  # it is empty, or not text
        return False
    grid_keys = header[: -len(last_columns)]
    return (
        header == grid_keys + last_columns
        and all("." in key or key in ("seed", "title", "custom") for key in grid_keys)
        and all(len(row) == len(header) and row[-1].isdigit() for row in rows)
    )


def _outputs_of_a_run(folder: Path) -> list[Path]:
    paths = []
    if has_format_1_summary(folder):
        paths.append(folder / "summary.csv")
    if _is_table(_content(folder / "failures.csv"), _FAILURES_COLUMNS):
        paths.append(folder / "failures.csv")
    if paths:  # the figures were written after the tables
        paths += [folder / name for name in _QUICK_FIGURES if _QUICK_RESOLUTION in _content(folder / name)]
    return paths


def _outputs_of_a_report(folder: Path) -> list[Path]:
    page = _content(folder / "report.html")
    if _PAGE_MARK not in page:
        return []
    paths = [folder / "report.html"]
    for png in folder.glob("figures/*.png"):
        image = _content(png)
        if image and base64.b64encode(image) in page:  # the page holds a copy of each of its figures
            paths.append(png)
            if b"Matplotlib" in _content(png.with_suffix(".pdf")):
                paths.append(png.with_suffix(".pdf"))
    for name in ("results", "all-measures", "failures"):
        for suffix, start in _TABLE_STARTS.items():
            path = folder / "tables" / (name + suffix)
            table = _content(path)
            heading = b"".join(table.splitlines()[:3])
            if table.startswith(start) and b"cell" in heading and b"method" in heading:
                paths.append(path)
    return paths
