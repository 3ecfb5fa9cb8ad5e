"""A fit of any model, described in the same terms."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simmi.kernels.coding import CERTAIN
from simmi.models.categorical.estimates import parameter_covariance, standard_errors
from simmi.models.categorical.model import CategoricalModel
from simmi.models.core.model import Model
from simmi.models.core.solutions import Solution

_LATENT = ("latent_means", "latent_covariances")
_BY_THRESHOLD = ("thresholds", "difficulties")
_NOT_OF_ITEMS = (*_LATENT, "testlet_variances")
_NEVER_TIED = (*_LATENT, "residual_variances")  # M0 lets these differ between groups


class Described(NamedTuple):
    solution: Solution
    covariance: np.ndarray  # of the free parameters
    estimates: dict[str, np.ndarray]  # as `Model.quantities` gives them
    errors: dict[str, np.ndarray]  # with weights or clusters, these and `covariance` are the sandwich's
    model_errors: dict[str, np.ndarray] | None = None  # and these are then the information's


def describe(model: Model, solution: Solution) -> Described:
    values = solution.values
    near = model.curvature(values)

    def blanked(by_item: np.ndarray) -> np.ndarray:
        """With NaN for the items that no group could use."""
        by_item = by_item.copy()
        by_item[:, ~model.usable.any(axis=0)] = np.nan
        return by_item

    quantities = without_limits(model, model.quantities(values))
    estimates = {name: array if name in _NOT_OF_ITEMS else blanked(array) for name, array in quantities.items()}

    def errors_of(name: str, covariance: np.ndarray) -> np.ndarray:
        errors = standard_errors(lambda batch: model.quantities(batch)[name], values, solution.slots, covariance)
        return np.where(np.isnan(estimates[name]), np.nan, errors)

    covariance = parameter_covariance(near, solution.slots)
    errors = {name: errors_of(name, covariance) for name in estimates}
    if not model.data.is_survey:
        return Described(solution, covariance, estimates, errors)
    from simmi.models.survey.scores import sandwich_at

    sandwich = sandwich_at(model, near, solution.slots).covariance
    return Described(solution, sandwich, estimates, {name: errors_of(name, sandwich) for name in estimates}, errors)


def without_limits(model: Model, quantities: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """With NaN for the thresholds that stand for infinite ones, beside a category that is empty in a group."""
    if not isinstance(model, CategoricalModel) or not model.empty_categories:
        return quantities
    is_infinite = np.abs(quantities["thresholds"]) > CERTAIN / 2
    return quantities | {name: np.where(is_infinite, np.nan, quantities[name]) for name in _BY_THRESHOLD}


def empty_categories(model: CategoricalModel) -> list[dict[str, object]]:
    """Each ordered item's categories that nobody chose in a `group`; or in any, if that is None."""
    data = model.data
    rows: list[dict[str, object]] = [
        {"item": data.items[item], "category": data.code_of(item, category), "group": data.groups[group]}
        for group, item, category in model.empty_categories
    ]
    given = model.given_data
    if given.categories != data.categories:
        for item, n_categories in enumerate(given.categories):
            unused = np.setdiff1d(np.arange(n_categories), given.scores[item]).tolist()
            rows += [{"item": data.items[item], "category": given.code_of(item, one), "group": None} for one in unused]
    return rows


def own_loadings(loadings: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """(..., items, factors) loadings; one for each item if no item has two."""
    return loadings[..., loads] if (loads.sum(axis=1) == 1).all() else loadings


def _shared_row(model: Model, by_group: np.ndarray) -> np.ndarray:
    """Each item's entry for the first group that has a say in it."""
    return by_group[model.usable.argmax(axis=0), np.arange(model.spec.n_items)]


def _without_padding(model: Model, thresholds: np.ndarray) -> Any:
    """Ordered items' (..., items, most thresholds) values as lists, each of its item's own length."""
    if model.spec.family.is_binary:
        return thresholds
    if thresholds.ndim > 2:
        return [_without_padding(model, of_group) for of_group in thresholds]
    return [row[:count].tolist() for row, count in zip(thresholds, model.spec.threshold_counts)]


def record(model: Model, fit: Described, shared: bool) -> dict[str, Any]:
    """The `m0` or `final` that users read. If item parameters are `shared`, they are given once, not by group."""

    def shaped_one(name: str, array: np.ndarray) -> Any:
        if name == "testlet_variances":  # all groups share them in every fit
            return array[0]
        if shared and name not in _NEVER_TIED:
            array = _shared_row(model, array)
        return _without_padding(model, array) if name in _BY_THRESHOLD else array

    def shaped(quantities: dict[str, np.ndarray]) -> dict[str, Any]:
        quantities = quantities | {"loadings": own_loadings(quantities["loadings"], model.spec.loads)}
        return {name: shaped_one(name, array) for name, array in quantities.items()}

    return {
        "converged": True,
        "boundary": fit.solution.trouble or None,
        "loglik": fit.solution.loglik + model.loglik_offset,
        "free_in_every_fit": [model.data.items[item] for item in model.held_items],
        "n_parameters": len(fit.covariance),
        **shaped(fit.estimates),
        "se": shaped(fit.errors),
        **({"se_model": shaped(fit.model_errors)} if fit.model_errors else {}),
    }


def estimates_table(model: Model, fit: Described, factors: tuple[str, ...]) -> pd.DataFrame:
    """M0's item parameters, each beside its standard error."""
    table = pd.DataFrame({"item": model.data.items})
    for factor, name in enumerate(factors):
        label = f"loading_{name}" if len(factors) > 1 else "loading"
        table[label] = np.where(model.spec.loads[:, factor], fit.estimates["loadings"][0, :, factor], np.nan)
        table[f"{label}_se"] = fit.errors["loadings"][0, :, factor]
    for name in fit.estimates:
        if name in ("loadings", *_NOT_OF_ITEMS, *_NEVER_TIED):
            continue
        singular = "difficulty" if name == "difficulties" else name.removesuffix("s")
        estimates = _shared_row(model, fit.estimates[name]).reshape(len(table), -1).T
        errors = _shared_row(model, fit.errors[name]).reshape(len(table), -1).T
        for number, (estimate, error) in enumerate(zip(estimates, errors), 1):  # an item may have several thresholds
            label = f"{singular}_{number}" if len(estimates) > 1 else singular
            table[label] = estimate
            table[f"{label}_se"] = error
    return table
