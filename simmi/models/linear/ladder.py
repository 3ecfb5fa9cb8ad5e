"""The linear model's invariance ladder and Millsap's two cases, each against the saturated model.

The first indicator is the criterion wherever that matters.
"""

import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtrc

from simmi.models.core.parameter_table import FIXED, ParameterTable
from simmi.models.core.solutions import Solution
from simmi.models.diagnostics.fit_indices import chi_square_fit
from simmi.models.linear.model import LinearModel
from simmi.models.linear.parameters import ITEM_PARAMETERS, SCALAR, Constraints, LinearValues, split
from simmi.models.linear.saturated import independence_loglik

RUNGS = {
    "configural": Constraints((), ()),
    "metric": Constraints(("loadings",), ("factor_variance",)),
    "scalar": SCALAR,
    "strict": Constraints(ITEM_PARAMETERS, ("factor_mean", "factor_variance")),
    "case_one": Constraints(ITEM_PARAMETERS, ("factor_mean",)),
    "case_two": Constraints(ITEM_PARAMETERS, ("factor_mean", "offsets")),
    "case_two_constrained": Constraints(ITEM_PARAMETERS, ("offsets",)),
}
LADDER = ("configural", "metric", "scalar", "strict")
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
        return float(chdtrc(self.df, self.chisq)) if self.df > 0 else np.nan

    @cached_property
    def estimates(self) -> LinearValues:
        return self.model.in_own_units(self.fit.values)

    @property
    def admissible(self) -> bool:
        return not self.fit.trouble and not self.model.inadmissible(self.fit.values)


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
    tli: float
    rmsea: float
    rmsea_ci_lower: float
    rmsea_ci_upper: float
    srmr: float
    admissible: bool
    problem: str | None


class Independence(NamedTuple):
    """The test of independent indicators, which the comparative indices measure from."""

    chisq: float
    df: int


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
    saturated = base.saturated  # before the copy, which then shares it
    model = copy.copy(base)
    model.table = base.table_for(constraints)
    model.problem = base.problem._replace(equal_regressions=equal_regressions)
    if base.spec.n_items == 2 and "offsets" in constraints.free:
        model.table = _with_reliability_held(model.table)

    start = model.starting_values()
    parts = split(model.table, start)
    means = base.sample.means
    if "intercepts" not in constraints.equal:
        parts.intercepts[:] = means
    if equal_regressions:  # the offsets also imply the factor means, so they start with half of each gap
        parts.offsets[:, 1:] = (means - means[0])[:, 1:] / 2
    fit = model.solve(start, model.slots)
    chisq = np.maximum(0.0, 2 * (saturated.loglik - fit.loglik))
    return Rung(model, fit, float(chisq), saturated.n_parameters - model.n_parameters)


@lru_cache(maxsize=64)
def _with_reliability_held(table: ParameterTable) -> ParameterTable:
    """A lone predictor's reliability is unknown in case two. Any value fits equally well, so it keeps its start."""
    labels = table.ties.copy()
    split(table, labels).residual_variances[:, 1] = FIXED
    return table.tied_by(labels)


def independence(model: LinearModel) -> Independence:
    saturated = model.saturated
    chisq = 2 * (saturated.loglik - independence_loglik(model.sample))
    return Independence(chisq, saturated.n_parameters - 2 * saturated.n_means)


def fit_indices(fitted: Rung) -> FitIndices:
    model = fitted.model
    sizes = model.sample.sizes
    loglik = fitted.fit.loglik + model.loglik_offset
    worst = independence(model)
    rmseas = chi_square_fit(fitted.chisq, fitted.df, sizes.mean())
    if not fitted.df:
        rmseas = dict.fromkeys(rmseas, 0.0)
    return FitIndices(
        chisq=fitted.chisq,
        df=fitted.df,
        pvalue=fitted.pvalue,
        loglik=loglik,
        npar=model.n_parameters,
        aic=2 * (model.n_parameters - loglik),
        bic=model.n_parameters * np.log(sizes.sum()) - 2 * loglik,
        cfi=_comparative_fit_index(fitted, worst),
        tli=_tucker_lewis_index(fitted, worst),
        rmsea=rmseas["rmsea"],
        rmsea_ci_lower=rmseas["rmsea_lower"],
        rmsea_ci_upper=rmseas["rmsea_upper"],
        srmr=_standardised_root_mean_square_residual(fitted),
        admissible=fitted.admissible,
        problem=_problem(fitted),
    )


def _problem(fitted: Rung) -> str | None:
    if fitted.fit.trouble:
        return fitted.fit.trouble
    if fault := fitted.model.inadmissible(fitted.fit.values):
        return f"inadmissible: {fault}"
    if np.isnan(fitted.model.saturated.loglik):
        return "no test of fit: so many scores are missing that the saturated model has no solution"
    return None


def _comparative_fit_index(fitted: Rung, worst: Independence) -> float:
    """Bentler's (1990) CFI."""
    misfit = np.maximum(fitted.chisq - fitted.df, 0.0)
    worst_misfit = np.maximum(worst.chisq - worst.df, misfit)
    return 1 - misfit / worst_misfit if worst_misfit else 1.0


def _tucker_lewis_index(fitted: Rung, worst: Independence) -> float:
    if fitted.df <= 0:
        return 1.0
    return 1 - (fitted.chisq / fitted.df - 1) / (worst.chisq / worst.df - 1)


def _standardised_root_mean_square_residual(fitted: Rung) -> float:
    """Over each group's means, variances and covariances in its own SDs; then averaged by size, as in lavaan."""
    model = fitted.model
    saturated = model.saturated
    if np.isnan(fitted.chisq):
        return np.nan
    sds = np.sqrt(saturated.covariances.diagonal(0, 1, 2))
    means = (fitted.estimates.implied_means() - model.centre) / model.scale
    covariances = fitted.estimates.implied_covariances() / np.outer(model.scale, model.scale)
    of_means = (saturated.means - means) / sds
    of_covariances = (saturated.covariances - covariances) / (sds[:, :, None] * sds[:, None, :])
    is_counted = np.tril(saturated.is_estimated)
    squares = (of_means**2 * model.usable).sum(axis=1) + (of_covariances**2 * is_counted).sum(axis=(1, 2))
    counts = model.usable.sum(axis=1) + is_counted.sum(axis=(1, 2))
    return float(np.average(np.sqrt(squares / counts), weights=model.sample.sizes))
