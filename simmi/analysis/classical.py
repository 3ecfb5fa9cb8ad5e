"""The paper's steps beside the scan: WLSMV in each group, and Mantel-Haenszel odds ratios."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from simmi.analysis.fits import own_loadings
from simmi.errors import NoSolution
from simmi.kernels.classical.matching import mantel_haenszel
from simmi.models.categorical.binary import BinaryModel
from simmi.models.diagnostics.wlsmv import fit_wlsmv

_ETS_SCALE = 2.35  # from a log odds ratio to the ETS delta


def wlsmv_by_group(model: BinaryModel) -> list[dict[str, Any]]:
    answers, counts, segments = model.patterns
    fits = []
    for g, first, stop, _ in segments:
        fit: dict[str, Any] = {"group": model.data.groups[g], "n": model.data.sizes[g], "failure": None}
        try:
            fit |= fit_wlsmv(answers[first:stop], counts[first:stop], model.spec.loads)
            fit["loadings"] = own_loadings(fit["loadings"], model.spec.loads)
        except NoSolution as failure:
            fit["failure"] = str(failure)
        fits.append(fit)
    return fits


def mantel_haenszel_table(model: BinaryModel) -> pd.DataFrame:
    """Each focal group against the reference. An odds ratio above 1 favours the focal group."""
    answers, counts, segments = model.patterns
    tables = []
    for g, label in enumerate(model.data.groups[1:], 1):
        plain, _, p, corrected, ratio, error = mantel_haenszel(
            answers, counts, segments[[0, g]], model.answered[[0, g]].min(axis=0) > 0
        )
        p_corrected = chdtrc(1, corrected)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_ratio = np.log(ratio)
            interval = np.exp(log_ratio[:, None] + ndtri([0.025, 0.975]) * error[:, None])
            delta = _ETS_SCALE * log_ratio
            large = (np.abs(delta) >= 1.5) & ~((np.abs(delta) - 1) / (_ETS_SCALE * error) <= ndtri(0.95))
        classes = np.where((np.abs(delta) < 1) | (p_corrected > 0.05), "A", np.where(large, "C", "B"))
        columns = {"item": model.data.items, "group": label, "odds_ratio": ratio, "ci95": interval.tolist()}
        columns |= {
            "chi2_corrected": corrected,
            "p_corrected": p_corrected,
            "chi2_uncorrected": plain,
            "p_uncorrected": p,
        }
        tables.append(
            pd.DataFrame(columns | {"ets_delta": delta, "ets_class": pd.Series(classes).mask(np.isnan(plain))})
        )
    return pd.concat(tables, ignore_index=True)
