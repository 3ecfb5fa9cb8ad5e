"""Each person's gradient, and the posterior of their traits."""

import numpy as np

from simmi.kernels.jit import kernel
from simmi.kernels.linear.likelihood import rows_loglik
from simmi.kernels.linear.posterior import unpack
from simmi.kernels.linear.problem import LinearProblem, linear_work
from simmi.kernels.vectors.simd import LANES, keep_rolled, load, store_upto


@kernel
def by_person(problem: LinearProblem, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At one group's values, for a problem whose rows are people of weight 1.

    Returns
    -------
    gradients : (values, people)
    trait_means, trait_variances : (factors, people)
    """
    work = linear_work(problem)
    n_people = len(problem.rows.root_weights)
    n_factors = problem.structure.n_factors
    gradients = np.empty((len(values), n_people))
    trait_means = np.empty((n_factors, n_people))
    trait_variances = np.empty((n_factors, n_people))
    of_prior = unpack(problem, values, work)
    for start in range(0, n_people, LANES):
        stop = min(start + LANES, n_people)
        rows_loglik(problem, work, of_prior, start, stop)
        for position in range(len(values)):
            store_upto(gradients[position], start, stop, load(work.slopes, position))
            keep_rolled()
        for factor in range(n_factors):
            store_upto(trait_means[factor], start, stop, load(work.traits, factor) + work.factor_means[factor])
            store_upto(trait_variances[factor], start, stop, load(work.posterior, (factor, factor)))
            keep_rolled()
    return gradients, trait_means, trait_variances
