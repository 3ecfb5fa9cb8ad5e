"""The results of one analysis."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from simmi.analysis.adequacy import Adequacy
from simmi.data.reader import Reading
from simmi.methods.catalogue import Method
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves

_OPTIONAL_TABLES = (
    "item_summary",
    "item_by_group",
    "decisions",
    "rivals",
    "latent_means",
    "effects",
    "total_score",
    "selection",
    "mantel_haenszel",
    "ladder",
)


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """docs/analysing.md describes each table. Those that do not apply are empty."""

    reading: Reading
    spec: Specification
    factors: tuple[str, ...]
    method: Method
    tests: pd.DataFrame  # the paper's Table 1
    m0: dict[str, Any]
    failure: str | None = None  # why there is no verdict
    item_summary: pd.DataFrame = field(default_factory=pd.DataFrame)
    item_by_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    baseline: Adequacy | None = None
    chance_of_dif: float = math.nan  # that any parameter is biased, by the default method
    decisions: pd.DataFrame = field(default_factory=pd.DataFrame)  # the method's own tests
    rivals: pd.DataFrame = field(default_factory=pd.DataFrame)
    estimates: pd.DataFrame = field(default_factory=pd.DataFrame)
    final: dict[str, Any] | None = None  # the partial-invariance model, with the keys of `m0`
    latent_means: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    total_score: pd.DataFrame = field(default_factory=pd.DataFrame)
    selection: pd.DataFrame = field(default_factory=pd.DataFrame)
    mantel_haenszel: pd.DataFrame = field(default_factory=pd.DataFrame)
    single_group_wls: list[dict[str, Any]] | None = None
    ladder: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: Curves | None = None  # of the final model, for the answers as they are in the data
    reversed_items: list[str] = field(default_factory=list)  # those that point against their trait

    @property
    def reference(self) -> str:
        return self.reading.responses.groups[0]

    @property
    def flagged_items(self) -> list[str]:
        if self.failure:
            return []
        flagged = set(self.decisions.loc[self.decisions["flagged"], "item"])
        return [item for item in self.reading.responses.items if item in flagged]

    def record(self) -> dict[str, Any]:
        """Everything, for JSON."""
        tables = {name: getattr(self, name) for name in _OPTIONAL_TABLES}
        return {
            "method": self.method.name,
            "failure": self.failure,
            "flagged_items": self.flagged_items,
            "reversed_items": self.reversed_items,
            "chance_of_dif": self.chance_of_dif,
            "baseline": self.baseline and self.baseline.record(),
            **self.reading.to_dict(),
            "model": self._model_record(),
            "m0": self.m0,
            "alpha": self.method.options.level,
            "tests": self.tests,
            "n_rejected": self.tests["reject"].sum(),
            "final": self.final,
            "single_group_wls": self.single_group_wls,
            **{name: table if len(table) else None for name, table in tables.items()},
        }

    def _model_record(self) -> dict[str, Any]:
        spec = self.spec
        one_factor_each = (spec.loads.sum(axis=1) == 1).all()
        return {
            "type": spec.model.upper() if spec.model[0].isdigit() else spec.model,  # 2PL, but linear
            "link": None if spec.family.is_continuous else spec.link,
            "guessing": spec.guessing,
            "n_factors": spec.n_factors,
            "factors": self.factors,
            "item_factor": spec.loads.argmax(axis=1) if one_factor_each else [row.nonzero()[0] for row in spec.loads],
        }
