"""A linear model's estimates and standard errors, by group and under lavaan's names."""

import numpy as np

from simmi.models.categorical.estimates import parameter_covariance, standard_errors
from simmi.models.linear.ladder import Rung
from simmi.models.linear.model import LinearModel
from simmi.models.linear.parameters import LinearValues


def errors_of(fitted: Rung) -> LinearValues:
    """By the delta method. A fixed parameter's is 0."""
    model = fitted.model
    fit = fitted.fit
    covariance = parameter_covariance(model.curvature(fit.values), fit.slots)

    def errors(field: str) -> np.ndarray:
        def in_own_units(values: np.ndarray) -> np.ndarray:
            return getattr(model.in_own_units(values), field)

        return np.nan_to_num(standard_errors(in_own_units, fit.values, fit.slots, covariance))

    return LinearValues(*map(errors, LinearValues._fields))


def by_group(model: LinearModel, estimates: LinearValues) -> dict[str, dict[str, np.ndarray]]:
    """For JSON. An indicator of one factor has one loading, and one factor has one mean and one variance.

    An indicator that a group lacks has NaN there.
    """
    loads = model.spec.loads
    loadings = np.where(model.usable[..., None], estimates.loadings, np.nan)
    arrays = {
        "loadings": loadings[:, loads] if (loads.sum(axis=1) == 1).all() else loadings,
        "intercepts": np.where(model.usable, estimates.intercepts, np.nan),
        "residual_variances": np.where(model.usable, estimates.residual_variances, np.nan),
    }
    if model.spec.n_factors == 1:
        arrays["factor_mean"] = estimates.factor_mean[:, 0]
        arrays["factor_variance"] = estimates.factor_variance[:, 0]
    else:
        arrays["factor_mean"] = estimates.factor_mean
        arrays["factor_variance"] = estimates.factor_variance
        arrays["factor_covariances"] = estimates.factor_covariances
    return {
        group: {name: array[number] for name, array in arrays.items()} for number, group in enumerate(model.data.groups)
    }
