"""Which columns are continuous indicators, and their scores."""

import numpy as np

from simmi.data.missing import Missing
from simmi.data.names import is_named_as_identifier, main_shape, name_shape
from simmi.data.numbers import Numbers, read_numbers
from simmi.data.responses import Responses
from simmi.data.roles import ItemColumns, Roles
from simmi.data.tables import RawTable
from simmi.errors import InputError, listing, option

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
    n_given = sum((~np.isnan(values) for values in scores.values()), np.zeros(table.n_rows, int))
    fewest = 1 if roles.criterion is None else len(scores)  # a regression needs them all
    return ItemColumns(scores, n_given >= fewest, coding="continuous")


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
    return bool(is_named_as_identifier(name) or np.mean(np.diff(values) == 1) >= _RUNNING_SHARE)


def check_spread(data: Responses) -> None:
    """Refuse scores whose covariance matrix is singular in some group."""
    for group, label in enumerate(data.groups):
        scores = data.of_group(group).scores
        for name, values in zip(data.items, scores):
            given = values[~np.isnan(values)]
            if not len(given) or given.min() == given.max():
                fault = "is constant" if len(given) else "has no scores"
                raise InputError(
                    f"column '{name}' {fault} in group '{label}'; leave it out with {option('exclude', name)}"
                )
        complete = scores[:, ~np.isnan(scores).any(axis=0)]
        if complete.shape[1] <= len(scores) + 1 or not np.ptp(complete, axis=1).all():
            continue  # too few people have every score for them to tell
        eigenvalues, eigenvectors = np.linalg.eigh(np.corrcoef(complete))
        if eigenvalues[0] < _SMALLEST_EIGENVALUE:
            involved = np.array(data.items)[np.abs(eigenvectors[:, 0]) > _SMALLEST_PART]
            raise InputError(
                f"columns {listing(involved)} are collinear in group '{label}'; leave one out with {option('exclude')}"
            )
