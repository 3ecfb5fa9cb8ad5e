"""How binary items are cut into the blocks that the likelihood kernel tabulates."""

import math
from functools import lru_cache

import numpy as np

# The cost model's constants come from timing `kernels.categorical.likelihood`. The unit is one pattern's
# use of one table row.
_ROW_COST_PER_ROOT_ITEM = 3  # of filling a row, with one factor
_ROW_COST_SEVERAL_FACTORS = 8
_ROWS_IN_CACHE = 1500  # a table this long doubles the cost of using a row
_UNROLLED = (2, 3, 4, 6, 8, 10)  # the numbers of blocks that have a loop of their own
_ROLLED_PENALTY = 1.4
# The most items in a block, by radix: 2 for complete data, 3 with missing answers.
_LARGEST_BLOCK = {2: 7, 3: 5}
_LARGEST_BLOCK_MANY_NODES = {2: 4, 3: 3}  # with three or more factors


@lru_cache(maxsize=256)
def blocks_for(n_items: int, n_factors: int, radix: int, group_size: int) -> np.ndarray:
    """The first item and table row of each block, and of the end.

    Larger blocks mean fewer table rows to multiply for each pattern, but more rows to fill, and
    tables that outgrow the cache.
    """
    n_patterns = min(group_size, radix**n_items / 2)
    row_cost = n_items**0.5 * _ROW_COST_PER_ROOT_ITEM if n_factors == 1 else _ROW_COST_SEVERAL_FACTORS

    def block_sizes(n_blocks: int) -> np.ndarray:
        return np.diff(np.arange(n_blocks + 1) * n_items // n_blocks)

    def cost(n_blocks: int) -> float:
        n_rows = float((radix ** block_sizes(n_blocks)).sum())
        penalty = 1 if n_blocks in _UNROLLED else _ROLLED_PENALTY
        return row_cost * n_rows + n_patterns * n_blocks * (1 + n_rows / _ROWS_IN_CACHE) * penalty

    largest = (_LARGEST_BLOCK if n_factors <= 2 else _LARGEST_BLOCK_MANY_NODES)[radix]
    sizes = block_sizes(min(range(math.ceil(n_items / largest), n_items + 1), key=cost))
    return np.vstack([[0, 0], np.column_stack([sizes.cumsum(), (radix**sizes).cumsum()])])
