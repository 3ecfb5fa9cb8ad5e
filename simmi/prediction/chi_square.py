"""Chi-square tests of fit, and of one model against another."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc


class ChiSquare(NamedTuple):
    chisq: float
    df: int
    pvalue: float  # NaN with no degrees of freedom


def chi_square(statistic: float, df: int) -> ChiSquare:
    statistic = float(np.maximum(statistic, 0))  # rounding can leave it just below; NaN stays NaN
    return ChiSquare(statistic, df, float(chdtrc(df, statistic)) if df else np.nan)


def nested_tests(pairs: Iterable[tuple[str, str]], fits: Mapping[str, ChiSquare]) -> list[dict[str, object]]:
    """A record of the likelihood-ratio test of each (restricted, general) pair that was fitted and differs in df."""
    records: list[dict[str, object]] = []
    for restricted, general in pairs:
        if restricted not in fits or general not in fits:
            continue
        test = chi_square(fits[restricted].chisq - fits[general].chisq, fits[restricted].df - fits[general].df)
        if test.df > 0:
            records.append({"restricted": restricted, "general": general, **test._asdict()})
    return records
