"""The linear model's invariance ladder and Millsap's two cases, each against the saturated model.

The first indicator is the criterion wherever that matters.
"""

import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtrc

from simmi.models.core.parameter_table import FIXED, ParameterTable
from simmi.models.core.solutions import Solution
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.linear.model import ITEM_PARAMETERS, LinearModel, LinearValues, linear_table, split


class Constraints(NamedTuple):
    """Both name fields of `LinearValues`."""

    equal: tuple[str, ...]  # across groups
    free: tuple[str, ...]  # outside the reference group


RUNGS = {
    "configural": Constraints((), ()),
    "metric": Constraints(("loadings",), ("factor_variance",)),
    "scalar": Constraints(("intercepts", "loadings"), ("factor_mean", "factor_variance")),
    "strict": Constraints(ITEM_PARAMETERS, ("factor_mean", "factor_variance")),
    "case_one": Constraints(ITEM_PARAMETERS, ("factor_mean",)),
    "case_two": Constraints(ITEM_PARAMETERS, ("factor_mean", "offsets")),
    "case_two_constrained": Constraints(ITEM_PARAMETERS, ("offsets",)),
}
# Pairs of a model and one that it is nested in.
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
    model: LinearModel  # with this rung's ties in place of M0's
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
        parts = split(self.model.table, self.fit.values)
        lowest_variance = min(parts.residual_variances.min(), parts.factor_variance.min())
        return bool(lowest_variance >= 0 and not self.fit.trouble)


class FitIndices(NamedTuple):
    """Under lavaan's names."""

    chisq: float
    df: int
    pvalue: float
    loglik: float
    npar: int
    aic: float
    bic: float
    cfi: float
    rmsea: float
    rmsea_ci_lower: float
    rmsea_ci_upper: float
    admissible: bool
    problem: str | None


def normal_loglik(sizes: np.ndarray, log_determinants: np.ndarray, n_variables: int) -> float:
    """The top log-likelihood of a normal model with free means that fits these covariance determinants."""
    return float(-(sizes * (log_determinants + n_variables * (1 + np.log(2 * np.pi)))).sum() / 2)


def saturated_loglik(model: LinearModel) -> float:
    _, log_determinants = np.linalg.slogdet(model.problem.covariances)
    return normal_loglik(model.problem.sizes, log_determinants, model.spec.n_items)


def n_moments(model: LinearModel) -> int:
    """How many means, variances and covariances there are."""
    n_items = model.spec.n_items
    return len(model.data.groups) * n_items * (n_items + 3) // 2


_rungs: WeakKeyDictionary[LinearModel, dict[str, Rung]] = WeakKeyDictionary()


def rung(base: LinearModel, name: str) -> Rung:
    """One of `RUNGS` on the data of `base`, fitted when first asked for."""
    fitted = _rungs.setdefault(base, {})
    if name not in fitted:
        fitted[name] = _fit(base, name)
    return fitted[name]


def _fit(base: LinearModel, name: str) -> Rung:
    constraints = RUNGS[name]
    equal_regressions = name == "case_two_constrained"
    model = copy.copy(base)
    model.table = linear_table(base.spec, len(base.data.groups), *constraints)
    model.problem = base.problem._replace(equal_regressions=equal_regressions)
    if base.spec.n_items == 2 and "offsets" in constraints.free:
        model.table = _with_reliability_held(model.table)

    start = model.starting_values()
    parts = split(model.table, start)
    means = base.problem.means
    if "intercepts" not in constraints.equal:
        parts.intercepts[:] = means
    if equal_regressions:  # the offsets also imply the factor means, so they start with half of each gap
        parts.offsets[:, 1:] = (means - means[0])[:, 1:] / 2
    fit = model.solve(start, model.slots)
    chisq = np.maximum(0.0, 2 * (saturated_loglik(base) - fit.loglik))
    return Rung(model, fit, float(chisq), n_moments(base) - model.n_parameters)


@lru_cache(maxsize=64)
def _with_reliability_held(table: ParameterTable) -> ParameterTable:
    """A lone predictor's reliability is unknown in case two. Any value fits equally well, so it keeps its start."""
    labels = table.ties.copy()
    split(table, labels).residual_variances[:, 1] = FIXED
    return table.tied_by(labels)


def fit_indices(fitted: Rung) -> FitIndices:
    model = fitted.model
    loglik = fitted.fit.loglik + model.loglik_offset
    rmseas = chi_square_fit(fitted.chisq, fitted.df, model.problem.sizes.mean())
    if not fitted.df:
        rmseas = dict.fromkeys(rmseas, 0.0)
    return FitIndices(
        chisq=fitted.chisq,
        df=fitted.df,
        pvalue=fitted.pvalue,
        loglik=loglik,
        npar=model.n_parameters,
        aic=2 * (model.n_parameters - loglik),
        bic=model.n_parameters * np.log(model.problem.sizes.sum()) - 2 * loglik,
        cfi=_comparative_fit_index(fitted),
        rmsea=rmseas["rmsea"],
        rmsea_ci_lower=rmseas["rmsea_lower"],
        rmsea_ci_upper=rmseas["rmsea_upper"],
        admissible=fitted.admissible,
        problem=fitted.fit.trouble or (None if fitted.admissible else "inadmissible: a variance is negative"),
    )


def fit_record(fitted: Rung) -> dict[str, Any]:
    """The indices as a row of a table, or an object of the JSON."""
    return fit_indices(fitted)._asdict()


def _comparative_fit_index(fitted: Rung) -> float:
    """Bentler's (1990) CFI, against independent indicators."""
    model = fitted.model
    n_items = model.spec.n_items
    variances = model.problem.covariances.diagonal(axis1=1, axis2=2)
    baseline_loglik = normal_loglik(model.problem.sizes, np.log(variances).sum(axis=1), n_items)
    baseline_chisq = 2 * (saturated_loglik(model) - baseline_loglik)
    baseline_df = len(variances) * n_items * (n_items - 1) / 2
    misfit = np.maximum(fitted.chisq - fitted.df, 0.0)
    worst_misfit = np.maximum(baseline_chisq - baseline_df, misfit)
    return 1 - misfit / worst_misfit if worst_misfit else 1.0
