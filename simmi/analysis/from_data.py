"""From a data file to its model; and that model fitted, for selection and for planning from a pilot."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simmi.analysis import fits
from simmi.analysis.decision import decide
from simmi.analysis.examine import prepared
from simmi.analysis.impact import selection_model
from simmi.analysis.scan_table import labels, names_of
from simmi.data.items.choice import NoCategoricalItems
from simmi.data.names import Names
from simmi.data.reader import FEWEST_ITEMS, ReadingOptions, read_responses
from simmi.data.reading import Reading
from simmi.data.roles import ColumnOrValues
from simmi.data.sources import Source
from simmi.errors import InputError, NoSolution, option
from simmi.methods.catalogue import method_named
from simmi.methods.verdict import Verdict
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification, check
from simmi.models.diagnostics.effects import Curves
from simmi.prediction.selection_model import SelectionModel

_DRAWS = 400  # ten fall beyond each end of a 95% interval


class StepwiseFit(NamedTuple):
    model: Model
    verdict: Verdict
    final: fits.Described  # the partial-invariance model, which frees what the verdict flags


class FittedSelection(NamedTuple):
    test: SelectionModel
    draws: list[Curves]  # of its parameters, from their sampling distribution
    flagged: tuple[str, ...]  # the parameters that differ between groups, in words


def read_for_model(
    source: Source, group: ColumnOrValues, model: str | None, options: ReadingOptions, item_sets: Sequence[Names] = ()
) -> Reading:
    """The items of the kind that the model is for. With no `model`, they are binary or ordered."""
    if model is None:
        return read_responses(source, group=group, item_sets=item_sets, **options)
    family = Specification(0, model.lower()).family
    return read_responses(
        source,
        group=group,
        item_sets=item_sets,
        continuous=family.is_continuous,
        ordered=not family.is_binary,
        **options,
    )


def specification_for(reading: Reading, model: str | None, link: str | None) -> Specification:
    """With no `model`, it is the 2PL if every item is binary, and the graded model if some are ordered."""
    categories = reading.responses.categories
    if reading.is_continuous:
        model = "linear"
    elif model is None:
        model = "graded" if max(categories) > 2 else "2pl"
    spec = Specification(len(categories), model.lower(), (link or "logit").lower())
    if spec.family.is_continuous or (spec.family.is_binary and max(categories) == 2):
        return spec
    return replace(spec, categories=categories)


def check_model(model: str | None, link: str | None, guessing: float = 0.0) -> None:
    """So that a slip is refused before a long read."""
    check(Specification(FEWEST_ITEMS, (model or "2pl").lower(), (link or "logit").lower(), guessing=guessing))


def read_with_model(
    source: Source, group: ColumnOrValues, model: str | None, link: str | None, options: ReadingOptions
) -> tuple[Reading, Specification]:
    """With no `model`, and no binary or ordered items, the columns are continuous scores."""
    check_model(model, link)
    try:
        reading = read_for_model(source, group, model, options)
    except NoCategoricalItems:
        if model or options.get("key") is not None or options.get("categories") is not None:
            raise
        reading = read_for_model(source, group, "linear", options)
    spec = specification_for(reading, model, link)
    check(spec)
    return reading, spec


def stepwise_fit(reading: Reading, spec: Specification) -> StepwiseFit:
    """The default method's verdict, and the model that allows for it."""
    model = prepared(reading, spec)
    decision = decide(model, method_named("stepwise", spec))
    if decision.verdict is None:
        raise InputError(f"the model cannot be fitted: {decision.failure}")
    try:
        return StepwiseFit(model, decision.verdict, decision.final_model())
    except NoSolution as failure:
        raise InputError(f"the model cannot be fitted: {failure}") from None


def fitted_selection(reading: Reading, spec: Specification) -> FittedSelection:
    model, verdict, final = stepwise_fit(reading, spec)
    if final.solution.trouble:
        raise InputError(
            f"the fitted model is at a boundary ({final.solution.trouble}); leave that item out with "
            f"{option('exclude')}"
        )
    parameters = labels(model, ("",))
    return FittedSelection(
        test=selection_model(model, model.curves(final.solution.values)),
        draws=_parameter_draws(model, final),
        flagged=tuple(names_of(parameters[verdict.flagged])),
    )


def _parameter_draws(model: Model, fit: fits.Described) -> list[Curves]:
    """From the normal approximation round the estimates, without the draws that have a negative variance."""
    slots = fit.solution.slots  # each value's place among the free parameters; negative if it is fixed
    random = np.random.default_rng(0)
    errors = random.multivariate_normal(np.zeros(len(fit.covariance)), fit.covariance, _DRAWS, method="eigh")
    draws = [model.curves(fit.solution.values + np.where(slots >= 0, error[slots], 0)) for error in errors]
    return [curves for curves in draws if _has_positive_variances(curves)]


def _has_positive_variances(curves: Curves) -> bool:
    residuals_are_positive = curves.noise is None or (curves.noise > 0).all()
    return bool((curves.covariances > 0).all() and residuals_are_positive)
