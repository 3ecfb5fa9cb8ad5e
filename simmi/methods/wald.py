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
    reference, focal = fits[0], fits[1:]
    size = len(reference.estimates)
    maps = projections or [np.eye(size)] * len(focal)
    stacked = np.vstack(maps)
    differences, covariance = np.empty(len(stacked)), stacked @ reference.covariance @ stacked.T
    for g, (fit, projection) in enumerate(zip(focal, maps)):
        own, raw = slice(g * size, (g + 1) * size), fit.estimates - reference.estimates
        absent = np.isnan(raw)
        differences[own] = np.where(absent, np.nan, projection @ np.where(absent, 0.0, raw))
        covariance[own, own] += projection @ fit.covariance @ projection.T
    tested = model.hypotheses(options.joint)
    rows = (tested.extras[:, 0] - 1) * size + tested.extras[:, 1]
    statistic, df, p = wald_tests(differences, covariance, rows, tested.bounds)
    return Verdict(unit_of(options), statistic, df, p, rejected(p, options), latent_mean)
