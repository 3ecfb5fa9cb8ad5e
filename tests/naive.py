"""Slow, obvious implementations: the oracles for the kernels."""

import functools
import itertools

import numpy as np
from scipy import optimize, special, stats


def even_grid(q, points, radius=8.0):
    nodes = np.array(list(itertools.product(np.linspace(-radius, radius, points), repeat=q)))
    weights = np.exp(-(nodes**2).sum(axis=1) / 2)
    return nodes, weights / weights.sum()


@functools.lru_cache
def distinct(data, g):
    return np.unique(data.of_group(g).scores.T, axis=0, return_counts=True)


def binary_loglik(data, spec, values, nodes, weights):
    k, q, loglik = spec.n_items, spec.n_factors, 0.0
    log_curve = special.log_ndtr if spec.link == "probit" else special.log_expit
    for g, own in enumerate(values):
        thresholds, loadings, mean, factor = np.split(own, np.cumsum([k, k * q, q]))
        eta = (mean + nodes @ np.tril(factor.reshape(q, q)).T) @ loadings.reshape(k, q).T - thresholds
        answers, counts = distinct(data, g)
        logs = (answers == 1) @ log_curve(eta).T + (answers == 0) @ log_curve(-eta).T
        loglik += counts @ special.logsumexp(logs, b=weights, axis=1)
    return loglik


def linear_loglik(data, values):
    k, loglik = len(data.items), 0.0
    for g, own in enumerate(values):
        intercepts, loadings, (mean, variance), residuals, offsets = np.split(own, np.cumsum([k, k, 2, k]))
        covariance = variance * np.outer(loadings, loadings) + np.diag(residuals)
        scores = data.of_group(g).scores.T
        loglik += stats.multivariate_normal(intercepts + offsets + loadings * mean, covariance).logpdf(scores).sum()
    return loglik


def maximum(loglik, start, slots):
    """The top of `loglik` over the values that have a slot."""

    def loss(x):
        return -loglik(start + np.where(slots >= 0, x[slots], 0))

    return -optimize.minimize(loss, np.zeros(slots.max() + 1), method="BFGS").fun


def subset_score(problem, subset):
    rows = [i for h in subset for i in range(problem.bounds[h], problem.bounds[h + 1])]
    gain = problem.score[rows] @ np.linalg.solve(problem.information[np.ix_(rows, rows)], problem.score[rows])
    freed = np.bincount(problem.family[list(subset)], minlength=len(problem.discounts))
    return gain - problem.prices[list(subset)].sum() + problem.discounts[np.arange(len(freed)), freed].sum()


def one_group_fit(data, group):
    """A one-factor 2PL's thresholds then loadings in one group, and their covariance from second differences."""
    alone, n_items = data.of_group(group), len(data.items)
    nodes, weights = even_grid(1, 41, radius=6.0)
    answers, counts = distinct(alone, 0)

    def loss(estimates):
        right = special.expit(nodes * estimates[n_items:] - estimates[:n_items])
        return -counts @ np.log(np.where(answers[:, None] == 1, right, 1 - right).prod(axis=-1) @ weights)

    estimates = optimize.minimize(loss, np.repeat([0.0, 1.0], n_items), method="BFGS", jac="3-point").x
    steps = 1e-3 * np.eye(2 * n_items)
    differences = [[loss(estimates + a + b) - loss(estimates + a - b) for b in steps] for a in (*steps, *-steps)]
    forward, backward = np.split(np.array(differences), 2)
    return estimates, np.linalg.inv((forward - backward) / 4e-6)
