"""Where the default verdict starts from: M0, with any grossly biased parameters already moved.

One such item, such as one that is miskeyed in one group, can bend M0 so far that no Newton step leads back, and the
bending would look like guessing or skew. The scan's exact fits find it. It is only a start: the item is then
weighed like any other.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import chdtrc

from simmi.models.core.solutions import Curvature

if TYPE_CHECKING:
    from simmi.models.core.model import Model

_GROSS = 1.3  # logits between a group's parameter and the others'
# Of two groups on a short scale, less will bend M0: this much for each of a factor's items, down to a least.
_GROSS_PER_ITEM = 0.065
_LEAST_GROSS = 0.5
_SURE = 1e-6  # the p-value of its release
_FARTHEST = 6.0  # logits that stand for an infinite difference
_INFINITE = 20.0  # in the values' own units; a threshold past this is held at its limit
_MOST_CANDIDATES = 12  # with two groups, where each round refits them all
_FAR_OUT = 3.5  # logits of bias in a threshold


class Origin(NamedTuple):
    near: Curvature  # the likelihood at that point
    shifts: np.ndarray  # (groups, hypotheses): how far each parameter has been moved from the common one
    statistics: np.ndarray  # (hypotheses,): the chi-square that its release showed; with several groups, less its df

    @classmethod
    def at_m0(cls, model: "Model") -> "Origin":
        n_hypotheses = len(model.hypotheses())
        return cls(model.m0.nearby, np.zeros((len(model.usable), n_hypotheses)), np.zeros(n_hypotheses))


def origin_of(model: "Model", gross: float | None = None) -> Origin:
    """`gross` is the least bias to move, in logits, if not the usual."""
    gross = gross or _usual_gross(model)
    origin = Origin.at_m0(model)
    scan = model.scan()
    tested = model.hypotheses()
    candidates = _candidates(model, gross)
    if not candidates:
        return origin
    candidates.sort(key=lambda hypothesis: -scan.statistic[hypothesis])
    if len(model.usable) == 2:
        values, statistics = _one_at_a_time(model, candidates)
    else:
        values, statistics = _all_at_once(model, candidates, gross)
    if not statistics or not np.isfinite(values).all():
        return origin
    for hypothesis, statistic in statistics.items():
        origin.statistics[hypothesis] = statistic
        common, origin.shifts[:, hypothesis] = _common_and_shifts(model, values, hypothesis, gross)
        positions = _positions(model, hypothesis)
        moved = common + origin.shifts[:, hypothesis, None]
        values[:, positions] = np.where(model.usable[:, tested.item[hypothesis], None], moved, values[:, positions])
    return origin._replace(near=model.curvature(values, quick=True))


def _usual_gross(model: "Model") -> float:
    if len(model.usable) > 2:
        return _GROSS
    return min(max(_GROSS_PER_ITEM * model.spec.n_items / model.spec.n_factors, _LEAST_GROSS), _GROSS)


def _candidates(model: "Model", gross: float) -> list[int]:
    """The hypotheses whose release is highly significant and grossly large.

    A loading means little in a group where nearly everyone gives one answer, so it yields to a far threshold;
    and to one that explains more.
    """
    scan = model.scan()
    tested = model.hypotheses()
    thresholds: list[int] = []
    loadings: list[int] = []
    far_items = set()
    for hypothesis in (scan.p < _SURE).nonzero()[0].tolist():
        freed = scan.releases.values[hypothesis].take(_positions(model, hypothesis), axis=1)
        if not tested.df[hypothesis] or (freed.max() - freed.min()) * model.logits_per_unit < gross:
            continue
        is_loading = tested.members[hypothesis][0].kind == "loading"
        _, shifts = _common_and_shifts(model, scan.releases.values[hypothesis], hypothesis, gross)
        shifts *= model.logits_per_unit
        if shifts.any() and not (is_loading and hypothesis in scan.releases.trouble):
            (loadings if is_loading else thresholds).append(hypothesis)
        if not is_loading and np.abs(shifts).max() > _FAR_OUT:
            far_items.add(tested.item[hypothesis])
    return thresholds + [
        hypothesis
        for hypothesis in loadings
        if tested.item[hypothesis] not in far_items
        and scan.statistic[hypothesis] > scan.statistic[tested.of_threshold(tested.item[hypothesis])]
    ]


def _most_freed(model: "Model") -> int:
    """A minority of the items that groups share, or one of two."""
    n_shared = int((model.usable.sum(axis=0) > 1).sum())
    return max((n_shared - 1) // 2, 1)


def _one_at_a_time(model: "Model", candidates: list[int]) -> tuple[np.ndarray, dict[int, float]]:
    """The values, and each freed parameter's statistic, for two groups.

    One gross bias makes clean items look biased too, so each is tested again after the worst is freed.
    """
    tested = model.hypotheses()
    factors = model.scan().factors
    candidates = candidates[:_MOST_CANDIDATES]
    freed: list[int] = []
    statistics: dict[int, float] = {}
    values = model.m0.values
    loglik = model.m0.loglik
    while candidates and len(freed) < _most_freed(model):
        fits = model.release(*tested.extras_of([[*freed, candidate] for candidate in candidates]))
        gains = np.nan_to_num(2 * (fits.loglik - loglik))
        best = int(gains.argmax())
        hypothesis = candidates.pop(best)
        design_effect = 1.0 if factors is None else factors[hypothesis]
        if not chdtrc(tested.df[hypothesis], gains[best] / design_effect) < _SURE:
            break
        freed.append(hypothesis)
        statistics[hypothesis] = gains[best]
        values = fits.values[best]
        loglik = fits.loglik[best]
    return values, statistics


def _all_at_once(model: "Model", candidates: list[int], gross: float) -> tuple[np.ndarray, dict[int, float]]:
    """The same for several groups. Each parameter is freed only in the groups where it is far out."""
    scan = model.scan()
    extras = []
    statistics: dict[int, float] = {}
    n_freed = np.zeros(len(model.usable), int)
    for hypothesis in candidates:
        _, shifts = _common_and_shifts(model, scan.releases.values[hypothesis], hypothesis, gross)
        for group in np.flatnonzero((shifts != 0) & (n_freed < _most_freed(model))):
            extras += [(group, position) for position in _positions(model, hypothesis)]
            n_freed[group] += 1
            statistics[hypothesis] = scan.unscaled[hypothesis] - scan.df[hypothesis]
    return model.release(np.array(extras, np.int64), np.array([0, len(extras)])).values[0], statistics


def _positions(model: "Model", hypothesis: int) -> np.ndarray:
    return model.table.positions_of(model.hypotheses().members[hypothesis][0])


def _centre(by_threshold: np.ndarray) -> float:
    is_finite = np.abs(by_threshold) < _INFINITE
    return float((by_threshold[is_finite] if is_finite.any() else by_threshold).mean())


def _common_and_shifts(
    model: "Model", values: np.ndarray, hypothesis: int, gross: float
) -> tuple[np.ndarray, np.ndarray]:
    """A freed parameter's values in its middle group, and each group's gross shift from them, or 0.

    Of two middle groups, the one that is nearer to 0 is taken, since the other may be at infinity.
    """
    item = model.hypotheses().item[hypothesis]
    positions = _positions(model, hypothesis)
    # M0's steps are kept, since a group's threshold for a category that it never chose is at infinity.
    steps = model.m0.values[0, positions] - model.m0.values[0, positions].mean()
    centres = np.array([_centre(by_threshold) for by_threshold in values[:, positions] - steps])
    usable = np.flatnonzero(model.usable[:, item])
    ranked = usable[centres[usable].argsort()]
    middle = min(ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2], key=lambda group: abs(centres[group]))
    logits = (centres - centres[middle]) * model.logits_per_unit
    is_gross = model.usable[:, item] & (np.abs(logits) > gross)
    return centres[middle] + steps, is_gross * logits.clip(-_FARTHEST, _FARTHEST) / model.logits_per_unit
