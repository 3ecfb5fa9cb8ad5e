"""A scenario's test and groups from a pilot study."""

from typing import Any

import numpy as np

from simmi.analysis.from_data import stepwise_fit
from simmi.data.reader import Reading
from simmi.errors import InputError
from simmi.models.core.specification import Specification
from simmi.planning.design import overlaid
from simmi.simulation.scenarios.scenario import flattened


def with_pilot(content: dict[str, Any], reading: Reading, spec: Specification) -> dict[str, Any]:
    """The scenario with the pilot's own test and sample: the reference group's items, from the fit that allows
    for the pilot's own DIF; and its groups."""
    model, _, fit = stepwise_fit(reading, spec)
    if not (varies := model.usable.any(axis=0)).all():
        raise InputError(
            f"item {model.data.items[varies.argmin()]} is constant in the pilot; leave it out with --items"
        )
    own = fit.estimates
    test: dict[str, Any] = {"items": spec.n_items, "loadings": own["loadings"][0, :, 0]}
    if spec.model == "linear":
        test |= {
            "indicators": "continuous",
            "intercepts": own["intercepts"][0],
            "residual_variances": own["residual_variances"][0],
        }
    else:
        test |= {"link": spec.link, "thresholds": own["thresholds"][0]}
    sample = {
        "n": model.data.sizes,
        "means": own["latent_means"][:, 0],
        "variances": own["latent_covariances"][:, 0, 0],
    }
    measured: dict[str, Any] = {
        name: {
            key: np.round(value, 4).tolist() if isinstance(value, np.ndarray) else value for key, value in table.items()
        }
        for name, table in {"test": test, "sample": sample}.items()
    }
    given = flattened(content)
    if isinstance(allocation := given.get("sample.n"), list):
        measured["sample"]["n"] = allocation
    if isinstance(grid := content.get("grid"), dict):
        replaced = ("test.", "sample.")
        measured["grid"] = {key: values for key, values in flattened(grid).items() if not key.startswith(replaced)}
    return overlaid(content | measured, {"analysis": {"model": given.get("analysis.model", spec.model)}})
