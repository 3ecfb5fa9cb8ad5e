"""Rows at the top and the foot of a table that are not people: question texts, units, averages and notes."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from simmi.data.cells import BLANKS, number_of, token
from simmi.data.rows.groups import SMALLEST_GROUP
from simmi.data.tables import RawTable

_MOST_EDGE_ROWS = 10  # at each end
_SAMPLE = 300  # rows from the middle, which show what each column holds
_NEARBY = 30  # rows, among which a real group is usually seen, and quickly
_FEW_VALUES = 15  # a column with no more is one of answers or labels
_SUMMARY = re.compile(
    r"((overall|group|class|grand|column|item) )?"
    r"(totals?|sum|averages?|avg|means?|median|count|sd|std\.? ?dev\w*|standard deviation|variance|min(imum)?"
    r"|max(imum)?|(answer )?key|points possible|(percent|%) correct"
    r"|gesamt|summe|mittelwert|moyenne|promedio)( ?[:(].*)?"
)


def without_edge_rows(table: RawTable, group: int) -> RawTable:
    """A row is set aside on two of three signs.

    It has no group, or one that is too small to be any. It holds a word such as Total. Most of its cells are unlike
    the rest of their columns.
    """
    edges = _Edges(table, group)
    depth = min(_MOST_EDGE_ROWS, table.n_rows // 3)
    aside = edges.not_people(range(depth)) + edges.not_people(range(table.n_rows - 1, table.n_rows - 1 - depth, -1))
    return table.setting_aside(sorted(aside)) if aside else table


class _Edges:
    def __init__(self, table: RawTable, group: int) -> None:
        self.table = table
        self.group = group

    def not_people(self, rows: Iterable[int]) -> list[int]:
        """Of these rows, which run inwards from an edge, those before the first person."""
        aside = []
        for row in rows:
            cells = [token(column.array[row]) for column in self.table.columns]
            has_no_group = self._has_no_group(row, cells)
            has_summary_word = any(
                _SUMMARY.fullmatch(cell) and cell not in self._usual[at] for at, cell in enumerate(cells)
            )
            if not has_no_group and not has_summary_word:
                break
            are_foreign = self._are_foreign(cells)
            is_mostly_foreign = sum(are_foreign) > len(are_foreign) / 2
            if is_mostly_foreign or (has_no_group and has_summary_word):
                aside.append(row)
            elif are_foreign and not _is_blank(cells[self.group]):
                break
        return aside

    def _has_no_group(self, row: int, cells: list[str]) -> bool:
        if _is_blank(cells[self.group]):
            return True
        groups = self.table.columns[self.group].array
        start = max(row - _NEARBY, 0)
        if Counter(map(str, groups[start : row + _NEARBY].tolist()))[str(groups[row])] >= SMALLEST_GROUP:
            return False
        return bool(groups.isin([groups[row]]).sum() < SMALLEST_GROUP)

    def _are_foreign(self, cells: list[str]) -> list[bool]:
        """For each filled cell whose column has few values, or numbers: whether it is unlike them."""
        are_foreign = []
        for cell, usual in zip(cells, self._usual):
            if _is_blank(cell) or not usual:
                continue
            if len(usual) <= _FEW_VALUES and len(self._middle_rows) >= 2 * _FEW_VALUES:
                are_foreign.append(cell not in usual)
            elif sum(number_of(other) is not None for other in usual) > len(usual) / 2:
                are_foreign.append(number_of(cell) is None)
        return are_foreign

    @cached_property
    def _middle_rows(self) -> np.ndarray:
        depth = min(_MOST_EDGE_ROWS, self.table.n_rows // 3)
        return np.unique(np.linspace(depth, self.table.n_rows - 1 - depth, _SAMPLE).astype(int))

    @cached_property
    def _usual(self) -> list[set[str]]:
        """Each column's tokens, in the middle of the table."""
        samples = (set(map(str, column.iloc[self._middle_rows].tolist())) for column in self.table.columns)
        return [{cell for cell in map(token, sample) if not _is_blank(cell)} for sample in samples]


def _is_blank(cell: str) -> bool:
    return cell in BLANKS or cell in ("none", "nat")  # as a frame's missing values are spelled
