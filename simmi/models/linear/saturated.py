"""The two models that bracket every factor model: free means and covariances, and independent indicators."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.linear.problem import Rows
from simmi.models.linear.sample import Sample

_MOST_EM_STEPS = 5000
_SETTLED = 1e-9  # a gain in log-likelihood
_SINGULAR = 1e-7  # an eigenvalue of standardised covariances, below which the likelihood is running away
_LOG_TWO_PI = float(np.log(2 * np.pi))


class Unstructured(NamedTuple):
    """In standardised units. The log-likelihood is NaN if it has no maximum, as with very few complete people."""

    means: np.ndarray  # (groups, items)
    covariances: np.ndarray  # (groups, items, items)
    loglik: float
    is_estimated: np.ndarray  # (groups, items, items): whether anyone has both scores

    @property
    def n_means(self) -> int:
        return int(self.is_estimated.diagonal(0, 1, 2).sum())

    @property
    def n_parameters(self) -> int:
        return self.n_means + int(np.tril(self.is_estimated).sum())


def normal_loglik(sizes: np.ndarray, log_determinants: np.ndarray, n_variables: int) -> float:
    """The top log-likelihood of a normal model with free means that fits these covariance determinants."""
    return float(-(sizes * (log_determinants + n_variables * (1 + _LOG_TWO_PI))).sum() / 2)


def independence_loglik(sample: Sample) -> float:
    is_seen = sample.answered > 0
    return normal_loglik(sample.answered[is_seen], np.log(sample.covariances.diagonal(0, 1, 2)[is_seen]), 1)


def saturated_fit(sample: Sample) -> Unstructured:
    if sample.is_complete:
        _, log_determinants = np.linalg.slogdet(sample.covariances)
        loglik = normal_loglik(sample.sizes, log_determinants, len(sample.centre))
        return Unstructured(sample.means, sample.covariances, loglik, np.ones(sample.covariances.shape, bool))

    rows = sample.rows
    means = np.zeros(sample.means.shape)
    covariances = np.tile(np.eye(len(sample.centre)), (len(means), 1, 1))
    is_estimated = np.zeros(covariances.shape, bool)
    loglik = 0.0
    for group, has in enumerate(sample.answered > 0):
        run = slice(*rows.bounds[group : group + 2])
        seen = rows.seen[:, run]
        own_rows = Rows(rows.scores[has, run], seen[has], rows.root_weights[run], np.array([0, seen.shape[1]]))
        variances = sample.covariances[group].diagonal()
        own_means, own_covariances, part = _em(own_rows, sample.means[group, has], variances[has])
        means[group, has] = own_means
        covariances[group][np.ix_(has, has)] = own_covariances
        is_estimated[group] = seen @ seen.T > 0
        loglik += part
    return Unstructured(means, covariances, loglik, is_estimated)


def _em(rows: Rows, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """One group's means, covariances and log-likelihood, by the EM algorithm from independent indicators.

    With K the inverse covariance matrix and r a row's deviations, its missing ones (m) have covariance inv(K_mm)
    and mean -inv(K_mm) K_mo r_o given the observed (o). Also det Sigma_oo = det Sigma det K_mm.
    """
    n_items = len(means)
    weights = rows.root_weights**2
    size = weights.sum()
    gaps = _gaps(rows.seen)
    constant = _LOG_TWO_PI * rows.seen.sum(axis=0) @ weights
    covariance = np.diag(variances)
    last_loglik = -np.inf
    for _ in range(_MOST_EM_STEPS):
        roots, vectors = np.linalg.eigh(covariance)
        if roots[0] < _SINGULAR:
            break
        precision = vectors / roots @ vectors.T
        deviations = ((rows.scores - np.outer(means, rows.root_weights)) * rows.seen).T
        pulls = deviations @ precision
        doubt = np.zeros(n_items**2)  # the summed covariances of the missing scores
        log_determinants = size * np.log(roots).sum()
        for members, missing in gaps:
            pairs = missing[:, :, None] * n_items + missing[:, None, :]
            given_seen = np.linalg.inv(precision.take(pairs))
            at = (members[:, None], missing)
            deviations[at] = -(given_seen @ pulls[at][..., None])[..., 0]
            doubt += np.bincount(pairs.ravel(), (weights[members, None, None] * given_seen).ravel(), n_items**2)
            log_determinants -= weights[members] @ np.linalg.slogdet(given_seen).logabsdet
        products = deviations.T @ deviations
        loglik = -float(constant + log_determinants + np.vdot(precision, products)) / 2
        if loglik - last_loglik < _SETTLED:
            return means, covariance, loglik
        last_loglik = loglik
        shift = rows.root_weights @ deviations / size
        means = means + shift
        covariance = (products + doubt.reshape(n_items, n_items)) / size - np.outer(shift, shift)
    return means, covariance, np.nan


def _gaps(seen: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each number of missing scores, the rows that lack so many, and the (rows, number) items that they lack."""
    is_missing = seen.T == 0
    counts = is_missing.sum(axis=1)
    gaps = []
    for count in np.unique(counts[counts > 0]):
        members = np.flatnonzero(counts == count)
        gaps.append((members, is_missing[members].nonzero()[1].reshape(-1, count)))
    return gaps
