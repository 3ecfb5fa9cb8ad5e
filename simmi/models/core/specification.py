"""What is fitted: the kind of model, its link and which items load on which factor."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simmi.data.responses import MOST_DIFFERENCES, MOST_FACTORS
from simmi.errors import InputError, suggestion

MODELS = ("2pl", "1pl", "linear")
LINKS = ("logit", "probit")


@dataclass(frozen=True)
class Specification:
    n_items: int
    model: str = "2pl"
    link: str = "logit"
    factors: tuple[tuple[int, ...], ...] = ()  # each factor's items, from 0; empty for one factor

    @property
    def n_factors(self) -> int:
        return len(self.factors) or 1

    @property
    def loads(self) -> np.ndarray:
        """(items, factors): whether the loading exists."""
        loads = np.full((self.n_items, self.n_factors), not self.factors)
        for f, items in enumerate(self.factors):
            loads[list(items), f] = True
        return loads

    @property
    def parameters(self) -> list[tuple[int, str, int]]:
        """(item, kind, factor) of each parameter that is tested: thresholds, then loadings."""
        kind = "intercept" if self.model == "linear" else "threshold"
        loadings = [] if self.model == "1pl" else np.argwhere(self.loads).tolist()
        return [(j, kind, 0) for j in range(self.n_items)] + [(j, "loading", f) for j, f in loadings]


@lru_cache(maxsize=256)
def check(spec: Specification, n_groups: int) -> None:
    """Refuse a model that is unknown, too large or not identified."""
    for what, name, known in (("model", spec.model, MODELS), ("link", spec.link, LINKS)):
        if name not in known:
            raise InputError(f"unknown {what} '{name}'. {suggestion(name, known)}")
    if spec.n_factors > MOST_FACTORS:
        raise InputError(f"{spec.n_factors} factors is past the limit of {MOST_FACTORS}")
    if spec.model == "linear" and spec.n_factors > 1:
        raise InputError("the linear model has one factor; analyse each factor's indicators on their own")
    if (differences := len(spec.parameters) * (n_groups - 1)) > MOST_DIFFERENCES:
        raise InputError(
            f"{differences:,} group differences (item parameters x focal groups) is past the limit of "
            f"{MOST_DIFFERENCES:,}; use fewer items or groups"
        )
    if spec.n_factors > 1 and not _identified(spec):
        raise InputError(
            "the factor model is not identified: give each factor at least two items that load on no other"
        )


def _identified(spec: Specification) -> bool:
    """Whether, at generic values, the items' correlations determine the loadings and factor correlations."""
    loads, rng = spec.loads, np.random.default_rng(0)
    k, q = loads.shape
    loadings = loads * rng.uniform(0.5, 1.5, q if spec.model == "1pl" else (k, q))
    correlations = np.corrcoef(rng.normal(size=(q, 2 * q)))
    unit, reach = np.eye(k), loadings @ correlations
    if spec.model == "1pl":
        changes = [(loads[:, f], reach[:, f]) for f in range(q)]
    else:
        changes = [(unit[j], reach[:, f]) for j, f in np.argwhere(loads)]
    changes += [(loadings[:, e], loadings[:, f]) for e in range(q) for f in range(e)]
    i, j = np.triu_indices(k, 1)
    jacobian = np.array([left[i] * right[j] + left[j] * right[i] for left, right in changes])
    return np.linalg.matrix_rank(jacobian @ jacobian.T) == len(changes)
