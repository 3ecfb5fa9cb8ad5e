"""The codes and columns of the integer arrays that describe answer patterns, and numbers that kernels share."""

# An answer is an int8.
MISSING = -1  # as in `data.responses`, which kernels may not import
WRONG = 0
RIGHT = 1

# The answers to a block of items are the digits of one number, whose base is the *radix*.
RADIX_COMPLETE = 2
RADIX_WITH_MISSING = 3
MISSING_DIGIT = 2

# `blocks` has a row for each block of items, and one more that closes the last block.
FIRST_ITEM = 0
FIRST_ROW = 1  # in the table of probabilities

# `segments` has a row for each run of patterns that share a group and their nodes.
GROUP = 0
FIRST_PATTERN = 1
STOP_PATTERN = 2  # one past the last
OWN_TILE = 3  # the number of its tile in `own_nodes`, or SHARED_NODES
SEGMENT_COLUMNS = 4
SHARED_NODES = -1

# The *curve* of ordered items: their model and its link.
GRADED_LOGIT = 0
GRADED_PROBIT = 1
PARTIAL_CREDIT = 2

CERTAIN = 40.0  # a threshold that settles the answer, since the other's chance is lost in rounding
N_UINT32 = 2.0**32  # how many values a random draw can take
