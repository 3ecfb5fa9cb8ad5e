"""Nodes and weights for integrating over standard normal factors.

Up to three factors use an even grid cut to a ball: for these smooth integrands its error falls
exponentially with the step, faster than Gauss-Hermite's. More factors use quasi-Monte Carlo nodes.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from simmi.kernels.vectors.simd import LANES

MOST_GRID_FACTORS = 3
FINEST = {1: 0.004, 2: 0.07, 3: 0.17}  # the steps at which time and memory run out
_RUNG = 2**0.125  # steps are rounded down to powers of this, so that grids are reused
_SPREAD = 1.2  # of the quasi-Monte Carlo nodes, which reweighting undoes


class Rule(NamedTuple):
    nodes: np.ndarray  # (tiles, 1 + factors, LANES): the weights, then the coordinates
    step: float  # 0 for quasi-Monte Carlo
    beyond: np.ndarray  # (nodes,): the posterior mass past the edge, per unit of mass on each node
    tiles: np.ndarray  # the number of every tile


@lru_cache(maxsize=64)
def usual_radius(q: int, people: int) -> float:
    """The radius past which a normal sample of this size is expected to have next to nobody."""
    return math.sqrt(chdtri(q, 1e-4 / 2 ** math.ceil(math.log2(people))))


def rule_for(q: int, step: float, radius: float) -> Rule:
    """The coarsest stock rule that is at least as fine as `step`, as far as time and memory allow."""
    if q > MOST_GRID_FACTORS:
        return sobol_rule(q)
    step = max(step, FINEST[q])
    if q == 1 and (tiles := math.ceil(2 * radius / step / LANES)) <= 16:
        return _grid(1, 2 * radius / (tiles * LANES), radius)
    return _grid(q, _RUNG ** math.floor(math.log(step, _RUNG)), radius)


@lru_cache(maxsize=64)
def _grid(q: int, step: float, radius: float) -> Rule:
    half = math.ceil(radius / step - 0.5)
    axis = (np.arange(-half, half) + 0.5) * step
    points = np.stack(np.meshgrid(*[axis] * q), axis=-1).reshape(-1, q)
    points = _in_compact_tiles(points[np.linalg.norm(points, axis=1) < radius])
    distance = np.linalg.norm(points, axis=1)
    beyond = (distance > radius - step) / math.expm1(radius * step)
    return _rule(points, np.exp(-(distance**2) / 2), step, beyond)


@lru_cache(maxsize=4)
def sobol_rule(q: int, scramble: int = 0) -> Rule:
    from scipy.stats import qmc

    half = _SPREAD * ndtri(qmc.Sobol(q, seed=scramble).random_base2(13) + 2.0**-31)
    points = _in_compact_tiles(np.vstack([half, -half]))
    weights = np.exp((points**2).sum(axis=1) * (_SPREAD**-2 - 1) / 2)
    return _rule(points, weights, 0.0, np.zeros(len(points)))


def _in_compact_tiles(points: np.ndarray) -> np.ndarray:
    """Points in k-d tree order, so that each run of eight is close together and can be skipped as one."""
    if len(points) <= LANES:
        return points
    ordered = points[np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")]
    middle = math.ceil(len(points) / LANES / 2) * LANES
    return np.vstack([_in_compact_tiles(ordered[:middle]), _in_compact_tiles(ordered[middle:])])


def _rule(points: np.ndarray, weights: np.ndarray, step: float, beyond: np.ndarray) -> Rule:
    padding = -len(points) % LANES
    columns = np.pad(np.column_stack([weights / weights.sum(), points]), ((0, padding), (0, 0)))
    nodes = np.ascontiguousarray(columns.reshape(-1, LANES, columns.shape[1]).transpose(0, 2, 1))
    return Rule(nodes, step, np.pad(beyond, (0, padding)), np.arange(len(nodes), dtype=np.uint32))
