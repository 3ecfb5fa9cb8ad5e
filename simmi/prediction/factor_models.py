"""Measurement invariance: one-factor models of the criterion (the first indicator) and its predictors."""

from typing import Any

import numpy as np
import pandas as pd

from simmi.models.linear.estimates import by_group, errors_of
from simmi.models.linear.ladder import RUNGS, Rung, rung
from simmi.models.linear.model import LinearModel
from simmi.models.linear.saturated import normal_loglik
from simmi.prediction.chi_square import chi_square

_NEED_TWO_PREDICTORS = ("configural", "metric", "scalar")  # to be identified


def has_one_predictor(model: LinearModel) -> bool:
    return len(model.data.items) == 2


def identified_models(model: LinearModel) -> dict[str, Rung]:
    """The invariance ladder and Millsap's two cases, fitted."""
    unidentified = _NEED_TWO_PREDICTORS if has_one_predictor(model) else ()
    return {name: rung(model, name) for name in RUNGS if name not in unidentified}


def equal_covariances_record(model: LinearModel) -> dict[str, Any]:
    """For JSON: the likelihood-ratio test that all groups have one covariance matrix."""
    n_indicators = len(model.data.items)
    log_determinant = np.linalg.slogdet(model.pooled_covariance).logabsdet
    loglik = normal_loglik(model.sample.sizes, log_determinant, n_indicators)
    df = (len(model.data.groups) - 1) * n_indicators * (n_indicators + 1) // 2
    test = chi_square(2 * (model.saturated.loglik - loglik), df)
    return {**test._asdict(), "loglik": loglik + model.loglik_offset, "npar": model.saturated.n_parameters - df}


def estimates_record(name: str, fitted: Rung) -> dict[str, Any]:
    """For JSON: each group's estimates, and their standard errors where the model is identified."""
    model = fitted.model
    if np.isnan(fitted.fit.loglik):
        return {"estimates": None}
    estimates = by_group(model, fitted.estimates)
    if has_one_predictor(model) and name.startswith("case_two"):
        held = {f"residual_variance_{model.data.items[1]}": fitted.estimates.residual_variances[0, 1]}
        return {"estimates": estimates, "fixed_for_identification": held}
    return {"estimates": estimates, "standard_errors": by_group(model, errors_of(fitted))}


def implied_differences(models: dict[str, Rung]) -> pd.DataFrame:
    """Each focal group's regression intercept less the reference group's, as the two cases imply it.

    By equation 13 of Millsap (2007), with y the criterion, z the predictors and b their common slopes, it is

        (loading_y - b . loadings_z) * factor mean  -  b . (the difference in intercepts_z).
    """
    rows = []
    for name in ("case_one", "case_two"):
        fitted = models[name]
        if np.isnan(fitted.chisq):
            continue
        estimates = fitted.estimates
        criterion_loading = estimates.loadings[0, 0, 0]
        loadings = estimates.loadings[0, 1:, 0]
        predictor_covariance = np.outer(loadings, loadings) + np.diag(estimates.residual_variances[0, 1:])
        slopes = np.linalg.solve(predictor_covariance, loadings * criterion_loading)
        # With one predictor, Case Two fixes the sum of the two parts and not each.
        parts_are_known = name == "case_one" or not has_one_predictor(fitted.model)
        for number, group in enumerate(fitted.model.data.groups[1:], 1):
            from_means = (criterion_loading - slopes @ loadings) * estimates.factor_mean[number, 0]
            bias = estimates.intercepts[number, 1:] - estimates.intercepts[0, 1:]
            from_bias = 0.0 - slopes @ bias  # a plain minus would give -0.0 for no bias
            parts = (from_means, from_bias) if parts_are_known else (np.nan, np.nan)
            rows.append((name, group, *parts, from_means + from_bias))
    columns = ["model", "group", "from_factor_means", "from_predictor_bias", "intercept_difference"]
    return pd.DataFrame(rows, columns=columns)
