"""A guide whose cost grows only as fast as the number of groups. See `climb`.

A parameter is a group's *own* if it moves one of that group's values and nothing else, as its mean, its spread and
its extras do. The others are *shared*. Two groups' own parameters have no information in common, so Cholesky's method
takes each out at the cost of one row. What remains is about the shared ones, and only that is inverted.

BFGS would fill all the zeros, so its updates are kept as pairs of vectors.
"""

from typing import NamedTuple

import numpy as np

from simmi.kernels.fitting.climb import add_pair, begin, double, times
from simmi.kernels.fitting.constraints import EXTRA_GROUP, EXTRA_POSITION, NO_SLOT, invert, summed_by_slots
from simmi.kernels.fitting.dense import LEAST_SHARE_OF_EXTRA, LEAST_SHARE_OF_SLOT, is_firm, is_steady
from simmi.kernels.jit import allocating, helper, signed
from simmi.kernels.vectors.matrices import add_multiple, add_outer, copy_into, dot, multiply, square, usable_pivot

_MOST_UPDATES = 100  # after these, BFGS starts afresh
_NONE = -1


class _Own(NamedTuple):
    """A row for each own parameter, in the order in which they are taken out: the slots, then a model's extras."""

    parameters: np.ndarray  # its number among all parameters
    positions: np.ndarray  # in its group's values
    previous: np.ndarray  # the row before it in the same group, or _NONE
    by_value: np.ndarray  # (rows, values): the row of the Cholesky factor, by the group's values
    by_shared: np.ndarray  # (rows, shared): the same, by the shared parameters
    solved: np.ndarray  # scratch


class _Updates(NamedTuple):
    """H = scale x (the inverse information) + the sum of left right' + right left'."""

    n_kept: np.ndarray  # of one element, so that it can be changed
    scale: np.ndarray  # the same
    lefts: np.ndarray  # (_MOST_UPDATES, parameters)
    rights: np.ndarray


class Sparse(NamedTuple):
    information: np.ndarray
    is_well_curved: bool  # in the slots
    shared: np.ndarray  # (groups, values): as `slots`, but numbering the shared ones alone
    shared_slots: np.ndarray  # (shared,): their numbers among all slots
    start_inverse: np.ndarray  # (shared, shared): of what remains without extras
    inverse: np.ndarray  # and with those of the model in hand
    start_latest: np.ndarray  # (groups,): each one's last row of `own` without extras
    latest: np.ndarray  # and with them
    own: _Own
    updates: _Updates
    scratch: np.ndarray  # (2, shared)


@helper
def _start_row(information: np.ndarray, shared: np.ndarray, own: _Own, row: int) -> float:
    """Fill a row with what its group's earlier rows leave of the information. Returns the parameter's own part.

    `information` and `shared` are the group's.
    """
    position = own.positions[row]
    by_value = own.by_value[row]
    for other in range(len(by_value)):
        by_value[other] = information[position, other]
    earlier = own.previous[row]
    while earlier != _NONE:
        add_multiple(by_value, -own.by_value[earlier, position], own.by_value[earlier])
        earlier = own.previous[earlier]
    for slot in range(own.by_shared.shape[1]):
        own.by_shared[row, slot] = 0.0
    for other in range(len(by_value)):
        if shared[other] != NO_SLOT:
            own.by_shared[row, shared[other]] += by_value[other]
    return by_value[position]


@helper
def _finish_row(own: _Own, row: int, pivot: float, is_kept: bool) -> None:
    """Divide it by the pivot's root. A row that is not kept has only the pivot, as in `border`."""
    root = np.sqrt(pivot)
    scale = 1 / root if is_kept else 0.0
    for position in range(own.by_value.shape[1]):
        own.by_value[row, position] *= scale
    for slot in range(own.by_shared.shape[1]):
        own.by_shared[row, slot] *= scale
    own.by_value[row, own.positions[row]] = root


@helper
def _add_row(own: _Own, row: int, parameter: int, group: int, position: int, latest: np.ndarray) -> None:
    """Say which parameter a row is of, and chain it to its group's earlier rows."""
    own.parameters[row] = parameter
    own.positions[row] = position
    own.previous[row] = latest[group]
    latest[group] = row


@allocating
def _number_shared(slots: np.ndarray, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
    """The fields `shared` and `shared_slots`."""
    n_members = np.zeros(n_slots, np.int64)
    for slot in slots.flat:
        if slot != NO_SLOT:
            n_members[slot] += 1
    shared_slots = np.empty(n_slots, np.int64)
    numbers = np.empty(n_slots, np.int64)
    n_shared = 0
    for slot in range(n_slots):
        numbers[slot] = NO_SLOT
        if n_members[slot] != 1:
            numbers[slot] = n_shared
            shared_slots[n_shared] = slot
            n_shared += 1
    shared = np.empty(slots.shape, np.int64)
    for group in range(slots.shape[0]):
        for position in range(slots.shape[1]):
            slot = slots[group, position]
            shared[group, position] = NO_SLOT if slot == NO_SLOT else numbers[slot]
    return shared, shared_slots[:n_shared]


@allocating
def sparse(information: np.ndarray, slots: np.ndarray, n_slots: int, most_parameters: int) -> Sparse:
    n_groups, n_values = slots.shape
    shared, shared_slots = _number_shared(slots, n_slots)
    n_shared = len(shared_slots)
    most_rows = most_parameters - n_shared
    own = _Own(
        parameters=np.empty(most_rows, np.int64),
        positions=np.empty(most_rows, np.int64),
        previous=np.empty(most_rows, np.int64),
        by_value=np.empty((most_rows, n_values)),
        by_shared=np.empty((most_rows, n_shared)),
        solved=np.empty(most_rows),
    )
    latest = np.empty(n_groups, np.int64)
    remaining = summed_by_slots(information, shared, n_shared)
    is_well_curved = True
    row = signed(0)
    for group in range(n_groups):
        latest[group] = _NONE
        for position in range(n_values):
            if slots[group, position] != NO_SLOT and shared[group, position] == NO_SLOT:
                _add_row(own, row, slots[group, position], group, position, latest)
                pivot = _start_row(information[group], shared[group], own, row)
                whole = information[group, position, position]
                # This is the variance with the shared parameters known. A ridge through them shows in theirs.
                is_well_curved &= is_steady(1 / pivot) and pivot > LEAST_SHARE_OF_SLOT * abs(whole)
                _finish_row(own, row, usable_pivot(pivot, whole, LEAST_SHARE_OF_SLOT), pivot > 0)
                add_outer(remaining, n_shared, -1.0, own.by_shared[row], own.by_shared[row])
                row += 1
    start_inverse, weak_slot = invert(remaining, LEAST_SHARE_OF_SLOT)
    is_well_curved &= weak_slot == NO_SLOT
    for slot in range(n_shared):
        is_well_curved &= is_steady(start_inverse[slot, slot])

    updates = _Updates(
        n_kept=np.empty(1, np.int64),
        scale=np.empty(1),
        lefts=np.empty((_MOST_UPDATES, most_parameters)),
        rights=np.empty((_MOST_UPDATES, most_parameters)),
    )
    return Sparse(
        information=information,
        is_well_curved=is_well_curved,
        shared=shared,
        shared_slots=shared_slots,
        start_inverse=start_inverse,
        inverse=square(n_shared),
        start_latest=latest,
        latest=np.empty(n_groups, np.int64),
        own=own,
        updates=updates,
        scratch=np.empty((2, n_shared)),
    )


@helper
def _begin(guide: Sparse, size: int, model: int, extras: np.ndarray, step: np.ndarray) -> tuple[bool, float]:
    """Take the extras out too. With b an extra's row by the shared parameters, their inverse H gains
    H b b' H / pivot, where the pivot is what is left of the extra's information once they are refitted."""
    own = guide.own
    n_shared = len(guide.shared_slots)
    solved = guide.scratch[0]
    copy_into(guide.start_inverse, guide.inverse)
    for group in range(len(guide.latest)):
        guide.latest[group] = guide.start_latest[group]
    guide.updates.n_kept[0] = 0
    guide.updates.scale[0] = 1.0
    is_well_curved = guide.is_well_curved
    for extra in range(len(extras)):
        group = extras[extra, EXTRA_GROUP]
        position = extras[extra, EXTRA_POSITION]
        parameter = size - len(extras) + extra
        row = parameter - n_shared
        _add_row(own, row, parameter, group, position, guide.latest)
        given_own = _start_row(guide.information[group], guide.shared[group], own, row)
        explained = multiply(guide.inverse, n_shared, own.by_shared[row], solved)
        pivot = given_own - explained
        whole = guide.information[group, position, position]
        is_well_curved &= is_firm(pivot, whole)
        usable = usable_pivot(pivot, whole, LEAST_SHARE_OF_EXTRA)
        if pivot > 0:
            add_outer(guide.inverse, n_shared, 1 / usable, solved, solved)
            usable += explained  # the row's own pivot comes before the shared parameters are refitted
        _finish_row(own, row, usable, pivot > 0)
    return is_well_curved, 0.0


@helper
def _solve(guide: Sparse, size: int, vector: np.ndarray, product: np.ndarray) -> None:
    """Set product = inv(information) vector: forwards through the rows, by the shared inverse, and backwards."""
    own = guide.own
    n_shared = len(guide.shared_slots)
    n_rows = size - n_shared
    rest_for_shared = guide.scratch[0]
    shared_step = guide.scratch[1]
    for slot in range(n_shared):
        rest_for_shared[slot] = vector[guide.shared_slots[slot]]
    for row in range(n_rows):
        position = own.positions[row]
        rest = vector[own.parameters[row]]
        earlier = own.previous[row]
        while earlier != _NONE:
            rest -= own.by_value[earlier, position] * own.solved[earlier]
            earlier = own.previous[earlier]
        own.solved[row] = rest / own.by_value[row, position]
        add_multiple(rest_for_shared, -own.solved[row], own.by_shared[row])

    multiply(guide.inverse, n_shared, rest_for_shared, shared_step)
    for slot in range(n_shared):
        product[guide.shared_slots[slot]] = shared_step[slot]

    for row in range(n_rows - 1, -1, -1):
        position = own.positions[row]
        own_step = (own.solved[row] - dot(own.by_shared[row], shared_step)) / own.by_value[row, position]
        product[own.parameters[row]] = own_step
        earlier = own.previous[row]
        while earlier != _NONE:
            own.solved[earlier] -= own.by_value[earlier, position] * own_step
            earlier = own.previous[earlier]


@helper
def _times(guide: Sparse, size: int, vector: np.ndarray, product: np.ndarray) -> float:
    updates = guide.updates
    _solve(guide, size, vector, product)
    for i in range(size):
        product[i] *= updates.scale[0]
    for update in range(updates.n_kept[0]):
        left = updates.lefts[update, :size]
        right = updates.rights[update, :size]
        add_multiple(product[:size], dot(right, vector), left)
        add_multiple(product[:size], dot(left, vector), right)
    return dot(product[:size], vector)


@helper
def _add_pair(guide: Sparse, size: int, left: np.ndarray, right: np.ndarray) -> None:
    updates = guide.updates
    if updates.n_kept[0] == _MOST_UPDATES:
        updates.n_kept[0] = 0
        updates.scale[0] = 1.0
        return
    for i in range(size):
        updates.lefts[updates.n_kept[0], i] = left[i]
        updates.rights[updates.n_kept[0], i] = right[i]
    updates.n_kept[0] += 1


@helper
def _double(guide: Sparse, size: int) -> None:
    guide.updates.scale[0] *= 2.0
    for update in range(guide.updates.n_kept[0]):
        for i in range(size):
            guide.updates.rights[update, i] *= 2.0


begin.versions[Sparse] = _begin
times.versions[Sparse] = _times
add_pair.versions[Sparse] = _add_pair
double.versions[Sparse] = _double
