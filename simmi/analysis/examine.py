"""The whole analysis, in the paper's order."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from simmi.analysis import classical, fits, impact
from simmi.analysis.findings import Findings
from simmi.analysis.scan_table import labels, scan_table
from simmi.data.reader import Reading
from simmi.errors import InputError, NoSolution
from simmi.methods.adjustment import adjusted
from simmi.methods.catalogue import Method
from simmi.methods.verdict import Verdict
from simmi.models.categorical.binary import BinaryModel
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification
from simmi.models.core.threads import one_thread
from simmi.models.diagnostics import overall_fit
from simmi.models.fitting import model_for
from simmi.models.linear.ladder import fit_record, rung
from simmi.models.linear.model import LinearModel

_CLOSE = 4.0  # a rival set that scores within this of the best is reported


def prepared(reading: Reading, spec: Specification) -> Model:
    """The model, unless constant items or a lack of overlap leave it unidentified."""
    model = model_for(reading.responses, spec)
    if (varying := int(model.usable.any(axis=0).sum())) < 3:
        raise InputError(f"the model is not identified: it needs three items that vary, and there are {varying}")
    if reason := model.unlinked(np.ones(spec.n_items, bool)):
        raise InputError(f"the model is not identified: of the items, {reason}")
    return model


def final_model(model: Model, verdict: Verdict) -> fits.Described:
    solution = model.partial(verdict.flagged.nonzero()[0].tolist(), verdict.unit == "item")
    tested = model.hypotheses(verdict.unit == "item")
    if set(tested.family[tested.df > 0]) - set(tested.family[(tested.df > 0) & ~verdict.flagged]):
        raise NoSolution("every item is flagged, so nothing links the groups")
    if np.isnan(solution.loglik):
        raise NoSolution("the partial-invariance model did not converge")
    return fits.describe(model, solution)


def examine(reading: Reading, spec: Specification, factors: tuple[str, ...], method: Method) -> Findings:
    model, anchors = prepared(reading, spec), method.options.anchors
    if anchors and (reason := model.unlinked(np.isin(np.arange(spec.n_items), anchors))):
        raise InputError(f"the model is not identified: of the anchors, {reason}")
    found: dict[str, Any] = {"m0": {"converged": False, "failure": model.m0_attempt.trouble}}
    with one_thread():  # as in a simulation, so that the two agree to the last bit
        try:
            verdict = method.decide(model)
        except NoSolution as failure:
            verdict, found["failure"] = None, str(failure)
    if isinstance(model, BinaryModel):
        found["single_group_wls"] = classical.wlsmv_by_group(model)
        found["mantel_haenszel"] = classical.mantel_haenszel_table(model)
    elif isinstance(model, LinearModel):
        names = ("configural", "metric", "scalar", "strict")
        found["ladder"] = pd.DataFrame([{"model": name} | fit_record(rung(model, name)) for name in names])
    if not model.m0_attempt.trouble:
        m0 = fits.describe(model, model.m0)
        found["m0"] = fits.record(model, m0, shared=True) | _fit_of_m0(model)
        found["estimates"] = fits.estimates_table(model, m0, factors)
        if verdict:
            found |= _consequences(model, factors, verdict, m0)
    tests = scan_table(model, factors, method.options.level, found["m0"].get("fit"))
    tests["flagged"] = None
    if verdict:
        tests["flagged"] = verdict.flagged[model.hypotheses().item] if verdict.unit == "item" else verdict.flagged
        found["decisions"] = _decisions(model, factors, method, verdict)
        if verdict.rivals and verdict.unit == "parameter":
            tests["evidence"] = verdict.evidence
        if verdict.rivals:
            found["rivals"] = _rivals(verdict.rivals, found["decisions"])
    return Findings(reading, spec, factors, method, tests, **found)


def _unless_failed(compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return compute()
    except NoSolution as failure:
        return {"failure": str(failure)}


def _fit_of_m0(model: Model) -> dict[str, Any]:
    if isinstance(model, LinearModel):
        scalar = rung(model, "scalar")
        return {"fit": {"chi2": scalar.chisq, "df": scalar.df, "p": scalar.pvalue}}
    assert isinstance(model, BinaryModel)
    limited = _unless_failed(lambda: overall_fit.m2(model))
    return {
        "fit": None if model.held_items else overall_fit.g_squared(model),
        "m2": limited,
        "integration_error": model.integration_error(),
    }


def _consequences(model: Model, factors: tuple[str, ...], verdict: Verdict, m0: fits.Described) -> dict[str, Any]:
    try:
        final = final_model(model, verdict) if verdict.flagged.any() else m0
    except NoSolution as failure:
        return {"final": {"converged": False, "failure": str(failure)}}
    flagged = np.unique(model.hypotheses(verdict.unit == "item").item[verdict.flagged]).tolist()
    found = {
        "final": fits.record(model, final, shared=False),
        "latent_means": impact.latent_means(model, factors, m0, final),
    }
    return found | impact.score_effects(model, final, flagged)


def _decisions(model: Model, factors: tuple[str, ...], method: Method, verdict: Verdict) -> pd.DataFrame:
    table = labels(model, factors) if verdict.unit == "parameter" else pd.DataFrame({"item": model.data.items})
    table = table.assign(statistic=verdict.statistic, df=verdict.df, p=verdict.p)
    if verdict.evidence is None:
        return table.assign(p_adjusted=adjusted(verdict.p, method.options.adjustment), flagged=verdict.flagged)
    return table.assign(evidence=verdict.evidence, flagged=verdict.flagged)


def names_of(table: pd.DataFrame) -> list[str]:
    """Each row in words, such as 'y3 threshold'."""
    words = table.filter(["item", "parameter", "factor"]).itertuples(index=False)
    return [" ".join(word for word in row if isinstance(word, str)) for row in words]


def _rivals(scores: dict[tuple[int, ...], float], decisions: pd.DataFrame) -> pd.DataFrame:
    """The best set, and other explanations that score almost as well."""
    ranking, names = sorted(scores.items(), key=lambda entry: -entry[1]), names_of(decisions)
    best, top = ranking[0]
    close = [(s, score) for s, score in ranking[1:] if best and top - score < _CLOSE and not set(s) < set(best)]
    return pd.DataFrame([{"freed": [names[h] for h in s], "score": score} for s, score in [ranking[0], *close[:5]]])
