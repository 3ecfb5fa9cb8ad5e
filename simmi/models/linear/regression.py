"""The regression of the first indicator on the others, by group, from sufficient statistics.

Everything is in the linear model's standardised units. Coefficients start with the intercept.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from simmi.errors import NoSolution
from simmi.models.linear.model import LinearModel
from simmi.models.linear.saturated import normal_loglik

_MOST_ITERATIONS = 5000
_SETTLED = 1e-10  # the largest relative change in a residual variance that counts as none


class Equal(NamedTuple):
    """What a regression holds equal across groups."""

    intercepts: bool = False
    slopes: bool = False
    variances: bool = False


REGRESSIONS = {
    "free": Equal(),
    "slopes": Equal(slopes=True),
    "slopes_intercepts": Equal(intercepts=True, slopes=True),
    "all_equal": Equal(intercepts=True, slopes=True, variances=True),
    "residual_variances": Equal(variances=True),
}


class RegressionFit(NamedTuple):
    coefficients: np.ndarray  # (groups, 1 + predictors)
    squares: np.ndarray  # each group's residual sum of squares
    variances: np.ndarray  # maximum-likelihood estimates
    loglik: float
    n_coefficients: int  # distinct ones
    n_parameters: int  # those and the distinct variances


class Test(NamedTuple):
    statistic: float
    df: int
    pvalue: float
    error_df: int | None = None  # of an F test


class Regressions:
    """The fits and tests of one data set. With equal variances, a fit is ordinary least squares."""

    def __init__(self, model: LinearModel) -> None:
        if not model.sample.is_complete:
            raise NoSolution("the regressions need complete scores")
        self.sizes = model.sample.sizes
        self.n_groups = len(self.sizes)
        self.n_predictors = model.sample.means.shape[1] - 1

        # Each group's sums of products of (1, predictors, criterion). Rolling puts the criterion last.
        means = np.column_stack([np.ones(self.n_groups), np.roll(model.sample.means, -1, axis=1)])
        mean_products = means[:, :, None] * means[:, None, :]
        mean_products[:, 1:, 1:] += np.roll(model.sample.covariances, -1, axis=(1, 2))
        self.products = mean_products * self.sizes[:, None, None]
        self.predictor_products = self.products[:, :-1, :-1]  # X'X
        self.criterion_products = self.products[:, :-1, -1]  # X'y

    @property
    def error_dfs(self) -> np.ndarray:
        """Of each group's separate regression."""
        return self.sizes - (1 + self.n_predictors)

    def fit(self, equal: Equal) -> RegressionFit:
        """Maximum likelihood, by alternating weighted least squares and variances (Oberhofer and Kmenta, 1974)."""
        ties = self._ties(equal)
        # Each group's share of the normal equations for the distinct coefficients.
        left_sides = ties.transpose(0, 2, 1) @ self.predictor_products @ ties
        right_sides = np.einsum("gcd,gc->gd", ties, self.criterion_products)

        variances = np.ones(self.n_groups)
        for _ in range(_MOST_ITERATIONS):
            weights = 1 / variances
            coefficients = ties @ np.linalg.solve(np.tensordot(weights, left_sides, axes=1), weights @ right_sides)
            squares = self._residual_squares(coefficients)
            if equal.variances:
                variances = np.full(self.n_groups, squares.sum() / self.sizes.sum())
                break
            previous = variances
            variances = squares / self.sizes
            if np.abs(variances / previous - 1).max() < _SETTLED:
                break
        else:
            raise NoSolution("a regression did not converge")

        loglik = normal_loglik(self.sizes, np.log(variances), 1)
        n_coefficients = ties.shape[2]
        n_variances = 1 if equal.variances else self.n_groups
        return RegressionFit(coefficients, squares, variances, loglik, n_coefficients, n_coefficients + n_variances)

    def _ties(self, equal: Equal) -> np.ndarray:
        """(groups, coefficients, distinct coefficients): 1 where a group's coefficient is that distinct one."""
        is_shared = [equal.intercepts] + [equal.slopes] * self.n_predictors
        untied = np.arange(self.n_groups * len(is_shared)).reshape(self.n_groups, -1)
        labels = np.where(is_shared, untied[0], untied)
        return (labels[:, :, None] == np.unique(labels)).astype(float)

    def _residual_squares(self, coefficients: np.ndarray) -> np.ndarray:
        to_residual = np.column_stack([-coefficients, np.ones(self.n_groups)])  # from (1, predictors, criterion)
        return np.einsum("gi,gij,gj->g", to_residual, self.products, to_residual)

    @cached_property
    def separate(self) -> RegressionFit:
        return self.fit(Equal(variances=True))

    @cached_property
    def parallel(self) -> RegressionFit:
        return self.fit(Equal(slopes=True, variances=True))

    @cached_property
    def common(self) -> RegressionFit:
        return self.fit(Equal(intercepts=True, slopes=True, variances=True))

    def f_test(self, restricted: RegressionFit, general: RegressionFit) -> Test:
        """The extra-sum-of-squares test of two nested least-squares fits."""
        df = general.n_coefficients - restricted.n_coefficients
        error_df = int(self.sizes.sum()) - general.n_coefficients
        relative_increase = max(0.0, restricted.squares.sum() / general.squares.sum() - 1)
        statistic = relative_increase * error_df / df
        return Test(float(statistic), df, float(fdtrc(df, error_df, statistic)), error_df)

    def slopes(self) -> Test:
        return self.f_test(self.parallel, self.separate)

    def intercepts_given_slopes(self) -> Test:
        return self.f_test(self.common, self.parallel)

    def slopes_and_intercepts(self) -> Test:
        return self.f_test(self.common, self.separate)

    def bartlett(self) -> Test:
        """Bartlett's (1937) test that the separate regressions have equal residual variances."""
        squares = self.separate.squares
        error_dfs = self.error_dfs
        total_df = error_dfs.sum()
        df = self.n_groups - 1
        uncorrected = total_df * np.log(squares.sum() / total_df) - error_dfs @ np.log(squares / error_dfs)
        correction = 1 + ((1 / error_dfs).sum() - 1 / total_df) / (3 * df)
        statistic = max(0.0, uncorrected / correction)
        return Test(float(statistic), df, float(chdtrc(df, statistic)))
