"""The standard bivariate normal distribution."""

import numpy as np
from scipy.special import ndtr, owens_t


def both_below(h: np.ndarray, k: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """P(X < h, Y < k), exactly, by Owen's T function."""
    h, k = (np.where(np.abs(x) < 1e-12, 1e-12, x) for x in (h, k))
    root = np.sqrt(np.maximum(1 - rho**2, 1e-300))
    tails = owens_t(h, (k - rho * h) / (h * root)) + owens_t(k, (h - rho * k) / (k * root))
    return np.clip((ndtr(h) + ndtr(k)) / 2 - tails - 0.5 * (h * k < 0), 0, 1)


def density(h: np.ndarray, k: np.ndarray, rho: np.ndarray) -> np.ndarray:
    return np.exp(-(h * h - 2 * rho * h * k + k * k) / (2 * (1 - rho**2))) / (2 * np.pi * np.sqrt(1 - rho**2))
