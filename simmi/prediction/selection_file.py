"""A selection model from TOML. docs/prediction.md explains the keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from simmi.data.responses import MOST_GROUPS, MOST_ITEMS
from simmi.data.toml import Table, validated
from simmi.errors import InputError
from simmi.models.diagnostics.effects import Curves
from simmi.prediction.selection import SelectionModel

_Variances = list[Annotated[float, Field(gt=0)]]


class _Items(Table):
    loadings: list[float] | None = Field(None, min_length=1, max_length=MOST_ITEMS)
    thresholds: list[float] | None = None
    intercepts: list[float] | None = None
    residual_variances: _Variances | None = None


class _Group(_Items):
    name: str | None = None
    weight: float = Field(1.0, gt=0)
    mean: float = 0.0
    variance: float = Field(1.0, gt=0)


class _File(_Items):
    title: str = ""
    items: list[str] | None = None
    link: Literal["logit", "probit"] = "logit"
    item_weights: list[float] | None = None
    ratios: list[float] = []
    groups: list[_Group] = Field(min_length=2, max_length=MOST_GROUPS)


def read_selection_model(content: Mapping[str, Any]) -> tuple[SelectionModel, list[float]]:
    """The model, and the ratios that the file asks for."""
    if "test" in content and "groups" not in content:
        raise InputError("this is a scenario, not a selection model; see simmi example millsap")
    file = validated(_File, content)
    k = len(file.loadings or file.groups[0].loadings or [])

    def by_group(key: str) -> np.ndarray:
        rows = [getattr(group, key) or getattr(file, key) for group in file.groups]
        for g, row in enumerate(rows, 1):
            if row is None or len(row) != k:
                raise InputError(
                    f"{key}: group {g} needs {k or 'some'} values, its own or those at the top of the file"
                )
        return np.array(rows)

    tables = [file, *file.groups]
    continuous = any(table.intercepts or table.residual_variances for table in tables)
    if continuous and any(table.thresholds for table in tables):
        raise InputError("thresholds: binary items have them; continuous ones have intercepts and residual_variances")
    loadings = by_group("loadings")[..., None]
    means, variances, weights = np.array([(group.mean, group.variance, group.weight) for group in file.groups]).T
    latent = (means[:, None], variances[:, None, None])
    if continuous:
        curves = Curves(-by_group("intercepts"), loadings, *latent, "identity", by_group("residual_variances"))
    else:
        curves = Curves(by_group("thresholds"), loadings, *latent, file.link)
    for key in ("items", "item_weights"):
        if (given := getattr(file, key)) is not None and len(given) != k:
            raise InputError(f"{key}: it has {len(given)} values, but there are {k} loadings")
    items = tuple(file.items or (f"item{j + 1}" for j in range(k)))
    groups = tuple(group.name or f"g{g}" for g, group in enumerate(file.groups, 1))
    if len(set(groups)) < len(groups) or len(set(items)) < k:
        raise InputError("two groups, or two items, have the same name")
    return SelectionModel(
        items, groups, weights / weights.sum(), np.array(file.item_weights or [1.0] * k), curves
    ), file.ratios
