"""Predictive against measurement invariance, for a criterion (the first indicator) and its predictors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from simmi.data.reader import Reading
from simmi.models.categorical.estimates import parameter_covariance, standard_errors
from simmi.models.core.specification import Specification
from simmi.models.linear.ladder import NESTED, RUNGS, Rung, fit_record, n_moments, normal_loglik, rung, saturated_loglik
from simmi.models.linear.model import LinearModel, split
from simmi.models.linear.regression import REGRESSIONS, Regressions, Test

_NESTED_REGRESSIONS = (
    ("slopes", "free"),
    ("slopes_intercepts", "slopes"),
    ("all_equal", "slopes_intercepts"),
    ("residual_variances", "free"),
    ("all_equal", "free"),
)
_PARAMETERS = ("loadings", "intercepts", "residual_variances", "factor_mean", "factor_variance")


@dataclass(frozen=True, eq=False, repr=False)
class Bias:
    """docs/prediction.md describes the tables; `details` has every estimate, under the JSON's keys."""

    reading: Reading
    level: float
    regression_tests: pd.DataFrame
    regressions: pd.DataFrame
    models: pd.DataFrame
    lr_tests: pd.DataFrame
    implied: pd.DataFrame
    details: dict[str, Any]

    def _holds(self, table: pd.DataFrame, name: str) -> bool | None:
        p = table.set_index(table.columns[0]).loc[name, "pvalue"]
        return None if np.isnan(p) else bool(p > self.level)

    def test_holds(self, name: str) -> bool | None:
        return self._holds(self.regression_tests, name)

    def model_holds(self, name: str) -> bool | None:
        """None unless the model has an admissible solution, or is rejected even without one."""
        holds = self._holds(self.models, name)
        return None if holds and not self.details["models"][name]["admissible"] else holds

    @property
    def predictive_invariance(self) -> bool:
        """Equal slopes and intercepts: Millsap's strong regression invariance."""
        return bool(self.test_holds("slopes") and self.test_holds("intercepts_given_slopes"))

    @property
    def measurement_invariance(self) -> bool | None:
        """Strict invariance. None where the data cannot tell, as with one predictor unless it is rejected."""
        holds = self.model_holds("strict")
        if len(self.reading.responses.items) == 2:
            return False if holds is False else None
        offsets = self.lr_tests.query("restricted == 'case_one' and general == 'case_two'")["pvalue"].item()
        return holds and not (offsets <= self.level and self.model_holds("case_two"))

    def record(self) -> dict[str, Any]:
        criterion, *predictors = self.reading.responses.items
        verdicts = {name: getattr(self, name) for name in ("predictive_invariance", "measurement_invariance")}
        head = {"criterion": criterion, "predictors": predictors, "alpha": self.level} | self.reading.to_dict()
        return verdicts | head | self.details | {"lr_tests": self.lr_tests, "implied_difference": self.implied}


def examine_bias(reading: Reading, level: float) -> Bias:
    data = reading.responses
    model = LinearModel(data, Specification(len(data.items), "linear"))
    fitted = {name: rung(model, name) for name in list(RUNGS)[0 if model.k > 2 else 3 :]}
    models = {name: fit_record(one) | _estimates(one) for name, one in fitted.items()}
    regression = {"ols": _least_squares(model)} | _maximum_likelihood(model)
    saturated = saturated_loglik(model)
    pooled = normal_loglik(model.problem.sizes, np.linalg.slogdet(model.pooled_covariance)[1], model.k)
    df = (len(data.groups) - 1) * model.k * (model.k + 1) // 2
    equal = _test(2 * (saturated - pooled), df) | {
        "loglik": pooled + model.loglik_offset,
        "npar": n_moments(model) - df,
    }
    details = {"saturated_loglik": saturated + model.loglik_offset, "equal_covariances": equal, "models": models}
    ols = regression["ols"]
    tests = [
        {"test": name, "statistic": own.get("F", own.get("chisq")), "df": own.get("df1", own.get("df"))}
        | {"error_df": own.get("df2"), "pvalue": own["pvalue"]}
        for name, own in list(ols.items())[2:]
    ]
    lines = [
        {"group": group, "intercept": own["intercept"]}
        | {f"slope {name}": slope for name, slope in zip(data.items[1:], own["slopes"])}
        | {"residual_variance": own["residual_variance"]}
        for group, own in ols["by_group"].items()
    ]
    return Bias(
        reading,
        level,
        pd.DataFrame(tests),
        pd.DataFrame(lines),
        pd.DataFrame([{"model": name} | fit_record(one) for name, one in fitted.items()]),
        pd.DataFrame(_nested_tests(NESTED, models)),
        _implied(fitted, data.groups),
        details | {"regression": regression},
    )


def _test(chisq: float, df: int) -> dict[str, Any]:
    chisq = float(np.maximum(chisq, 0))
    return {"chisq": chisq, "df": df, "pvalue": float(chdtrc(df, chisq)) if df else np.nan}


def _nested_tests(pairs: tuple[tuple[str, str], ...], fits: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"restricted": a, "general": b} | _test(fits[a]["chisq"] - fits[b]["chisq"], fits[a]["df"] - fits[b]["df"])
        for a, b in pairs
        if a in fits and b in fits and fits[a]["df"] > fits[b]["df"]
    ]


def _estimates(fitted: Rung) -> dict[str, Any]:
    model, fit = fitted.model, fitted.fit
    if np.isnan(fit.loglik):
        return {"estimates": None}

    def by_group(arrays: list[np.ndarray]) -> dict[str, Any]:
        return {
            group: {
                name: array[g, 0] if name.startswith("factor") else array[g] for name, array in zip(_PARAMETERS, arrays)
            }
            for g, group in enumerate(model.data.groups)
        }

    found = {"estimates": by_group([getattr(fitted.estimates, name) for name in _PARAMETERS])}
    if split(fit.slots).residual_variances[0, 1] < 0:
        held = {f"residual_variance_{model.data.items[1]}": fitted.estimates.residual_variances[0, 1]}
        return found | {"fixed_for_identification": held}
    covariance = parameter_covariance(model.curvature(fit.values), fit.slots)

    def errors_of(name: str) -> np.ndarray:
        return standard_errors(lambda at: getattr(model.in_own_units(at), name), fit.values, fit.slots, covariance)

    return found | {"standard_errors": by_group([np.nan_to_num(errors_of(name)) for name in _PARAMETERS])}


def _implied(fitted: dict[str, Rung], groups: tuple[str, ...]) -> pd.DataFrame:
    """Equation 13: each focal group's regression intercept less the reference's, as the two cases imply it."""
    rows = []
    for name in ("case_one", "case_two"):
        own = fitted[name].estimates
        loadings = own.loadings[0]
        slopes = np.linalg.solve(
            np.outer(loadings[1:], loadings[1:]) + np.diag(own.residual_variances[0, 1:]), loadings[1:] * loadings[0]
        )
        for g, group in enumerate(groups[1:] if not np.isnan(fitted[name].chisq) else (), 1):
            from_trait = (loadings[0] - slopes @ loadings[1:]) * own.factor_mean[g, 0]
            from_bias = 0.0 - slopes @ (own.intercepts[g, 1:] - own.intercepts[0, 1:])
            parts = (from_trait, from_bias) if len(slopes) > 1 or name == "case_one" else (np.nan, np.nan)
            rows.append((name, group, *parts, from_trait + from_bias))
    return pd.DataFrame(
        rows, columns=["model", "group", "from_factor_means", "from_predictor_bias", "intercept_difference"]
    )


def _unstandardiser(model: LinearModel) -> np.ndarray:
    """The matrix that takes coefficients to the data's units, but for the criterion's centre."""
    change = np.diag(np.append(1, 1 / model.scale[1:]))
    change[0, 1:] = -model.centre[1:] / model.scale[1:]
    return change * model.scale[0]


def _line(model: LinearModel, coefficients: np.ndarray) -> dict[str, Any]:
    own = _unstandardiser(model) @ coefficients
    return {"intercept": own[0] + model.centre[0], "slopes": own[1:]}


def _least_squares(model: LinearModel) -> dict[str, Any]:
    fits, change = Regressions(model), _unstandardiser(model)
    variances, by_group = fits.separate.squares / (fits.sizes - model.k), {}
    for g, group in enumerate(model.data.groups):
        errors = np.sqrt(variances[g] * (change @ np.linalg.inv(fits.products[g, :-1, :-1]) @ change.T).diagonal())
        spread = {"standard_errors": errors, "residual_variance": variances[g] * model.scale[0] ** 2}
        by_group[group] = _line(model, fits.separate.coefficients[g]) | spread

    def f_test(test: Test) -> dict[str, Any]:
        return {"F": test.statistic, "df1": test.df, "df2": test.error_df, "pvalue": test.pvalue}

    tests = {
        name: f_test(getattr(fits, name)()) for name in ("slopes", "intercepts_given_slopes", "slopes_and_intercepts")
    }
    return (
        {"by_group": by_group, "common": _line(model, fits.common.coefficients[0])}
        | tests
        | {"bartlett": _test(*fits.bartlett()[:2])}
    )


def _maximum_likelihood(model: LinearModel) -> dict[str, Any]:
    regressions, groups = Regressions(model), model.data.groups
    fits = {name: regressions.fit(*equal) for name, equal in REGRESSIONS.items()}
    records = {}
    for name, fit in fits.items():
        npar = fit.n_coefficients + (1 if REGRESSIONS[name][2] else len(groups))
        lines = [
            _line(model, own) | {"residual_variance": variance * model.scale[0] ** 2}
            for own, variance in zip(fit.coefficients, fit.variances)
        ]
        records[name] = _test(2 * (fits["free"].loglik - fit.loglik), len(groups) * (model.k + 1) - npar) | {
            "loglik": fit.loglik - regressions.sizes.sum() * np.log(model.scale[0]),
            "npar": npar,
            "estimates": dict(zip(groups, lines)),
        }
    return {"ml": records, "lr_tests": _nested_tests(_NESTED_REGRESSIONS, records)}
