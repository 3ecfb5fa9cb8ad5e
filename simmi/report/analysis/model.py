"""The fitted model in words: what it is called, and how well M0 fits."""

import pandas as pd

from simmi.analysis.findings import Findings
from simmi.report.common.wording import count_of, p_text

_ITEM_MODELS = {
    "1pl": "one-parameter",
    "2pl": "two-parameter",
    "graded": "graded-response",
    "gpcm": "generalised partial-credit",
}
_LINKS = {"logit": "logistic", "probit": "probit"}


def model_name(findings: Findings) -> str:
    spec = findings.spec
    factors = "one-factor" if spec.n_factors == 1 else f"{spec.n_factors}-factor"
    kind = _ITEM_MODELS.get(spec.model, spec.model)
    if spec.family.is_continuous:  # it has no link
        return f"{kind} {factors} model"
    asymptote = f" with guessing fixed at {spec.guessing:g}" if spec.guessing else ""
    testlets = f" with {count_of(len(spec.testlets), 'testlet')}" if spec.testlets else ""
    return f"{factors} {kind} {_LINKS[spec.link]} model{asymptote}{testlets}"


def fit_of_m0(findings: Findings) -> str:
    m0 = findings.m0
    clauses = [
        f"M0: log-likelihood {m0['loglik']:.3f}, {m0['n_parameters']} parameters",
        _against_saturated_model(findings),
        _limited_information_fit(findings),
    ]
    return "; ".join(clause for clause in clauses if clause) + "."


def _against_saturated_model(findings: Findings) -> str:
    fit = findings.m0["fit"]
    if not fit:
        return ""
    statistic = f"G² = {fit['g2']:.3f}" if "g2" in fit else f"chi-square = {fit['chi2']:.3f}"
    warning = "; the table is sparse, so trust M2" if fit.get("sparse") else ""
    return f"{statistic}, df = {fit['df']:,} ({p_text(fit['p'])}{warning})"


def _limited_information_fit(findings: Findings) -> str:
    m2 = findings.m0.get("m2")
    if not m2:
        return ""
    if "failure" in m2:
        return f"no M2, since {m2['failure']}"
    if m2["df"] <= 0:
        return ""
    return (
        f"M2 = {m2['chi2']:.2f}, df = {m2['df']:,} ({p_text(m2['p'])}), "
        f"RMSEA {m2['rmsea']:.3f} (90% interval {m2['rmsea_lower']:.3f} to {m2['rmsea_upper']:.3f}; "
        "it divides by the mean group size, so it is mirt's times the root of the number of groups)"
    )


def fit_in_each_group(findings: Findings) -> pd.DataFrame:
    """Of the factor model alone, by WLSMV."""
    rows = []
    problems = []
    for fit in findings.single_group_wls or []:
        rows.append({"group": fit["group"], "n": fit["n"], **fit.get("wlsmv", {})})
        problems.append(fit["failure"] or (None if fit["admissible"] else "inadmissible"))
    return pd.DataFrame(rows).assign(problem=problems).dropna(axis=1, how="all")
