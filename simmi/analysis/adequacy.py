"""What the default verdict found besides bias, and whether its model fits."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from simmi.kernels.weighing.problem import BACKGROUND
from simmi.methods.stepwise.weighing import Weighing
from simmi.models.baseline.baseline import Allowance
from simmi.models.diagnostics.residuals import misfit

_WORST_SRMSR = 0.05  # the limit of an adequate fit (Maydeu-Olivares, 2013)
_WORST_PAIR = 0.2  # the usual limit for one residual correlation
_MOSTLY = 0.5


@dataclass(frozen=True)
class Adequacy:
    widened: bool  # whether departures from M0 were estimated
    found: list[Allowance]  # those that are beyond doubt
    near_copies: dict[str, str]  # the items left out of the verdict, each with the item that it nearly repeats
    unchecked: str | None  # why departures could not be allowed for
    background_sd: float  # of the small threshold differences on all items, in logits; 0 if there seem to be none
    srmsr: float  # with the bias and the departures allowed for
    worst_pair: list[str]  # two items whose correlation is missed by much, if there are any
    fits_badly: bool

    def record(self) -> dict[str, Any]:
        return asdict(self) | {"found": [allowance._asdict() for allowance in self.found]}


def adequacy(weighing: Weighing) -> Adequacy:
    baseline = weighing.swept.baseline
    quadratic = weighing.swept.quadratic
    data = weighing.model.data
    values = weighing.swept.values
    fit = misfit(data, partial(baseline.implied_covariances, values), weighing.model.effect_on_checks)
    worst_pair = [data.items[item] for item in fit.worst_pair] if fit.worst > _WORST_PAIR else []
    return Adequacy(
        widened=baseline.is_widened,
        found=baseline.allowances(values, quadratic.covariance * weighing.model.effect_on_checks),
        near_copies={data.items[copy]: data.items[original] for copy, original in baseline.copies.items()},
        unchecked=baseline.unchecked or None,
        background_sd=_background_sd(weighing),
        srmsr=fit.srmsr,
        worst_pair=worst_pair,
        fits_badly=fit.srmsr > _WORST_SRMSR or bool(worst_pair),
    )


def _background_sd(weighing: Weighing) -> float:
    chances = []
    sds = []
    for posterior in weighing.swept.groups.values():
        for family, weighed in posterior.families.items():
            if family.is_of_thresholds:
                backgrounds = family.beliefs.regimes[:, BACKGROUND]
                chances.append(weighed.chances.sum(axis=1) @ (backgrounds > 0))
                sds.append(weighed.chances.sum(axis=1) @ backgrounds)
    return float(np.mean(sds)) if chances and np.mean(chances) > _MOSTLY else 0.0
