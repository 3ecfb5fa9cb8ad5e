"""What fits return."""

from typing import Any, NamedTuple

import numpy as np

from simmi.errors import NoSolution

UNCONVERGED = "it did not converge"


class Curvature(NamedTuple):
    """The log-likelihood around a point, by each group's own values, as if nothing were tied."""

    problem: Any  # what the model's optimiser needs for fits near here
    values: np.ndarray  # (groups, positions)
    loglik: float
    gradient: np.ndarray  # (groups, positions)
    information: np.ndarray  # (groups, positions, positions)


class Solution(NamedTuple):
    """A fit. With `trouble` it is not an interior maximum: at a boundary, its log-likelihood is the
    limit; if it did not converge, NaN."""

    values: np.ndarray
    loglik: float
    slots: np.ndarray  # the ties of the model that was fitted, as in `ParameterTable`
    nearby: Curvature  # one small Newton step away
    trouble: str = ""

    @property
    def height(self) -> float:
        """The log-likelihood that it reached, converged or not."""
        if self.trouble != UNCONVERGED:
            return self.loglik
        return self.nearby.loglik if np.isfinite(self.nearby.loglik) else -np.inf

    def improves_on(self, other: "Solution", margin: float) -> bool:
        """Whether it is higher by the margin; or about as high, and converged where the other did not."""
        settles_it = other.trouble == UNCONVERGED and self.trouble != UNCONVERGED
        return self.height > other.height + (-margin if settles_it else margin)


class Releases(NamedTuple):
    values: np.ndarray  # (models, groups, positions)
    loglik: np.ndarray
    trouble: dict[int, str]  # as in `Solution`, for the models that have any

    def require_convergence(self) -> None:
        if UNCONVERGED in self.trouble.values():
            raise NoSolution("a release did not converge")


class Scan(NamedTuple):
    """Likelihood-ratio tests of single releases against M0. NaN where untestable or unconverged."""

    statistic: np.ndarray
    df: np.ndarray
    p: np.ndarray
    releases: Releases
    factors: np.ndarray | None = None  # with weights or clusters, what each statistic has been divided by

    @property
    def unscaled(self) -> np.ndarray:
        """Twice the gains in log-likelihood."""
        return self.statistic if self.factors is None else self.statistic * self.factors


class TraitScores(NamedTuple):
    """Each person's posterior mean and SD, as (people, factors) arrays."""

    eap: np.ndarray
    sd: np.ndarray
