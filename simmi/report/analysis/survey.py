"""What was done about weights and clusters, in words. Each sentence is empty for a plain sample."""

from simmi.analysis.findings import Findings
from simmi.report.common.wording import in_words, sentences


def _design(findings: Findings) -> str:
    data = findings.reading.responses
    parts = {"weights": data.weights, "clusters": data.clusters}
    return " and ".join(name for name, by_person in parts.items() if by_person is not None)


def allowance_for_design(findings: Findings) -> str:
    if not findings.reading.responses.is_survey:
        return ""
    return (
        f"The verdict, tests, errors and intervals allow for the {_design(findings)}. "
        f"Not computed with {_design(findings)}: {in_words(findings.not_computed)}."
    )


def scaling_of_tests(findings: Findings) -> str:
    if not findings.reading.responses.is_survey:
        return ""
    return (
        f"To allow for the {_design(findings)}, each statistic has been divided by its scaling factor, "
        "and its p-value comes from an F distribution."
    )


def methods_for_design(findings: Findings) -> str:
    reading = findings.reading
    if not reading.responses.is_survey:
        return ""
    clusters = f", with scores summed within {reading.n_clusters:,} clusters" if reading.n_clusters else ""
    return sentences(
        "Each person's log-likelihood was weighted by their sampling weight, scaled to a mean of 1 in each group."
        if reading.weights_column
        else "",
        f"Standard errors were sandwich estimates{clusters}. Each likelihood-ratio statistic was divided by its "
        "design effect and referred to an F distribution.",
        "Design effects also multiplied the variances behind the posterior probabilities."
        if findings.method.base == "stepwise"
        else "",
    )
