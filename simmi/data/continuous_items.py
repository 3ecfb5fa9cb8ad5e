"""Which columns are continuous indicators, and their scores."""

import re

import numpy as np

from simmi.data.missing import Missing
from simmi.data.names import main_shape, name_shape
from simmi.data.numbers import Numbers, read_numbers
from simmi.data.responses import Responses
from simmi.data.roles import ItemColumns, Roles
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option

_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|(person|subject|student|respondent|case)(id)?)|.*[a-z]I[Dd]")
_RUNNING_SHARE = 0.8  # of rows that are one more than the row before; numbering may skip, or restart in each group
_SMALLEST_EIGENVALUE = 1e-7  # of a correlation matrix that is safe to invert
_SMALLEST_PART = 0.01  # of an eigenvector, for a column to count as involved in it


def read_continuous(table: RawTable, roles: Roles, missing: Missing) -> ItemColumns:
    """The criterion comes first. Unless the items are named, they are the numeric columns but for identifiers."""
    positions = roles.items if roles.criterion is None else [roles.criterion, *roles.items]
    shape = main_shape(table.names[position] for position in positions)
    cure = f"Correct it, name it with {option('missing')}, or leave the column out with {option('exclude')}."
    scores = {}
    for position in positions:
        numbers = read_numbers(table, position, missing.of_column(position))
        is_named = roles.items_are_named or position == roles.criterion
        if is_named or _looks_like_scores(table.names[position], numbers, shape):
            scores[position] = numbers.checked(cure)
    complete = np.ones(table.n_rows, bool)
    for values in scores.values():
        complete &= ~np.isnan(values)
    return ItemColumns(scores, complete, coding="continuous")


def _looks_like_scores(name: str, numbers: Numbers, shape_of_series: str | None) -> bool:
    if is_identifier(name, numbers.values):
        return False
    is_sibling = name_shape(name) == shape_of_series
    return numbers.are_most_cells() or (is_sibling and bool(np.isfinite(numbers.values).any()))


def is_identifier(name: str, values: np.ndarray) -> bool:
    """Whether a column holds whole numbers that count the rows, or that its name calls an ID."""
    values = values[~np.isnan(values)]
    if len(values) < 2 or (values % 1).any():
        return False
    return bool(_IDENTIFIER.fullmatch(name) or np.mean(np.diff(values) == 1) >= _RUNNING_SHARE)


def check_spread(data: Responses) -> None:
    """Refuse scores whose covariance matrix is singular in some group."""
    for group, label in enumerate(data.groups):
        scores = data.of_group(group).scores
        is_constant = np.ptp(scores, axis=1) == 0
        if is_constant.any():
            name = data.items[is_constant.argmax()]
            raise InputError(
                f"column '{name}' is constant in group '{label}'; leave it out with {option('exclude', name)}"
            )
        eigenvalues, eigenvectors = np.linalg.eigh(np.corrcoef(scores))
        if eigenvalues[0] < _SMALLEST_EIGENVALUE:
            involved = np.array(data.items)[np.abs(eigenvectors[:, 0]) > _SMALLEST_PART]
            raise InputError(
                f"columns {listing(involved)} are collinear in group '{label}'; leave one out with {option('exclude')}"
            )
