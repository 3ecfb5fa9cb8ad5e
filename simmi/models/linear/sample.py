"""Continuous scores, standardised and reduced to what their likelihood needs. A missing score is NaN."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simmi.data.responses import Responses
from simmi.kernels.linear.moments import moment_rows, run_moments, standardise
from simmi.kernels.linear.problem import Rows


class Sample(NamedTuple):
    centre: np.ndarray  # (items,): a standardised score is (score - centre) / scale
    scale: np.ndarray
    sizes: np.ndarray  # (groups,): the summed weights
    answered: np.ndarray  # (groups, items): the summed weights of those who have the score
    # Each mean and covariance is that of the people who have its scores, or 0. The divisor is their summed weight.
    means: np.ndarray  # (groups, items)
    covariances: np.ndarray  # (groups, items, items)
    rows: Rows
    is_complete: bool


def sample_of(data: Responses) -> Sample:
    weights = data.weights
    sizes, means, covariances = run_moments(data.scores, weights, data.bounds)
    if math.isnan(np.vdot(means, means)):
        return _incomplete_sample(data, np.ones(data.scores.shape[1]) if weights is None else weights, sizes)
    centre, scale = standardise(sizes, means, covariances)
    scores, root_weights = moment_rows(sizes, means, covariances)
    n_items = len(centre)
    rows = Rows(scores, np.ones(scores.shape), root_weights, np.arange(0, len(root_weights) + 1, n_items + 1))
    return Sample(centre, scale, sizes, sizes[:, None].repeat(n_items, axis=1), means, covariances, rows, True)


def people_as_rows(scores: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Rows:
    """(items, people) scores in their own units, as one group of standardised rows of weight 1."""
    standardised = np.subtract(scores, centre[:, None], order="C")
    standardised *= 1 / scale[:, None]
    is_missing = np.isnan(standardised)
    standardised[is_missing] = 0.0
    n_people = scores.shape[1]
    return Rows(standardised, (~is_missing).astype(float), np.ones(n_people), np.array([0, n_people]))


def _incomplete_sample(data: Responses, weights: np.ndarray, sizes: np.ndarray) -> Sample:
    groups = [slice(start, stop) for start, stop in pairwise(data.bounds)]
    by_group = [_available_moments(data.scores[:, people], weights[people]) for people in groups]
    answered, means, covariances = map(np.array, zip(*by_group))

    centre = means[(answered > 0).argmax(axis=0), np.arange(len(data.items))]
    variances = _ratio((answered * covariances.diagonal(0, 1, 2)).sum(axis=0), answered.sum(axis=0))
    scale = np.sqrt(np.where(variances > 0, variances, 1.0))
    means = np.where(answered > 0, (means - centre) / scale, 0.0)
    covariances /= np.outer(scale, scale)

    parts = [_condensed(people_as_rows(data.scores[:, people], centre, scale), weights[people]) for people in groups]
    rows = Rows(
        np.ascontiguousarray(np.hstack([part.scores for part in parts])),
        np.ascontiguousarray(np.hstack([part.seen for part in parts])),
        np.concatenate([part.root_weights for part in parts]),
        np.cumsum([0, *(len(part.root_weights) for part in parts)]),
    )
    return Sample(centre, scale, sizes, answered, means, covariances, rows, False)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, 1.0)


def _available_moments(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One group's `answered`, `means` and `covariances`."""
    seen = ~np.isnan(scores)
    pairs = seen * weights @ seen.T
    means = _ratio(np.where(seen, scores, 0.0) @ weights, pairs.diagonal())
    deviations = np.where(seen, scores - means[:, None], 0.0)
    return pairs.diagonal(), means, _ratio(deviations * weights @ deviations.T, pairs)


def _condensed(people: Rows, weights: np.ndarray) -> Rows:
    """One group's weighted rows. People who lack the same scores give way to their moments, if those are fewer."""
    rows_for_moments = len(people.scores) + 1
    packed = np.ascontiguousarray(np.packbits(people.seen > 0, axis=0).T)
    gaps = packed.view(f"V{packed.shape[1]}").ravel()  # one value for each pattern of missing scores
    _, examples, pattern, counts = np.unique(gaps, return_index=True, return_inverse=True, return_counts=True)
    is_common = (counts > rows_for_moments) & (np.bincount(pattern, weights) > 0)

    in_order = pattern.argsort(kind="stable")
    pooled = in_order[is_common[pattern[in_order]]]
    bounds = np.append(0, counts[is_common].cumsum())
    scores, root_weights = moment_rows(*run_moments(people.scores.take(pooled, axis=1), weights[pooled], bounds))
    seen = people.seen[:, examples[is_common]].repeat(rows_for_moments, axis=1)

    alone = ~is_common[pattern]
    own_root_weights = np.sqrt(weights[alone])
    return Rows(
        np.hstack([scores, people.scores[:, alone] * own_root_weights]),
        np.hstack([seen, people.seen[:, alone]]),
        np.append(root_weights, own_root_weights),
        np.array([0, len(root_weights) + len(own_root_weights)]),
    )
