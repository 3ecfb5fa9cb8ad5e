"""The paper's Table 1: each single release against M0."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from simmi.analysis.fits import without_limits
from simmi.errors import listing
from simmi.methods.adjustment import adjusted
from simmi.models.categorical.model import CategoricalModel
from simmi.models.core.model import Model
from simmi.models.core.solutions import Scan

_ESTIMATES_SHARE = 1 / 100  # of a test's tolerance: estimates need a closer fit than a statistic does
# Patterns x items x releases. Past this the closer fits would take longer than all the rest of the analysis. The scan's
# own are within the root of its tolerance, which is a twenty-fifth of a standard error.
_MOST_WORK_TO_REFIT = 4e9


def labels(model: Model, factors: tuple[str, ...]) -> pd.DataFrame:
    """A row for each tested parameter."""
    rows = [
        (model.data.items[item], kind, factors[factor] if kind == "loading" else None)
        for item, kind, factor in model.spec.parameters
    ]
    table = pd.DataFrame(rows, columns=["item", "parameter", "factor"], dtype=object)
    return table if len(factors) > 1 else table.drop(columns="factor")


def scan_table(model: Model, factors: tuple[str, ...], level: float, fit: Mapping[str, float] | None) -> pd.DataFrame:
    """`fit` is M0's test of fit, where it has one. Without an M0, the statistics are empty."""
    scan = None if model.m0_attempt.trouble else model.scan()
    table = labels(model, factors)
    table.insert(0, "model", [f"M({number})" for number in range(1, len(table) + 1)])
    p = scan.p if scan else np.full(len(table), np.nan)
    table["statistic"] = scan.statistic if scan else np.nan
    table["df"] = scan.df if scan else model.hypotheses().df
    table["p"] = p
    table["p_bh"] = adjusted(p, "bh")
    table["p_by"] = adjusted(p, "by")
    table["reject"] = table["p_bh"] <= level
    if scan:
        table["loglik"] = np.where(np.isnan(scan.statistic), np.nan, scan.releases.loglik + model.loglik_offset)
        closely_fitted = _closely_fitted(model, scan)
        if model.data.is_survey:
            table = table.join(_survey_columns(model, scan, closely_fitted))
        estimates = _freed_estimates(model, scan, closely_fitted)
        table["estimates"] = [by_group.tolist() for by_group in estimates]
        if len(model.data.groups) > 2:
            table["stands_apart"] = [_farthest(by_group, model.data.groups) for by_group in estimates]
    if scan and fit:
        name = "g2" if "g2" in fit else "chi2"
        table[name] = np.maximum(fit[name] - scan.statistic, 0)
        table["model_df"] = fit["df"] - scan.df
    table["note"] = pd.Series(_notes(model, scan), dtype=object)
    return table


def _closely_fitted(model: Model, scan: Scan) -> np.ndarray:
    """The releases' values, for their estimates."""
    tested = model.hypotheses()
    if isinstance(model, CategoricalModel) and model.patterns.answers.size * len(tested) > _MOST_WORK_TO_REFIT:
        return scan.releases.values
    return model.release(tested.extras, tested.bounds, _ESTIMATES_SHARE * model.tolerance).values


def _notes(model: Model, scan: Scan | None) -> list[str | None]:
    tested = model.hypotheses()
    notes = [None if df else f"untestable: {model.why_untestable(item)}" for item, df in zip(tested.item, tested.df)]
    if isinstance(model, CategoricalModel):
        for item, note in _empty_category_notes(model).items():
            notes[tested.of_threshold(item)] = notes[tested.of_threshold(item)] or note
    if scan:
        for hypothesis, trouble in scan.releases.trouble.items():
            outcome = "failed" if np.isnan(scan.statistic[hypothesis]) else "boundary"
            notes[hypothesis] = f"{outcome}: {trouble}"
    return notes


def _empty_category_notes(model: CategoricalModel) -> dict[int, str]:
    """By item."""
    data = model.data
    places: dict[int, list[str]] = {}
    for group, item, category in model.empty_categories:
        places.setdefault(item, []).append(f"{data.code_of(item, category)} in group {data.groups[group]}")
    return {item: f"boundary: nobody answered {listing(of_item)}" for item, of_item in places.items()}


def _survey_columns(model: Model, scan: Scan, fitted: np.ndarray) -> pd.DataFrame:
    """A release that ends at a boundary has no Wald test."""
    from simmi.models.survey.wald import WaldTest, are_affordable, wald_test

    tested = model.hypotheses()
    at_boundary = set(scan.releases.trouble)
    if isinstance(model, CategoricalModel):
        at_boundary |= {tested.of_threshold(item) for _, item, _ in model.empty_categories}
    wald_tests = [WaldTest()] * len(tested)
    if are_affordable(model):
        for hypothesis in set(np.flatnonzero(tested.df).tolist()) - at_boundary:
            wald_tests[hypothesis] = wald_test(model, hypothesis, fitted[hypothesis])
    return pd.DataFrame({"statistic_unscaled": scan.unscaled, "scaling_factor": scan.factors}).join(
        pd.DataFrame(wald_tests)
    )


def _freed_estimates(model: Model, scan: Scan, fitted: np.ndarray) -> list[np.ndarray]:
    """Each release's freed parameter by group, with NaN where a group has no say in it."""
    quantities = without_limits(model, model.quantities(fitted))
    estimates = []
    for hypothesis, (item, kind, factor) in enumerate(model.spec.parameters):
        of_item = quantities[f"{kind}s"][hypothesis, :, item]
        by_group = (of_item[:, factor] if kind == "loading" else of_item).copy()
        if by_group.ndim > 1:  # an ordered item's thresholds
            by_group = by_group[:, : model.spec.threshold_counts[item]]
        by_group[~model.usable[:, item] | np.isnan(scan.statistic[hypothesis])] = np.nan
        estimates.append(by_group)
    return estimates


def _farthest(estimates: np.ndarray, groups: tuple[str, ...]) -> str | None:
    """Of three or more groups, the one farthest from the others' median. Several thresholds count by their mean."""
    centres = estimates.reshape(len(groups), -1).mean(axis=1)
    known = np.flatnonzero(~np.isnan(centres))
    if len(known) <= 2:
        return None
    gaps = [abs(centres[group] - np.median(centres[known[known != group]])) for group in known]
    return groups[known[np.argmax(gaps)]]


def names_of(table: pd.DataFrame) -> list[str]:
    """Each row in words, such as 'y3 threshold'."""
    rows = table.filter(["item", "parameter", "factor"]).itertuples(index=False)
    return [" ".join(word for word in row if isinstance(word, str)) for row in rows]
