"""What every method takes and returns."""

from typing import NamedTuple

import numpy as np


class Options(NamedTuple):
    level: float = 0.05
    adjustment: str = "bh"
    joint: bool = False  # test an item's parameters together
    purify: bool = True
    effect: str = "both"  # for logistic regression: uniform, nonuniform or both
    anchors: tuple[int, ...] = ()  # items, from 0


class Verdict(NamedTuple):
    """One entry for each parameter, each item, or the model as a whole. df is 0 where nothing was tested."""

    unit: str  # "parameter", "item" or "model"
    statistic: np.ndarray
    df: np.ndarray
    p: np.ndarray  # before adjustment
    flagged: np.ndarray
    latent_mean: float = np.nan  # of the last group on the first factor, as this method sees it
    boundary: tuple[int, ...] = ()  # entries whose statistic is a limit
    evidence: np.ndarray | None = None  # the chance that each entry is biased, where the method gives one
    latent_mean_lower: float = np.nan  # with the next, a 95% interval, where the method gives one
    latent_mean_upper: float = np.nan


def unit_of(options: Options) -> str:
    return "item" if options.joint else "parameter"
