"""The sentences of an analysis."""

import simmi
from simmi.analysis.examine import names_of
from simmi.analysis.findings import Findings
from simmi.report.common.document import count_of, in_words, p_text

_ADJUSTMENTS = {
    "bh": "the Benjamini-Hochberg adjustment",
    "by": "the Benjamini-Yekutieli adjustment",
    "holm": "Holm's adjustment",
    "none": "no adjustment",
}
_PROCEDURES = {
    "stepwise": "Because that procedure flags invariant items once any item is biased, we based decisions on a "
    "best-subset search over the released parameters, penalised for the number of tests and confirmed by "
    "maximum-likelihood fits, which assumes that most items are invariant",
    "anchored": (
        "We based decisions on likelihood-ratio tests against a model in which only the anchor items were invariant"
    ),
    "wald2": "We based decisions on Wald tests, with the latent means and variances fixed at that model's estimates "
    "(Woods, Cai and Wang, 2013)",
    "robust": "We based decisions on Wald tests between separate fits in each group, linked by bisquare regression",
    "mantel-haenszel": "We based decisions on Mantel-Haenszel tests, matching on the total score",
    "logistic": "We based decisions on logistic regressions of each item on the total score and the group",
}


def verdict(found: Findings) -> str:
    method, items = found.method, found.flagged_items
    basis = f"{method.name}, level {method.options.level:g}, reference group {found.reference}"
    if found.failure:
        cure = "Leave out the item or group named, or fit --model 1pl." if found.spec.model == "2pl" else ""
        return f"Verdict: none, since {found.failure} ({basis}). {cure}".strip()
    if not items:
        return f"Verdict: no item is flagged for DIF ({basis})."
    flagged = in_words(names_of(found.decisions[found.decisions["flagged"]]), 30)
    total = len(found.reading.responses.items)
    return f"Verdict: DIF in {len(items)} of {total} items: {flagged} ({basis})."


def comparison(found: Findings) -> str:
    """How the paper's procedure compares with the verdict, and why it differs."""
    tests, level = found.tests, found.method.options.level
    by = int((tests["p_by"] <= level).sum())
    start = (
        f"The paper's procedure rejects {int(tests['reject'].sum())} with "
        f"Benjamini-Hochberg and {by} with Benjamini-Yekutieli"
    )
    if found.failure or found.method.is_published_procedure:
        return start + "."
    anchors = tests["item"].isin([found.reading.responses.items[j] for j in found.method.options.anchors])
    flagged, reject = tests["flagged"].astype(bool), tests["reject"] & ~anchors
    if (tests["reject"] & anchors).any():
        start += (
            f", among them {in_words(names_of(tests[tests['reject'] & anchors]))} of "
            "the anchors, which are assumed clean"
        )
    if "parameter" not in found.decisions:
        reject = tests["item"].isin(tests.loc[reject, "item"])
        tests = tests[["item"]]
    extra, missed = (list(dict.fromkeys(names_of(tests[rows]))) for rows in (reject & ~flagged, flagged & ~reject))
    parts = [start + ("." if extra or missed or anchors.any() else "; the first agrees with the verdict.")]
    if extra and flagged.any():
        parts.append(
            f"It also rejects {in_words(extra)}: it tests against M0, where the bias in other items shifts the "
            "groups' scale and can make clean items look biased. Allowing for that, "
            f"{found.method.name} finds too little evidence."
        )
    elif extra:
        parts.append(
            f"It rejects {in_words(extra)}, but tests each alone; {found.method.name} finds the "
            "evidence too weak, or open to another explanation."
        )
    if missed:
        parts.append(f"It misses {in_words(missed)}: in M0 the groups' means absorb part of the bias.")
    return " ".join(parts)


def cautions(found: Findings) -> list[str]:
    notes = found.tests.dropna(subset="note")
    remarks = [f"{in_words(names_of(rows))}: {note}." for note, rows in notes.groupby("note", sort=False)]
    if held := found.m0.get("free_in_every_fit"):
        remarks.append(
            f"M0 has no solution with {in_words(held)} tied, so that threshold is free in every fit, M0 "
            "included; its own test is against the limit of the fully tied model."
        )
    if "evidence" in found.decisions:
        likely = found.decisions.query("evidence > 0.5 and not flagged")
        shown = [f"{name} ({evidence:.2f})" for name, evidence in zip(names_of(likely), likely["evidence"])]
        remarks += [f"The evidence leans towards DIF, but falls short of a flag, for {in_words(shown)}."] * bool(shown)
    if len(found.rivals) > 1:
        best, rival = found.rivals.iloc[0], found.rivals.iloc[1]
        remarks.append(
            f"A rival explanation fits almost as well: freeing {in_words(rival['freed'])} scores {rival['score']:.1f}, "
            f"against {best['score']:.1f} for {in_words(best['freed'])}."
        )
    if found.final and (trouble := found.final.get("failure") or found.final.get("boundary")):
        remarks.append(f"In the partial-invariance model, {trouble}.")
    if (error := found.m0.get("integration_error")) is not None:
        remarks.append(f"Integration is approximate here: other nodes change a statistic by up to {error:.3f}.")
    if found.method.base != "anchored" and found.flagged_items:
        many = 2 * len(found.flagged_items) >= found.spec.n_items
        remarks.append(
            "With no anchors named, the verdict assumes that most items are clean"
            + (", and here half or more are flagged." if many else ".")
        )
    return remarks


def fit_of_m0(found: Findings) -> str:
    m0 = found.m0
    parts = [f"M0: log-likelihood {m0['loglik']:.3f}, {m0['n_parameters']} parameters"]
    if fit := m0["fit"]:
        name, value = ("G²", fit["g2"]) if "g2" in fit else ("chi-square", fit["chi2"])
        sparse = "; the table is sparse, so trust M2" if fit.get("sparse") else ""
        parts.append(f"{name} = {value:.3f}, df = {fit['df']:,} ({p_text(fit['p'])}{sparse})")
    if m2 := m0.get("m2"):
        if "failure" in m2:
            parts.append(f"no M2, since {m2['failure']}")
        elif m2["df"] > 0:
            interval = f"90% interval {m2['rmsea_lower']:.3f} to {m2['rmsea_upper']:.3f}"
            parts.append(
                f"M2 = {m2['chi2']:.2f}, df = {m2['df']:,} ({p_text(m2['p'])}), RMSEA {m2['rmsea']:.3f} ({interval})"
            )
    return "; ".join(parts) + "."


def model_name(found: Findings) -> str:
    spec = found.spec
    factors = "one-factor" if spec.n_factors == 1 else f"{spec.n_factors}-factor"
    if spec.model == "linear":
        return "linear one-factor model"
    return (
        f"{factors} {'two' if spec.model == '2pl' else 'one'}-parameter "
        f"{'logistic' if spec.link == 'logit' else 'probit'} model"
    )


def methods_paragraph(found: Findings) -> str:
    data, method, options = found.reading.responses, found.method, found.method.options
    groups = in_words([f"{label} (n = {n:,})" for label, n in zip(data.groups, data.sizes)], 50)
    linear = found.spec.model == "linear"
    source = "Raykov, Marcoulides and Millsap (2013)" if linear else "Raykov et al. (2018)"
    parts = [
        f"We examined {len(data.items)} "
        f"{'continuous indicators' if linear else 'binary items'} for measurement "
        "invariance across "
        f"{groups}, with {found.reference} as the reference group, using simmi {simmi.__version__}.",
        f"We fitted a multigroup {model_name(found)} by "
        f"{'' if linear else 'marginal '}maximum likelihood, with all loadings and "
        f"{'intercepts' if linear else 'thresholds'} equal across groups, and the "
        "latent means and variances fixed at 0 and 1 in "
        "the reference group only.",
        "Missing answers were handled by full information." if found.reading.n_missing else "",
        f"Following {source}, we released each of {int((found.tests['df'] > 0).sum())} "
        "parameters in turn and computed its likelihood-ratio test.",
    ]
    adjustment = f"{_ADJUSTMENTS[options.adjustment]} at level {options.level:g}"
    if method.base == "stepwise":
        parts.append(f"{_PROCEDURES['stepwise']} (level {options.level:g}).")
    else:
        detail = " with purification" if method.base in ("mantel-haenszel", "logistic") and options.purify else ""
        detail += f" ({in_words([data.items[j] for j in options.anchors], 300)})" if method.base == "anchored" else ""
        parts.append(f"{_PROCEDURES.get(method.base, 'We based decisions on these tests')}{detail}, with {adjustment}.")
    parts.append("Each item's parameters were tested jointly." if options.joint else "")
    if not found.failure:
        flagged = found.flagged_items
        parts.append(
            f"This flagged {count_of(len(flagged), 'item')} ({in_words(flagged, 300)})."
            if flagged
            else "No item was flagged."
        )
    return " ".join(filter(None, parts))
