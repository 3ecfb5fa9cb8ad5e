"""Rules that join several keys of a scenario. Each message starts with the key to change."""

import math
from typing import Any

import numpy as np

from simmi.data.responses import MOST_ANSWERS, MOST_GROUPS
from simmi.errors import InputError, suggestion
from simmi.models.core import specification
from simmi.simulation.generating.item_values import DISTRIBUTIONS, SPREADS
from simmi.simulation.generating.population import DIF_SIZES, biased_count, correlations
from simmi.simulation.scenarios.settings import Settings, Table, item_sets

_PER_ITEM = (
    "loadings", "thresholds", "discriminations", "difficulties", "guessing", "slipping", "intercepts",
    "residual_variances",
)  # fmt: skip
_BINARY_ONLY = (
    "test.link", "test.thresholds", "test.discriminations", "test.difficulties", "test.guessing", "test.slipping",
    "dif.threshold", "dif.difficulty", "dif.discrimination_ratio", "missing.rate", "analysis.link",
)  # fmt: skip
_CONTINUOUS_ONLY = ("test.intercepts", "test.residual_variances", "test.criterion", "dif.intercept")


def check(settings: Settings) -> None:
    _check_test(settings)
    _check_sample(settings)
    _check_dif(settings)
    _check_indicators(settings)
    k, second = settings.test.items, settings.second_dimension
    _numbers("second_dimension.items", second.items, k)
    _length("second_dimension.loading", second.loading, len(second.items), "items in second_dimension.items")
    _length("second_dimension.means", second.means, len(settings.sizes), "groups")
    _numbers("analysis.anchors", settings.analysis.anchors, k)
    if settings.missing.mechanism == "booklet":
        _require(round(settings.missing.rate * k) <= k - 2, "missing.rate", "a booklet must keep two items")
    try:
        specification.check(settings.spec, len(settings.sizes))
    except InputError as error:
        raise InputError(f"{'test.factors' if settings.factor_items else 'test.items'}: {error}") from None


def _require(holds: Any, key: str, message: str) -> None:
    if not holds:
        raise InputError(f"{key}: {message}")


def _length(key: str, value: Any, wanted: int, of_what: str) -> None:
    if isinstance(value, list):
        _require(len(value) == wanted, key, f"it has {len(value)} values, but there are {wanted} {of_what}")


def _numbers(key: str, numbers: list[int], most: int, what: str = "item") -> None:
    for number in numbers:
        _require(1 <= number <= most, key, f"there is no {what} {number}; {what}s are numbered 1 to {most}")
    _require(len(set(numbers)) == len(numbers), key, f"one {what} is listed twice")


def _changed(table: Table, name: str) -> bool:
    return getattr(table, name) != type(table).model_fields[name].default


def _extremes(given: Any) -> tuple[float, float]:
    """The lowest and highest values that a per-item key can take."""
    if isinstance(given, dict):
        ((rule, given),) = given.items()
        if rule in ("normal", "lognormal"):
            return (-math.inf if rule == "normal" else math.ulp(0)), math.inf
    return float(np.min(given)), float(np.max(given))


def _check_test(settings: Settings) -> None:
    test, k = settings.test, settings.test.items
    for name in _PER_ITEM:
        key, given = f"test.{name}", getattr(test, name)
        _length(key, given, k, "items")
        if isinstance(given, dict):
            _require(len(given) == 1, key, "give one rule, such as { evenly = [0.8, 2.0] }")
            ((rule, arguments),) = given.items()
            rules = [*SPREADS, *DISTRIBUTIONS]
            _require(rule in rules, key, f"unknown rule '{rule}'. {suggestion(rule, rules)}")
            _require(len(arguments) == 2, key, f"{rule} takes two numbers")
            _require(rule != "uniform" or arguments[0] <= arguments[1], key, "uniform takes [low, high]")
            _require("normal" not in rule or arguments[1] >= 0, key, "the standard deviation is negative")
    for first, second in (("loadings", "discriminations"), ("thresholds", "difficulties")):
        both = _changed(test, first) and _changed(test, second)
        _require(not both, f"test.{second}", f"give it or test.{first}, not both")
    guessing, slipping = _extremes(test.guessing), _extremes(test.slipping)
    _require(guessing[0] >= 0 and guessing[1] < 1, "test.guessing", "it must lie from 0 to under 1")
    _require(slipping[0] >= 0 and guessing[1] + slipping[1] < 1, "test.slipping", "it must lie from 0 to 1 - guessing")
    _require(_extremes(test.residual_variances)[0] > 0, "test.residual_variances", "they must be positive")
    for name in ("factors", "testlets"):
        given = getattr(test, name)
        for items in given if isinstance(given, list) else []:
            _numbers(f"test.{name}", items, k)
        _require(isinstance(given, list) or given <= k, f"test.{name}", "there are more of them than items")
    if isinstance(test.loadings, list) and isinstance(test.loadings[0], list):
        widths = {np.size(row) for row in test.loadings}
        _require(len(widths) == 1 and 0 not in widths, "test.loadings", "each row needs one loading for each factor")
        _require(not _changed(test, "factors"), "test.factors", "a matrix of loadings already gives the factors")
        _require(settings.spec.loads.any(axis=1).all(), "test.loadings", "an item loads on no factor")
    else:
        placed = {j for items in item_sets(test.factors, k) for j in items}
        _require(len(placed) == k, "test.factors", f"item {min(set(range(k + 1)) - placed) + 1} is on no factor")
    _require(test.testlets or not test.testlet_variance, "test.testlets", "test.testlet_variance needs it")


def _check_sample(settings: Settings) -> None:
    sample, groups, q = settings.sample, len(settings.sizes), settings.spec.n_factors
    _require(2 <= groups <= MOST_GROUPS, "sample.means and sample.variances", f"give 2 to {MOST_GROUPS} groups")
    _length("sample.n", sample.n, sample.groups or groups, "groups in sample.groups")
    source = "sample.n" if isinstance(sample.n, list) else "sample.groups" if sample.groups else "sample.means"
    for name in ("means", "variances", "distribution"):
        given = getattr(sample, name)
        _length(f"sample.{name}", given, groups, f"groups in {source}")
        for row in given if isinstance(given, list) else []:
            _length(f"sample.{name}", row, q, "factors")
    given = sample.correlation
    if isinstance(given, list) and given and isinstance(given[0], list):
        for row in [given, *given]:
            _length("sample.correlation", row, q, "factors")
    else:
        _length("sample.correlation", given, groups, "groups")
    for matrix in correlations(settings) if q > 1 else []:
        valid = (matrix == matrix.T).all() and (matrix.diagonal() == 1).all() and np.linalg.eigvalsh(matrix)[0] > 0
        _require(valid, "sample.correlation", "this is not a positive definite correlation matrix")
    _require(sample.cluster_size > 1 or not sample.icc, "sample.cluster_size", "sample.icc needs it above 1")
    answers = sum(settings.sizes) * settings.test.items
    _require(answers <= MOST_ANSWERS, "sample.n", f"{answers:,} answers is past the limit of {MOST_ANSWERS:,}")


def _check_dif(settings: Settings) -> None:
    dif, k = settings.dif, settings.test.items
    ways = [name for name in ("items", "count", "share") if getattr(dif, name) is not None]
    _require(len(ways) <= 1, "dif." + " and dif.".join(ways), "give only one of them")
    _numbers("dif.items", dif.items or [], k)
    _numbers("dif.groups", dif.groups or [], len(settings.sizes), "group")
    _require((dif.count or 0) <= k, "dif.count", f"there are only {k} items")
    _require(dif.items is None or not _changed(dif, "placement"), "dif.placement", "dif.items already places them")
    count = biased_count(settings)
    for name in DIF_SIZES:
        key, size = f"dif.{name}", getattr(dif, name)
        _require(ways or not _changed(dif, name), key, "say where, with dif.items, dif.count or dif.share")
        by_group = isinstance(size, list) and size and isinstance(size[0], list)
        if by_group:
            _length(key, size, len(dif.groups or [0]), "groups in dif.groups")
        for row in (size if by_group else [size]) if count else []:
            _length(key, row, count, "biased items")


def _check_indicators(settings: Settings) -> None:
    continuous = settings.test.indicators == "continuous"
    for key in _BINARY_ONLY if continuous else _CONTINUOUS_ONLY:
        table, name = key.split(".")
        needed = "binary" if continuous else "continuous"
        _require(not _changed(getattr(settings, table), name), key, f'it needs test.indicators = "{needed}"')
    suits = continuous == (settings.spec.model == "linear")
    _require(suits, "analysis.model", f"{settings.spec.model} does not suit {settings.test.indicators} indicators")
