"""Wald tests of a release, with the sandwich covariance of the released model."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from simmi.models.core.model import Model, with_extras
from simmi.models.survey.sandwich import variance_ratios
from simmi.models.survey.scores import sandwich_at

# Each test takes a pass over the data. This many patterns x positions x tests take about half a minute.
_MOST_WORK = 1e9


class WaldTest(NamedTuple):
    wald_robust: float = np.nan
    p_wald: float = np.nan  # from the chi-square distribution, which takes the clusters to be many
    design_effect: float = np.nan  # the mean eigenvalue of the differences' sandwich covariance over the model's


def are_affordable(model: Model) -> bool:
    n_patterns = sum(group.pattern_weights.shape[1] for group in model.design.groups)
    return n_patterns * model.slots.shape[1] * len(model.hypotheses()) <= _MOST_WORK


def wald_test(model: Model, hypothesis: int, values: np.ndarray) -> WaldTest:
    """`values` are the release's estimates. There is no test if the clusters are too few for so many differences."""
    tested = model.hypotheses()
    rows = slice(*tested.bounds[hypothesis : hypothesis + 2])
    extras = tested.extras[rows]
    groups, positions = extras.T
    slots = with_extras(model.slots, extras)
    sandwich = sandwich_at(model, model.curvature(values), slots)

    parameters = np.arange(len(sandwich.inverse))
    contrasts = (slots[groups, positions, None] == parameters).astype(float)
    contrasts -= slots[tested.baselines[rows], positions, None] == parameters
    influences = sandwich.influences @ contrasts.T
    covariance = influences.T @ influences
    if not np.isfinite(covariance).all() or np.linalg.matrix_rank(covariance, hermitian=True) < len(extras):
        return WaldTest()
    differences = tested.differences(values)[rows]
    statistic = float(differences @ np.linalg.solve(covariance, differences))
    eigenvalues = variance_ratios(covariance, contrasts @ sandwich.inverse @ contrasts.T)
    return WaldTest(statistic, float(chdtrc(len(extras), statistic)), float(eigenvalues.mean()))
