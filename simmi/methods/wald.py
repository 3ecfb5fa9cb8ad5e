"""Wald tests of the differences between separately fitted groups, once they are on one scale."""

import numpy as np

from simmi.kernels.classical.testing import wald_tests
from simmi.methods.adjustment import rejected
from simmi.methods.verdict import Options, Verdict, unit_of
from simmi.models.categorical.separate import ItemFit
from simmi.models.core.model import Model


def compare(
    model: Model, options: Options, fits: list[ItemFit], latent_mean: float, projections: list[np.ndarray] | None = None
) -> Verdict:
    """Test each focal group against the reference. A projection takes its differences to those tested."""
    reference, *focal = fits
    n_estimates = len(reference.estimates)
    projections = projections or [np.eye(n_estimates)] * len(focal)

    # All focal groups' differences, end to end. They share the reference's sampling error.
    rows = np.arange(len(focal) * n_estimates).reshape(len(focal), n_estimates)
    stacked = np.vstack(projections)
    differences = np.empty(rows.size)
    covariance = stacked @ reference.covariance @ stacked.T
    for fit, projection, group_rows in zip(focal, projections, rows):
        block = slice(group_rows[0], group_rows[-1] + 1)
        unprojected = fit.estimates - reference.estimates
        absent = np.isnan(unprojected)
        differences[block] = np.where(absent, np.nan, projection @ np.where(absent, 0.0, unprojected))
        covariance[block, block] += projection @ fit.covariance @ projection.T

    tested = model.hypotheses(options.joint)
    groups, positions = tested.extras.T
    statistic, df, p = wald_tests(differences, covariance, rows[groups - 1, positions], tested.bounds)
    return Verdict(unit_of(options), statistic, df, p, rejected(p, options), latent_mean)
