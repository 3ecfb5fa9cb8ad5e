"""What can be tested when groups share few items.

An item that alone links a group to the others cannot differ in it: the group's latent mean and variance
already fit it exactly, and its release would only re-express them.
"""

from typing import NamedTuple

import numpy as np

from simmi.models.core.parameter_table import FIXED, ParameterTable
from simmi.models.core.specification import Specification

_ENOUGH_TO_IDENTIFY = 3  # items on a factor: one can be freed, and two still fix the mean and variance
_FIRM_LINK = 4  # with fewer shared items on a factor, one biased item can pull the link to another maximum
_NEGLIGIBLE = 1e-7  # a share of a derivative's squared length that is only rounding
_COMPLEX_STEP = 1e-30


def is_plainly_identified(spec: Specification, usable: np.ndarray) -> bool:
    """Whether every factor has enough items of its own, in every group, that any one item can be released."""
    pure_and_common = (spec.loads.sum(axis=1) == 1) & usable.all(axis=0)
    return bool((spec.loads[pure_and_common].sum(axis=0) >= _ENOUGH_TO_IDENTIFY).all())


def thin_link(spec: Specification, usable: np.ndarray) -> tuple[int, ...]:
    """Where groups were given different items, those that are among very few to join a group to the others."""
    is_shared = usable.sum(axis=0) > 1
    is_thin = np.zeros(spec.n_items, bool)
    for loads in spec.loads.T:
        given = usable & loads
        if (given == given[0]).all():
            continue
        for links in given & is_shared:
            if links.sum() < _FIRM_LINK:
                is_thin |= links
    return tuple(np.flatnonzero(is_thin).tolist())


class Identification(NamedTuple):
    """A rank test at generic values (Rothenberg, 1971), on what a normal ogive model can observe.

    An extra is identified if the derivative by it of the standardised thresholds and the correlations is
    not a combination of the derivatives by M0's parameters and the extras before it.
    """

    products: np.ndarray  # (groups, positions, positions): the inner products of each group's derivatives
    explained: np.ndarray  # (groups, positions, rank): their coordinates in the span of M0's

    @classmethod
    def of(cls, spec: Specification, table: ParameterTable, usable: np.ndarray) -> "Identification":
        values = _generic_values(table)
        products = np.array([_derivative_products(spec, table, *group) for group in zip(values, usable)])
        follows = (table.ties[..., None] == np.arange(table.n_parameters)).astype(float)
        with_parameters = products @ follows
        among_parameters = np.tensordot(follows, with_parameters, ([0, 1], [0, 1]))
        roots, vectors = np.linalg.eigh(among_parameters)
        kept = roots > _NEGLIGIBLE**1.5 * roots.max(initial=0)
        return cls(products, with_parameters @ (vectors[:, kept] / np.sqrt(roots[kept])))

    def identified(self, extras: np.ndarray) -> np.ndarray:
        """Whether each of the extras of one release adds anything."""
        groups, positions = extras.T
        products = self.products[groups[:, None], positions[:, None], positions] * (groups[:, None] == groups)
        explained = self.explained[groups, positions]
        left = products - explained @ explained.T
        adds = np.zeros(len(extras), bool)
        for extra in range(len(extras)):  # Gaussian elimination, which skips a vanishing pivot
            adds[extra] = left[extra, extra] > _NEGLIGIBLE * max(products[extra, extra], _NEGLIGIBLE)
            if adds[extra]:
                left -= np.outer(left[extra], left[extra]) / left[extra, extra]
        return adds


def _generic_values(table: ParameterTable) -> np.ndarray:
    """Values that obey M0's ties and have no other coincidence."""
    free = np.random.default_rng(0).uniform(0.2, 1.0, table.n_parameters + 1)
    values = np.where(table.ties == FIXED, 0.0, free[table.ties])
    values[:, table.spreads.diagonal()] += 1
    return values


def _derivative_products(
    spec: Specification, table: ParameterTable, values: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """J'J, where J is the derivative of one group's observable moments by its values, by the complex step."""
    parts = table.split(values + _COMPLEX_STEP * 1j * np.eye(len(values)))
    slopes = parts.loadings @ parts.spreads
    response_sds = np.sqrt(1 + (slopes**2).sum(axis=-1))
    response_means = (parts.loadings * parts.means[:, None]).sum(axis=-1)
    owners = table.threshold_items
    thresholds = (parts.thresholds - response_means[:, owners]) / response_sds[:, owners]

    # Each item's correlations with a few items of every factor say all that the whole matrix does.
    purest_first = np.argsort(spec.loads.sum(axis=1), kind="stable")
    partners = np.unique(
        np.concatenate([purest_first[(loads & usable)[purest_first]][:_ENOUGH_TO_IDENTIFY] for loads in spec.loads.T])
    )
    standardised = slopes / response_sds[..., None]
    correlations = standardised @ standardised[:, partners].transpose(0, 2, 1)
    is_observed = usable[:, None] & (np.arange(spec.n_items)[:, None] != partners)

    derivatives = np.hstack([thresholds[:, usable[owners]], correlations[:, is_observed]]).imag / _COMPLEX_STEP
    return derivatives @ derivatives.T
