"""A chi-square test of fit, with its RMSEA and 90% interval."""

import math

from scipy.special import chdtrc, chndtr, chndtrinc


def chi_square_fit(chi2: float, df: int, people: float) -> dict[str, float]:
    """`people` divides the noncentrality; for several groups it is their mean size (Steiger, 1998)."""
    if df <= 0 or math.isnan(chi2):
        return {"chi2": chi2, "df": df} | dict.fromkeys(("p", "rmsea", "rmsea_lower", "rmsea_upper"), math.nan)

    def bound(tail: float) -> float:
        return float(chndtrinc(chi2, df, tail)) if chndtr(chi2, df, 0) > tail else 0.0

    noncentralities = {"rmsea": max(chi2 - df, 0), "rmsea_lower": bound(0.95), "rmsea_upper": bound(0.05)}
    rmseas = {name: math.sqrt(value / (df * people)) for name, value in noncentralities.items()}
    return {"chi2": chi2, "df": df, "p": float(chdtrc(df, max(chi2, 0)))} | rmseas
