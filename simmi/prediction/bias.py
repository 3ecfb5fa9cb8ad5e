"""Predictive against measurement invariance, for a criterion (the first indicator) and its predictors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simmi.data.reader import Reading
from simmi.models.core.specification import Specification
from simmi.models.linear.ladder import NESTED, fit_indices
from simmi.models.linear.model import LinearModel
from simmi.prediction.chi_square import chi_square, nested_tests
from simmi.prediction.factor_models import (
    equal_covariances_record,
    estimates_record,
    identified_models,
    implied_differences,
)
from simmi.prediction.regressions import least_squares, maximum_likelihood_record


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

    @property
    def criterion(self) -> str:
        return self.reading.responses.items[0]

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.reading.responses.items[1:]

    def _not_rejected(self, p: float) -> bool | None:
        return None if np.isnan(p) else bool(p > self.level)

    def test_holds(self, name: str) -> bool | None:
        """Whether the equality that this row of `regression_tests` tests is retained."""
        return self._not_rejected(self.regression_tests.set_index("test").at[name, "pvalue"])

    def model_holds(self, name: str) -> bool | None:
        """Whether this model fits. None if it has no test, or fits only with an inadmissible solution."""
        fit = self.models.set_index("model").loc[name]
        holds = self._not_rejected(fit["pvalue"])
        return None if holds and not fit["admissible"] else holds

    @property
    def predictive_invariance(self) -> bool:
        """Equal slopes and intercepts: Millsap's strong regression invariance."""
        return bool(self.test_holds("slopes") and self.test_holds("intercepts_given_slopes"))

    @property
    def measurement_invariance(self) -> bool | None:
        """Strict invariance. None where the data cannot tell, as with one predictor unless it is rejected."""
        strict_holds = self.model_holds("strict")
        if not strict_holds:
            return strict_holds
        if len(self.predictors) == 1:
            return None
        one_against_two = self.lr_tests.set_index(["restricted", "general"]).at[("case_one", "case_two"), "pvalue"]
        biased_intercepts_fit_better = one_against_two <= self.level and self.model_holds("case_two")
        return not biased_intercepts_fit_better

    def record(self) -> dict[str, Any]:
        """What the JSON holds."""
        return {
            "predictive_invariance": self.predictive_invariance,
            "measurement_invariance": self.measurement_invariance,
            "criterion": self.criterion,
            "predictors": list(self.predictors),
            "alpha": self.level,
            **self.reading.to_dict(),
            **self.details,
            "lr_tests": self.lr_tests,
            "implied_difference": self.implied,
        }


def examine_bias(reading: Reading, level: float) -> Bias:
    data = reading.responses
    model = LinearModel(data, Specification(len(data.items), "linear"))
    ols = least_squares(model)
    factor_models = identified_models(model)
    indices = {name: fit_indices(fitted)._asdict() for name, fitted in factor_models.items()}
    tests_of_fit = {name: chi_square(fitted.chisq, fitted.df) for name, fitted in factor_models.items()}
    details = {
        "saturated_loglik": model.saturated.loglik + model.loglik_offset,
        "equal_covariances": equal_covariances_record(model),
        "models": {name: indices[name] | estimates_record(name, fitted) for name, fitted in factor_models.items()},
        "regression": {"ols": ols.record(), **maximum_likelihood_record(model)},
    }
    return Bias(
        reading,
        level,
        regression_tests=ols.tests_table(),
        regressions=ols.regressions_table(predictors=data.items[1:]),
        models=pd.DataFrame([{"model": name, **indices[name]} for name in factor_models]),
        lr_tests=pd.DataFrame(nested_tests(NESTED, tests_of_fit)),
        implied=implied_differences(factor_models),
        details=details,
    )
