"""A fit of either kind of model, described in the same terms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simmi.models.categorical.estimates import parameter_covariance, standard_errors, standardised
from simmi.models.core.model import Model, Solution
from simmi.models.diagnostics.effects import Curves
from simmi.models.linear.model import LinearModel


def quantities(model: Model, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each reported quantity of (..., groups, D) values: by group and item, then the latent moments."""
    if isinstance(model, LinearModel):
        own = model.in_own_units(values)
        return {
            "loadings": own.loadings[..., None],
            "intercepts": own.intercepts,
            "residual_variances": own.residual_variances,
            "latent_means": own.factor_mean,
            "latent_covariances": own.factor_variance[..., None],
        }
    estimates = standardised(values, model.spec)
    return {
        "loadings": estimates.loadings,
        "thresholds": estimates.thresholds,
        "discriminations": estimates.discriminations,
        "difficulties": estimates.difficulties,
        "latent_means": estimates.means,
        "latent_covariances": estimates.covariances,
    }


def curves_of(model: Model, values: np.ndarray) -> Curves:
    own = quantities(model, values)
    latent = (own["latent_means"], own["latent_covariances"])
    if isinstance(model, LinearModel):
        return Curves(-own["intercepts"], own["loadings"], *latent, "identity", own["residual_variances"])
    return Curves(own["thresholds"], own["loadings"], *latent, model.spec.link)


class Described(NamedTuple):
    solution: Solution
    covariance: np.ndarray
    estimates: dict[str, np.ndarray]
    errors: dict[str, np.ndarray]


def describe(model: Model, solution: Solution) -> Described:
    values, slots = solution.values, solution.slots
    covariance = parameter_covariance(model.curvature(values), slots)

    def named(name: str) -> Callable[[np.ndarray], np.ndarray]:
        return lambda batch: quantities(model, batch)[name]

    estimates = quantities(model, values)
    errors = {name: standard_errors(named(name), values, slots, covariance) for name in estimates}
    absent = ~model.usable.any(axis=0)
    for name, array in estimates.items():
        if not name.startswith("latent") and absent.any():
            estimates[name] = np.where(absent.reshape(-1, *[1] * (array.ndim - 2)), np.nan, array)
    return Described(solution, covariance, estimates, errors)


def own_loadings(loadings: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """(..., items, factors) loadings; one for each item if no item has two."""
    return loadings[..., loads] if (loads.sum(axis=1) == 1).all() else loadings


def _shared_row(model: Model, by_group: np.ndarray) -> np.ndarray:
    """Each item's entry for the first group that has a say in it."""
    return by_group[model.usable.argmax(axis=0), np.arange(model.spec.n_items)]


def record(model: Model, fit: Described, shared: bool) -> dict[str, Any]:
    """For JSON. If item parameters are `shared`, they are given once, not by group."""

    def shaped(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        arrays = arrays | {"loadings": own_loadings(arrays["loadings"], model.spec.loads)}
        by_group = ("latent_means", "latent_covariances", "residual_variances")
        return {
            name: _shared_row(model, array) if shared and name not in by_group else array
            for name, array in arrays.items()
        }

    solution = fit.solution
    head: dict[str, Any] = {
        "converged": True,
        "boundary": solution.trouble or None,
        "loglik": solution.loglik + model.loglik_offset,
    }
    head["free_in_every_fit"] = [model.data.items[j] for j in model.held_items]
    return head | {"n_parameters": len(fit.covariance)} | shaped(fit.estimates) | {"se": shaped(fit.errors)}


def estimates_table(model: Model, fit: Described, factors: tuple[str, ...]) -> pd.DataFrame:
    """M0's item parameters, each beside its standard error."""
    columns: dict[str, Any] = {"item": model.data.items}
    singular = {"difficulties": "difficulty"}
    for name, array in fit.estimates.items():
        if name == "loadings":
            for f, factor in enumerate(factors):
                label, loads = "loading" + (f"_{factor}" if len(factors) > 1 else ""), model.spec.loads[:, f]
                columns[label], columns[f"{label}_se"] = (
                    np.where(loads, array[0, :, f], np.nan),
                    fit.errors[name][0, :, f],
                )
        elif name not in ("latent_means", "latent_covariances", "residual_variances"):
            label = singular.get(name, name[:-1])
            columns[label], columns[f"{label}_se"] = _shared_row(model, array), _shared_row(model, fit.errors[name])
    return pd.DataFrame(columns)
