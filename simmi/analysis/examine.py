"""The whole analysis, in the paper's order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simmi.analysis import fits, impact
from simmi.analysis.companions import companions, fit_of_m0
from simmi.analysis.findings import Findings
from simmi.analysis.scan_table import labels, scan_table
from simmi.data.reader import Reading
from simmi.errors import InputError, NoSolution
from simmi.methods.adjustment import adjusted
from simmi.methods.catalogue import Method
from simmi.methods.verdict import Verdict
from simmi.models.categorical.one_sided import FEWEST_VARYING_ITEMS
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification
from simmi.models.core.threads import one_thread
from simmi.models.fitting import model_for

_CLOSE = 4.0  # a rival set that scores within this of the best is reported,
_MOST_RIVALS = 5  # up to this many


def prepared(reading: Reading, spec: Specification) -> Model:
    """The model with M0 attempted, unless constant items or a lack of overlap leave it unidentified."""
    with one_thread():  # as in a simulation, so that the two agree to the last bit
        model = model_for(reading.responses, spec)
        n_varying = int(model.usable.any(axis=0).sum())
        if n_varying < FEWEST_VARYING_ITEMS:
            raise InputError(f"the model is not identified: it needs three items that vary, and there are {n_varying}")
        if reason := model.unlinked(np.ones(spec.n_items, bool)):
            raise InputError(f"the model is not identified: of the items, {reason}")
        _ = model.m0_attempt
    return model


def final_model(model: Model, verdict: Verdict) -> fits.Described:
    """The partial-invariance model that frees what is flagged."""
    per_item = verdict.unit == "item"
    tested = model.hypotheses(per_item)
    testable = tested.df > 0
    if set(tested.family[testable]) - set(tested.family[testable & ~verdict.flagged]):
        raise NoSolution("every item is flagged, so nothing links the groups")
    solution = model.partial(verdict.flagged.nonzero()[0].tolist(), per_item)
    if np.isnan(solution.loglik):
        raise NoSolution("the partial-invariance model did not converge")
    return fits.describe(model, solution)


def examine(reading: Reading, spec: Specification, factors: tuple[str, ...], method: Method) -> Findings:
    model = prepared(reading, spec)
    anchors = method.options.anchors
    if anchors and (reason := model.unlinked(np.isin(np.arange(spec.n_items), anchors))):
        raise InputError(f"the model is not identified: of the anchors, {reason}")

    verdict = None
    failure = None
    with one_thread():
        try:
            verdict = method.decide(model)
        except NoSolution as no_solution:
            failure = str(no_solution)
        if not model.m0_attempt.trouble:
            model.scan()  # for the table, whatever the method

    m0 = None if model.m0_attempt.trouble else fits.describe(model, model.m0)
    if m0:
        m0_record = fits.record(model, m0, shared=True) | fit_of_m0(model)
    else:
        m0_record = {"converged": False, "failure": model.m0_attempt.trouble}
    beside = companions(model)
    findings = Findings(
        reading,
        spec,
        factors,
        method,
        tests=scan_table(model, factors, method.options.level, m0_record.get("fit")).assign(flagged=None),
        m0=m0_record,
        failure=failure,
        estimates=fits.estimates_table(model, m0, factors) if m0 else pd.DataFrame(),
        mantel_haenszel=beside.mantel_haenszel,
        single_group_wls=beside.single_group_wls,
        ladder=beside.ladder,
        reversed_items=list(impact.reversed_items(model)),
    )
    if verdict:
        findings = _with_verdict(findings, model, verdict)
    if verdict and m0:
        findings = _with_consequences(findings, model, verdict, m0)
    return findings


def _with_verdict(findings: Findings, model: Model, verdict: Verdict) -> Findings:
    per_item = verdict.unit == "item"
    tests = findings.tests.assign(flagged=verdict.flagged[model.hypotheses().item] if per_item else verdict.flagged)
    decisions = pd.DataFrame({"item": model.data.items}) if per_item else labels(model, findings.factors)
    decisions = decisions.assign(statistic=verdict.statistic, df=verdict.df, p=verdict.p)
    if verdict.evidence is None:
        decisions["p_adjusted"] = adjusted(verdict.p, findings.method.options.adjustment)
    else:
        decisions["evidence"] = verdict.evidence
        if not per_item:
            tests["evidence"] = verdict.evidence
    decisions["flagged"] = verdict.flagged
    rivals = _rivals(verdict.rivals, decisions) if verdict.rivals else pd.DataFrame()
    return replace(findings, tests=tests, decisions=decisions, rivals=rivals)


def _with_consequences(findings: Findings, model: Model, verdict: Verdict, m0: fits.Described) -> Findings:
    try:
        final = final_model(model, verdict) if verdict.flagged.any() else m0
    except NoSolution as failure:
        return replace(findings, final={"converged": False, "failure": str(failure)})
    curves = model.curves(final.solution.values)
    findings = replace(
        findings,
        final=fits.record(model, final, shared=False),
        latent_means=impact.latent_means(model, findings.factors, m0, final),
        curves=curves,
    )
    flagged_items = np.unique(model.hypotheses(verdict.unit == "item").item[verdict.flagged]).tolist()
    if not flagged_items:
        return findings
    effects = impact.item_effects(model, curves, flagged_items)
    return replace(
        findings,
        effects=effects,
        total_score=impact.total_score(model, effects),
        selection=impact.selection(model, curves),
    )


def names_of(table: pd.DataFrame) -> list[str]:
    """Each row in words, such as 'y3 threshold'."""
    rows = table.filter(["item", "parameter", "factor"]).itertuples(index=False)
    return [" ".join(word for word in row if isinstance(word, str)) for row in rows]


def _rivals(scores: dict[tuple[int, ...], float], decisions: pd.DataFrame) -> pd.DataFrame:
    """The best set, and other explanations that score almost as well."""
    best, *others = sorted(scores, key=lambda freed: -scores[freed])
    close = [freed for freed in others if best and scores[best] - scores[freed] < _CLOSE and not set(freed) < set(best)]
    names = names_of(decisions)
    shown = [best, *close[:_MOST_RIVALS]]
    return pd.DataFrame([{"freed": [names[member] for member in freed], "score": scores[freed]} for freed in shown])
