"""What the verdict allowed for besides bias, and whether its model fits, in words."""

from simmi.analysis.findings import Findings
from simmi.errors import option
from simmi.models.baseline.baseline import Allowance
from simmi.report.common.wording import in_words

_MOST_NAMED = 6
_DEPARTURES = "guessing, slipping, a non-normal trait or items that hang together"


def warning_of_bad_fit(findings: Findings) -> str:
    baseline = findings.baseline
    if not baseline or not baseline.fits_badly:
        return ""
    miss = f"it misses the items' correlations by {baseline.srmsr:.3f} on average (SRMSR)"
    if baseline.worst_pair:
        miss += f", and by much more for {in_words(baseline.worst_pair)}"
    return (
        f"Warning: the model fits badly; {miss}. Misfit can pass for DIF, so do not rely on this verdict. "
        f"If the items measure several things, name them with {option('factor')} or analyse them apart."
    )


def allowances(findings: Findings) -> str:
    baseline = findings.baseline
    if not baseline:
        return ""
    if baseline.unchecked:
        return f"The verdict does not allow for {_DEPARTURES}, since {baseline.unchecked}."
    if not baseline.found:
        return ""
    found = "; ".join(map(_in_words, baseline.found))
    if findings.method.base == "stepwise":
        return f"Found and allowed for, so that it does not pass for DIF: {found}."
    return (
        f"The answers show {found}. That can pass for DIF: stepwise allows for it, but {findings.method.name} does not."
    )


def _in_words(allowance: Allowance) -> str:
    names = in_words(list(allowance.names), _MOST_NAMED)
    if allowance.kind == "non-normal trait":
        return f"a trait that is not normal in {names}"
    if allowance.kind == "dependence":
        return f"that {names} hang together (SD {allowance.size:.2f} logits)"
    return f"{allowance.kind}{f' on {names}' if names else ''} (a chance of about {allowance.size:.2f})"
