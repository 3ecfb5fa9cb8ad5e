"""M0's parameter table and hypotheses for categorical items. Most replications of a study share them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from simmi.models.categorical import linking
from simmi.models.core.hypotheses import Hypotheses, Identifier, build_hypotheses
from simmi.models.core.parameter_table import FIXED, ParameterTable, fixed_table
from simmi.models.core.specification import Specification
from simmi.models.families.categorical import LOGITS_PER_UNIT

TYPICAL_LOADING = 1.3  # in logits
_TYPICAL_TESTLET_SD = 0.7  # in logits
_TYPICAL_CHOLESKY_ENTRY = 0.3  # below the diagonal, for factors that correlate moderately


@dataclass(frozen=True, eq=False)
class Layout:
    spec: Specification
    usable: np.ndarray  # (groups, items). An item that no group can use is held fixed.

    @cached_property
    def table(self) -> ParameterTable:
        """The reference group has means of 0, and a Cholesky factor with a unit diagonal."""
        table = fixed_table(self.spec, len(self.usable))
        labels = table.ties.copy()
        label = table.split(labels)
        entry = table.split(table.entry_numbers())
        reference_loadings = entry.loadings[0, 0] if self.spec.has_equal_loadings else entry.loadings[0]
        is_fitted = self._fitted_loads.any(axis=1)

        label.thresholds[:] = np.where(np.take(is_fitted, table.threshold_items), entry.thresholds[0], FIXED)
        label.loadings[:] = np.where(self._fitted_loads, reference_loadings, FIXED)
        label.means[1:] = entry.means[1:]
        label.spreads[:] = np.where(np.tri(self.spec.n_factors, dtype=bool), entry.spreads, FIXED)
        np.fill_diagonal(label.spreads[0], FIXED)
        labels[:, table.testlet_variances] = table.entry_numbers()[0, table.testlet_variances]
        return table.tied_by(labels)

    @cached_property
    def start(self) -> np.ndarray:
        """Starting values, but for the thresholds and means, which depend on the answers."""
        spec = self.spec
        values = np.zeros(self.table.ties.shape)
        parts = self.table.split(values)
        parts.loadings[:] = TYPICAL_LOADING / LOGITS_PER_UNIT[spec.link] * self._fitted_loads
        if not spec.has_equal_loadings:  # an item on several factors shares its slope among them
            parts.loadings[:] /= np.maximum(self._fitted_loads.sum(axis=1, keepdims=True), 1)
        parts.spreads[:] = np.eye(spec.n_factors) + _TYPICAL_CHOLESKY_ENTRY * np.tri(spec.n_factors, k=-1)
        values[:, self.table.testlet_variances] = _TYPICAL_TESTLET_SD / LOGITS_PER_UNIT[spec.link]
        return values

    @cached_property
    def by_parameter(self) -> Hypotheses:
        return build_hypotheses(self.spec, self.table, self.usable, False, self._identifier)

    @cached_property
    def by_item(self) -> Hypotheses:
        return build_hypotheses(self.spec, self.table, self.usable, True, self._identifier)

    def hypotheses(self, per_item: bool) -> Hypotheses:
        return self.by_item if per_item else self.by_parameter

    @cached_property
    def thin_link(self) -> tuple[int, ...]:
        return linking.thin_link(self.spec, self.usable)

    @cached_property
    def _fitted_loads(self) -> np.ndarray:
        return self.spec.loads & self.usable.T.any(axis=1, keepdims=True)

    @cached_property
    def _identifier(self) -> Identifier | None:
        if linking.is_plainly_identified(self.spec, self.usable):
            return None
        return linking.Identification.of(self.spec, self.table, self.usable).identified


def layout_for(spec: Specification, usable: np.ndarray) -> Layout:
    return _cached_layout(spec, usable.tobytes())


@lru_cache(maxsize=256)
def _cached_layout(spec: Specification, usable: bytes) -> Layout:
    return Layout(spec, np.frombuffer(usable, dtype=bool).reshape(-1, spec.n_items))
