"""The functions of `positions`, for use inside kernels.

Kernels for items with one threshold each pass the number of items as the number of
thresholds, and an item's threshold lies at the item's own number.
"""

from simmi.kernels import positions
from simmi.kernels.jit import formula

loading_position = formula(positions.loading_position)
mean_position = formula(positions.mean_position)
spread_position = formula(positions.spread_position)
further_position = formula(positions.further_position)
testlet_position = formula(positions.testlet_position)
