"""Likelihood-ratio tests that allow for the design, after Rao and Scott.

Twice the gain in a weighted or clustered likelihood is a sum of chi-squares, each times an eigenvalue of the freed
values' actual covariance over that which the likelihood assumes. It is divided by their mean. Its p-value comes from
an F distribution, whose degrees of freedom allow for their spread, and for the number of clusters that estimate them.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import fdtrc

from simmi.models.core.solutions import Curvature, Scan
from simmi.models.survey.sandwich import Moves, Sandwich, variance_ratios
from simmi.models.survey.scores import Scatter

if TYPE_CHECKING:
    from simmi.models.core.model import Model

_LEAST_FACTOR = 0.25  # a smaller one is luck in a few clusters


class ScaledTest(NamedTuple):
    statistic: float
    p: float
    factor: float  # what twice the gain was divided by


class Scaler:
    """For tests of values that these ties hold."""

    def __init__(self, model: "Model", near: Curvature, slots: np.ndarray, scatter: Scatter) -> None:
        self.model = model
        self.as_sampled = Sandwich(near, slots, scatter.as_sampled)
        self.if_independent = Sandwich(near, slots, scatter.if_independent)

    def eigenvalues(self, extras: np.ndarray) -> np.ndarray:
        """For categorical items the people's squared scores stand for the information, which far from a fit may not
        be positive. For continuous ones it always is, and using it also allows for scores that are not normal."""
        moves = Moves.of_extras(extras, self.model.slots.shape[1])
        if self.model.spec.family.is_continuous:
            assumed = self.as_sampled.efficient_information(moves)
        else:
            assumed = self.if_independent.score_covariance(moves)
        return variance_ratios(self.as_sampled.score_covariance(moves), assumed)


def scaled_test(model: "Model", item: int, unscaled: float, df: int, eigenvalues: np.ndarray) -> ScaledTest:
    if not len(eigenvalues):
        eigenvalues = np.full(df, model.design.effect_of_weights)
    factor = max(float(eigenvalues.mean()), _LEAST_FACTOR)

    # In a difference between groups, each one's variance is its information's inverse, less what they have in common.
    people = model.answered[:, item]
    cluster_df = model.design.degrees_of_freedom((people > 0) * (1 - people / people.sum()))
    concentration = (eigenvalues @ eigenvalues) / (len(eigenvalues) * factor) ** 2
    concentration -= 2 / cluster_df  # sampling error alone spreads the eigenvalues by this much
    effective_df = 1 / max(concentration, 1 / df)
    statistic = unscaled / factor
    return ScaledTest(statistic, float(fdtrc(effective_df, cluster_df, statistic / df)), factor)


def scaled_scan(model: "Model", scan: Scan, per_item: bool) -> Scan:
    """The eigenvalues are those at M0, so no release needs scores of its own."""
    tested = model.hypotheses(per_item)
    scaler = Scaler(model, model.m0.nearby, model.slots, model.scatter_at_m0)
    eigenvalues = {
        hypothesis: scaler.eigenvalues(tested.extras_of([[hypothesis]])[0])
        for hypothesis in np.flatnonzero(tested.df).tolist()
    }
    # A held item has no score in the group where it is constant, so it takes the mean of the others' eigenvalues.
    of_all = np.concatenate([[model.design.effect_of_weights], *eigenvalues.values()])
    results = np.full((len(tested), len(ScaledTest._fields)), np.nan)
    for hypothesis in np.flatnonzero(scan.df).tolist():
        df = scan.df[hypothesis]
        own = eigenvalues.get(hypothesis, np.full(df, of_all.mean()))
        results[hypothesis] = scaled_test(model, tested.item[hypothesis], scan.statistic[hypothesis], df, own)
    statistic, p, factors = results.T.copy()
    return scan._replace(statistic=statistic, p=p, factors=factors)


def effect_on_checks(model: "Model") -> float:
    """The design effect for checks of a curve's shape, or of a correlation between items.

    It is that of a typical loading, since like those, and unlike a threshold, a loading is about who answers what
    within a cluster.
    """
    is_loading = np.array([parameter.kind == "loading" for parameter in model.spec.parameters])
    factors = model.scan().factors
    assert factors is not None
    of_loadings = factors[is_loading & ~np.isnan(factors)]
    return max(float(np.median(of_loadings)) if len(of_loadings) else 1.0, model.design.effect_of_weights)
