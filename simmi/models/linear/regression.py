"""The regression of the first indicator on the others, by group, from sufficient statistics.

Everything is in the linear model's standardised units. Coefficients start with the intercept.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from simmi.errors import NoSolution
from simmi.models.linear.ladder import normal_loglik
from simmi.models.linear.model import LinearModel

# name: (equal intercepts, equal slopes, equal residual variances)
REGRESSIONS = {
    "free": (False, False, False),
    "slopes": (False, True, False),
    "slopes_intercepts": (True, True, False),
    "all_equal": (True, True, True),
    "residual_variances": (False, False, True),
}


class RegressionFit(NamedTuple):
    coefficients: np.ndarray  # (groups, 1 + predictors)
    squares: np.ndarray  # each group's residual sum of squares
    variances: np.ndarray  # maximum-likelihood estimates
    loglik: float
    n_coefficients: int


class Test(NamedTuple):
    statistic: float
    df: int
    pvalue: float
    error_df: int | None = None


class Regressions:
    def __init__(self, model: LinearModel) -> None:
        self.sizes, means = model.problem.sizes, model.problem.means
        self.groups, self.k = means.shape
        # Sums of products of (1, predictors, criterion).
        padded = np.column_stack([np.ones(self.groups), np.roll(means, -1, axis=1)])
        products = padded[:, :, None] * padded[:, None, :]
        products[:, 1:, 1:] += np.roll(model.problem.covariances, -1, axis=(1, 2))
        self.products = products * self.sizes[:, None, None]

    def fit(self, equal_intercepts: bool, equal_slopes: bool, equal_variances: bool) -> RegressionFit:
        """Maximum likelihood, by alternating weighted least squares and variances."""
        own = np.arange(self.groups * self.k).reshape(self.groups, self.k)
        labels = np.where([equal_intercepts] + [equal_slopes] * (self.k - 1), own[0], own)
        design = (labels[:, :, None] == np.unique(labels)).astype(float)
        normal = design.transpose(0, 2, 1) @ self.products[:, :-1, :-1] @ design
        target = np.einsum("gis,gi->gs", design, self.products[:, :-1, -1])
        variances = np.ones(self.groups)
        for _ in range(5000):
            coefficients = design @ np.linalg.solve(np.tensordot(1 / variances, normal, 1), 1 / variances @ target)
            contrast = np.column_stack([-coefficients, np.ones(self.groups)])
            squares = np.einsum("gi,gij,gj->g", contrast, self.products, contrast)
            earlier, variances = variances, squares / self.sizes
            if equal_variances:
                variances = np.full(self.groups, squares.sum() / self.sizes.sum())
            if equal_variances or np.abs(variances / earlier - 1).max() < 1e-10:
                loglik = normal_loglik(self.sizes, np.log(variances), 1)
                return RegressionFit(coefficients, squares, variances, loglik, design.shape[2])
        raise NoSolution("a regression did not converge")

    @cached_property
    def separate(self) -> RegressionFit:
        return self.fit(False, False, True)

    @cached_property
    def parallel(self) -> RegressionFit:
        return self.fit(False, True, True)

    @cached_property
    def common(self) -> RegressionFit:
        return self.fit(True, True, True)

    def f_test(self, restricted: RegressionFit, general: RegressionFit) -> Test:
        df = general.n_coefficients - restricted.n_coefficients
        error_df = int(self.sizes.sum()) - general.n_coefficients
        ratio = max(0.0, restricted.squares.sum() / general.squares.sum() - 1) * error_df / df
        return Test(float(ratio), df, float(fdtrc(df, error_df, ratio)), error_df)

    def slopes(self) -> Test:
        return self.f_test(self.parallel, self.separate)

    def intercepts_given_slopes(self) -> Test:
        return self.f_test(self.common, self.parallel)

    def slopes_and_intercepts(self) -> Test:
        return self.f_test(self.common, self.separate)

    def bartlett(self) -> Test:
        squares, df = self.separate.squares, self.sizes - self.k
        statistic = df.sum() * np.log(squares.sum() / df.sum()) - df @ np.log(squares / df)
        statistic = max(0.0, statistic / (1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (self.groups - 1))))
        return Test(float(statistic), self.groups - 1, float(chdtrc(self.groups - 1, statistic)))
