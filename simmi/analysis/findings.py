"""The results of one analysis."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from simmi.data.reader import Reading
from simmi.methods.catalogue import Method
from simmi.models.core.specification import Specification
from simmi.models.diagnostics.effects import Curves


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
    curves: Curves | None = None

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
        spec = self.spec
        simple = (spec.loads.sum(axis=1) == 1).all()
        model = {
            "type": spec.model if spec.model == "linear" else spec.model.upper(),
            "link": None if spec.model == "linear" else spec.link,
            "n_factors": spec.n_factors,
            "factors": self.factors,
            "item_factor": spec.loads.argmax(axis=1) if simple else [row.nonzero()[0] for row in spec.loads],
        }
        tables = (
            "decisions",
            "rivals",
            "latent_means",
            "effects",
            "total_score",
            "selection",
            "mantel_haenszel",
            "ladder",
        )
        return (
            {"method": self.method.name, "failure": self.failure, "flagged_items": self.flagged_items}
            | self.reading.to_dict()
            | {"model": model, "m0": self.m0, "alpha": self.method.options.level, "tests": self.tests}
            | {"n_rejected": self.tests["reject"].sum(), "final": self.final, "single_group_wls": self.single_group_wls}
            | {name: table if len(table := getattr(self, name)) else None for name in tables}
        )
