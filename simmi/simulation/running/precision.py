"""The stopping rule of a cell that has a precision target in place of a count."""

import math
from collections.abc import Iterator

from simmi.simulation.outcomes.metrics import Tally
from simmi.simulation.scenarios.settings import Precision

_ROUND_TO = 100  # replications
_GROWTH = 1.2  # so a cell runs at most a fifth longer than it needs to


def checkpoints(precision: Precision) -> Iterator[int]:
    """The counts at which the target is checked. They are fixed, so timing cannot move the stop.

    The first is large enough that seeing no events is itself precise enough.
    """
    count = _rounded_up(2 / precision.mcse)
    while count < precision.max_replications:
        yield count
        count = _rounded_up(count * _GROWTH)
    yield precision.max_replications


def _rounded_up(count: float) -> int:
    return _ROUND_TO * math.ceil(count / _ROUND_TO)


def is_precise(precision: Precision, tally: Tally) -> bool:
    """Whether every measure that the method has meets the target; at item level, if it has no other."""
    verdicts = tally.replications - tally.failures.total()
    if verdicts < 2:  # there is no error to judge by
        return False
    estimates = tally.estimates()
    judges_whole_model = math.isnan(estimates["item_fdr"].value)
    for name in precision.measures:
        if name == "rejection_rate" and len(precision.measures) > 1 and not judges_whole_model:
            continue
        estimate = estimates[name]
        if math.isnan(estimate.value):
            estimate = estimates.get(f"item_{name}", estimate)
        if estimate.mcse > precision.mcse:
            return False
    return True
