"""Binary problems built straight from the kernels, with no model, and a naive likelihood to check them by."""

import itertools
from typing import NamedTuple

import numba
import numpy as np
from scipy import special

from simmi.kernels.categorical.likelihood import binary_fitting_work
from simmi.kernels.categorical.patterns import collapse
from simmi.kernels.categorical.problem import BinaryProblem
from simmi.kernels.coding import MISSING
from simmi.kernels.fitting.likelihoods import loglik_of
from simmi.kernels.fitting.optimiser import maximise
from simmi.kernels.vectors.simd import LANES


class Sample(NamedTuple):
    answers: np.ndarray  # (items, people)
    bounds: np.ndarray
    values: np.ndarray  # those that drew the answers
    n_factors: int = 1
    probit: bool = False
    guessing: float = 0.0

    def groups(self):
        return np.split(self.answers, self.bounds[1:-1], axis=1)

    def free(self):
        """Which of a group's values are parameters: all but the Cholesky factor's upper triangle."""
        lower = np.tri(self.n_factors, dtype=bool).ravel()
        return np.append(np.ones(self.values.shape[1] - len(lower), bool), lower)


def predictors(values, n_items, points):
    """(points, items), for one group's values and standard normal points."""
    n_factors = points.shape[1]
    thresholds, loadings, means, cholesky = np.split(values, np.cumsum([n_items, n_items * n_factors, n_factors]))
    traits = means + points @ cholesky.reshape(n_factors, n_factors).T
    return traits @ loadings.reshape(n_items, n_factors).T - thresholds


def draw(n_items=6, n_people=300, n_groups=2, n_factors=1, probit=False, guessing=0.0, missing=0.0, seed=0):
    """`n_people` in each group, with values that differ a little between groups."""
    rng = np.random.default_rng(seed)
    unit = 1 / 1.7 if probit else 1.0
    thresholds = rng.uniform(-1.5, 1.5, n_items) * unit
    loadings = rng.uniform(0.8, 2.0, n_items * n_factors) * unit / n_factors
    values = []
    answers = []
    for _ in range(n_groups):
        means = rng.normal(0, 0.3, n_factors)
        cholesky = np.eye(n_factors) + np.tril(rng.normal(0, 0.1, (n_factors, n_factors)))
        values.append(np.concatenate([thresholds + rng.normal(0, 0.1, n_items), loadings, means, cholesky.ravel()]))
        predictor = predictors(values[-1], n_items, rng.normal(size=(n_people, n_factors))).T
        chance = guessing + (1 - guessing) * (special.ndtr if probit else special.expit)(predictor)
        right = rng.random(chance.shape) < chance
        answers.append(np.where(rng.random(chance.shape) < missing, MISSING, right))
    coded = np.ascontiguousarray(np.hstack(answers), dtype=np.int8)
    return Sample(coded, np.arange(n_groups + 1) * n_people, np.array(values), n_factors, probit, guessing)


def even_points(n_factors, per_axis, radius=6.0):
    axes = np.meshgrid(*[np.linspace(-radius, radius, per_axis)] * n_factors)
    return np.stack(axes, axis=-1).reshape(-1, n_factors)


def normal_weights(points):
    return special.softmax(-(points**2).sum(axis=1) / 2)


def problem_on(sample, points, block_size=4):
    """The sample's problem on these points, a multiple of eight; and its distinct answers."""
    n_items = len(sample.answers)
    radix = 3 if (sample.answers == MISSING).any() else 2
    first_items = np.append(np.arange(0, n_items, block_size), n_items)
    first_rows = list(itertools.accumulate(radix ** np.diff(first_items), initial=0))
    blocks = np.column_stack([first_items, first_rows])
    rows, counts, origins, segments, distinct = collapse(sample.answers, sample.bounds, blocks, radix)
    columns = np.column_stack([normal_weights(points), points])
    nodes = np.ascontiguousarray(columns.reshape(-1, LANES, columns.shape[1]).transpose(0, 2, 1))
    problem = BinaryProblem(
        rows=rows,
        counts=counts,
        origins=origins,
        segments=segments,
        blocks=blocks,
        radix=radix,
        probit=sample.probit,
        step=float(np.diff(np.unique(points[:, 0])).max()),
        steepest=20.0,
        nodes=nodes,
        own_nodes=np.empty((0, 2, LANES)),
        sentinels=np.empty((0, 4), np.int64),
        spans=np.empty((0, 2), np.uint32),
        tiles=np.arange(len(nodes), dtype=np.uint32),
        guessing=sample.guessing,
    )
    return problem, distinct


def naive_loglik(sample, values, points):
    """Person by person, in logs."""
    log_curve = special.log_ndtr if sample.probit else special.log_expit
    loglik = 0.0
    for group_values, answers in zip(values, sample.groups()):
        predictor = predictors(group_values, len(answers), points)
        log_wrong = np.log1p(-sample.guessing) + log_curve(-predictor)
        log_right = np.log1p(-sample.guessing) + log_curve(predictor)
        if sample.guessing:
            log_right = np.logaddexp(np.log(sample.guessing), log_right)
        given_point = log_right @ (answers == 1) + log_wrong @ (answers == 0)
        loglik += special.logsumexp(given_point, b=normal_weights(points)[:, None], axis=0).sum()
    return loglik


@numba.njit
def loglik_and_gradient(problem, values):
    gradient = np.empty(values.shape)
    return loglik_of(problem, values, binary_fitting_work(problem), gradient), gradient


def fit(problem, start, information, slots, tolerance=1e-6):
    """The values, log-likelihood and status of one model."""
    no_extras = np.empty((0, 2), np.int64)
    results = maximise(problem, start, information, slots, slots.max() + 1, no_extras, np.zeros(2, int), tolerance)
    return [result[0] for result in results]
