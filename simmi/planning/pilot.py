"""A scenario's test and groups from a pilot study."""

from typing import Any

import numpy as np

from simmi.analysis.fits import Described
from simmi.analysis.from_data import stepwise_fit
from simmi.data.reader import Reading
from simmi.errors import InputError, option
from simmi.models.categorical.model import CategoricalModel
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification
from simmi.models.families.catalogue import ORDERED
from simmi.planning.design import overlaid
from simmi.simulation.scenarios.scenario import flattened

_DECIMALS = 4  # far finer than a pilot's sampling error, and short enough to read in the planned scenario


def with_pilot(content: dict[str, Any], reading: Reading, spec: Specification) -> dict[str, Any]:
    """A scenario's content, with [test] and [sample] from a fit to the pilot that allows for the pilot's own DIF."""
    model, _, fit = stepwise_fit(reading, spec)
    varies = model.usable.any(axis=0)
    if not varies.all():
        constant = model.data.items[varies.argmin()]
        raise InputError(f"item {constant} is constant in the pilot; leave it out with {option('items')}")

    given = flattened(content)
    allocation = given.get("sample.n")
    sizes = allocation if isinstance(allocation, list) else model.data.sizes.tolist()
    scenario = content | {"test": _test_table(model, fit), "sample": _sample_table(fit, sizes)}
    if isinstance(content.get("grid"), dict):
        grid = flattened(content["grid"])
        scenario["grid"] = {key: values for key, values in grid.items() if not key.startswith(("test.", "sample."))}
    return overlaid(scenario, {"analysis": {"model": given.get("analysis.model", spec.model)}})


def _test_table(model: Model, fit: Described) -> dict[str, object]:
    """The reference group's items, all keyed one way, so that DIF of one sign favours one group."""
    spec = model.spec
    signs = np.where(model.reversed, -1, 1)
    reference = {name: by_group[0] for name, by_group in fit.estimates.items()}
    family = spec.family
    table: dict[str, object] = {
        "items": spec.n_items,
        "ordered" if family.name in ORDERED else "indicators": family.name,
        "loadings": _rounded(signs * reference["loadings"][:, 0]),
    }
    if family.name in ORDERED:
        table["thresholds"] = _ordered_thresholds(model, reference["thresholds"])
    else:
        locations = f"{family.location_kind}s"
        table[locations] = _rounded(signs * reference[locations])
    if "test.residual_variances" in family.scenario_keys:
        table["residual_variances"] = _rounded(reference["residual_variances"])
    if "test.link" in family.scenario_keys:
        table["link"] = spec.link
    return table


def _ordered_thresholds(model: Model, fitted: np.ndarray) -> list[list[float]]:
    """A list for each item. Where the reference group left a category empty, M0's, so that it keeps a chance."""
    assert isinstance(model, CategoricalModel)
    in_m0 = model.quantities(model.m0.values)["thresholds"][0]
    has_empty_category = {item for group, item, _ in model.empty_categories if group == 0}
    lists = []
    for item, count in enumerate(model.spec.threshold_counts):
        thresholds = (in_m0 if item in has_empty_category else fitted)[item, :count]
        lists.append(_rounded(-thresholds[::-1] if model.reversed[item] else thresholds))
    return lists


def _sample_table(fit: Described, sizes: list[int]) -> dict[str, object]:
    return {
        "n": sizes,
        "means": _rounded(fit.estimates["latent_means"][:, 0]),
        "variances": _rounded(fit.estimates["latent_covariances"][:, 0, 0]),
    }


def _rounded(values: np.ndarray) -> list[float]:
    return np.round(values, _DECIMALS).tolist()
