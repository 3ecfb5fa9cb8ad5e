"""A chi-square test of fit, with its RMSEA and 90% interval (Browne and Cudeck, 1992)."""

import math

from scipy.special import chdtrc, chndtr, chndtrinc


def chi_square_fit(chi2: float, df: int, people: float) -> dict[str, float]:
    """The test as JSON holds it: `chi2`, `df`, `p`, `rmsea`, `rmsea_lower` and `rmsea_upper`.

    `people` divides the noncentrality; for several groups it is their mean size (Steiger, 1998).
    """
    if df <= 0 or math.isnan(chi2):
        return {"chi2": chi2, "df": df} | dict.fromkeys(("p", "rmsea", "rmsea_lower", "rmsea_upper"), math.nan)

    def rmsea(noncentrality: float) -> float:
        return math.sqrt(noncentrality / (df * people))

    return {
        "chi2": chi2,
        "df": df,
        "p": float(chdtrc(df, max(chi2, 0))),
        "rmsea": rmsea(max(chi2 - df, 0)),
        "rmsea_lower": rmsea(_noncentrality(chi2, df, quantile=0.95)),
        "rmsea_upper": rmsea(_noncentrality(chi2, df, quantile=0.05)),
    }


def _noncentrality(chi2: float, df: int, quantile: float) -> float:
    """The noncentrality at which `chi2` is this quantile of its distribution, or 0 if there is none."""
    if chndtr(chi2, df, 0) <= quantile:
        return 0.0
    return float(chndtrinc(chi2, df, quantile))
