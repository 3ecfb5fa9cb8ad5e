"""Bias in the steps between an ordered item's thresholds, as when one group avoids a category.

No error in the group's latent mean or SD can imitate it, so each item is weighed alone, with its own shift and
loadings left free. A response style, which changes the steps of all items a little, counts as a background.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import helmert
from scipy.special import softmax

from simmi.methods.stepwise.arrangement import THRESHOLD_PLACE
from simmi.methods.stepwise.sweeps import Swept
from simmi.models.core.parameter_table import ParameterTable

# The prior, with sizes in logits. The chances of bias are for all groups together.
_BIAS_SD = 0.5
_BACKGROUND_SDS = np.array([0.0, 0.05, 0.1, 0.2, 0.35])
_BACKGROUND_CHANCES = np.array([0.8, 0.06, 0.06, 0.05, 0.03])
_CHANCE_OF_ONE_ITEM = 0.05
_CHANCE_OF_WIDESPREAD = 0.02
_SHARE_IF_WIDESPREAD = 0.2  # of the items
_RIDGE = 1e-3


def step_evidence(swept: Swept) -> np.ndarray:
    """(groups, items): the chance of such bias. It is 0 for an item with one threshold."""
    arrangement = swept.arrangement
    model = swept.baseline.model
    evidence = np.zeros(model.usable.shape)
    quadratic = swept.quadratic
    steps = _step_directions(model.table, quadratic.slots.shape[1])
    shift_and_loadings = arrangement.directions.reshape(*arrangement.hypotheses.shape, -1)
    directions = np.concatenate([steps, shift_and_loadings], axis=1) / model.logits_per_unit
    pooled_information = directions @ quadratic.near.information.sum(axis=0) @ directions.transpose(0, 2, 1)
    for group in arrangement.groups:
        is_tested = arrangement.testable[group, :, THRESHOLD_PLACE] & steps.any(axis=(1, 2))
        scores = directions @ quadratic.gradient(group)
        # A category that is rare in a group has too little information there, or too much. So the group's share of
        # everyone's is tried too, and the weaker evidence is taken. A difference between a share p of the people
        # and the rest has p (1 - p) of the whole information.
        share = model.answered[group] / np.maximum(model.answered.sum(axis=0), 1)
        informations = (
            quadratic.information_along(directions, group),
            pooled_information * (share * (1 - share))[:, None, None],
        )
        inflations = quadratic.corrections[group, :, THRESHOLD_PLACE] ** 2
        if swept.design_effects:
            inflations *= swept.design_effects.of_steps(group, steps)
        chances = [
            _weighed(
                scores[is_tested],
                information[is_tested],
                inflations[is_tested],
                steps.shape[1],
                len(arrangement.groups),
            )
            for information in informations
        ]
        evidence[group, is_tested] = np.minimum(*chances)
    return evidence


@lru_cache(maxsize=16)
def _step_directions(table: ParameterTable, n_positions: int) -> np.ndarray:
    """(items, most steps, positions): orthonormal contrasts between each item's thresholds, then rows of 0."""
    n_thresholds = table.threshold_counts
    directions = np.zeros((len(n_thresholds), n_thresholds.max() - 1, n_positions))
    for item in np.flatnonzero(n_thresholds > 1).tolist():
        directions[item][: n_thresholds[item] - 1, table.thresholds_of(item)] = helmert(n_thresholds[item])
    return directions


def _weighed(
    scores: np.ndarray, information: np.ndarray, inflations: np.ndarray, n_steps: int, n_groups: int
) -> np.ndarray:
    """One group's evidence. `scores` is (items, directions), with the steps first.

    `inflations` are the scores' variances over their information.
    """
    # The steps' efficient scores and information, on axes where they are independent.
    of_steps, of_rest = slice(n_steps), slice(n_steps, None)
    ridge = _RIDGE * np.eye(scores.shape[1] - n_steps)
    regression = np.linalg.solve(information[:, of_rest, of_rest] + ridge, information[:, of_rest, of_steps])
    scores = scores[:, of_steps] - (scores[:, None, of_rest] @ regression)[:, 0]
    precisions, axes = np.linalg.eigh(
        information[:, of_steps, of_steps] - information[:, of_steps, of_rest] @ regression
    )
    precisions = precisions.clip(0) / inflations[:, None]
    squares = ((scores[:, None] @ axes)[:, 0] / inflations[:, None]) ** 2

    def log_factors(variances: np.ndarray) -> np.ndarray:
        """(variances, items): for normal differences with each variance, against none."""
        spread = 1 + variances[:, None, None] * precisions
        return (squares * variances[:, None, None] / spread - np.log(spread)).sum(axis=2) / 2

    item_priors = np.array([_CHANCE_OF_ONE_ITEM / n_groups / max(len(scores), 1), _SHARE_IF_WIDESPREAD])[:, None, None]
    prior_chances = np.array([1 - _CHANCE_OF_WIDESPREAD / n_groups, _CHANCE_OF_WIDESPREAD / n_groups])
    biased = np.log(item_priors) + log_factors(_BACKGROUND_SDS**2 + _BIAS_SD**2)  # (item_priors, backgrounds, items)
    log_marginal = np.logaddexp(biased, np.log1p(-item_priors) + log_factors(_BACKGROUND_SDS**2))
    regime_posterior = softmax(log_marginal.sum(axis=2) + np.log(np.outer(prior_chances, _BACKGROUND_CHANCES)))
    return np.tensordot(regime_posterior, np.exp(biased - log_marginal), 2)
