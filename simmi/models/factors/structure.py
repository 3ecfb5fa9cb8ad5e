"""A test and its answers, arranged for `kernels.factors`.

There, `problem` explains blocks and scales, and `folding` explains axes and folded values.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simmi.data.responses import Patterns
from simmi.kernels.coding import FIRST_PATTERN, STOP_PATTERN
from simmi.kernels.factors.problem import FIRST_MEMBER, NO_TESTLET, Answers, Items, distinct_rows, outcome
from simmi.kernels.vectors.simd import LANES
from simmi.models.core.parameter_table import NONE, ParameterTable, fixed_table
from simmi.models.core.specification import Specification

# The most combinations of answers in a block. A larger table pays only if many patterns share it.
_SMALL_BLOCK = 16
_LARGE_BLOCK = 36
_MOST_MEMBERS = 4  # the parameters of four binary items fill one vector
_PATTERNS_FOR_LARGE_BLOCKS = 400  # in a group


class Block(NamedTuple):
    items: list[int]
    sd_position: int = NO_TESTLET


class Columns(NamedTuple):
    """The items' parameters as `kernels.factors.between` takes them. A column of padding has the position NONE."""

    positions: np.ndarray
    stretches: np.ndarray  # (blocks, 2): each block's start and stop column
    first_tiles: np.ndarray  # (scales + 1,): where each scale's columns start, in eights


def is_separable(spec: Specification) -> bool:
    """Whether there are several factors, and no item or testlet belongs to more than one."""
    spans = [*spec.loads, *(spec.loads[list(items)].any(axis=0) for items in spec.testlets)]
    return spec.n_factors > 1 and all(np.count_nonzero(factors) == 1 for factors in spans)


@dataclass(frozen=True, eq=False)
class Structure:
    spec: Specification
    most_combinations: int

    @cached_property
    def table(self) -> ParameterTable:
        return fixed_table(self.spec, 1)

    @cached_property
    def is_separable(self) -> bool:
        return is_separable(self.spec)

    @cached_property
    def _scales(self) -> list[list[Block]]:
        """Each factor's blocks if the test is separable, and otherwise all blocks as one scale."""
        memberships = self.spec.loads.T if self.is_separable else np.ones((1, self.spec.n_items), bool)
        return [self._blocks_of(np.flatnonzero(members).tolist()) for members in memberships]

    def _blocks_of(self, items: list[int]) -> list[Block]:
        spec = self.spec
        blocks = [
            Block(list(members), position)
            for members, position in zip(spec.testlets, self.table.testlet_variances)
            if members[0] in items
        ]
        combinations = self.most_combinations  # as if full, so that the first item opens a block
        for item in items:
            if spec.item_testlet[item] is None:
                combinations *= spec.item_categories[item]
                if combinations > self.most_combinations or len(blocks[-1].items) == _MOST_MEMBERS:
                    blocks.append(Block([]))
                    combinations = spec.item_categories[item]
                blocks[-1].items.append(item)
        return blocks

    @cached_property
    def first_blocks(self) -> np.ndarray:
        """Where each scale of blocks starts, and where the last ends."""
        return np.cumsum([0, *map(len, self._scales)])

    @cached_property
    def on_shared_axes(self) -> Items:
        blocks = [block for scale in self._scales for block in scale]
        first_members = np.cumsum([0, *(len(block.items) for block in blocks)])
        return Items(
            first_thresholds=np.cumsum([0, *self.spec.threshold_counts]),
            loadings=self.table.loadings,
            means=self.table.means,
            spreads=self.table.spreads,
            slopes=self.table.loadings,
            members=np.concatenate([block.items for block in blocks]),
            blocks=np.column_stack([first_members, [*(block.sd_position for block in blocks), NO_TESTLET]]),
            own_axes=False,
            probit=self.spec.link == "probit",
            adjacent=self.spec.model == "gpcm",
            guessing=float(self.spec.guessing),
        )

    @cached_property
    def on_own_axes(self) -> Items:
        """Only for a separable test."""
        return self.on_shared_axes._replace(slopes=self.table.loadings[self.spec.loads].reshape(-1, 1), own_axes=True)

    def _coefficients(self, on_factors: np.ndarray) -> np.ndarray:
        """(factors + testlets, items): the position of each item's coefficient on each dimension, or NONE."""
        on_testlets = np.full((len(self.spec.testlets), self.spec.n_items), NONE)
        for row, items, position in zip(on_testlets, self.spec.testlets, self.table.testlet_variances):
            row[list(items)] = position
        return np.ascontiguousarray(np.vstack([on_factors.T, on_testlets]))

    @cached_property
    def shared_coefficients(self) -> np.ndarray:
        return self._coefficients(self.table.loadings)

    @cached_property
    def own_coefficients(self) -> np.ndarray:
        return self._coefficients(np.where(self.spec.loads, self.table.loadings, NONE))

    @cached_property
    def shared_positions(self) -> np.ndarray:
        """The positions of the folded values that bear on the likelihood, on shared axes."""
        return np.concatenate([self.table.thresholds, self.table.loadings.ravel(), self.table.testlet_variances])

    @cached_property
    def own_positions(self) -> list[np.ndarray]:
        """The positions of each factor's items and testlets, on its own axis."""
        return [np.concatenate([self._positions_in(block) for block in scale]) for scale in self._scales]

    @cached_property
    def correlations(self) -> np.ndarray:
        """The positions of the factors' correlations among the folded values."""
        return self.table.spreads[np.tril_indices(self.spec.n_factors, -1)]

    def _positions_in(self, block: Block) -> np.ndarray:
        thresholds = [position for item in block.items for position in self.table.thresholds_of(item)]
        sd = [] if block.sd_position == NO_TESTLET else [block.sd_position]
        return np.array([*thresholds, *self.on_own_axes.slopes[block.items, 0], *sd])

    @cached_property
    def correlation_matrix(self) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's position among the folded values, and whether it is on the diagonal."""
        spreads = self.table.spreads
        return np.maximum(spreads, spreads.T), spreads == spreads.T

    @cached_property
    def columns(self) -> Columns:
        positions: list[int] = []
        stretches: list[tuple[int, int]] = []
        first_tiles = [0]
        for scale, own_positions in zip(self._scales, self.own_positions):
            stretches += pairwise(np.cumsum([len(positions), *(len(self._positions_in(block)) for block in scale)]))
            positions += [*own_positions, *[NONE] * (-len(own_positions) % LANES)]
            first_tiles.append(len(positions) // LANES)
        return Columns(np.array(positions), np.array(stretches), np.array(first_tiles))

    def answers(self, patterns: Patterns) -> Answers:
        items = self.on_shared_axes
        spans = np.ascontiguousarray(patterns.segments[:, [FIRST_PATTERN, STOP_PATTERN]], np.int64)
        lowest = [outcome(first, item, 0) for item, first in enumerate(items.first_thresholds[:-1].tolist())]
        most_members = int(np.diff(items.blocks[:, FIRST_MEMBER]).max())
        rows, first_rows, outcomes = distinct_rows(items, patterns.answers, spans, np.array(lowest), most_members)
        return Answers(rows, patterns.counts, spans, first_rows, outcomes)


def structure_for(spec: Specification, patterns: Patterns) -> Structure:
    has_many = len(patterns.counts) >= _PATTERNS_FOR_LARGE_BLOCKS * len(patterns.segments)
    return _cached_structure(spec, _LARGE_BLOCK if has_many else _SMALL_BLOCK)


_cached_structure = lru_cache(maxsize=256)(Structure)
