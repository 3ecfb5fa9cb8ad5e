"""Explanations that the data can hardly tell apart: each takes other items to be the clean ones."""

from collections import defaultdict

import numpy as np
import pandas as pd

from simmi.kernels.weighing.family import Posterior
from simmi.methods.stepwise.weighing import Weighing

_LEAST_CHANCE = 0.1  # of a rival that is worth naming
_MOST_RIVALS = 5

Explanation = frozenset[int]  # the members of one family that it takes to be biased


def rivals(weighing: Weighing, names: list[str]) -> pd.DataFrame:
    """The likeliest set of biased parameters, then its rivals. `names` are those of the scan's hypotheses.

    The rivals are those of the one group and family that is most in doubt.
    """
    likely = set(np.flatnonzero(weighing.evidence > 0.5).tolist())
    rows = [(likely, np.nan)]
    closest = _LEAST_CHANCE
    for posterior in weighing.swept.groups.values():
        for family, weighed in posterior.families.items():
            ranked = _explanations(weighed)
            if len(ranked) > 1 and ranked[1][1] >= closest:
                closest = ranked[1][1]
                hypotheses = weighing.swept.arrangement.hypotheses[family.at]
                elsewhere = likely - set(hypotheses.tolist())
                rows = [
                    (elsewhere | set(hypotheses[list(members)].tolist()), chance)
                    for members, chance in ranked[: 1 + _MOST_RIVALS]
                    if chance >= _LEAST_CHANCE
                ]
    return pd.DataFrame(
        [{"freed": [names[member] for member in sorted(freed)], "probability": chance} for freed, chance in rows]
    )


def _explanations(weighed: Posterior) -> list[tuple[Explanation, float]]:
    """Each link has its set of members that are probably biased. Sets that mostly agree count as one."""
    if len(weighed.evidence) == 2:  # see `group.weigh_group`
        return [(frozenset([member]), weighed.evidence.mean()) for member in range(2)]
    chances: dict[Explanation, float] = defaultdict(float)
    for mass, biased_masses in zip(weighed.chances.sum(axis=0), weighed.biased_chances.T):
        chances[frozenset(np.flatnonzero(biased_masses > mass / 2).tolist())] += mass
    chances.pop(frozenset(), None)  # that nothing is biased is a doubt of another kind
    merged: dict[Explanation, float] = {}
    for members in sorted(chances, key=lambda members: -chances[members]):
        alike = (earlier for earlier in merged if 2 * len(members & earlier) >= min(len(members), len(earlier)))
        leader = next(alike, members)
        merged[leader] = merged.get(leader, 0.0) + chances[members]
    return sorted(merged.items(), key=lambda entry: -entry[1])
