"""One factor's likelihood by `kernels.summed`, which is twice as fast as tables where weighted sums suffice."""

from typing import NamedTuple

import numpy as np

from simmi.kernels.jit import helper, kernel, signed, unsigned
from simmi.kernels.summed.likelihood import folded_loglik
from simmi.kernels.summed.problem import FIRST_BUNDLE, N_PATTERNS, SummedProblem, SummedWork
from simmi.kernels.vectors.bundles import TILES, WIDTH
from simmi.kernels.vectors.simd import keep_rolled, vectors


class Sums(NamedTuple):
    problem: SummedProblem  # of the factor's items, with each pattern's prior
    positions: np.ndarray  # (items, 2): of their intercepts and slopes among a group's folded values


@kernel
def bundled_priors(priors: np.ndarray, runs: np.ndarray, n_bundles: int) -> np.ndarray:
    """A `SummedProblem`'s, from (patterns, nodes) ones. The padding after a run repeats its last pattern."""
    n_nodes = priors.shape[1]
    bundled = vectors(n_bundles * n_nodes, signed(TILES)).reshape((n_bundles, n_nodes, WIDTH))
    first_pattern = 0
    for run in runs:
        for first in range(0, run[N_PATTERNS], WIDTH):
            bundle = bundled[run[FIRST_BUNDLE] + first // WIDTH]
            for lane in range(WIDTH):
                pattern = unsigned(first_pattern + min(first + lane, run[N_PATTERNS] - 1))
                for node in range(unsigned(n_nodes)):
                    bundle[node, unsigned(lane)] = priors[pattern, node]
                    keep_rolled()
        first_pattern += run[N_PATTERNS]
    return bundled


@helper
def loglik_by_sums(sums: Sums, group: int, folded: np.ndarray, by_folded: np.ndarray, work: SummedWork) -> float:
    """One group's. Fills the factor's part of `by_folded`."""
    for item in range(len(sums.positions)):
        for column in range(2):
            work.folded[item, column] = folded[sums.positions[item, column]]
        keep_rolled()
    loglik = folded_loglik(sums.problem, group, work)
    for item in range(len(sums.positions)):
        for column in range(2):
            by_folded[sums.positions[item, column]] = work.by_folded[2 * item + column]
        keep_rolled()
    return loglik
