"""A data file as a fitted one-factor model, for selection and for planning from a pilot."""

from typing import Any

import numpy as np

from simmi.analysis import fits
from simmi.analysis.examine import final_model, names_of, prepared
from simmi.analysis.impact import selection_model
from simmi.analysis.scan_table import labels
from simmi.data.binary_items import NoBinaryItems
from simmi.data.reader import Reading, read_responses
from simmi.data.tables import Source
from simmi.errors import InputError, NoSolution
from simmi.methods.catalogue import method_named
from simmi.methods.verdict import Verdict
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification, check
from simmi.models.diagnostics.effects import Curves
from simmi.prediction.selection import SelectionModel

_DRAWS = 400


def read_either(
    source: Source, model: str | None = None, link: str = "logit", **options: Any
) -> tuple[Reading, Specification]:
    """With no `model`, it is the 2PL if there are binary items, and else linear."""
    try:
        reading = read_responses(source, continuous=(model or "").lower() == "linear", **options)
    except NoBinaryItems:
        if model:
            raise
        return read_either(source, "linear", **options)
    spec = Specification(len(reading.responses.items), (model or "2pl").lower(), link.lower())
    check(spec, len(reading.responses.groups))
    return reading, spec


def stepwise_fit(reading: Reading, spec: Specification) -> tuple[Model, Verdict, fits.Described]:
    """The default verdict and its partial-invariance model."""
    model = prepared(reading, spec)
    try:
        verdict = method_named("stepwise", spec).decide(model)
        return model, verdict, final_model(model, verdict)
    except NoSolution as failure:
        raise InputError(f"the model cannot be fitted: {failure}") from None


def fitted_selection(reading: Reading, spec: Specification) -> tuple[SelectionModel, list[Curves], dict[str, Any]]:
    """The model, draws of its parameters from their normal approximation, and what to report of the fit."""
    model, verdict, fit = stepwise_fit(reading, spec)
    values, _, slots, _, trouble = fit.solution
    if trouble:
        raise InputError(f"the fitted model is at a boundary ({trouble}); leave that item out with --items")
    steps = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(fit.covariance)), fit.covariance, _DRAWS, method="eigh"
    )
    draws = [fits.curves_of(model, values + np.where(slots >= 0, step[slots], 0)) for step in steps]
    draws = [one for one in draws if (one.covariances > 0).all() and (one.noise is None or (one.noise > 0).all())]
    test = selection_model(model, fits.curves_of(model, values))
    return (test, draws, {"reading": reading, "flagged": tuple(names_of(labels(model, ("",))[verdict.flagged]))})
