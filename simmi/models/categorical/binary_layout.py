"""The arrangement of a binary model's values, slots and tables, which most replications share."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simmi.models.core.hypotheses import Hypotheses, build_hypotheses
from simmi.models.core.specification import Specification

PROBIT_SCALE = 1.7  # a logistic curve is about a normal one with coefficients this much smaller


class Layout(NamedTuple):
    slots: np.ndarray  # M0's. The reference group's Cholesky factor has a unit diagonal.
    n_parameters: int
    start: np.ndarray  # starting values, but for the thresholds and means
    hypotheses: tuple[Hypotheses, Hypotheses]  # by parameter, by item


def split(values: np.ndarray, k: int, q: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Views of the thresholds, loadings, means and Cholesky factors in (..., D) values."""
    lead, means = values.shape[:-1], k + k * q
    return (
        values[..., :k],
        values[..., k:means].reshape(*lead, k, q),
        values[..., means : means + q],
        values[..., means + q :].reshape(*lead, q, q),
    )


@lru_cache(maxsize=256)
def layout_for(spec: Specification, usable_bytes: bytes) -> Layout:
    """`usable_bytes` holds (groups, items) booleans. An item that no group can use is held fixed."""
    k, q = spec.n_items, spec.n_factors
    usable = np.frombuffer(usable_bytes, dtype=bool).reshape(-1, k)
    fitted = np.asarray(usable.any(axis=0))
    loads = spec.loads & fitted[:, None]
    labels = np.full((len(usable), k + k * q + q + q * q), -1)
    position = np.arange(labels.size).reshape(labels.shape)
    thresholds, loadings, means, factor = split(labels, k, q)
    own = split(position, k, q)
    thresholds[:] = np.where(fitted, own[0][0], -1)
    loadings[:] = np.where(loads, own[1][0, 0] if spec.model == "1pl" else own[1][0], -1)
    means[1:] = own[2][1:]
    factor[:] = np.where(np.tri(q, dtype=bool), own[3], -1)
    np.fill_diagonal(factor[0], -1)
    slots = np.unique(labels, return_inverse=True)[1].reshape(labels.shape) - 1

    start = np.zeros(slots.shape)
    _, loadings, _, factor = split(start, k, q)
    typical = 1.3 / (PROBIT_SCALE if spec.link == "probit" else 1)
    loadings[:] = typical * loads / (1 if spec.model == "1pl" else np.maximum(loads.sum(axis=1), 1)[:, None])
    factor[:] = np.eye(q) + 0.3 * np.tri(q, k=-1)
    return Layout(
        slots,
        int(slots.max()) + 1,
        start,
        (build_hypotheses(spec, usable, False), build_hypotheses(spec, usable, True)),
    )


@lru_cache(maxsize=256)
def blocks_for(k: int, q: int, radix: int, group_size: int) -> np.ndarray:
    """The first item and table row of each block, and of the end.

    Larger blocks mean fewer table rows to multiply for each pattern, but more rows to fill, and
    tables that outgrow the cache.
    """
    patterns = min(group_size, radix**k / 2)

    def sizes(n_blocks: int) -> np.ndarray:
        return np.diff(np.arange(n_blocks + 1) * k // n_blocks)

    def cost(n_blocks: int) -> float:
        rows = float((radix ** sizes(n_blocks)).sum())
        unrolled = n_blocks in (2, 3, 4, 6, 8, 10)  # see `kernels.likelihood`
        return (k**0.5 * 3 if q == 1 else 8) * rows + patterns * n_blocks * (1 + rows / 1500) * (1 if unrolled else 1.4)

    largest = (7 if q <= 2 else 4) if radix == 2 else (5 if q <= 2 else 3)
    best = sizes(min(range(math.ceil(k / largest), k + 1), key=cost))
    return np.vstack([[0, 0], np.column_stack([best.cumsum(), (radix**best).cumsum()])])
