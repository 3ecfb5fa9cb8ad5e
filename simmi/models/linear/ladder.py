"""The linear model's invariance ladder and Millsap's two cases, each against the saturated model.

The first indicator is the criterion wherever that matters.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtrc

from simmi.models.core.model import Solution
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.linear.model import LinearModel, LinearValues, linear_slots, split

_ALL = ("intercepts", "loadings", "residual_variances")
# name: (equal across groups, free outside the reference group)
RUNGS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "configural": ((), ()),
    "metric": (("loadings",), ("factor_variance",)),
    "scalar": (("intercepts", "loadings"), ("factor_mean", "factor_variance")),
    "strict": (_ALL, ("factor_mean", "factor_variance")),
    "case_one": (_ALL, ("factor_mean",)),
    "case_two": (_ALL, ("factor_mean", "offsets")),
    "case_two_constrained": (_ALL, ("offsets",)),
}
NESTED = (
    ("metric", "configural"),
    ("scalar", "metric"),
    ("strict", "scalar"),
    ("case_one", "strict"),
    ("case_one", "case_two"),
    ("case_two_constrained", "case_two"),
)


@dataclass(frozen=True)
class Rung:
    model: LinearModel
    fit: Solution
    chisq: float
    df: int

    @property
    def pvalue(self) -> float:
        return float(chdtrc(self.df, self.chisq)) if self.df else np.nan

    @cached_property
    def estimates(self) -> LinearValues:
        return self.model.in_own_units(self.fit.values)

    @property
    def admissible(self) -> bool:
        lowest = min(self.estimates.residual_variances.min(), self.estimates.factor_variance.min())
        return bool(lowest >= 0 and not self.fit.trouble)


def normal_loglik(sizes: np.ndarray, log_determinants: np.ndarray, k: int) -> float:
    """The top log-likelihood of a normal model with free means that fits these covariance determinants."""
    return float(-(sizes * (log_determinants + k * (1 + np.log(2 * np.pi)))).sum() / 2)


def saturated_loglik(model: LinearModel) -> float:
    return normal_loglik(model.problem.sizes, np.linalg.slogdet(model.problem.covariances)[1], model.k)


def n_moments(model: LinearModel) -> int:
    return len(model.slots) * model.k * (model.k + 3) // 2


_rungs: WeakKeyDictionary[LinearModel, dict[str, Rung]] = WeakKeyDictionary()


def rung(base: LinearModel, name: str) -> Rung:
    fitted = _rungs.setdefault(base, {})
    if name not in fitted:
        fitted[name] = _fit(base, name)
    return fitted[name]


def _fit(base: LinearModel, name: str) -> Rung:
    model = copy.copy(base)
    model.slots = linear_slots(len(base.slots), base.k, *RUNGS[name])
    model.problem = base.problem._replace(equal_regressions=name == "case_two_constrained")
    start = model.starting_values()
    parts, means = split(start), base.problem.means
    if "intercepts" not in RUNGS[name][0]:
        parts.intercepts[:] = means
    if name == "case_two_constrained":
        parts.offsets[:, 1:] = (means - means[0])[:, 1:] / 2
    if base.k == 2 and name.startswith("case_two"):
        # One predictor's reliability is unknown. Any value fits equally well, so hold it at the start's.
        held = split(model.slots).residual_variances[0, 1]
        model.slots = np.where(model.slots == held, -1, model.slots - (model.slots > held))
    fit = model.solve(start, model.slots)
    chisq = np.maximum(0.0, 2 * (saturated_loglik(base) - fit.loglik))
    return Rung(model, fit, float(chisq), n_moments(base) - int(model.slots.max()) - 1)


def fit_record(fitted: Rung) -> dict[str, Any]:
    """Fit indices, under lavaan's names. CFI is against independent indicators."""
    model, sizes = fitted.model, fitted.model.problem.sizes
    variances = model.problem.covariances.diagonal(axis1=1, axis2=2)
    baseline = 2 * (saturated_loglik(model) - normal_loglik(sizes, np.log(variances).sum(axis=1), model.k))
    misfit = np.maximum(fitted.chisq - fitted.df, 0.0)
    worst = np.maximum(baseline - len(sizes) * model.k * (model.k - 1) / 2, misfit)
    loglik, npar = fitted.fit.loglik + model.loglik_offset, model.n_parameters
    rmsea = chi_square_fit(fitted.chisq, fitted.df, sizes.mean())
    if not fitted.df:
        rmsea = dict.fromkeys(rmsea, 0.0)
    return {
        "chisq": fitted.chisq,
        "df": fitted.df,
        "pvalue": fitted.pvalue,
        "loglik": loglik,
        "npar": npar,
        "aic": 2 * (npar - loglik),
        "bic": npar * np.log(sizes.sum()) - 2 * loglik,
        "cfi": 1 - misfit / worst if worst else 1.0,
        "rmsea": rmsea["rmsea"],
        "rmsea_ci_lower": rmsea["rmsea_lower"],
        "rmsea_ci_upper": rmsea["rmsea_upper"],
        "admissible": fitted.admissible,
        "problem": fitted.fit.trouble or (None if fitted.admissible else "inadmissible: a variance is negative"),
    }
