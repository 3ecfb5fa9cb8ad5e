"""Predictive invariance: the groups' regressions of the criterion on the predictors, in the data's own units."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simmi.models.linear.model import LinearModel
from simmi.models.linear.regression import REGRESSIONS, Regressions, Test
from simmi.prediction.chi_square import chi_square, nested_tests

_NESTED = (  # (restricted, general)
    ("slopes", "free"),
    ("slopes_intercepts", "slopes"),
    ("all_equal", "slopes_intercepts"),
    ("residual_variances", "free"),
    ("all_equal", "free"),
)


class Line(NamedTuple):
    intercept: float
    slopes: np.ndarray


class GroupRegression(NamedTuple):
    intercept: float
    slopes: np.ndarray
    standard_errors: np.ndarray  # of the intercept, then the slopes
    residual_variance: float


class LeastSquares(NamedTuple):
    by_group: dict[str, GroupRegression]
    common: Line
    f_tests: dict[str, Test]
    bartlett: Test

    def regressions_table(self, predictors: tuple[str, ...]) -> pd.DataFrame:
        rows = [
            {
                "group": group,
                "intercept": regression.intercept,
                **{f"slope {name}": slope for name, slope in zip(predictors, regression.slopes)},
                "residual_variance": regression.residual_variance,
            }
            for group, regression in self.by_group.items()
        ]
        return pd.DataFrame(rows)

    def tests_table(self) -> pd.DataFrame:
        tests = self.f_tests | {"bartlett": self.bartlett}
        rows = [
            {"test": name, "statistic": test.statistic, "df": test.df, "error_df": test.error_df, "pvalue": test.pvalue}
            for name, test in tests.items()
        ]
        return pd.DataFrame(rows)

    def record(self) -> dict[str, Any]:
        """For JSON, under R's names."""
        f_tests = {
            name: {"F": test.statistic, "df1": test.df, "df2": test.error_df, "pvalue": test.pvalue}
            for name, test in self.f_tests.items()
        }
        return {
            "by_group": {group: regression._asdict() for group, regression in self.by_group.items()},
            "common": self.common._asdict(),
            **f_tests,
            "bartlett": chi_square(self.bartlett.statistic, self.bartlett.df)._asdict(),
        }


def least_squares(model: LinearModel) -> LeastSquares:
    regressions = Regressions(model)
    to_own_units = _to_own_units(model)
    by_group = {}
    for number, group in enumerate(model.data.groups):
        variance = regressions.separate.squares[number] / regressions.error_dfs[number]
        # The coefficients' covariance matrix is the residual variance times the inverse of X'X.
        inverse = to_own_units @ np.linalg.inv(regressions.predictor_products[number]) @ to_own_units.T
        by_group[group] = GroupRegression(
            *_line(model, regressions.separate.coefficients[number]),
            standard_errors=np.sqrt(variance * inverse.diagonal()),
            residual_variance=variance * model.scale[0] ** 2,
        )
    f_tests = {
        "slopes": regressions.slopes(),
        "intercepts_given_slopes": regressions.intercepts_given_slopes(),
        "slopes_and_intercepts": regressions.slopes_and_intercepts(),
    }
    return LeastSquares(by_group, _line(model, regressions.common.coefficients[0]), f_tests, regressions.bartlett())


def maximum_likelihood_record(model: LinearModel) -> dict[str, Any]:
    """For JSON: each of `REGRESSIONS` against the free one, and the tests between them."""
    regressions = Regressions(model)
    fits = {name: regressions.fit(equal) for name, equal in REGRESSIONS.items()}
    free = fits["free"]
    tests = {
        name: chi_square(2 * (free.loglik - fit.loglik), free.n_parameters - fit.n_parameters)
        for name, fit in fits.items()
    }
    criterion_scale = model.scale[0]
    records = {}
    for name, fit in fits.items():
        estimates = {
            group: _line(model, coefficients)._asdict() | {"residual_variance": variance * criterion_scale**2}
            for group, coefficients, variance in zip(model.data.groups, fit.coefficients, fit.variances)
        }
        records[name] = {
            **tests[name]._asdict(),
            "loglik": fit.loglik - regressions.sizes.sum() * np.log(criterion_scale),
            "npar": fit.n_parameters,
            "estimates": estimates,
        }
    return {"ml": records, "lr_tests": nested_tests(_NESTED, tests)}


def _to_own_units(model: LinearModel) -> np.ndarray:
    """The matrix that takes standardised coefficients to the data's units, but for the criterion's centre."""
    predictor_scales = model.scale[1:]
    change = np.diag(np.append(1, 1 / predictor_scales))
    change[0, 1:] = -model.centre[1:] / predictor_scales
    return change * model.scale[0]


def _line(model: LinearModel, standardised: np.ndarray) -> Line:
    coefficients = _to_own_units(model) @ standardised
    return Line(intercept=coefficients[0] + model.centre[0], slopes=coefficients[1:])
