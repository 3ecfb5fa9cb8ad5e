"""Each person's trait score, and how reliable those scores are."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from simmi.data.reader import Reading
from simmi.models.core.model import Model
from simmi.models.core.solutions import TraitScores


@dataclass(frozen=True, eq=False)
class Scorer:
    """It scores people only when asked, since a verdict needs no scores."""

    model: Model
    m0_values: np.ndarray
    final_values: np.ndarray | None  # None if the final model has no solution

    @cached_property
    def by_m0(self) -> TraitScores | None:
        return self._scores(self.m0_values)

    @cached_property
    def by_final(self) -> TraitScores | None:
        if self.final_values is self.m0_values:
            return self.by_m0
        return None if self.final_values is None else self._scores(self.final_values)

    def _scores(self, values: np.ndarray) -> TraitScores | None:
        try:
            return self.model.trait_scores(values)
        except NotImplementedError:  # a model need not give them
            return None


def by_input_row(reading: Reading, factors: tuple[str, ...], scores: TraitScores | None) -> TraitScores:
    """(rows, factors), with NaN in the rows that were left out, and in all if there are no scores."""
    rows = reading.responses.rows
    assert rows is not None, "the reader gives them"
    eap, sd = np.full((2, reading.n_rows, len(factors)), np.nan)
    if scores:
        eap[rows] = scores.eap
        sd[rows] = scores.sd
    return TraitScores(eap, sd)


def scores_table(reading: Reading, factors: tuple[str, ...], scorer: Scorer | None) -> pd.DataFrame:
    final = by_input_row(reading, factors, scorer.by_final if scorer else None)
    m0 = by_input_row(reading, factors, scorer.by_m0 if scorer else None)
    columns = {}
    for factor, name in enumerate(factors):
        suffix = f"_{name}" if len(factors) > 1 else ""
        for column, values in {"eap": final.eap, "sd": final.sd, "eap_m0": m0.eap, "sd_m0": m0.sd}.items():
            columns[column + suffix] = values[:, factor]
    return pd.DataFrame(columns)


def reliability(reading: Reading, factors: tuple[str, ...], scores: TraitScores) -> pd.DataFrame:
    """For each group and factor, the share of the trait's variance that the scores capture.

    That variance is the scores' own plus the mean of their posterior variances. mirt calls this empirical reliability.
    """
    data = reading.responses
    rows = []
    for group, (start, stop) in zip(data.groups, pairwise(data.bounds)):
        weights = data.weights_of(slice(start, stop))
        deviations = scores.eap[start:stop] - np.average(scores.eap[start:stop], axis=0, weights=weights)
        captured = np.average(deviations**2, axis=0, weights=weights)
        missed = np.average(scores.sd[start:stop] ** 2, axis=0, weights=weights)
        for factor, name in enumerate(factors):
            share = captured[factor] / (captured[factor] + missed[factor] + np.finfo(float).tiny)
            rows.append((group, name, stop - start, share, np.sqrt(missed[factor])))
    return pd.DataFrame(rows, columns=["group", "factor", "n", "reliability", "standard_error"])
