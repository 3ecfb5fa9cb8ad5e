"""Separate fits, linked by the majority of their parameters, with Wald tests that allow for the link.

Bisquare regression picks out the parameters that agree. The link is weighted least squares on those,
so the tested differences are a linear map of the estimates, and their covariance follows.
"""

import numpy as np

from simmi.errors import NoSolution
from simmi.kernels.classical.linking import bisquare_residuals
from simmi.methods.verdict import Options, Verdict
from simmi.methods.wald import compare
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.separate import ItemFit, separate_fits

_AGREEING = 2.5  # standard errors from the robust line


def decide(model: BinaryModel, options: Options) -> Verdict:
    reference, *focal = separate_fits(model)
    fits, projections, means = zip(*(_link(reference, fit, model.k, model.q) for fit in focal))
    return compare(model, options, [reference, *fits], float(means[-1][0]), list(projections))


def _link(reference: ItemFit, own_scale: ItemFit, k: int, q: int) -> tuple[ItemFit, np.ndarray, np.ndarray]:
    """The focal fit on about the reference scale, the projection that finishes the link, and its means."""
    mean, sd, fit = np.zeros(q), np.ones(q), own_scale
    for last in (False, True):
        variances = fit.covariance.diagonal() + reference.covariance.diagonal()
        differences = fit.estimates - reference.estimates
        known = ~np.isnan(differences) & (variances > 0)
        precisions = np.divide(1, np.sqrt(variances), out=np.zeros(len(known)), where=known)
        # Wrong means shift the thresholds, and wrong SDs the loadings, in proportion to the loadings.
        loadings = np.where(known, fit.estimates + reference.estimates, 0.0)[k:].reshape(k, q).T / 2
        design = np.zeros((2 * q, len(known)))
        design[:q, :k] = loadings
        for f in range(q):
            design[q + f, k + f :: q] = loadings[f]
        differences = np.where(known, differences, 0.0)
        residuals = bisquare_residuals(design * precisions, differences * precisions)
        weighted = design * precisions**2 * (np.abs(residuals) < _AGREEING)
        try:
            estimator = np.linalg.solve(weighted @ design.T, weighted)
        except np.linalg.LinAlgError:
            raise NoSolution("too few parameters agree to link the groups") from None
        shift, stretch = (estimator @ differences).reshape(2, q)
        if (np.abs(stretch) >= 2).any():
            raise NoSolution("the groups' loadings have opposite signs, so they cannot be linked")
        ratio = (2 + stretch) / (2 - stretch)
        mean, sd = mean * ratio - shift * (1 + ratio) / 2, sd * ratio
        if not last:
            fit = own_scale.relinked(mean, sd)
    return fit, np.eye(len(known)) - design.T @ estimator, mean
