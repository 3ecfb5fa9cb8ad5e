"""A selection model from TOML. docs/prediction.md explains the keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from simmi.data.responses import MOST_CATEGORIES, MOST_GROUPS, MOST_ITEMS
from simmi.data.toml import Table, validated
from simmi.errors import InputError
from simmi.models.diagnostics.effects import Curves
from simmi.models.families.catalogue import FAMILIES
from simmi.prediction.selection_model import SelectionModel

_Variances = list[Annotated[float, Field(gt=0)]]
_Thresholds = Annotated[list[float], Field(min_length=1, max_length=MOST_CATEGORIES - 1)]  # of one ordered item


class _ItemParameters(Table):
    """They may stand at the top of the file, for all groups, and in any group's own table."""

    loadings: list[float] | None = Field(None, min_length=1, max_length=MOST_ITEMS)
    thresholds: list[float | _Thresholds] | None = None
    intercepts: list[float] | None = None
    residual_variances: _Variances | None = None


class _Group(_ItemParameters):
    name: str | None = None
    weight: float = Field(1.0, gt=0)
    mean: float = 0.0
    variance: float = Field(1.0, gt=0)


class _File(_ItemParameters):
    title: str = ""
    items: list[str] | None = None
    link: Literal["logit", "probit"] = "logit"
    ordered: Literal["graded", "gpcm"] = "graded"
    item_weights: list[float] | None = None
    ratios: list[float] = []
    groups: list[_Group] = Field(min_length=2, max_length=MOST_GROUPS)

    @property
    def n_items(self) -> int:
        return len(self.loadings or self.groups[0].loadings or [])


def read_selection_model(content: Mapping[str, Any]) -> tuple[SelectionModel, list[float]]:
    """The model, and the ratios that the file asks for."""
    if "test" in content and "groups" not in content:
        raise InputError("this is a scenario, not a selection model; see simmi example millsap")
    file = validated(_File, content)
    curves = _curves(file)
    for key, given in (("items", file.items), ("item_weights", file.item_weights)):
        if given is not None and len(given) != file.n_items:
            raise InputError(f"{key}: it has {len(given)} values, but there are {file.n_items} loadings")

    items = tuple(file.items or (f"item{number}" for number in range(1, file.n_items + 1)))
    groups = tuple(group.name or f"g{number}" for number, group in enumerate(file.groups, 1))
    if len(set(groups)) < len(groups) or len(set(items)) < len(items):
        raise InputError("two groups, or two items, have the same name")

    group_weights = np.array([group.weight for group in file.groups])
    reference_loadings = curves.loadings[0, :, 0]
    model = SelectionModel(
        items,
        groups,
        group_weights=group_weights / group_weights.sum(),
        item_weights=np.array(file.item_weights or [1.0] * file.n_items),
        curves=curves,
        against_trait=tuple(item for item, loading in zip(items, reference_loadings) if loading < 0),
    )
    return model, file.ratios


def _curves(file: _File) -> Curves:
    tables = [file, *file.groups]
    continuous = any(table.intercepts or table.residual_variances for table in tables)
    if continuous and any(table.thresholds for table in tables):
        raise InputError("thresholds: continuous items have intercepts and residual_variances in their place")

    # The last axes are for the one factor.
    loadings = _by_group(file, "loadings")[..., None]
    means = np.array([group.mean for group in file.groups])[:, None]
    covariances = np.array([group.variance for group in file.groups])[:, None, None]
    if continuous:
        thresholds = -_by_group(file, "intercepts")
        return Curves(thresholds, loadings, means, covariances, "identity", _by_group(file, "residual_variances"))
    by_item = _thresholds(file)
    if by_item.shape[-1] == 1:
        return Curves(by_item[..., 0], loadings, means, covariances, file.link)
    family = FAMILIES[file.ordered]
    if file.link not in family.links:
        raise InputError(f"link: {family.noun} have only the logit link")
    centres = by_item.mean(axis=-1, where=np.isfinite(by_item))
    steps = by_item - centres[..., None]
    return Curves(centres, loadings, means, covariances, file.link, steps=steps, item_family=family)


def _thresholds(file: _File) -> np.ndarray:
    """(groups, items, most thresholds), with infinity after each item's last."""
    rows = [[np.atleast_1d(of_item) for of_item in row] for row in _rows(file, "thresholds")]
    counts = list(map(len, rows[0]))
    by_item = np.full((len(rows), file.n_items, max(counts)), np.inf)
    for group, row in enumerate(rows):
        for item, thresholds in enumerate(row):
            place = f"item {item + 1} in group {group + 1}"
            if len(thresholds) != counts[item]:
                raise InputError(f"thresholds: {place} has {len(thresholds)}, but {counts[item]} in group 1")
            if file.ordered == "graded" and (np.diff(thresholds) < 0).any():
                raise InputError(f"thresholds: those of a graded item must rise, and those of {place} do not")
            by_item[group, item, : counts[item]] = thresholds
    return by_item


def _by_group(file: _File, key: str) -> np.ndarray:
    """The (groups, items) values of one item parameter."""
    return np.array(_rows(file, key))


def _rows(file: _File, key: str) -> list[Any]:
    """Each group's own values of an item parameter, or else those at the top of the file."""
    rows = [getattr(group, key) or getattr(file, key) for group in file.groups]
    for number, row in enumerate(rows, 1):
        if row is None or len(row) != file.n_items:
            raise InputError(
                f"{key}: group {number} needs {file.n_items or 'some'} values, its own or those at the top of the file"
            )
    return rows
