"""A paragraph for the methods section of a paper, with a function for each sentence."""

import simmi
from simmi.analysis.findings import Findings
from simmi.data.responses import MOST_GROUPS, MOST_ITEMS
from simmi.report.analysis.model import model_name
from simmi.report.common.wording import count_of, in_words, sentences

_ADJUSTMENTS = {
    "bh": "the Benjamini-Hochberg adjustment",
    "by": "the Benjamini-Yekutieli adjustment",
    "holm": "Holm's adjustment",
    "none": "no adjustment",
}
# What follows "We based decisions on". The published procedure has no tests but those already described.
_TESTS = {
    "anchored": "likelihood-ratio tests against a model in which only the anchor items were invariant",
    "wald2": (
        "Wald tests, with the latent means and variances fixed at that model's estimates (Woods, Cai and Wang, 2013)"
    ),
    "robust": "Wald tests between separate fits in each group, linked by bisquare regression",
    "mantel-haenszel": "Mantel-Haenszel tests, matching on the total score",
    "logistic": "logistic regressions of each item on the total score and the group",
}
_MATCHING_METHODS = ("mantel-haenszel", "logistic")


def methods_paragraph(findings: Findings) -> str:
    return sentences(
        _data(findings),
        _model(findings),
        "Missing answers were handled by full information." if findings.reading.n_missing else "",
        _single_releases(findings),
        _stepwise_decisions(findings) if findings.method.base == "stepwise" else _decisions_by_tests(findings),
        "Each item's parameters were tested jointly." if findings.method.options.joint else "",
        _outcome(findings),
    )


def _data(findings: Findings) -> str:
    data = findings.reading.responses
    groups = in_words([f"{label} (n = {size:,})" for label, size in zip(data.groups, data.sizes)], MOST_GROUPS)
    return (
        f"We examined {len(data.items)} {findings.spec.family.noun} for measurement invariance across {groups}, "
        f"with {findings.reference} as the reference group, using simmi {simmi.__version__}."
    )


def _model(findings: Findings) -> str:
    family = findings.spec.family
    estimator = "maximum likelihood" if family.is_continuous else "marginal maximum likelihood"
    return (
        f"We fitted a multigroup {model_name(findings)} by {estimator}, "
        f"with all loadings and {family.location_kind}s equal across groups, "
        "and the latent means and variances fixed at 0 and 1 in the reference group only."
    )


def _single_releases(findings: Findings) -> str:
    source = "Raykov, Marcoulides and Millsap (2013)" if findings.spec.family.is_continuous else "Raykov et al. (2018)"
    testable = int((findings.tests["df"] > 0).sum())
    return (
        f"Following {source}, we released each of {testable} parameters in turn and computed its likelihood-ratio test."
    )


def _stepwise_decisions(findings: Findings) -> str:
    widened = findings.baseline and findings.baseline.widened
    return sentences(
        "Because that procedure flags invariant items once any item is biased, we based decisions on each "
        "parameter's posterior probability of bias, averaged over all sets of biased items and over the link "
        "between the groups, assuming that most items are invariant in each group "
        f"(target false discovery rate {findings.method.options.level:g}).",
        "That model also allowed for guessing, slipping, non-normal traits and any local dependence."
        if widened
        else "",
    )


def _decisions_by_tests(findings: Findings) -> str:
    method = findings.method
    options = method.options
    tests = _TESTS.get(method.base, "these tests")
    if method.base in _MATCHING_METHODS and options.purify:
        tests += " with purification"
    if method.base == "anchored":
        anchors = [findings.reading.responses.items[number] for number in options.anchors]
        tests += f" ({in_words(anchors, MOST_ITEMS)})"
    return f"We based decisions on {tests}, with {_ADJUSTMENTS[options.adjustment]} at level {options.level:g}."


def _outcome(findings: Findings) -> str:
    if findings.failure:
        return ""
    flagged = findings.flagged_items
    if not flagged:
        return "No item was flagged."
    return f"This flagged {count_of(len(flagged), 'item')} ({in_words(flagged, MOST_ITEMS)})."
